//! Long outputs, formatted on all cores and written in order.

use std::{
    io::{self, Write},
    ops::Range,
};

use rayon::prelude::*;

/// Rows that one core formats at a time.
const RUN: usize = 1 << 14;

/// Writes what `format` makes of each run of `rows`. One wave of runs is written while the next is formatted.
pub fn write_runs<T: AsRef<[u8]> + Send>(
    mut out: impl Write + Send,
    rows: usize,
    format: impl Fn(Range<usize>) -> io::Result<T> + Sync,
) -> io::Result<()> {
    let mut write = |runs: Vec<T>| runs.iter().try_for_each(|run| out.write_all(run.as_ref()));
    let (firsts, mut formatted) = (Vec::from_iter((0..rows).step_by(RUN)), Vec::new());
    for wave in firsts.chunks(2 * rayon::current_num_threads()) {
        let format_wave = || wave.par_iter().map(|&first| format(first..rows.min(first + RUN))).collect();
        let (written, next) = rayon::join(|| write(formatted), format_wave);
        formatted = written.and(next)?;
    }
    write(formatted)
}
