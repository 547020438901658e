//! Runs one stage from files to a file, with no store.

use std::path::{Path, PathBuf};

use super::{
    dataset::{Dataset, InputFacts},
    inputs::FileInputs,
    recorded_space::check_space,
    report::CommandReport,
    results::ResultFormat,
    side_files::SideFiles,
};
use crate::{
    Engine,
    artifact::{Kind, Shard, check_ancestry, read_unsharded},
    engine::{FileCache, Lineage, Plan, Targets},
    error::{Result, invalid},
    files::{Output, WatchedFiles},
    input,
    recipe::Hash,
    settings::{JobSpec, Overrides},
    stage::{Description, Operands, Setup, UserInput},
    timing::timed,
};

pub struct StageFiles {
    pub stage: &'static Description,
    /// A stage that needs no vectors reads the input only for the ids that starting coordinates are joined by.
    pub input: Option<PathBuf>,
    pub artifacts: Vec<(Kind, PathBuf)>,
    /// This is the part of the rows to compute. Its device stays empty until the stage has run.
    pub shard: Option<Shard>,
}

impl StageFiles {
    /// Returns the settings, and refuses the keys that have no bearing on the stage.
    pub fn spec(&self, overrides: &Overrides) -> Result<JobSpec> {
        overrides.spec(self.stage.name, |key| {
            let table = key.split('.').next().unwrap_or_default();
            [self.stage.name, "seed"].contains(&table)
                || (table == "input" && self.input.is_some())
                || self.stage.further_keys.contains(&key)
        })
    }
}

/// Runs the stage, and writes its artifact to `path`.
pub fn run_on_files(engine: &Engine, files: &StageFiles, path: &Path, overrides: &Overrides) -> Result<CommandReport> {
    let spec = files.spec(overrides)?;
    let kind = files.stage.makes;
    let here = Path::new("");
    engine.warm_up(None);
    let dataset = files.input.as_ref().map(|path| Dataset::new(engine, path, &spec.selection, here)).transpose()?;
    let mut side_files = SideFiles::new(engine, &spec, here)?;
    let mut watched = WatchedFiles::new(files.artifacts.iter().map(|(_, path)| path.clone()))?.and(&side_files.watched);
    if let Some(dataset) = &dataset {
        watched = watched.and(&dataset.watched);
        dataset.warm_up()?;
    }
    let output = artifact_output(path, kind, &watched)?;

    let read = |(kind, path): &(Kind, PathBuf)| -> Result<_> {
        let file = read_unsharded(path, *kind)?;
        engine.warm_up(Some(file.meta.extent.input));
        Ok(file)
    };
    let parents = timed("load", || files.artifacts.iter().map(read).collect::<Result<Vec<_>>>())?;
    let facts = dataset.as_ref().map(Dataset::examine).transpose()?;
    let metas = Vec::from_iter(parents.iter().zip(&files.artifacts).map(|(file, (_, path))| (&file.meta, &**path)));
    check_ancestry(facts.as_ref().map(|facts| facts.hash).zip(files.input.as_deref()), &metas)?;
    check_space(&spec.settings.input, parents.iter().map(|file| &file.meta))?;
    if let Some((facts, path)) = facts.as_ref().zip(files.input.as_ref()) {
        engine.note(&format!("{}: {}", path.display(), facts.summary));
    }

    let mut setup = facts.as_ref().map_or_else(|| Setup::new(parents[0].meta.extent.input), InputFacts::setup);
    let shape = setup.shape;
    let shard = files.shard.clone();
    setup.shards = shard.as_ref().map_or(1, |shard| shard.count);
    if setup.shards > shape.rows {
        return Err(invalid!("{} shards are more than the input's {} rows: use fewer", setup.shards, shape.rows));
    }
    let is_whole = setup.shards == 1;
    let mut hashes = side_files.examine(dataset.as_ref(), None, &mut setup)?;
    hashes.extend(facts.map(|facts| (UserInput::Vectors, facts.hash)));
    let mut operands = Operands { shard: shard.as_ref().map(|shard| shard.rows(shape.rows)), ..Operands::default() };
    let mut cache = FileCache { lineage: Lineage::new(hashes, shape), kind, output, shard };
    for file in parents {
        timed("load", || cache.lineage.add_file(&file));
        operands.insert(file.artifact);
    }

    let plan = Plan::new(&spec.settings, setup, &operands, &[kind])?;
    let mut inputs = FileInputs::new(engine, dataset.as_ref(), &mut side_files, &watched);
    let mut stages = engine.run(&plan, &Targets::in_memory(&[kind]), &mut operands, &mut inputs, &mut cache)?;
    if !is_whole {
        // A shard cannot tell which of its rows repeat those of another.
        for stage in &mut stages {
            stage.headline.retain(|name, _| name != "copies");
        }
    }
    Ok(CommandReport { stages, results: vec![path.into()] })
}

/// Returns the output for an artifact, and refuses a name whose extension promises another format.
pub fn artifact_output(path: &Path, kind: Kind, inputs: &WatchedFiles) -> Result<Output> {
    let output = Output::new(path, inputs)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != kind.extension() && (extension == "arrow" || ResultFormat::of(path).is_ok()) {
        let (path, expected) = (path.display(), kind.extension());
        let advice = if kind == Kind::Map { "; `qvis export` then writes other formats" } else { "" };
        return Err(invalid!(
            "{path} would not hold the format that its name says: end the name with .{expected}{advice}"
        ));
    }
    Ok(output)
}

/// Returns a fingerprint of the user's own files that a command would read: the `input`, any that the settings name
/// and, if it `reads_labels`, the labels. A workflow engine reruns the command when this changes.
pub fn fingerprint(input: Option<&Path>, spec: &JobSpec, reads_labels: bool) -> Result<Hash> {
    let paths = input.into_iter().chain(spec.side_files().map(PathBuf::as_path));
    let mut files = paths.map(input::files).collect::<Result<Vec<_>>>()?.concat();
    if reads_labels {
        files.extend(input::side_files(&spec.selection, Path::new("")));
    }
    WatchedFiles::new(files)?.fingerprint().ok_or_else(|| invalid!("a pipe has no fingerprint: save it to a file"))
}
