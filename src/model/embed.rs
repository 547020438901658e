//! One call from vectors to a map, with the few settings that most callers need.

use crate::{
    Data, DeviceChoice, Engine, EngineOptions, Metric,
    error::{Error, Result},
    stage::Settings,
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
/// `options.dimensions` coordinates in the same way. It computes on the current rayon pool. An [`Engine`] offers
/// every setting, and more than the map.
///
/// # Errors
///
/// [`Error::Invalid`] if the values do not fill whole rows or are not finite, if there are not
/// two distinct rows, or if the options or the free memory do not suit them. [`Error::Failed`]
/// if the GPU fails.
pub fn embed(vectors: Vec<f32>, dimension: usize, options: &Options) -> Result<Vec<f32>> {
    let mut settings = Settings { seed: options.seed, ..Settings::default() };
    settings.input.metric = Some(options.metric);
    settings.weights.perplexity = options.perplexity;
    settings.layout.dimensions = Some(options.dimensions);
    let engine = Engine::new(EngineOptions { device: options.device, ..EngineOptions::default() })?;
    engine.fit_transform(Data::from_vec(vectors, dimension)?, &settings).map_err(|error| match error.is_user_error() {
        true => Error::Invalid(error.to_string()),
        false => Error::Failed(error.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
            (embed(vectors(), 6, &Options { dimensions: 4, ..usual }), "from 2 to 3"),
            (embed(vectors(), 6, &Options { perplexity: Some(90.0), ..usual }), "perplexity"),
        ];
        for (result, cause) in cases {
            assert!(matches!(&result, Err(Error::Invalid(message)) if message.contains(cause)), "{cause}: {result:?}");
        }
    }
}
