//! The inner loops, once for the CPU and once for CUDA, behind one trait.
//!
//! Every operation gives the same bytes for the same arguments on the same kind of device, whatever
//! the number of threads and however the caller cuts the work into batches.

mod backend;
mod cpu;
mod cuda;
mod draws;
mod forces;
mod groups;
mod host;
mod search;

pub(crate) use backend::on_device;
pub use backend::{Backend, shorten_gpu_start, survey};
use bytemuck::Pod;
pub use draws::{Batch, Sample};
pub use forces::*;
pub use groups::Groups;
pub use host::{free_host_memory, process_room, zeroed};
pub use search::*;

use crate::{error::Result, matrix::Matrix};

/// What a device's buffers can hold.
pub trait Element: Pod + Send + Sync {}
impl<T: Pod + Send + Sync> Element for T {}

/// A row-major table in a device's memory.
pub struct Table<D: Device, T: Element = f32> {
    values: D::Buffer<T>,
    pub rows: usize,
    pub width: usize,
}

/// Rows of distances, nearest first, to be turned into probabilities p ∝ exp(−β d²).
#[derive(Clone, Copy)]
pub struct Calibration<'a> {
    pub distances: &'a Matrix<f32>,
    /// Whether `distances` holds d² already.
    pub squared: bool,
    /// What β is solved for, in each row.
    pub perplexity: f32,
}

impl Calibration<'_> {
    const MOST_STEPS: u32 = 48;
    /// In the entropy, and so about the relative error in the perplexity.
    const TOLERANCE: f32 = 1e-4;
    /// Where ties make the perplexity unreachable, β stops here, short of overflow.
    const MOST_LOG_BETA: f32 = 80.0;
}

/// A sparse matrix as compressed rows.
pub struct Sparse {
    pub offsets: Vec<i64>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

impl Sparse {
    /// Zeroed rows with room for `k` entries and the row's `arrivals`.
    fn with_arrivals(k: usize, arrivals: &[u32]) -> Self {
        let mut offsets = zeroed(arrivals.len() + 1);
        for (row, &count) in arrivals.iter().enumerate() {
            offsets[row + 1] = offsets[row] + k as i64 + i64::from(count);
        }
        let entries = offsets[arrivals.len()] as usize;
        Self { offsets, columns: zeroed(entries), values: zeroed(entries) }
    }
}

/// A processor with its memory.
pub trait Device: Sized + Sync {
    type Buffer<T: Element>: Send + Sync;
    /// Scratch memory that `repel` keeps between iterations.
    type Workspace: Default;

    /// Up to this many points, in 2D and in 3D, summing all pairs is faster than the grid.
    const ALL_PAIRS_UP_TO: [usize; 2];
    /// A batch of queries that keeps the device busy: its most rows, and its most multiply-adds.
    const BATCH: (usize, f64);

    /// Whether buffers draw on the host's memory, as they do on the CPU and on a GPU with unified memory.
    fn shares_host_memory(&self) -> bool;

    /// How many more bytes of buffers fit, given what the host can spare.
    fn room(&self, host: usize) -> usize;

    /// A table with every byte set to `byte`.
    fn filled<T: Element>(&self, rows: usize, width: usize, byte: u8) -> Result<Table<Self, T>>;

    /// A table that `fill(first_row, rows)` writes in full, a run of rows at a time, on all cores.
    fn build<T: Element>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Table<Self, T>>;

    /// Shows `take(rows, stride, part)` at least the first `columns` of every row, a run at a time, on all cores.
    /// `split(rows)` is called for each run in order, and gives the part of the destination that the run goes to.
    fn read<T: Element, Part: Send>(
        &self,
        table: &Table<Self, T>,
        columns: usize,
        split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()>;

    /// Improves each query's `nearest` with the candidates that it is routed to.
    fn scan(&self, scan: &Scan<Self>, nearest: &mut Nearest<Self>) -> Result<()>;

    /// The distance from each row of `from` to each row of `to`, in rows padded with zeros to [`LANES`].
    fn distances(&self, from: &Table<Self>, to: &Table<Self>) -> Result<Table<Self>>;

    /// Each row's nearest word in each subspace.
    fn encode(&self, coding: Coding<Self>, rows: &Table<Self>) -> Result<Table<Self, u8>>;

    /// The rows that `codes` stand for.
    fn decode(&self, coding: Coding<Self>, codes: &Table<Self, u8>) -> Result<Table<Self>>;

    /// The mean of each list's rows; zero for an empty list.
    fn means(&self, rows: &Table<Self>, lists: &Lists<Self>) -> Result<Vec<f32>>;

    /// Each row's probabilities. Exact ties get equal shares.
    fn calibrate(&self, calibration: Calibration) -> Result<Table<Self>>;

    /// (P + Pᵀ) / 2. A row holds its own `neighbors` in their order, then the others that name it, by id.
    fn symmetrize(&self, neighbors: &Matrix<u32>, probabilities: &Table<Self>) -> Result<Sparse>;

    /// The `count` packets of [`Edges`] whose offsets are `starts`.
    fn pack(&self, packing: Packing, starts: &Table<Self, u64>, count: usize) -> Result<Table<Self, Packet>>;

    /// Sets each point's `pull` and `stiffness`, with the weights times `strength`.
    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()>;

    /// Adds to those the pull of the `centers` that the point is tied to, as if they were neighbours.
    fn tether(&self, ties: &Ties<Self>, centers: &Table<Self>, strength: f32, points: &mut Points<Self>) -> Result<()>;

    /// Sets each point's `push`, and their `normalizer`.
    fn repel(&self, how: &Repulsion, points: &mut Points<Self>, workspace: &mut Self::Workspace) -> Result<()>;

    /// `attract` and `repel`, which a device may do at once.
    fn attract_and_repel(
        &self,
        (edges, strength): (&Edges<Self>, f32),
        how: &Repulsion,
        points: &mut Points<Self>,
        workspace: &mut Self::Workspace,
    ) -> Result<()> {
        self.attract(edges, strength, points)?;
        self.repel(how, points, workspace)
    }

    /// Adds to the pushes and Z each point's neighbours again, `weight` times.
    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()>;

    /// For each cluster c: Σ s D (m_c − m) / E by axis, then Σ s D E, over all clusters.
    ///
    /// `clusters` has four rows, as wide as `distances`: the three axes of the means m, and the shares s.
    /// D is `distances`, and E the distance between the means.
    fn stress(&self, distances: &Table<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>>;

    /// Sets each point's `drift`.
    fn drift(&self, ties: &Ties<Self>, carry: &Carry, points: &mut Points<Self>) -> Result<()>;

    /// Moves each point by its forces, and returns the box around them all.
    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<Bounds>;

    /// Copies `values` to the device.
    fn upload<T: Element>(&self, values: &[T], width: usize) -> Result<Table<Self, T>> {
        self.build(values.len() / width, width, |first, rows| {
            rows.copy_from_slice(&values[first * width..][..rows.len()]);
        })
    }

    /// Copies a table to the host.
    fn download<T: Element>(&self, table: &Table<Self, T>) -> Result<Vec<T>> {
        let mut values = zeroed(table.rows * table.width);
        let mut rest = host::touched(&mut values);
        let split = |rows| host::take(&mut rest, rows * table.width);
        self.read(table, table.width, split, |run, _, part| part.copy_from_slice(run))?;
        Ok(values)
    }
}
