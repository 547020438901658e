//! Hashing and writing an artifact behind the next stage, straight from its buffers.
//!
//! An artifact's metadata holds its parents' hashes, which may themselves be on their way. So each
//! artifact has a [`Receipt`] that others can wait on, and no stage waits for any of this.

use std::{
    collections::BTreeMap,
    panic::{
        AssertUnwindSafe, {self},
    },
    sync::{Arc, LazyLock, OnceLock},
    thread,
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Step, session::Computed, timeline::Timeline};
use crate::{
    artifact::{Encoded, Kind, Meta},
    error::{Result, failed},
    files::Watched,
    recipe::{Hash, Recipe},
    settings::{Settings, Shape},
    store::{Lease, Record, Store},
};

/// Apart from the stages' pool, whose short parallel loops would otherwise queue behind a long hash.
static POOL: LazyLock<Result<ThreadPool>> = LazyLock::new(|| {
    let threads = rayon::current_num_threads().div_ceil(2);
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(no_thread)
});

/// What becomes known of an artifact: first its hash, then that it is in the store.
#[derive(Default)]
pub(super) struct Receipt {
    sealed: OnceLock<Result<(Hash, Meta)>>,
    stored: OnceLock<Result<Record>>,
}

impl Receipt {
    /// For an artifact that was read from the store.
    pub fn of(record: Record, meta: Meta) -> Self {
        Self { sealed: Ok((record.output, meta)).into(), stored: Ok(record).into() }
    }

    pub fn wait_for_hash(&self) -> Result<Hash> {
        self.wait_until_sealed().map(|&(hash, _)| hash)
    }

    pub fn wait_until_stored(&self) -> Result<Record> {
        self.stored.wait().clone()
    }

    /// The error, if writing has already failed.
    pub fn check(&self) -> Result<()> {
        self.stored.get().map_or(Ok(()), |stored| stored.clone().map(drop))
    }

    fn wait_until_sealed(&self) -> Result<&(Hash, Meta)> {
        self.sealed.wait().as_ref().map_err(Clone::clone)
    }
}

/// All that is needed to file one step's result.
#[derive(Clone)]
pub(super) struct Filing {
    pub step: &'static Step,
    pub settings: Settings,
    pub vectors: Option<Hash>,
    pub shape: Shape,
    pub parents: BTreeMap<Kind, Arc<Receipt>>,
    pub inputs: Watched,
    pub store: Store,
    pub lease: Arc<Lease>,
    /// The kind of device.
    pub device: &'static str,
}

impl Filing {
    /// Waits for the parents' hashes.
    pub fn recipe(&self) -> Result<Recipe> {
        let hashes = self.parents.iter().map(|(&kind, parent)| Ok((kind, parent.wait_for_hash()?)));
        let hashes: BTreeMap<_, _> = hashes.collect::<Result<_>>()?;
        Ok(self.step.recipe(&self.settings, self.vectors, |kind| hashes.get(&kind).copied()))
    }

    pub fn start(self, computed: Computed, timeline: Arc<Timeline>) -> Result<Arc<Receipt>> {
        let receipt = Arc::new(Receipt::default());
        let own = receipt.clone();
        // Built here, where the current pool is still the stages'.
        let pool = POOL.as_ref().map_err(Clone::clone)?;
        let started = thread::Builder::new().spawn(move || {
            let stored = panic::catch_unwind(AssertUnwindSafe(|| self.file(&computed, &own, pool, &timeline)));
            let stored = stored
                .unwrap_or_else(|_| Err(failed!("an internal error while storing the {}", self.step.makes.name())));
            if let Err(error) = &stored {
                let _ = own.sealed.set(Err(error.clone()));
            }
            // The lease must be free to end once the receipt is complete.
            drop(self);
            let _ = own.stored.set(stored);
        });
        started.map(|_| receipt).map_err(no_thread)
    }

    fn file(&self, computed: &Computed, receipt: &Receipt, pool: &ThreadPool, timeline: &Timeline) -> Result<Record> {
        let Computed { artifact, seconds, device, .. } = computed;
        let recipe = self.recipe()?;
        let parents = self.parents.values().map(|parent| parent.wait_until_sealed().map(|(_, meta)| meta));
        let meta = Meta::new(artifact, recipe.clone(), self.shape, &parents.collect::<Result<Vec<_>>>()?);
        let (draft, bytes) = timeline.time_behind(format!("hash and write {}", artifact.kind().name()), || {
            let encoded = pool.install(|| Encoded::new(artifact, &meta))?;
            self.lease.draft(|out| encoded.write_and_hash(out, pool, |hash| _ = receipt.sealed.set(Ok((hash, meta)))))
        })?;
        let output = receipt.wait_for_hash()?;
        self.inputs.check_unchanged()?;
        let record =
            Record { recipe, output, bytes, device: device.clone(), seconds: *seconds, headline: artifact.headline() };
        self.lease.publish(draft, &record)?;
        self.store.checkpoint(record.recipe.clone(), self.device).discard();
        Ok(record)
    }
}

/// Frees large buffers on another thread, since unmapping a gigabyte takes a good part of a stage's time.
pub(super) fn free(buffers: impl Send + 'static) {
    // If no thread starts, they are freed here.
    let _ = thread::Builder::new().spawn(move || drop(buffers));
}

fn no_thread(error: impl std::fmt::Display) -> crate::Error {
    failed!("cannot start a thread: {error}: lower --threads, or raise the limits of the process")
}
