//! Decides which entries of a file are the vectors.

use foldhash::HashSet;

use super::{
    entry::{Entry, EntryKind},
    features,
    names::{self, NameIndex, listed},
    shards::Shards,
    vector_choice::{LeftOut, VectorChoice, ambiguous},
};
use crate::error::{Result, invalid};

/// Chooses the vectors by the user's `patterns`, or by the default rules if there are none or they only exclude.
/// `reserved` lists the entries that are known to be something else, such as the labels.
pub fn vectors(shards: &Shards, patterns: Option<&[String]>, reserved: &[usize]) -> Result<VectorChoice> {
    let entries = shards.entries();
    let matches = patterns.map(|patterns| NameIndex::new(entries).matching(patterns, "input.vectors")).transpose()?;
    let is_free = |entry: usize| !reserved.contains(&entry) && !entries[entry].is_index;
    if let Some(patterns) = patterns
        && let Some(matched) = matches.as_ref().and_then(|matches| matches.included.clone())
    {
        return Ok(VectorChoice {
            entries: checked_matches(entries, patterns, matched, is_free)?,
            ..VectorChoice::default()
        });
    }
    let is_excluded = |entry: usize| matches.as_ref().is_some_and(|matches| matches.excluded[entry]);
    let mut choice =
        default_choice(shards, &Vec::from_iter((0..entries.len()).filter(|&at| is_free(at) && !is_excluded(at))))?;
    if entries[choice.entries[0]].kind.is_number() {
        let indexes = entries.iter().filter(|entry| entry.is_index && entry.kind.is_number());
        let indexes = indexes.map(|index| LeftOut { name: index.name.clone(), reason: "the rows' index" });
        choice.left_out.splice(..0, indexes);
    }
    Ok(choice)
}

/// Chooses among the `free` entries when the user has named none. The format's conventional entry comes first, then the
/// only entry that holds vectors, and then the numeric columns of a table.
fn default_choice(shards: &Shards, free: &[usize]) -> Result<VectorChoice> {
    let reader = shards.first();
    let entries = shards.entries();
    let free_with_kind =
        |test: &dyn Fn(EntryKind) -> bool| Vec::from_iter(free.iter().copied().filter(|&at| test(entries[at].kind)));
    let any_of = |rivals: &[usize]| ambiguous(format!("any of {}", listed(rivals.iter().map(|&at| &entries[at]))));
    let alone = |entry: usize| VectorChoice { entries: vec![entry], ..VectorChoice::default() };
    let numeric = free_with_kind(&EntryKind::is_number);
    let refused = free_with_kind(&|kind| matches!(kind, EntryKind::Unsupported(_)));
    // Lists of varying length, such as token ids, are considered only if no column has lists of one length.
    let mut candidates = free_with_kind(&|kind| matches!(kind, EntryKind::Vector { is_uniform: true, .. }));
    if candidates.is_empty() {
        candidates = free_with_kind(&EntryKind::is_vector);
    }

    if let Some(name) = reader.conventional_entry() {
        match free.iter().copied().find(|&entry| entries[entry].name == name) {
            Some(entry) => return entries[entry].check_readable().map(|()| alone(entry)),
            // The conventional entry is absent and another, such as a sparse matrix, cannot be read. A readable array
            // is then more likely an old map than the data, so the user must choose.
            None if !candidates.is_empty() && !refused.is_empty() => {
                return Err(any_of(&[candidates, refused].concat()));
            }
            None => {}
        }
    }
    let measurements = || numeric.iter().filter(|&&at| features::name_rules_out(&entries[at].name).is_none()).count();
    match candidates[..] {
        [only] if reader.is_table() && measurements() > max_side_columns(&entries[only]) => {
            Err(ambiguous(format!("{} or the {} numeric columns", listed([&entries[only]]), numeric.len())))
        }
        [only] => Ok(alone(only)),
        [] if reader.is_table() => {
            let is_unread = |entry: &&Entry| entry.kind == EntryKind::Other && names::is_vector(&entry.name);
            if let Some(Entry { name, .. }) = free.iter().map(|&entry| &entries[entry]).find(is_unread) {
                return Err(invalid!(
                    "`{name}` is named like a vector, but holds no numbers that qvis can read. Store it as lists of \
                     numbers, or map the numeric columns with --vectors '!{name}'"
                ));
            }
            features::choose(shards, numeric)
        }
        [] => {
            refused.iter().try_for_each(|&entry| entries[entry].check_readable())?;
            Err(invalid!("it holds no array of numbers with two axes, one row per vector. It has {}", listed(entries)))
        }
        _ => Err(any_of(&candidates)),
    }
}

/// Returns how many numeric columns beside this column of `vectors` can be taken for metadata. If there are more, they
/// may be the features and the list, such as a bounding box, the metadata. A name such as `embedding` raises the limit.
fn max_side_columns(vectors: &Entry) -> usize {
    vectors.kind.width().max(if names::is_vector(&vectors.name) { 16 } else { 0 })
}

/// Returns those of the entries `matched` by the user's `patterns` that are the vectors, and fails if they cannot be.
fn checked_matches(
    entries: &[Entry],
    patterns: &[String],
    mut matched: Vec<usize>,
    is_free: impl Fn(usize) -> bool,
) -> Result<Vec<usize>> {
    // A wildcard selects only numeric entries other than the labels and ids, whereas an exact name is always kept.
    let names = HashSet::from_iter(patterns);
    matched.retain(|&at| names.contains(&entries[at].name) || (entries[at].kind != EntryKind::Other && is_free(at)));
    let chosen = || matched.iter().map(|&entry| &entries[entry]);
    chosen().try_for_each(Entry::check_readable)?;
    if let Some(entry) = chosen().find(|entry| entry.kind == EntryKind::Other) {
        return Err(invalid!("input.vectors names `{}`, which does not hold numbers", entry.name));
    }
    let Some(first) = chosen().next() else {
        return Err(invalid!("input.vectors matches nothing that holds numbers. The file has {}", listed(entries)));
    };
    if matched.len() > 1 && chosen().any(|entry| entry.kind.is_vector() || entry.rows != first.rows) {
        return Err(invalid!(
            "input.vectors matches {}. Choose one that holds vectors, or several equally long ones that hold numbers",
            listed(chosen())
        ));
    }
    Ok(matched)
}
