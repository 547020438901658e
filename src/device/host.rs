//! Large buffers in host memory, and how much of it is free.

use std::{ops::Range, thread};

use bytemuck::Pod;
use rayon::prelude::*;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

const HUGE_PAGE: usize = 2 << 20;

/// Returns the host memory that this process may still take, within its cgroup's limit and its own. It is unbounded if
/// the system will not say.
pub fn free_host_memory() -> usize {
    let Some(system) = system() else { return usize::MAX };
    // The cgroup's own count of free memory treats the page cache as taken, though it is given up on demand.
    let cgroup = system.processes().values().find_map(|process| process.cgroup_limits());
    let free =
        system.available_memory().min(cgroup.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss)));
    process_room().min(free as usize)
}

/// Returns what the limits on the process's address space and data, as `ulimit` and schedulers set them, still allow.
pub fn process_room() -> usize {
    let room = |resource, used: fn(&Process) -> u64| {
        let limit = getrlimit(resource).current?;
        Some(limit.saturating_sub(used(system()?.processes().values().next()?)) as usize)
    };
    let rooms = [room(Resource::As, Process::virtual_memory), room(Resource::Data, Process::memory)];
    rooms.into_iter().flatten().fold(usize::MAX, usize::min)
}

/// Returns the system's memory, and this process alone.
fn system() -> Option<System> {
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())).ok()?;
    let own = [sysinfo::get_current_pid().ok()?];
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&own),
        false,
        ProcessRefreshKind::nothing().without_tasks().with_memory(),
    );
    Some(system)
}

/// Returns zeros whose pages are mapped on first touch, and in huge pages where the system has them.
pub fn zeroed<T: Pod>(len: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    let mut values = bytemuck::zeroed_vec(len);
    #[cfg(target_os = "linux")]
    {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        let skip = bytes.as_ptr().align_offset(HUGE_PAGE);
        if let Some(pages) = bytes.get_mut(skip..).filter(|pages| pages.len() >= HUGE_PAGE) {
            let len = pages.len() / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies within `values`, and the advice changes no contents. A refusal only costs speed.
            let _ = unsafe { rustix::mm::madvise(pages.as_mut_ptr().cast(), len, rustix::mm::Advice::LinuxHugepage) };
        }
    }
    values
}

/// Frees large buffers on another thread, since unmapping a gigabyte takes a good part of a stage's time.
pub fn free_in_background(buffers: impl Send + 'static) {
    in_background(move || drop(buffers));
}

/// Does work that only saves time later, on another thread. If none starts, the work is dropped here.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    let _ = thread::Builder::new().spawn(work);
}

/// Maps the pages of `values`, which are about to be overwritten, each thread taking pages of its own. That is faster
/// than several threads meeting in one huge page, and can be done while a GPU computes.
pub(super) fn touched<T: Pod>(values: &mut [T]) -> &mut [T] {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
    let skip = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    bytes[skip..].par_chunks_mut(HUGE_PAGE).for_each(|page| page.iter_mut().step_by(4096).for_each(|byte| *byte = 0));
    values
}

/// Cuts `0..rows` into ranges of `run`.
pub(super) fn runs(rows: usize, run: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(run).map(move |first| first..rows.min(first + run))
}

/// Splits the first `len` values off `rest`.
pub(super) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len).expect("the destination is as large as the source")
}
