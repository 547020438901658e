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

mod forces;
mod given;
mod golden;
mod maps;
mod neighbors;
mod options;
mod placing;
mod scores;
mod spaces;
mod weights;

use std::io::Write;

use super::*;
use crate::{
    matrix::Matrix,
    random::{Purpose, Random},
    settings::{Choices, Settings},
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

/// An input with its settings.
struct Job {
    vectors: Vectors,
    settings: Settings,
}

impl Job {
    fn new(data: &Matrix<f32>, choose: impl FnOnce(&mut Choices)) -> Self {
        let (vectors, mut choices) = (Vectors::from(data.clone()), Choices::default());
        choose(&mut choices);
        Self { settings: choices.resolve(vectors.shape()).unwrap(), vectors }
    }

    fn centers(&self, context: &Context) -> Centers {
        let preparation = self.settings.prepare.is_needed().then(|| prepare(&self.vectors, &self.settings.prepare));
        quantize(context, &self.vectors, preparation.as_ref(), &self.settings.quantize).unwrap()
    }

    fn graph(&self, context: &Context) -> Graph {
        graph(context, &self.vectors, &self.centers(context), &self.settings.graph, 0..self.vectors.shape().rows)
            .unwrap()
    }

    fn weights(&self, context: &Context) -> Weights {
        super::weights(context, &self.graph(context), &self.settings.weights).unwrap()
    }

    fn anchors(&self, context: &Context) -> Anchors {
        project(context, &self.centers(context), &self.settings.project).unwrap()
    }

    fn map(&self, context: &Context) -> Matrix<f32> {
        layout(context, &self.weights(context), &self.anchors(context), None, &self.settings.layout).unwrap().positions
    }
}
