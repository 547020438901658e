//! A command for each stage, generated from its description. It runs from files to a file, or through a pipeline's
//! store.

use std::path::PathBuf;

use clap::{
    Arg, ArgMatches, Args, Command, FromArgMatches,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};

use super::{options::Invocation, print, summary};
use crate::{
    artifact::{Kind, Shard},
    commands::{self, Goal, StageFiles},
    error::Result,
    files::WatchedFiles,
    stage::{Description, STAGES, UserInput},
};

const INPUT: &str = "input";

#[derive(Args)]
struct StageOptions {
    /// The artifact to write. With --pipeline, a copy of it
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["pipeline", "fingerprint"])]
    output: Option<PathBuf>,
    /// Take the inputs and settings from this pipeline, and cache the result in its store
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// The pipeline's variant to follow
    #[arg(long, value_name = "NAME", requires = "pipeline", hide_short_help = true)]
    variant: Option<String>,
    /// Run even if the result is cached
    #[arg(long, requires = "pipeline", hide_short_help = true)]
    force: bool,
    /// Only print a hash that changes when the input or a file that a setting names does, for a workflow engine
    #[arg(long, conflicts_with = "pipeline", hide_short_help = true)]
    fingerprint: bool,
}

#[derive(Args)]
struct ShardOptions {
    /// Compute only the I-th of N parts of the rows, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard, conflicts_with = "pipeline")]
    shard: Option<Shard>,
    /// Join these shards into the whole
    #[arg(long, value_name = "SHARD", num_args = 1.., conflicts_with_all = [INPUT, "shard", "pipeline", "fingerprint"])]
    merge: Vec<PathBuf>,
}

/// Returns a command for each stage that has one. The first file that a stage reads is positional.
pub fn commands() -> impl Iterator<Item = Command> {
    STAGES.iter().filter_map(|stage| {
        // With any of these flags, the stage's files are not named one by one.
        let alternatives: &[_] = if stage.has_shards { &["pipeline", "merge"] } else { &["pipeline"] };
        let file = |name| Arg::new(name).value_parser(value_parser!(PathBuf)).conflicts_with_all(alternatives);
        let vectors = stage
            .inputs
            .contains(&UserInput::Vectors)
            .then(|| file(INPUT).help("A file of vectors, a folder of shards or a glob"));
        let artifacts = files_read_by(stage)
            .map(|kind| file(kind.name()).help(format!("The result of `qvis {}`", kind.stage().name)));
        let required = vectors.into_iter().chain(artifacts).enumerate().map(|(index, file)| {
            let name = file.get_id().to_string();
            let file =
                if index == 0 { file.value_name(name.to_uppercase()) } else { file.long(name).value_name("FILE") };
            file.required_unless_present_any(alternatives)
        });
        let mut command = Command::new(stage.name).args(required);
        if !stage.inputs.is_empty() && !stage.inputs.contains(&UserInput::Vectors) {
            let help = "The file that is mapped, so that the rows of other files can be joined to it by id";
            command = command.arg(file(INPUT).long(INPUT).value_name("FILE").help(help));
        }
        if stage.has_shards {
            command = ShardOptions::augment_args(command);
        }
        Some(StageOptions::augment_args(command).about(stage.command?))
    })
}

/// Runs a stage's command in one of its forms: a merge of shards, a run in a pipeline's store, a run from files, or
/// only a fingerprint.
pub fn run(qvis: &Invocation, stage: &'static Description, matches: &ArgMatches) -> Result<()> {
    let options = StageOptions::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    let shards = stage.has_shards.then(|| ShardOptions::from_arg_matches(matches).unwrap_or_else(|error| error.exit()));
    if let Some(shards) = &shards
        && !shards.merge.is_empty()
        && let Some(output) = &options.output
    {
        // No setting bears on a merge, so this refuses any that is given.
        qvis.overrides.spec(&format!("{} --merge", stage.name), |_| false)?;
        return summary::show(qvis, &commands::merge(&shards.merge, output)?, None);
    }
    if let Some(pipeline) = &options.pipeline {
        if let Some(output) = &options.output {
            commands::artifact_output(output, stage.makes, &WatchedFiles::new([pipeline.clone()])?)?;
        }
        let jobs = qvis.jobs(pipeline, options.variant.as_slice())?;
        let store = qvis.store(Some(pipeline));
        let force = Vec::from_iter(options.force.then_some(stage.makes));
        let goal = Goal { until: Some(stage.makes), copy_to: options.output.as_deref(), force, ..Goal::default() };
        return summary::show(qvis, &commands::run_sweep(&qvis.engine, &jobs[..1], &store, &goal)?, Some(&store));
    }

    let path = |name: &str| matches.try_get_one::<PathBuf>(name).ok().flatten().cloned();
    let files = StageFiles {
        stage,
        input: path(INPUT),
        artifacts: files_read_by(stage).filter_map(|kind| Some((kind, path(kind.name())?))).collect(),
        shard: shards.and_then(|shards| shards.shard),
    };
    if !options.fingerprint
        && let Some(output) = &options.output
    {
        return summary::show(qvis, &commands::run_on_files(&qvis.engine, &files, output, &qvis.overrides)?, None);
    }
    let fingerprint = commands::fingerprint(files.input.as_deref(), &files.spec(&qvis.overrides)?, false)?;
    print::to_stdout(&fingerprint.to_string())
}

/// Parses a stage's name as the kind of artifact that it makes.
pub fn by_name() -> impl TypedValueParser<Value = Kind> {
    let kind = |name: String| STAGES.iter().find(|stage| stage.name == name).expect("the name is one of theirs").makes;
    PossibleValuesParser::new(STAGES.iter().map(|stage| stage.name)).map(kind)
}

/// Returns the artifacts that the user gives a stage as files. One whose own stage has no command is computed on the
/// way.
fn files_read_by(stage: &Description) -> impl Iterator<Item = Kind> {
    stage.reads.iter().copied().filter(|kind| kind.stage().command.is_some())
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    match numbers {
        Some((number, count)) if (1..=count).contains(&number) => Ok(Shard { number, count, device: String::new() }),
        _ => Err("use I/N with I from 1 to N, such as 2/8"),
    }
}
