use std::io::{self, Write};

use arrow_buffer::{Buffer, ScalarBuffer};
use serde_json::json;

use super::*;
use crate::{matrix::Matrix, recipe::Recipe, vectors::Shape};

fn encode(weights: &Weights) -> Encoded {
    let artifact = Artifact::Weights(weights.clone());
    let recipe = Recipe { stage: "weights".into(), version: 1, settings: json!({}), inputs: Default::default() };
    let mut meta = Meta::new(&artifact, recipe, Shape { rows: weights.centers.rows(), dimension: 1 }, &[]);
    meta.extent.centers = 2;
    Encoded::new(&artifact, &meta).unwrap()
}

/// Makes weights of two rows, of which the second has one edge. Only the last value of each column is not zero, so that
/// a huge table touches almost no memory.
fn weights(edges: usize, centers_per_row: usize) -> Weights {
    fn ending_in<T: arrow_buffer::ArrowNativeType>(last: T, length: usize) -> ScalarBuffer<T> {
        let mut values = vec![T::default(); length];
        values[length - 1] = last;
        values.into()
    }
    Weights {
        originals: None,
        offsets: vec![0, edges as i64 - 1, edges as i64].into(),
        neighbors: ending_in(1, edges),
        weights: ending_in(0.5, edges),
        centers: Matrix::new(ending_in(1, 2 * centers_per_row), centers_per_row),
        center_weights: Matrix::new(ending_in(0.25, 2 * centers_per_row), centers_per_row),
    }
}

/// A file in memory that leaves pages of zeros untouched, and notes the address that each write came from.
struct SparseFile {
    words: Vec<u64>,
    length: usize,
    source_addresses: Vec<usize>,
}

impl Write for SparseFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.source_addresses.push(bytes.as_ptr().addr());
        let file = &mut bytemuck::cast_slice_mut::<_, u8>(&mut self.words)[self.length..];
        for (to, from) in file.chunks_mut(4096).zip(bytes.chunks(4096)).filter(|(_, from)| **from != [0; 4096]) {
            to[..from.len()].copy_from_slice(from);
        }
        self.length += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn check_round_trip_without_copies(weights: &Weights) {
    let words = weights.neighbors.len() + weights.centers.values().len() + 1024;
    let mut file = SparseFile { words: vec![0; words], length: 0, source_addresses: Vec::new() };
    encode(weights).write_to(&mut file).unwrap();
    assert!(file.source_addresses.contains(&weights.neighbors.as_ptr().addr()));
    assert!(file.source_addresses.contains(&weights.center_weights.values().as_ptr().addr()));

    let bytes = Buffer::from_vec(file.words).slice_with_length(0, file.length);
    let decoded = decode(bytes.clone()).unwrap().unwrap();
    let read = Weights::from_artifact(&decoded.artifact).unwrap();
    assert!(bytes.as_ptr_range().contains(&read.weights.as_ptr().cast()));
    assert!(bytes.as_ptr_range().contains(&read.centers.values().as_ptr().cast()));
    assert!(read == weights);
}

#[test]
fn an_arrow_artifact_is_written_and_read_without_copies() {
    check_round_trip_without_copies(&weights(5000, 3));
}

#[test]
#[ignore = "reads 70 GB of untouched memory"]
fn more_than_two_billion_values_survive() {
    check_round_trip_without_copies(&weights((1 << 31) + 5, 1));
    check_round_trip_without_copies(&weights(1, (1 << 30) + 5));
}
