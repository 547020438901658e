//! `evaluate`: the scores of a finished map.

use std::path::PathBuf;

use clap::Args;

use super::{map_source::MapSource, options::Invocation, print, summary};
use crate::{commands, error::Result};

#[derive(Args)]
pub struct Evaluate {
    /// Any tool's map: two or three numbers for each row of the input, in order or with its id. Default: the pipeline's
    #[arg(required_unless_present = "pipeline")]
    map: Option<PathBuf>,
    #[command(flatten)]
    source: MapSource,
    /// Also measure the recall of this result of `qvis graph`
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Also write the scores here, as JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Evaluate {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let mut origin = self.source.origin(qvis, "evaluate", self.map)?;
        origin.graph = self.graph.or(origin.graph);
        let scores = commands::evaluate(&qvis.engine, &origin, self.output.as_deref())?;
        summary::print_timeline(qvis);
        qvis.print_result(&scores, || {
            print::table(scores.iter().map(|(name, value)| vec![name.clone(), print::figures(value), meaning(name)]))
        })
    }
}

/// Explains a score. Its name may end with a number of neighbours, as `trust10` does.
fn meaning(name: &str) -> String {
    let (kind, k) = name.split_at(name.trim_end_matches(char::is_numeric).len());
    match kind {
        "recall" => "share of the graph's neighbours that are true".into(),
        "nn" => format!("share of the {k} nearest on the map that are so in the input"),
        "top1_error" => "share of rows whose nearest on the map is not so in the input; lower is better".into(),
        "trust" => format!("trustworthiness of the {k} nearest on the map"),
        "global" => "rank correlation of distances in the input and on the map".into(),
        "acc" => format!("accuracy of a vote among the {k} nearest on the map"),
        "sep" => "silhouette of the labels on the map".into(),
        "kl" => "t-SNE's cost; lower is better".into(),
        "stray" => "radius of the farthest point, over that of 99% of them; lower is better".into(),
        _ => String::new(),
    }
}
