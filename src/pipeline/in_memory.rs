//! The library's entry point: the five stages on vectors in memory, with no files.

use std::{sync::Arc, time::Instant};

use super::{DeviceChoice, Progress, STEPS, Session};
use crate::{
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    settings::{Choices, Metric},
    stage::{
        Context, {self},
    },
};

/// How [`embed`] maps. Start from [`Options::default`] and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The map's dimensions: 2, the default, or 3.
    pub dimensions: usize,
    /// How distance is measured. The default is Euclidean.
    pub metric: Metric,
    /// The effective number of neighbours, from 1 to 2,000. The default follows the data, and is usually 22.
    pub perplexity: Option<f64>,
    /// The same vectors, options and kind of device give the same map, bit for bit.
    pub seed: u64,
    /// The default takes a GPU if there is one and the job repays starting it.
    pub device: DeviceChoice,
}

impl Default for Options {
    fn default() -> Self {
        Self { dimensions: 2, metric: Metric::Euclidean, perplexity: None, seed: 0, device: DeviceChoice::Auto }
    }
}

/// Maps `vectors`, which holds rows of `dimension` values one after another, and returns each row's
/// `options.dimensions` coordinates in the same way. It computes on the current rayon pool.
///
/// # Errors
///
/// [`Error::Invalid`](crate::Error::Invalid) if the values do not fill whole rows or are not finite, if there are not
/// two distinct rows, or if the options or the free memory do not suit them. [`Error::Failed`](crate::Error::Failed)
/// if the GPU fails.
pub fn embed(vectors: Vec<f32>, dimension: usize, options: &Options) -> Result<Vec<f32>> {
    if !(1..=crate::input::MOST_DIMENSIONS).contains(&dimension) || !vectors.len().is_multiple_of(dimension) {
        return Err(invalid!("{} values cannot be rows of dimension {dimension}", vectors.len()));
    }
    if !(2..=3).contains(&options.dimensions)
        || options.perplexity.is_some_and(|value| !(1.0..=2000.0).contains(&value))
    {
        return Err(invalid!("a map has 2 or 3 dimensions and a perplexity from 1 to 2,000, unlike {options:?}"));
    }
    let vectors = Vectors::from(Matrix::new(vectors, dimension));
    let (shape, mut choices) = (vectors.shape(), Choices { seed: options.seed, ..Choices::default() });
    choices.space.metric = Some(options.metric);
    choices.weights.perplexity = options.perplexity;
    choices.layout.dimensions = Some(options.dimensions);
    let settings = choices.resolve(shape)?;
    vectors.check()?;

    let session = Session::new(Instant::now(), options.device, None, Arc::new(Silent));
    let needs = Vec::from_iter(STEPS.iter().filter_map(|step| stage::need(step.stage, shape, &settings)));
    let backend = session.bench(shape, &needs, 0)?.backend;
    let context = &Context { backend: &backend, monitor: &(), memory: session.host_memory() };
    let centers = stage::quantize(context, &vectors, None, &settings.quantize)?;
    let graph = stage::graph(context, &vectors, &centers, &settings.graph, 0..shape.rows)?;
    drop(vectors);
    let weights = stage::weights(context, &graph, &settings.weights)?;
    drop(graph);
    let anchors = stage::project(context, &centers, &settings.project)?;
    Ok(stage::layout(context, &weights, &anchors, None, &settings.layout)?.positions.values().to_vec())
}

struct Silent;

impl Progress for Silent {
    fn begin(&self, _: &str) {}
    fn advance(&self, _: usize, _: usize) {}
    fn end(&self) {}
    fn note(&self, _: &str) {}
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn vectors() -> Vec<f32> {
        (0..600).map(|at| ((at * at) % 97) as f32 + 1.0).collect()
    }

    #[test]
    fn every_option_changes_the_map() {
        let usual = Options { device: DeviceChoice::Cpu, ..Options::default() };
        let map = |options: &Options| embed(vectors(), 6, options).unwrap();
        assert_eq!((map(&usual).len(), map(&Options { dimensions: 3, ..usual }).len()), (200, 300));
        for other in [
            Options { seed: 1, ..usual },
            Options { metric: Metric::Cosine, ..usual },
            Options { perplexity: Some(5.0), ..usual },
        ] {
            assert_ne!(map(&other), map(&usual), "{other:?}");
        }
    }

    #[test]
    fn bad_calls_are_errors() {
        let usual = Options::default();
        let cases = [
            (embed(vectors(), 7, &usual), "dimension 7"),
            (embed(vectors(), 0, &usual), "dimension 0"),
            (embed(Vec::new(), 3, &usual), "2 rows"),
            (embed(vec![1.0, 2.0, f32::NAN, 4.0], 1, &usual), "row 2"),
            (embed(vectors(), 6, &Options { dimensions: 4, ..usual }), "2 or 3"),
            (embed(vectors(), 6, &Options { perplexity: Some(90.0), ..usual }), "perplexity"),
        ];
        for (result, cause) in cases {
            assert!(matches!(&result, Err(Error::Invalid(message)) if message.contains(cause)), "{cause}: {result:?}");
        }
    }
}
