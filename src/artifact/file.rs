//! Artifacts to and from the bytes of their files.

use std::{
    io::{
        BufWriter, Write, {self},
    },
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

use super::{Artifact, ArtifactType, Kind, Meta, columns::ColumnReader};
use crate::{
    error::{Result, failed, invalid},
    files::{
        damaged, guarded, ipc, {self},
    },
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
    pub fn expect<T: ArtifactType>(&self, path: &Path) -> Result<&T> {
        T::within(&self.artifact).ok_or_else(|| self.meta.is_not(T::KIND, path))
    }

    /// Refuses an `ancestor` that this artifact was not made from. The paths are those of the two files.
    pub fn check_made_from(&self, ancestor: &Self, paths: [&Path; 2]) -> Result<()> {
        if self.meta.sources().get(ancestor.meta.kind.name()) != Some(&Hash::of(&ancestor.bytes)) {
            let [own, other] = paths.map(Path::display);
            return Err(invalid!("{own} was not made from {other}: give the file that it was"));
        }
        Ok(())
    }
}

impl Meta {
    /// The error for a file of another kind than was asked for.
    pub fn is_not(&self, wanted: Kind, path: &Path) -> crate::Error {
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
    let table = guarded(|| decode_table(&bytes));
    let table = table.map_err(|error| format!("{error}. If it is an artifact, run its stage again"))?;
    let Some(table) = table else { return Ok(None) };
    let unsound = |fault: String| format!("{fault}. It is damaged or truncated: run its stage again");

    let schema = table.schema();
    let meta: Value =
        serde_json::from_str(&schema.metadata()[METADATA_KEY]).map_err(|error| unsound(error.to_string()))?;
    let known = Kind::deserialize(&meta["kind"]).map_or(1, Kind::format);
    if let Some(format) = meta["format"].as_u64().filter(|&format| format > known.into()) {
        return Err(format!("it has format {format}, and this qvis reads up to {known}: use a newer qvis"));
    }
    let meta = Meta::deserialize(meta).map_err(|error| unsound(format!("its metadata is incomplete: {error}")))?;
    let Meta { format, extent, ref details, .. } = meta;
    let artifact = meta
        .kind
        .read(&ColumnReader { table: &table, format, extent, points: meta.points(), details })
        .map_err(unsound)?;
    Ok(Some(Decoded { artifact, meta, table, bytes }))
}

/// Of a file that is no artifact, only the schema is decoded.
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
