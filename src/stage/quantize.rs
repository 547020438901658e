//! Stage 1: k-means on a sample. Its centers are both the centroids of the search's inverted lists and the map's
//! anchors.

use std::collections::BinaryHeap;

use serde::Serialize;

use super::{
    Context, Description, Need, Operands, Setup, UserInput,
    codebook::{self, CodeParameters},
    description::Stage,
    memory::{query_bytes, vector_bytes},
    prepare::SpaceParameters,
    rows::{RowsInSpace, unpadded},
};
use crate::{
    artifact::{Artifact, Centers, Kind, Preparation, Space},
    device::{Device, Groups, InvertedLists, Scan},
    error::{Result, bad_setting, invalid},
    random::{Purpose, Random},
    schema::{at_most, refuse_idle, table},
    vectors::Vectors,
};

table! {
    /// Clusters the input by k-means. The centers are the search's inverted lists and the map's anchors.
    QuantizeSettings {
        /// How many centers to find, which faiss calls nlist. Default: 4√rows up to 1,024, or 1.5√rows where that is
        /// more.
        centers: usize, in 1.., as Common;
        /// How many rows to train on. Default: a quarter of the rows, within 16 to 64 for each center.
        sample: usize, in 1..;
        /// How many rounds of k-means to run.
        rounds: usize = 4, in 1..=1000;
        /// The bytes of a row's product-quantised code, which `graph.index = "ivf_pq"` needs. Default: a quarter of
        /// the dimension under that index, and else 0, which trains no codebook.
        code_bytes: usize;
        /// How many bits of each of those bytes are used.
        code_bits: usize = 8, in 1..=8;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct QuantizeParameters {
    pub centers: usize,
    pub sample: usize,
    pub rounds: usize,
    #[serde(flatten)]
    pub codes: Option<CodeParameters>,
    pub space: SpaceParameters,
    pub seed: u64,
}

impl Stage for QuantizeParameters {
    const DESCRIPTION: &Description = &Description {
        inputs: &[UserInput::Vectors],
        reads: &[Kind::Preparation],
        command: Some("Stage 1: cluster the vectors into centers, by k-means"),
        further_keys: &["seed", "graph.index"],
        ..Description::new("quantize", 2, Kind::Centers)
    };
    type Settings = QuantizeSettings;

    fn resolve(settings: &QuantizeSettings, setup: &mut Setup) -> Result<Self> {
        let rows = setup.shape.rows;
        if rows < 2 {
            return Err(invalid!("a map needs at least 2 rows, and the input has {rows}"));
        }
        // faiss advises 4√rows to 16√rows lists. The cost of the anchors grows as their square, so large inputs get
        // fewer.
        let root = (rows as f64).sqrt();
        let usual = ((4.0 * root).min(1024.0).max(1.5 * root) as usize).min(rows.div_ceil(4).max(2));
        let centers =
            at_most("quantize.centers", settings.centers, usual.min(settings.sample.unwrap_or(rows)), rows, "rows")?;
        let sample =
            at_most("quantize.sample", settings.sample, (rows / 4).clamp(16 * centers, 64 * centers), rows, "rows")?;
        if sample < centers {
            return Err(bad_setting!(
                "quantize.sample",
                "is {sample}, too few for {centers} centers: raise it to at least {centers}"
            ));
        }
        let dimension = setup.space.preparation.components.unwrap_or(setup.shape.dimension);
        let usual = if setup.wants_codebook { dimension.div_ceil(4) } else { 0 };
        let code_bytes = at_most("quantize.code_bytes", settings.code_bytes, usual, dimension, "dimensions")?;
        refuse_idle("quantize.code_bits", &settings.code_bits, code_bytes > 0, "while quantize.code_bytes is 0")?;
        (setup.centers, setup.code_bytes) = (centers, code_bytes);
        let codes = (code_bytes > 0).then(|| CodeParameters { code_bytes, code_bits: settings.code_bits() });
        Ok(Self { centers, sample, rounds: settings.rounds(), codes, space: setup.space.clone(), seed: setup.seed })
    }

    fn need(&self, setup: &Setup) -> Need {
        let centers = self.centers * vector_bytes(setup.shape);
        Need {
            task: "quantize",
            host: 2 * centers + 16 * self.sample,
            releasable: 0,
            buffers: 3 * centers + self.sample * (vector_bytes(setup.shape) + query_bytes(1, 0)),
            batches: 0,
            remedy: "lower quantize.sample",
        }
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        k_means(device, context, operands.vectors(), operands.find(), self).map(Artifact::from)
    }
}

/// A cluster this many times the mean size is split, at the cost of the smallest.
const GIANT: usize = 4;

fn k_means<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    preparation: Option<&Preparation>,
    parameters: &QuantizeParameters,
) -> Result<Centers> {
    let shape = vectors.shape();
    let space = Space::fit(vectors, parameters.space.metric, preparation)?;
    let source = RowsInSpace { vectors, space: &space };
    let (width, random) = (source.width(), |purpose| Random::new(parameters.seed, purpose));

    let rows = random(Purpose::Sample).sample(parameters.sample, shape.rows);
    let sample = source.load(device, rows.len(), |index| rows[index] as usize)?;
    let first = random(Purpose::FirstCenters).sample(parameters.centers, rows.len());
    let mut centers = source.load(device, first.len(), |center| rows[first[center] as usize] as usize)?;

    let (mut means, mut shares, mut variances) = (Vec::new(), Vec::new(), Vec::new());
    for round in 1..=parameters.rounds {
        let (nearest, squares) = Scan::all(&sample, 0..rows.len(), &centers).nearest(device, 1)?.read(device, 1)?;
        let clusters = Groups::new(rows.len(), parameters.centers, |index| [nearest[index]]);
        means = device.means(&sample, &InvertedLists::new(device, &clusters)?)?;
        shares = clusters.iter().map(|members| members.len() as f32 / rows.len() as f32).collect();
        let variance = |members: &[u32]| {
            members.iter().fold(0.0, |mean, &index| mean + squares[index as usize] / members.len() as f32)
        };
        variances = clusters.iter().map(variance).collect();
        // A new center needs a round to gather its members.
        if round < parameters.rounds {
            for (center, index) in reseeds(&clusters, &squares, random(Purpose::Reseed).fork(round)) {
                source.fill(|index| rows[index] as usize, index, &mut means[center * width..][..width]);
            }
            centers = device.upload(&means, width)?;
        }
        context.monitor.advance(round, parameters.rounds)?;
    }
    drop(sample);
    let vectors = unpadded(means, width, space.offset.len());
    let codebook =
        parameters.codes.map(|codes| codebook::train(device, source, &vectors, codes, parameters.seed)).transpose()?;
    Ok(Centers { vectors, shares: shares.into(), variances: variances.into(), space, codebook })
}

/// Returns the centers to move, each onto a sampled row of one of the largest clusters.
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
