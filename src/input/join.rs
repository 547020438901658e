//! Joins the rows of another table to ours: by a column of ids if both tables have one, and otherwise by position.
//!
//! Labels, colours, initial positions, maps and neighbours are all joined here. Throughout, "ours" is the table whose
//! row order is kept and "theirs" is the table that is joined to it.

use std::{cell::OnceCell, fmt};

use arrow_array::{Array, ArrayRef, UInt32Array};
use foldhash::HashSet;

use super::{
    entry::{Entry, EntryKind},
    ids::{IdComparison, Ids},
    names::{self, NameIndex},
    shards::Shards,
};
use crate::error::{Error, Result, failed, invalid};

/// This many first rows decide whether a column that is not named like an id could be one.
const HEAD_ROWS: usize = 256;
/// At most this many columns of a table are tried as ids without being declared as such.
const MAX_GUESSES: usize = 16;
const BY_POSITION: &str = "If both have the same rows in the same order, say so with --id= or input.id = \"\"";

/// Which column identifies a table's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdColumn {
    /// The join looks for a column of ids that both tables have.
    Automatic,
    /// The user named the entry with this index.
    Named(usize),
    /// The user asked for a join by position.
    ByPosition,
}

impl IdColumn {
    /// Interprets the value of `input.id`.
    pub(super) fn new(entries: &[Entry], setting: Option<&str>) -> Result<Self> {
        match setting {
            None => Ok(Self::Automatic),
            Some("") => Ok(Self::ByPosition),
            Some(name) => NameIndex::new(entries).require(name, "input.id").map(Self::Named),
        }
    }
}

/// One of the two tables of a join.
#[derive(Clone)]
pub struct JoinSide<'a> {
    pub(super) table: &'a Shards,
    pub(super) rows: usize,
    pub(super) id: IdColumn,
    /// The entries that are known not to be ids, such as the vectors.
    pub(super) non_ids: &'a [usize],
    /// This is set if the table has only some rows of a larger parent table, which the other table may describe.
    pub(super) subset: Option<Subset>,
}

#[derive(Clone)]
pub(super) struct Subset {
    /// How many rows the parent table has.
    pub parent_rows: usize,
    /// For each row of the subset, its number in the parent table, if that is known.
    pub rows: Option<UInt32Array>,
}

/// The outcome of a join.
#[derive(Clone, Debug, Default)]
pub struct Join {
    /// For each of our rows, the other table's row, or null if it has none. This is `None` if the two tables have the
    /// same rows in the same order.
    pub rows: Option<UInt32Array>,
    /// The columns that were joined on, or `None` for a join by position.
    pub key: Option<JoinKey>,
}

/// The id column of each table, by its index and by its name.
#[derive(Clone, Debug)]
pub struct JoinKey {
    pub(super) ours: usize,
    pub(super) theirs: usize,
    our_name: String,
    their_name: String,
}

impl JoinKey {
    pub(super) fn has_same_name(&self) -> bool {
        self.our_name.eq_ignore_ascii_case(&self.their_name)
    }
}

impl Join {
    /// Reorders a column of the other table to match our rows.
    pub fn apply(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let Some(rows) = &self.rows else { return Ok(column.clone()) };
        arrow_select::take::take(column, rows, None).map_err(|error| failed!("cannot join the tables: {error}"))
    }

    /// Returns how many of our rows the other table lacks.
    pub fn missing(&self) -> usize {
        self.rows.as_ref().map_or(0, Array::null_count)
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            None => write!(f, "joined by position")?,
            Some(key) if key.has_same_name() => write!(f, "joined by `{}`", key.our_name)?,
            Some(key) => write!(f, "joined by `{}` and `{}`", key.our_name, key.their_name)?,
        }
        match self.missing() {
            0 => Ok(()),
            missing => write!(f, ", with none for {missing} rows"),
        }
    }
}

impl<'a> JoinSide<'a> {
    /// Joins `theirs` to this table. An id that only they have is an error, unless ours is a subset.
    pub fn join(&self, theirs: &JoinSide) -> Result<Join> {
        // If their table has only one column, that holds the values to be joined, and so cannot also be the key.
        let has_ids = self.id != IdColumn::ByPosition && theirs.table.entries().len() > 1;
        if has_ids && let Some(join) = self.join_by_id(theirs)? {
            return Ok(join);
        }
        // If they describe the whole table that ours is a subset of, our row numbers point into theirs.
        if let Some(Subset { parent_rows, rows: Some(rows) }) = &self.subset
            && *parent_rows == theirs.rows
            && rows.values().iter().all(|&row| (row as usize) < theirs.rows)
        {
            return Ok(Join { rows: Some(rows.clone()), key: None });
        }
        if self.rows != theirs.rows {
            return Err(theirs.table.blame(invalid!(
                "it has {} rows, but there are {} vectors. It needs a row for each, in order, or a column of their ids",
                theirs.rows,
                self.rows
            )));
        }
        Ok(Join::default())
    }

    /// Returns the index and the values of the column that `input.id` names, or else of the first column that is
    /// declared to hold ids and has no missing or repeated one.
    pub(super) fn own_ids(&self) -> Result<Option<(usize, Ids)>> {
        if self.id == IdColumn::ByPosition {
            return Ok(None);
        }
        let mut candidates = self.candidates(&HashSet::default(), false)?;
        candidates.retain(|candidate| candidate.is_declared);
        candidates.sort_by_key(IdCandidate::is_row_counter);
        for candidate in candidates {
            let flaw = match candidate.ids()? {
                Some(ids) => match ids.flaw() {
                    Some(flaw) => flaw,
                    None => return Ok(Some((candidate.column, ids.clone()))),
                },
                None => "holds neither text nor whole numbers".into(),
            };
            if let IdColumn::Named(_) = self.id {
                let name = &candidate.entry().name;
                return Err(self.table.blame(invalid!("input.id names `{name}`, which {flaw}: name another column")));
            }
        }
        Ok(None)
    }

    /// Tries each pair of columns that might hold the same ids, the likeliest first. Returns `None` if the tables share
    /// no ids, and fails if two columns are evidently meant to match and do not.
    fn join_by_id(&self, theirs: &JoinSide) -> Result<Option<Join>> {
        let names = |side: &JoinSide| {
            HashSet::from_iter(side.scalar_entries().map(|column| normalized_name(&side.table.entries()[column].name)))
        };
        let our_candidates = self.candidates(&names(theirs), false)?;
        let their_candidates =
            if our_candidates.is_empty() { vec![] } else { theirs.candidates(&names(self), true)? };
        let pairs = our_candidates
            .iter()
            .flat_map(|ours| their_candidates.iter().map(move |theirs| CandidatePair { ours, theirs }));
        let mut pairs = Vec::from_iter(pairs.filter(CandidatePair::is_plausible));
        pairs.sort_by_key(|pair| (!pair.is_certain(), !pair.has_same_name(), !pair.is_declared()));

        let mut mismatch = None;
        for pair in pairs {
            let Some((our_ids, their_ids)) = pair.ours.ids()?.zip(pair.theirs.ids()?) else { continue };
            if our_ids == their_ids {
                // Equal columns show that the orders agree only if they are real ids. A column with repeated values, or
                // one that counts the rows, can be equal in tables of different orders.
                if pair.is_certain() && pair.ours.head.flaw().is_none() {
                    return Ok(Some(pair.join(None)));
                }
                continue;
            }
            let comparison = our_ids.compare(their_ids);
            let IdComparison { rows, our_flaw, their_flaw, unmatched } = &comparison;
            let is_sound =
                our_flaw.is_none() && their_flaw.is_none() && (unmatched.is_empty() || self.subset.is_some());
            if !is_sound || rows.null_count() == rows.len() {
                mismatch = mismatch.or_else(|| pair.mismatch(&comparison, our_ids, their_ids));
                continue;
            }
            let is_in_order =
                self.rows == theirs.rows && rows.iter().zip(0..).all(|(theirs, ours)| theirs == Some(ours));
            if pair.is_certain() {
                return Ok(Some(pair.join((!is_in_order).then(|| rows.clone()))));
            }
            if is_in_order || mismatch.is_some() {
                continue;
            }
            // The match may be a coincidence, so it is used only where a join by position is impossible.
            if self.rows == theirs.rows {
                return Err(pair.ambiguity_error());
            }
            return Ok(Some(pair.join(Some(rows.clone()))));
        }
        mismatch.map_or(Ok(None), Err)
    }

    /// Returns the entries that have one value for each row and are not known to be something other than ids.
    fn scalar_entries(&self) -> impl Iterator<Item = usize> {
        let entries = self.table.entries();
        let non_ids = HashSet::from_iter(self.non_ids);
        let is_scalar = |entry: &Entry| entry.kind.is_number() || entry.kind == EntryKind::Other;
        (0..entries.len()).filter(move |column| {
            entries[*column].rows == self.rows && is_scalar(&entries[*column]) && !non_ids.contains(column)
        })
    }

    /// Returns the columns that might hold ids. Declared id columns always count. Any other counts if its first values
    /// are distinct and it is the first column, has one of the `shared` names or, with `any_text`, holds text.
    fn candidates(&'a self, shared: &HashSet<String>, any_text: bool) -> Result<Vec<IdCandidate<'a>>> {
        let entries = self.table.entries();
        let is_declared = |column: usize| {
            self.id == IdColumn::Named(column) || entries[column].is_index || names::is_id(&entries[column].name)
        };
        let is_guess = |&column: &usize| {
            let Entry { name, kind, .. } = &entries[column];
            let stands_out =
                column == 0 || shared.contains(&normalized_name(name)) || (any_text && *kind == EntryKind::Other);
            stands_out && *kind != EntryKind::Float && !is_declared(column) && !names::is_class(name)
        };
        let columns = match self.id {
            IdColumn::Named(column) => vec![column],
            _ => {
                let guesses = self.scalar_entries().filter(is_guess).take(MAX_GUESSES);
                self.scalar_entries().filter(|&column| is_declared(column)).chain(guesses).collect()
            }
        };
        let mut candidates = vec![];
        for (&column, head) in columns.iter().zip(self.table.head(&columns, HEAD_ROWS)?) {
            let head = match Ids::new(&head) {
                Some(head) => head,
                // The column that the user named stays a candidate, so that an error can say what is wrong with it.
                None if self.id == IdColumn::Named(column) => Ids::Numbers(vec![0; 0].into()),
                None => continue,
            };
            if is_declared(column) || head.flaw().is_none() {
                candidates.push(IdCandidate {
                    side: self,
                    column,
                    is_declared: is_declared(column),
                    head,
                    ids: OnceCell::new(),
                });
            }
        }
        Ok(candidates)
    }
}

/// Returns a name in lower case, and without the prefix that a result gives a column whose name is taken.
fn normalized_name(name: &str) -> String {
    name.strip_prefix("input_").unwrap_or(name).to_lowercase()
}

/// A column that might hold ids.
struct IdCandidate<'a> {
    side: &'a JoinSide<'a>,
    column: usize,
    /// Whether the user, the file or the column's name says that it holds ids.
    is_declared: bool,
    /// The ids in the first rows.
    head: Ids,
    /// The ids in all rows, which are read on first use.
    ids: OnceCell<Option<Ids>>,
}

impl IdCandidate<'_> {
    fn entry(&self) -> &Entry {
        &self.side.table.entries()[self.column]
    }

    fn ids(&self) -> Result<Option<&Ids>> {
        if self.ids.get().is_none() {
            let _ = self.ids.set(Ids::new(&self.side.table.columns(&[self.column])?[0]));
        }
        Ok(self.ids.get().and_then(Option::as_ref))
    }

    fn is_text(&self) -> bool {
        matches!(self.head, Ids::Text(_))
    }

    /// Returns whether the column holds only the row numbers that pandas and R write beside every table.
    fn is_row_counter(&self) -> bool {
        let is_nameless = self.entry().is_unnamed || names::is_row_number(&self.entry().name);
        is_nameless && self.side.id == IdColumn::Automatic && self.head.are_row_numbers()
    }
}

/// One candidate column from each table.
struct CandidatePair<'a> {
    ours: &'a IdCandidate<'a>,
    theirs: &'a IdCandidate<'a>,
}

impl CandidatePair<'_> {
    fn has_same_name(&self) -> bool {
        let [ours, theirs] = [self.ours, self.theirs].map(IdCandidate::entry);
        normalized_name(&ours.name) == normalized_name(&theirs.name) && (self.is_declared() || !ours.is_unnamed)
    }

    fn is_declared(&self) -> bool {
        self.ours.is_declared && self.theirs.is_declared
    }

    fn is_text(&self) -> bool {
        self.ours.is_text() && self.theirs.is_text()
    }

    /// Returns whether the two columns are worth reading in full and comparing.
    fn is_plausible(&self) -> bool {
        let is_prominent = |candidate: &IdCandidate| candidate.is_declared || candidate.column == 0;
        self.has_same_name() || (is_prominent(self.ours) && (is_prominent(self.theirs) || self.is_text()))
    }

    /// Returns whether matching values in the two columns cannot be a coincidence, as they can if one counts the rows.
    fn is_certain(&self) -> bool {
        let is_chosen =
            matches!(self.ours.side.id, IdColumn::Named(_)) && (self.has_same_name() || !self.theirs.is_row_counter());
        let is_row_counter = self.ours.is_row_counter() || self.theirs.is_row_counter();
        is_chosen || (!is_row_counter && (self.has_same_name() || self.is_declared() || self.is_text()))
    }

    fn join(&self, rows: Option<UInt32Array>) -> Join {
        let [our_name, their_name] = [self.ours, self.theirs].map(|candidate| candidate.entry().name.clone());
        Join { rows, key: Some(JoinKey { ours: self.ours.column, theirs: self.theirs.column, our_name, their_name }) }
    }

    /// Returns the error for two columns whose ids do not match, if they are evidently meant to.
    fn mismatch(&self, comparison: &IdComparison, our_ids: &Ids, their_ids: &Ids) -> Option<Error> {
        let IdComparison { our_flaw, their_flaw, unmatched, .. } = comparison;
        let mostly_match = our_flaw.is_none() && 2 * unmatched.len() < self.theirs.side.rows;
        let are_both_ids = self.has_same_name() || (our_flaw.is_none() && self.theirs.head.flaw().is_none());
        let is_meant =
            (self.is_declared() && are_both_ids) || (mostly_match && (self.is_text() || self.has_same_name()));
        if !self.is_certain() || !is_meant {
            return None;
        }
        let [ours, theirs] = [self.ours, self.theirs].map(|candidate| &candidate.entry().name);
        let our_file = self.ours.side.table.path().display();
        let fault = match (our_flaw, their_flaw, unmatched.first()) {
            (Some(flaw), ..) => format!("its `{theirs}` differs from the `{ours}` of {our_file}, which {flaw}"),
            (_, Some(flaw), _) => format!("its `{theirs}` {flaw}"),
            (_, _, first) => format!(
                "its `{theirs}` has {} ids that the `{ours}` of {our_file} lacks. The first is {}, and those there \
                 are like {}",
                unmatched.len(),
                their_ids.shown(*first?),
                our_ids.shown(0)
            ),
        };
        let error = invalid!("{fault}. Mend the ids, or name another column with --id. {BY_POSITION}");
        Some(self.theirs.side.table.blame(error))
    }

    /// Returns the error for two columns that hold the same numbers in different orders, which may or may not be ids.
    fn ambiguity_error(&self) -> Error {
        let [ours, theirs] = [self.ours, self.theirs].map(|candidate| &candidate.entry().name);
        self.theirs.side.table.blame(invalid!(
            "its `{theirs}` has the numbers of the `{ours}` of {} in another order, so the tables could meet by those \
             or by position. To join by the numbers, say --id '{ours}'. {BY_POSITION}",
            self.ours.side.table.path().display()
        ))
    }
}
