//! The settings of the gradient descent.

use serde::Serialize;

use crate::{
    error::{Result, bad_setting},
    schema::{choices, refuse_idle, table},
};

choices! {
    /// Where the points start, before their noise is added.
    Start {
        /// Among their centers' anchors, by weight.
        Anchors,
        /// At their nearest center's anchor, as in the paper.
        NearestAnchor,
        /// Among their centers' principal components, for a start that is linear in the input.
        Principal,
        /// All at the origin, so that the noise alone places them.
        Noise,
    }
}

choices! {
    /// How the gradient becomes a step.
    Optimizer {
        /// Momentum, with each point's step divided by how stiffly its neighbours hold it.
        Scaled,
        /// Momentum and a gain for each coordinate, as in classic t-SNE and the paper.
        Gains,
        /// Shuffled mini-batches at a falling rate, with neither.
        Sgd,
    }
}

choices! {
    /// How the repulsion between all points is summed.
    RepulsionMethod {
        /// By interpolation on a grid, or over all pairs for small inputs.
        Field,
        /// By negative sampling, as in the paper.
        Sampled,
        /// Not at all.
        Off,
    }
}

table! {
    /// Starts each point among its anchors and moves it by t-SNE.
    LayoutSettings {
        /// The map's dimensions. Default: those of the anchors, which is 2 unless set.
        dimensions: usize, in 2..=3, as Common;
        /// How many steps of gradient descent to take.
        iterations: usize = 400, in 0..=1_000_000, as Common;
        /// How far the map is stretched, which widens the gaps between clusters. 0 gives the classic t-SNE map.
        /// Default: 1, or 0 without the scaled optimizer, early iterations or a fade.
        separation: f64, in 0..=2, as Common;
        /// The factor on attraction in the early iterations. A separated map starts at up to four times this, and the
        /// scaled optimizer eases it where the map would shrink to a point. Default: 3.3, or 4 for the classic map.
        early_exaggeration: f64, in 0.1..=100.0;
        /// The factor on attraction at the end. Above 1, clusters are tighter and further apart, as in UMAP.
        exaggeration: f64 = 1.0, in 0.1..=100.0, as Common;
        /// The degrees of freedom of the Student-t kernel, (1 + d² / tail)^−tail, which openTSNE calls dof. Below 1,
        /// heavier tails split clusters more finely. Default: 1, or 1.5 in 3D under the scaled optimizer.
        tail: f64, in 0.25..=4.0;
        /// The learning rate. Under the scaled optimizer, 1 would balance a point's attraction in one step. Default:
        /// 1.6 for that optimizer, and else 0.2.
        step: f64, in 0.0001..=1000.0;
        /// The momentum after the early iterations. The last twentieth of the iterations have at most 0.8. Default:
        /// 0.83 to 0.88 by the rows; for the classic map, 0.9 to 0.985 by its rows and dimensions; and 0.8 with gains.
        momentum: f64, in 0.0..=0.999;
        /// How firmly the clusters are held at the distances that they have in the input. 0 turns that off.
        anchor_carry: f64 = 0.0025, in 0..=1;
        /// Where the points start, unless coordinates are given. Default: anchors.
        start_from: Start;
        /// The standard deviation of the noise that is added to the start. Default: 0.015, or 3 for a start from noise.
        start_noise: f64, in 0..=1000;
        /// Keeps the positions every so many iterations, and at the end. 0 keeps none.
        snapshot_every: usize = 0;
        /// Keeps each point's attraction and repulsion with the snapshots.
        snapshot_forces: bool = false;
        /// How many iterations have the early exaggeration. Default: 25% to 31% by the rows, or 10% for the classic
        /// map.
        early_iterations: usize, in 0..=1_000_000;
        /// Over how many iterations after those the early exaggeration fades. Default: 25% to 55% by the rows, or
        /// 20% for the classic map.
        fade_iterations: usize, in 0..=1_000_000;
        /// In how many last iterations the neighbours attract twice as strongly, which tightens clusters.
        late_iterations: usize = 0, in 0..=1_000_000, as Paper;
        /// The momentum of the early iterations. Default: 0.97, or `momentum` with no early exaggeration; at most 0.9
        /// for the classic map; and 0.5 with gains.
        early_momentum: f64, in 0.0..=0.999;
        /// How the gradient becomes a step. Default: scaled, or gains under sampled repulsion, which is too noisy for
        /// that.
        optimizer: Optimizer, as Paper;
        /// How the repulsion is summed.
        repulsion: RepulsionMethod = RepulsionMethod::Field, as Paper;
        /// How many negative samples each point has under sampled repulsion.
        negatives: usize = 100, in 1..=100_000, as Paper;
        /// Makes each neighbour repel as much as this many negative samples do, or points where none are sampled.
        neighbor_repulsion: f64 = 0.0, in 0..=10, as Paper;
        /// The factor on the neighbours' attraction alone. 0 shows what the other forces do.
        neighbor_pull: f64 = 1.0, in 0..=100, as Paper;
        /// How strongly each point's nearest centers attract it, as in the paper.
        center_pull: f64 = 0.0, in 0..=100, as Paper;
        /// For how many iterations the centers attract. 0 means all.
        center_pull_iterations: usize = 0, as Paper;
        /// The perplexity among the centers while they attract, cut to what their number allows.
        center_perplexity: f64 = 50.0, in 1..=2000, as Paper;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct LayoutParameters {
    pub dimensions: usize,
    pub iterations: usize,
    pub separation: f64,
    pub early_exaggeration: f64,
    pub exaggeration: f64,
    #[serde(rename = "tail")]
    pub dof: f64,
    #[serde(rename = "step")]
    pub learning_rate: f64,
    #[serde(rename = "anchor_carry")]
    pub stress_weight: f64,
    /// This is `None` where the user gives coordinates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<Start>,
    pub start_noise: f64,
    #[serde(flatten)]
    pub snapshots: Option<SnapshotParameters>,
    pub early_iterations: usize,
    pub fade_iterations: usize,
    pub late_iterations: usize,
    #[serde(flatten)]
    pub update: Update,
    #[serde(flatten)]
    pub repulsion: Repulsion,
    pub neighbor_repulsion: f64,
    #[serde(rename = "neighbor_pull")]
    pub neighbor_attraction: f64,
    #[serde(flatten)]
    pub center_attraction: Option<CenterAttractionParameters>,
    pub seed: u64,
}

/// An [`Optimizer`] with what it needs.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "optimizer", rename_all = "snake_case")]
pub enum Update {
    Scaled { momentum: f64, early_momentum: f64 },
    Gains { momentum: f64, early_momentum: f64 },
    Sgd,
}

/// A [`RepulsionMethod`] with what it needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "repulsion", rename_all = "snake_case")]
pub enum Repulsion {
    Field,
    Sampled { negatives: usize },
    Off,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct SnapshotParameters {
    #[serde(rename = "snapshot_every")]
    pub every: usize,
    #[serde(rename = "snapshot_forces")]
    pub has_forces: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct CenterAttractionParameters {
    #[serde(rename = "center_pull")]
    pub strength: f64,
    /// This is `None` if the centers attract to the end.
    #[serde(rename = "center_pull_iterations", skip_serializing_if = "Option::is_none")]
    pub iterations: Option<usize>,
    #[serde(rename = "center_perplexity")]
    pub perplexity: f64,
}

impl Optimizer {
    pub(crate) fn usual_learning_rate(self) -> f64 {
        if self == Self::Scaled { 1.6 } else { 0.2 }
    }
}

impl LayoutParameters {
    /// Returns the share of its weight that the clusters' stress keeps however large a map of so many `points` grows.
    /// A classic map's clusters keep moving to the end, so they must be held that long.
    pub(super) fn lasting_stress(&self, points: usize) -> f64 {
        by_separation(self.separation, by_rows(points, [1.2, 0.6, 0.2]), 0.0)
    }
}

impl LayoutSettings {
    /// Fills in the defaults for a descent of `rows` points. docs/method.md gives the reasons for them.
    pub(crate) fn resolve(&self, rows: usize, dimensions: usize, seed: u64) -> Result<LayoutParameters> {
        let (iterations, optimizer) = (self.iterations(), self.optimizer()?);
        let start_from = self.start_from.unwrap_or(Start::Anchors);
        let can_stretch =
            optimizer == Optimizer::Scaled && self.early_iterations != Some(0) && self.fade_iterations != Some(0);
        let (stretches, idle) = (
            self.separation.filter(|&separation| separation > 0.0),
            "without the scaled optimizer, early iterations and a fade",
        );
        refuse_idle("layout.separation", &stretches, can_stretch, idle)?;
        let separation = self.separation.unwrap_or(if can_stretch { 1.0 } else { 0.0 });
        let (early_share, fade_share) = separated_shares(rows);
        let share =
            |classic, separated| (iterations as f64 * by_separation(separation, classic, separated)).ceil() as usize;
        let parameters = LayoutParameters {
            dimensions,
            iterations,
            separation,
            early_exaggeration: self.early_exaggeration.unwrap_or(by_separation(separation, 4.0, 3.3)),
            exaggeration: self.exaggeration(),
            dof: self.dof(dimensions),
            learning_rate: self.step.unwrap_or(optimizer.usual_learning_rate()),
            stress_weight: self.anchor_carry(),
            start_from: Some(start_from),
            start_noise: self.start_noise.unwrap_or(if start_from == Start::Noise { 3.0 } else { 0.015 }),
            snapshots: (self.snapshot_every() > 0)
                .then(|| SnapshotParameters { every: self.snapshot_every(), has_forces: self.snapshot_forces() }),
            early_iterations: self.early_iterations.unwrap_or(share(0.1, early_share)),
            fade_iterations: self.fade_iterations.unwrap_or(share(0.2, fade_share)),
            late_iterations: self.late_iterations(),
            update: self.update(optimizer, separation, rows, dimensions),
            repulsion: match self.repulsion() {
                RepulsionMethod::Field => Repulsion::Field,
                RepulsionMethod::Sampled => Repulsion::Sampled { negatives: self.negatives() },
                RepulsionMethod::Off => Repulsion::Off,
            },
            neighbor_repulsion: self.neighbor_repulsion(),
            neighbor_attraction: self.neighbor_pull(),
            center_attraction: (self.center_pull() > 0.0).then(|| CenterAttractionParameters {
                strength: self.center_pull(),
                iterations: Some(self.center_pull_iterations()).filter(|&iterations| iterations > 0),
                perplexity: self.center_perplexity(),
            }),
            seed,
        };
        self.refuse_idle(&parameters).map(|()| parameters)
    }

    /// Returns the kernel's degrees of freedom. With a light tail, a 3D map keeps more neighbours and stays smaller.
    pub(crate) fn dof(&self, dimensions: usize) -> f64 {
        let is_scaled = matches!(self.optimizer(), Ok(Optimizer::Scaled));
        self.tail.unwrap_or(if dimensions == 3 && is_scaled { 1.5 } else { 1.0 })
    }

    /// A sample's noise would throw a loosely held point across the map, were its step scaled.
    fn optimizer(&self) -> Result<Optimizer> {
        match (self.optimizer, self.repulsion()) {
            (Some(Optimizer::Scaled), RepulsionMethod::Sampled) => Err(bad_setting!(
                "layout.optimizer",
                "is scaled, which sampled repulsion is too noisy for: choose gains or sgd"
            )),
            (None, RepulsionMethod::Sampled) => Ok(Optimizer::Gains),
            (chosen, _) => Ok(chosen.unwrap_or(Optimizer::Scaled)),
        }
    }

    fn update(&self, optimizer: Optimizer, separation: f64, rows: usize, dimensions: usize) -> Update {
        // With gains these are van der Maaten and Hinton's (2008). A classic map expands by its momentum, and a larger
        // one has further to go in the same iterations. In 3D, one that expanded as far would outgrow its grid.
        let (early, late) = match (optimizer, dimensions) {
            (Optimizer::Gains, _) => (0.5, 0.8),
            (_, 2) => (0.9, by_rows(rows, [0.97, 0.975, 0.985])),
            _ => (0.9, by_rows(rows, [0.9, 0.93, 0.96])),
        };
        // A stretched map needs a high momentum early, to arrange its clusters, and a low one later, to keep its gaps.
        let momentum = self.momentum.unwrap_or(by_separation(separation, late, by_rows(rows, [0.83, 0.88, 0.88])));
        let arranging = if self.early_exaggeration.is_some_and(|early| early <= 1.0) { momentum } else { 0.97 };
        let early_momentum = self.early_momentum.unwrap_or(by_separation(separation, momentum.min(early), arranging));
        match optimizer {
            Optimizer::Scaled => Update::Scaled { momentum, early_momentum },
            Optimizer::Gains => Update::Gains { momentum, early_momentum },
            Optimizer::Sgd => Update::Sgd,
        }
    }

    fn refuse_idle(&self, resolved: &LayoutParameters) -> Result<()> {
        let (has_momentum, sgd) = (!matches!(resolved.update, Update::Sgd), "while layout.optimizer is \"sgd\"");
        refuse_idle("layout.momentum", &self.momentum, has_momentum, sgd)?;
        refuse_idle("layout.early_momentum", &self.early_momentum, has_momentum, sgd)?;
        let has_early = self.early_iterations != Some(0);
        refuse_idle("layout.early_momentum", &self.early_momentum, has_early, "while layout.early_iterations is 0")?;
        let (acts, idle) =
            (has_early || self.fade_iterations != Some(0), "while layout.early_iterations and fade_iterations are 0");
        refuse_idle("layout.early_exaggeration", &self.early_exaggeration, acts, idle)?;
        let forces = self.snapshot_forces.filter(|&forces| forces);
        refuse_idle("layout.snapshot_forces", &forces, resolved.snapshots.is_some(), "without layout.snapshot_every")?;
        let is_sampled = self.repulsion() == RepulsionMethod::Sampled;
        refuse_idle("layout.negatives", &self.negatives, is_sampled, "without layout.repulsion = \"sampled\"")?;
        let (acts, idle) = (resolved.center_attraction.is_some(), "without layout.center_pull");
        refuse_idle("layout.center_pull_iterations", &self.center_pull_iterations, acts, idle)?;
        refuse_idle("layout.center_perplexity", &self.center_perplexity, acts, idle)
    }
}

/// Returns the shares of the iterations that a separated map's early phase and fade take. Large clusters need long to
/// find their places and their inner order, and a small map gains more from the iterations that follow.
fn separated_shares(rows: usize) -> (f64, f64) {
    let decades = (rows as f64 / 1e4).log10();
    ((0.25 + 0.075 * decades).clamp(0.25, 0.31), (0.3 + 0.15 * decades).clamp(0.25, 0.55))
}

/// Interpolates between the value for the classic map and that for a separation of 1 or more, to five decimals.
fn by_separation(separation: f64, classic: f64, separated: f64) -> f64 {
    ((classic + separation.min(1.0) * (separated - classic)) * 1e5).round() / 1e5
}

/// Interpolates in log(rows) between the values for a hundred thousand rows, a million and ten million.
fn by_rows(rows: usize, [small, medium, large]: [f64; 3]) -> f64 {
    let decades = (rows as f64 / 1e6).log10().clamp(-1.0, 1.0);
    medium + decades * if decades < 0.0 { medium - small } else { large - medium }
}
