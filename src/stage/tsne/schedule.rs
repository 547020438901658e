//! How the forces and the step change as the iterations pass.

use super::{LayoutParameters, settings::Update};
use crate::{
    device::Step,
    random::{Purpose, Random},
};

/// Keeps a point that nothing attracts from taking an endless step.
const SOFTENING: f32 = 0.01;
/// The longest step; under SGD, the longest gradient.
const LONGEST: f32 = 5.0;
/// The clusters' stress ends after this share of the iterations, and leaves the rest to the neighbours.
const STRESS_UNTIL: f64 = 0.8;
/// From this share of the iterations on, the map settles, with no more than this momentum.
const SETTLE_FROM: f64 = 0.95;
const SETTLING_MOMENTUM: f64 = 0.8;

/// The grid moves this often. Each move turns its small errors into a kick, so it should be seldom.
const SHIFT_EVERY: usize = 10;

/// The coefficients of one iteration.
pub struct Phase {
    pub step: Step,
    /// The factors on the attraction of neighbours and of centers.
    pub neighbor_attraction: f32,
    pub center_attraction: f32,
    /// Where the grid's nodes lie, in cells.
    pub grid_shift: [f32; 3],
}

/// Exaggeration gathers the clusters and fades; high momentum then lets the map expand, and low momentum settles it.
pub fn phase(parameters: &LayoutParameters, iteration: usize) -> Phase {
    let progress = iteration as f64 / parameters.iterations.max(1) as f64;
    let (early_momentum, momentum) = match parameters.update {
        Update::Scaled { momentum, early_momentum } | Update::Gains { momentum, early_momentum } => {
            (early_momentum, momentum)
        }
        Update::Sgd => (0.0, 0.0),
    };
    let (fade, momentum) = match iteration.checked_sub(parameters.early_iterations) {
        None => (0.0, early_momentum),
        Some(since) if since < parameters.fade_iterations => {
            (since as f64 / parameters.fade_iterations as f64, momentum)
        }
        Some(_) => (1.0, momentum),
    };
    let momentum = if progress < SETTLE_FROM { momentum } else { momentum.min(SETTLING_MOMENTUM) };
    let mut step = Step {
        exaggeration: (parameters.early_exaggeration.powf(1.0 - fade) * parameters.exaggeration.powf(fade)) as f32,
        momentum: momentum as f32,
        learning_rate: parameters.learning_rate as f32,
        stress_weight: if progress < STRESS_UNTIL { parameters.stress_weight as f32 } else { 0.0 },
        softening: if matches!(parameters.update, Update::Scaled { .. }) { SOFTENING } else { 0.0 },
        limit: LONGEST,
    };
    if matches!(parameters.update, Update::Sgd) {
        let rate = step.learning_rate * (1.0 - 0.9 * progress as f32);
        step = Step { learning_rate: rate, limit: LONGEST * rate, ..step };
    }
    let late = iteration + parameters.late_iterations >= parameters.iterations;
    let centers = parameters.center_attraction.filter(|centers| centers.iterations.is_none_or(|last| iteration < last));
    Phase {
        step,
        neighbor_attraction: parameters.neighbor_attraction as f32
            * if late && parameters.late_iterations > 0 { 2.0 } else { 1.0 },
        grid_shift: grid_shift(parameters, iteration),
        center_attraction: centers.map_or(0.0, |centers| centers.strength as f32),
    }
}

/// On a fixed grid, a tight island that moved one cell an iteration would meet the same error of its own field each
/// time, and could ride that far out of the map. The grid stands still while the map settles.
fn grid_shift(parameters: &LayoutParameters, iteration: usize) -> [f32; 3] {
    let last = (SETTLE_FROM * parameters.iterations as f64) as usize;
    let random = Random::new(parameters.seed, Purpose::Grid).fork(iteration.min(last) / SHIFT_EVERY);
    [0, 1, 2].map(|axis| random.below(axis, 256) as f32 / 256.0)
}
