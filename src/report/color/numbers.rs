//! A numeric column as levels of a scale.

use arrow_array::{Array, ArrayRef, UInt32Array, cast::AsArray, types::Float64Type};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use rayon::prelude::*;

use super::{ColorKey, Coloring, level};
use crate::{
    error::{Error, Result, invalid},
    input::MISSING,
    quantile::quantiles,
    report::{ESTIMATE, RUN, sample, ticks},
};

/// The share of values past each end of the scale, so that a few wild ones do not flatten the rest.
const TAIL: f64 = 0.01;
/// Any column with no more whole numbers than this is taken for classes.
const FEW: usize = 24;

/// NaN stands for a missing value.
pub fn as_numbers(column: &ArrayRef) -> Result<Vec<f64>> {
    let numbers = arrow_cast::cast(column, &DataType::Float64).map_err(unreadable)?;
    Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// Whole numbers are classes if there are few of them, or if they are labels that rows share.
pub fn are_classes(parts: &[ArrayRef], is_labels: bool) -> Result<bool> {
    let mut numbers = finite_sample(parts)?;
    let count = numbers.len();
    if numbers.iter().any(|number| number.fract() != 0.0) {
        return Ok(false);
    }
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    Ok(numbers.len() <= FEW || is_labels && 2 * numbers.len() <= count)
}

pub fn color(title: String, parts: &[ArrayRef]) -> Result<Coloring> {
    let numbers = finite_sample(parts)?;
    let ends = |tail| quantiles(numbers.iter().copied(), [tail, 1.0 - tail]).unwrap_or_default();
    // Nearly all values may be one, as in the counts of a rare gene.
    let [low, high] = Some(ends(TAIL)).filter(|[low, high]| low < high).unwrap_or_else(|| ends(0.0));
    let code = |number: f64| match number {
        _ if number.is_nan() => MISSING,
        _ if number == low && low == high => level(0.5),
        _ => level(((number - low) / (high - low)) as f32),
    };

    let mut codes = vec![MISSING; parts.iter().map(Array::len).sum()];
    let mut rest = &mut codes[..];
    for part in parts {
        let runs = rest.split_off_mut(..part.len()).unwrap_or_default().par_chunks_mut(RUN);
        runs.enumerate().try_for_each(|(run, codes)| {
            let numbers = as_numbers(&part.slice(run * RUN, codes.len()))?;
            codes.iter_mut().zip(numbers).for_each(|(out, number)| *out = code(number));
            Ok::<_, Error>(())
        })?;
    }
    let has_missing = codes.par_chunks(RUN).any(|run| run.contains(&MISSING));
    Ok(Coloring { title, codes, key: ColorKey::Scale(ticks::between(low, high)), has_missing })
}

/// The finite numbers among a sample of rows, or among all if that has no two that differ.
fn finite_sample(parts: &[ArrayRef]) -> Result<Vec<f64>> {
    let finite = |parts: &[ArrayRef]| {
        let numbers = parts.iter().map(as_numbers).collect::<Result<Vec<_>>>()?;
        Ok(Vec::from_iter(numbers.into_iter().flatten().filter(|number| number.is_finite())))
    };
    let some =
        |part: &ArrayRef| take(part, &UInt32Array::from(sample(ESTIMATE.div_ceil(parts.len()), part.len())), None);
    let numbers: Vec<f64> = finite(&parts.iter().map(some).collect::<Result<Vec<_>, _>>().map_err(unreadable)?)?;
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
    fn a_wild_value_does_not_flatten_the_scale() {
        let values = (0..1000).map(f64::from).chain([1e30, f64::NAN, f64::NEG_INFINITY]);
        let Coloring { codes, has_missing, .. } = color(String::new(), &column(values)).unwrap();
        assert_eq!([0, 500, 999, 1000, 1001, 1002].map(|row| codes[row]), [1, 128, 255, 255, MISSING, 1]);
        assert!(has_missing);
    }

    #[test]
    fn one_value_apart_from_a_million_equal_ones_stands_out() {
        let values = (0..1_000_000).map(|row| if row == 777 { 0.5 } else { 0.0 });
        assert_eq!(color(String::new(), &column(values)).unwrap().codes[776..779], [1, 255, 1]);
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
