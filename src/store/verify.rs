//! The check of every file in the store against its hash.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Store, checkpoint, directory::Bucket};
use crate::error::Result;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub files: usize,
    pub bytes: u64,
    pub damaged: Vec<PathBuf>,
}

impl Store {
    /// Checks every file. With `repair`, it also removes the damaged ones, so that the next run makes them again.
    pub fn verify(&self, repair: bool) -> Result<Verification> {
        let mut verification = Verification::default();
        for entry in Bucket::ALL.into_iter().flat_map(|bucket| self.entries(bucket)) {
            let path = self.path(entry.bucket, entry.name);
            let is_intact = match entry.bucket {
                Bucket::Objects => self.object(entry.name).is_some(),
                Bucket::Checkpoints => checkpoint::is_intact_file(&path),
                Bucket::Recipes | Bucket::Inputs | Bucket::Runs => {
                    self.read::<Value>(entry.bucket, entry.name).is_some()
                }
            };
            verification.files += 1;
            verification.bytes += entry.bytes;
            // A file that has vanished since it was listed is not damaged: a job or `gc` removed it.
            if !is_intact && path.exists() {
                if repair {
                    self.remove(&path)?;
                }
                verification.damaged.push(path);
            }
        }
        Ok(verification)
    }
}
