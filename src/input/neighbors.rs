//! Reads a precomputed kNN graph, and converts it to the input's row order and row numbers.

use std::path::Path;

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_schema::{DataType, Field};

use super::{
    Input, Join,
    budget::MemoryBudget,
    choose,
    entry::EntryKind,
    formats::ReadOptions,
    ids::Ids,
    join::{IdColumn, JoinSide},
    names::{NameIndex, listed},
    shards::Shards,
};
use crate::{
    error::{Result, invalid},
    random::{Purpose, Random},
    vectors::{Shape, Vectors, is_gap},
};

/// This many sampled rows decide how a table numbers its neighbours.
const SAMPLE_ROWS: usize = 256;

pub struct NeighborsFile {
    /// The neighbours of each row as row numbers of the input, with −1 where there is no neighbour.
    pub ids: Vectors,
    pub distances: Option<Vectors>,
    pub join: Join,
}

/// Reads the neighbours at `path`, and their distances from there or from the file `distances`.
pub fn read_neighbors(input: &Input, path: &Path, distances: Option<&Path>) -> Result<NeighborsFile> {
    let open = |path| Shards::open(path, ReadOptions::new(input.shards.memory()));
    let table = open(path)?;
    let entries = find_array(&table, "neighbors")?;
    let join = join_every_row(input, &table, &entries)?;
    let ids = match (table.entries()[entries[0]].kind, &join.key) {
        (EntryKind::Other, _) => from_text_ids(input, &table, entries[0], &join)?,
        (_, None) => read(&table, &entries, &join)?,
        (_, Some(key)) => {
            let own_ids = Ids::new(&input.shards.columns(&[key.ours])?[0]);
            renumbered(input, read(&table, &entries, &join)?, &join, own_ids).map_err(|error| table.blame(error))?
        }
    };

    let other = distances.map(open).transpose()?;
    let beside = NameIndex::new(table.entries()).find("distances").map(|_| &table);
    let read_distances = |file: &Shards| {
        let entries = find_array(file, "distances")?;
        // Distances without ids of their own are in the order of the neighbours.
        let own = join_every_row(input, file, &entries)?;
        let distances = read(file, &entries, if own.key.is_some() { &own } else { &join })?;
        match (distances.shape(), ids.shape()) {
            (found, wanted) if found == wanted => Ok(distances),
            (Shape { rows: found, dimension }, Shape { rows, dimension: width }) => {
                Err(file.blame(invalid!("it has {found} × {dimension} distances, for {rows} × {width} neighbours")))
            }
        }
    };
    Ok(NeighborsFile { distances: other.as_ref().or(beside).map(read_distances).transpose()?, ids, join })
}

/// Returns the column or array of this name, or else the entries that would be chosen as vectors by default.
fn find_array(table: &Shards, name: &str) -> Result<Vec<usize>> {
    let default_choice = || choose::vectors(table, None, &[]).ok().map(|choice| choice.entries);
    NameIndex::new(table.entries()).find(name).map(|entry| vec![entry]).or_else(default_choice).ok_or_else(|| {
        let known = listed(table.entries());
        table
            .blame(invalid!("it is unclear which numbers are meant: it has {known}. Name the column or array `{name}`"))
    })
}

/// Joins `table` to the input, and fails unless it has a row for each of the input's.
fn join_every_row(input: &Input, table: &Shards, entries: &[usize]) -> Result<Join> {
    table.entries()[entries[0]].check_readable().map_err(|error| table.blame(error))?;
    let rows = table.entries()[entries[0]].rows;
    let join = input.side().join(&JoinSide { table, rows, id: IdColumn::Automatic, non_ids: entries, subset: None })?;
    match join.missing() {
        0 => Ok(join),
        missing => Err(table.blame(invalid!("it lacks {missing} of the input's ids: it needs a row for each"))),
    }
}

/// Reads `entries` as vectors, in the input's row order.
fn read(table: &Shards, entries: &[usize], join: &Join) -> Result<Vectors> {
    let vectors = table.vectors(entries, &MemoryBudget::for_vectors(table.memory()))?;
    Ok(match &join.rows {
        Some(rows) => vectors.take(rows.values()),
        None => vectors,
    })
}

/// Reads lists of ids that are text, such as barcodes, and converts them to row numbers. Short lists are padded with
/// −1.
fn from_text_ids(input: &Input, table: &Shards, entry: usize, join: &Join) -> Result<Vectors> {
    let refuse = |fault: &str| table.blame(invalid!("`{}` {fault}", table.entries()[entry].name));
    let lists = DataType::LargeList(Field::new_list_field(DataType::LargeUtf8, true).into());
    let column = table.columns(&[entry])?.remove(0);
    let lists = column.data_type().is_nested().then(|| arrow_cast::cast(&column, &lists).ok()).flatten();
    let lists: ArrayRef = join.apply(&lists.ok_or_else(|| refuse("holds neither row numbers nor lists of ids"))?)?;
    let lists = lists.as_list::<i64>();
    let Some((_, own)) = input.side().own_ids()? else {
        return Err(refuse("holds ids, but the input has none: name them with --id"));
    };
    let wanted = Ids::new(lists.values()).expect("any text is an id");
    let rows = own.find(&wanted);
    if let Some(at) = (0..rows.len()).find(|&at| rows.is_null(at) && lists.values().is_valid(at)) {
        return Err(refuse(&format!("has the id {}, which the input lacks", wanted.shown(at))));
    }
    let width = lists.offsets().lengths().max().unwrap_or(0).max(1);
    Ok(Vectors::build(Shape { rows: lists.len(), dimension: width }, |row, out| {
        out.fill(-1.0);
        let (first, end) = (lists.offsets()[row] as usize, lists.offsets()[row + 1] as usize);
        out.iter_mut().zip(&rows.slice(first, end - first)).for_each(|(out, row)| *out = row.map_or(-1.0, f64::from));
    }))
}

/// Converts the `numbers` of a table with ids to row numbers of the input.
///
/// They may be row numbers of the input, row numbers of the table, or ids. If several of these numberings are valid and
/// differ on a sample, the one that puts the neighbours nearest to their rows is taken. It must beat each of the others
/// on three quarters of the sampled rows.
fn renumbered(input: &Input, numbers: Vectors, join: &Join, own_ids: Option<Ids>) -> Result<Vectors> {
    let Shape { rows, dimension: width } = numbers.shape();
    let mut numberings = vec![Numbering::InputRow];
    if let Some(their_rows) = &join.rows {
        let mut our_rows = vec![0; rows];
        their_rows.values().iter().zip(0..).for_each(|(&theirs, ours)| our_rows[theirs as usize] = ours);
        numberings.push(Numbering::TableRow(our_rows));
    }
    if let Some(Ids::Numbers(ids)) = own_ids {
        numberings.push(Numbering::Id(ids.values().iter().copied().zip(0..).collect()));
    }
    let sample = Random::new(0, Purpose::Recall).sample(SAMPLE_ROWS, rows);
    let lists = |numbering: &Numbering| -> Option<Vec<Vec<u32>>> {
        let list = |&row: &u32| {
            let mut values = vec![0.0; width];
            numbers.read(row as usize, &mut values);
            values.into_iter().filter(|&value| !is_gap(value)).map(|value| numbering.row(value, rows)).collect()
        };
        sample.iter().map(list).collect()
    };
    let mut possible: Vec<(Numbering, Vec<Vec<u32>>)> = vec![];
    for numbering in numberings {
        let is_new = |lists: &Vec<Vec<u32>>| possible.iter().all(|(_, other)| other != lists);
        if let Some(lists) = lists(&numbering).filter(is_new) {
            possible.push((numbering, lists));
        }
    }
    if possible.len() > 1 {
        let vectors = input.vectors()?;
        let spreads = Vec::from_iter(possible.iter().map(|(_, lists)| spreads(&vectors, &sample, lists)));
        let beats = |a: &Vec<f64>, b: &Vec<f64>| 4 * a.iter().zip(b).filter(|(a, b)| a < b).count() >= 3 * a.len();
        let is_best = |&at: &usize| (0..spreads.len()).all(|other| other == at || beats(&spreads[at], &spreads[other]));
        let best = (0..spreads.len()).find(is_best).ok_or_else(|| {
            invalid!(
                "its neighbours could be ids, or row numbers of this table or of the input. Put its rows in the \
                 input's order, give row numbers, and drop its ids"
            )
        })?;
        possible.swap(0, best);
    }
    Ok(match possible.first() {
        // A number that is out of range is left for the graph stage to report.
        None | Some((Numbering::InputRow, _)) => numbers,
        Some((numbering, _)) => Vectors::build(numbers.shape(), |row, out| {
            numbers.read(row, out);
            let unknown = rows as f64;
            for id in out.iter_mut().filter(|id| !is_gap(**id)) {
                *id = numbering.row(*id, rows).map_or(unknown, f64::from);
            }
        }),
    })
}

/// What the numbers in a list of neighbours refer to.
enum Numbering {
    /// They are row numbers of the input.
    InputRow,
    /// They are row numbers of the neighbours' table. The vector gives the input's row for each.
    TableRow(Vec<u32>),
    /// They are ids. The map gives the input's row for each.
    Id(foldhash::HashMap<i64, u32>),
}

impl Numbering {
    /// Returns the input's row that `number` refers to, if there is one among its `rows` rows.
    fn row(&self, number: f64, rows: usize) -> Option<u32> {
        let row = (number.fract() == 0.0 && (0.0..rows as f64).contains(&number)).then_some(number as u32);
        match self {
            Self::InputRow => row,
            Self::TableRow(our_rows) => Some(our_rows[row? as usize]),
            Self::Id(by_id) => by_id.get(&(number as i64)).copied(),
        }
    }
}

/// Returns, for each sampled row, the sum of the squared distances to the neighbours in its list.
fn spreads(vectors: &Vectors, sample: &[u32], lists: &[Vec<u32>]) -> Vec<f64> {
    let (mut own, mut other) = (vec![0.0; vectors.shape().dimension], vec![0.0; vectors.shape().dimension]);
    let spread = |(&row, list): (&u32, &Vec<u32>)| {
        vectors.read(row as usize, &mut own);
        let square = |&neighbor: &u32| {
            vectors.read(neighbor as usize, &mut other);
            own.iter().zip(&other).map(|(a, b)| (a - b) * (a - b)).sum::<f64>()
        };
        list.iter().map(square).sum()
    };
    sample.iter().zip(lists).map(spread).collect()
}
