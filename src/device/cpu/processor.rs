//! The CPU as a device, with the host's memory as its own.

use fearless_simd::Level;
use rayon::prelude::*;

use super::aligned::Aligned;
use crate::{
    device::{DeviceMatrix, DeviceMemory, memory::DeviceValue},
    error::Result,
};

/// How many bytes of a matrix one task fills or reads.
const TASK_BYTES: usize = 128 << 10;

/// Computes on the current rayon pool.
#[derive(Clone)]
pub struct Cpu {
    pub(super) level: Level,
}

impl Cpu {
    pub fn new() -> Self {
        Self { level: Level::new() }
    }

    /// Returns this processor, held to each lesser set of instructions that other machines have.
    #[cfg(test)]
    pub fn lesser() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let levels = Level::new().as_avx2().map(Level::Avx2).into_iter().chain([Level::baseline()]);
        #[cfg(not(target_arch = "x86_64"))]
        let levels = std::iter::empty();
        levels.map(|level| Self { level }).collect()
    }

    /// Returns the name of the widest instructions in use.
    pub fn simd(&self) -> String {
        format!("{:?}", self.level).chars().take_while(|c| *c != '(').collect()
    }
}

impl<T: DeviceValue> DeviceMatrix<Cpu, T> {
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.width..][..self.width]
    }
}

impl DeviceMatrix<Cpu> {
    #[inline(always)]
    pub(super) fn vectors<const W: usize>(&self) -> &[[f32; W]] {
        self.values.as_chunks().0
    }

    #[inline(always)]
    pub(super) fn vectors_mut<const W: usize>(&mut self) -> &mut [[f32; W]] {
        self.values.as_chunks_mut().0
    }
}

impl DeviceMemory for Cpu {
    type Buffer<T: DeviceValue> = Aligned<T>;

    fn shares_host_memory(&self) -> bool {
        true
    }

    fn room(&self, host: usize) -> usize {
        host
    }

    fn filled<T: DeviceValue>(&self, rows: usize, width: usize, byte: u8) -> Result<DeviceMatrix<Self, T>> {
        self.build(rows, width, |_, run| bytemuck::cast_slice_mut::<T, u8>(run).fill(byte))
    }

    fn build<T: DeviceValue>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<DeviceMatrix<Self, T>> {
        let mut values = Aligned::zeroed(rows * width);
        let run = TASK_BYTES.div_ceil(width * size_of::<T>());
        values.par_chunks_mut(run * width).enumerate().for_each(|(task, rows)| fill(task * run, rows));
        Ok(DeviceMatrix { values, rows, width })
    }

    fn take_rows<T: DeviceValue>(&self, matrix: &DeviceMatrix<Self, T>, rows: &[u32]) -> Result<DeviceMatrix<Self, T>> {
        self.build(rows.len(), matrix.width, |first, run| {
            let copies = run.chunks_exact_mut(matrix.width).zip(&rows[first..]);
            copies.for_each(|(copy, &row)| copy.copy_from_slice(matrix.row(row as usize)));
        })
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn read<T: DeviceValue, Part: Send>(
        &self,
        matrix: &DeviceMatrix<Self, T>,
        _: usize,
        mut split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()> {
        let runs = matrix.values.chunks(TASK_BYTES.div_ceil(matrix.width * size_of::<T>()) * matrix.width);
        let runs: Vec<_> = runs.map(|run| (run, split(run.len() / matrix.width))).collect();
        runs.into_par_iter().for_each(|(run, part)| take(run, matrix.width, part));
        Ok(())
    }
}
