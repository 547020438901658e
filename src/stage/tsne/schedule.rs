//! How the forces and the step change as the iterations pass.

use std::ops::Range;

use super::{LayoutParameters, Precision, settings::Update};
use crate::{
    device::{Step, Stretch},
    random::{Purpose, Random},
};

/// Keeps a point that nothing attracts from taking an endless step.
const SOFTENING: f32 = 0.01;
/// The longest step; under SGD, the longest gradient.
const LONGEST: f32 = 5.0;
/// The clusters' stress ends after this share of the iterations, and leaves the rest to the neighbours.
const STRESS_UNTIL: f64 = 0.8;
/// The early exaggeration is eased where the mean similarity of two points would exceed this.
const MOST_MEAN_SIMILARITY: f64 = 1.0 / 6.0;
/// The early exaggeration starts at its square, or at this many times itself if that is less. It comes down over this
/// share of the early iterations.
const MOST_BOOST: f64 = 4.0;
const BOOSTED_SHARE: f64 = 0.7;
/// The map first springs out to its natural size. For this share of the early iterations the momentum is not high, or a
/// long, thin cluster would overshoot and snap.
const UNFOLDING_SHARE: f64 = 0.2;
/// The map is stretched during this share of the fade. The rest lets the clusters fill out again.
const STRETCHED_SHARE: f64 = 0.6;
/// A separated map has a rough grid until this share of the iterations. The classic map's momentum would add up its
/// errors.
const FINE_FROM: f64 = 0.9;
/// From this share of the iterations on, the map settles, with no more than this momentum.
const SETTLE_FROM: f64 = 0.95;
const SETTLING_MOMENTUM: f64 = 0.8;

/// Each move of the grid turns its small errors into a kick. A high momentum adds those up, so the grid then moves only
/// this often. At a lower one it moves every iteration, or curves would settle along its lines.
const SHIFT_EVERY: usize = 10;
const HIGH_MOMENTUM: f64 = 0.9;

/// The coefficients of one iteration.
pub struct Phase {
    pub step: Step,
    /// The factors on the attraction of neighbours and of centers.
    pub neighbor_attraction: f32,
    pub center_attraction: f32,
    /// Where the grid's nodes lie, in cells.
    pub grid_shift: [f32; 3],
    pub grid_precision: Precision,
}

/// Returns the coefficients of an iteration, given the `early_exaggeration` that [`eased_exaggeration`] last allowed.
pub fn phase(parameters: &LayoutParameters, iteration: usize, early_exaggeration: f64) -> Phase {
    let progress = iteration as f64 / parameters.iterations.max(1) as f64;
    let (early_momentum, momentum) = match parameters.update {
        Update::Scaled { momentum, early_momentum } | Update::Gains { momentum, early_momentum } => {
            (early_momentum, momentum)
        }
        Update::Sgd => (0.0, 0.0),
    };
    let (fade, momentum) = match iteration.checked_sub(parameters.early_iterations) {
        None if parameters.separation > 0.0
            && (iteration as f64) < UNFOLDING_SHARE * parameters.early_iterations as f64 =>
        {
            (0.0, early_momentum.min(HIGH_MOMENTUM))
        }
        None => (0.0, early_momentum),
        Some(since) if since < parameters.fade_iterations => {
            (since as f64 / parameters.fade_iterations as f64, momentum)
        }
        Some(_) => (1.0, momentum),
    };
    let momentum = if progress < SETTLE_FROM { momentum } else { momentum.min(SETTLING_MOMENTUM) };
    let mut step = Step {
        exaggeration: (early_exaggeration.powf(1.0 - fade) * parameters.exaggeration.powf(fade)) as f32,
        momentum: momentum as f32,
        learning_rate: parameters.learning_rate as f32,
        stress_weight: if progress < STRESS_UNTIL { parameters.stress_weight as f32 } else { 0.0 },
        softening: if matches!(parameters.update, Update::Scaled { .. }) { SOFTENING } else { 0.0 },
        limit: LONGEST,
        stretch: Stretch::default(),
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
        grid_precision: if parameters.separation > 0.0 && progress < FINE_FROM {
            Precision::Rough
        } else {
            Precision::Fine
        },
        grid_shift: grid_shift(parameters, iteration, momentum),
        center_attraction: centers.map_or(0.0, |centers| centers.strength as f32),
    }
}

/// Returns the exaggeration of an early iteration, for a map whose points have this mean similarity, Z / N².
///
/// A separated map starts with more than its early exaggeration, which lets a curve that starts crossed pull straight.
/// Data without clusters cannot bear much: its map would shrink to a point, and lose all that the start had given it.
pub fn eased_exaggeration(parameters: &LayoutParameters, iteration: usize, mean_similarity: f64) -> f64 {
    let boost_left = (1.0 - iteration as f64 / (BOOSTED_SHARE * parameters.early_iterations as f64)).max(0.0);
    let boost = parameters.early_exaggeration.clamp(1.0, MOST_BOOST);
    let wanted = parameters.early_exaggeration * boost.powf(boost_left * parameters.separation.min(1.0));
    (MOST_MEAN_SIMILARITY / mean_similarity).max(parameters.exaggeration).min(wanted)
}

/// Returns the iterations that stretch the map.
pub fn stretching(parameters: &LayoutParameters) -> Range<usize> {
    let share = if parameters.separation > 0.0 { STRETCHED_SHARE } else { 0.0 };
    let count = (share * parameters.fade_iterations as f64).ceil() as usize;
    parameters.early_iterations..parameters.early_iterations + count
}

/// On a fixed grid, a tight island that moved one cell an iteration would meet the same error of its own field each
/// time, and could ride that far out of the map. The grid stands still while the map settles.
fn grid_shift(parameters: &LayoutParameters, iteration: usize, momentum: f64) -> [f32; 3] {
    let last = (SETTLE_FROM * parameters.iterations as f64) as usize;
    let period = if momentum > HIGH_MOMENTUM { SHIFT_EVERY } else { 1 };
    let random = Random::new(parameters.seed, Purpose::Grid).fork(iteration.min(last) / period * period);
    [0, 1, 2].map(|axis| random.below(axis, 256) as f32 / 256.0)
}
