//! Separates a table's numeric columns into the features and those that look like ids, classes or other metadata.

use std::collections::BTreeMap;

use arrow_array::{ArrayRef, cast::AsArray, types::Float64Type};
use arrow_schema::DataType;

use super::{
    entry::{Entry, EntryKind},
    names::{self, listed, numbered},
    shards::Shards,
    vector_choice::{LeftOut, VectorChoice, ambiguous},
};
use crate::error::{Result, invalid};

/// This many first rows decide which columns are suspect enough to be read in full.
const HEAD_ROWS: usize = 256;
/// In a wide table, a column that counts the rows is looked for only among this many columns at either end.
const EDGE_COLUMNS: usize = 128;

/// Returns why a column of this name is not a feature, if the name alone shows that.
pub fn name_rules_out(name: &str) -> Option<&'static str> {
    if names::is_id(name) { Some("named like an id") } else { names::is_class(name).then_some("named like a class") }
}

/// Chooses the features among the `numeric` entries, whose indices must be in ascending order.
pub fn choose(shards: &Shards, numeric: Vec<usize>) -> Result<VectorChoice> {
    let entries = shards.entries();
    let mut reasons = BTreeMap::new();
    for &entry in &numeric {
        if let Some(reason) = name_rules_out(&entries[entry].name) {
            reasons.insert(entry, reason);
        }
    }
    let screen = FeatureScreen::new(entries, &numeric);
    let suspects =
        Vec::from_iter(numeric.iter().copied().filter(|at| !reasons.contains_key(at) && screen.is_suspect(*at)));
    // The first rows can only raise a suspicion, which the whole column must confirm.
    for (&entry, head) in suspects.iter().zip(shards.head(&suspects, HEAD_ROWS)?) {
        if screen.exclusion_reason(entry, &head).is_some()
            && let Some(reason) = screen.exclusion_reason(entry, &shards.columns(&[entry])?[0])
        {
            reasons.insert(entry, reason);
        }
    }

    let remaining = Vec::from_iter(numeric.iter().copied().filter(|entry| !reasons.contains_key(entry)));
    let series = only_series(entries, &remaining)?;
    for &entry in &remaining {
        match &series {
            Some(series) if series.binary_search(&entry).is_err() => {
                reasons.insert(entry, "outside the numbered series");
            }
            None if !shards.is_in_every_shard(entry) && !entries[entry].is_unnamed => {
                reasons.insert(entry, "not in every shard");
            }
            _ => {}
        }
    }
    let chosen = Vec::from_iter(remaining.into_iter().filter(|entry| !reasons.contains_key(entry)));
    if chosen.is_empty() {
        return Err(invalid!(
            "no column holds lists of numbers, or numbers other than ids and classes. It has {}. \
             Name the columns with --vectors or input.vectors",
            listed(entries)
        ));
    }
    let left_out = reasons.into_iter().map(|(entry, reason)| LeftOut { name: entries[entry].name.clone(), reason });
    Ok(VectorChoice { entries: chosen, left_out: left_out.collect(), may_mix_units: series.is_none() })
}

/// Finds numeric columns that are not features, by their values and by how they differ from the other columns.
struct FeatureScreen<'a> {
    entries: &'a [Entry],
    numeric: &'a [usize],
    /// Whether more than three quarters of the numeric columns have names that end in a number.
    mostly_numbered: bool,
    /// How many of the numeric columns hold whole numbers.
    integers: usize,
}

impl<'a> FeatureScreen<'a> {
    fn new(entries: &'a [Entry], numeric: &'a [usize]) -> Self {
        let count = |test: fn(&Entry) -> bool| numeric.iter().filter(|&&entry| test(&entries[entry])).count();
        let mostly_numbered =
            numeric.len() > 1 && 4 * count(|entry| numbered(&entry.name).is_some()) > 3 * numeric.len();
        Self { entries, numeric, mostly_numbered, integers: count(|entry| entry.kind == EntryKind::Integer) }
    }

    fn is_at_an_end(&self, entry: usize) -> bool {
        [self.numeric.first(), self.numeric.last()].contains(&Some(&entry))
    }

    /// Returns whether a column's values are worth looking at. A float column is so only if it comes first or last, as
    /// an id stored as a float does, because looking at every one would mean decoding a page of each.
    fn is_suspect(&self, entry: usize) -> bool {
        let Entry { name, kind, .. } = &self.entries[entry];
        let place = self.numeric.partition_point(|&other| other < entry);
        let is_near_an_end = place.min(self.numeric.len() - place) <= EDGE_COLUMNS;
        let is_odd = self.mostly_numbered && numbered(name).is_none();
        self.is_at_an_end(entry) || (*kind == EntryKind::Integer && (is_near_an_end || is_odd))
    }

    /// Returns why a column with these values is not a feature, or `None` if it may be one.
    fn exclusion_reason(&self, entry: usize, column: &ArrayRef) -> Option<&'static str> {
        let numbers = arrow_cast::cast(column, &DataType::Float64).ok()?;
        let values = Vec::from_iter(numbers.as_primitive::<Float64Type>().iter().flatten());
        if values.iter().any(|value| value.fract() != 0.0) {
            return None;
        }
        let Entry { name, kind, .. } = &self.entries[entry];
        let varies = || values.iter().any(|&value| value != values[0]);
        let stands_out = numbered(name).is_none() || (self.integers == 1 && self.is_at_an_end(entry) && varies());
        if counts_up(&values) {
            Some("counts up")
        } else {
            (*kind == EntryKind::Integer && self.mostly_numbered && stands_out)
                .then_some("whole numbers, unlike the other columns")
        }
    }
}

/// Returns whether whole numbers rise as a feature would not by chance: in steps of 1, or over at least 10 rows.
fn counts_up(values: &[f64]) -> bool {
    let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    (values.len() >= 4 && steps().all(|step| step == 1.0)) || (values.len() >= 10 && steps().all(|step| step > 0.0))
}

/// Returns each group of `columns` whose names share a stem and are numbered without large gaps, as `PC_1` to `PC_30`
/// are and `CD3`, `CD8` and `CD45` are not. The columns of a series keep the file's order.
pub fn series(entries: &[Entry], columns: &[usize]) -> Vec<Vec<usize>> {
    let mut by_stem = BTreeMap::<&str, Vec<(usize, usize)>>::new();
    for &entry in columns.iter().filter(|&&entry| !entries[entry].is_unnamed) {
        if let Some((stem, number)) = numbered(&entries[entry].name) {
            by_stem.entry(stem).or_default().push((number, entry));
        }
    }
    let is_series = |members: &Vec<(usize, usize)>| {
        let (Some(&(first, _)), Some(&(last, _))) = (members.iter().min(), members.iter().max()) else { return false };
        let count = members.len();
        count >= 2 && (first <= 1 || count >= 5) && last - first < count + count / 3
    };
    by_stem.into_values().filter(is_series).map(|members| members.into_iter().map(|(_, at)| at).collect()).collect()
}

/// Returns the one series that makes up a large part of `columns`, and fails if several do. A family of numbered genes
/// among thousands of others is too small a part to count.
fn only_series(entries: &[Entry], columns: &[usize]) -> Result<Option<Vec<usize>>> {
    let mut large = series(entries, columns);
    large
        .retain(|series| 2 * series.len() > columns.len() || (series.len() >= 5 && 10 * series.len() >= columns.len()));
    if large.len() > 1 {
        return Err(ambiguous(format!(
            "{}, or all {} numeric columns",
            describe_series(entries, &large),
            columns.len()
        )));
    }
    Ok(large.pop())
}

/// Names each series by its first and last column.
fn describe_series(entries: &[Entry], series: &[Vec<usize>]) -> String {
    let span =
        |series: &Vec<usize>| format!("`{}` to `{}`", entries[series[0]].name, entries[series[series.len() - 1]].name);
    Vec::from_iter(series.iter().map(span)).join(", or ")
}
