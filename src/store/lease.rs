//! A running job's right to write to the store, and its list of what `gc` must leave alone.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufWriter, Write, {self},
    },
    time::SystemTime,
};

use serde::Serialize;

use super::{Bucket, Record, Run, Store, records::seal};
use crate::{
    error::Result,
    files::Temp,
    recipe::{Hash, Recipe},
};

/// The first line is fixed by the Cache Directory Tagging Specification.
const CACHE_TAG: &str =
    "Signature: 8a477f597d28d172789f06886806bc55\n# qvis can recompute all that is in this folder.\n";

pub struct Lease {
    store: Store,
    /// The pinned hashes, one a line.
    pins: Temp,
}

impl Store {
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
            Temp::sweep(&self.folder("tmp"));
            Temp::sweep(&self.folder("leases"));
            Temp::new_in(&self.folder("leases"))
        };
        Ok(Lease { store: self.clone(), pins: begin().map_err(|error| self.unwritable(&error))? })
    }
}

impl Lease {
    /// Keeps a record's object from `gc` while this lease lasts, and notes the use for `gc` by age.
    pub fn pin(&self, record: &Record) {
        self.list(record.output);
        let file = File::options().write(true).open(self.store.path(Bucket::Recipes, record.recipe.key()));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Keeps a recipe's checkpoint from `gc`. Each call also shows other hosts that this job is alive.
    pub fn pin_checkpoint(&self, recipe: &Recipe) {
        self.list(recipe.key());
    }

    fn list(&self, hash: Hash) {
        // `gc` holds the lock from reading the pins to its last removal.
        let _shared = self.store.locked(File::lock_shared);
        // A pin that cannot be written risks only computing something again.
        let _ = self.pins.file().write_all(format!("{hash}\n").as_bytes());
    }

    /// Writes a file that is not yet part of the store, and gives its size. It is not synced: a file
    /// that a power cut spoils fails its hash.
    pub fn draft(&self, content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<(Temp, u64)> {
        let write = || {
            let temp = Temp::new_in(&self.store.folder("tmp"))?;
            let mut out = BufWriter::new(temp.file());
            content(&mut out)?;
            let bytes = out.into_inner()?.metadata()?.len();
            Ok((temp, bytes))
        };
        write().map_err(|error| self.store.unwritable(&error))
    }

    /// Makes a draft the record's object. The record comes last, so it never names an unfinished file.
    pub fn publish(&self, draft: Temp, record: &Record) -> Result<()> {
        self.pin(record);
        // Some file systems have no modes to set.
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
        let (draft, _) = self.draft(|out| out.write_all(seal(name, value).as_bytes()))?;
        draft.publish(&self.store.path(bucket, name)).map(drop).map_err(|error| self.store.unwritable(&error))
    }
}
