//! Checking every file of the store against its hash.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Bucket, Store, checkpoint};
use crate::error::Result;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub files: usize,
    pub bytes: u64,
    pub damaged: Vec<PathBuf>,
}

impl Store {
    /// With `repair`, removes the damaged files, so that the next run makes them again.
    pub fn verify(&self, repair: bool) -> Result<Verification> {
        let mut found = Verification::default();
        for entry in Bucket::ALL.into_iter().flat_map(|bucket| self.entries(bucket)) {
            let path = self.path(entry.bucket, entry.name);
            let sound = match entry.bucket {
                Bucket::Objects => self.object(entry.name).is_some(),
                Bucket::Checkpoints => checkpoint::is_sound(&path),
                Bucket::Recipes | Bucket::Inputs | Bucket::Runs => {
                    self.read::<Value>(entry.bucket, entry.name).is_some()
                }
            };
            found.files += 1;
            found.bytes += entry.bytes;
            // A file that went since it was listed was taken by a job or by `gc`.
            if !sound && path.exists() {
                if repair {
                    self.remove(&path)?;
                }
                found.damaged.push(path);
            }
        }
        Ok(found)
    }
}
