//! The layout's forces against sums in f64, and against the slope of the loss.

use super::*;
use crate::{
    device::{
        Bounds, CenterWeight, Device, DeviceMemory, MiniBatch, NegativeSample, Points, RepulsionPlan, Step, Stretch,
        position_width,
    },
    stage::tsne::{GridPlanner, Order, Precision, phase},
};

on_each_device!(
    all_pairs_match_exact_sums,
    the_field_matches_exact_sums,
    no_island_can_ride_the_grid,
    the_gradient_is_the_slope_of_the_loss,
    samples_and_neighbors_repel_as_defined,
    centers_pull_like_neighbors,
    gains_and_batches_follow_their_rules,
    a_step_follows_its_formula
);

/// Clusters on a map, as a device holds them.
fn positions(count: usize, dimensions: usize, size: f32) -> Matrix<f32> {
    let (points, width) = (blobs(count, dimensions, 7, 3.0), position_width(dimensions));
    let value = |at: usize| points.row(at / width).get(at % width).map_or(0.0, |value| value * size);
    Matrix::new((0..count * width).map(value).collect::<Vec<_>>(), width)
}

/// u and q between two points.
fn similarity(a: &[f32], b: &[f32], tail: f64) -> (f64, f64) {
    let u = 1.0 / (1.0 + distance(a, b).powi(2) / tail);
    (u, if tail == 1.0 { u } else { u.powf(tail) })
}

/// The relative errors of the pushes and of Z, by the field, or else in the mean over the `ways`.
fn repulsion_errors<D: Device>(
    device: &D,
    positions: &Matrix<f32>,
    dimensions: usize,
    tail: f64,
    ways: Vec<RepulsionPlan>,
) -> Result<(f64, f64)> {
    let (count, width) = (positions.rows(), positions.width());
    let (mut pushes, mut normalizer) = (vec![0.0; count * width], 0.0);
    for (point, other) in
        (0..count).flat_map(|point| (0..count).map(move |other| (point, other))).filter(|(a, b)| a != b)
    {
        let (u, q) = similarity(positions.row(point), positions.row(other), tail);
        (0..width).for_each(|axis| {
            pushes[point * width + axis] += q * u * f64::from(positions.row(point)[axis] - positions.row(other)[axis])
        });
        normalizer += q;
    }
    let pushes: Vec<f32> = pushes.into_iter().map(|push| push as f32).collect();

    let mut planner = GridPlanner::new(count, dimensions, tail);
    let field =
        [RepulsionPlan::Field(planner.grid(&Bounds::of(positions.values(), width), [0.0, 0.4, 0.9], Precision::Fine))];
    let ways = if ways.is_empty() { &field[..] } else { &ways };
    let (mut points, mut workspace) =
        (Points::new(device, positions.values(), dimensions, tail as f32)?, D::Workspace::default());
    let (mut found, mut found_normalizer) = (vec![0.0; pushes.len()], 0.0);
    for how in ways {
        // The second time shows that nothing is left over from the first.
        (0..2).try_for_each(|_| device.repel(how, &mut points, &mut workspace))?;
        found
            .iter_mut()
            .zip(device.download(&points.repulsion)?)
            .for_each(|(sum, push)| *sum += push / ways.len() as f32);
        found_normalizer +=
            device.download(&points.normalizer)?[0] as f64 / points.normalizer_unit() / ways.len() as f64;
    }
    Ok((
        distance(&found, &pushes) / distance(&pushes, &vec![0.0; pushes.len()]),
        (found_normalizer / normalizer - 1.0).abs(),
    ))
}

fn all_pairs_match_exact_sums(context: &Context) {
    for (count, dimensions, tail) in [(2, 2, 1.0), (17, 3, 1.0), (300, 2, 0.5), (301, 3, 2.0)] {
        let positions = positions(count, dimensions, 2.0);
        let errors = on_device!(context, |device| repulsion_errors(
            device,
            &positions,
            dimensions,
            tail,
            vec![RepulsionPlan::AllPairs]
        ))
        .unwrap();
        assert!(errors.0 < 1e-4 && errors.1 < 1e-4, "{count} points in {dimensions}D: {errors:?}");
    }
}

fn the_field_matches_exact_sums(context: &Context) {
    // From a speck to a map of the usual density, where much of the force comes from within a cell or two.
    let cases = [
        (2, 0.1, 1.0, 0.02),
        (2, 1.0, 1.0, 0.01),
        (2, 2.5, 1.0, 0.05),
        (2, 2.5, 0.5, 0.05),
        (2, 2.0, 2.0, 0.05),
        (3, 0.3, 1.0, 0.02),
        (3, 2.0, 1.0, 0.05),
    ];
    for (dimensions, size, tail, bound) in cases {
        let positions = positions(2100, dimensions, size);
        let errors =
            on_device!(context, |device| repulsion_errors(device, &positions, dimensions, tail, vec![])).unwrap();
        assert!(errors.0 < bound && errors.1 < 0.01, "{dimensions}D, size {size}, tail {tail}: {errors:?}");
    }
}

/// An island that moves one cell an iteration stands still against a fixed grid, and so keeps one error in its own
/// push.
fn no_island_can_ride_the_grid(context: &Context) {
    let settings = LayoutSettings::default().resolve(2, 2, 0).unwrap();
    let shifts = Vec::from_iter((0..settings.iterations).map(|iteration| phase(&settings, iteration, 1.0).grid_shift));
    let pushes = on_device!(context, |device| own_pushes(device, &mut GridPlanner::new(2, 2, 1.0), &shifts)).unwrap();
    let worst = pushes.iter().fold(0.0, |worst, push| push.abs().max(worst));
    let mean = pushes.iter().sum::<f32>() / pushes.len() as f32;
    assert!(mean.abs() < 0.25 * worst, "{mean} on average, and at worst {worst}");
}

/// Along x, on a point that is far from any other, for each shift of the grid.
fn own_pushes<D: Device>(device: &D, planner: &mut GridPlanner, shifts: &[[f32; 3]]) -> Result<Vec<f32>> {
    let positions = [0.2, 0.0, 0.0, 100.0];
    let (mut points, mut workspace) = (Points::new(device, &positions, 2, 1.0)?, D::Workspace::default());
    let push = |&shift: &[f32; 3]| {
        let grid = planner.grid(&Bounds::of(&positions, 2), shift, Precision::Fine);
        device.repel(&RepulsionPlan::Field(grid), &mut points, &mut workspace)?;
        Ok(device.download(&points.repulsion)?[0])
    };
    shifts.iter().map(push).collect()
}

/// The points with their pulls and pushes.
fn forces<D: Device>(
    device: &D,
    weights: &Weights,
    positions: &Matrix<f32>,
    dimensions: usize,
    tail: f64,
) -> Result<Points<D>> {
    let edges =
        Order::unchanged(positions.rows()).edges(device, &weights.offsets, &weights.neighbors, &weights.weights)?;
    let mut points = Points::new(device, positions.values(), dimensions, tail as f32)?;
    device.attract(&edges, 1.0, &mut points)?;
    device.repel(&RepulsionPlan::AllPairs, &mut points, &mut D::Workspace::default())?;
    Ok(points)
}

/// N / 4 times the KL divergence, less a constant: (N ln Z − Σ w ln q) / 4.
fn loss(weights: &Weights, positions: &Matrix<f32>, tail: f64) -> f64 {
    let (count, q) = (positions.rows(), |a, b| similarity(positions.row(a), positions.row(b), tail).1);
    let normalizer: f64 = (0..count).map(|a| (0..a).map(|b| 2.0 * q(a, b)).sum::<f64>()).sum();
    let edges = (0..count).flat_map(|row| {
        (weights.offsets[row] as usize..weights.offsets[row + 1] as usize).map(move |edge| (row, edge))
    });
    let attraction: f64 =
        edges.map(|(row, edge)| f64::from(weights.weights[edge]) * q(row, weights.neighbors[edge] as usize).ln()).sum();
    (count as f64 * normalizer.ln() - attraction) / 4.0
}

fn the_gradient_is_the_slope_of_the_loss(context: &Context) {
    const COUNT: usize = 600;
    let weights = Job::new(&super::weights::with_a_hub(COUNT), |_| ()).weights(context);
    assert!(weights.offsets[COUNT] - weights.offsets[COUNT - 1] > 550);
    for (dimensions, tail) in [(2, 1.0), (3, 1.0), (2, 0.6)] {
        let positions = positions(COUNT, dimensions, 0.5);
        let (pull, push, normalizer) =
            on_device!(context, |device| forces(device, &weights, &positions, dimensions, tail).and_then(|points| {
                let normalizer = device.download(&points.normalizer)?[0] as f64 / points.normalizer_unit();
                Ok((device.download(&points.attraction)?, device.download(&points.repulsion)?, normalizer))
            }))
            .unwrap();
        for at in [0, 311, COUNT - 1]
            .into_iter()
            .flat_map(|point| (0..dimensions).map(move |axis| point * position_width(dimensions) + axis))
        {
            let moved = |by: f32| {
                let mut values = positions.values().to_vec();
                values[at] += by;
                loss(&weights, &Matrix::new(values, positions.width()), tail)
            };
            let slope = (moved(0.004) - moved(-0.004)) / 0.008;
            let gradient = f64::from(pull[at]) - COUNT as f64 / normalizer * f64::from(push[at]);
            assert!(
                (gradient - slope).abs() < 5e-4 + 5e-3 * slope.abs(),
                "{dimensions}D, tail {tail}, value {at}: {gradient}, not {slope}"
            );
        }
    }
}

fn a_step_follows_its_formula(context: &Context) {
    let weights = Job::new(&blobs(300, 5, 3, 2.0), |_| ()).weights(context);
    on_device!(context, |device| [2, 3]
        .into_iter()
        .try_for_each(|dimensions| check_step(device, &weights, dimensions)))
    .unwrap();
}

fn check_step<D: Device>(device: &D, weights: &Weights, dimensions: usize) -> Result<()> {
    let (start, width) = (positions(300, dimensions, 1.0), position_width(dimensions));
    let mut points = forces(device, weights, &start, dimensions, 1.0)?;
    let (velocities, drifts) = (positions(300, dimensions, 0.3), positions(300, dimensions, -2.0));
    (points.velocities, points.stress_gradient) =
        (device.upload(velocities.values(), width)?, device.upload(drifts.values(), width)?);
    let (pull, push) = (device.download(&points.attraction)?, device.download(&points.repulsion)?);
    let repulsion = (300.0 * points.normalizer_unit() / device.download(&points.normalizer)?[0] as f64) as f32 / 2.0;
    let stretch = Stretch { center: [0.5, -1.0, 0.0, 0.0], rate: 0.1, reach: 2.0 };
    let (exaggeration, momentum, learning_rate) = (2.0, 0.7, 1.5);
    let step = Step { exaggeration, momentum, learning_rate, stress_weight: 0.1, softening: 0.02, limit: 3.0, stretch };
    device.step(&step, &mut points)?;
    let bounds = device.bounds(&points)?;
    let end = Matrix::new(device.download(&points.positions)?, width);

    let (mut braked, mut beyond_reach) = (0, 0);
    for point in 0..300 {
        let edge = |edge: i64| {
            f64::from(weights.weights[edge as usize])
                * similarity(start.row(point), start.row(weights.neighbors[edge as usize] as usize), 1.0).0
        };
        let stiffness = (weights.offsets[point]..weights.offsets[point + 1]).map(edge).sum::<f64>() as f32;
        let gradient = |at: usize| pull[at] - repulsion * push[at] + 0.1 * stiffness * drifts.values()[at];
        let velocity: Vec<f32> = (point * width..)
            .take(width)
            .map(|at| 0.7 * velocities.values()[at] - 1.5 * gradient(at) / (stiffness + repulsion.max(0.02)))
            .collect();
        let brake = (3.0 / distance(&velocity, &[0.0; 4]) as f32).min(1.0);
        braked += usize::from(brake < 1.0);
        let moved: Vec<f32> =
            start.row(point).iter().zip(velocity).map(|(position, velocity)| position + brake * velocity).collect();
        let slowing = (2.0 / distance(&moved, &stretch.center) as f32).min(1.0);
        beyond_reach += usize::from(slowing < 1.0);
        let expected: Vec<f32> =
            moved.iter().zip(stretch.center).map(|(moved, center)| moved + 0.1 * slowing * (moved - center)).collect();
        assert!(distance(end.row(point), &expected) < 0.02, "point {point}: {:?}, not {expected:?}", end.row(point));
    }
    assert!([braked, beyond_reach].iter().all(|count| (1..300).contains(count)));
    for axis in 0..dimensions {
        let values = || end.values()[axis..].iter().step_by(width).copied();
        assert_eq!(
            (values().reduce(f32::min), values().reduce(f32::max)),
            (Some(bounds.low[axis]), Some(bounds.high[axis]))
        );
    }

    let mut spoiled = pull;
    spoiled[77 * width] = f32::NAN;
    points.attraction = device.upload(&spoiled, width)?;
    device.step(&step, &mut points)?;
    assert!(!device.bounds(&points)?.extent(0).is_finite());
    Ok(())
}

fn samples_and_neighbors_repel_as_defined(context: &Context) {
    let weights = Job::new(&blobs(300, 5, 3, 2.0), |_| ()).weights(context);
    for (dimensions, tail) in [(2, 1.0), (3, 0.5)] {
        let positions = positions(300, dimensions, 0.3);
        let errors = |size, keys: u32| {
            let ways =
                Vec::from_iter((0..keys).map(|key| RepulsionPlan::Sampled(NegativeSample::new(300, size, key << 20))));
            on_device!(context, |device| repulsion_errors(device, &positions, dimensions, tail, ways)).unwrap()
        };
        // A sample has no bias, so the error of a mean falls as the root of their number. One of all points is exact.
        let (one, many, all) = (errors(37, 1), errors(37, 100), errors(1000, 1));
        assert!((7.0..14.0).contains(&(one.0 / many.0)) && one.1 < 0.03 && many.1 < 0.003, "{one:?} {many:?}");
        assert!(all.0 < 1e-4 && all.1 < 1e-4, "{all:?}");
        on_device!(context, |device| check_neighbor_repulsion(device, &weights, &positions, dimensions, tail)).unwrap();
    }
}

fn check_neighbor_repulsion<D: Device>(
    device: &D,
    weights: &Weights,
    positions: &Matrix<f32>,
    dimensions: usize,
    tail: f64,
) -> Result<()> {
    let (mut points, width) = (forces(device, weights, positions, dimensions, tail)?, positions.width());
    let (mut pushes, mut normalizer) =
        (device.download(&points.repulsion)?, device.download(&points.normalizer)?[0] as f64);
    for point in 0..300 {
        for &other in &weights.neighbors[weights.offsets[point] as usize..weights.offsets[point + 1] as usize] {
            let (own, other) = (positions.row(point), positions.row(other as usize));
            let (u, q) = similarity(own, other, tail);
            (0..width)
                .for_each(|axis| pushes[point * width + axis] += 2.5 * (q * u) as f32 * (own[axis] - other[axis]));
            normalizer += 2.5 * q * points.normalizer_unit();
        }
    }
    let edges = Order::unchanged(300).edges(device, &weights.offsets, &weights.neighbors, &weights.weights)?;
    device.repel_neighbors(&edges, 2.5, &mut points)?;
    assert!(distance(&device.download(&points.repulsion)?, &pushes) < 0.01);
    assert!((device.download(&points.normalizer)?[0] as f64 / normalizer - 1.0).abs() < 1e-4);
    Ok(())
}

fn centers_pull_like_neighbors(context: &Context) {
    on_device!(context, |device| check_tether(device)).unwrap();
}

fn check_tether<D: Device>(device: &D) -> Result<()> {
    let mut points = Points::new(device, &[0.0, 0.0, 3.0, 1.0], 2, 1.0)?;
    let ties = [(0, 0.5), (1, 0.25), (1, 1.0), (0, 0.0)].map(|(center, weight)| CenterWeight { center, weight });
    device.attract_to_centers(
        &device.upload(&ties, 2)?,
        &device.upload(&[1.0, 0.0, 0.0, 1.0], 2)?,
        2.0,
        &mut points,
    )?;
    assert!(distance(&device.download(&points.attraction)?, &[-0.5, -0.25, 0.6, 0.0]) < 1e-6);
    assert!(distance(&device.download(&points.stiffness)?, &[0.75, 0.2]) < 1e-6);
    Ok(())
}

fn gains_and_batches_follow_their_rules(context: &Context) {
    on_device!(context, |device| check_gains(device)).unwrap();
}

fn check_gains<D: Device>(device: &D) -> Result<()> {
    let every = |vector: [f32; 2]| device.upload(&vector.repeat(25_601), 2);
    let mut points = Points::new(device, &[0.0; 2].repeat(25_601), 2, 1.0)?;
    (points.attraction, points.velocities, points.gains) =
        (every([1.0, 1.0])?, every([-1.0, 1.0])?, every([2.0, 2.0])?);
    points.batch = MiniBatch { key: 7, index: 3, count: 16 };
    device.step(
        &Step {
            exaggeration: 2.0,
            momentum: 0.5,
            learning_rate: 0.1,
            stress_weight: 0.0,
            softening: 0.0,
            limit: 5.0,
            stretch: Stretch::default(),
        },
        &mut points,
    )?;
    let (positions, gains) = (device.download(&points.positions)?, device.download(&points.gains)?);
    for (point, (position, gain)) in positions.chunks(2).zip(gains.chunks(2)).enumerate() {
        let expected = if points.batch.holds(point) { [-0.94, 0.178, 2.2, 1.61] } else { [0.0, 0.0, 2.0, 2.0] };
        assert!(distance(&[position, gain].concat(), &expected) < 1e-5, "point {point}: {position:?} {gain:?}");
    }
    assert!((1120..2080).contains(&(0..25_601).filter(|&point| points.batch.holds(point)).count()));
    Ok(())
}
