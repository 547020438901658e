//! How the forces and the step change as the iterations pass.

use crate::{
    device::Step,
    random::{Purpose, Random},
    settings::{LayoutSettings, Optimizer},
};

/// Keeps a point with no pull from taking an endless step.
const SOFTENING: f32 = 0.01;
/// The longest step; under SGD, the longest gradient.
const LONGEST: f32 = 5.0;
/// The carry ends after this share of the iterations, and leaves the rest to the neighbours.
const CARRY_UNTIL: f64 = 0.8;
/// From this share of the iterations on, the momentum is at most this.
const SETTLE: (f64, f64) = (0.95, 0.8);

/// The grid moves this often. Each move turns its small errors into a kick, so it should be seldom.
const SHIFT_EVERY: usize = 10;

/// One iteration.
pub struct Phase {
    pub step: Step,
    /// The factors on the pulls of neighbours and of centers.
    pub neighbor_pull: f32,
    pub center_pull: f32,
    /// Where the grid's nodes lie, in cells.
    pub grid_shift: [f32; 3],
}

/// Exaggeration gathers the clusters and fades; high momentum then lets the map expand, and low momentum settles it.
pub fn phase(settings: &LayoutSettings, iteration: usize) -> Phase {
    let progress = iteration as f64 / settings.iterations.max(1) as f64;
    let (fade, momentum) = match iteration.checked_sub(settings.early_iterations) {
        None => (0.0, settings.early_momentum),
        Some(since) if since < settings.fade_iterations => {
            (since as f64 / settings.fade_iterations as f64, settings.momentum)
        }
        Some(_) => (1.0, settings.momentum),
    };
    let momentum = if progress < SETTLE.0 { momentum } else { momentum.min(SETTLE.1) };
    let mut step = Step {
        exaggeration: (settings.early_exaggeration.powf(1.0 - fade) * settings.exaggeration.powf(fade)) as f32,
        momentum: momentum as f32,
        learning_rate: settings.step as f32,
        stress_weight: if progress < CARRY_UNTIL { settings.anchor_carry as f32 } else { 0.0 },
        softening: if settings.optimizer == Optimizer::Scaled { SOFTENING } else { 0.0 },
        limit: LONGEST,
    };
    if settings.optimizer == Optimizer::Sgd {
        let rate = step.learning_rate * (1.0 - 0.9 * progress as f32);
        step = Step { momentum: 0.0, learning_rate: rate, limit: LONGEST * rate, ..step };
    }
    let late = iteration + settings.late_iterations >= settings.iterations;
    let tethered = settings.center_pull_iterations == 0 || iteration < settings.center_pull_iterations;
    Phase {
        step,
        neighbor_pull: settings.neighbor_pull as f32 * if late && settings.late_iterations > 0 { 2.0 } else { 1.0 },
        grid_shift: grid_shift(settings, iteration),
        center_pull: if tethered { settings.center_pull as f32 } else { 0.0 },
    }
}

/// On a fixed grid, a tight island that moved one cell an iteration would meet the same error of its own field each
/// time, and could ride that far out of the map. The grid stands still while the map settles.
fn grid_shift(settings: &LayoutSettings, iteration: usize) -> [f32; 3] {
    let last = (SETTLE.0 * settings.iterations as f64) as usize;
    let random = Random::new(settings.seed, Purpose::Grid).fork(iteration.min(last) / SHIFT_EVERY);
    [0, 1, 2].map(|axis| random.below(axis, 256) as f32 / 256.0)
}
