//! The operations on the CPU: rayon's threads, and SIMD chosen when the program runs.

mod aligned;
mod attract;
mod calibrate;
mod carry;
mod codes;
mod distances;
mod field;
mod means;
mod neighbors;
mod pack;
mod pairs;
mod push;
mod pyramid;
mod sampled;
mod scan;
mod simd;
mod step;
mod symmetrize;
mod tether;
mod tile;

use fearless_simd::Level;
use rayon::prelude::*;

use self::aligned::Aligned;
use super::*;

/// Computes on the current rayon pool.
#[derive(Clone)]
pub struct Cpu {
    level: Level,
}

impl Cpu {
    pub fn new() -> Self {
        Self { level: Level::new() }
    }

    /// This processor, held to each lesser set of instructions that other machines have.
    #[cfg(test)]
    pub fn lesser() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let levels = Level::new().as_avx2().map(Level::Avx2).into_iter().chain([Level::baseline()]);
        #[cfg(not(target_arch = "x86_64"))]
        let levels = std::iter::empty();
        levels.map(|level| Self { level }).collect()
    }

    /// The name of the widest instructions in use.
    pub fn simd(&self) -> String {
        format!("{:?}", self.level).chars().take_while(|c| *c != '(').collect()
    }
}

impl<T: Element> Table<Cpu, T> {
    #[inline(always)]
    fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.width..][..self.width]
    }
}

impl Table<Cpu> {
    #[inline(always)]
    fn vectors<const W: usize>(&self) -> &[[f32; W]] {
        self.values.as_chunks().0
    }

    #[inline(always)]
    fn vectors_mut<const W: usize>(&mut self) -> &mut [[f32; W]] {
        self.values.as_chunks_mut().0
    }
}

/// How many bytes of a table one task fills or reads.
const TASK_BYTES: usize = 128 << 10;
/// How many points one task of the layout takes. Sums are made task by task, so this is part of the result.
const POINTS_PER_TASK: usize = 1024;

/// Calls a function whose one const parameter is the width of the points' positions.
macro_rules! by_width {
    ($points:ident, $($function:ident)::+($($argument:expr),*)) => {
        match $points.positions.width {
            2 => $($function)::+::<2>($($argument),*),
            _ => $($function)::+::<4>($($argument),*),
        }
    };
}

/// What every force reads of the points.
#[derive(Clone, Copy)]
struct Place<'a> {
    positions: &'a Table<Cpu>,
    tail: f32,
    batch: Batch,
}

impl Points<Cpu> {
    /// The points' place, their pulls and stiffness, and their pushes.
    fn split(&mut self) -> (Place<'_>, [&mut Table<Cpu>; 2], &mut Table<Cpu>) {
        (
            Place { positions: &self.positions, tail: self.tail, batch: self.batch },
            [&mut self.pull, &mut self.stiffness],
            &mut self.push,
        )
    }

    fn set_normalizer(&mut self, normalizer: f64) {
        self.normalizer.values[0] = (normalizer * self.normalizer_unit()) as i64;
    }
}

impl Cpu {
    /// Sets the pushes and returns Z.
    fn push(
        &self,
        how: &Repulsion,
        place: Place,
        pushes: &mut Table<Self>,
        Workspace { pyramid, pool }: &mut Workspace,
    ) -> f64 {
        match *how {
            Repulsion::AllPairs => by_width!(place, pairs::repel(self.level, place, pushes)),
            Repulsion::Field(grid) => by_width!(place, field::repel(self.level, grid, place, pushes, pyramid)),
            Repulsion::Sampled(sample) => by_width!(place, sampled::repel(self.level, sample, place, pushes, pool)),
        }
    }
}

#[derive(Default)]
pub struct Workspace {
    pyramid: pyramid::Pyramid,
    pool: sampled::Pool,
}

impl Device for Cpu {
    type Buffer<T: Element> = Aligned<T>;
    type Workspace = Workspace;

    const ALL_PAIRS_UP_TO: [usize; 2] = [1500, 8000];
    const BATCH: (usize, f64) = (1 << 18, 1e12);

    fn shares_host_memory(&self) -> bool {
        true
    }

    fn room(&self, host: usize) -> usize {
        host
    }

    fn filled<T: Element>(&self, rows: usize, width: usize, byte: u8) -> Result<Table<Self, T>> {
        self.build(rows, width, |_, run| bytemuck::cast_slice_mut::<T, u8>(run).fill(byte))
    }

    fn build<T: Element>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Table<Self, T>> {
        let mut values = Aligned::zeroed(rows * width);
        let run = TASK_BYTES.div_ceil(width * size_of::<T>());
        values.par_chunks_mut(run * width).enumerate().for_each(|(task, rows)| fill(task * run, rows));
        Ok(Table { values, rows, width })
    }

    fn read<T: Element, Part: Send>(
        &self,
        table: &Table<Self, T>,
        _: usize,
        mut split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()> {
        let runs = table.values.chunks(TASK_BYTES.div_ceil(table.width * size_of::<T>()) * table.width);
        let runs: Vec<_> = runs.map(|run| (run, split(run.len() / table.width))).collect();
        runs.into_par_iter().for_each(|(run, part)| take(run, table.width, part));
        Ok(())
    }

    fn scan(&self, scan: &Scan<Self>, nearest: &mut Nearest<Self>) -> Result<()> {
        scan::scan(self.level, scan, nearest);
        Ok(())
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
        Ok(means::means(rows, lists))
    }

    fn calibrate(&self, calibration: Calibration) -> Result<Table<Self>> {
        calibrate::calibrate(self, calibration)
    }

    fn symmetrize(&self, neighbors: &Matrix<u32>, probabilities: &Table<Self>) -> Result<Sparse> {
        Ok(symmetrize::symmetrize(neighbors, &probabilities.values))
    }

    fn pack(&self, packing: Packing, starts: &Table<Self, u64>, count: usize) -> Result<Table<Self, Packet>> {
        pack::pack(self, packing, &starts.values, count)
    }

    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        let (place, pulls, _) = points.split();
        by_width!(place, attract::attract(self.level, edges, strength, place, pulls));
        Ok(())
    }

    fn tether(&self, ties: &Ties<Self>, centers: &Table<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        by_width!(points, tether::tether(ties, centers, strength, points));
        Ok(())
    }

    fn repel(&self, how: &Repulsion, points: &mut Points<Self>, workspace: &mut Workspace) -> Result<()> {
        let (place, _, pushes) = points.split();
        let normalizer = self.push(how, place, pushes, workspace);
        points.set_normalizer(normalizer);
        Ok(())
    }

    /// The attraction is bound by memory and divides evenly, so it fills the threads that the grid's many short steps leave idle.
    fn attract_and_repel(
        &self,
        (edges, strength): (&Edges<Self>, f32),
        how: &Repulsion,
        points: &mut Points<Self>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (place, pulls, pushes) = points.split();
        let attract = || by_width!(place, attract::attract(self.level, edges, strength, place, pulls));
        let (normalizer, ()) = rayon::join(|| self.push(how, place, pushes, workspace), attract);
        points.set_normalizer(normalizer);
        Ok(())
    }

    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()> {
        let (place, _, pushes) = points.split();
        let normalizer = by_width!(place, neighbors::repel(self.level, edges, weight, place, pushes));
        points.normalizer.values[0] += (normalizer * points.normalizer_unit()) as i64;
        Ok(())
    }

    fn stress(&self, distances: &Table<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>> {
        Ok(carry::stress(self.level, distances, clusters))
    }

    fn drift(&self, ties: &Ties<Self>, carry: &Carry, points: &mut Points<Self>) -> Result<()> {
        by_width!(points, carry::drift(self.level, ties, carry, points));
        Ok(())
    }

    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<Bounds> {
        Ok(by_width!(points, step::step(self.level, step, points)))
    }
}
