//! Artifacts to and from the bytes of their files.

use std::{
    io::{self, BufWriter, Write},
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, Field, Schema};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::{arrow::arrow_reader::ParquetRecordBatchReaderBuilder, errors::ParquetError};
use rayon::ThreadPool;
use serde::Deserialize;
use serde_json::Value;

use super::{Artifact, Meta, Table, columns::Reader, meta::FORMAT};
use crate::{
    error::{Result, failed, invalid},
    files,
    mapped::map_file,
    recipe::{Hash, json},
};

/// The key of the schema's metadata that holds [`Meta`] as JSON.
const METADATA_KEY: &str = "qvis";

/// An artifact as the table of its file. Arrow's writer hands each buffer on as it lies in memory, and
/// Parquet is encoded as it is written, so the file is never held whole.
pub struct Encoded {
    table: RecordBatch,
    is_arrow: bool,
}

impl Encoded {
    pub fn new(artifact: &Artifact, meta: &Meta) -> Result<Self> {
        let (names, columns): (Vec<_>, Vec<_>) = artifact.columns().into_iter().unzip();
        let fields =
            names.into_iter().zip(&columns).map(|(name, array)| Field::new(name, array.data_type().clone(), false));
        let schema = Schema::new_with_metadata(Vec::from_iter(fields), [(METADATA_KEY, json(meta).to_string())]);
        let table = RecordBatch::try_new(Arc::new(schema), columns);
        let table = table.map_err(|error| failed!("cannot encode the {}: {error}", meta.kind.name()))?;
        Ok(Self { table, is_arrow: meta.kind.extension() == "arrow" })
    }

    pub fn write_to(&self, out: impl Write + Send) -> io::Result<()> {
        if !self.is_arrow {
            return files::write_parquet(&self.table, out).map_err(|error| match error {
                ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
                other => io::Error::other(other),
            });
        }
        let written = FileWriter::try_new(out, self.table.schema_ref()).and_then(|mut writer| {
            writer.write(&self.table)?;
            writer.finish()
        });
        written.map_err(|error| match error {
            ArrowError::IoError(_, cause) => cause,
            other => io::Error::other(other),
        })
    }

    /// Writes the file, and tells its hash as soon as that is known: for Arrow, long before the end.
    pub fn write_and_hash(
        &self,
        out: impl Write + Send,
        pool: &ThreadPool,
        tell: impl FnOnce(Hash) + Send,
    ) -> io::Result<()> {
        if !self.is_arrow {
            return pool.install(|| self.hash_through(out)).map(tell);
        }
        pool.in_place_scope(|scope| {
            // Only a fault of encoding can stop this, and that stops the writing too.
            scope.spawn(|_| _ = self.hash_through(io::sink()).map(tell));
            self.write_to(out)
        })
    }

    /// The hash that the file would have.
    pub fn hash(&self) -> Result<Hash> {
        self.hash_through(io::sink()).map_err(|error| failed!("cannot encode an artifact: {error}"))
    }

    fn hash_through(&self, out: impl Write + Send) -> io::Result<Hash> {
        // The buffer gathers small writes into pieces worth sharing among threads; large ones pass it by.
        let mut hashing = BufWriter::with_capacity(1 << 20, Hashing { hasher: blake3::Hasher::new(), out });
        self.write_to(&mut hashing)?;
        Ok(hashing.into_inner()?.hasher.finalize().into())
    }
}

struct Hashing<W> {
    hasher: blake3::Hasher,
    out: W,
}

impl<W: Write + Send> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (written, _) = rayon::join(|| self.out.write_all(bytes), || self.hasher.update_rayon(bytes));
        written.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A file that has been read and found sound.
pub struct Decoded {
    pub artifact: Artifact,
    pub meta: Meta,
    pub table: RecordBatch,
    pub bytes: Buffer,
}

impl Decoded {
    /// The table, if the file at `path` was of the kind expected.
    pub fn table<T: Table>(&self, path: &Path) -> Result<&T> {
        T::within(&self.artifact).ok_or_else(|| self.meta.is_not(T::KIND, path))
    }
}

impl Meta {
    /// The error for a file of another kind than was asked for.
    pub fn is_not(&self, wanted: super::Kind, path: &Path) -> crate::Error {
        invalid!("{} holds the {}, not the {} that is needed here", path.display(), self.kind.name(), wanted.name())
    }
}

/// Reads an artifact's file. An Arrow file is used in place.
pub fn read(path: &Path) -> Result<Decoded> {
    let foreign = || invalid!("{} is not an artifact: give a file as one of qvis's stages wrote it", path.display());
    read_if_artifact(path)?.ok_or_else(foreign)
}

pub fn read_if_artifact(path: &Path) -> Result<Option<Decoded>> {
    decode(map_file(path)?.into()).map_err(|fault| invalid!("cannot use {}: {fault}", path.display()))
}

/// `None` for bytes that make no claim to be an artifact. An error says what is wrong, and the remedy.
pub fn decode(bytes: Buffer) -> Result<Option<Decoded>, String> {
    let damaged = |fault: String| format!("{fault}. It is damaged or truncated: run its stage again");
    // Arrow's decoders may panic on offsets that lie.
    let table = panic::catch_unwind(AssertUnwindSafe(|| decode_table(&bytes)));
    let table = table.unwrap_or_else(|_| Err(ArrowError::ParseError("its structure is inconsistent".into())));
    let Some(table) = table.map_err(|error| damaged(error.to_string()))? else { return Ok(None) };

    let schema = table.schema();
    let meta: Value =
        serde_json::from_str(&schema.metadata()[METADATA_KEY]).map_err(|error| damaged(error.to_string()))?;
    if let Some(format) = meta["format"].as_u64().filter(|&format| format > FORMAT.into()) {
        return Err(format!("it has format {format}, and this qvis reads up to {FORMAT}: use a newer qvis"));
    }
    let meta = Meta::deserialize(meta).map_err(|error| damaged(format!("its metadata is incomplete: {error}")))?;
    let artifact = meta.kind.read(&Reader { table: &table, meta: &meta }).map_err(damaged)?;
    Ok(Some(Decoded { artifact, meta, table, bytes }))
}

fn decode_table(bytes: &Buffer) -> Result<Option<RecordBatch>, ArrowError> {
    let is_ours = |schema: &Schema| schema.metadata().contains_key(METADATA_KEY);
    let (schema, batches) = if bytes.starts_with(b"ARROW1") {
        files::read_ipc(bytes)?
    } else if bytes.starts_with(b"PAR1") {
        let file = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes.clone()))?;
        let schema = file.schema().clone();
        let batches = is_ours(&schema).then(|| file.with_batch_size(1 << 26).build()).transpose()?;
        (schema, batches.into_iter().flatten().collect::<Result<_, _>>()?)
    } else {
        return Ok(None);
    };
    is_ours(&schema).then(|| concat_batches(&schema, &batches)).transpose()
}
