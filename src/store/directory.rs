//! The store's folders, and where each file lies in them.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use arrow_buffer::Buffer;

use super::Checkpoint;
use crate::{
    error::{Error, failed},
    mapped::map_file,
    recipe::{Hash, Recipe},
};

/// All that qvis writes is under this folder, which is named for the version of the store's format.
const VERSION: &str = "v1";

/// A bucket is a folder of the store whose files are each named by a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bucket {
    /// This holds the artifacts, named by the hash of their content.
    Objects,
    /// This holds the records of what was made, named by the key of their recipe.
    Recipes,
    /// This holds what is known of input files, named by a hash of their stamps.
    Inputs,
    /// This holds the latest run of each pipeline and variant.
    Runs,
    /// This holds the state of unfinished stages, named by a hash of their recipe and kind of device.
    Checkpoints,
}

impl Bucket {
    pub(super) const ALL: [Self; 5] = [Self::Objects, Self::Recipes, Self::Inputs, Self::Runs, Self::Checkpoints];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Objects => "objects",
            Self::Recipes => "recipes",
            Self::Inputs => "inputs",
            Self::Runs => "runs",
            Self::Checkpoints => "checkpoints",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StoredFile {
    pub bucket: Bucket,
    pub name: Hash,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// A `Store` reads a store, which need not exist yet. [`Store::lease`] creates the folders, and gives the right to
/// write.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.root.join(VERSION).is_dir()
    }

    pub fn object_path(&self, hash: Hash) -> PathBuf {
        self.path(Bucket::Objects, hash)
    }

    /// Returns an object's bytes, provided that the file is present and still has this hash.
    pub fn object(&self, hash: Hash) -> Option<Buffer> {
        map_file(&self.object_path(hash)).ok().map(Buffer::from).filter(|bytes| Hash::of(bytes) == hash)
    }

    /// Lists the objects whose hash, in hexadecimal, starts with `prefix`.
    pub fn objects_starting_with(&self, prefix: &str) -> Vec<Hash> {
        let names = self.entries(Bucket::Objects).into_iter().map(|entry| entry.name);
        names.filter(|name| name.to_string().starts_with(prefix)).collect()
    }

    pub fn checkpoint(&self, recipe: Recipe, device: &str) -> Checkpoint {
        let path = self.path(Bucket::Checkpoints, Hash::of_value(&(&recipe, device)));
        Checkpoint::new(path, self.folder("tmp"), recipe, device)
    }

    /// Returns the total size of the objects and checkpoints. The records beside them are too small to count.
    pub fn bytes(&self) -> u64 {
        [Bucket::Objects, Bucket::Checkpoints]
            .into_iter()
            .flat_map(|bucket| self.entries(bucket))
            .map(|entry| entry.bytes)
            .sum()
    }

    pub(super) fn folder(&self, name: &str) -> PathBuf {
        self.root.join(VERSION).join(name)
    }

    pub(super) fn path(&self, bucket: Bucket, name: Hash) -> PathBuf {
        self.folder(bucket.name()).join(name.to_string())
    }

    /// Lists the files of a bucket, and skips any that qvis did not name.
    pub(super) fn entries(&self, bucket: Bucket) -> Vec<StoredFile> {
        let describe = |entry: fs::DirEntry| {
            let name: Hash = entry.file_name().to_str()?.parse().ok()?;
            let file = entry.metadata().ok().filter(|file| file.is_file() && entry.file_name() == *name.to_string())?;
            Some(StoredFile { bucket, name, bytes: file.len(), modified: file.modified().ok()? })
        };
        fs::read_dir(self.folder(bucket.name())).into_iter().flatten().flatten().filter_map(describe).collect()
    }

    /// Takes the store's lock by calling `lock`, and holds it until the result is dropped. Returns `None` where locks
    /// are unavailable.
    pub(super) fn locked(&self, lock: fn(&File) -> io::Result<()>) -> Option<File> {
        let file = File::options().read(true).append(true).create(true).open(self.folder("lock")).ok()?;
        lock(&file).is_ok().then_some(file)
    }

    /// Removes a file. It is no error if the file has already gone.
    pub(super) fn remove(&self, path: &Path) -> Result<(), Error> {
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.unwritable(&error)),
            _ => Ok(()),
        }
    }

    pub(super) fn unwritable(&self, error: &io::Error) -> Error {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space, as `qvis gc` does, or",
            _ => "make it writable, or",
        };
        let store = self.root.display();
        failed!("cannot write to the store {store}: {error}: {remedy} choose another with --store or QVIS_STORE")
    }
}
