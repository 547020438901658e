//! Packs the affinities as edges, in the order of the points.

use crate::{
    device::{
        DeviceMatrix, MISSING, Packet, RenumberedCsr,
        cpu::{Cpu, simd::prefetch},
        memory::DeviceMemory,
    },
    error::Result,
};

pub fn pack(cpu: &Cpu, affinities: RenumberedCsr, starts: &[u64], count: usize) -> Result<DeviceMatrix<Cpu, Packet>> {
    cpu.build(count, 1, |first, packets: &mut [Packet]| {
        let mut point = starts.partition_point(|&start| start <= first as u64) - 1;
        for (index, packet) in (first as u64..).zip(packets) {
            while starts[point + 1] <= index {
                point += 1;
                for entry in affinities.entries((point + 4) % affinities.rows.len()).step_by(16).take(4) {
                    prefetch(&affinities.columns[entry]);
                    prefetch(&affinities.weights[entry]);
                }
            }
            let entries = affinities.entries(point).skip((index - starts[point]) as usize * Packet::EDGES);
            *packet = Packet { targets: [point as u32; Packet::EDGES], weights: [0; Packet::EDGES] };
            for (edge, entry) in entries.take(Packet::EDGES).enumerate() {
                let target = affinities.ranks[affinities.columns[entry] as usize];
                if target != MISSING {
                    packet.targets[edge] = target;
                    packet.weights[edge] = Packet::weight(affinities.weights[entry]);
                }
            }
        }
    })
}
