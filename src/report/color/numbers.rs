//! A numeric column as levels of a scale.

use arrow_array::{Array, ArrayRef, UInt32Array, cast::AsArray, types::Float64Type};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use rayon::prelude::*;

use super::palette::level;
use crate::{
    error::{Error, Result, invalid},
    input::MISSING,
    quantile::quantiles,
    report::{
        rows::{ROWS_PER_CHUNK, SAMPLE_ROWS, sample},
        ticks::{self, Tick},
    },
};

/// This share of the values lies beyond each end of the scale, so that a few outliers do not flatten the rest.
const TAIL_SHARE: f64 = 0.01;
/// A column of whole numbers is always shown as classes if it has no more distinct values than this.
const FEW_CLASSES: usize = 24;

pub struct NumberLevels {
    /// This holds each row's level, or [`MISSING`].
    pub codes: Vec<u32>,
    pub ticks: Vec<Tick>,
    pub has_missing: bool,
}

/// Casts a column to `f64`, with NaN for each missing value.
pub fn as_numbers(column: &ArrayRef) -> Result<Vec<f64>> {
    let numbers = arrow_cast::cast(column, &DataType::Float64).map_err(unreadable)?;
    Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// Tells whether numbers should be shown as classes. They should if they are whole, and either there are few distinct
/// values, or they are labels with at least two rows to a value on average.
pub fn are_classes(parts: &[ArrayRef], is_labels: bool) -> Result<bool> {
    let mut numbers = finite_sample(parts)?;
    let count = numbers.len();
    if numbers.iter().any(|number| number.fract() != 0.0) {
        return Ok(false);
    }
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    Ok(numbers.len() <= FEW_CLASSES || is_labels && 2 * numbers.len() <= count)
}

/// Places the values of all the `parts` on one linear scale.
pub fn levels(parts: &[ArrayRef]) -> Result<NumberLevels> {
    let numbers = finite_sample(parts)?;
    let ends = |tail| quantiles(numbers.iter().copied(), [tail, 1.0 - tail]).unwrap_or_default();
    // If nearly all values are equal, as in the counts of a rare gene, the scale spans the tails too.
    let [low, high] = Some(ends(TAIL_SHARE)).filter(|[low, high]| low < high).unwrap_or_else(|| ends(0.0));
    let code = |number: f64| match number {
        _ if number.is_nan() => MISSING,
        _ if number == low && low == high => level(0.5),
        _ => level(((number - low) / (high - low)) as f32),
    };

    let mut codes = vec![MISSING; parts.iter().map(Array::len).sum()];
    let mut rest = &mut codes[..];
    for part in parts {
        let chunks = rest.split_off_mut(..part.len()).unwrap_or_default().par_chunks_mut(ROWS_PER_CHUNK);
        chunks.enumerate().try_for_each(|(chunk, codes)| {
            let numbers = as_numbers(&part.slice(chunk * ROWS_PER_CHUNK, codes.len()))?;
            codes.iter_mut().zip(numbers).for_each(|(out, number)| *out = code(number));
            Ok::<_, Error>(())
        })?;
    }
    let has_missing = codes.par_chunks(ROWS_PER_CHUNK).any(|chunk| chunk.contains(&MISSING));
    Ok(NumberLevels { codes, ticks: ticks::between(low, high), has_missing })
}

/// Returns the finite numbers in a sample of the rows, or in all rows if no two numbers in the sample differ.
fn finite_sample(parts: &[ArrayRef]) -> Result<Vec<f64>> {
    let finite = |parts: &[ArrayRef]| {
        let numbers = parts.iter().map(as_numbers).collect::<Result<Vec<_>>>()?;
        Ok(Vec::from_iter(numbers.into_iter().flatten().filter(|number| number.is_finite())))
    };
    let sampled =
        |part: &ArrayRef| take(part, &UInt32Array::from(sample(SAMPLE_ROWS.div_ceil(parts.len()), part.len())), None);
    let numbers: Vec<f64> = finite(&parts.iter().map(sampled).collect::<Result<Vec<_>, _>>().map_err(unreadable)?)?;
    if numbers.iter().any(|&number| number != numbers[0]) { Ok(numbers) } else { finite(parts) }
}

fn unreadable(error: ArrowError) -> Error {
    invalid!("a column cannot be read as numbers: {error}")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Float64Array;

    use super::*;

    fn column(values: impl IntoIterator<Item = f64>) -> [ArrayRef; 1] {
        [Arc::new(Float64Array::from_iter_values(values))]
    }

    #[test]
    fn an_outlier_does_not_flatten_the_scale() {
        let values = (0..1000).map(f64::from).chain([1e30, f64::NAN, f64::NEG_INFINITY]);
        let NumberLevels { codes, has_missing, .. } = levels(&column(values)).unwrap();
        assert_eq!([0, 500, 999, 1000, 1001, 1002].map(|row| codes[row]), [1, 128, 255, 255, MISSING, 1]);
        assert!(has_missing);
    }

    #[test]
    fn one_value_apart_from_a_million_equal_ones_stands_out() {
        let values = (0..1_000_000).map(|row| if row == 777 { 0.5 } else { 0.0 });
        assert_eq!(levels(&column(values)).unwrap().codes[776..779], [1, 255, 1]);
    }

    #[test]
    fn whole_numbers_are_classes_when_few_or_when_they_are_labels() {
        let cycle = |period: u32, unit: f64| column((0..5000).map(|row| f64::from(row % period) * unit));
        assert!(are_classes(&cycle(10, 1.0), false).unwrap());
        assert!(!are_classes(&cycle(10, 0.5), true).unwrap());
        assert!(are_classes(&cycle(1000, 1.0), true).unwrap());
        assert!(!are_classes(&cycle(1000, 1.0), false).unwrap());
        assert!(!are_classes(&cycle(5000, 1.0), true).unwrap());
    }
}
