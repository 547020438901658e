//! The stages against independent references, with one body for both devices.

/// Runs each function, which takes a [`Context`], on the CPU, on it with older instructions, and on the GPU.
macro_rules! on_each_device {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(&super::context(&super::Backend::cpu()));
            }

            #[test]
            fn lesser_cpus() {
                super::Backend::lesser_cpus().for_each(|backend| super::$test(&super::context(&backend)));
            }

            #[test]
            fn cuda() {
                if let Some(backend) = super::gpu(module_path!()) {
                    super::$test(&super::context(&backend));
                }
            }
        }
    )*};
}

mod copies;
mod forces;
mod golden;
mod maps;
mod neighbors;
mod options;
mod placing;
mod precomputed;
mod refinement;
mod scores;
mod shapes;
mod spaces;
mod weights;

use std::{io::Write, ops::Range};

use super::{tables::*, *};
use crate::{
    artifact::{Anchors, Artifact, ArtifactType, Centers, Graph, Kind, Map, Weights},
    device::{Backend, on_device},
    engine::Plan,
    error::Result,
    matrix::Matrix,
    metric::Metric,
    random::{Purpose, Random},
    vectors::{Shape, Vectors},
};

fn context(backend: &Backend) -> Context<'_> {
    Context { backend, monitor: &(), memory: usize::MAX }
}

/// The GPU; without one the test says that it is skipped, or fails if `QVIS_REQUIRE_GPU` is set.
fn gpu(test: &str) -> Option<Backend> {
    let skip = |error: &_| {
        assert!(std::env::var_os("QVIS_REQUIRE_GPU").is_none(), "{error}");
        // The harness hides what the printing macros write.
        writeln!(std::io::stderr(), "skipped, for want of a GPU: {test}::cuda").unwrap();
    };
    Backend::cuda(0, None).inspect_err(skip).ok()
}

fn noise(seed: u64) -> impl Fn(usize) -> f32 {
    move |index| Random::new(seed, Purpose::Start).normal(index)
}

/// Unit-variance clusters whose centers have the deviation `apart`. Row `i` is in cluster `i % clusters`.
fn blobs(rows: usize, dimension: usize, clusters: usize, apart: f32) -> Matrix<f32> {
    let value = |at: usize| apart * noise(1)(at % (clusters * dimension)) + noise(2)(at);
    Matrix::new((0..rows * dimension).map(value).collect::<Vec<_>>(), dimension)
}

fn distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

/// Runs the stages that lead from the `operands` to a `T`, for an input of so many `rows`.
fn make<T: ArtifactType>(context: &Context, settings: &Settings, rows: usize, mut operands: Operands) -> Result<T> {
    let shape = operands.vectors.as_ref().map_or(Shape { rows, dimension: 1 }, Vectors::shape);
    for task in Plan::new(settings, Setup::new(shape), &operands, &[T::KIND])?.tasks {
        task.check(&operands)?;
        let artifact = task.run(context, &mut operands)?;
        operands.insert(artifact);
    }
    Ok(operands.get::<T>().clone())
}

fn operands<const N: usize>(vectors: Option<&Vectors>, artifacts: [Artifact; N]) -> Operands {
    let artifacts = artifacts.into_iter().map(|artifact| (artifact.kind(), artifact)).collect();
    Operands { vectors: vectors.cloned(), artifacts, ..Operands::default() }
}

fn graph(
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    settings: &GraphSettings,
    rows: Range<usize>,
) -> Result<Graph> {
    let operands = Operands { shard: Some(rows), ..operands(Some(vectors), [centers.clone().into()]) };
    make(context, &Settings { graph: settings.clone(), ..Settings::default() }, 0, operands)
}

fn layout(
    context: &Context,
    weights: &Weights,
    anchors: &Anchors,
    start: Option<&Matrix<f32>>,
    settings: &LayoutSettings,
) -> Result<Map> {
    let operands =
        Operands { start: start.cloned(), ..operands(None, [weights.clone().into(), anchors.clone().into()]) };
    make(context, &Settings { layout: settings.clone(), ..Settings::default() }, weights.centers.rows(), operands)
}

/// An input with its settings.
struct Job {
    vectors: Vectors,
    settings: Settings,
}

impl Job {
    fn new(data: &Matrix<f32>, choose: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        choose(&mut settings);
        Self { vectors: data.clone().into(), settings }
    }

    fn plan(&self) -> Plan {
        Plan::new(&self.settings, Setup::new(self.vectors.shape()), &Operands::default(), &[Kind::Map]).unwrap()
    }

    fn make<T: ArtifactType>(&self, context: &Context) -> Result<T> {
        make(context, &self.settings, 0, operands(Some(&self.vectors), []))
    }

    fn centers(&self, context: &Context) -> Centers {
        self.make(context).unwrap()
    }

    fn graph(&self, context: &Context) -> Graph {
        self.make(context).unwrap()
    }

    fn weights(&self, context: &Context) -> Weights {
        self.make(context).unwrap()
    }

    fn anchors(&self, context: &Context) -> Anchors {
        self.make(context).unwrap()
    }

    fn map(&self, context: &Context) -> Matrix<f32> {
        self.make::<Map>(context).unwrap().positions
    }
}
