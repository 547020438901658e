//! Long outputs, formatted on all cores and written in order.

use std::{
    io::{
        Write, {self},
    },
    ops::Range,
};

use super::waves::in_waves;

/// Rows that one core formats at a time.
const RUN: usize = 1 << 14;

/// Writes what `format` makes of each run of `rows`.
pub fn write_runs<T: AsRef<[u8]> + Send>(
    mut out: impl Write + Send,
    rows: usize,
    format: impl Fn(Range<usize>) -> io::Result<T> + Sync,
) -> io::Result<()> {
    let run = |first: usize| format(first..rows.min(first + RUN));
    in_waves((0..rows).step_by(RUN), 2 * rayon::current_num_threads(), run, |run| out.write_all(run.as_ref()))
}
