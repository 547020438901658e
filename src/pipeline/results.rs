//! What a run leaves for the user: the map with its columns, links to the artifacts, and a manifest.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    EVALUATE, Plan, Progress, STEPS,
    manifest::{Manifest, foreign},
    plan::Destination,
    scoring::SCORES,
    source::{Facts, Source},
};
use crate::{
    artifact::{Kind, Map, Provenance},
    error::{IoContext, Result, invalid},
    export::{
        Format, MapRows, {self},
    },
    files::{
        Draft, Output, Sidecar, Watched, hash_of_file, remove_if_unchanged, {self},
    },
    input::Columns,
    recipe::Hash,
    report::{Picture, Plot},
    store::{Record, Run, Store, Written},
};

/// A way to write a map.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rendition {
    Snapshots,
    Table(Format),
    Picture(Picture),
}

impl Rendition {
    pub fn of(path: &Path) -> Result<Self> {
        Picture::of(path).map_or_else(|| Format::of(path).map(Self::Table), |picture| Ok(Self::Picture(picture)))
    }
}

/// A run's results, written beside their destinations.
#[derive(Default)]
pub(super) struct Drafts {
    files: Vec<Draft>,
    /// What the map's own format has no room for.
    metadata: BTreeMap<String, String>,
}

pub(super) struct Results<'a> {
    plan: &'a Plan,
    inputs: Watched,
    /// Each result by the path that it is known by, which may be a link to the output.
    files: Vec<(PathBuf, Output, Rendition)>,
    /// The results that other settings would have written.
    turned_off: Vec<PathBuf>,
    /// Only a folder has one.
    manifest: Option<Manifest>,
}

impl<'a> Results<'a> {
    pub fn new(plan: &'a Plan, inputs: &Watched) -> Result<Self> {
        let pictures = plan.spec.output.pictures != Some(false);
        let snapshots = plan.spec.layout.snapshot_every.is_some_and(|every| every > 0);
        let possible = match &plan.destination {
            Destination::File(file) => vec![
                (file.clone(), Rendition::of(file)?, true),
                (file.with_extension("snapshots.parquet"), Rendition::Snapshots, snapshots),
            ],
            Destination::Folder { folder, .. } => vec![
                (folder.join("map.parquet"), Rendition::Table(Format::Parquet), true),
                (folder.join("map.png"), Rendition::Picture(Picture::Image), pictures),
                (folder.join("map.html"), Rendition::Picture(Picture::Page), pictures),
                (folder.join("snapshots.parquet"), Rendition::Snapshots, snapshots),
            ],
        };
        let (mut files, mut turned_off) = (vec![], vec![]);
        for (path, rendition, is_wanted) in possible {
            if is_wanted {
                files.push((path.clone(), Output::new(&path, inputs)?, rendition))
            } else {
                turned_off.push(path)
            }
        }
        let manifest = plan.pipeline().map(|_| Manifest::read(plan.location())).transpose()?;
        if manifest.is_some() && !plan.is_scored() {
            turned_off.push(plan.location().join(SCORES));
        }
        Ok(Self { plan, inputs: inputs.clone(), files, turned_off, manifest })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(_, output, _)| output.path().into()).collect()
    }

    /// Refuses to replace a file in the folder that no run has written. `previous` is the pipeline's latest run.
    pub fn check_ownership(&self, previous: &Run) -> Result<()> {
        let is_as_left = |path: &Path| {
            previous.results.get(&file_name(path)).is_some_and(|written| written.stamp.matches(path))
                || previous.steps.get(EVALUATE).is_some_and(|scores| hash_of_file(path).ok() == Some(scores.output))
        };
        let present = Vec::from_iter(self.in_folder().into_iter().filter(|path| path.exists() && !is_as_left(path)));
        if present.is_empty() {
            return Ok(());
        }
        // Another run lists a file before it writes it, so the list is read after the files were found.
        let written = Manifest::read(self.plan.location())?.written;
        present.iter().find(|path| !written.contains_key(&file_name(path))).map_or(Ok(()), |path| Err(foreign(path)))
    }

    /// All that a run writes to a folder, but for the manifest and the links.
    fn in_folder(&self) -> Vec<PathBuf> {
        let scores = self.plan.is_scored().then(|| self.plan.location().join(SCORES));
        self.files.iter().map(|(path, ..)| path.clone()).chain(scores).filter(|_| self.manifest.is_some()).collect()
    }

    /// Reads the columns that the results hold, and no others.
    pub fn columns(&self, source: &Source) -> Result<Columns> {
        let (wanted, carried) = (&self.plan.spec.output.page_columns, source.input()?.describe().carried);
        if let Some(name) = wanted.iter().find(|name| !carried.contains(name)) {
            return Err(invalid!(
                "output.page_columns names `{name}`, but the result carries only `{}`",
                carried.join("`, `")
            ));
        }
        let holds_all = |(.., rendition): &(_, _, Rendition)| matches!(rendition, Rendition::Table(format) if format.holds_columns());
        source.columns((!self.files.iter().any(holds_all)).then_some(wanted))
    }

    /// Fails now if writing a map of so many `rows` would.
    pub fn check(&self, rows: usize, columns: &Columns, memory: usize) -> Result<()> {
        let is_shown =
            |name: &String| columns.labels.as_ref() == Some(name) || self.plan.spec.output.page_columns.contains(name);
        let shown = Columns {
            columns: columns.columns.iter().filter(|column| is_shown(&column.name)).cloned().collect(),
            labels: None,
        };
        for (_, output, rendition) in &self.files {
            if let Rendition::Picture(picture) = rendition {
                picture.check_memory(rows, &shown, memory)?;
            }
            output.check_writable()?;
        }
        let scores = self.plan.is_scored().then(|| Output::new(&self.plan.location().join(SCORES), &self.inputs));
        scores.transpose().map(drop)
    }

    /// Why the results must be written, unless they are as the last run left them and made from the same.
    pub fn staleness(&self, previous: &Run, map: Option<Hash>) -> Option<String> {
        let Some(map) = map else { return Some("after layout".into()) };
        self.files.iter().find_map(|(path, output, _)| {
            let name = file_name(path);
            match previous.results.get(&name) {
                _ if !output.path().exists() => Some(format!("{name} is missing")),
                Some(written) if !written.stamp.matches(output.path()) => Some(format!("{name} was changed")),
                Some(written) if Some(written.source) == self.source(map) => None,
                _ => Some(format!("{name} is from another map or other columns")),
            }
        })
    }

    /// Writes each result beside its destination. A picture may take `memory` bytes.
    pub fn draft(
        &self,
        map: &Map,
        provenance: Provenance,
        columns: &Columns,
        memory: usize,
        progress: &dyn Progress,
    ) -> Result<Drafts> {
        let rows = MapRows::new(map, Some(Provenance { id: self.plan.spec.input.selection.id.clone(), ..provenance }));
        let mut drafts = Drafts::default();
        for (_, output, rendition) in &self.files {
            drafts.files.push(output.draft(|out| match *rendition {
                Rendition::Snapshots => export::write(&export::snapshots(map)?, Format::Parquet, out),
                Rendition::Table(format) => export::write(&export::join(&rows, columns, None)?, format, out),
                Rendition::Picture(picture) => {
                    let plot = Plot::of_map(&map.positions, columns, &self.plan.spec.output.page_columns)?;
                    picture.write(&plot, &Default::default(), memory, out, &|note| progress.note(note))
                }
            })?);
            if matches!(rendition, Rendition::Table(format) if !format.holds_metadata()) {
                drafts.metadata = rows.metadata(columns.labels.as_deref());
            }
        }
        Ok(drafts)
    }

    /// Puts any drafts in place, and removes what would then describe another map. Returns what later tells that the
    /// results are up to date.
    pub fn publish(
        &mut self,
        drafts: Drafts,
        map: Option<Hash>,
        progress: &dyn Progress,
    ) -> Result<BTreeMap<String, Written>> {
        let (is_new, in_folder) = (!drafts.files.is_empty(), self.in_folder());
        if is_new {
            self.inputs.check_unchanged()?;
        }
        if let Some(manifest) = &mut self.manifest {
            for path in &self.turned_off {
                let hash = manifest.written.remove(&file_name(path));
                hash.and_then(|hash| remove_if_unchanged(path, hash, &self.inputs)).inspect(|note| progress.note(note));
            }
            // If this run is killed, the next must know the files for its own.
            if in_folder.iter().any(|path| !manifest.written.contains_key(&file_name(path))) {
                in_folder.iter().for_each(|path| _ = manifest.written.entry(file_name(path)).or_default());
                manifest.save(&self.inputs)?;
            }
            // New scores come only after the map, and may never come.
            let scores = self.plan.location().join(SCORES);
            if is_new && self.plan.is_scored() && scores.exists() {
                let scores = Output::new(&scores, &self.inputs)?;
                fs::remove_file(scores.path()).or_else(already_gone).writing(scores.path())?;
            }
        }

        let (source, mut written) = (map.and_then(|map| self.source(map)), BTreeMap::new());
        for (draft, (path, ..)) in drafts.files.into_iter().zip(&self.files) {
            let stamp = draft.publish()?;
            written.extend(source.map(|source| (file_name(path), Written { source, stamp })));
            if let Some(manifest) = &mut self.manifest {
                manifest.written.insert(file_name(path), hash_of_file(path).ok());
            }
        }
        if is_new && self.manifest.is_none() {
            let paths = Vec::from_iter(self.files.iter().map(|(path, ..)| path.clone()));
            Sidecar::update(&paths[0], drafts.metadata, &paths[1..], &self.inputs)?
                .iter()
                .for_each(|note| progress.note(note));
        }
        Ok(written)
    }

    /// Notes the hash of the scores that a run has written.
    pub fn add_scores(&mut self, hash: Option<Hash>) -> Result<()> {
        let Some(manifest) = &mut self.manifest else { return Ok(()) };
        manifest.written.insert(SCORES.into(), hash);
        manifest.save(&self.inputs)
    }

    fn source(&self, map: Hash) -> Option<Hash> {
        let spec = &self.plan.spec;
        let columns = (self.inputs.fingerprint()?, &spec.input.selection);
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), map, columns, &spec.output)))
    }

    /// Brings a folder's links and manifest up to date. `complete` says whether the results are too.
    pub fn describe(
        &mut self,
        store: &Store,
        facts: &Facts,
        records: &BTreeMap<Kind, (Record, bool)>,
        complete: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (Some(manifest), folder) = (&mut self.manifest, self.plan.location()) else { return Ok(()) };
        let stages = records.values().map(|(record, _)| {
            let Record { recipe, output, device, .. } = record;
            json!({ "stage": recipe.stage, "hash": output, "version": recipe.version, "settings": recipe.settings, "device": device })
        });
        manifest.description = json!({
            "qvis": env!("CARGO_PKG_VERSION"),
            "pipeline": self.plan.owner().file_name().map(|name| name.to_string_lossy()),
            "variant": self.plan.variant,
            "input": { "path": self.plan.spec.input.path, "hash": facts.hash, "rows": facts.shape.rows, "dimension": facts.shape.dimension },
            "stages": Value::from_iter(stages),
            "results": Value::from_iter(self.files.iter().filter(|_| complete).map(|(path, ..)| file_name(path))),
        });
        manifest.save(&self.inputs)?;
        for step in &STEPS {
            // The plain name `map.parquet` is the result's.
            let stem = if step.makes == Kind::Map { step.name() } else { step.makes.name() };
            let link = folder.join(format!("{stem}.{}", step.makes.extension()));
            let object =
                records.get(&step.makes).filter(|(record, _)| store.holds(record)).map(|(record, _)| record.output);
            if let Err(error) = self.relink(&link, store, object) {
                progress.note(&format!("no link was made at {}: {error}", link.display()));
            }
        }
        Ok(())
    }

    /// Points a link at an object, or removes it. Anything there but a link of ours is left alone.
    fn relink(&self, link: &Path, store: &Store, object: Option<Hash>) -> io::Result<()> {
        let way = |hash: Hash| {
            let objects = store.object_path(hash).with_file_name("");
            files::relative(&link.with_file_name(""), &objects).map(|folder| folder.join(hash.to_string()))
        };
        let (wanted, current) = (object.map(way).transpose()?, fs::read_link(link).ok());
        if wanted == current {
            return Ok(());
        }
        if files::links_to_hash(link) && Output::new(link, &self.inputs).is_ok() {
            fs::remove_file(link)?;
        }
        // Another run of this pipeline may have made the same link meanwhile.
        wanted.map_or(Ok(()), |wanted| {
            symlink(&wanted, link)
                .or_else(|error| fs::read_link(link).ok().filter(|made| *made == wanted).map(drop).ok_or(error))
        })
    }
}

fn already_gone(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
