//! A running job's right to write to the store, and its list of what `gc` must leave alone.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    time::SystemTime,
};

use serde::Serialize;

use super::{Record, Run, Store, directory::Bucket, records::with_checksum};
use crate::{
    error::Result,
    files::TempFile,
    recipe::{Hash, Recipe},
};

/// The first line is fixed by the Cache Directory Tagging Specification.
const CACHE_TAG: &str =
    "Signature: 8a477f597d28d172789f06886806bc55\n# qvis can recompute all that is in this folder.\n";

pub struct Lease {
    store: Store,
    /// This file lists the pinned hashes, one on each line. Once its process has died, `gc` removes it.
    pins: TempFile,
}

impl Store {
    /// Creates the store's folders if they are missing, clears away what dead jobs left, and starts a lease.
    pub fn lease(&self) -> Result<Lease> {
        let begin = || {
            for name in Bucket::ALL.map(Bucket::name).into_iter().chain(["tmp", "leases"]) {
                fs::create_dir_all(self.folder(name))?;
            }
            for (name, text) in [(".gitignore", "*\n"), ("CACHEDIR.TAG", CACHE_TAG)] {
                if fs::metadata(self.folder(name)).map_or(true, |file| file.len() == 0) {
                    fs::write(self.folder(name), text)?;
                }
            }
            TempFile::remove_abandoned(&self.folder("tmp"));
            TempFile::remove_abandoned(&self.folder("leases"));
            TempFile::new_in(&self.folder("leases"))
        };
        Ok(Lease { store: self.clone(), pins: begin().map_err(|error| self.unwritable(&error))? })
    }
}

impl Lease {
    /// Protects a record's object from `gc` while this lease lasts. It also touches the record's file, whose
    /// modification time tells `gc` when the object was last used.
    pub fn pin(&self, record: &Record) {
        self.append_pin(record.output);
        let file = File::options().write(true).open(self.store.path(Bucket::Recipes, record.recipe.key()));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Protects a recipe's checkpoint from `gc`. Each call also shows other hosts that this job is alive.
    pub fn pin_checkpoint(&self, recipe: &Recipe) {
        self.append_pin(recipe.key());
    }

    fn append_pin(&self, hash: Hash) {
        // `gc` holds the lock from when it reads the pins until its last removal, so no pin is added in between.
        let _shared = self.store.locked(File::lock_shared);
        // If a pin cannot be written, the only risk is that something is computed again.
        let _ = self.pins.file().write_all(format!("{hash}\n").as_bytes());
    }

    /// Writes a file that is not yet part of the store, and returns it with its size. The file is not synced, because
    /// one that a power cut damages fails its hash when it is read.
    pub fn draft(&self, content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<(TempFile, u64)> {
        let write = || {
            let temp = TempFile::new_in(&self.store.folder("tmp"))?;
            let mut out = BufWriter::new(temp.file());
            content(&mut out)?;
            let bytes = out.into_inner()?.metadata()?.len();
            Ok((temp, bytes))
        };
        write().map_err(|error| self.store.unwritable(&error))
    }

    /// Publishes a draft as the record's object. The record is written last, so it never names an unfinished file.
    pub fn publish(&self, draft: TempFile, record: &Record) -> Result<()> {
        self.pin(record);
        // A failure is ignored, because some file systems have no permissions.
        let _ = draft.make_read_only();
        draft.publish(&self.store.object_path(record.output)).map_err(|error| self.store.unwritable(&error))?;
        self.write(Bucket::Recipes, record.recipe.key(), record)
    }

    pub fn remember_input(&self, key: Hash, facts: &impl Serialize) -> Result<()> {
        self.write(Bucket::Inputs, key, facts)
    }

    pub fn remember_run(&self, run: &Run) -> Result<()> {
        self.write(Bucket::Runs, run.key(), run)
    }

    fn write(&self, bucket: Bucket, name: Hash, value: &impl Serialize) -> Result<()> {
        let (draft, _) = self.draft(|out| out.write_all(with_checksum(name, value).as_bytes()))?;
        draft.publish(&self.store.path(bucket, name)).map(drop).map_err(|error| self.store.unwritable(&error))
    }
}
