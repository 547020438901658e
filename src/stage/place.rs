//! Puts new rows on a finished map, each where its nearest mapped rows bring it to rest.
//!
//! That is the minimum of t-SNE's attractive cost, Σ p dof ln(1 + |y − y_j|² / dof), over the row's neighbours j. The
//! kernel's heavy tail lets the largest group of neighbours win, where their mean would fall in the gap between
//! clusters.

use arrow_buffer::ScalarBuffer;
use rayon::prelude::*;

use super::{
    Context, Need,
    graph::{Corpus, Hits, Lookup, SearchIndex},
    memory::{LEAST_BATCH, batch_bytes, vector_bytes},
    rows::RowsInSpace,
    tables::GraphSettings,
};
use crate::{
    artifact::{Centers, Map},
    device::{Backend, Calibration, Device, on_device},
    error::{Result, bad_setting, invalid},
    matrix::Matrix,
    schema::{Form, at_most, table},
    vectors::{Shape, Vectors},
};

/// The neighbours of this many new rows are held at once.
const BATCH: usize = 1 << 18;
/// Each step lowers the cost, and they converge in far fewer.
const STEPS: usize = 24;

table! {
    /// Puts new rows on a finished map.
    PlaceSettings {
        /// How many mapped rows attract each new row. Default: 16, or three times a perplexity that is set.
        k: usize, in 1..=1024, as Common;
        /// The effective number of those rows. At 1, a new row lands on its nearest. Default: a third of k.
        perplexity: f64, in 1..=1024, as Common;
        /// The share of the true neighbours that the search must find. 1 searches exactly, and 0 acts as it does for
        /// `graph.recall`.
        recall: f64 = 0.0, in 0..=1;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlaceParameters {
    k: usize,
    perplexity: f64,
    index: SearchIndex,
}

impl PlaceSettings {
    /// Fills in the defaults for a map of this `shape` that has so many `centers`.
    pub(crate) fn resolve(&self, shape: Shape, centers: usize) -> Result<PlaceParameters> {
        Form::Table(vec![Self::key("place")]).validate(&mut serde_json::json!({ "place": self }))?;
        let usual = self.perplexity.map_or(16, |perplexity| (3.0 * perplexity).ceil() as usize);
        let k = at_most("place.k", self.k, usual, shape.rows.max(2) - 1, "other mapped rows")?;
        let perplexity = self.perplexity.unwrap_or((k as f64 / 3.0).max(1.0));
        if perplexity > k as f64 {
            return Err(bad_setting!(
                "place.perplexity",
                "is {perplexity}, which is more than {k} neighbours: lower it, or raise place.k"
            ));
        }
        let search = GraphSettings { recall: Some(self.recall()), ..GraphSettings::default() };
        Ok(PlaceParameters { k, perplexity, index: search.search_index(shape, centers)? })
    }
}

impl PlaceParameters {
    /// The mapped rows alone decide the need, and so the device: a row then lands in one place however many come with
    /// it.
    pub fn need(&self, shape: Shape, centers: usize) -> Need {
        let (batches, neighbors) = (batch_bytes(shape, self.k, centers), 8 * shape.rows.min(BATCH) * self.k);
        Need {
            task: "place",
            host: 24 * shape.rows + 2 * neighbors,
            releasable: 0,
            buffers: centers * (vector_bytes(shape) + 8 * LEAST_BATCH) + 4 * shape.rows + neighbors + batches,
            batches,
            remedy: "lower place.k",
        }
    }
}

/// A finished map, with what it was made from.
#[derive(Clone)]
pub struct Atlas {
    pub vectors: Vectors,
    pub centers: Centers,
    pub positions: Matrix<f32>,
    /// Each row's nearest center, if it is known.
    pub nearest: Option<ScalarBuffer<u32>>,
    /// The degrees of freedom of the kernel that the map was made with.
    pub dof: f32,
}

/// A search index over a map's rows, which stays on its device between calls.
pub struct Placer {
    pub parameters: PlaceParameters,
    pub backend: Backend,
    atlas: Atlas,
    index: Box<dyn Neighborhoods>,
}

/// Finds new rows' nearest mapped rows and their affinities, on any device.
trait Neighborhoods: Send + Sync {
    fn find(&self, new: &Vectors, rows: &[u32], parameters: &PlaceParameters) -> Result<(Hits, Vec<f32>)>;
}

impl<D: Device> Neighborhoods for Lookup<D> {
    fn find(&self, new: &Vectors, rows: &[u32], parameters: &PlaceParameters) -> Result<(Hits, Vec<f32>)> {
        let mut hits = self.nearest(RowsInSpace { vectors: new, space: self.space() }, rows, parameters.k)?;
        let calibration = Calibration { squared: true, perplexity: parameters.perplexity as f32 };
        let probabilities =
            self.device().probabilities(&std::mem::take(&mut hits.squares), parameters.k, calibration)?;
        Ok((hits, probabilities))
    }
}

impl Placer {
    pub fn new(context: &Context, atlas: Atlas, parameters: PlaceParameters) -> Result<Self> {
        let index = on_device!(context, |device| build_index(device, context, &atlas, &parameters))?;
        Ok(Self { parameters, backend: context.backend.clone(), atlas, index })
    }

    /// Returns the places of the `new` rows alone. The context must have this placer's backend.
    pub fn place(&self, context: &Context, new: &Vectors) -> Result<Map> {
        let (dimension, mapped) = (new.shape().dimension, self.atlas.vectors.shape().dimension);
        if dimension != mapped {
            return Err(invalid!(
                "the new rows have {dimension} values each, but the mapped rows have {mapped}: give rows of the same kind"
            ));
        }
        let space = &self.atlas.centers.space;
        space.refuse_directionless_rows(new).map_err(|error| invalid!("among the new rows, {error}"))?;
        on_device!(context, |_device| self.place_batches(context, new))
    }

    fn place_batches(&self, context: &Context, new: &Vectors) -> Result<Map> {
        let (rows, k, map) = (new.shape().rows, self.parameters.k, &self.atlas.positions);
        let (mut positions, mut centers) = (vec![0.0; rows * map.width()], Vec::with_capacity(rows));
        for positions in positions.chunks_mut(BATCH * map.width()) {
            let batch = Vec::from_iter((centers.len() as u32..).take(positions.len() / map.width()));
            let (hits, weights) = self.index.find(new, &batch, &self.parameters)?;
            let each = (positions.par_chunks_mut(map.width()), hits.ids.par_chunks(k), weights.par_chunks(k));
            each.into_par_iter().for_each_init(Vec::new, |neighbors, (position, ids, weights)| {
                let point = |id: u32| std::array::from_fn(|axis| *map.row(id as usize).get(axis).unwrap_or(&0.0));
                neighbors.clear();
                neighbors.extend(ids.iter().zip(weights).map(|(&id, &weight)| (point(id), weight)));
                position.copy_from_slice(&resting_place(neighbors, self.atlas.dof)[..map.width()]);
            });
            centers.extend(hits.centers);
            context.monitor.advance(centers.len(), rows)?;
        }
        Ok(Map { positions: Matrix::new(positions, map.width()), centers: centers.into(), snapshots: Vec::new() })
    }
}

fn build_index<D: Device>(
    device: &D,
    context: &Context,
    atlas: &Atlas,
    parameters: &PlaceParameters,
) -> Result<Box<dyn Neighborhoods>> {
    let PlaceParameters { k, index, .. } = *parameters;
    let room = parameters.need(atlas.vectors.shape(), atlas.centers.vectors.rows()).spare(device, context)?;
    let source = RowsInSpace { vectors: &atlas.vectors, space: &atlas.centers.space };
    let corpus = Corpus::for_index(device, source, &atlas.centers, room, k, index)?;
    Ok(Box::new(Lookup::new(corpus, atlas.nearest.as_deref(), k, index, context.monitor)?))
}

/// Starts on the neighbour where the attraction is stiffest, and descends by iteratively reweighted means.
fn resting_place(neighbors: &[([f32; 3], f32)], dof: f32) -> [f32; 3] {
    // These are Σ p u (y_j − y) and Σ p u.
    let sums = |at: [f32; 3]| {
        neighbors.iter().fold(([0.0; 3], 0.0), |(sum, stiffness): ([f32; 3], f32), (point, weight)| {
            let offset: [f32; 3] = std::array::from_fn(|axis| point[axis] - at[axis]);
            let tension = weight / (1.0 + offset.iter().map(|offset| offset * offset).sum::<f32>() / dof);
            (std::array::from_fn(|axis| sum[axis] + tension * offset[axis]), stiffness + tension)
        })
    };
    let starts = neighbors.iter().map(|&(point, _)| (point, sums(point).1));
    let (start, _) = starts.max_by(|a, b| a.1.total_cmp(&b.1)).expect("k is at least 1");
    (0..STEPS).fold(start, |at, _| {
        let (sum, stiffness) = sums(at);
        std::array::from_fn(|axis| at[axis] + sum[axis] / stiffness)
    })
}
