//! Finds the distinct values of a column on all cores, and gives each a code.

use std::cmp::Ordering;

use arrow_array::{Array, ArrayRef, cast::AsArray, types::UInt32Type};
use arrow_cast::{
    cast,
    display::{ArrayFormatter, FormatOptions},
};
use arrow_schema::{ArrowError, DataType};
use foldhash::HashMap;
use rayon::prelude::*;

use super::columns::in_utc;
use crate::error::{Result, invalid};

/// The code of a row that has no value: a null, NaN or empty text.
pub const MISSING: u32 = 0;
/// Each core encodes this many rows at a time.
const RUN_ROWS: usize = 1 << 17;

/// A column in dictionary encoding: a code for each row, and a name for each code.
pub struct Classes {
    /// For each row, the index of its class in `names` plus 1, or [`MISSING`].
    pub codes: Vec<u32>,
    /// The values that occur in some row. Numbers come first by value and then text in natural order, unless
    /// [`Self::in_order_of`] has reordered them.
    pub names: Vec<String>,
    /// The number of rows in each class.
    pub counts: Vec<usize>,
}

/// A run of consecutive rows, encoded independently of the other runs.
struct ClassRun {
    /// For each row, the index of its class in `classes`.
    keys: Vec<u32>,
    classes: Vec<RunClass>,
}

struct RunClass {
    /// The value as text, or `None` if it counts as missing.
    name: Option<String>,
    rows: usize,
}

/// A class as one run has it: `runs[run].classes[key]`.
struct Occurrence<'a> {
    name: SortableName<'a>,
    run: usize,
    key: usize,
}

impl Classes {
    /// Finds the classes of the column that `parts` make up end to end. The parts may differ in type.
    pub fn of(parts: &[ArrayRef]) -> Result<Self> {
        let slices = parts.iter().flat_map(|part| {
            (0..part.len()).step_by(RUN_ROWS).map(move |first| part.slice(first, RUN_ROWS.min(part.len() - first)))
        });
        let runs = Vec::from_iter(slices).par_iter().map(ClassRun::new).collect::<Result<Vec<_>, _>>();
        let runs = runs.map_err(|error| invalid!("a column cannot be shown as text: {error}"))?;

        // Sorting puts the classes in order, and brings together the occurrences of one name in different runs.
        let occurrences = runs.par_iter().enumerate().flat_map_iter(|(run, ClassRun { classes, .. })| {
            let keyed = classes.iter().enumerate();
            keyed.filter_map(move |(key, class)| {
                Some(Occurrence { name: SortableName::new(class.name.as_deref()?), run, key })
            })
        });
        let mut occurrences: Vec<_> = occurrences.collect();
        occurrences.par_sort_unstable_by(|a, b| a.name.order(&b.name));
        let mut codes_by_run: Vec<_> = runs.iter().map(|run| vec![MISSING; run.classes.len()]).collect();
        let (mut names, mut counts) = (vec![], vec![]);
        for class in occurrences.chunk_by(|a, b| a.name.text == b.name.text) {
            names.push(class[0].name.text.to_owned());
            let mut count = 0;
            for &Occurrence { run, key, .. } in class {
                count += runs[run].classes[key].rows;
                codes_by_run[run][key] = names.len() as u32;
            }
            counts.push(count);
        }

        let mut codes = vec![MISSING; runs.iter().map(|run| run.keys.len()).sum()];
        let mut rest = &mut codes[..];
        let outs: Vec<_> = runs.iter().filter_map(|run| rest.split_off_mut(..run.keys.len())).collect();
        (outs, &runs, codes_by_run).into_par_iter().for_each(|(out, run, codes)| {
            out.iter_mut().zip(&run.keys).for_each(|(out, &key)| *out = codes[key as usize]);
        });
        Ok(Self { codes, names, counts })
    }

    /// Returns each row's class, unless the labels are mostly unique, as measurements are.
    pub fn for_scores(labels: ArrayRef) -> Result<Option<std::sync::Arc<[u32]>>> {
        let Self { names, codes, .. } = Self::of(&[labels])?;
        Ok((2 * names.len() <= codes.len()).then(|| codes.into()))
    }

    /// Reorders the classes to follow the dictionary of `column`, if it has one.
    pub fn in_order_of(self, column: &ArrayRef) -> Result<Self> {
        let Some(categories) = column.as_any_dictionary_opt() else { return Ok(self) };
        let listed = Self::of(std::slice::from_ref(categories.values()))?;
        let named = listed.codes.iter().enumerate().filter(|(_, code)| **code != MISSING);
        let ranks = HashMap::from_iter(named.map(|(rank, &code)| (&listed.names[code as usize - 1], rank)));
        let mut order = Vec::from_iter(0..self.names.len());
        order.sort_by_key(|&class| ranks.get(&self.names[class]).copied().unwrap_or(usize::MAX));
        let mut recoded = vec![MISSING; order.len() + 1];
        order.iter().zip(1..).for_each(|(&class, code)| recoded[class + 1] = code);
        Ok(Self {
            codes: self.codes.par_iter().map(|&code| recoded[code as usize]).collect(),
            names: order.iter().map(|&class| self.names[class].clone()).collect(),
            counts: order.iter().map(|&class| self.counts[class]).collect(),
        })
    }

    pub fn code_of(&self, name: &str) -> Option<u32> {
        self.names.iter().position(|other| other == name).map(|at| at as u32 + 1)
    }
}

impl ClassRun {
    fn new(column: &ArrayRef) -> Result<Self, ArrowError> {
        let (mut keys, values) = dictionary(column)?;
        let missing = values.len();
        if let Some(nulls) = column.logical_nulls() {
            keys.iter_mut().zip(&nulls).filter(|(_, valid)| !valid).for_each(|(key, _)| *key = missing as u32);
        }
        // Only the values that occur are kept, since a dictionary may list others, which a shared picture must not
        // reveal. `used` lists the key and the row count of each, and `places[key]` is its index there plus 1.
        let mut places = vec![0u32; missing + 1];
        let mut used = Vec::<(usize, usize)>::new();
        for key in &mut keys {
            let place = &mut places[*key as usize];
            if *place == 0 {
                used.push((*key as usize, 0));
                *place = used.len() as u32;
            }
            *key = *place - 1;
            used[*key as usize].1 += 1;
        }

        let values = in_utc(&values)?;
        let formatter = ArrayFormatter::try_new(&values, &FormatOptions::new())?;
        let name = |key: usize| -> Result<_, ArrowError> {
            let text = if key == missing { String::new() } else { formatter.value(key).try_to_string()? };
            // pandas stores whole numbers with gaps as floats.
            let is_float = values.data_type().is_floating();
            let text = if is_float { text.strip_suffix(".0").unwrap_or(&text).into() } else { text };
            Ok(Some(text).filter(|text| !(text.is_empty() || is_float && text == "NaN")))
        };
        let classes = used.into_iter().map(|(key, count)| Ok(RunClass { name: name(key)?, rows: count }));
        Ok(Self { keys, classes: classes.collect::<Result<_, ArrowError>>()? })
    }
}

/// Returns a key for each row and the values that the keys index, which may repeat. The key of a null is arbitrary.
fn dictionary(column: &ArrayRef) -> Result<(Vec<u32>, ArrayRef), ArrowError> {
    let packed = |values: DataType| cast(column, &DataType::Dictionary(DataType::UInt32.into(), values.into()));
    let packed = match column.data_type() {
        DataType::Dictionary(_, values) => packed((**values).clone())?,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Boolean => packed(DataType::LargeUtf8)?,
        DataType::Float16 => packed(DataType::Float32)?,
        number if number.is_integer() || number.is_floating() => packed(number.clone())?,
        _ => return Ok(((0..column.len() as u32).collect(), column.clone())),
    };
    let packed = packed.as_dictionary::<UInt32Type>();
    Ok((packed.keys().values().to_vec(), packed.values().clone()))
}

/// A class name with its numeric value, so that numbers sort by value and before all text.
struct SortableName<'a> {
    text: &'a str,
    /// This is infinite if the text is not a finite number.
    number: f64,
}

impl<'a> SortableName<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, number: text.parse().ok().filter(|number: &f64| number.is_finite()).unwrap_or(f64::INFINITY) }
    }

    fn order(&self, other: &Self) -> Ordering {
        let by_text = || natord::compare(self.text, other.text).then_with(|| self.text.cmp(other.text));
        self.number.total_cmp(&other.number).then_with(by_text)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        BooleanArray, Date32Array, DictionaryArray, Float32Array, Int8Array, Int64Array, NullArray, StringArray,
        StringViewArray,
    };

    use super::*;

    fn classes(column: impl Array + 'static) -> (Vec<u32>, String) {
        let classes = Classes::of(&[Arc::new(column)]).unwrap();
        (classes.codes, classes.names.join(" "))
    }

    #[test]
    fn every_type_of_label_gives_ordered_classes() {
        assert_eq!(
            classes(Int64Array::from(vec![Some(10), Some(-1), None, Some(-2)])),
            (vec![3, 2, 0, 1], "-2 -1 10".into())
        );
        assert_eq!(classes(Float32Array::from(vec![2.0, f32::NAN, 0.5])), (vec![2, 0, 1], "0.5 2".into()));
        assert_eq!(
            classes(StringViewArray::from(vec!["t10", "", "t9", "NaN"])),
            (vec![3, 0, 2, 1], "NaN t9 t10".into())
        );
        assert_eq!(classes(BooleanArray::from(vec![true, false])), (vec![2, 1], "false true".into()));
        assert_eq!(classes(Date32Array::from(vec![1, 0, 1])), (vec![2, 1, 2], "1970-01-01 1970-01-02".into()));
        assert_eq!(classes(NullArray::new(2)), (vec![0, 0], "".into()));
    }

    #[test]
    fn a_category_that_no_row_has_is_no_class() {
        let values = Arc::new(StringArray::from(vec![Some("b"), Some("secret"), None, Some("a")]));
        let column = DictionaryArray::new(Int8Array::from(vec![Some(0), Some(3), Some(2), None]), values);
        assert_eq!(classes(column), (vec![2, 1, 0, 0], "a b".into()));
    }

    #[test]
    fn runs_and_parts_of_different_types_share_their_classes() {
        let rows = RUN_ROWS as i64 + 2;
        let long: ArrayRef = Arc::new(Int64Array::from_iter_values((0..rows).map(|row| 7 - row / (rows - 1))));
        let classes = Classes::of(&[long, Arc::new(StringArray::from(vec!["7", "8"]))]).unwrap();
        assert_eq!(classes.counts, [1, RUN_ROWS + 2, 1]);
        assert_eq!(classes.codes[RUN_ROWS - 1..], [2, 2, 1, 2, 3]);
    }
}
