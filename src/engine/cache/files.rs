//! One artifact to a file that the user names, with no store. Make or Snakemake then decides what is due.

use arrow_buffer::Buffer;

use super::{Checkpoints, Computed};
use crate::{
    artifact::{Artifact, Encoded, Kind, Meta, Shard},
    engine::{Cache, Lineage},
    error::{IoContext, Result},
    files::{Output, WatchedFiles},
    stage::Task,
    store::Checkpoint,
    timing::timed,
};

pub struct FileCache {
    /// It starts with the files that the stage reads.
    pub lineage: Lineage,
    pub kind: Kind,
    pub output: Output,
    /// The part of the rows that the file holds. Its device is filled in here.
    pub shard: Option<Shard>,
}

impl FileCache {
    fn checkpoint(&self, task: &Task, device: &str) -> Checkpoint {
        let rows = self.lineage.shape().rows;
        let maker = format!("{device}, rows {:?}", self.shard.as_ref().map_or(0..rows, |shard| shard.rows(rows)));
        Checkpoint::beside(self.output.path(), self.lineage.recipe(task), &maker)
    }
}

impl Cache for FileCache {
    fn check_writable(&self) -> Result<()> {
        self.output.check_writable()
    }

    fn checkpoints(&self, task: &Task, device: &'static str) -> Result<Option<Box<dyn Checkpoints>>> {
        Ok(Some(Box::new(BesideOutput {
            checkpoint: self.checkpoint(task, device),
            inputs: self.output.inputs().clone(),
        })))
    }

    fn keep(&mut self, task: &Task, computed: Computed) -> Result<Vec<Kind>> {
        if task.stage.makes == self.kind {
            let shard = self.shard.clone().map(|shard| Shard { device: computed.device.into(), ..shard });
            let meta = Meta { shard, ..self.lineage.meta_for(task, &computed.artifact) };
            timed("writes", || write_artifact(&computed.artifact, &meta, &self.output))?;
            self.checkpoint(task, computed.device).discard();
        } else {
            self.lineage.add(task, &computed.artifact)?;
        }
        Ok(Vec::new())
    }
}

pub fn write_artifact(artifact: &Artifact, meta: &Meta, output: &Output) -> Result<()> {
    let encoded = Encoded::new(artifact, meta)?;
    output.write(|out| encoded.write_to(out).writing(output.path())).map(drop)
}

struct BesideOutput {
    checkpoint: Checkpoint,
    inputs: WatchedFiles,
}

impl Checkpoints for BesideOutput {
    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        self.inputs.check_unchanged()?;
        self.checkpoint.save(parts)
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        self.checkpoint.restore()
    }
}
