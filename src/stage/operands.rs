//! The data that stages compute from.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use rayon::prelude::*;

use crate::{
    artifact::{Artifact, ArtifactType, Kind, VECTORS},
    error::Result,
    matrix::Matrix,
    recipe::Hash,
    vectors::Vectors,
};

/// The kinds of data that come from the user, and not from a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum UserInput {
    Vectors,
    Neighbors,
    Start,
    Labels,
}

impl UserInput {
    pub const ALL: [Self; 4] = [Self::Vectors, Self::Neighbors, Self::Start, Self::Labels];

    /// Returns its name among a recipe's inputs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vectors => VECTORS,
            Self::Neighbors => "neighbors",
            Self::Start => "start",
            Self::Labels => "labels",
        }
    }
}

/// A kNN graph that another program found.
#[derive(Clone)]
pub struct PrecomputedNeighbors {
    /// Each row names other rows and perhaps itself, with −1 where a neighbour is missing.
    pub ids: Vectors,
    pub distances: Option<Vectors>,
}

impl PrecomputedNeighbors {
    /// Returns how many neighbours each row has besides itself.
    pub fn k(&self) -> usize {
        let shape = self.ids.shape();
        let names_itself = |ids: &mut Vec<f64>, row: usize| {
            self.ids.read(row, ids);
            ids.contains(&(row as f64))
        };
        let own = (0..shape.rows).into_par_iter().map_init(|| vec![0.0; shape.dimension], names_itself).any(|own| own);
        shape.dimension - usize::from(own)
    }
}

/// The user's inputs and the artifacts that are in memory. A clone shares their buffers.
#[derive(Clone, Default)]
pub struct Operands {
    pub vectors: Option<Vectors>,
    pub neighbors: Option<PrecomputedNeighbors>,
    /// The coordinates that the layout starts from.
    pub start: Option<Matrix<f32>>,
    /// Each row's class, numbered from 1, or 0 if it has none.
    pub labels: Option<Arc<[u32]>>,
    pub artifacts: BTreeMap<Kind, Artifact>,
    /// The artifacts that nothing needs once the running stage has read them.
    pub spent: Vec<Kind>,
    /// The rows to compute, if a stage is to make only a shard.
    pub shard: Option<Range<usize>>,
}

impl Operands {
    pub fn vectors(&self) -> &Vectors {
        self.vectors.as_ref().expect("the stage's description lists the vectors")
    }

    pub fn get<T: ArtifactType>(&self) -> &T {
        self.find().expect("the stage's description lists what it reads")
    }

    pub fn find<T: ArtifactType>(&self) -> Option<&T> {
        self.artifacts.get(&T::KIND).and_then(T::from_artifact)
    }

    /// Does as [`Self::get`], and lets go of the artifact if it is spent. The stage can then free it early.
    pub fn take<T: ArtifactType + Clone>(&mut self) -> T {
        let artifact = self.get::<T>().clone();
        self.artifacts.retain(|kind, _| *kind != T::KIND || !self.spent.contains(kind));
        artifact
    }

    pub fn insert(&mut self, artifact: impl Into<Artifact>) {
        let artifact = artifact.into();
        self.artifacts.insert(artifact.kind(), artifact);
    }

    /// Moves one of the user's inputs here from `other`, in place of any that is here.
    pub fn take_from(&mut self, other: &mut Self, input: UserInput) {
        match input {
            UserInput::Vectors => self.vectors = other.vectors.take(),
            UserInput::Neighbors => self.neighbors = other.neighbors.take(),
            UserInput::Start => self.start = other.start.take(),
            UserInput::Labels => self.labels = other.labels.take(),
        }
    }

    /// Hashes the content of each of the user's inputs that is here, and refuses vectors that are not finite.
    pub fn input_hashes(&self) -> Result<BTreeMap<UserInput, Hash>> {
        let of_arrays = |PrecomputedNeighbors { ids, distances }: &PrecomputedNeighbors| {
            Hash::of_value(&Vec::from_iter(
                [ids].into_iter().chain(distances).map(|array| Hash::from(array.unchecked_hash())),
            ))
        };
        let hashes = [
            self.vectors.as_ref().map(Vectors::checked_hash).transpose()?.map(Hash::from),
            self.neighbors.as_ref().map(of_arrays),
            self.start.as_ref().map(|start| Hash::of(bytemuck::cast_slice(start.values()))),
            self.labels.as_ref().map(|labels| Hash::of(bytemuck::cast_slice(labels))),
        ];
        Ok(UserInput::ALL.into_iter().zip(hashes).filter_map(|(input, hash)| Some((input, hash?))).collect())
    }
}
