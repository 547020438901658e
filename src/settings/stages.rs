//! The table of each stage.

use super::*;

table! {
    /// How input rows are compared. These are keys of the `[input]` table.
    SpaceChoices => SpaceSettings {
        /// How distance is measured. Default: euclidean.
        metric: Metric,
        /// Takes arcsinh(value / cofactor) first, with this cofactor: 5 is usual for mass cytometry, and 150 for
        /// flow. Default: 0, which means not at all.
        #[schemars(range(min = 0.0))]
        arcsinh: f64,
        /// Gives each column mean 0 and variance 1, for columns in different units. Default: false.
        standardize: bool,
        /// Keeps only this many principal components, which removes noise and speeds up the search.
        /// Default: 0, which keeps the columns as they are.
        #[schemars(range(max = 2048))]
        pca: usize,
    }
}

/// The part of [`SpaceSettings`] that comes before the metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PrepareSettings {
    pub arcsinh: f64,
    pub standardize: bool,
    pub pca: usize,
}

impl PrepareSettings {
    pub fn is_needed(&self) -> bool {
        *self != Self::default()
    }
}

table! {
    /// Clusters the input by k-means. The centers are the search's lists and the map's anchors.
    QuantizeChoices => QuantizeSettings {
        /// How many centers to find. Default: 4√rows up to 1,024, or 1.5√rows where that is more.
        #[schemars(range(min = 1))]
        centers: usize,
        /// How many rows to train on. Default: a quarter of the rows, within 16 to 64 a center.
        #[schemars(range(min = 1))]
        sample: usize,
        /// Rounds of k-means. Default: 4.
        #[schemars(range(min = 1, max = 1000))]
        rounds: usize,
        /// The bytes of a row's code under `graph.index = "ivf_pq"`. Default: a quarter of the
        /// dimension if that is set, else 0, which trains no codebook.
        code_bytes: usize,
        /// The bits of each of those bytes that are used. Default: 8.
        #[schemars(range(min = 1, max = 8))]
        code_bits: usize,
    }
    inherits { space: SpaceSettings, seed: u64, }
}

table! {
    /// Finds each point's nearest points and centers.
    GraphChoices => GraphSettings {
        /// Neighbours per point. Default: 32, or about 1.5 times a perplexity that is set.
        #[schemars(range(min = 1, max = 4096))]
        k: usize,
        /// Nearest centers per point. Default: 5.
        #[schemars(range(min = 1, max = 64))]
        nearest_centers: usize,
        /// How to search. Default: exact for small inputs, else ivf.
        index: Index,
        /// The share of true neighbours to find, which decides the probes. Default: 0, which
        /// means 0.95, more where that is cheap, and less only where it is very dear.
        #[schemars(range(min = 0.0, max = 1.0))]
        recall: f64,
        /// Lists to search per point. Default: 0, which means as many as `recall` needs.
        probes: usize,
        /// Under ivf_pq, how many candidates are ranked again for each neighbour. Default: 3.
        #[schemars(range(min = 1, max = 64))]
        rerank: usize,
        /// Take the neighbours from this file, in place of a search: a table with `neighbors` and `distances`,
        /// or an array of ids. k is then all that it holds, unless set. Default: none.
        neighbors: File,
        /// The distances to those, if they are in a file of their own. Default: none.
        distances: File,
    }
}

table! {
    /// Turns the graph's distances into symmetric affinities.
    WeightsChoices => WeightsSettings {
        /// The effective number of neighbours, at most 0.75 k. Default: 22, or about two thirds
        /// of a k that is set.
        #[schemars(range(min = 1.0))]
        perplexity: f64,
        /// The effective number of centers that a point is tied to. Default: half of
        /// `graph.nearest_centers`.
        #[schemars(range(min = 1.0))]
        center_perplexity: f64,
        /// Further perplexities, whose weights are averaged in: a large one beside the usual keeps more of
        /// the structure between neighbourhoods. Default: none.
        #[schemars(length(max = 16), inner(range(min = 1.0)))]
        more_perplexities: Vec<f64>,
        /// Solve `perplexity` over neighbours and centers together and halve the centers' weights, as
        /// the paper does. It may then reach k. Default: false.
        joint: bool,
    }
}

table! {
    /// Places the centers on the map, by t-SNE from their principal components.
    ProjectChoices => ProjectSettings {
        /// The map's dimensions. Default: `layout.dimensions`, else 2.
        #[schemars(range(min = 2, max = 3))]
        dimensions: usize,
        /// The effective number of neighbouring centers. Default: 50, or a quarter of the centers
        /// where that is less.
        #[schemars(range(min = 1.0, max = 2000.0))]
        perplexity: f64,
        /// Steps of gradient descent. Default: 250.
        #[schemars(range(max = 1_000_000))]
        iterations: usize,
        /// The anchors' standard deviation; 0 leaves them as t-SNE places them. Default: 3.
        #[schemars(range(min = 0.0, max = 1000.0))]
        scale: f64,
        /// Neighbours per center; all the others make the t-SNE exact. Default: about 1.5 times the perplexity.
        #[schemars(range(min = 1, max = 4096))]
        k: usize,
        /// Where the anchors start. Default: principal.
        start_from: AnchorStart,
        /// How the gradient becomes a step. Default: scaled.
        optimizer: Optimizer,
        /// The size of the step, as `layout.step`. Default: 1.6 for the scaled optimizer, else 0.2.
        #[schemars(range(min = 0.0001, max = 1000.0))]
        step: f64,
    }
    inherits { seed: u64, }
}

table! {
    /// Starts each point among its anchors and moves it by t-SNE.
    LayoutChoices => LayoutSettings {
        /// The map's dimensions. Default: those of the anchors, which is 2 unless set.
        #[schemars(range(min = 2, max = 3))]
        dimensions: usize,
        /// Steps of gradient descent. Default: 400.
        #[schemars(range(max = 1_000_000))]
        iterations: usize,
        /// The factor on attraction in the early iterations. Default: 4.
        #[schemars(range(min = 0.1, max = 100.0))]
        early_exaggeration: f64,
        /// The factor on attraction at the end. Above 1, clusters are tighter and further apart,
        /// as in UMAP. Default: 1.
        #[schemars(range(min = 0.1, max = 100.0))]
        exaggeration: f64,
        /// The similarity on the map is (1 + d² / tail)^−tail. Below 1, heavier tails split clusters
        /// more finely. Default: 1.
        #[schemars(range(min = 0.25, max = 4.0))]
        tail: f64,
        /// The size of the step. Under the scaled optimizer 1 would balance a point's attraction.
/// Default: 1.6 for that, else 0.2.
#[schemars(range(min = 0.0001, max = 1000.0))]
        step: f64,
        /// The momentum after the early iterations; the last twentieth have at most 0.8. Default: 0.97,
        /// rising with the rows to 0.985 at ten million; in 3D from 0.9 to 0.96; 0.8 with gains.
        #[schemars(range(min = 0.0, max = 0.999))]
        momentum: f64,
        /// How firmly clusters keep the input's large-scale distances; 0 turns that off.
        /// Default: 0.003, falling above a hundred thousand rows to 0.0005 at ten million.
        #[schemars(range(min = 0.0, max = 1.0))]
        anchor_carry: f64,
        /// Start from these coordinates, one point for each row: an array, or a table with x, y and perhaps z,
        /// such as an earlier map. Default: none.
        start: File,
        /// Where the points start, unless `start` names a file. Default: anchors.
        start_from: Start,
        /// The standard deviation of the noise added to the start. Default: 0.015, or 3 for a start from noise.
        #[schemars(range(min = 0.0, max = 1000.0))]
        start_noise: f64,
        /// Keep the positions every so many iterations, and at the end. Default: 0, which keeps none.
        snapshot_every: usize,
        /// Keep each point's attraction and repulsion with the snapshots. Default: false.
        snapshot_forces: bool,
        /// How many iterations are early. Default: a tenth.
        #[schemars(range(max = 1_000_000))]
        early_iterations: usize,
        /// Over how many iterations after those the early exaggeration fades. Default: a fifth.
        #[schemars(range(max = 1_000_000))]
        fade_iterations: usize,
        /// In how many last iterations the neighbours pull twice as hard, which tightens clusters. Default: 0.
        #[schemars(range(max = 1_000_000))]
        late_iterations: usize,
        /// The momentum of the early iterations. Default: at most 0.9; 0.5 with gains.
        #[schemars(range(min = 0.0, max = 0.999))]
        early_momentum: f64,
        /// How the gradient becomes a step. Default: scaled, or gains under sampled repulsion, which is too noisy for that.
        optimizer: Optimizer,
        /// How the repulsion is summed. Default: field.
        repulsion: RepulsionMethod,
        /// Samples per point, for sampled repulsion. Default: 100.
        #[schemars(range(min = 1, max = 100_000))]
        negatives: usize,
        /// Each neighbour also repels as so many samples do, or points where none are sampled. Default: 0.
        #[schemars(range(min = 0.0, max = 10.0))]
        neighbor_repulsion: f64,
        /// The factor on the neighbours' attraction alone; 0 shows what the other forces do. Default: 1.
        #[schemars(range(min = 0.0, max = 100.0))]
        neighbor_pull: f64,
        /// How hard each point's centers attract it, as in the paper. Default: 0.
        #[schemars(range(min = 0.0, max = 100.0))]
        center_pull: f64,
        /// For how many iterations the centers pull. Default: 0, which means all.
        center_pull_iterations: usize,
        /// The perplexity among the centers while they pull, cut to what their number allows. Default: 50.
        #[schemars(range(min = 1.0, max = 2000.0))]
        center_perplexity: f64,
    }
    inherits { seed: u64, }
}
