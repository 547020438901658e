//! The mean of each list's rows, summed in f64.

use rayon::prelude::*;

use crate::device::{DeviceMatrix, InvertedLists, cpu::Cpu};

impl InvertedLists<Cpu> {
    pub(super) fn get(&self, list: usize) -> &[u32] {
        &self.members.values[self.offsets.values[list] as usize..self.offsets.values[list + 1] as usize]
    }
}

pub fn means(rows: &DeviceMatrix<Cpu>, lists: &InvertedLists<Cpu>) -> Vec<f32> {
    let mut means = vec![0.0; lists.count() * rows.width];
    means.par_chunks_mut(rows.width).enumerate().for_each(|(list, mean)| {
        let members = lists.get(list);
        let mut sums = vec![0.0; rows.width];
        for &member in members {
            sums.iter_mut().zip(rows.row(member as usize)).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        mean.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = (sum / members.len().max(1) as f64) as f32);
    });
    means
}
