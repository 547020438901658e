//! Everything that a run does with a file, for the fuzzer and the property tests.

use std::path::Path;

use super::{
    Input, Selection,
    formats::Hints,
    shards::{Shard, Shards},
};
use crate::error::Result;

/// Reads `bytes` as a file called `name`, first as labels and then as vectors.
pub fn read_all(name: &str, bytes: &[u8]) -> [Result<()>; 2] {
    let open = |hints| Shards::new(Path::new(name), vec![Shard::new(bytes.to_vec().into(), name.into(), hints)?]);
    let as_labels = || {
        let file = open(Hints { labels: Some(12), header: None })?;
        let columns = Vec::from_iter((0..file.entries().len()).filter(|&entry| file.entries()[entry].rows == 12));
        file.columns(&columns).map(drop)
    };
    let as_vectors = || {
        let input = Input::new(open(Hints::default())?, &Selection::default(), Path::new(""))?;
        input.describe().to_string();
        let vectors = input.vectors()?;
        assert_eq!(vectors.shape(), input.shape());
        vectors.checked_hash()?;
        assert_eq!(input.columns()?.table.num_rows(), input.shape().rows);
        Ok(())
    };
    [as_labels(), as_vectors()]
}
