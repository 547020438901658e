//! What each stage needs of memory, worked out before it is used.

use indicatif::BinaryBytes;

use super::{Context, Stage, layout::most_nodes, prepare::sample_rows};
use crate::{
    device::{Device, LANES, on_device, position_width},
    error::{Result, invalid},
    settings::{GraphSettings, Index, LayoutSettings, QuantizeSettings, RepulsionMethod, Settings, Shape},
};

/// The fewest queries that a search takes at once.
pub const LEAST_BATCH: usize = 256;
/// Symmetrising adds about half as many edges again to real data's graphs, and at most as many.
const EDGES_PER_NEIGHBOR: f64 = 1.6;

/// What a stage will need, before any has run. `None` for one that needs next to nothing.
pub fn need(stage: Stage, shape: Shape, settings: &Settings) -> Option<Need> {
    let (rows, centers) = (shape.rows, settings.quantize.centers);
    let GraphSettings { k, nearest_centers, .. } = settings.graph;
    let edges = (rows as f64 * k as f64 * EDGES_PER_NEIGHBOR) as usize;
    match stage {
        Stage::Prepare => Some(prepare(shape, settings.prepare.pca)),
        Stage::Quantize => Some(quantize(shape, &settings.quantize)),
        Stage::Graph => Some(graph(shape, rows, centers, settings.quantize.code_bytes, &settings.graph)),
        Stage::Weights => Some(weights(rows, k, nearest_centers)),
        Stage::Project => None,
        Stage::Layout => Some(layout(rows, edges, centers, nearest_centers, &settings.layout)),
    }
}

/// The least that a stage can work in.
pub struct Need {
    stage: &'static str,
    /// Bytes of artifacts and bookkeeping, which are on the host whatever the device.
    host: usize,
    /// Bytes of the device's buffers.
    buffers: usize,
    /// The part of `buffers` that is for batches, which grow to use what is spare.
    batches: usize,
    /// Which settings lower the need.
    remedy: &'static str,
}

impl Need {
    /// The same while `bytes` more are held on the host, as decoded vectors are.
    pub fn beside(self, bytes: usize) -> Self {
        Self { host: self.host + bytes, ..self }
    }

    /// The host memory that the stage needs on the CPU.
    pub fn total(&self) -> usize {
        self.host + self.buffers
    }

    /// As [`Self::check`], on the context's own device.
    pub fn check_in(&self, context: &Context) -> Result<()> {
        on_device!(context, |device| self.check(device, context))
    }

    pub fn check<D: Device>(&self, device: &D, context: &Context) -> Result<()> {
        let refuse = |need: usize, free: usize, place: &str, option: &str| {
            let (stage, need, free) = (self.stage, BinaryBytes(need as u64), BinaryBytes(free as u64));
            Err(invalid!("{stage} needs {need} of {place} memory, and {free} is free: {option}, {}", self.remedy))
        };
        let host = self.host + if device.shares_host_memory() { self.buffers } else { 0 };
        let room = device.room(context.memory);
        if host > context.memory {
            refuse(host, context.memory, "host", "allow more with --memory, map fewer rows")
        } else if self.buffers > room {
            refuse(self.buffers, room, "GPU", "allow more with --device-memory, use --device cpu")
        } else {
            Ok(())
        }
    }

    /// The bytes that batches may take, once the need has been checked.
    pub fn spare<D: Device>(&self, device: &D, context: &Context) -> usize {
        device.room(context.memory - self.host) - (self.buffers - self.batches)
    }
}

/// What a query takes on the device while its batch is searched: its results, its probes and their grouping, and a lock.
pub fn query_bytes(k: usize, probes: usize) -> usize {
    8 * k.next_multiple_of(LANES) + 12 * probes.next_multiple_of(LANES) + 48
}

fn vector_bytes(shape: Shape) -> usize {
    4 * shape.dimension.next_multiple_of(LANES)
}

fn prepare(shape: Shape, components: usize) -> Need {
    let sample = if components > 0 { sample_rows(components).min(shape.rows) } else { 0 };
    let host = 8 * shape.dimension * (sample + 28 * components);
    Need { stage: Stage::Prepare.name(), host, buffers: 0, batches: 0, remedy: "or lower input.pca" }
}

pub fn quantize(shape: Shape, settings: &QuantizeSettings) -> Need {
    let centers = settings.centers * vector_bytes(shape);
    Need {
        stage: Stage::Quantize.name(),
        host: 2 * centers + 16 * settings.sample,
        buffers: 3 * centers + settings.sample * (vector_bytes(shape) + query_bytes(1, 0)),
        batches: 0,
        remedy: "or lower quantize.sample",
    }
}

/// For `rows` rows of the graph.
pub fn graph(shape: Shape, rows: usize, centers: usize, code_bytes: usize, settings: &GraphSettings) -> Need {
    let (kept, codes) = match settings.index {
        Index::IvfPq => (settings.k * settings.rerank, (code_bytes + 4) * shape.rows + 256 * vector_bytes(shape)),
        _ => (settings.k, 0),
    };
    let batches = 4 * LEAST_BATCH.min(shape.rows) * (vector_bytes(shape) + query_bytes(kept, centers));
    Need {
        stage: Stage::Graph.name(),
        host: 8 * rows * (settings.k + settings.nearest_centers) + 8 * shape.rows,
        buffers: centers * (vector_bytes(shape) + 8 * LEAST_BATCH) + 4 * shape.rows + codes + batches,
        batches,
        remedy: "or lower graph.k",
    }
}

pub fn weights(rows: usize, k: usize, nearest_centers: usize) -> Need {
    let edges = (rows as f64 * k as f64 * EDGES_PER_NEIGHBOR) as usize;
    Need {
        stage: Stage::Weights.name(),
        host: 8 * (rows * k + edges) + rows * (12 * nearest_centers + 12),
        buffers: rows * (8 * k + 32),
        batches: 0,
        remedy: "or lower graph.k",
    }
}

pub fn layout(rows: usize, edges: usize, centers: usize, nearest_centers: usize, settings: &LayoutSettings) -> Need {
    let dimensions = settings.dimensions;
    let snapshots = settings.iterations.checked_div(settings.snapshot_every).map_or(0, |count| count + 2);
    // Each is held in the order of the rows, and then by axis to be written.
    let snapshot_tables = 2 * snapshots * if settings.snapshot_forces { 3 } else { 1 };
    let position = 4 * position_width(dimensions);
    let grid = if settings.repulsion == RepulsionMethod::Field { 36 * most_nodes(rows, dimensions) } else { 0 };
    Need {
        stage: Stage::Layout.name(),
        host: 8 * edges + rows * (8 * nearest_centers + (2 + snapshot_tables) * position + 24) + 4 * centers * centers,
        buffers: 6 * edges + rows * (6 * position + 8 * nearest_centers + 40) + 4 * centers * centers + grid,
        batches: 0,
        remedy: if snapshots > 0 { "or raise layout.snapshot_every" } else { "or lower graph.k or quantize.centers" },
    }
}

/// For `sample` rows with `depth` exact neighbours each, of which `paired` are compared with each other.
pub fn evaluate(shape: Shape, sample: usize, paired: usize, depth: usize, dimensions: usize) -> Need {
    let batches = 4 * LEAST_BATCH.min(shape.rows) * (vector_bytes(shape) + query_bytes(depth, 0));
    let forces = 20 * position_width(dimensions) * shape.rows + 36 * most_nodes(shape.rows, dimensions);
    let pairs = paired * (vector_bytes(shape) + 4 * LEAST_BATCH) + 8 * sample * depth;
    Need {
        stage: "evaluate",
        host: 32 * (shape.rows + sample * depth),
        // The forces are summed once the search is over.
        buffers: pairs + batches.max(forces),
        batches: batches.max(forces),
        remedy: "or lower evaluate.sample",
    }
}

/// For `rows` new rows, `batch` at a time.
pub fn place(shape: Shape, rows: usize, batch: usize, centers: usize, k: usize) -> Need {
    let batches = 4 * LEAST_BATCH.min(shape.rows) * (vector_bytes(shape) + query_bytes(k, centers));
    Need {
        stage: "place",
        host: 8 * shape.rows + 16 * (rows + batch * k),
        buffers: centers * (vector_bytes(shape) + 8 * LEAST_BATCH) + 4 * shape.rows + 8 * batch * k + batches,
        batches,
        remedy: "or lower place.k",
    }
}
