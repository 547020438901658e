//! `evaluate` and `place`, which use a finished map.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{options::Invocation, print, summary};
use crate::{
    commands::{
        MapChoice, Origin, {self},
    },
    error::{Result, invalid},
    input::Selection,
    settings::Job,
};

/// The rows that were mapped.
#[derive(Args)]
pub struct Mapped {
    /// The file that the map was made from
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    pub input: Option<PathBuf>,
    /// Take the input, the settings and the map from this pipeline
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// The pipeline's variant to follow
    #[arg(long, value_name = "NAME", requires = "pipeline")]
    variant: Option<String>,
    /// The map's two or three columns, or its array. Default: x, y and perhaps z, or else its only such numbers
    #[arg(long, alias = "axes", value_name = "A,B", value_delimiter = ',', requires = "map")]
    coordinates: Option<Vec<String>>,
    /// Use the map although it was made from other vectors, such as another embedding of the same rows
    #[arg(long, requires = "map")]
    other_vectors: bool,
}

impl Mapped {
    pub fn is_given(&self) -> bool {
        self.input.is_some() || self.pipeline.is_some()
    }

    pub fn map(&self, path: PathBuf) -> MapChoice {
        MapChoice { path, coordinates: self.coordinates.clone(), other_vectors: self.other_vectors }
    }

    /// With no `map`, it is the pipeline's own.
    pub fn origin(&self, qvis: &Invocation, command: &str, map: Option<PathBuf>) -> Result<Origin> {
        let job = match &self.pipeline {
            Some(pipeline) => qvis.jobs(pipeline, self.variant.as_slice())?.swap_remove(0),
            None => {
                let applies =
                    |key: &str| ["input", "seed", command].contains(&key.split('.').next().unwrap_or_default());
                Job::embed(
                    self.input
                        .as_ref()
                        .ok_or_else(|| invalid!("name the rows that were mapped, with --input or --pipeline"))?,
                    qvis.overrides.spec(command, applies)?,
                    Path::new(""),
                )
            }
        };
        match map {
            Some(map) => Ok(Origin { job, map: self.map(map), centers: None, graph: None }),
            None => {
                Origin::of_pipeline(&qvis.engine, job, &qvis.store(self.pipeline.as_deref()), command == "evaluate")
            }
        }
    }
}

#[derive(Args)]
pub struct Evaluate {
    /// Any tool's map: two or three numbers for each row of the input, in order or with its id. Default: the pipeline's
    #[arg(required_unless_present = "pipeline")]
    map: Option<PathBuf>,
    #[command(flatten)]
    mapped: Mapped,
    /// Also measure the recall of this result of `qvis graph`
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Also write the scores here, as JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Evaluate {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let mut origin = self.mapped.origin(qvis, "evaluate", self.map)?;
        origin.graph = self.graph.or(origin.graph);
        let card = commands::evaluate(&qvis.engine, &origin, self.output.as_deref())?;
        summary::timeline(qvis);
        qvis.answer(&card, || {
            print::table(card.iter().map(|(name, value)| vec![name.clone(), print::figures(value), meaning(name)]))
        })
    }
}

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

#[derive(Args)]
pub struct Place {
    /// The new rows: a file of vectors, a folder of shards or a glob
    new: PathBuf,
    #[command(flatten)]
    mapped: Mapped,
    /// The result of `qvis quantize`. Without it the centers are found again
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    centers: Option<PathBuf>,
    /// The finished map. Default: the pipeline's
    #[arg(long, value_name = "FILE", required_unless_present = "pipeline")]
    map: Option<PathBuf>,
    /// The new rows' places with their other columns, in the format of its extension
    #[arg(short, long, value_name = "FILE", default_value = "placed.parquet")]
    output: PathBuf,
    /// The new rows' column or array of vectors, or their columns in order. Default: as in the mapped input
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    vectors: Option<Vec<String>>,
    /// The new rows' column of ids, by which a file of labels is joined to them
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
    /// The new rows' labels: a column or array, a file, or FILE:COLUMN
    #[arg(long, value_name = "NAME")]
    labels: Option<String>,
    /// The new rows' columns to copy to the result. Default: all that hold no vectors
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    carry: Option<Vec<String>>,
}

impl Place {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let mut origin = self.mapped.origin(qvis, "place", self.map)?;
        origin.centers = self.centers.or(origin.centers);
        let selection =
            Selection { vectors: self.vectors, id: self.id, labels: self.labels, carry: self.carry, header: None };
        summary::show(qvis, &commands::place(&qvis.engine, &origin, &self.new, selection, &self.output)?, None)
    }
}
