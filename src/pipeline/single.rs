//! One stage from files to a file, with no store: Make or Snakemake is the cache.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use arrow_buffer::Buffer;
use serde::Deserialize;

use super::{
    Overrides, Report, Session, StageReport, Step,
    given::{Loaded, NamedFiles},
    kinship::{check_kinship, check_space, read_whole},
    results::Rendition,
    session::Resume,
    source::Source,
    spec::{Spec, overlay},
    steps::{Lineage, Operands},
};
use crate::{
    artifact::{Artifact, Encoded, Kind, Meta, Shard},
    error::{IoContext, Result, invalid},
    files::{Output, Watched},
    input,
    recipe::{Hash, json},
    settings::{Choices, Settings, Shape},
    stage::{
        Stage, {self},
    },
    store::Checkpoint,
};

pub struct StageFiles {
    /// The input, which `layout` reads only for the ids that a start is joined by.
    pub vectors: Option<PathBuf>,
    /// In the order of the step's `reads`.
    pub artifacts: Vec<PathBuf>,
    /// Which part of the rows to compute, from 1, and how many parts there are.
    pub shard: Option<(usize, usize)>,
}

impl StageFiles {
    /// Refuses the keys that have no bearing on the step.
    pub fn spec(&self, step: &Step, overrides: &Overrides) -> Result<Spec> {
        overrides.spec(step.name(), |key| {
            let table = key.split('.').next().unwrap_or_default();
            table == step.name()
                || table == "seed"
                || (table == "input" && self.vectors.is_some())
                || step.follows().contains(&key)
        })
    }
}

pub fn run_on_files(
    session: &Session,
    step: &Step,
    files: &StageFiles,
    path: &Path,
    overrides: &Overrides,
) -> Result<Report> {
    let spec = files.spec(step, overrides)?;
    session.machine.prepare(None);
    let source = files.vectors.as_ref().map(|path| Source::new(session, path, &spec.input.selection, Path::new("")));
    let source = source.transpose()?;
    let mut inputs = Watched::new(files.artifacts.clone())?;
    if let Some(source) = &source {
        inputs = inputs.and(&source.watched);
        session.machine.prepare(Some(source.shape()?));
    }
    let mut choices = spec.choices(source.as_ref().map(Source::metric).transpose()?.flatten());
    let named_files = NamedFiles { session, source: source.as_ref() };
    inputs = inputs.and(&named_files.examine(&mut choices, Path::new(""), None)?);
    let output = artifact_output(path, step.makes, &inputs)?;

    let mut parents = session.timeline.time("load", || Parents::read(session, step, &files.artifacts))?;
    let facts = source.as_ref().map(Source::examine).transpose()?;
    let vectors_hash = facts.as_ref().map(|facts| facts.hash);
    let named = Vec::from_iter(parents.metas.iter().zip(files.artifacts.iter().map(PathBuf::as_path)));
    check_kinship(vectors_hash.zip(files.vectors.as_deref()), &named)?;
    if let Some((facts, path)) = facts.as_ref().zip(files.vectors.as_ref()) {
        session.progress.note(&format!("{}: {}", path.display(), facts.summary));
    }

    let shape = facts.as_ref().map_or_else(|| parents.metas[0].extent.input, |facts| facts.shape);
    let vectors = source.as_ref().map(Source::vectors).transpose()?;
    let operands =
        Operands { shape, rows: 0..shape.rows, vectors, artifacts: &parents.artifacts, named: &Loaded::default() };
    let mut settings = parents.settings(shape)?;
    (step.resolve)(&choices, &operands, &mut settings)?;
    check_space(&json(&spec.input.space), &json(&settings.quantize.space))?;
    facts
        .iter()
        .filter(|_| step.stage == Stage::Quantize)
        .try_for_each(|facts| facts.check_balance(&settings.quantize.space))?;
    if let Some((_, count)) = files.shard.filter(|&(_, count)| count > shape.rows) {
        return Err(invalid!("{count} shards are more than the input's {} rows: use fewer", shape.rows));
    }
    output.check_writable()?;

    // A preparation has no command of its own: the stage that reads it makes it on the way.
    let implied =
        step.operands(&settings).into_iter().find(|kind| !parents.hashes.contains_key(kind)).map(Step::making);
    let held = source.as_ref().map_or(0, Source::held);
    let needs = implied.into_iter().chain([step]).filter_map(|step| stage::need(step.stage, shape, &settings));
    let bench = session.bench(shape, &Vec::from_iter(needs), held)?;
    if let Some((implied, vectors_hash)) = implied.zip(vectors_hash) {
        let (artifact, mut lineage) =
            (bench.compute(implied, &operands, &settings, None)?.artifact, Lineage::new(vectors_hash, shape));
        let hash = lineage.add(&artifact, &settings)?;
        parents.add(hash, artifact, lineage.get(implied.makes).expect("just added").1.clone());
    }

    let device = bench.backend.kind();
    let shard = files.shard.map(|(number, count)| Shard { number, count, device: device.into() });
    let rows = shard.as_ref().map_or(0..shape.rows, |shard| shard.rows(shape.rows));
    let named = &named_files.load(step.stage, &settings)?;
    let operands = Operands { shape, rows, vectors, artifacts: &parents.artifacts, named };
    let recipe = step.recipe(&settings, vectors_hash, |kind| parents.hashes.get(&kind).copied());
    let maker = format!("{device}, rows {:?}", operands.rows);
    let resume = Beside { checkpoint: Checkpoint::beside(output.path(), recipe.clone(), &maker), inputs: &inputs };
    let computed = bench.compute(step, &operands, &settings, Some(&resume));
    let computed = computed.map_err(|error| inputs.check_unchanged().err().unwrap_or(error))?;

    let meta = Meta { shard, ..Meta::new(&computed.artifact, recipe, shape, &Vec::from_iter(&parents.metas)) };
    session.timeline.time("writes", || write_artifact(&computed.artifact, &meta, &output))?;
    resume.checkpoint.discard();
    let mut report = StageReport::ran(step, &computed);
    // A shard cannot tell which of its rows repeat those of another.
    report.headline.retain(|name, _| name != "copies" || files.shard.is_none_or(|(_, count)| count == 1));
    Ok(Report { stages: vec![report], results: vec![path.into()] })
}

/// Refuses a name that promises another format than the artifact's own.
pub fn artifact_output(path: &Path, kind: Kind, inputs: &Watched) -> Result<Output> {
    let output = Output::new(path, inputs)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != kind.extension() && (extension == "arrow" || Rendition::of(path).is_ok()) {
        let (path, own) = (path.display(), kind.extension());
        let advice = if kind == Kind::Map { "; `qvis export` then writes other formats" } else { "" };
        return Err(invalid!("{path} would not hold the format that its name says: end the name with .{own}{advice}"));
    }
    Ok(output)
}

pub(super) fn write_artifact(artifact: &Artifact, meta: &Meta, output: &Output) -> Result<()> {
    let encoded = Encoded::new(artifact, meta)?;
    output.write(|out| encoded.write_to(out).writing(output.path())).map(drop)
}

/// The artifacts that a step reads.
#[derive(Default)]
struct Parents {
    artifacts: BTreeMap<Kind, Artifact>,
    hashes: BTreeMap<Kind, Hash>,
    /// In the order that they were added.
    metas: Vec<Meta>,
}

impl Parents {
    fn read(session: &Session, step: &Step, paths: &[PathBuf]) -> Result<Self> {
        let mut parents = Self::default();
        for (&kind, path) in step.reads.iter().zip(paths) {
            let file = read_whole(path, kind)?;
            session.machine.prepare(Some(file.meta.extent.input));
            parents.add(Hash::of(&file.bytes), file.artifact, file.meta);
        }
        Ok(parents)
    }

    fn add(&mut self, hash: Hash, artifact: Artifact, meta: Meta) {
        self.hashes.insert(meta.kind, hash);
        self.artifacts.insert(meta.kind, artifact);
        self.metas.push(meta);
    }

    /// The settings that made them, over the defaults, so that memory can be planned.
    fn settings(&self, shape: Shape) -> Result<Settings> {
        let mut settings = json(&Choices::default().resolve(shape)?);
        for (_, recipe) in self.metas.iter().flat_map(Meta::lineage) {
            overlay(&mut settings[&recipe.stage], &recipe.settings);
        }
        Settings::deserialize(settings).map_err(|error| invalid!("the artifacts were made by a newer qvis: {error}"))
    }
}

/// A checkpoint beside the output.
struct Beside<'a> {
    checkpoint: Checkpoint,
    inputs: &'a Watched,
}

impl Resume for Beside<'_> {
    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        self.inputs.check_unchanged()?;
        self.checkpoint.save(parts)
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        self.checkpoint.restore()
    }
}

/// Stands for the user's own files that a command would read: the `input`, any that the settings name and, if it
/// `reads_labels`, the labels. A workflow engine reruns the command when this changes.
pub fn fingerprint(input: Option<&Path>, spec: &Spec, reads_labels: bool) -> Result<Hash> {
    let named = Vec::from_iter(spec.choices(None).files().filter_map(|file| file.path.clone()));
    let mut files = input
        .into_iter()
        .chain(named.iter().map(PathBuf::as_path))
        .map(input::files)
        .collect::<Result<Vec<_>>>()?
        .concat();
    files.extend(input::side_files(&spec.input.selection, Path::new("")).into_iter().filter(|_| reads_labels));
    Watched::new(files)?.fingerprint().ok_or_else(|| invalid!("a pipe has no fingerprint: save it to a file"))
}
