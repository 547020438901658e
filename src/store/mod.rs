//! The content-addressed store: files by their hash, and recipes by the hash of what they made.
//!
//! Every file is published by rename and checked when it is read, so whatever is missing or damaged is
//! a cache miss. Results never depend on a lock: locks only stop `gc` from undoing a running job's work.

mod checkpoint;
mod gc;
mod lease;
mod records;
mod verify;

use std::{
    fs::{
        File, {self},
    },
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use arrow_buffer::Buffer;
pub use checkpoint::Checkpoint;
pub use gc::Policy;
pub use lease::Lease;
pub use records::{Record, Run, Written};

use crate::{
    error::{Error, failed},
    mapped::map_file,
    recipe::{Hash, Recipe},
};

/// All that qvis writes is under this folder, named for the store's format.
const VERSION: &str = "v1";

/// A folder of the store, whose files are named by a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bucket {
    /// Artifacts, by their content.
    Objects,
    /// [`Record`]s, by their recipe.
    Recipes,
    /// What is known of input files, by their stamps.
    Inputs,
    /// The latest [`Run`] of each pipeline and variant.
    Runs,
    /// Unfinished stages, by their recipe and kind of device.
    Checkpoints,
}

impl Bucket {
    const ALL: [Self; 5] = [Self::Objects, Self::Recipes, Self::Inputs, Self::Runs, Self::Checkpoints];

    fn name(self) -> &'static str {
        match self {
            Self::Objects => "objects",
            Self::Recipes => "recipes",
            Self::Inputs => "inputs",
            Self::Runs => "runs",
            Self::Checkpoints => "checkpoints",
        }
    }
}

/// One file of a bucket.
#[derive(Clone, Copy, Debug)]
struct StoredFile {
    bucket: Bucket,
    name: Hash,
    bytes: u64,
    touched: SystemTime,
}

/// A store for reading. It need not exist; [`Store::lease`] makes it, and gives the right to write.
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

    /// Whether a record's object is there, at the right size. Only reading it checks its content.
    pub fn holds(&self, record: &Record) -> bool {
        fs::metadata(self.object_path(record.output)).is_ok_and(|object| object.len() == record.bytes)
    }

    /// The object's bytes, if they are there and have this hash.
    pub fn object(&self, hash: Hash) -> Option<Buffer> {
        map_file(&self.object_path(hash)).ok().map(Buffer::from).filter(|bytes| Hash::of(bytes) == hash)
    }

    pub fn objects_starting_with(&self, prefix: &str) -> Vec<Hash> {
        let names = self.entries(Bucket::Objects).into_iter().map(|entry| entry.name);
        names.filter(|name| name.to_string().starts_with(prefix)).collect()
    }

    pub fn checkpoint(&self, recipe: Recipe, device: &str) -> Checkpoint {
        let path = self.path(Bucket::Checkpoints, Hash::of_value(&(recipe.spelled_out(), device)));
        Checkpoint::new(path, self.folder("tmp"), recipe, device)
    }

    /// The size of the objects and checkpoints. The records beside them are too small to count.
    pub fn bytes(&self) -> u64 {
        [Bucket::Objects, Bucket::Checkpoints]
            .into_iter()
            .flat_map(|bucket| self.entries(bucket))
            .map(|entry| entry.bytes)
            .sum()
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.root.join(VERSION).join(name)
    }

    fn path(&self, bucket: Bucket, name: Hash) -> PathBuf {
        self.folder(bucket.name()).join(name.to_string())
    }

    /// Passes over any file that qvis did not name.
    fn entries(&self, bucket: Bucket) -> Vec<StoredFile> {
        let describe = |entry: fs::DirEntry| {
            let name: Hash = entry.file_name().to_str()?.parse().ok()?;
            let file = entry.metadata().ok().filter(|file| file.is_file() && entry.file_name() == *name.to_string())?;
            Some(StoredFile { bucket, name, bytes: file.len(), touched: file.modified().ok()? })
        };
        fs::read_dir(self.folder(bucket.name())).into_iter().flatten().flatten().filter_map(describe).collect()
    }

    /// Holds the store's lock until the result is dropped, where locks are available.
    fn locked(&self, lock: fn(&File) -> io::Result<()>) -> Option<File> {
        let file = File::options().read(true).append(true).create(true).open(self.folder("lock")).ok()?;
        lock(&file).is_ok().then_some(file)
    }

    fn remove(&self, path: &Path) -> Result<(), Error> {
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.unwritable(&error)),
            _ => Ok(()),
        }
    }

    fn unwritable(&self, error: &io::Error) -> Error {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space, as `qvis gc` does, or",
            _ => "make it writable, or",
        };
        let store = self.root.display();
        failed!("cannot write to the store {store}: {error}: {remedy} choose another with --store or QVIS_STORE")
    }
}
