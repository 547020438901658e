//! The columns of each artifact, and what must hold of them.

use arrow_array::ArrayRef;
use arrow_buffer::OffsetBuffer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    columns::{Reader, axes, fixed_lists, lists, plain},
    kinds::Layout,
    snapshots,
    tables::*,
};
use crate::{matrix::Matrix, recipe::json, settings::Metric};

fn below(count: usize) -> impl Fn(u32) -> bool {
    move |id| (id as usize) < count
}

fn is_weight(value: f32) -> bool {
    (0.0..f32::INFINITY).contains(&value)
}

/// A distance between finite rows may still be too large for an f32.
fn is_distance(value: f32) -> bool {
    !value.is_nan()
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Layout for Preparation {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let mut columns =
            vec![("mean", plain(&self.means.clone().into())), ("factor", plain(&self.factors.clone().into()))];
        if self.components() > 0 {
            columns.push(("loadings", fixed_lists(&Matrix::new(self.loadings.clone(), self.components()))));
        }
        columns
    }

    fn details(&self) -> Value {
        serde_json::json!({ "cofactor": self.cofactor })
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.extent.input.dimension)?;
        let loadings = file.table.column_by_name("loadings").map(|_| file.fixed_lists("loadings", f64::is_finite));
        Ok(Self {
            cofactor: file.meta.details["cofactor"].as_f64().ok_or("its metadata has no cofactor")?,
            means: file.plain("mean", f64::is_finite)?.to_vec(),
            factors: file.plain("factor", f64::is_finite)?.to_vec(),
            loadings: loadings.transpose()?.map_or(Vec::new(), |loadings| loadings.values().to_vec()),
        })
    }
}

/// What the centers' metadata holds.
#[derive(Serialize, Deserialize)]
struct CenterDetails {
    #[serde(flatten)]
    space: Space,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    codebook: Option<Codebook>,
}

impl Layout for Centers {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        vec![
            ("vector", fixed_lists(&self.vectors)),
            ("share", plain(&self.shares)),
            ("variance", plain(&self.variances)),
        ]
    }

    fn details(&self) -> Value {
        json(&CenterDetails { space: self.space.clone(), codebook: self.codebook.clone() })
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.extent.centers)?;
        let (vectors, CenterDetails { space, codebook }) =
            (file.fixed_lists("vector", f32::is_finite)?, file.details()?);
        let fits = |Codebook { subspaces, words }: &Codebook| {
            let width = vectors.width();
            (1..=width).contains(subspaces)
                && words.len().is_multiple_of(width)
                && (1..=256).contains(&(words.len() / width))
        };
        require(codebook.as_ref().is_none_or(fits), "its codebook does not fit its vectors")?;
        require(space.offset.len() == vectors.width() && space.scale > 0.0, "its offset or scale is impossible")?;
        let columns = file.meta.extent.input.dimension;
        let components = space.preparation.as_ref().map(Preparation::components).filter(|&components| components > 0);
        let is_whole = |own: &Preparation| {
            [own.means.len(), own.factors.len()] == [columns; 2] && own.loadings.len().is_multiple_of(columns)
        };
        let width = components.unwrap_or(columns) + usize::from(space.metric == Metric::InnerProduct);
        require(
            space.preparation.iter().all(is_whole) && width == vectors.width(),
            "its vectors do not fit the input",
        )?;
        Ok(Self {
            vectors,
            shares: file.plain("share", is_weight)?,
            variances: file.plain("variance", is_weight)?,
            space,
            codebook,
        })
    }
}

impl Layout for Graph {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        vec![
            ("neighbors", fixed_lists(&self.neighbors)),
            ("distances", fixed_lists(&self.distances)),
            ("centers", fixed_lists(&self.centers)),
            ("center_distances", fixed_lists(&self.center_distances)),
        ]
    }

    fn details(&self) -> Value {
        json(&self.search)
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.points())?;
        let graph = Self {
            neighbors: file.fixed_lists("neighbors", below(file.meta.extent.input.rows))?,
            distances: file.fixed_lists("distances", is_distance)?,
            centers: file.fixed_lists("centers", below(file.meta.extent.centers))?,
            center_distances: file.fixed_lists("center_distances", is_distance)?,
            search: file.details()?,
        };
        require(graph.neighbors.width() == graph.distances.width(), "its neighbours and distances do not pair up")?;
        require(graph.centers.width() == graph.center_distances.width(), "its centers and distances do not pair up")?;
        Ok(graph)
    }
}

impl Layout for Weights {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let offsets = OffsetBuffer::new(self.offsets.clone());
        vec![
            ("neighbors", lists(&offsets, &self.neighbors)),
            ("weights", lists(&offsets, &self.weights)),
            ("centers", fixed_lists(&self.centers)),
            ("center_weights", fixed_lists(&self.center_weights)),
        ]
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.points())?;
        let (offsets, neighbors) = file.lists("neighbors", below(file.meta.extent.input.rows))?;
        let (weight_offsets, weights) = file.lists("weights", is_weight)?;
        require(offsets[..] == weight_offsets[..], "its neighbours and weights do not pair up")?;
        let centers = file.fixed_lists("centers", below(file.meta.extent.centers))?;
        let center_weights = file.fixed_lists("center_weights", is_weight)?;
        require(centers.width() == center_weights.width(), "its centers and their weights do not pair up")?;
        Ok(Self { offsets, neighbors, weights, centers, center_weights })
    }
}

impl Layout for Anchors {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        [
            axes(&self.positions),
            vec![
                ("share", plain(&self.shares)),
                ("variance", plain(&self.variances)),
                ("vector", fixed_lists(&self.vectors)),
            ],
        ]
        .concat()
    }

    fn details(&self) -> Value {
        serde_json::json!({ "factor": self.factor })
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.extent.centers)?;
        let (shares, vectors) = (file.plain("share", is_weight)?, file.fixed_lists("vector", f32::is_finite)?);
        let factor = file.meta.details["factor"].as_f64().ok_or("its metadata has no factor")? as f32;
        Ok(Self { positions: file.axes()?, shares, variances: file.plain("variance", is_weight)?, vectors, factor })
    }
}

impl Layout for Map {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        [axes(&self.positions), vec![("center", plain(&self.centers))]].concat()
    }

    fn further_columns(&self) -> Vec<(String, ArrayRef)> {
        snapshots::side_by_side(&self.snapshots)
    }

    fn details(&self) -> Value {
        json(&snapshots::contents(&self.snapshots))
    }

    fn read(file: &Reader) -> Result<Self, String> {
        file.expect_rows(file.meta.points())?;
        Ok(Self {
            positions: file.axes()?,
            centers: file.plain("center", below(file.meta.extent.centers))?,
            snapshots: snapshots::read(file)?,
        })
    }
}
