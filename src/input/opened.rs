//! An input whose vectors, labels and carried columns have been chosen.

use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;

use super::{
    Column, Columns, InputDescription, Join, Selection,
    budget::MemoryBudget,
    choose, columns, dominance,
    entry::{Entry, EntryKind},
    formats::ReadOptions,
    join::{IdColumn, JoinSide},
    labels_file::{self, LabelsFile, check_labels},
    names::{NameIndex, abridged},
    shards::Shards,
    vector_choice::{LeftOut, VectorChoice},
};
use crate::{
    Metric,
    error::{Result, invalid},
    files::catch_decoder_panic,
    vectors::{Shape, Vectors},
};

/// An opened input, of which little more than the headers has been read.
pub struct Input {
    pub(super) shards: Shards,
    pub(super) choice: VectorChoice,
    shape: Shape,
    id: IdColumn,
    /// The indices in `labels` and `carried` run through the entries of `shards`, and then on through those of this
    /// file.
    labels_file: Option<LabelsFile>,
    labels: Option<usize>,
    /// The entries that are copied to the result, in the result's order. The labels are among them.
    carried: Vec<usize>,
}

/// Returns the files other than the input that `selection` reads.
pub fn side_files(selection: &Selection, base: &Path) -> Vec<PathBuf> {
    selection.labels.iter().filter_map(|labels| Some(labels_file::locate(labels, base)?.0)).collect()
}

/// Opens a file, a folder or a glob. The path of a labels file is relative to `base`. No single read takes more than
/// `memory` bytes.
pub fn open(path: &Path, selection: &Selection, base: &Path, memory: usize) -> Result<Input> {
    Input::new(
        Shards::open(path, ReadOptions { header: selection.header, ..ReadOptions::new(memory) })?,
        selection,
        base,
    )
}

impl Input {
    pub(super) fn new(shards: Shards, selection: &Selection, base: &Path) -> Result<Self> {
        let id = IdColumn::new(shards.entries(), selection.id.as_deref()).map_err(|error| shards.blame(error))?;
        let own_id = if let IdColumn::Named(entry) = id { Some(entry) } else { None };
        let own_labels = selection.labels.as_deref().and_then(|name| NameIndex::new(shards.entries()).find(name));
        let reserved = Vec::from_iter(own_labels.into_iter().chain(own_id));
        let choice = catch_decoder_panic(|| choose::vectors(&shards, selection.vectors.as_deref(), &reserved));
        let choice = choice.map_err(|error| shards.blame(error))?;
        let shape = shards.shape(&choice.entries)?;
        // This call and `own_ids` below are made for their errors, so that a bad input fails before any work is done.
        if let [array] = choice.entries[..] {
            shards.feature_names(array)?;
        }

        let mut input = Self { shards, choice, shape, id, labels_file: None, labels: own_labels, carried: vec![] };
        for &entry in &reserved {
            check_labels(&input.shards.entries()[entry], shape.rows).map_err(|error| input.shards.blame(error))?;
        }
        if own_id.is_some() {
            input.side().own_ids()?;
        }
        if let (Some(labels), None) = (&selection.labels, own_labels) {
            let file = LabelsFile::open(&input.side(), labels, base)?;
            input.labels = Some(input.shards.entries().len() + file.labels);
            input.labels_file = Some(file);
        }
        input.choose_carried(selection.carry.as_deref(), own_id)?;
        Ok(input)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Returns the metric that the file declares, which is the default of `input.metric`.
    pub fn metric(&self) -> Option<Metric> {
        self.shards.first().metric()
    }

    /// Returns about how many bytes of memory [`Self::vectors`] will take, which is 0 for a file that is read in place.
    pub fn memory(&self) -> usize {
        let costs = self.choice.entries.iter().map(|&entry| self.shards.entries()[entry].bytes_per_value);
        let least = if self.choice.entries.len() > 1 { size_of::<f32>() } else { 0 };
        self.shape.rows * self.shape.dimension * costs.fold(least, usize::max)
    }

    /// Reads the vectors, in place where the format allows.
    pub fn vectors(&self) -> Result<Vectors> {
        let budget = MemoryBudget::for_vectors(self.shards.memory());
        budget.check(self.memory()).map_err(|error| self.shards.blame(error))?;
        self.shards.vectors(&self.choice.entries, &budget)
    }

    /// Returns a message if qvis chose the columns of these `vectors` and a few of them hold nearly all the variance,
    /// so that the map would mislead unless they are rescaled.
    pub fn imbalance(&self, vectors: &Vectors) -> Option<String> {
        if !self.choice.may_mix_units {
            return None;
        }
        let (columns, share) = dominance::dominant(vectors)?;
        let names = Vec::from_iter(columns.iter().map(|&at| &self.shards.entries()[self.choice.entries[at]].name));
        let without = |names: Vec<&String>| Vec::from_iter(names.iter().map(|name| format!("!{name}"))).join(",");
        let left_out = Vec::from_iter(self.choice.left_out.iter().map(|column| &column.name));
        let as_chosen = if left_out.is_empty() { "*".into() } else { format!("*,{}", without(left_out)) };
        let (subject, pronoun) = if names.len() == 1 { ("holds", "it") } else { ("hold", "them") };
        Some(format!(
            "{}: {} {subject} {:.1}% of the variance, so the map would show little else. Leave {pronoun} out with \
             --vectors '{}', or give every column the same weight with --standardize. To map the columns as they are, \
             name them: --vectors '{as_chosen}'. In a pipeline these are input.vectors and input.standardize",
            self.shards.path().display(),
            abridged(&Vec::from_iter(names.iter().map(|name| format!("`{name}`"))), usize::MAX),
            100.0 * share,
            without(names.clone()),
        ))
    }

    /// Reads the labels and the carried columns, in at most `memory` bytes.
    pub fn columns(&self, memory: usize) -> Result<Columns> {
        self.read(&self.carried, memory)
    }

    /// Reads the labels, and those of the carried columns that have these `names` in the result.
    pub fn some_columns(&self, names: &[String], memory: usize) -> Result<Columns> {
        let all = self.carried.iter().zip(self.carried_names());
        let wanted = all.filter(|&(&entry, ref name)| Some(entry) == self.labels || names.contains(name));
        self.read(&Vec::from_iter(wanted.map(|(&entry, _)| entry)), memory)
    }

    /// Reads the labels alone.
    pub fn labels(&self) -> Result<Option<ArrayRef>> {
        match &self.labels_file {
            Some(file) => file.labels().map(Some),
            None => self.labels.map(|entry| self.shards.labels(entry)).transpose(),
        }
    }

    /// Returns the name of the column of labels, if it is in the input itself.
    pub(super) fn own_labels(&self) -> Option<String> {
        Some(self.shards.entries().get(self.labels?)?.name.clone())
    }

    /// Returns how the file of labels was joined to the rows, if there is such a file.
    pub fn labels_join(&self) -> Option<&Join> {
        self.labels_file.as_ref().map(|file| &file.join)
    }

    pub fn describe(&self) -> InputDescription {
        let carried = self.carried_names();
        InputDescription {
            format: self.shards.first().format(),
            files: self.shards.count(),
            passed_over: self.shards.passed_over(),
            rows: self.shape.rows,
            dimension: self.shape.dimension,
            vectors: self.choice.entries.iter().map(|&entry| self.shards.entries()[entry].name.clone()).collect(),
            left_out: self.choice.left_out.iter().cloned().chain(self.unused()).collect(),
            id: None,
            labels: self.carried.iter().position(|&entry| Some(entry) == self.labels).map(|at| carried[at].clone()),
            labels_join: self.labels_join().map(Join::to_string),
            carried,
            metric: self.metric(),
            hash: None,
        }
    }

    /// Returns the name of the column that identifies the rows, if one plainly does.
    pub fn id(&self) -> Result<Option<String>> {
        Ok(self.side().own_ids()?.map(|(entry, _)| self.shards.entries()[entry].name.clone()))
    }

    /// Returns the input as our side of a join.
    pub(super) fn side(&self) -> JoinSide<'_> {
        JoinSide {
            table: &self.shards,
            rows: self.shape.rows,
            id: self.id,
            non_ids: &self.choice.entries,
            subset: None,
        }
    }

    /// Returns the entries of the input and then those of the labels file. The latter have their row count after the
    /// join, or 0 if they are not as long as the labels.
    fn all_entries(&self) -> Vec<Entry> {
        let joined = self.labels_file.iter().flat_map(|file| {
            let rows = move |entry: &Entry| if entry.rows == file.rows() { self.shape.rows } else { 0 };
            file.table.entries().iter().map(move |entry| Entry { rows: rows(entry), ..entry.clone() })
        });
        self.shards.entries().iter().cloned().chain(joined).collect()
    }

    /// Returns the entries of the input that are not part of the vectors and cannot be carried by default.
    fn unused(&self) -> impl Iterator<Item = LeftOut> {
        let mut is_used = vec![false; self.shards.entries().len()];
        for &entry in self.choice.entries.iter().chain(&self.carried) {
            // The entries of the labels file are numbered past the end.
            if let Some(is_used) = is_used.get_mut(entry) {
                *is_used = true;
            }
        }
        self.shards.entries().iter().zip(is_used).filter(|(_, is_used)| !is_used).filter_map(|(entry, _)| {
            let reason = match entry.kind {
                EntryKind::Unsupported(_) => "cannot be read",
                _ if entry.rows != self.shape.rows => "another number of rows",
                kind if !kind.is_carried_by_default() => "other vectors",
                _ => return None,
            };
            Some(LeftOut { name: entry.name.clone(), reason })
        })
    }

    /// Chooses the carried entries by the `patterns` of `input.carry`. The labels and the `id` column are always
    /// carried.
    fn choose_carried(&mut self, patterns: Option<&[String]>, id: Option<usize>) -> Result<()> {
        let entries = self.all_entries();
        let own = self.shards.entries().len();
        let rows = self.shape.rows;
        let mut is_usual =
            Vec::from_iter(entries.iter().map(|entry| entry.rows == rows && entry.kind.is_carried_by_default()));
        self.choice.entries.iter().for_each(|&entry| is_usual[entry] = false);
        // If both tables have the join key under one name, only one of the two columns is carried.
        if let Some(key) = self.labels_join().and_then(|join| join.key.as_ref()).filter(|key| key.has_same_name()) {
            is_usual[own + key.theirs] = !is_usual[key.ours];
        }
        let usual = (0..entries.len()).filter(|&entry| is_usual[entry]);
        let matches = patterns.map(|patterns| NameIndex::new(&entries).matching(patterns, "input.carry")).transpose();
        let mut carried = match matches.map_err(|error| self.shards.blame(error))? {
            Some(matches) => matches.included_or(usual),
            None => usual.collect(),
        };
        for entry in id.into_iter().chain(self.labels) {
            if !carried.contains(&entry) {
                carried.push(entry);
            }
        }
        for &at in &carried {
            let file = self.labels_file.as_ref().filter(|_| at >= own).map_or(&self.shards, |file| &file.table);
            let entry = &entries[at];
            entry.check_readable().map_err(|error| file.blame(error))?;
            if entry.rows != rows {
                let name = &entry.name;
                return Err(file.blame(invalid!(
                    "`{name}` cannot be carried: it does not have a row for each of the {rows} vectors"
                )));
            }
        }
        self.carried = carried;
        Ok(())
    }

    /// Returns the names that the carried columns have in the result.
    fn carried_names(&self) -> Vec<String> {
        let entries = self.all_entries();
        columns::distinct_names(self.carried.iter().map(|&entry| entries[entry].name.as_str()))
    }

    /// Reads the labels and the `wanted` entries, which must be among the carried ones.
    fn read(&self, wanted: &[usize], memory: usize) -> Result<Columns> {
        let entries = self.all_entries();
        let own = self.shards.entries().len();
        let budget = MemoryBudget::for_columns(memory);
        let others = wanted.iter().copied().filter(|&entry| Some(entry) != self.labels);
        let (in_data, in_file): (Vec<_>, Vec<_>) = others.partition(|&entry| entry < own);
        let mut values: Vec<Option<ArrayRef>> = vec![None; entries.len()];
        for (&entry, column) in in_data.iter().zip(self.shards.columns_within(&in_data, &budget)?) {
            values[entry] = Some(column);
        }
        if let Some(file) = &self.labels_file {
            let places = Vec::from_iter(in_file.iter().map(|entry| entry - own));
            for (&entry, column) in in_file.iter().zip(file.table.columns_within(&places, &budget)?) {
                values[entry] = Some(file.join.apply(&column)?);
            }
        }
        if let Some(entry) = self.labels {
            values[entry] = self.labels()?;
        }

        let mut result = Columns::default();
        for (&entry, name) in self.carried.iter().zip(self.carried_names()) {
            let Some(values) = values[entry].take() else { continue };
            if values.len() != self.shape.rows {
                return Err(self.shards.blame(invalid!("it is damaged: `{name}` has {} rows", values.len())));
            }
            if Some(entry) == self.labels {
                result.labels = Some(name.clone());
            }
            result.columns.push(Column { name, values, is_ordered: entries[entry].is_ordered });
        }
        Ok(result)
    }
}
