//! The operations on an NVIDIA GPU, through the driver alone. Each file launches its twin in `kernels/`.
//!
//! All work goes to one stream, so it runs in the order it was given, and only reading a result waits.

mod api;
mod attract;
mod calibrate;
mod carry;
mod codes;
mod distances;
mod driver;
mod field;
mod launch;
mod means;
mod memory;
mod neighbors;
mod pack;
mod points;
mod pyramid;
mod route;
mod sampled;
mod scan;
mod step;
mod symmetrize;
mod tether;
mod transfer;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use driver::{Attribute, Context};
pub use driver::{Gpu, driver, gpu_count, gpus};
use launch::{Kernels, Launch, WATCHED_WORK};
use memory::{Allocation, Memory};
use transfer::Staging;

use super::*;

/// Larger ranges of a sparse matrix are no faster.
const MOST_RANGE_BYTES: usize = 1 << 30;

pub struct Cuda {
    pub name: String,
    multiprocessors: usize,
    /// The most multiply-adds that a multiprocessor may do in one launch.
    launch_work: f64,
    /// Whether its memory is the host's.
    is_integrated: bool,
    kernels: Kernels,
    staging: Mutex<Staging>,
    memory: Arc<Memory>,
    context: Arc<Context>,
}

impl Cuda {
    pub fn open(ordinal: usize, budget: Option<usize>) -> Result<Self> {
        let context = Context::open(ordinal)?;
        Ok(Self {
            name: context.name()?,
            multiprocessors: context.attribute(Attribute::Multiprocessors)? as usize,
            launch_work: if context.attribute(Attribute::HasWatchdog)? != 0 { WATCHED_WORK } else { f64::INFINITY },
            is_integrated: context.attribute(Attribute::IsIntegrated)? != 0,
            kernels: Kernels::load(&context)?,
            staging: Mutex::new(Staging::new(&context)?),
            memory: Arc::new(Memory::new(&context, budget)?),
            context,
        })
    }

    /// With room for `bytes` of buffers, whatever the driver takes.
    #[cfg(test)]
    pub fn with_room(bytes: usize) -> Result<Self> {
        let mut cuda = Self::open(0, None)?;
        Arc::get_mut(&mut cuda.memory).expect("nothing is allocated yet").budget = bytes;
        Ok(cuda)
    }

    /// As if a watchdog allowed a multiprocessor only so much `work` in a launch.
    #[cfg(test)]
    pub fn with_watchdog(work: f64) -> Result<Self> {
        Ok(Self { launch_work: work, ..Self::open(0, None)? })
    }

    #[cfg(test)]
    pub fn architecture(&self) -> String {
        let (major, minor) = self.context.capability().unwrap();
        format!("sm_{major}{minor}")
    }

    /// Lets the calling thread use this GPU.
    pub fn enter(&self) -> Result<()> {
        self.context.enter()
    }

    pub fn peak_memory(&self) -> usize {
        self.memory.peak()
    }

    /// Cuts a sparse matrix's rows into ranges that fit the room left, at 8 bytes an entry and 12 a row.
    fn row_ranges(&self, offsets: &[i64]) -> Vec<Range<usize>> {
        let (room, mut ranges, mut first) =
            (self.memory.room().min(MOST_RANGE_BYTES).saturating_sub(16), Vec::new(), 0);
        let shortest = offsets.windows(2).map(|ends| ends[1] - ends[0]).min().unwrap_or(1).max(1) as usize;
        let most_entries = (room / (8 + 12usize.div_ceil(shortest))) as i64;
        while first + 1 < offsets.len() {
            let count = offsets[first + 1..].partition_point(|end| end - offsets[first] <= most_entries).max(1);
            ranges.push(first..first + count);
            first += count;
        }
        ranges
    }

    /// A table whose contents a kernel or a copy will write.
    fn table<T: Element>(&self, rows: usize, width: usize) -> Result<Table<Self, T>> {
        Ok(Table {
            values: self.timed("(allocate)", || self.memory.allocate(rows * width * size_of::<T>()))?,
            rows,
            width,
        })
    }
}

impl<T: Element> Table<Cuda, T> {
    /// The device's address of a row.
    fn at(&self, row: usize) -> u64 {
        assert!(row <= self.rows);
        self.values.address + (row * self.width * size_of::<T>()) as u64
    }

    fn address(&self) -> u64 {
        self.values.address
    }
}

#[derive(Default)]
pub struct Workspace {
    pyramid: Option<pyramid::Pyramid>,
    pool: Option<Table<Cuda>>,
}

impl Device for Cuda {
    type Buffer<T: Element> = Allocation;
    type Workspace = Workspace;

    const ALL_PAIRS_UP_TO: [usize; 2] = [8192, 16_384];
    const BATCH: (usize, f64) = (1 << 21, 2e14);

    fn shares_host_memory(&self) -> bool {
        self.is_integrated
    }

    fn room(&self, host: usize) -> usize {
        self.memory.room().min(if self.is_integrated { host } else { usize::MAX })
    }

    fn filled<T: Element>(&self, rows: usize, width: usize, byte: u8) -> Result<Table<Self, T>> {
        let mut table = self.table(rows, width)?;
        table.values.fill(byte)?;
        Ok(table)
    }

    fn build<T: Element>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Table<Self, T>> {
        self.timed("(upload)", || transfer::build(self, rows, width, fill))
    }

    fn read<T: Element, Part: Send>(
        &self,
        table: &Table<Self, T>,
        columns: usize,
        split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()> {
        self.timed("(download)", || transfer::read(self, table, columns, split, take))
    }

    fn scan(&self, scan: &Scan<Self>, nearest: &mut Nearest<Self>) -> Result<()> {
        scan::scan(self, scan, nearest)
    }

    fn distances(&self, from: &Table<Self>, to: &Table<Self>) -> Result<Table<Self>> {
        distances::distances(self, from, to)
    }

    fn encode(&self, coding: Coding<Self>, rows: &Table<Self>) -> Result<Table<Self, u8>> {
        codes::encode(self, coding, rows)
    }

    fn decode(&self, coding: Coding<Self>, codes: &Table<Self, u8>) -> Result<Table<Self>> {
        codes::decode(self, coding, codes)
    }

    fn means(&self, rows: &Table<Self>, lists: &Lists<Self>) -> Result<Vec<f32>> {
        means::means(self, rows, lists)
    }

    fn calibrate(&self, calibration: Calibration) -> Result<Table<Self>> {
        calibrate::calibrate(self, calibration)
    }

    fn symmetrize(&self, neighbors: &Matrix<u32>, probabilities: &Table<Self>) -> Result<Sparse> {
        symmetrize::symmetrize(self, neighbors, probabilities)
    }

    fn pack(&self, packing: Packing, starts: &Table<Self, u64>, count: usize) -> Result<Table<Self, Packet>> {
        pack::pack(self, packing, starts, count)
    }

    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        attract::attract(self, edges, strength, points)
    }

    fn tether(&self, ties: &Ties<Self>, centers: &Table<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        tether::tether(self, ties, centers, strength, points)
    }

    fn repel(&self, how: &Repulsion, points: &mut Points<Self>, workspace: &mut Workspace) -> Result<()> {
        points.normalizer.values.fill(0)?;
        match how {
            &Repulsion::Sampled(sample) => sampled::repel(self, sample, points, &mut workspace.pool),
            Repulsion::AllPairs => {
                self.launch(points.kernel("pairs"), Launch::warps(points.count()), &[&points.arguments()])
            }
            Repulsion::Field(grid) => field::repel(self, grid, points, &mut workspace.pyramid),
        }
    }

    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()> {
        neighbors::repel(self, edges, weight, points)
    }

    fn stress(&self, distances: &Table<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>> {
        carry::stress(self, distances, clusters)
    }

    fn drift(&self, ties: &Ties<Self>, carry: &Carry, points: &mut Points<Self>) -> Result<()> {
        carry::drift(self, ties, carry, points)
    }

    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<Bounds> {
        step::step(self, step, points)
    }
}
