//! The points of a map that is about to be exported.

use std::collections::BTreeMap;

use arrow_array::UInt32Array;
use arrow_buffer::ScalarBuffer;

use crate::{
    artifact::{Map, PROVENANCE_KEY, Provenance},
    input::LABELS_KEY,
    matrix::Matrix,
    recipe::json,
};

/// This holds the points that a result is to have, which are those of all the input's rows or of a subset.
#[derive(Clone)]
pub struct MapRows {
    pub positions: Matrix<f32>,
    /// This holds each point's nearest center, if that is known.
    pub centers: Option<ScalarBuffer<u32>>,
    /// This holds each point's row in the input. It is `None` if all rows are present in their order.
    pub rows: Option<UInt32Array>,
    /// Another tool's map has no provenance.
    pub provenance: Option<Provenance>,
}

impl MapRows {
    pub fn new(map: &Map, provenance: Option<Provenance>) -> Self {
        Self { positions: map.positions.clone(), centers: Some(map.centers.clone()), rows: None, provenance }
    }

    /// Selects points by their indices in `self`, which differ from their input rows if `self` is already a subset.
    pub fn take(&self, indices: &[u32]) -> Self {
        let pick = |values: &[u32]| ScalarBuffer::from_iter(indices.iter().map(|&index| values[index as usize]));
        let rows = self.rows.as_ref().map_or_else(|| indices.to_vec().into(), |rows| pick(rows.values()));
        Self {
            positions: self.positions.take(indices),
            centers: self.centers.as_deref().map(pick),
            rows: Some(UInt32Array::new(rows, None)),
            provenance: self.provenance.clone(),
        }
    }

    /// Returns the metadata for a result's file: the provenance, and the name of the column of `labels`.
    pub fn metadata(&self, labels: Option<&str>) -> BTreeMap<String, String> {
        let mut metadata = BTreeMap::new();
        if let Some(provenance) = &self.provenance {
            let provenance = Provenance { is_subset: self.rows.is_some(), ..provenance.clone() };
            metadata.insert(PROVENANCE_KEY.into(), json(&provenance).to_string());
        }
        if let Some(labels) = labels {
            metadata.insert(LABELS_KEY.into(), labels.into());
        }
        metadata
    }
}
