//! A parallel, stable counting sort.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::{MISSING, zeroed};

/// Item numbers, grouped by key and ascending within each group.
pub struct Groups {
    /// Group `g` is `members[offsets[g]..offsets[g + 1]]`.
    pub offsets: Vec<u32>,
    pub members: Vec<u32>,
}

impl Groups {
    /// Puts each of `items` into every group that `keys(item)` names.
    pub fn new<K: IntoIterator<Item = u32>>(items: usize, groups: usize, keys: impl Fn(usize) -> K + Sync) -> Self {
        let run = items.div_ceil(rayon::current_num_threads()).max(1 << 14);
        let entries = |task: usize| {
            (task * run..items.min((task + 1) * run))
                .flat_map(|item| keys(item).into_iter().map(move |key| (item, key)))
        };
        let count = |task| {
            let mut counts = vec![0; groups];
            entries(task).for_each(|(_, key)| counts[key as usize] += 1);
            counts
        };
        let mut cursors: Vec<Vec<u32>> = (0..items.div_ceil(run)).into_par_iter().map(count).collect();

        let mut offsets = vec![0; groups + 1];
        for group in 0..groups {
            let mut next = offsets[group];
            for cursor in &mut cursors {
                next += std::mem::replace(&mut cursor[group], next);
            }
            offsets[group + 1] = next;
        }

        let mut members = zeroed(offsets[groups] as usize);
        let slots = shared(&mut members);
        cursors.par_iter_mut().enumerate().for_each(|(task, cursor)| {
            entries(task).for_each(|(item, key)| {
                slots[cursor[key as usize] as usize].store(item as u32, Relaxed);
                cursor[key as usize] += 1;
            });
        });
        Self { offsets, members }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.offsets.windows(2).map(|ends| &self.members[ends[0] as usize..ends[1] as usize])
    }

    /// Returns where each of `items` stands in `members`, or [`MISSING`]. None may be in more than one group.
    pub fn ranks(&self, items: usize) -> Vec<u32> {
        let mut ranks = Vec::from_par_iter(rayon::iter::repeat_n(MISSING, items));
        let slots = shared(&mut ranks);
        let members = self.members.par_iter().enumerate();
        members.for_each(|(rank, &item)| slots[item as usize].store(rank as u32, Relaxed));
        ranks
    }
}

/// Lets many threads scatter into one slice.
pub fn shared(values: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: AtomicU32 has the size, alignment and validity of u32, and the borrow is exclusive.
    unsafe { &*(std::ptr::from_mut(values) as *const [AtomicU32]) }
}
