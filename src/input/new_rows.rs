//! Reads new rows with the features of the mapped ones, matched by name whatever the two formats are.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use foldhash::{HashMap, HashSet};

use super::{
    Input, Selection,
    formats::ReadOptions,
    names::{NameIndex, abridged},
    shards::Shards,
};
use crate::{
    error::{Result, invalid},
    files::damaged,
    vectors::{Shape, Vectors},
};

/// Missing genes count as 0, provided that at most one in this many is missing.
const GENES_PER_MISSING: usize = 10;

/// New rows whose dimensions are those of the mapped rows.
pub struct NewRows {
    pub input: Input,
    /// The vectors with their features in the order of their own file.
    pub as_stored: Vectors,
    /// The vectors with their features in the order of the mapped rows.
    pub vectors: Vectors,
    /// What to tell the user about features that are missing or unused.
    pub note: Option<String>,
}

/// Opens the rows at `path`. Where `selection` names no vectors or labels, it takes the columns that `mapped` has.
pub fn read_like(mapped: &Input, path: &Path, mut selection: Selection, memory: usize) -> Result<NewRows> {
    let shards = Shards::open(path, ReadOptions { header: selection.header, ..ReadOptions::new(memory) })?;
    let lookup = NameIndex::new(shards.entries());
    let wanted = mapped.feature_names()?;
    // If the user names several columns outright, they are taken in that order and are not matched by name.
    let is_in_order = selection
        .vectors
        .as_ref()
        .is_some_and(|names| names.len() > 1 && names.iter().all(|name| lookup.find(name).is_some()));
    let description = mapped.describe();
    if selection.vectors.is_none() {
        let has = |name: &&String| lookup.find(name).is_some_and(|entry| !shards.entries()[entry].is_unnamed);
        let present = |names: &[String]| {
            Some(Vec::from_iter(names.iter().filter(has).cloned())).filter(|names| !names.is_empty())
        };
        selection.vectors = present(&description.vectors).or_else(|| present(wanted.as_deref()?));
    }
    let own_labels = mapped.own_labels().filter(|name| lookup.find(name).is_some());
    selection.labels = selection.labels.or(own_labels);

    let input = Input::new(shards, &selection, Path::new(""))?;
    let as_stored = input.vectors()?;
    as_stored.check().map_err(|error| input.shards.blame(error))?;
    let (vectors, note) = match (wanted, input.feature_names()?) {
        (Some(wanted), Some(found)) if !is_in_order && wanted != found => {
            let are_genes = mapped.has_genes()? || input.has_genes()?;
            let matched = match_features(&wanted, &found, are_genes).map_err(|error| input.shards.blame(error))?;
            (rearranged(&as_stored, &matched.places), matched.note)
        }
        _ => (as_stored.clone(), None),
    };
    Ok(NewRows { input, as_stored, vectors, note })
}

impl Input {
    /// Returns the name of each dimension, if the file names them.
    fn feature_names(&self) -> Result<Option<Vec<String>>> {
        let entries = Vec::from_iter(self.choice.entries.iter().map(|&entry| &self.shards.entries()[entry]));
        if !entries[0].kind.is_vector() {
            // pandas names the columns of a plain array 0, 1, 2 and so on, and those do not count as names.
            let is_numbered = entries.iter().zip(0..).all(|(entry, number): (_, u32)| entry.name == number.to_string());
            let has_names = !is_numbered && !entries.iter().any(|entry| entry.is_unnamed);
            return Ok(has_names.then(|| entries.iter().map(|entry| entry.name.clone()).collect()));
        }
        let Some(names) = self.shards.feature_names(self.choice.entries[0])? else { return Ok(None) };
        let names = arrow_cast::cast(&names, &DataType::LargeUtf8).map_err(damaged)?;
        let names = Vec::from_iter(names.as_string::<i64>().iter().map(|name| name.unwrap_or_default().to_owned()));
        let is_numbered = names.iter().zip(0..).all(|(name, number): (_, u32)| *name == number.to_string());
        Ok((names.len() == self.shape().dimension && !is_numbered).then_some(names))
    }

    /// Returns whether the vectors are one array with named columns, which only formats for gene expression have.
    fn has_genes(&self) -> Result<bool> {
        Ok(self.choice.entries.len() == 1 && self.shards.feature_names(self.choice.entries[0])?.is_some())
    }
}

struct FeatureMatch {
    /// For each wanted feature, its position among those found, or `None` if it is missing.
    places: Vec<Option<usize>>,
    /// What to tell the user about features that are missing or unused.
    note: Option<String>,
}

/// Looks up each `wanted` name among those `found`. Fails if a wanted name is not unique, or if a feature is missing,
/// unless the features are genes and only a few are missing.
fn match_features(wanted: &[String], found: &[String], are_genes: bool) -> Result<FeatureMatch> {
    let mut by_name = HashMap::<&str, Vec<usize>>::default();
    found.iter().enumerate().for_each(|(at, name)| by_name.entry(name).or_default().push(at));
    let mut seen = HashSet::default();
    for name in wanted {
        if by_name.get(name.as_str()).is_some_and(|places| places.len() > 1 || !seen.insert(name)) {
            return Err(invalid!(
                "`{name}` names several features, so they cannot be matched by name: make the names unique"
            ));
        }
    }
    let places = Vec::from_iter(wanted.iter().map(|name| by_name.get(name.as_str()).map(|at| at[0])));
    let missing = wanted.iter().zip(&places).filter(|(_, place)| place.is_none());
    let missing = Vec::from_iter(missing.map(|(name, _)| format!("`{name}`")));
    let count = missing.len();
    let all = wanted.len();
    let names = abridged(&missing, 8);
    if count > 0 && (!are_genes || GENES_PER_MISSING * count > all) {
        return Err(invalid!(
            "it lacks {count} of the mapped input's {all} features: {names}. Add them, or name the columns in order \
             with --vectors"
        ));
    }
    let unused = found.len() - (all - count);
    let notes = [
        (count > 0).then(|| format!("{count} of the {all} mapped genes are missing and count as 0: {names}")),
        (unused > 0).then(|| format!("{unused} features that the map lacks are left out")),
    ];
    let note = notes.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"));
    Ok(FeatureMatch { places, note })
}

/// Copies the vectors, taking dimension `i` from dimension `places[i]`, or 0 where that is `None`.
fn rearranged(vectors: &Vectors, places: &[Option<usize>]) -> Vectors {
    Vectors::build(Shape { dimension: places.len(), ..vectors.shape() }, |row, out| {
        let mut stored = vec![0.0; vectors.shape().dimension];
        vectors.read(row, &mut stored);
        out.iter_mut().zip(places).for_each(|(out, place)| *out = place.map_or(0.0, |place| stored[place]));
    })
}
