//! Write-behind: an artifact is hashed and written straight from its buffers, while the next stage computes.
//!
//! An artifact's metadata holds its parents' hashes, which may themselves be on their way. So each
//! artifact has a [`Receipt`] that others can wait on, and no stage waits for any of this.

use std::{
    collections::BTreeMap,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, LazyLock, OnceLock},
    thread,
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Computed;
use crate::{
    artifact::{Encoded, Kind, Meta},
    engine::StageReport,
    error::{Result, failed},
    files::WatchedFiles,
    recipe::{Hash, Recipe},
    stage::{Task, UserInput},
    store::{Lease, Record, Store},
    timing::timed_in_background,
    vectors::Shape,
};

/// This is apart from the stages' pool, whose short parallel loops would otherwise queue behind a long hash.
static POOL: LazyLock<Result<ThreadPool>> = LazyLock::new(|| {
    let threads = rayon::current_num_threads().div_ceil(2);
    ThreadPoolBuilder::new().num_threads(threads).start_handler(|_| give_way()).build().map_err(no_thread)
});

/// What becomes known of an artifact: first its hash, then that it is in the store.
#[derive(Default)]
pub(super) struct Receipt {
    sealed: OnceLock<Result<(Hash, Meta)>>,
    stored: OnceLock<Result<Record>>,
}

impl Receipt {
    /// Makes the receipt of an artifact that was read from the store.
    pub fn of(record: Record, meta: Meta) -> Self {
        Self { sealed: Ok((record.output, meta)).into(), stored: Ok(record).into() }
    }

    pub fn wait_for_hash(&self) -> Result<Hash> {
        self.wait_until_sealed().map(|&(hash, _)| hash)
    }

    pub fn wait_until_stored(&self) -> Result<Record> {
        self.stored.wait().clone()
    }

    /// Fails if writing has already failed.
    pub fn check(&self) -> Result<()> {
        self.stored.get().map_or(Ok(()), |stored| stored.clone().map(drop))
    }

    fn wait_until_sealed(&self) -> Result<&(Hash, Meta)> {
        self.sealed.wait().as_ref().map_err(Clone::clone)
    }
}

/// All that is needed to put one task's result into the store.
#[derive(Clone)]
pub(super) struct Filing {
    pub task: Task,
    pub input_hashes: BTreeMap<UserInput, Hash>,
    pub shape: Shape,
    pub parents: BTreeMap<Kind, Arc<Receipt>>,
    pub inputs: WatchedFiles,
    pub store: Store,
    pub lease: Arc<Lease>,
}

impl Filing {
    /// Returns the recipe, once the parents' hashes are known.
    pub fn recipe(&self) -> Result<Recipe> {
        let hashes = self.parents.iter().map(|(&kind, parent)| Ok((kind, parent.wait_for_hash()?)));
        let hashes: BTreeMap<_, _> = hashes.collect::<Result<_>>()?;
        Ok(self.task.recipe(&self.input_hashes, |kind| hashes.get(&kind).copied()))
    }

    pub fn start(self, computed: Computed) -> Result<Arc<Receipt>> {
        let receipt = Arc::new(Receipt::default());
        let own = receipt.clone();
        // It is built here, where the current pool is still the stages'.
        let pool = POOL.as_ref().map_err(Clone::clone)?;
        let started = thread::Builder::new().spawn(move || {
            give_way();
            let stored = panic::catch_unwind(AssertUnwindSafe(|| self.file(&computed, &own, pool)));
            let stored = stored.unwrap_or_else(|_| {
                Err(failed!("an internal error while storing the {}", self.task.stage.makes.name()))
            });
            if let Err(error) = &stored {
                let _ = own.sealed.set(Err(error.clone()));
            }
            // The lease must be free to end once the receipt is complete.
            drop((self, computed.artifact));
            let _ = own.stored.set(stored);
        });
        started.map(|_| receipt).map_err(no_thread)
    }

    fn file(&self, computed: &Computed, receipt: &Receipt, pool: &ThreadPool) -> Result<Record> {
        let Computed { artifact, report, device, .. } = computed;
        let recipe = self.recipe()?;
        let parents = self.parents.values().map(|parent| parent.wait_until_sealed().map(|(_, meta)| meta));
        let meta = Meta::new(artifact, recipe.clone(), self.shape, &parents.collect::<Result<Vec<_>>>()?);
        let (draft, bytes) = timed_in_background(&format!("hash and write {}", artifact.kind().name()), || {
            let encoded = pool.install(|| Encoded::new(artifact, &meta))?;
            self.lease.draft(|out| encoded.write_and_hash(out, pool, |hash| _ = receipt.sealed.set(Ok((hash, meta)))))
        })?;
        let output = receipt.wait_for_hash()?;
        self.inputs.check_unchanged()?;
        let StageReport { device: made_on, seconds, headline, .. } = report.clone();
        let record = Record { recipe, output, bytes, device: made_on, seconds, headline };
        self.lease.publish(draft, &record)?;
        self.store.checkpoint(record.recipe.clone(), device).discard();
        Ok(record)
    }
}

/// Lowers the calling thread's priority, so that it takes the cores that a stage leaves idle. Only Linux has a priority
/// for each thread that can be set this way. A refusal costs only speed.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

fn no_thread(error: impl std::fmt::Display) -> crate::Error {
    failed!("cannot start a thread: {error}: use fewer threads, or raise the limits of the process")
}
