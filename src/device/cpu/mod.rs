//! The operations on the CPU, which use rayon's threads and the SIMD instructions that are found when the program runs.

mod affinities;
mod aligned;
mod forces;
mod processor;
mod search;
mod simd;

pub use processor::Cpu;
