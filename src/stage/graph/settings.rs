//! The settings of the neighbour search.

use serde::Serialize;

use crate::{
    Metric,
    device::LINK_BYTES,
    error::{Result, bad_setting},
    schema::{at_most, choices, refuse_idle, table},
    stage::{
        Need, Setup,
        memory::{LEAST_BATCH, batch_bytes, vector_bytes},
    },
    vectors::Shape,
};

pub const USUAL_K: usize = 32;
pub const MOST_K: usize = 4096;
/// Exact search is the default while rows² × dimension is under this.
const EXACT_SEARCH_WORK: f64 = 4e9;
/// Among fewer rows than this the search is short anyway, and the default does not refine it.
const LEAST_REFINED: usize = 10_000;

choices! {
    /// How neighbours are searched for.
    Index {
        /// Search the inverted lists of each point's nearest centers.
        Ivf,
        /// Compare every pair of points.
        Exact,
        /// As ivf, but over product-quantised rows, whose best candidates are ranked again from the input.
        /// It is slower; use it when the device's memory is far too small for the vectors.
        IvfPq,
    }
}

table! {
    /// Finds the kNN graph, and each point's nearest centers.
    GraphSettings {
        /// How many neighbours each point has, which umap-learn calls n_neighbors. Default: 32, or about 1.5 times
        /// a perplexity that is set.
        k: usize, in 1..=MOST_K as u32, as Common;
        /// How many of its nearest centers each point keeps. Default: 5.
        nearest_centers: usize, in 1..=64;
        /// How to search. Default: exact for small inputs, and else ivf.
        index: Index;
        /// The share of the true neighbours that the search must find. With 0, it aims for 0.95. It finds more where
        /// that is cheap, and settles for less only where 0.95 would take very long.
        recall: f64 = 0.0, in 0..=1;
        /// How many inverted lists to search for each point, which faiss calls nprobe. With 0, it is as many as
        /// `recall` needs.
        probes: usize = 0;
        /// How many times each point is then compared with its neighbours' neighbours, which lets fewer probes reach
        /// the recall. Default: 0 if `probes` is set, else 1 where that saves time, and up to 3 where the recall needs
        /// it.
        rounds: usize, in 0..=4;
        /// Under ivf_pq, this many candidates for each neighbour are ranked again by their true distances.
        rerank: usize = 3, in 1..=64;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct GraphParameters {
    pub k: usize,
    pub nearest_centers: usize,
    #[serde(flatten)]
    pub index: SearchIndex,
    /// This is `None` where the search chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "index", rename_all = "snake_case")]
pub enum SearchIndex {
    Exact,
    Ivf {
        #[serde(flatten)]
        nprobe: Nprobe,
    },
    IvfPq {
        #[serde(flatten)]
        nprobe: Nprobe,
        rerank: usize,
    },
}

/// How the number of inverted lists to search is decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Nprobe {
    Fixed {
        probes: usize,
    },
    ForRecall {
        recall: f64,
    },
    /// Recall is weighed against cost.
    Balanced {},
}

/// Returns the default k where no perplexity is set.
pub fn usual_k(rows: usize) -> usize {
    USUAL_K.min(rows.div_ceil(2))
}

impl GraphSettings {
    /// Chooses the index for an input of this `shape` that has so many `centers`.
    pub(crate) fn search_index(&self, shape: Shape, centers: usize) -> Result<SearchIndex> {
        let (probes, recall) =
            (at_most("graph.probes", self.probes, self.probes(), centers, "centers")?, self.recall());
        let nprobe = match (probes > 0, recall > 0.0) {
            (true, true) => {
                return Err(bad_setting!(
                    "graph.recall",
                    "decides the probes, and graph.probes is set too: remove one"
                ));
            }
            (true, false) => Nprobe::Fixed { probes },
            (false, true) => Nprobe::ForRecall { recall },
            (false, false) => Nprobe::Balanced {},
        };
        let is_small = (shape.rows as f64).powi(2) * (shape.dimension.max(32) as f64) < EXACT_SEARCH_WORK;
        let index =
            self.index.unwrap_or(if probes == 0 && (is_small || recall == 1.0) { Index::Exact } else { Index::Ivf });
        refuse_idle(
            "graph.probes",
            &(probes > 0).then_some(()),
            index != Index::Exact,
            "while graph.index is \"exact\"",
        )?;
        refuse_idle("graph.rerank", &self.rerank, index == Index::IvfPq, "unless graph.index is \"ivf_pq\"")?;
        Ok(match index {
            Index::Exact => SearchIndex::Exact,
            Index::Ivf => SearchIndex::Ivf { nprobe },
            Index::IvfPq => SearchIndex::IvfPq { nprobe, rerank: self.rerank() },
        })
    }

    /// Returns the rounds of refinement, unless the search is to choose them.
    pub(crate) fn rounds_for(&self, index: SearchIndex, setup: &Setup) -> Result<Option<usize>> {
        let is_plain = setup.space.metric != Metric::InnerProduct && setup.precomputed_k.is_none();
        let can_refine = is_plain && matches!(index, SearchIndex::Ivf { .. });
        let idle = "unless graph.index is \"ivf\", nor with graph.neighbors or under inner_product";
        refuse_idle("graph.rounds", &self.rounds.filter(|&rounds| rounds > 0), can_refine, idle)?;
        let may_pay = can_refine && self.probes() == 0 && setup.shape.rows >= LEAST_REFINED;
        Ok(self.rounds.or((!may_pay).then_some(0)))
    }
}

impl SearchIndex {
    /// Returns `None` for an index that has no inverted lists.
    pub fn nprobe(self) -> Option<Nprobe> {
        match self {
            Self::Exact => None,
            Self::Ivf { nprobe } | Self::IvfPq { nprobe, .. } => Some(nprobe),
        }
    }
}

impl GraphParameters {
    /// Returns the memory for `rows` rows of the graph, over an input of this `shape`.
    pub fn need_for(&self, shape: Shape, rows: usize, centers: usize, code_bytes: usize) -> Need {
        let (kept, codes) = match self.index {
            SearchIndex::IvfPq { rerank, .. } => {
                (self.k * rerank, (code_bytes + 4) * shape.rows + 256 * vector_bytes(shape))
            }
            _ => (self.k, 0),
        };
        let batches = batch_bytes(shape, kept, centers);
        // A refinement holds every row's neighbours and links, even for a shard, and the device has each row's list.
        let refined = if self.rounds == Some(0) { 0 } else { shape.rows };
        let held = if refined > rows { refined + rows } else { rows };
        Need {
            task: "graph",
            host: 8 * held * (self.k + self.nearest_centers) + 12 * shape.rows + LINK_BYTES * refined,
            releasable: 0,
            buffers: centers * (vector_bytes(shape) + 8 * LEAST_BATCH) + 4 * (shape.rows + refined) + codes + batches,
            batches,
            remedy: if refined > 0 {
                "map fewer rows, lower graph.k, or set graph.rounds to 0"
            } else {
                "map fewer rows, or lower graph.k"
            },
        }
    }
}
