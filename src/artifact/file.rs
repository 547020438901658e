//! Encodes artifacts as Arrow or Parquet files, and decodes them.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, Field, Schema};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::errors::ParquetError;
use rayon::ThreadPool;
use serde::Deserialize;
use serde_json::Value;

use super::{Artifact, ArtifactType, Kind, columns::ColumnReader, meta::Meta};
use crate::{
    error::{Result, failed, invalid},
    files::{self, catch_decoder_panic, damaged, ipc},
    mapped::map_file,
    recipe::{Hash, json},
};

/// The key of the schema's metadata that holds [`Meta`] as JSON.
const METADATA_KEY: &str = "qvis";

/// An artifact that is ready to be written. Arrow's writer passes each buffer on as it lies in memory, and Parquet is
/// encoded as it is written, so the whole file is never in memory.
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

    /// Writes the file, and calls `on_hash` as soon as its hash is known. An Arrow file is hashed from memory while it
    /// is written, so its hash is known long before the write ends.
    pub fn write_and_hash(
        &self,
        out: impl Write + Send,
        pool: &ThreadPool,
        on_hash: impl FnOnce(Hash) + Send,
    ) -> io::Result<()> {
        if !self.is_arrow {
            return pool.install(|| self.write_hashed(out)).map(on_hash);
        }
        pool.in_place_scope(|scope| {
            // Hashing can fail only if encoding does, and then the write below reports the same error.
            scope.spawn(|_| _ = self.write_hashed(io::sink()).map(on_hash));
            self.write_to(out)
        })
    }

    /// Returns the hash that the file would have, without writing it.
    pub fn hash(&self) -> Result<Hash> {
        self.write_hashed(io::sink()).map_err(|error| failed!("cannot encode an artifact: {error}"))
    }

    fn write_hashed(&self, out: impl Write + Send) -> io::Result<Hash> {
        // The buffer gathers small writes into pieces that are worth hashing in parallel. Large writes bypass it.
        let mut hashing = BufWriter::with_capacity(1 << 20, HashingWriter { hasher: blake3::Hasher::new(), out });
        self.write_to(&mut hashing)?;
        Ok(hashing.into_inner()?.hasher.finalize().into())
    }
}

/// Hashes each piece while `out` writes it.
struct HashingWriter<W> {
    hasher: blake3::Hasher,
    out: W,
}

impl<W: Write + Send> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (written, _) = rayon::join(|| self.out.write_all(bytes), || self.hasher.update_rayon(bytes));
        written.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// An artifact's file that has been read and has passed every check.
pub struct Decoded {
    pub artifact: Artifact,
    pub meta: Meta,
    pub table: RecordBatch,
    pub bytes: Buffer,
}

impl Decoded {
    /// Returns the artifact as a `T`, or an error that names `path` if it is of another kind.
    pub fn expect<T: ArtifactType>(&self, path: &Path) -> Result<&T> {
        T::from_artifact(&self.artifact).ok_or_else(|| self.meta.wrong_kind_error(T::KIND, path))
    }

    /// Returns whether this artifact descends from the very bytes of `ancestor`.
    pub fn is_made_from(&self, ancestor: &Self) -> bool {
        self.meta.sources().get(ancestor.meta.kind.name()) == Some(&Hash::of(&ancestor.bytes))
    }
}

/// Reads an artifact's file. The buffers of an Arrow file are used in place, from its memory map.
pub fn read(path: &Path) -> Result<Decoded> {
    let foreign = || invalid!("{} is not an artifact: give a file as one of qvis's stages wrote it", path.display());
    read_if_artifact(path)?.ok_or_else(foreign)
}

/// Does as [`read`] does, but returns `None` for a file that has no artifact's metadata.
pub fn read_if_artifact(path: &Path) -> Result<Option<Decoded>> {
    decode(map_file(path)?.into()).map_err(|fault| invalid!("cannot use {}: {fault}", path.display()))
}

/// Returns `None` for bytes that have no artifact's metadata. An error says what is wrong, and gives the remedy.
pub fn decode(bytes: Buffer) -> Result<Option<Decoded>, String> {
    let table = catch_decoder_panic(|| decode_table(&bytes));
    let table = table.map_err(|error| format!("{error}. If it is an artifact, run its stage again"))?;
    let Some(table) = table else { return Ok(None) };
    let unsound = |fault: String| format!("{fault}. It is damaged or truncated: run its stage again");

    let schema = table.schema();
    let meta: Value =
        serde_json::from_str(&schema.metadata()[METADATA_KEY]).map_err(|error| unsound(error.to_string()))?;
    // The format is checked first, since the rest of the metadata may have changed in a newer one.
    let newest = Kind::deserialize(&meta["kind"]).map_or(1, Kind::format);
    if let Some(format) = meta["format"].as_u64().filter(|&format| format > newest.into()) {
        return Err(format!("it has format {format}, and this qvis reads up to {newest}: use a newer qvis"));
    }
    let meta = Meta::deserialize(meta).map_err(|error| unsound(format!("its metadata is incomplete: {error}")))?;
    let Meta { format, extent, ref details, .. } = meta;
    let columns = ColumnReader { table: &table, format, extent, points: meta.points(), details };
    let artifact = meta.kind.read(&columns).map_err(unsound)?;
    Ok(Some(Decoded { artifact, meta, table, bytes }))
}

/// Returns `None` for a file that is no artifact. That may be a large input, so only its schema is decoded.
fn decode_table(bytes: &Buffer) -> Result<Option<RecordBatch>> {
    let is_ours = |schema: &Schema| schema.metadata().contains_key(METADATA_KEY);
    if bytes.starts_with(b"ARROW1") {
        if !is_ours(&*ipc::schema(ipc::footer(bytes)?.schema())?) {
            return Ok(None);
        }
        let (schema, batches) = ipc::read(bytes)?;
        concat_batches(&schema, &batches).map(Some).map_err(damaged)
    } else if bytes.starts_with(b"PAR1") {
        let bytes = Bytes::from(bytes.clone());
        let metadata = files::parquet_metadata(&bytes)?;
        if !is_ours(metadata.schema()) {
            return Ok(None);
        }
        files::read_parquet(&bytes, &metadata).map(Some).map_err(damaged)
    } else {
        Ok(None)
    }
}
