//! Matrices in a device's memory, and how they get there and back.

use bytemuck::Pod;

use super::host::{self, zeroed};
use crate::error::Result;

/// A value that a device's buffers can hold.
pub trait DeviceValue: Pod + Send + Sync {}
impl<T: Pod + Send + Sync> DeviceValue for T {}

/// A row-major matrix in a device's memory.
pub struct DeviceMatrix<D: DeviceMemory, T: DeviceValue = f32> {
    pub(super) values: D::Buffer<T>,
    pub rows: usize,
    pub width: usize,
}

/// A processor's memory.
pub trait DeviceMemory: Sized + Send + Sync {
    type Buffer<T: DeviceValue>: Send + Sync;

    /// Whether buffers draw on the host's memory, as they do on the CPU and on a GPU with unified memory.
    fn shares_host_memory(&self) -> bool;

    /// Returns how many more bytes of buffers fit, given that the `host` can spare so many.
    fn room(&self, host: usize) -> usize;

    /// Makes a matrix with every byte set to `byte`.
    fn filled<T: DeviceValue>(&self, rows: usize, width: usize, byte: u8) -> Result<DeviceMatrix<Self, T>>;

    /// Makes a matrix by calling `fill(first_row, values)` for each run of rows, on all cores. It must write every
    /// value.
    fn build<T: DeviceValue>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<DeviceMatrix<Self, T>>;

    /// Reads at least the first `columns` of every row, a run of rows at a time.
    ///
    /// `split(rows)` is called for each run in order, and returns the part of the destination that the run goes to.
    /// `take(values, stride, part)` is then called for the runs on all cores.
    fn read<T: DeviceValue, Part: Send>(
        &self,
        matrix: &DeviceMatrix<Self, T>,
        columns: usize,
        split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()>;

    /// Copies the given rows of a matrix, whose values are whole 32-bit words.
    fn take_rows<T: DeviceValue>(&self, matrix: &DeviceMatrix<Self, T>, rows: &[u32]) -> Result<DeviceMatrix<Self, T>>;

    /// Waits until the work that has been asked for is done.
    fn wait(&self) -> Result<()>;

    /// Copies `values` to the device.
    fn upload<T: DeviceValue>(&self, values: &[T], width: usize) -> Result<DeviceMatrix<Self, T>> {
        self.build(values.len() / width, width, |first, rows| {
            rows.copy_from_slice(&values[first * width..][..rows.len()]);
        })
    }

    /// Copies a matrix to the host.
    fn download<T: DeviceValue>(&self, matrix: &DeviceMatrix<Self, T>) -> Result<Vec<T>> {
        let mut values = zeroed(matrix.rows * matrix.width);
        let mut rest = host::touched(&mut values);
        let split = |rows| host::take(&mut rest, rows * matrix.width);
        self.read(matrix, matrix.width, split, |run, _, part| part.copy_from_slice(run))?;
        Ok(values)
    }
}
