//! Keeps exact copies of a row from slowing the search, and from hiding the row's other neighbours.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::{assignment::Assignment, builder::Ranking, corpus::Corpus};
use crate::{
    artifact::CrowdedRow,
    device::{Device, Groups, MISSING},
    error::Result,
    stage::rows::RowsInSpace,
};

/// A row is crowded if copies take more than this share of the places among its neighbours.
const MOST_COPIES: f64 = 0.25;
/// A crowded row searches at least this many lists, since lists hold few rows once their copies are gone.
const LEAST_PROBES: usize = 64;

/// Takes all but the first `keep` copies of any row out of the lists that are longer than `long`. Returns the length of
/// the average row's list.
pub fn drop_copies(source: RowsInSpace, assignment: &mut Assignment, lists: usize, long: usize, keep: usize) -> f64 {
    let Assignment { lists: assignment, squares } = assignment;
    let fingerprint = |values: &mut Vec<f32>, &row: &u32| {
        source.fill(|row| row, row as usize, values);
        (FixedState::default().hash_one(bytemuck::cast_slice::<_, u8>(values)), row)
    };
    let surplus = |list: &&[u32]| {
        // Copies are equally far from their center, which rules out most rows without a look at their vectors.
        let square = |&row: &u32| squares.get(row as usize).map(|square| square.to_bits());
        let mut rows = list.to_vec();
        rows.sort_by_cached_key(square);
        let suspects = rows.chunk_by(|a, b| square(a) == square(b)).filter(|tied| tied.len() > keep).flatten();
        let rows = Vec::from_iter(suspects).into_par_iter().with_min_len(1024);
        let mut rows: Vec<_> = rows.map_init(|| vec![0.0; source.width()], fingerprint).collect();
        rows.par_sort_unstable();
        rows.chunk_by(|a, b| a.0 == b.0).flat_map(|copies| copies.iter().skip(keep)).map(|&(_, row)| row).collect()
    };
    let groups = Groups::new(assignment.len(), lists, |row| Some(assignment[row]).filter(|&list| list != MISSING));
    let lists = Vec::from_iter(groups.iter());
    let dropped: Vec<Vec<u32>> =
        lists.par_iter().map(|list| if list.len() > long { surplus(list) } else { Vec::new() }).collect();
    dropped.iter().flatten().for_each(|&row| assignment[row as usize] = MISSING);
    let work = |(list, dropped): (&&[u32], &Vec<u32>)| list.len() as f64 * (list.len() - dropped.len()) as f64;
    lists.iter().zip(&dropped).map(work).sum::<f64>() / assignment.len() as f64
}

/// Finds the rows whose `neighbors` are crowded with copies, and searches again for those among the distinct rows.
///
/// `neighbors` begins with the row `first`. `assign` returns each row's list, and is called only if it is needed.
pub fn search_past_copies<D: Device>(
    mut corpus: Corpus<D>,
    assign: impl FnOnce(&Corpus<D>) -> Result<Assignment>,
    neighbors: &Ranking,
    first: usize,
    nprobe: usize,
) -> Result<Vec<CrowdedRow>> {
    let (k, lists) = (neighbors.width, corpus.centers.rows);
    let most_copies = (MOST_COPIES * k as f64) as usize;
    // Copies are at equal distances, so rows with few ties are ruled out without a look at the vectors.
    let has_ties = |distances: &[f32]| {
        usize::from(distances[0] == 0.0) + distances.array_windows().filter(|[a, b]| a == b).count() > most_copies
    };
    let mut crowded: Vec<usize> = neighbors.distances.par_chunks(k).with_min_len(1024).positions(has_ties).collect();
    if crowded.is_empty() || !corpus.source().space.is_symmetric() {
        return Ok(Vec::new());
    }
    let mut assignment = assign(&corpus)?;
    drop_copies(corpus.source(), &mut assignment, lists, 0, 1);
    let is_copy = |row: usize| assignment.lists[row] == MISSING;
    crowded.retain(|&row| {
        let copies = neighbors.ids[row * k..][..k].iter().filter(|&&other| is_copy(other as usize));
        !is_copy(first + row) && copies.count() > most_copies
    });

    corpus.set_lists(&assignment.lists)?;
    let rows = Vec::from_iter(crowded.iter().map(|row| (first + row) as u32));
    let (ids, squares) = corpus.search_rows_in_lists(&rows, k, Some(nprobe.max(LEAST_PROBES).min(lists)))?;
    let found = crowded.into_iter().zip(ids.chunks(k).zip(squares.chunks(k))).map(|(row, (ids, squares))| {
        let count = ids.partition_point(|&id| id != MISSING);
        let distances = squares[..count].iter().map(|&square| corpus.source().space.distance(square)).collect();
        CrowdedRow { row, neighbors: ids[..count].into(), distances }
    });
    Ok(found.filter(|crowded| !crowded.neighbors.is_empty()).collect())
}
