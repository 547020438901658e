//! The settings of what is done with a finished map.

use super::{resolve::at_most, *};
use crate::error::{Result, invalid};

table! {
    /// Scores a map against its input.
    EvaluateChoices => EvaluateSettings {
        /// How many rows to score. Each is searched for among all rows. Default: 2,000.
        #[schemars(range(min = 1))]
        sample: usize,
        /// The numbers of neighbours to score at. Default: 1, 10 and 100.
        #[schemars(inner(range(min = 1, max = 1000)))]
        k: Vec<usize>,
        /// The perplexity that the KL divergence is for, whatever the map's own. Default: 30.
        #[schemars(range(min = 1.0, max = 1000.0))]
        perplexity: f64,
    }
    inherits { seed: u64, }
}

table! {
    /// Puts new rows on a finished map.
    PlaceChoices => PlaceSettings {
        /// How many mapped rows pull on each new row. Default: 16, or three times a perplexity that is set.
        #[schemars(range(min = 1, max = 1024))]
        k: usize,
        /// The effective number of them. At 1 a new row lands on its nearest. Default: a third of k.
        #[schemars(range(min = 1.0, max = 1024.0))]
        perplexity: f64,
        /// The share of true neighbours to find; 1 searches exactly. Default: 0, which means as for `graph.recall`.
        #[schemars(range(min = 0.0, max = 1.0))]
        recall: f64,
    }
}

impl EvaluateChoices {
    pub fn resolve(&self, rows: usize, seed: u64) -> Result<EvaluateSettings> {
        if rows < 2 {
            return Err(invalid!("scores need at least 2 rows, and the input has {rows}"));
        }
        let usual = [1, 10, 100].into_iter().filter(|&k| k == 1 || 2 * k < rows);
        let mut k = self.k.clone().filter(|k| !k.is_empty()).unwrap_or_else(|| usual.collect());
        k.sort_unstable();
        k.dedup();
        at_most("evaluate.k", k.last().copied(), 1, rows - 1, "other rows")?;
        let perplexity = self.perplexity.unwrap_or(((rows - 1) as f64 / 3.0).clamp(1.0, 30.0));
        if perplexity >= rows as f64 {
            return Err(invalid!("evaluate.perplexity is {perplexity}, but there are only {rows} rows: lower it"));
        }
        Ok(EvaluateSettings {
            sample: at_most("evaluate.sample", self.sample, 2000, rows, "rows")?,
            k,
            perplexity,
            seed,
        })
    }
}

impl PlaceChoices {
    /// For a map of `rows` rows.
    pub fn resolve(&self, rows: usize) -> Result<PlaceSettings> {
        let usual = self.perplexity.map_or(16, |perplexity| (3.0 * perplexity).ceil() as usize);
        let k = at_most("place.k", self.k, usual, rows - 1, "other mapped rows")?;
        let perplexity = self.perplexity.unwrap_or((k as f64 / 3.0).max(1.0));
        if perplexity > k as f64 {
            return Err(invalid!(
                "place.perplexity is {perplexity}, which is more than {k} neighbours: lower it, or raise place.k"
            ));
        }
        Ok(PlaceSettings { k, perplexity, recall: self.recall.unwrap_or(0.0) })
    }
}
