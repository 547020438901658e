//! Writing a file that the user named.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufWriter, Write, {self},
    },
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use super::{Stamp, Temp, Watched};
use crate::{
    error::{IoContext, Result, failed, invalid},
    recipe::Hash,
};

/// A destination that is either replaced whole or left as it was.
#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    inputs: Watched,
}

impl Output {
    /// Refuses a path that is one of the inputs, by whatever name, or is write-protected.
    pub fn new(path: &Path, inputs: &Watched) -> Result<Self> {
        let mut output = Self { path: path.into(), inputs: inputs.clone() };
        let Ok(existing) = fs::metadata(path) else { return Ok(output) };
        let same = |input: &&Path| {
            fs::metadata(input).is_ok_and(|input| (input.dev(), input.ino()) == (existing.dev(), existing.ino()))
        };
        if let Some(input) = inputs.paths().find(same) {
            let (path, input) = (path.display(), input.display());
            return Err(invalid!("writing {path} would overwrite the input {input}: choose another output"));
        }
        if !existing.is_file() {
            return Err(invalid!("the output {} is a folder or a device: name a file", path.display()));
        }
        // A link into the store is replaced. Any other is followed, as a shell would follow it.
        if links_to_hash(path) {
            return Ok(output);
        }
        if existing.permissions().readonly() {
            return Err(invalid!("{} is write-protected: choose another output, or make it writable", path.display()));
        }
        if path.is_symlink() {
            output.path = fs::canonicalize(path).writing(path)?;
        }
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn inputs(&self) -> &Watched {
        &self.inputs
    }

    /// Fails now if writing would, so that no long run ends with nowhere to put its result.
    pub fn check_writable(&self) -> Result<()> {
        self.begin().map(drop)
    }

    /// Writes beside the destination, syncs, and renames, provided that the inputs have not changed.
    pub fn write(&self, content: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Stamp> {
        self.draft(content)?.publish()
    }

    /// All of [`Self::write`] but the rename.
    pub fn draft(&self, content: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Draft> {
        let temp = self.begin()?;
        let mut sink = Sink { file: BufWriter::with_capacity(1 << 16, temp.file()), failure: None };
        let written = content(&mut sink);
        if let Some(failure) = sink.failure {
            return Err(failed!("cannot write {}: {failure}", self.path.display()));
        }
        written?;
        sink.file.flush().writing(&self.path)?;
        drop(sink);
        if let Ok(earlier) = fs::symlink_metadata(&self.path)
            && earlier.is_file()
        {
            // A private result stays private. Some file systems have no modes to set.
            let _ = temp.file().set_permissions(earlier.permissions());
        }
        temp.file().sync_data().writing(&self.path)?;
        Ok(Draft { output: self.clone(), temp })
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<Stamp> {
        self.write(|sink| sink.write_all(bytes).writing(&self.path))
    }

    fn begin(&self) -> Result<Temp> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(folder).writing(&self.path)?;
        Temp::sweep(folder);
        Temp::new_in(folder).writing(&self.path)
    }
}

/// A finished file that has yet to replace its destination.
pub struct Draft {
    pub output: Output,
    temp: Temp,
}

impl Draft {
    pub fn publish(self) -> Result<Stamp> {
        let Output { path, inputs } = &self.output;
        inputs.check_unchanged()?;
        Ok(self.temp.publish(path).and_then(|file| file.metadata()).writing(path)?.into())
    }
}

/// Keeps the system's own error, which an encoder above it would bury in its own.
pub struct Sink<'a> {
    file: BufWriter<&'a File>,
    failure: Option<String>,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).inspect_err(|error| self.failure = Some(error.to_string()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().inspect_err(|error| self.failure = Some(error.to_string()))
    }
}

/// The way from one existing folder to another, which stays right if both move together.
pub fn relative(from: &Path, to: &Path) -> io::Result<PathBuf> {
    let (from, to) = (Path::new(".").join(from).canonicalize()?, Path::new(".").join(to).canonicalize()?);
    let shared = from.components().zip(to.components()).take_while(|(from, to)| from == to).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(to.components().skip(shared)).collect())
}

/// The one spelling of a path that need not exist yet, with no link and no `..` in it.
pub fn resolved(path: &Path) -> PathBuf {
    let mut resolved = std::env::current_dir().unwrap_or_default();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// Whether a path is a link to a file that is named by a hash, as a store's artifacts are.
pub fn links_to_hash(path: &Path) -> bool {
    fs::read_link(path)
        .is_ok_and(|target| target.file_name().and_then(|name| name.to_str()?.parse::<Hash>().ok()).is_some())
}
