//! Atomic writing of a file that the user named.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{FileStamp, TempFile, WatchedFiles, links_to_hash};
use crate::error::{IoContext, Result, failed, invalid};

/// A large buffer is written in pieces of this size.
const PIECE_BYTES: usize = 8 << 20;

/// An output is a destination that is either replaced whole or left as it was.
#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    inputs: WatchedFiles,
}

impl Output {
    /// Refuses a path that is write-protected, is no regular file, or is one of the inputs under any name.
    pub fn new(path: &Path, inputs: &WatchedFiles) -> Result<Self> {
        let mut output = Self { path: path.into(), inputs: inputs.clone() };
        let Ok(existing) = fs::metadata(path) else { return Ok(output) };
        let is_same_file = |input: &&Path| {
            fs::metadata(input).is_ok_and(|input| (input.dev(), input.ino()) == (existing.dev(), existing.ino()))
        };
        if let Some(input) = inputs.paths().find(is_same_file) {
            let (path, input) = (path.display(), input.display());
            return Err(invalid!("writing {path} would overwrite the input {input}: choose another output"));
        }
        if !existing.is_file() {
            return Err(invalid!("the output {} is a folder or a device: name a file", path.display()));
        }
        // A link into the store is itself replaced, so that the object stays intact. Any other link is followed, as a
        // shell would follow it.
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

    pub fn inputs(&self) -> &WatchedFiles {
        &self.inputs
    }

    /// Fails now if writing would, so that no long run ends with nowhere to put its result.
    pub fn check_writable(&self) -> Result<()> {
        self.create_temp_file().map(drop)
    }

    /// Writes a temporary file beside the destination, syncs it, and renames it unless the inputs have changed.
    pub fn write(&self, content: impl FnOnce(&mut Sink) -> Result<()>) -> Result<FileStamp> {
        self.draft(content)?.publish()
    }

    /// Does all that [`Self::write`] does except for the rename, which [`Draft::publish`] does.
    pub fn draft(&self, content: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Draft> {
        let temp = self.create_temp_file()?;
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
            // The new file takes the permissions of the one it replaces, so that a private result stays private. A
            // failure is ignored, because some file systems have no permissions.
            let _ = temp.file().set_permissions(earlier.permissions());
        }
        temp.file().sync_data().writing(&self.path)?;
        Ok(Draft { output: self.clone(), temp })
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<FileStamp> {
        self.write(|sink| sink.write_all(bytes).writing(&self.path))
    }

    fn create_temp_file(&self) -> Result<TempFile> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(folder).writing(&self.path)?;
        TempFile::remove_abandoned(folder);
        TempFile::new_in(folder).writing(&self.path)
    }
}

/// A draft is a finished file that has yet to replace its destination.
pub struct Draft {
    pub output: Output,
    temp: TempFile,
}

impl Draft {
    /// Renames the draft to its destination unless the inputs have changed, and returns the new file's stamp.
    pub fn publish(self) -> Result<FileStamp> {
        let Output { path, inputs } = &self.output;
        inputs.check_unchanged()?;
        Ok(self.temp.publish(path).and_then(|file| file.metadata()).writing(path)?.into())
    }
}

/// This writer remembers the system's error, which an encoder that writes to it would wrap in an error of its own.
pub struct Sink<'a> {
    file: BufWriter<&'a File>,
    failure: Option<String>,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.file.write_all(piece).inspect_err(|error| self.failure = Some(error.to_string()))?;
        // The disk starts on a piece while the next is copied, which shortens the sync. That reports any failure.
        #[cfg(target_os = "linux")]
        if piece.len() == PIECE_BYTES {
            // SAFETY: the descriptor is open, and the call changes no contents.
            unsafe {
                libc::sync_file_range(
                    std::os::fd::AsRawFd::as_raw_fd(*self.file.get_ref()),
                    0,
                    0,
                    libc::SYNC_FILE_RANGE_WRITE,
                )
            };
        }
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().inspect_err(|error| self.failure = Some(error.to_string()))
    }
}
