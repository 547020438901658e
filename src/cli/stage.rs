//! The five stages as commands: from files to a file, or through a pipeline's store.

use std::path::PathBuf;

use clap::Args;

use super::{options::Invocation, print, run::run_plans, summary};
use crate::{
    error::Result,
    files::Watched,
    pipeline::{
        Goal, StageFiles, Step, {self},
    },
    stage::Stage,
};

#[derive(Args)]
struct Common {
    /// The artifact to write. With --pipeline, a copy of it
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["pipeline", "fingerprint"])]
    output: Option<PathBuf>,
    /// Take the inputs and settings from this pipeline, and cache the result in its store
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// The pipeline's variant to follow
    #[arg(long, value_name = "NAME", requires = "pipeline")]
    variant: Option<String>,
    /// Run even if the result is cached
    #[arg(long, requires = "pipeline")]
    force: bool,
    /// Only print a hash that changes when the input or a file that a setting names does, for a workflow engine
    #[arg(long, conflicts_with = "pipeline")]
    fingerprint: bool,
}

#[derive(Args)]
pub struct Quantize {
    /// A file of vectors, a folder of shards or a glob
    #[arg(required_unless_present = "pipeline", conflicts_with = "pipeline")]
    input: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Graph {
    /// The vectors that the centers were made from
    #[arg(required_unless_present_any = ["pipeline", "merge"], conflicts_with = "pipeline")]
    input: Option<PathBuf>,
    /// The result of `qvis quantize`
    #[arg(long, value_name = "FILE", required_unless_present_any = ["pipeline", "merge"], conflicts_with = "pipeline")]
    centers: Option<PathBuf>,
    /// Compute only the I-th of N parts of the rows, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard, conflicts_with = "pipeline")]
    shard: Option<(usize, usize)>,
    /// Join these shards into the whole graph
    #[arg(long, value_name = "SHARD", num_args = 1.., conflicts_with_all = ["input", "centers", "shard", "pipeline"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Weights {
    /// The result of `qvis graph`
    #[arg(required_unless_present = "pipeline", conflicts_with = "pipeline")]
    graph: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Project {
    /// The result of `qvis quantize`
    #[arg(required_unless_present = "pipeline", conflicts_with = "pipeline")]
    centers: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Layout {
    /// The result of `qvis weights`
    #[arg(required_unless_present = "pipeline", conflicts_with = "pipeline")]
    weights: Option<PathBuf>,
    /// The result of `qvis project`
    #[arg(long, value_name = "FILE", required_unless_present = "pipeline", conflicts_with = "pipeline")]
    anchors: Option<PathBuf>,
    /// The file that is mapped, so that the rows of a --start can be joined to it by id
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    input: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Quantize {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        self.common.run(qvis, Stage::Quantize, StageFiles { vectors: self.input, ..artifacts([]) })
    }
}

impl Graph {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        if let (false, Some(output)) = (self.merge.is_empty(), &self.common.output) {
            qvis.overrides.spec("graph --merge", |_| false)?;
            return summary::show(qvis, &pipeline::merge(&qvis.session, &self.merge, output)?, None);
        }
        self.common.run(
            qvis,
            Stage::Graph,
            StageFiles { vectors: self.input, shard: self.shard, ..artifacts([self.centers]) },
        )
    }
}

impl Weights {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        self.common.run(qvis, Stage::Weights, artifacts([self.graph]))
    }
}

impl Project {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        self.common.run(qvis, Stage::Project, artifacts([self.centers]))
    }
}

impl Layout {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        self.common.run(
            qvis,
            Stage::Layout,
            StageFiles { vectors: self.input, ..artifacts([self.weights, self.anchors]) },
        )
    }
}

impl Common {
    fn run(self, qvis: &Invocation, stage: Stage, files: StageFiles) -> Result<()> {
        let step = Step::of(stage);
        if self.fingerprint {
            let spec = files.spec(step, &qvis.overrides)?;
            return print::result(&pipeline::fingerprint(files.vectors.as_deref(), &spec, false)?.to_string());
        }
        match (self.pipeline, self.output) {
            (Some(pipeline), output) => {
                if let Some(output) = &output {
                    pipeline::artifact_output(output, step.makes, &Watched::new([pipeline.clone()])?)?;
                }
                let plans = qvis.plans(&pipeline, self.variant.as_slice())?;
                let force = Vec::from_iter(self.force.then_some(step));
                run_plans(
                    qvis,
                    &pipeline,
                    &plans[..1],
                    &Goal { until: Some(step), copy_to: output.as_deref(), force, ..Goal::default() },
                )
            }
            (None, output) => {
                let output = output.expect("clap requires it");
                let report = pipeline::run_on_files(&qvis.session, step, &files, &output, &qvis.overrides)?;
                summary::show(qvis, &report, None)
            }
        }
    }
}

fn artifacts<const N: usize>(paths: [Option<PathBuf>; N]) -> StageFiles {
    StageFiles { vectors: None, artifacts: paths.into_iter().flatten().collect(), shard: None }
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    numbers.filter(|&(number, count)| (1..=count).contains(&number)).ok_or("use I/N with I from 1 to N, such as 2/8")
}
