//! The library and the program must give the same bytes.

use qvis::{Data, Engine, EngineOptions, Metric, Settings, settings::Selection};

use crate::common::{Dir, on_each_device};

on_each_device!(a_model_is_what_a_run_makes, a_loaded_model_places_rows_as_the_program_does);

const ARTIFACTS: [&str; 5] = ["centers.arrow", "graph.arrow", "weights.arrow", "anchors.parquet", "layout.parquet"];
const PIPELINE: &str = "
    seed = 7
    input = { path = 'a.npy', metric = 'cosine', standardize = true, pca = 6 }
    weights.perplexity = 12
    layout = { iterations = 30, tail = 0.7 }
";

fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.seed = 7;
    settings.input.metric = Some(Metric::Cosine);
    settings.input.standardize = Some(true);
    settings.input.pca = Some(6);
    settings.weights.perplexity = Some(12.0);
    settings.layout.iterations = Some(30);
    settings.layout.tail = Some(0.7);
    settings
}

/// Runs the pipeline, and returns an engine on the same device.
fn run_and_start_engine(dir: &Dir) -> Engine {
    dir.blobs("a.npy", 500, 0);
    dir.write("pipeline.toml", PIPELINE);
    dir.ok("run");
    let mut options = EngineOptions::default();
    options.device = dir.device.parse().unwrap();
    Engine::new(options).unwrap()
}

fn values(dir: &Dir, name: &str) -> Vec<f32> {
    npyz::NpyFile::new(&dir.read(name)[..]).unwrap().into_vec().unwrap()
}

fn a_model_is_what_a_run_makes(dir: Dir) {
    let engine = run_and_start_engine(&dir);
    let vectors = values(&dir, "a.npy");
    let model = engine.fit(&Data::new(&vectors, 8).unwrap(), &settings()).unwrap();
    model.save(dir.path("saved")).unwrap();
    for name in ARTIFACTS {
        assert!(dir.read(format!("saved/{name}")) == dir.read(format!("out/pipeline/{name}")), "{name}");
    }

    dir.ok("export out/pipeline/layout.parquet -o map.npy");
    assert_eq!(model.map(), values(&dir, "map.npy"));
    let from_file = Data::read(dir.path("a.npy"), &Selection::default()).unwrap();
    assert_eq!(engine.fit_transform(from_file, &settings()).unwrap(), model.map());

    let scored = dir.json("evaluate --pipeline pipeline.toml");
    let scores = model.evaluate(&settings().evaluate).unwrap();
    // The command prints six decimals.
    let agrees = |(name, score): (&String, &f64)| (scored[name].as_f64().unwrap() - score).abs() < 1e-6;
    assert!(scores.len() > 3 && scores.iter().all(agrees), "{scored} {scores:?}");
}

fn a_loaded_model_places_rows_as_the_program_does(dir: Dir) {
    let engine = run_and_start_engine(&dir);
    dir.blobs("new.npy", 40, 1);
    dir.ok("place new.npy --pipeline pipeline.toml -o placed.npy");
    let [data, new] = ["a.npy", "new.npy"].map(|name| Data::from_vec(values(&dir, name), 8).unwrap());
    for model in [engine.load(dir.path("out/pipeline"), &data), engine.fit(&data, &settings())] {
        assert_eq!(model.unwrap().transform(&new, &settings().place).unwrap(), values(&dir, "placed.npy"));
    }
    assert!(engine.load(dir.path("out/pipeline"), &new).is_err());
}
