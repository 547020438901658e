//! Work that is done on all cores while its earlier results are written.

use rayon::prelude::*;

/// Writes what `make` makes of each job, in order. One wave of `size` jobs is written while the next is made.
pub fn in_waves<T: Send, E: Send>(
    jobs: impl Iterator<Item = usize>,
    size: usize,
    make: impl Fn(usize) -> Result<T, E> + Sync,
    mut write: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut made = Vec::new();
    for wave in Vec::from_iter(jobs).chunks(size) {
        let make_wave = || wave.par_iter().map(|&job| make(job)).collect();
        let (written, next) = rayon::join(|| made.into_iter().try_for_each(&mut write), make_wave);
        made = written.and(next)?;
    }
    made.into_iter().try_for_each(write)
}
