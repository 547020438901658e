//! All distances between two tables, from direct differences.

use fearless_simd::dispatch;

use crate::{
    device::{
        DeviceMatrix, LANES,
        cpu::{Cpu, simd::squared_distance},
        memory::DeviceMemory,
    },
    error::Result,
};

pub fn distances(cpu: &Cpu, from: &DeviceMatrix<Cpu>, to: &DeviceMatrix<Cpu>) -> Result<DeviceMatrix<Cpu>> {
    let width = to.rows.next_multiple_of(LANES);
    cpu.build(from.rows, width, |first, rows| {
        // A task's few rows of `from` stay in the cache while `to` streams past them.
        dispatch!(cpu.level, simd => for column in 0..to.rows {
            for (row, out) in (first..).zip(rows.chunks_exact_mut(width)) {
                out[column] = squared_distance(simd, from.row(row), to.row(column)).sqrt();
            }
        });
    })
}
