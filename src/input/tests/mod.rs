mod choices;
mod columns;
mod folders;
mod forms;
mod joins;
mod properties;
mod refusals;
mod text;

use std::{
    fs,
    path::{Path, PathBuf},
};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};

use super::*;
use crate::error::Result;

const MEMORY: usize = 256 << 20;

/// Returns the paths of the files that tests/data/make.py writes.
fn forms() -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir("tests/data/forms").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(paths.len() > 40);
    paths
}

fn form(name: &str) -> Vec<u8> {
    fs::read(Path::new("tests/data/forms").join(name)).unwrap()
}

/// Everything that is read from an input.
#[derive(Debug)]
struct Contents {
    rows: Vec<Vec<f64>>,
    hash: blake3::Hash,
    columns: Columns,
    description: InputDescription,
    imbalance: Option<String>,
}

impl Contents {
    /// Reads the input at `path`. `selection` is the `[input]` table in TOML.
    fn path(path: &Path, selection: &str) -> Result<Self> {
        let mut selection = crate::recipe::json(&selection.parse::<toml::Table>().unwrap());
        Selection::key("input").form.validate(&mut selection).unwrap();
        let input = open(path, &serde_json::from_value(selection).unwrap(), path.parent().unwrap(), MEMORY)?;
        let vectors = input.vectors()?;
        let mut rows = vec![vec![0.0; vectors.shape().dimension]; vectors.shape().rows];
        rows.iter_mut().enumerate().for_each(|(row, out)| vectors.read(row, out));
        Ok(Self {
            rows,
            hash: vectors.checked_hash()?,
            columns: input.columns(MEMORY)?,
            description: input.describe(),
            imbalance: input.imbalance(&vectors),
        })
    }

    /// Writes the files into a scratch folder, and reads the first.
    fn files(files: &[(&str, &[u8])], selection: &str) -> Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
        Self::path(&folder.path().join(files[0].0), selection)
    }

    fn file(name: &str, content: impl AsRef<[u8]>, selection: &str) -> Result<Self> {
        Self::files(&[(name, content.as_ref())], selection)
    }

    /// Returns a carried column's values as text, with `∅` for a missing one.
    fn column(&self, name: &str) -> Vec<String> {
        let column = &self.columns.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).values;
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("∅")).unwrap();
        (0..column.len()).map(|row| formatter.value(row).to_string()).collect()
    }

    fn labels(&self) -> Vec<String> {
        self.column(self.columns.labels.as_deref().unwrap())
    }
}

/// Asserts that reading failed as bad input, with a message that contains all the `words`.
#[track_caller]
fn assert_refused(result: Result<Contents>, words: &[&str]) {
    let error = result.expect_err("not refused");
    assert!(error.is_user_error(), "not refused as bad input: {error:?}");
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "wanted {words:?} in: {message}");
}

/// Returns an npy file in C order. `descr` and `shape` are written into its header as they are.
fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Returns a Parquet file with two rows in each row group.
fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(vec![], table.schema(), None).unwrap();
    for first in (0..table.num_rows()).step_by(2) {
        writer.write(&table.slice(first, 2.min(table.num_rows() - first))).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}
