//! `inspect`: an artifact's columns, settings, lineage and figures, or how a data file would be read.

use std::path::{Path, PathBuf};

use arrow_schema::DataType;
use clap::Args;
use serde_json::{Map, Value, json};

use super::{options::Invocation, print, stage};
use crate::{
    artifact::{self, Decoded, Kind, Shard, VECTORS},
    commands::{Goal, describe, forecast},
    engine::StageState,
    error::{Result, invalid},
    recipe::{Hash, Recipe},
};

/// Fewer digits are more likely a mistyped file name than a hash.
const SHORTEST_PREFIX: usize = 4;

#[derive(Args)]
pub struct Inspect {
    /// An artifact, a data file, a pipeline file, or the first digits of a hash in the store
    target: PathBuf,
    /// The pipeline's stage. Default: layout
    #[arg(value_parser = stage::by_name())]
    stage: Option<Kind>,
    /// The pipeline's variant
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// For a hash: the pipeline in whose store to look. Default: .qvis here
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// For a data file: also read and check every value
    #[arg(long)]
    check: bool,
}

impl Inspect {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let target = &self.target;
        let is_pipeline = target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let is_hash = |text: &&str| text.len() >= SHORTEST_PREFIX && text.chars().all(|c| c.is_ascii_hexdigit());
        if is_pipeline || self.stage.is_some() || self.variant.is_some() {
            self.show_stage(qvis)
        } else if let Some(prefix) = target.to_str().filter(is_hash)
            && !target.exists()
        {
            let store = qvis.store(self.pipeline.as_deref());
            match store.objects_starting_with(&prefix.to_lowercase())[..] {
                [hash] => show_object(qvis, &store.object_path(hash), hash),
                [] => Err(invalid!(
                    "{prefix} is neither a file nor a hash in {}: name the store with --store or --pipeline",
                    store.root().display()
                )),
                ref several => Err(invalid!("{} hashes start with {prefix}: give more digits", several.len())),
            }
        } else if target.is_file()
            && let Some(decoded) = artifact::read_if_artifact(target)?
        {
            show(qvis, target, &decoded, Hash::of(&decoded.bytes))
        } else {
            let spec = qvis.overrides.spec("inspect", |_| true)?;
            let (description, memory) = describe(&qvis.engine, target, &spec, self.check)?;
            let mut data = json!(description);
            data["memory"] = json!(memory);
            qvis.print_result(&data, || description.to_string())
        }
    }

    fn show_stage(&self, qvis: &Invocation) -> Result<()> {
        let store = qvis.store(Some(&self.target));
        let kind = self.stage.unwrap_or(Kind::Map);
        let jobs = qvis.jobs(&self.target, self.variant.as_slice())?;
        let goal = Goal { until: Some(kind), ..Goal::default() };
        let stages = forecast(&qvis.engine, &jobs[0], &store, &goal)?.stages;
        match stages.into_iter().last().map(|last| last.state) {
            Some(StageState::Cached(record)) => show_object(qvis, &store.object_path(record.output), record.output),
            _ => Err(invalid!(
                "the store has no result of {0} for these settings: make it with `qvis run --until {0}`",
                kind.stage().name
            )),
        }
    }
}

/// Shows an object of a store, and refuses one that no longer has its `hash`.
fn show_object(qvis: &Invocation, path: &Path, hash: Hash) -> Result<()> {
    let decoded = artifact::read(path)?;
    if Hash::of(&decoded.bytes) != hash {
        return Err(invalid!("{} is damaged: `qvis verify --repair` removes it", path.display()));
    }
    show(qvis, path, &decoded, hash)
}

fn show(qvis: &Invocation, path: &Path, decoded: &Decoded, hash: Hash) -> Result<()> {
    let Decoded { artifact, meta, table, bytes } = decoded;
    let sources = meta.sources();
    let shape = meta.extent.input;
    let statistics = artifact.statistics(meta.extent);
    let fields = table.schema_ref().fields().iter();
    let columns = Map::from_iter(fields.map(|field| (field.name().clone(), type_name(field.data_type()).into())));
    let ancestors = meta.ancestors.iter().map(|(kind, recipe)| (kind.name(), sources.get(kind.name()), recipe));
    let lineage = ancestors.clone().map(|(kind, hash, recipe)| json!({ "kind": kind, "hash": hash, "recipe": recipe }));
    let data = json!({
        "path": path.to_string_lossy(),
        "kind": meta.kind,
        "format": meta.format,
        "hash": hash,
        "bytes": bytes.len(),
        "rows": table.num_rows(),
        "shard": meta.shard,
        "columns": columns,
        "recipe": meta.recipe,
        "input": { "hash": sources.get(VECTORS), "rows": shape.rows, "dimension": shape.dimension },
        "lineage": Value::from_iter(lineage),
        "statistics": statistics,
    });
    qvis.print_result(&data, || {
        let short = |hash: Option<&Hash>| hash.map_or(String::new(), |hash| format!("{hash:.12}"));
        let size = print::bytes(bytes.len() as u64);
        let mut rows = vec![
            vec![meta.kind.name().into(), format!("{} rows, {size}, format {}", table.num_rows(), meta.format)],
            vec!["hash".into(), hash.to_string()],
        ];
        if let Some(Shard { number, count, device }) = &meta.shard {
            rows.push(vec!["shard".into(), format!("{number} of {count}, made on {device}")]);
        }
        rows.push(vec!["settings".into(), settings(&meta.recipe)]);

        let mut section = |title: &str, entries: Vec<(String, String)>| {
            let lines = entries.into_iter().enumerate();
            rows.extend(lines.map(|(at, (name, text))| vec![if at == 0 { title } else { "" }.into(), name, text]));
        };
        let listed = |table: &Map<String, Value>| {
            table.iter().map(|(name, value)| (name.clone(), print::figures(value))).collect()
        };
        // The snapshots' columns, such as `x@100`, are left out. The statistics say how many snapshots there are.
        let plain = columns.clone().into_iter().filter(|(name, _)| !name.contains('@'));
        section("columns", listed(&plain.collect()));
        let vectors =
            (VECTORS.into(), format!("{}  {} × {}", short(sources.get(VECTORS)), shape.rows, shape.dimension));
        let ancestors =
            ancestors.map(|(kind, hash, recipe)| (kind.into(), format!("{}  {}", short(hash), settings(recipe))));
        section("lineage", [vectors].into_iter().chain(ancestors).collect());
        section("statistics", statistics.as_object().map(listed).unwrap_or_default());
        print::table(rows)
    })
}

fn settings(recipe: &Recipe) -> String {
    Vec::from_iter(recipe.named_settings().into_iter().map(|(name, value)| format!("{name} {value}"))).join(", ")
}

fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::FixedSizeList(item, width) => format!("{width} × {}", type_name(item.data_type())),
        DataType::LargeList(item) => format!("list of {}", type_name(item.data_type())),
        other => other.to_string().to_lowercase(),
    }
}
