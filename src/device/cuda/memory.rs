//! Matrices in the GPU's memory, and their copies from and to the host.
//!
//! Each thread takes a pinned buffer and moves runs of rows through it on its own. So the bus stays busy with no thread
//! waiting for another, and a run is still in the cache when it is sent.

use std::{ops::Range, sync::Mutex};

use rayon::prelude::*;

use super::{
    allocator::Allocation,
    api::STREAM,
    arguments::{TAKE_COLUMNS, TAKE_ROWS, TakeColumnsArguments, TakeRowsArguments},
    gpu::Cuda,
    kernel::{ConstPointer, Launch, MutPointer},
    staging::{BUFFER_BYTES, MOST_BUFFERS, Pinned},
};
use crate::{
    device::{DeviceMatrix, DeviceMemory, host, memory::DeviceValue},
    error::Result,
};

/// Less than this is not worth waking a thread for.
const LEAST_RUN_BYTES: usize = 128 << 10;
/// Where there is room, a sparse matrix is cut into ranges of this size, but into no more than so many. Symmetrising
/// reads all rows for each.
const RANGE_BYTES: usize = 1 << 30;
const MOST_RANGES: usize = 6;

impl<T: DeviceValue> DeviceMatrix<Cuda, T> {
    /// Points to a row that a kernel will write.
    pub(super) fn output_at(&self, row: usize) -> MutPointer<T> {
        assert!(row <= self.rows);
        // SAFETY: the row lies within the allocation, or at its end.
        unsafe { MutPointer::at(self.values.address + (row * self.width * size_of::<T>()) as u64) }
    }

    fn words_at(&self, row: usize) -> MutPointer<u32> {
        // SAFETY: any value can be copied as words.
        unsafe { MutPointer::at(self.output_at(row).address()) }
    }

    pub(super) fn input_at(&self, row: usize) -> ConstPointer<T> {
        self.output_at(row).cast_const()
    }

    pub(super) fn output(&self) -> MutPointer<T> {
        self.output_at(0)
    }

    pub(super) fn input(&self) -> ConstPointer<T> {
        self.input_at(0)
    }
}

impl Cuda {
    /// Makes a matrix whose contents a kernel or a copy will write.
    pub(super) fn matrix<T: DeviceValue>(&self, rows: usize, width: usize) -> Result<DeviceMatrix<Self, T>> {
        let values = self.timed("(allocate)", || self.allocator.allocate(rows * width * size_of::<T>()))?;
        Ok(DeviceMatrix { values, rows, width })
    }

    /// Cuts a sparse matrix's rows into ranges that fit the room left, at 8 bytes an entry and 12 a row.
    pub(super) fn row_ranges(&self, offsets: &[i64]) -> Vec<Range<usize>> {
        let wanted = RANGE_BYTES.max(9 * offsets[offsets.len() - 1] as usize / MOST_RANGES);
        let room = self.allocator.room().min(wanted).saturating_sub(16);
        let shortest =
            offsets.par_windows(2).with_min_len(1 << 18).map(|ends| ends[1] - ends[0]).min().unwrap_or(1).max(1)
                as usize;
        let most_entries = (room / (8 + 12usize.div_ceil(shortest))) as i64;
        let (mut ranges, mut first) = (Vec::new(), 0);
        while first + 1 < offsets.len() {
            let count = offsets[first + 1..].partition_point(|end| end - offsets[first] <= most_entries).max(1);
            ranges.push(first..first + count);
            first += count;
        }
        ranges
    }

    /// Shares `runs` out among the pinned buffers, each with a thread. A buffer holds at least a row of `row_bytes`.
    fn transfer<Run: Send>(
        &self,
        runs: Vec<Run>,
        row_bytes: usize,
        work: impl Fn(Run, &mut Pinned) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut staging = self.staging();
        let mut buffers = staging.buffers(row_bytes)?;
        buffers.truncate(runs.len());
        let runs = Mutex::new(runs.into_iter());
        let next = || runs.lock().expect("taking a run cannot panic").next();
        buffers
            .into_par_iter()
            .try_for_each(|mut buffer| std::iter::from_fn(next).try_for_each(|run| work(run, &mut buffer)))
    }

    /// Queues a copy of the first `columns` of some `rows` into a pinned buffer.
    fn fetch<T: DeviceValue>(
        &self,
        matrix: &DeviceMatrix<Self, T>,
        rows: Range<usize>,
        columns: usize,
        buffer: &mut Pinned,
    ) -> Result<()> {
        let (from, len) = (matrix.output_at(rows.start).address(), rows.len() * columns);
        if columns == matrix.width {
            let values = buffer.wait::<T>(len)?;
            // SAFETY: the rows lie within the matrix, and the buffer is not read until the copy has ended.
            unsafe {
                (self.context.api.cuMemcpyDtoHAsync_v2)(values.as_mut_ptr().cast(), from, size_of_val(values), STREAM)
            }
            .result()?;
        } else {
            let words = size_of::<T>() / size_of::<u32>();
            let arguments = TakeColumnsArguments {
                matrix: matrix.words_at(rows.start).cast_const(),
                out: buffer.pointer(len * words)?,
                stride: (matrix.width * words) as u32,
                columns: (columns * words) as u32,
                words: (len * words) as u32,
            };
            self.launch(&TAKE_COLUMNS, Launch::threads(len * words), arguments)?;
        }
        buffer.lend()
    }
}

impl DeviceMemory for Cuda {
    type Buffer<T: DeviceValue> = Allocation;

    fn shares_host_memory(&self) -> bool {
        self.is_integrated
    }

    fn room(&self, host: usize) -> usize {
        self.allocator.room().min(if self.is_integrated { host } else { usize::MAX })
    }

    fn filled<T: DeviceValue>(&self, rows: usize, width: usize, byte: u8) -> Result<DeviceMatrix<Self, T>> {
        let mut matrix = self.matrix(rows, width)?;
        matrix.values.fill(byte)?;
        Ok(matrix)
    }

    fn build<T: DeviceValue>(
        &self,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<DeviceMatrix<Self, T>> {
        let (matrix, row_bytes) = (self.matrix::<T>(rows, width)?, width * size_of::<T>());
        let send = |run: Range<usize>, buffer: &mut Pinned| {
            let (values, to) = (buffer.wait::<T>(run.len() * width)?, matrix.output_at(run.start).address());
            fill(run.start, values);
            // SAFETY: the rows lie within the matrix, and the buffer is not touched again until the copy has ended.
            unsafe { (self.context.api.cuMemcpyHtoDAsync_v2)(to, values.as_ptr().cast(), size_of_val(values), STREAM) }
                .result()?;
            buffer.lend()
        };
        self.timed("(upload)", || self.transfer(runs(rows, row_bytes).collect(), row_bytes, send))?;
        Ok(matrix)
    }

    fn take_rows<T: DeviceValue>(&self, matrix: &DeviceMatrix<Self, T>, rows: &[u32]) -> Result<DeviceMatrix<Self, T>> {
        let (ids, out) = (self.upload(rows, 1)?, self.matrix::<T>(rows.len(), matrix.width)?);
        let arguments = TakeRowsArguments {
            matrix: matrix.words_at(0).cast_const(),
            rows: ids.input(),
            out: out.words_at(0),
            count: rows.len() as u32,
            words: (matrix.width * size_of::<T>() / size_of::<u32>()) as u32,
        };
        self.launch(&TAKE_ROWS, Launch::warps(rows.len()), arguments).map(|()| out)
    }

    fn wait(&self) -> Result<()> {
        self.context.synchronize()
    }

    fn read<T: DeviceValue, Part: Send>(
        &self,
        matrix: &DeviceMatrix<Self, T>,
        columns: usize,
        mut split: impl FnMut(usize) -> Part,
        take: impl Fn(&[T], usize, Part) + Sync,
    ) -> Result<()> {
        // Waiting spins, so one thread does it for all.
        self.wait()?;
        let row_bytes = columns * size_of::<T>();
        let runs = runs(matrix.rows, row_bytes).map(|run| (split(run.len()), run)).collect();
        let receive = |(part, run): (Part, Range<usize>), buffer: &mut Pinned| {
            self.fetch(matrix, run.clone(), columns, buffer)?;
            take(buffer.wait(run.len() * columns)?, columns, part);
            Ok(())
        };
        self.timed("(download)", || self.transfer(runs, row_bytes, receive))
    }
}

fn runs(rows: usize, row_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let bytes = (rows * row_bytes / MOST_BUFFERS).clamp(LEAST_RUN_BYTES, BUFFER_BYTES);
    host::runs(rows, (bytes / row_bytes).max(1))
}
