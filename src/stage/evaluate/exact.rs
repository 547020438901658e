//! The true neighbours of some rows, by the input's own values.
//!
//! A device searches rows that have been narrowed to f32, in which rows that differ very little can become equal. The
//! scores must show such a loss, so all that it finds is measured again in f64.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::{
    device::Device,
    error::Result,
    matrix::Matrix,
    stage::{Monitor, graph::Corpus, rows::RowsInSpace, space::Role},
};

/// A device's search is trusted if its last d² is off by at most this share.
const TOLERANCE: f64 = 1e-3;
/// How many rows one task of a search on the host takes.
const RUN: usize = 4096;

/// A neighbour's d² and its row.
type Hit = (f64, u32);

/// Some rows' exact nearest other rows, with their d².
pub struct ExactNeighbors {
    pub rows: Vec<u32>,
    pub ids: Matrix<u32>,
    pub squares: Matrix<f64>,
}

impl ExactNeighbors {
    pub fn search<D: Device>(corpus: &Corpus<D>, rows: &[u32], k: usize, monitor: &dyn Monitor) -> Result<Self> {
        let (source, (ids, rounded)) = (corpus.source(), corpus.search_rows(rows, k, None)?);
        let measure = |(&row, ids): (&u32, &[u32])| {
            nearest(true_squares(source, row, ids).into_iter().zip(ids.iter().copied()).collect(), k)
        };
        let mut found: Vec<Vec<Hit>> = rows.par_iter().zip(ids.par_chunks(k)).map(measure).collect();

        let is_doubtful = |&index: &usize| {
            let (square, rounded) = (found[index][k - 1].0, f64::from(rounded[index * k + k - 1]));
            (square - rounded).abs() > TOLERANCE * rounded
        };
        let doubtful = Vec::from_iter((0..rows.len()).filter(is_doubtful));
        if !doubtful.is_empty() {
            let searched =
                search_on_host(source, &Vec::from_iter(doubtful.iter().map(|&index| rows[index])), k, monitor)?;
            doubtful.into_iter().zip(searched).for_each(|(index, hits)| found[index] = hits);
        }
        let (squares, ids): (Vec<f64>, Vec<u32>) = found.into_iter().flatten().unzip();
        Ok(Self { rows: rows.into(), ids: Matrix::new(ids, k), squares: Matrix::new(squares, k) })
    }
}

/// Returns the d² from `row` to each of `others`, in the units of their space.
pub fn true_squares(source: RowsInSpace, row: u32, others: &[u32]) -> Vec<f64> {
    others.iter().for_each(|&other| source.vectors.fetch(other as usize));
    let (query, mut squares) = (query(source, row), Vec::with_capacity(others.len()));
    let others = others.iter().map(|&other| other as usize);
    source
        .space
        .read_unrounded(source.vectors, Role::Candidate, others, |other| squares.push(square(source, &query, other)));
    squares
}

/// Compares each of `rows` with every other row. That can take long, so it shows a progress of its own.
fn search_on_host(source: RowsInSpace, rows: &[u32], k: usize, monitor: &dyn Monitor) -> Result<Vec<Vec<Hit>>> {
    let queries = Vec::from_iter(rows.iter().map(|&row| query(source, row)));
    let done = AtomicUsize::new(0);
    let scan = |first: usize| {
        let (mut hits, mut other) = (vec![Vec::new(); rows.len()], first as u32);
        source.space.read_unrounded(source.vectors, Role::Candidate, first..source.rows().min(first + RUN), |values| {
            for ((hits, query), _) in hits.iter_mut().zip(&queries).zip(rows).filter(|(_, row)| **row != other) {
                hits.push((square(source, query, values), other));
                if hits.len() > 2 * k {
                    *hits = nearest(std::mem::take(hits), k);
                }
            }
            other += 1;
        });
        let count = other as usize - first;
        monitor.advance(done.fetch_add(count, Relaxed) + count, source.rows()).map(|()| hits)
    };
    let merge = |a: Vec<Vec<Hit>>, b| Vec::from_iter(a.into_iter().zip(b).map(|(a, b)| nearest([a, b].concat(), k)));
    (0..source.rows())
        .into_par_iter()
        .step_by(RUN)
        .map(scan)
        .try_reduce(|| vec![Vec::new(); rows.len()], |a, b| Ok(merge(a, b)))
}

fn query(source: RowsInSpace, row: u32) -> Vec<f64> {
    source.space.unrounded_row(source.vectors, Role::Query, row as usize)
}

fn square(source: RowsInSpace, a: &[f64], b: &[f64]) -> f64 {
    let factor = source.space.scale.recip();
    a.iter().zip(b).map(|(a, b)| ((a - b) * factor).powi(2)).sum::<f64>().min(f64::MAX)
}

/// Returns the `k` nearest hits in order. Ties go to the lower row.
fn nearest(mut hits: Vec<Hit>, k: usize) -> Vec<Hit> {
    hits.sort_by_key(|&(square, row)| (square.to_bits(), row));
    hits.truncate(k);
    hits
}
