//! One stage from files to a file, with no store: Make or Snakemake is the cache.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use arrow_buffer::Buffer;
use serde::Deserialize;

use super::{
    Overrides, Report, Session, StageReport, Step, given, results::Rendition, session::Resume, source::Source,
    spec::overlay, steps::Operands,
};
use crate::{
    artifact::{self, Artifact, Decoded, Encoded, Kind, Meta, Shard, VECTORS},
    error::{IoContext, Result, invalid},
    files::{Output, Watched},
    recipe::{Hash, json},
    settings::{Choices, Settings, Shape},
    store::Checkpoint,
};

pub struct StageFiles {
    pub vectors: Option<PathBuf>,
    /// In the order of the step's `reads`.
    pub artifacts: Vec<PathBuf>,
    /// Which part of the rows to compute, from 1, and how many parts there are.
    pub shard: Option<(usize, usize)>,
}

pub fn run_on_files(
    session: &Session,
    step: &Step,
    files: &StageFiles,
    path: &Path,
    overrides: &Overrides,
) -> Result<Report> {
    let applies = |key: &str| {
        let table = key.split('.').next().unwrap_or_default();
        table == step.name() || table == "seed" || (table == "input" && step.reads_vectors)
    };
    let spec = overrides.spec(step.name(), applies)?;
    session.machine.prepare(None);
    let source = files.vectors.as_ref().map(|path| Source::new(session, path, &spec.input.selection, Path::new("")));
    let mut source = source.transpose()?;
    let mut inputs = Watched::new(files.artifacts.clone())?;
    if let Some(source) = &source {
        inputs = inputs.and(&source.watched);
        session.machine.prepare(Some(source.shape()?));
    }
    let mut choices = spec.choices(source.as_ref().map(Source::metric).transpose()?.flatten());
    inputs = inputs.and(&given::examine(&mut choices, Path::new(""), None)?);
    let output = artifact_output(path, step.makes, &inputs)?;

    let read = |(&kind, path): (&Kind, &PathBuf)| {
        let decoded = read_whole(path, kind)?;
        session.machine.prepare(Some(decoded.meta.extent.input));
        Ok((kind, (Hash::of(&decoded.bytes), decoded)))
    };
    let parents: BTreeMap<_, _> =
        session.timeline.time("load", || step.reads.iter().zip(&files.artifacts).map(read).collect::<Result<_>>())?;
    let metas = Vec::from_iter(step.reads.iter().filter_map(|kind| Some(&parents.get(kind)?.1.meta)));
    let facts = source.as_mut().map(|source| source.examine(true)).transpose()?;
    let vectors_hash = facts.as_ref().and_then(|facts| facts.hash);
    check_kinship(files, vectors_hash, &metas)?;
    if let Some((facts, path)) = facts.as_ref().zip(files.vectors.as_ref()) {
        session.progress.note(&format!("{}: {}", path.display(), facts.summary));
    }

    let shape = facts.as_ref().map_or_else(|| metas[0].extent.input, |facts| facts.shape);
    let mut artifacts = parents.iter().map(|(&kind, (_, decoded))| (kind, decoded.artifact.clone())).collect();
    let vectors = source.as_mut().map(Source::vectors).transpose()?;
    let operands = Operands { shape, rows: 0..shape.rows, vectors, artifacts: &artifacts };
    let mut settings = inherited_settings(shape, &metas)?;
    (step.resolve)(&choices, &operands, &mut settings)?;
    check_space(&json(&spec.input.space), &json(&settings.quantize.space))?;
    if let Some((_, count)) = files.shard.filter(|&(_, count)| count > shape.rows) {
        return Err(invalid!("{count} shards are more than the input's {} rows: use fewer", shape.rows));
    }
    output.check_writable()?;

    // A preparation has no command of its own: the stage that reads it makes it on the way.
    let implied = step.operands(&settings).into_iter().find(|kind| !parents.contains_key(kind)).map(Step::making);
    let bench = session.equip(shape, &settings, &Vec::from_iter(implied.into_iter().chain([step])))?;
    let mut hashes = BTreeMap::from_iter(parents.iter().map(|(&kind, &(hash, _))| (kind, hash)));
    let mut implied_meta = None;
    if let Some(implied) = implied {
        let artifact = bench.compute(implied, &operands, &settings, None)?.artifact;
        let meta = Meta::new(&artifact, implied.recipe(&settings, vectors_hash, |_| None), shape, &[]);
        hashes.insert(implied.makes, Encoded::new(&artifact, implied_meta.insert(meta))?.hash()?);
        artifacts.insert(implied.makes, artifact);
    }
    let metas = Vec::from_iter(implied_meta.iter().chain(metas));

    let device = bench.backend.kind();
    let shard = files.shard.map(|(number, count)| Shard { number, count, device: device.into() });
    let rows = shard.as_ref().map_or(0..shape.rows, |shard| shard.rows(shape.rows));
    let operands = Operands { shape, rows, vectors, artifacts: &artifacts };
    let recipe = step.recipe(&settings, vectors_hash, |kind| hashes.get(&kind).copied());
    let maker = format!("{device}, rows {:?}", operands.rows);
    let resume = Beside { checkpoint: Checkpoint::beside(output.path(), recipe.clone(), &maker), inputs: &inputs };
    let computed = bench.compute(step, &operands, &settings, Some(&resume));
    let computed = computed.map_err(|error| inputs.check_unchanged().err().unwrap_or(error))?;

    let meta = Meta { shard, ..Meta::new(&computed.artifact, recipe, shape, &metas) };
    session.timeline.time("writes", || write_artifact(&computed.artifact, &meta, &output))?;
    resume.checkpoint.discard();
    Ok(Report { stages: vec![StageReport::ran(step, &computed)], results: vec![path.into()] })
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

pub(super) fn read_whole(path: &Path, kind: Kind) -> Result<Decoded> {
    let decoded = artifact::read(path)?;
    match &decoded.meta.shard {
        _ if decoded.meta.kind != kind => Err(decoded.meta.is_not(kind, path)),
        Some(Shard { number, count, .. }) => Err(invalid!(
            "{} is only shard {number} of {count}: join the shards with `qvis graph --merge` first",
            path.display()
        )),
        None => Ok(decoded),
    }
}

/// Refuses files that descend from different vectors or artifacts.
pub(super) fn check_kinship(files: &StageFiles, vectors: Option<Hash>, metas: &[&Meta]) -> Result<()> {
    let mut seen = BTreeMap::from_iter(vectors.zip(files.vectors.as_ref()).map(|source| (VECTORS, source)));
    for (meta, path) in metas.iter().zip(&files.artifacts) {
        // The vectors come last by name, and are the first cause.
        for (name, hash) in meta.sources().into_iter().rev() {
            let (other_hash, other) = *seen.entry(name).or_insert((hash, path));
            if other_hash != hash {
                return Err(invalid!(
                    "{} and {} do not belong together: they come from different {name} ({other_hash:.12} and {hash:.12}). \
                     Make both from the same",
                    other.display(),
                    path.display()
                ));
            }
        }
    }
    Ok(())
}

/// The settings that made the operands, over the defaults, so that memory can be planned.
fn inherited_settings(shape: Shape, metas: &[&Meta]) -> Result<Settings> {
    let mut settings = json(&Choices::default().resolve(shape)?);
    for (_, recipe) in metas.iter().flat_map(|meta| meta.lineage()) {
        overlay(&mut settings[&recipe.stage], &recipe.settings);
    }
    Settings::deserialize(settings).map_err(|error| invalid!("the artifacts were made by a newer qvis: {error}"))
}

/// The centers fix how rows are compared, so a later stage can only agree.
pub(super) fn check_space(chosen: &serde_json::Value, fixed: &serde_json::Value) -> Result<()> {
    match chosen.as_object().into_iter().flatten().find(|(key, value)| !value.is_null() && fixed[key] != **value) {
        Some((key, value)) => Err(invalid!(
            "input.{key} is {value}, but the centers were made with {}: give it to `qvis quantize`",
            fixed[key]
        )),
        None => Ok(()),
    }
}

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
