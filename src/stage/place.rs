//! Puts new rows on a finished map, each where its nearest mapped rows pull it to rest.
//!
//! That is the least of t-SNE's attractive cost, Σ p ln(1 + |y − y_j|²), over the row's neighbours j. The cost's heavy
//! tail lets the largest group of neighbours win, where their mean would fall in the gap between clusters.

use rayon::prelude::*;

use super::{
    Context,
    graph::{Corpus, Lookup},
    memory::{
        Need, {self},
    },
    source::Source,
};
use crate::{
    artifact::{Centers, Map},
    device::{Calibration, Device},
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    settings::{GraphChoices, PlaceSettings, Shape},
};

/// New rows whose neighbours are held at once.
const BATCH: usize = 1 << 18;
/// Each lowers the cost, and they converge in far fewer.
const STEPS: usize = 24;

/// A finished map, with what it was made from.
pub struct Atlas<'a> {
    pub vectors: &'a Vectors,
    pub centers: &'a Centers,
    pub positions: &'a Matrix<f32>,
    /// Each row's nearest center, if it is known.
    pub nearest: Option<&'a [u32]>,
}

/// The memory for `rows` new rows, on a map of this `shape` that has so many `centers`.
pub fn need(shape: Shape, rows: usize, centers: usize, settings: &PlaceSettings) -> Need {
    memory::place(shape, rows, rows.min(BATCH), centers, settings.k)
}

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    atlas: &Atlas,
    new: &Vectors,
    settings: &PlaceSettings,
) -> Result<Map> {
    let (shape, rows, k) = (atlas.vectors.shape(), new.shape().rows, settings.k);
    let (space, lists, dimensions) = (&atlas.centers.space, atlas.centers.vectors.rows(), atlas.positions.width());
    if new.shape().dimension != shape.dimension {
        let (new, old) = (new.shape().dimension, shape.dimension);
        return Err(invalid!(
            "the new rows have {new} values each, but the mapped rows have {old}: give rows of the same kind"
        ));
    }
    space.refuse_directionless_rows(new).map_err(|error| invalid!("among the new rows, {error}"))?;
    let search =
        GraphChoices { k: Some(k), recall: Some(settings.recall), ..GraphChoices::default() }.resolve(shape, lists)?;
    let need = need(shape, rows, lists, settings);
    need.check(device, context)?;
    let source = Source { vectors: atlas.vectors, space };
    let corpus = Corpus::for_index(device, source, atlas.centers, need.spare(device, context), &search)?;
    let lookup = Lookup::new(corpus, atlas.nearest, &search, context.monitor)?;

    let (mut positions, mut centers) = (vec![0.0; rows * dimensions], Vec::with_capacity(rows));
    for positions in positions.chunks_mut(BATCH * dimensions) {
        let batch = Vec::from_iter((centers.len() as u32..).take(positions.len() / dimensions));
        let hits = lookup.nearest(Source { vectors: new, space }, &batch, k)?;
        let distances = &Matrix::new(hits.squares, k);
        let weights =
            device.calibrate(Calibration { distances, squared: true, perplexity: settings.perplexity as f32 })?;
        let weights = device.download(&weights)?;
        let each =
            (positions.par_chunks_mut(dimensions), hits.ids.par_chunks(k), weights.par_chunks(k)).into_par_iter();
        each.for_each_init(Vec::new, |pulls, (position, ids, weights)| {
            let point =
                |id: u32| std::array::from_fn(|axis| *atlas.positions.row(id as usize).get(axis).unwrap_or(&0.0));
            pulls.clear();
            pulls.extend(ids.iter().zip(weights).map(|(&id, &weight)| (point(id), weight)));
            position.copy_from_slice(&rest(pulls)[..dimensions]);
        });
        centers.extend(hits.centers);
        context.monitor.advance(centers.len(), rows);
    }
    Ok(Map { positions: Matrix::new(positions, dimensions), centers: centers.into(), snapshots: Vec::new() })
}

/// Starts on the neighbour where the pull is stiffest, and descends by iteratively reweighted means.
fn rest(pulls: &[([f32; 3], f32)]) -> [f32; 3] {
    // Σ p q (y_j − y), and Σ p q.
    let sums = |at: [f32; 3]| {
        pulls.iter().fold(([0.0; 3], 0.0), |(sum, stiffness): ([f32; 3], f32), (point, weight)| {
            let offset: [f32; 3] = std::array::from_fn(|axis| point[axis] - at[axis]);
            let pull = weight / (1.0 + offset.iter().map(|offset| offset * offset).sum::<f32>());
            (std::array::from_fn(|axis| sum[axis] + pull * offset[axis]), stiffness + pull)
        })
    };
    let starts = pulls.iter().map(|&(point, _)| (point, sums(point).1));
    let (start, _) = starts.max_by(|a, b| a.1.total_cmp(&b.1)).expect("k is at least 1");
    (0..STEPS).fold(start, |at, _| {
        let (sum, stiffness) = sums(at);
        std::array::from_fn(|axis| at[axis] + sum[axis] / stiffness)
    })
}
