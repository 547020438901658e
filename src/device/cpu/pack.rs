//! Packs the affinities as edges, in the order of the points.

use super::{Cpu, simd::prefetch};
use crate::{
    device::{Device, Packet, Packing, Table},
    error::Result,
};

pub fn pack(cpu: &Cpu, packing: Packing, starts: &[u64], count: usize) -> Result<Table<Cpu, Packet>> {
    cpu.build(count, 1, |first, packets: &mut [Packet]| {
        let mut point = starts.partition_point(|&start| start <= first as u64) - 1;
        for (index, packet) in (first as u64..).zip(packets) {
            while starts[point + 1] <= index {
                point += 1;
                for entry in packing.entries((point + 4) % packing.rows.len()).step_by(16).take(4) {
                    prefetch(&packing.columns[entry]);
                    prefetch(&packing.weights[entry]);
                }
            }
            let entries = packing.entries(point).skip((index - starts[point]) as usize * Packet::EDGES);
            packet.targets.fill(point as u32);
            for (edge, entry) in entries.take(Packet::EDGES).enumerate() {
                packet.targets[edge] = packing.ranks[packing.columns[entry] as usize];
                packet.weights[edge] = ((packing.weights[entry].to_bits() + 0x8000) >> 16) as u16;
            }
        }
    })
}
