//! Fills in the defaults, which follow the data, and refuses choices that the data cannot meet.

use super::*;
use crate::error::{Result, invalid};

const DEFAULT_K: usize = 32;
/// Perplexity over k, when one follows from the other.
const PERPLEXITY_PER_NEIGHBOR: f64 = 22.0 / DEFAULT_K as f64;
/// Beyond this the weights are nearly flat, and the map keeps fewer true neighbours.
const MOST_PERPLEXITY_PER_NEIGHBOR: f64 = 0.75;
/// Exact search is the default while rows² × dimension is under this.
const EXACT_SEARCH_WORK: f64 = 4e9;

impl Choices {
    /// Resolves all five stages. Each can also be resolved alone, from its operands, with the same outcome.
    pub fn resolve(&self, shape: Shape) -> Result<Settings> {
        let quantize = self.resolve_quantize(shape)?;
        let graph = self.resolve_graph(shape, quantize.centers)?;
        let weights = self.resolve_weights(shape.rows, graph.k, graph.nearest_centers)?;
        let project = self.resolve_project(quantize.centers)?;
        let layout = self.layout.resolve(shape.rows, project.dimensions, self.seed)?;
        Ok(Settings { prepare: quantize.space.preparation(), quantize, graph, weights, project, layout })
    }

    /// A codebook is trained if the graph will search by codes.
    pub fn resolve_quantize(&self, shape: Shape) -> Result<QuantizeSettings> {
        let dimension = self.space.pca.filter(|&pca| pca > 0).unwrap_or(shape.dimension);
        let coded = (self.graph.index == Some(Index::IvfPq)).then(|| dimension.div_ceil(4));
        let quantize = QuantizeChoices { code_bytes: self.quantize.code_bytes.or(coded), ..self.quantize.clone() };
        quantize.resolve(shape, &self.space, self.seed)
    }

    /// k follows the perplexities that are set.
    pub fn resolve_graph(&self, shape: Shape, centers: usize) -> Result<GraphSettings> {
        GraphChoices { k: self.graph.k.or(self.k_for_perplexities(shape.rows)), ..self.graph.clone() }
            .resolve(shape, centers)
    }

    /// The perplexity follows k, unless k has itself followed a larger perplexity beside the usual one.
    pub fn resolve_weights(&self, rows: usize, k: usize, nearest_centers: usize) -> Result<WeightsSettings> {
        let usual = (self.k_for_perplexities(rows) == Some(k)).then(|| usual_perplexity(rows));
        WeightsChoices { perplexity: self.weights.perplexity.or(usual), ..self.weights.clone() }.resolve(
            rows,
            k,
            nearest_centers,
        )
    }

    /// The anchors have the layout's dimensions.
    pub fn resolve_project(&self, centers: usize) -> Result<ProjectSettings> {
        let dimensions = self.project.dimensions.or(self.layout.dimensions);
        ProjectChoices { dimensions, ..self.project.clone() }.resolve(centers, self.seed)
    }

    fn k_for_perplexities(&self, rows: usize) -> Option<usize> {
        let WeightsChoices { perplexity, more_perplexities, .. } = &self.weights;
        let largest = perplexity.iter().chain(more_perplexities.iter().flatten()).copied().reduce(f64::max)?;
        Some(neighbors_for(largest.max(perplexity.unwrap_or(usual_perplexity(rows))), rows))
    }
}

fn usual_k(rows: usize) -> usize {
    DEFAULT_K.min(rows.div_ceil(2))
}

fn usual_perplexity(rows: usize) -> f64 {
    (usual_k(rows) as f64 * PERPLEXITY_PER_NEIGHBOR).max(1.0)
}

impl SpaceChoices {
    pub fn resolve(&self, shape: Shape) -> Result<SpaceSettings> {
        at_most("input.pca", self.pca, 0, shape.rows, "rows")?;
        Ok(SpaceSettings {
            metric: self.metric.unwrap_or_default(),
            arcsinh: self.arcsinh.unwrap_or(0.0),
            standardize: self.standardize.unwrap_or(false),
            pca: at_most("input.pca", self.pca, 0, shape.dimension, "columns")?,
        })
    }
}

impl SpaceSettings {
    pub fn preparation(&self) -> PrepareSettings {
        PrepareSettings { arcsinh: self.arcsinh, standardize: self.standardize, pca: self.pca }
    }
}

impl QuantizeChoices {
    pub fn resolve(&self, shape: Shape, space: &SpaceChoices, seed: u64) -> Result<QuantizeSettings> {
        let rows = shape.rows;
        if rows < 2 {
            return Err(invalid!("a map needs at least 2 rows, and the input has {rows}"));
        }
        let root = (rows as f64).sqrt();
        let usual = ((4.0 * root).min(1024.0).max(1.5 * root) as usize).min(rows.div_ceil(4).max(2));
        let usual = usual.min(self.sample.unwrap_or(rows));
        let centers = at_most("quantize.centers", self.centers, usual, rows, "rows")?;
        let usual = (rows / 4).clamp(16 * centers, 64 * centers);
        let sample = at_most("quantize.sample", self.sample, usual, rows, "rows")?;
        if sample < centers {
            return Err(invalid!(
                "quantize.sample is {sample}, too few for {centers} centers: raise it to at least {centers}"
            ));
        }
        let space = space.resolve(shape)?;
        let dimension = if space.pca > 0 { space.pca } else { shape.dimension };
        let code_bytes = at_most("quantize.code_bytes", self.code_bytes, 0, dimension, "dimensions")?;
        Ok(QuantizeSettings {
            centers,
            sample,
            rounds: self.rounds.unwrap_or(4),
            code_bytes,
            code_bits: self.code_bits.unwrap_or(8),
            space,
            seed,
        })
    }
}

impl GraphChoices {
    pub fn resolve(&self, shape: Shape, centers: usize) -> Result<GraphSettings> {
        let Shape { rows, dimension } = shape;
        let k = at_most("graph.k", self.k, usual_k(rows), rows.saturating_sub(1), "other rows")?;
        let nearest_centers = at_most("graph.nearest_centers", self.nearest_centers, 5, centers, "centers")?;
        let probes = at_most("graph.probes", self.probes, 0, centers, "centers")?;
        let recall = self.recall.unwrap_or(0.0);
        if probes > 0 && recall > 0.0 {
            return Err(invalid!("graph.recall decides the probes, and graph.probes is set too: remove one"));
        }
        if probes > 0 && self.index == Some(Index::Exact) {
            return Err(invalid!(
                "exact search reads every list, and graph.probes is set: remove it, or set graph.index to \"ivf\""
            ));
        }
        let small = (rows as f64).powi(2) * (dimension.max(32) as f64) < EXACT_SEARCH_WORK;
        let usual = if probes == 0 && (small || recall == 1.0) { Index::Exact } else { Index::Ivf };
        Ok(GraphSettings {
            k,
            nearest_centers,
            index: self.index.unwrap_or(usual),
            recall,
            probes,
            rerank: self.rerank.unwrap_or(3),
            neighbors: self.neighbors.clone().unwrap_or_default(),
            distances: self.distances.clone().unwrap_or_default(),
        })
    }
}

impl WeightsChoices {
    /// For a graph of `rows` points with `k` neighbours and `nearest_centers` centers each.
    pub fn resolve(&self, rows: usize, k: usize, nearest_centers: usize) -> Result<WeightsSettings> {
        let perplexity = self.perplexity.unwrap_or((k as f64 * PERPLEXITY_PER_NEIGHBOR).max(1.0));
        let (more_perplexities, joint) =
            (self.more_perplexities.clone().unwrap_or_default(), self.joint.unwrap_or(false));
        let most = if joint { k as f64 } else { perplexity_limit(k) };
        let largest = more_perplexities.iter().copied().fold(perplexity, f64::max);
        if largest > most {
            let key = if largest == perplexity { "weights.perplexity is" } else { "weights.more_perplexities has" };
            let needed = if joint { largest } else { largest / MOST_PERPLEXITY_PER_NEIGHBOR }.ceil();
            let remedy = match needed < rows as f64 {
                true => format!("raise graph.k to at least {needed}, or lower the perplexity"),
                false => format!("{rows} rows allow a perplexity of at most {}", perplexity_limit(rows - 1)),
            };
            return Err(invalid!("{key} {largest}, but {k} neighbours support at most {most}: {remedy}"));
        }
        let center_perplexity = self.center_perplexity.unwrap_or((nearest_centers as f64 / 2.0).max(1.0));
        if center_perplexity > nearest_centers as f64 {
            return Err(invalid!(
                "weights.center_perplexity is {center_perplexity}, but each point has {nearest_centers} centers: \
                 lower it, or raise graph.nearest_centers"
            ));
        }
        Ok(WeightsSettings { perplexity, center_perplexity, more_perplexities, joint })
    }
}

impl ProjectChoices {
    pub fn resolve(&self, centers: usize, seed: u64) -> Result<ProjectSettings> {
        let perplexity = self.perplexity.unwrap_or((centers as f64 / 4.0).clamp(1.0, 50.0));
        let k = at_most("project.k", self.k, neighbors_for(perplexity, centers), centers - 1, "other centers")?;
        let (most, optimizer) = (perplexity_limit(k), self.optimizer.unwrap_or(Optimizer::Scaled));
        if perplexity > most {
            return Err(invalid!(
                "project.perplexity is {perplexity}, but {k} neighbouring centers support at most {most}: \
                 lower it, or raise project.k or quantize.centers"
            ));
        }
        Ok(ProjectSettings {
            dimensions: self.dimensions.unwrap_or(2),
            perplexity,
            iterations: self.iterations.unwrap_or(250),
            scale: self.scale.unwrap_or(3.0),
            k,
            start_from: self.start_from.unwrap_or(AnchorStart::Principal),
            optimizer,
            step: self.step.unwrap_or(optimizer.usual_step()),
            seed,
        })
    }
}

impl ProjectSettings {
    /// The layout that places the anchors.
    pub fn descent(&self, centers: usize) -> Result<LayoutSettings> {
        let (iterations, optimizer, step) = (Some(self.iterations), Some(self.optimizer), Some(self.step));
        let choices =
            LayoutChoices { iterations, optimizer, step, anchor_carry: Some(0.0), ..LayoutChoices::default() };
        choices.resolve(centers, self.dimensions, self.seed)
    }
}

impl Optimizer {
    fn usual_step(self) -> f64 {
        if self == Self::Scaled { 1.6 } else { 0.2 }
    }
}

impl LayoutChoices {
    /// For `rows` points and anchors of the given `dimensions`.
    pub fn resolve(&self, rows: usize, dimensions: usize, seed: u64) -> Result<LayoutSettings> {
        if let Some(wanted) = self.dimensions.filter(|&wanted| wanted != dimensions) {
            return Err(invalid!(
                "layout.dimensions is {wanted}, but the anchors have {dimensions}: set project.dimensions to {wanted} too"
            ));
        }
        if self.start.is_some() && self.start_from.is_some() {
            return Err(invalid!("layout.start names a file, and layout.start_from is set too: remove one"));
        }
        let (iterations, optimizer) = (self.iterations.unwrap_or(400), self.optimizer()?);
        // A larger map has further to expand in the same iterations. In 3D there is more room, and a map that
        // expands as far would outgrow its grid.
        let (early_momentum, momentum) = match (optimizer, dimensions) {
            (Optimizer::Gains, _) => (0.5, 0.8),
            (_, 2) => (0.9, by_rows(rows, [0.97, 0.975, 0.985])),
            _ => (0.9, by_rows(rows, [0.9, 0.93, 0.96])),
        };
        let (momentum, start_from) = (self.momentum.unwrap_or(momentum), self.start_from.unwrap_or(Start::Anchors));
        let settings = LayoutSettings {
            dimensions,
            iterations,
            early_exaggeration: self.early_exaggeration.unwrap_or(4.0),
            exaggeration: self.exaggeration.unwrap_or(1.0),
            tail: self.tail.unwrap_or(1.0),
            step: self.step.unwrap_or(optimizer.usual_step()),
            momentum,
            anchor_carry: self.anchor_carry.unwrap_or(by_rows(rows, [0.003, 0.0015, 0.0005])),
            start: self.start.clone().unwrap_or_default(),
            start_from,
            start_noise: self.start_noise.unwrap_or(if start_from == Start::Noise { 3.0 } else { 0.015 }),
            snapshot_every: self.snapshot_every.unwrap_or(0),
            snapshot_forces: self.snapshot_forces.unwrap_or(false),
            early_iterations: self.early_iterations.unwrap_or(iterations.div_ceil(10)),
            fade_iterations: self.fade_iterations.unwrap_or(iterations / 5),
            late_iterations: self.late_iterations.unwrap_or(0),
            early_momentum: self.early_momentum.unwrap_or(momentum.min(early_momentum)),
            optimizer,
            repulsion: self.repulsion.unwrap_or(RepulsionMethod::Field),
            negatives: self.negatives.unwrap_or(100),
            neighbor_repulsion: self.neighbor_repulsion.unwrap_or(0.0),
            neighbor_pull: self.neighbor_pull.unwrap_or(1.0),
            center_pull: self.center_pull.unwrap_or(0.0),
            center_pull_iterations: self.center_pull_iterations.unwrap_or(0),
            center_perplexity: self.center_perplexity.unwrap_or(50.0),
            seed,
        };
        let idle = [
            (settings.snapshot_forces && settings.snapshot_every == 0, "snapshot_forces", "snapshot_every"),
            (
                self.negatives.is_some() && settings.repulsion != RepulsionMethod::Sampled,
                "negatives",
                "repulsion = \"sampled\"",
            ),
        ];
        match idle.into_iter().find(|&(idle, ..)| idle) {
            Some((_, key, needed)) => Err(invalid!("layout.{key} does nothing without layout.{needed}: set that too")),
            None => Ok(settings),
        }
    }

    /// A sample's noise would throw a loosely held point across the map, were its step scaled.
    fn optimizer(&self) -> Result<Optimizer> {
        match (self.optimizer, self.repulsion) {
            (Some(Optimizer::Scaled), Some(RepulsionMethod::Sampled)) => Err(invalid!(
                "layout.optimizer is scaled, which sampled repulsion is too noisy for: choose gains or sgd"
            )),
            (None, Some(RepulsionMethod::Sampled)) => Ok(Optimizer::Gains),
            (chosen, _) => Ok(chosen.unwrap_or(Optimizer::Scaled)),
        }
    }
}

/// The k that suits a perplexity, among `rows` points.
pub fn neighbors_for(perplexity: f64, rows: usize) -> usize {
    ((perplexity / PERPLEXITY_PER_NEIGHBOR).ceil() as usize).min(rows - 1)
}

fn perplexity_limit(k: usize) -> f64 {
    (k as f64 * MOST_PERPLEXITY_PER_NEIGHBOR).max(1.0)
}

/// The chosen value if `limit` allows it, else an error; with no choice, `usual` cut to the limit.
pub(super) fn at_most(key: &str, chosen: Option<usize>, usual: usize, limit: usize, of: &str) -> Result<usize> {
    match chosen {
        Some(value) if value > limit => Err(invalid!("{key} is {value}, but there are only {limit} {of}: lower it")),
        _ => Ok(chosen.unwrap_or(usual.min(limit))),
    }
}

/// Interpolates in log(rows) between the values for a hundred thousand rows, a million and ten million, to five decimals.
fn by_rows(rows: usize, [small, medium, large]: [f64; 3]) -> f64 {
    let decades = (rows as f64 / 1e6).log10().clamp(-1.0, 1.0);
    let value = medium + decades * if decades < 0.0 { medium - small } else { large - medium };
    (value * 1e5).round() / 1e5
}
