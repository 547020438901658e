//! Stage 1: k-means on a sample.

use std::collections::BinaryHeap;

use super::{
    Context, codebook, memory,
    source::{Source, unpadded},
};
use crate::{
    artifact::{Centers, Preparation, Space},
    device::{Device, Groups, InvertedLists, Scan},
    error::Result,
    input::Vectors,
    random::{Purpose, Random},
    settings::QuantizeSettings,
};

/// A cluster this many times the mean size is split, at the cost of the smallest.
const GIANT: usize = 4;

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    preparation: Option<&Preparation>,
    settings: &QuantizeSettings,
) -> Result<Centers> {
    let shape = vectors.shape();
    memory::quantize(shape, settings).check(device, context)?;
    let space = Space::fit(vectors, settings.space.metric, preparation)?;
    let source = Source { vectors, space: &space };
    let (width, random) = (source.width(), |purpose| Random::new(settings.seed, purpose));

    let rows = random(Purpose::Sample).sample(settings.sample, shape.rows);
    let sample = source.load(device, rows.len(), |index| rows[index] as usize)?;
    let first = random(Purpose::FirstCenters).sample(settings.centers, rows.len());
    let mut centers = source.load(device, first.len(), |center| rows[first[center] as usize] as usize)?;

    let (mut means, mut shares, mut variances) = (Vec::new(), Vec::new(), Vec::new());
    for round in 1..=settings.rounds {
        let (nearest, squares) = Scan::all(&sample, 0..rows.len(), &centers).nearest(device, 1)?.read(device, 1)?;
        let clusters = Groups::new(rows.len(), settings.centers, |index| [nearest[index]]);
        means = device.means(&sample, &InvertedLists::new(device, &clusters)?)?;
        shares = clusters.iter().map(|members| members.len() as f32 / rows.len() as f32).collect();
        let variance = |members: &[u32]| {
            members.iter().fold(0.0, |mean, &index| mean + squares[index as usize] / members.len() as f32)
        };
        variances = clusters.iter().map(variance).collect();
        // A new center needs a round to gather its members.
        if round < settings.rounds {
            for (center, index) in reseeds(&clusters, &squares, random(Purpose::Reseed).fork(round)) {
                source.fill(|index| rows[index] as usize, index, &mut means[center * width..][..width]);
            }
            centers = device.upload(&means, width)?;
        }
        context.monitor.advance(round, settings.rounds);
    }
    drop(sample);
    let vectors = unpadded(means, width, space.offset.len());
    let codebook =
        (settings.code_bytes > 0).then(|| codebook::train(device, source, &vectors, settings)).transpose()?;
    Ok(Centers { vectors, shares: shares.into(), variances: variances.into(), space, codebook })
}

/// Centers to move, each onto a sampled row of one of the largest clusters.
///
/// Those with at most one member always move, and the next smallest do while there are giants.
/// `squares` tells which rows lie on their center: a cluster of copies cannot be split.
fn reseeds(clusters: &Groups, squares: &[f32], random: Random) -> Vec<(usize, usize)> {
    let members: Vec<&[u32]> = clusters.iter().collect();
    let mean = squares.len().div_ceil(members.len());
    let off_center =
        |center: usize| members[center].iter().map(|&index| index as usize).filter(|&index| squares[index] > 0.0);
    let mut largest: BinaryHeap<_> = (0..members.len()).map(|center| (off_center(center).count(), center)).collect();
    let mut smallest: Vec<usize> = (0..members.len()).collect();
    smallest.sort_by_key(|&center| members[center].len());

    let mut moves = Vec::new();
    for center in smallest {
        let (size, (giant_size, giant)) =
            (members[center].len(), largest.pop().expect("one is pushed for each popped"));
        let worthwhile = if size <= 1 { giant_size > 2 * size } else { giant_size > GIANT * mean && size < mean / 2 };
        if !worthwhile {
            break;
        }
        moves.extend(off_center(giant).nth(random.below(center, giant_size)).map(|index| (center, index)));
        largest.push((giant_size * 2 / 3, giant));
    }
    moves
}
