//! Decides which entries of a file are the vectors and which are the labels.

use arrow_array::{cast::AsArray, types::Float64Type};
use arrow_schema::DataType;
use serde::Serialize;
use wildmatch::WildMatch;

use super::source::{Entry, Kind, Source};
use crate::error::{Result, invalid};

/// Words that make a column's name that of an id, when they end it.
const ID_WORDS: &[&str] = &["id", "ids", "idx", "index", "key", "row", "rowid", "uid", "unnamed", "barcode"];
/// The same for a class.
const CLASS_WORDS: &[&str] = &[
    "label", "labels", "class", "classes", "target", "targets", "category", "cluster", "clusters", "group", "type",
    "batch", "fold", "split", "leiden", "louvain",
];
/// So many numeric columns beside a column of vectors are taken for metadata.
const FEW: usize = 16;
/// How many rows tell whether a column counts up.
const HEAD: usize = 256;

/// A numeric column that was not taken as a feature, or an array that cannot be read.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: &'static str,
}

/// The entries that become the vectors, and the numeric ones that were passed over.
pub fn vectors(
    source: &dyn Source,
    patterns: Option<&[String]>,
    labels: Option<usize>,
) -> Result<(Vec<usize>, Vec<LeftOut>)> {
    let entries = source.entries();
    if let Some(patterns) = patterns {
        return Ok((named_vectors(entries, patterns, labels)?, vec![]));
    }
    let having = |test: &dyn Fn(Kind) -> bool| -> Vec<usize> {
        (0..entries.len()).filter(|&entry| Some(entry) != labels && test(entries[entry].kind)).collect()
    };
    let ambiguous = |rivals: String| invalid!("the vectors could be {rivals}. Choose with --vectors or input.vectors");
    let any_of =
        |candidates: &[usize]| ambiguous(format!("any of {}", listed(candidates.iter().map(|&e| &entries[e]))));
    let (numeric, refused) = (having(&Kind::is_number), having(&|kind| matches!(kind, Kind::Refused(_))));
    // Lists of uneven length, such as token ids, are no rivals to an embedding.
    let mut candidates = having(&|kind| matches!(kind, Kind::Vector { even: true, .. }));
    if candidates.is_empty() {
        candidates = having(&Kind::is_vector);
    }

    if let Some(name) = source.convention() {
        match entries.iter().position(|entry| entry.name == name) {
            Some(entry) => return entries[entry].check_readable().map(|()| (vec![entry], vec![])),
            // What is left beside a sparse matrix is more likely an old map than the data.
            None if !candidates.is_empty() && !refused.is_empty() => {
                return Err(any_of(&[candidates, refused].concat()));
            }
            None => {}
        }
    }
    match candidates[..] {
        [only] if source.is_table() && numeric.len() > entries[only].kind.width().max(FEW) => {
            Err(ambiguous(format!("{} or the {} numeric columns", listed([&entries[only]]), numeric.len())))
        }
        [_] => {
            let unread = |&entry: &usize| LeftOut { name: entries[entry].name.clone(), reason: "cannot be read" };
            Ok((candidates, refused.iter().map(unread).collect()))
        }
        [] if source.is_table() => features(source, numeric),
        [] => {
            refused.iter().try_for_each(|&entry| entries[entry].check_readable())?;
            Err(invalid!("it holds no array of numbers with two axes, one row per vector. It has {}", listed(entries)))
        }
        _ => Err(any_of(&candidates)),
    }
}

fn named_vectors(entries: &[Entry], patterns: &[String], labels: Option<usize>) -> Result<Vec<usize>> {
    let mut chosen = matching(entries, patterns, "input.vectors")?;
    // A pattern sweeps up only numbers, and not the labels. A name means what it says.
    chosen.retain(|&entry| {
        patterns.contains(&entries[entry].name) || (entries[entry].kind != Kind::Other && Some(entry) != labels)
    });
    let chosen_entries = || chosen.iter().map(|&entry| &entries[entry]);
    chosen_entries().try_for_each(Entry::check_readable)?;
    if let Some(entry) = chosen_entries().find(|entry| entry.kind == Kind::Other) {
        return Err(invalid!("input.vectors names `{}`, which does not hold numbers", entry.name));
    }
    let Some(first) = chosen_entries().next() else {
        return Err(invalid!("input.vectors matches nothing that holds numbers. The file has {}", listed(entries)));
    };
    if chosen.len() > 1 && chosen_entries().any(|entry| entry.kind.is_vector() || entry.rows != first.rows) {
        return Err(invalid!(
            "input.vectors matches {}. Choose one that holds vectors, or several equally long ones that hold numbers",
            listed(chosen_entries())
        ));
    }
    Ok(chosen)
}

/// Sorts a table's numeric columns into features and what looks like an id or a class.
fn features(source: &dyn Source, numeric: Vec<usize>) -> Result<(Vec<usize>, Vec<LeftOut>)> {
    let entries = source.entries();
    // An id stored as a float stands first or last; looking at every float column would cost a page each.
    let at_an_end = |entry| [numeric.first(), numeric.last()].contains(&Some(&entry));
    let suspects: Vec<_> =
        numeric.iter().copied().filter(|&e| entries[e].kind == Kind::Integer || at_an_end(e)).collect();
    let heads = source.columns(&suspects, HEAD)?;
    let numbered = |entry: usize| entries[entry].name.trim_end().ends_with(|c: char| c.is_ascii_digit());
    let mostly_numbered = 4 * numeric.iter().filter(|&&entry| numbered(entry)).count() > 3 * numeric.len();

    let integers = numeric.iter().filter(|&&entry| entries[entry].kind == Kind::Integer).count();

    let (mut chosen, mut left_out) = (vec![], vec![]);
    for &entry in &numeric {
        let Entry { name, kind, .. } = &entries[entry];
        let head = suspects.binary_search(&entry).map_or(vec![], |suspect| numbers(&heads[suspect]));
        let stands_out =
            !numbered(entry) || (integers == 1 && at_an_end(entry) && head.iter().any(|&value| value != head[0]));
        let reason = if is_id(name) {
            "named like an id"
        } else if is_class(name) {
            "named like a class"
        } else if counts_up(&head) {
            "counts up"
        } else if *kind == Kind::Integer && mostly_numbered && numeric.len() > 1 && stands_out {
            "whole numbers, unlike the other columns"
        } else {
            chosen.push(entry);
            continue;
        };
        left_out.push(LeftOut { name: name.clone(), reason });
    }
    if chosen.is_empty() {
        return Err(invalid!(
            "no column holds lists of numbers, or numbers other than ids and classes. It has {}. \
             Name the columns with --vectors or input.vectors",
            listed(entries)
        ));
    }
    Ok((chosen, left_out))
}

/// The first values of a column, if it has numbers.
fn numbers(column: &arrow_array::ArrayRef) -> Vec<f64> {
    let values = arrow_cast::cast(&column.slice(0, column.len().min(HEAD)), &DataType::Float64);
    values.map_or(vec![], |values| values.as_primitive::<Float64Type>().iter().flatten().collect())
}

/// Whether whole numbers rise in a way that a feature would not by chance: by 1, or for long.
fn counts_up(values: &[f64]) -> bool {
    let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    values.iter().all(|value| value.fract() == 0.0)
        && ((values.len() >= 4 && steps().all(|step| step == 1.0))
            || (values.len() >= 10 && steps().all(|step| step > 0.0)))
}

fn is_id(name: &str) -> bool {
    has_word(name, ID_WORDS)
}

fn is_class(name: &str) -> bool {
    has_word(name, CLASS_WORDS)
}

/// Whether the name's last word is one of `words`: `cell_id`, `CellID` and `__index_level_0__`
/// are ids, but `row_3` and `type_token_ratio` are features.
fn has_word(name: &str, words: &[&str]) -> bool {
    let name = heck::AsSnakeCase(name).to_string();
    let generated = name.starts_with("index_level_") || name.starts_with("unnamed_");
    let last = if generated { "index" } else { name.rsplit('_').next().unwrap_or_default() };
    words.contains(&last)
}

/// The entry of a labels file that holds the labels.
pub fn labels(entries: &[Entry], column: Option<&str>) -> Result<usize> {
    if let Some(column) = column {
        return find(entries, column).ok_or_else(|| unknown(entries, column, "input.labels"));
    }
    let tests: [&dyn Fn(&Entry) -> bool; 3] = [&|_| true, &|entry| !is_id(&entry.name), &|entry| is_class(&entry.name)];
    for test in tests {
        let passing: Vec<_> = (0..entries.len()).filter(|&entry| test(&entries[entry])).collect();
        if let [only] = passing[..] {
            return Ok(only);
        }
    }
    Err(invalid!("the labels could be any of {}. Choose one with --labels FILE:COLUMN", listed(entries)))
}

/// The entry with this name, which may lack its groups: `X_pca` finds `obsm/X_pca`.
pub fn find(entries: &[Entry], name: &str) -> Option<usize> {
    entries.iter().position(|entry| entry.name == name).or_else(|| {
        let mut found =
            (0..entries.len()).filter(|&e| entries[e].name.rsplit_once('/').is_some_and(|(_, last)| last == name));
        found.next().filter(|_| found.next().is_none())
    })
}

/// The entries that `patterns` match, in the patterns' order. Each pattern must match something.
pub fn matching(entries: &[Entry], patterns: &[String], setting: &str) -> Result<Vec<usize>> {
    let mut seen = vec![false; entries.len()];
    let mut chosen = vec![];
    for pattern in patterns {
        let found: Vec<_> = match find(entries, pattern) {
            Some(entry) => vec![entry],
            None => {
                let matcher = WildMatch::new(pattern);
                (0..entries.len()).filter(|&entry| matcher.matches(&entries[entry].name)).collect()
            }
        };
        if found.is_empty() {
            return Err(unknown(entries, pattern, setting));
        }
        chosen.extend(found.into_iter().filter(|&entry| !std::mem::replace(&mut seen[entry], true)));
    }
    Ok(chosen)
}

fn unknown(entries: &[Entry], name: &str, setting: &str) -> crate::error::Error {
    invalid!("{setting} names `{name}`, which is not there. There is {}", listed(entries))
}

/// Names entries, with the shape of those that hold vectors.
pub fn listed<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let describe = |entry: &Entry| match entry.kind {
        Kind::Vector { width, .. } => format!("`{}` ({} × {width})", entry.name, entry.rows),
        _ => format!("`{}`", entry.name),
    };
    abridged(&entries.into_iter().map(describe).collect::<Vec<_>>(), 24)
}

/// Joins names, leaving out the middle of more than `most`.
pub fn abridged(names: &[String], most: usize) -> String {
    match names.len() {
        0 => "nothing".into(),
        count if count <= most => names.join(", "),
        count => format!("{} … {}", names[..most / 2].join(", "), names[count - most / 2..].join(", ")),
    }
}
