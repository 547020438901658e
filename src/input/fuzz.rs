//! Everything that a run does with a file, for the fuzzer and the property tests.

use std::path::Path;

use super::{
    Input, Selection,
    formats::{ExpectedLabels, Hints},
    shards::{InputShard, Shards},
};
use crate::error::Result;

/// Little enough that a file which claims to be huge is refused at once.
const MEMORY: usize = 64 << 20;

/// Reads `bytes` as a file called `name`, first as labels and then as vectors.
pub fn read_all(name: &str, bytes: &[u8]) -> [Result<()>; 2] {
    let open =
        |hints| Shards::new(Path::new(name), vec![InputShard::new(bytes.to_vec().into(), name.into(), hints)?], MEMORY);
    let as_labels = || {
        let expected = ExpectedLabels { rows: 12, or_rows: None, is_certain: true, has_columns: false };
        let file = open(Hints { labels: Some(expected), ..Hints::new(MEMORY) })?;
        let columns = Vec::from_iter((0..file.entries().len()).filter(|&entry| file.entries()[entry].rows == 12));
        file.columns(&columns).map(drop)
    };
    let as_vectors = || {
        let input = Input::new(open(Hints::new(MEMORY))?, &Selection::default(), Path::new(""))?;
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
