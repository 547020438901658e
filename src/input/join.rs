//! How the rows of another table meet ours: by a column of ids that both have, and else by position.
//!
//! Labels, colours, starts, maps and neighbours are all joined here.

use std::{cell::OnceCell, fmt};

use arrow_array::{Array, ArrayRef, UInt32Array};
use foldhash::HashSet;

use super::{
    entry::{Entry, EntryKind},
    ids::{Comparison, Ids},
    names::{self, NameIndex},
    shards::Shards,
};
use crate::error::{Error, Result, failed, invalid};

/// So many rows tell whether a column that is not named like an id could be one.
const HEAD: usize = 256;
/// At most so many such columns of a table are looked at.
const MOST_GUESSES: usize = 16;
const BY_POSITION: &str = "If both have the same rows in the same order, say so with --id= or input.id = \"\"";

/// Which column identifies a table's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdColumn {
    /// Whichever it shares with the other table.
    Found,
    Named(usize),
    /// None, so that the tables meet by position.
    None,
}

impl IdColumn {
    /// From the value of `input.id`.
    pub(super) fn new(entries: &[Entry], setting: Option<&str>) -> Result<Self> {
        match setting {
            None => Ok(Self::Found),
            Some("") => Ok(Self::None),
            Some(name) => NameIndex::new(entries).require(name, "input.id").map(Self::Named),
        }
    }
}

/// One of the two tables of a join.
#[derive(Clone)]
pub struct Side<'a> {
    pub(super) table: &'a Shards,
    pub(super) rows: usize,
    pub(super) id: IdColumn,
    /// The entries that are known to be no ids, such as the vectors.
    pub(super) values: &'a [usize],
    /// Set if the table has only some rows of a larger one, which the other table may describe.
    pub(super) subset: Option<Subset>,
}

#[derive(Clone)]
pub(super) struct Subset {
    /// How many rows the larger table has.
    pub whole: usize,
    /// Which of them these are, if that is known.
    pub rows: Option<UInt32Array>,
}

/// The outcome of a join.
#[derive(Clone, Debug, Default)]
pub struct Join {
    /// For each of our rows, the other table's row, or null if it has none. `None` if every row is in its place.
    pub rows: Option<UInt32Array>,
    /// The columns that were joined on, unless the tables met by position.
    pub key: Option<JoinKey>,
}

#[derive(Clone, Debug)]
pub struct JoinKey {
    pub(super) ours: usize,
    pub(super) theirs: usize,
    names: [String; 2],
}

impl JoinKey {
    pub(super) fn has_one_name(&self) -> bool {
        self.names[0].eq_ignore_ascii_case(&self.names[1])
    }
}

impl Join {
    /// A column of the other table, in our order.
    pub fn apply(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let Some(rows) = &self.rows else { return Ok(column.clone()) };
        arrow_select::take::take(column, rows, None).map_err(|error| failed!("cannot join the tables: {error}"))
    }

    /// How many of our rows the other table lacks.
    pub fn missing(&self) -> usize {
        self.rows.as_ref().map_or(0, Array::null_count)
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            None => write!(f, "joined by position")?,
            Some(key) if key.has_one_name() => write!(f, "joined by `{}`", key.names[0])?,
            Some(JoinKey { names: [ours, theirs], .. }) => write!(f, "joined by `{ours}` and `{theirs}`")?,
        }
        match self.missing() {
            0 => Ok(()),
            missing => write!(f, ", with none for {missing} rows"),
        }
    }
}

impl<'a> Side<'a> {
    /// Joins `theirs` to this table. An id that only they have is an error, unless ours is a subset.
    pub fn join(&self, theirs: &Side) -> Result<Join> {
        // A lone column is what was asked for, and so cannot be its own key.
        let has_ids = self.id != IdColumn::None && theirs.table.entries().len() > 1;
        let of_whole =
            self.subset.as_ref().filter(|subset| subset.whole == theirs.rows).and_then(|subset| subset.rows.clone());
        let of_whole = of_whole.filter(|rows| rows.values().iter().all(|&row| (row as usize) < theirs.rows));
        match has_ids.then(|| self.join_by_id(theirs)).transpose()?.flatten() {
            Some(join) => Ok(join),
            None if of_whole.is_some() => Ok(Join { rows: of_whole, key: None }),
            None if self.rows == theirs.rows => Ok(Join::default()),
            None => Err(theirs.table.blame(invalid!(
                "it has {} rows, but there are {} vectors. It needs a row for each, in order, or a column of their ids",
                theirs.rows,
                self.rows
            ))),
        }
    }

    /// The ids that `input.id` names, or else the first column that is declared to hold ids and does.
    pub(super) fn own_ids(&self) -> Result<Option<(usize, Ids)>> {
        if self.id == IdColumn::None {
            return Ok(None);
        }
        let mut candidates = self.candidates(&HashSet::default(), false)?;
        candidates.retain(|candidate| candidate.is_declared);
        candidates.sort_by_key(Candidate::counts_rows);
        for candidate in candidates {
            let ids = candidate.ids()?;
            match (ids.map_or(Some("holds neither text nor whole numbers".into()), Ids::flaw), self.id) {
                (None, _) => return Ok(ids.map(|ids| (candidate.at, ids.clone()))),
                (Some(flaw), IdColumn::Named(_)) => {
                    let name = &candidate.entry().name;
                    return Err(self
                        .table
                        .blame(invalid!("input.id names `{name}`, which {flaw}: name another column")));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Tries each pair of columns that might hold the same ids, the likeliest first.
    fn join_by_id(&self, theirs: &Side) -> Result<Option<Join>> {
        let names = |side: &Side| HashSet::from_iter(side.others().map(|at| plain(&side.table.entries()[at].name)));
        let our_candidates = self.candidates(&names(theirs), false)?;
        let their_candidates =
            if our_candidates.is_empty() { vec![] } else { theirs.candidates(&names(self), true)? };
        let pairs =
            our_candidates.iter().flat_map(|ours| their_candidates.iter().map(move |theirs| Pair { ours, theirs }));
        let mut pairs = Vec::from_iter(pairs.filter(Pair::is_plausible));
        pairs.sort_by_key(|pair| (!pair.is_certain(), !pair.has_one_name(), !pair.is_declared()));

        let mut objection = None;
        for pair in pairs {
            let Some((our_ids, their_ids)) = pair.ours.ids()?.zip(pair.theirs.ids()?) else { continue };
            if our_ids == their_ids {
                // A column that repeats, or that only counts, is the same in tables of different orders too.
                if pair.is_certain() && pair.ours.head.flaw().is_none() {
                    return Ok(Some(pair.join(None)));
                }
                continue;
            }
            let comparison = our_ids.compare(their_ids);
            let Comparison { rows, our_flaw, their_flaw, foreign } = &comparison;
            let is_sound = our_flaw.is_none() && their_flaw.is_none() && (foreign.is_empty() || self.subset.is_some());
            if !is_sound || rows.null_count() == rows.len() {
                objection = objection.or_else(|| pair.objection(&comparison, our_ids, their_ids));
                continue;
            }
            let is_in_order = self.rows == theirs.rows && rows.iter().zip(0..).all(|(row, at)| row == Some(at));
            match () {
                _ if pair.is_certain() => return Ok(Some(pair.join((!is_in_order).then(|| rows.clone())))),
                _ if is_in_order || objection.is_some() => {}
                _ if self.rows != theirs.rows => return Ok(Some(pair.join(Some(rows.clone())))),
                _ => return Err(pair.ambiguity()),
            }
        }
        objection.map_or(Ok(None), Err)
    }

    /// The entries that have one value for each row, and are not known to be something else than ids.
    fn others(&self) -> impl Iterator<Item = usize> {
        let (entries, values) = (self.table.entries(), HashSet::from_iter(self.values));
        let is_scalar = |entry: &Entry| entry.kind.is_number() || entry.kind == EntryKind::Other;
        (0..entries.len())
            .filter(move |at| entries[*at].rows == self.rows && is_scalar(&entries[*at]) && !values.contains(at))
    }

    /// The columns that might hold ids: those declared to, and those with distinct first values that come first, have
    /// one of the `shared` names or, with `any_text`, hold text.
    fn candidates(&'a self, shared: &HashSet<String>, any_text: bool) -> Result<Vec<Candidate<'a>>> {
        let entries = self.table.entries();
        let is_declared =
            |at: usize| self.id == IdColumn::Named(at) || entries[at].is_index || names::is_id(&entries[at].name);
        let is_guess = |&at: &usize| {
            let Entry { name, kind, .. } = &entries[at];
            let stands_out = at == 0 || shared.contains(&plain(name)) || (any_text && *kind == EntryKind::Other);
            stands_out && *kind != EntryKind::Float && !is_declared(at) && !names::is_class(name)
        };
        let columns = match self.id {
            IdColumn::Named(at) => vec![at],
            _ => {
                let guesses = self.others().filter(is_guess).take(MOST_GUESSES);
                self.others().filter(|&at| is_declared(at)).chain(guesses).collect()
            }
        };
        let candidate = |(&at, head): (&usize, ArrayRef)| {
            let head = Ids::new(&head)
                .or_else(|| (self.id == IdColumn::Named(at)).then(|| Ids::Numbers(vec![0; 0].into())))?;
            let candidate = Candidate { side: self, at, is_declared: is_declared(at), head, ids: OnceCell::new() };
            (candidate.is_declared || candidate.head.flaw().is_none()).then_some(candidate)
        };
        Ok(columns.iter().zip(self.table.head(&columns, HEAD)?).filter_map(candidate).collect())
    }
}

/// A name without the case, and without the prefix that a result gives a column whose name is taken.
fn plain(name: &str) -> String {
    name.strip_prefix("input_").unwrap_or(name).to_lowercase()
}

/// A column that might hold ids.
struct Candidate<'a> {
    side: &'a Side<'a>,
    at: usize,
    /// Whether the user, the file or the column's name says so.
    is_declared: bool,
    head: Ids,
    ids: OnceCell<Option<Ids>>,
}

impl Candidate<'_> {
    fn entry(&self) -> &Entry {
        &self.side.table.entries()[self.at]
    }

    fn ids(&self) -> Result<Option<&Ids>> {
        if self.ids.get().is_none() {
            let _ = self.ids.set(Ids::new(&self.side.table.columns(&[self.at])?[0]));
        }
        Ok(self.ids.get().and_then(Option::as_ref))
    }

    fn is_text(&self) -> bool {
        matches!(self.head, Ids::Text(_))
    }

    /// Whether it is only the row numbers that pandas and R write beside every table.
    fn counts_rows(&self) -> bool {
        let is_nameless = self.entry().is_unnamed || names::is_row_number(&self.entry().name);
        is_nameless && self.side.id == IdColumn::Found && self.head.count_rows()
    }
}

/// A column of each table.
struct Pair<'a> {
    ours: &'a Candidate<'a>,
    theirs: &'a Candidate<'a>,
}

impl Pair<'_> {
    fn has_one_name(&self) -> bool {
        let [ours, theirs] = [self.ours, self.theirs].map(Candidate::entry);
        plain(&ours.name) == plain(&theirs.name) && (self.is_declared() || !ours.is_unnamed)
    }

    fn is_declared(&self) -> bool {
        self.ours.is_declared && self.theirs.is_declared
    }

    fn is_text(&self) -> bool {
        self.ours.is_text() && self.theirs.is_text()
    }

    fn is_plausible(&self) -> bool {
        let is_prominent = |candidate: &Candidate| candidate.is_declared || candidate.at == 0;
        self.has_one_name() || (is_prominent(self.ours) && (is_prominent(self.theirs) || self.is_text()))
    }

    /// Whether equal values in the two columns can be no coincidence, as they can where both number the rows.
    fn is_certain(&self) -> bool {
        let is_chosen =
            matches!(self.ours.side.id, IdColumn::Named(_)) && (self.has_one_name() || !self.theirs.counts_rows());
        let counts_rows = self.ours.counts_rows() || self.theirs.counts_rows();
        is_chosen || (!counts_rows && (self.has_one_name() || self.is_declared() || self.is_text()))
    }

    fn join(&self, rows: Option<UInt32Array>) -> Join {
        let names = [self.ours, self.theirs].map(|candidate| candidate.entry().name.clone());
        Join { rows, key: Some(JoinKey { ours: self.ours.at, theirs: self.theirs.at, names }) }
    }

    /// The error for columns that do not join, if they are evidently meant to.
    fn objection(&self, comparison: &Comparison, our_ids: &Ids, their_ids: &Ids) -> Option<Error> {
        let Comparison { our_flaw, their_flaw, foreign, .. } = comparison;
        let mostly_match = our_flaw.is_none() && 2 * foreign.len() < self.theirs.side.rows;
        let are_both_ids = self.has_one_name() || (our_flaw.is_none() && self.theirs.head.flaw().is_none());
        let is_meant =
            (self.is_declared() && are_both_ids) || (mostly_match && (self.is_text() || self.has_one_name()));
        if !self.is_certain() || !is_meant {
            return None;
        }
        let [ours, theirs] = [self.ours, self.theirs].map(|candidate| &candidate.entry().name);
        let our_file = self.ours.side.table.path().display();
        let fault = match (our_flaw, their_flaw, foreign.first()) {
            (Some(flaw), ..) => format!("its `{theirs}` differs from the `{ours}` of {our_file}, which {flaw}"),
            (_, Some(flaw), _) => format!("its `{theirs}` {flaw}"),
            (_, _, first) => format!(
                "its `{theirs}` has {} ids that the `{ours}` of {our_file} lacks. The first is {}, and those there are like {}",
                foreign.len(),
                their_ids.shown(*first?),
                our_ids.shown(0)
            ),
        };
        Some(
            self.theirs
                .side
                .table
                .blame(invalid!("{fault}. Mend the ids, or name another column with --id. {BY_POSITION}")),
        )
    }

    fn ambiguity(&self) -> Error {
        let [ours, theirs] = [self.ours, self.theirs].map(|candidate| &candidate.entry().name);
        self.theirs.side.table.blame(invalid!(
            "its `{theirs}` has the numbers of the `{ours}` of {} in another order, so the tables could meet by those \
             or by position. To join by the numbers, say --id '{ours}'. {BY_POSITION}",
            self.ours.side.table.path().display()
        ))
    }
}
