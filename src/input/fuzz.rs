//! Does everything that a run does with a file, for the fuzzer and the property tests.

use std::path::Path;

use super::{
    Input, Selection,
    formats::{ExpectedLabels, ReadOptions},
    shards::{OpenShard, Shards},
};
use crate::error::Result;

/// This budget is small enough that a file which claims to be huge is refused at once.
const MEMORY: usize = 64 << 20;

/// Reads `bytes` as a file called `name`, first as labels and then as vectors, and returns both outcomes.
pub fn read_all(name: &str, bytes: &[u8]) -> [Result<()>; 2] {
    let open = |options| {
        Shards::new(Path::new(name), vec![OpenShard::new(bytes.to_vec().into(), name.into(), options)?], MEMORY)
    };
    let as_labels = || {
        let expected = ExpectedLabels { rows: 12, parent_rows: None, is_count_certain: true, is_column_named: false };
        let file = open(ReadOptions { labels: Some(expected), ..ReadOptions::new(MEMORY) })?;
        let columns = Vec::from_iter((0..file.entries().len()).filter(|&entry| file.entries()[entry].rows == 12));
        file.columns(&columns).map(drop)
    };
    let as_vectors = || {
        let input = Input::new(open(ReadOptions::new(MEMORY))?, &Selection::default(), Path::new(""))?;
        input.describe().to_string();
        let vectors = input.vectors()?;
        assert_eq!(vectors.shape(), input.shape());
        vectors.checked_hash()?;
        input.imbalance(&vectors);
        input.id()?;
        assert!(input.columns(MEMORY)?.columns.iter().all(|column| column.values.len() == input.shape().rows));
        Ok(())
    };
    [as_labels(), as_vectors()]
}
