//! Each stage's estimate of its memory against what it takes. This is a program of its own, with one test, because it
//! counts every allocation in the process.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use peak_alloc::PeakAlloc;
use qvis::{Data, DeviceChoice, Engine, EngineOptions, Error, Observer, Settings};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// Notes the most memory that is allocated during each stage.
#[derive(Default)]
struct Peaks {
    running: Mutex<String>,
    by_stage: Mutex<BTreeMap<String, usize>>,
}

impl Observer for Peaks {
    fn begin(&self, stage: &str) {
        *self.running.lock().unwrap() = stage.into();
        HEAP.reset_peak_usage();
    }

    fn end(&self) {
        self.by_stage.lock().unwrap().insert(self.running.lock().unwrap().clone(), HEAP.peak_usage());
    }
}

fn engine(memory: usize, peaks: &Arc<Peaks>) -> Engine {
    let mut options = EngineOptions::default();
    options.device = DeviceChoice::Cpu;
    options.threads = Some(2);
    options.memory = Some(memory);
    options.observer = Some(peaks.clone());
    Engine::new(options).unwrap()
}

#[test]
fn a_job_fits_in_the_memory_that_it_asks_for() {
    for (rows, dimension, k, dimensions) in [(120_000, 12, 32, 2), (50_000, 96, 90, 3)] {
        let value = |at: usize| (at * at % 8191) as f32 / 8191.0 + (at / dimension % 40 * at.pow(2) % 7) as f32;
        let vectors = Vec::from_iter((0..rows * dimension).map(value));
        let data = Data::new(&vectors, dimension).unwrap();
        let mut settings = Settings::default();
        settings.graph.k = Some(k);
        settings.layout.dimensions = Some(dimensions);
        settings.layout.iterations = Some(12);

        let peaks = Arc::default();
        let needs = engine(0, &peaks).memory_needs(&data, &settings).unwrap();
        let budget = *needs.values().max().unwrap();
        let refusal = engine(budget - 1, &peaks).fit_transform(data.clone(), &settings);
        assert!(matches!(refusal, Err(Error::Memory { need, .. }) if need == budget));

        let before = HEAP.current_usage();
        engine(budget, &peaks).fit_transform(data, &settings).unwrap();
        let peaks = peaks.by_stage.lock().unwrap();
        for stage in needs.keys() {
            assert!(peaks[*stage] - before <= budget, "{stage} of {rows} rows: {peaks:?} less {before}, {needs:?}");
        }
        // The graph is freed before the weights take its place.
        assert!(peaks["weights"] - before <= needs["weights"] - 8 * rows * k, "{peaks:?} less {before}, {needs:?}");
        // An estimate far above the truth would refuse jobs that fit.
        assert!(peaks.values().any(|peak| 2 * (peak - before) > budget), "{peaks:?} less {before}, {needs:?}");
    }
}
