//! What a run leaves for the user: the map with its columns, links to the artifacts, and a manifest.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{EVALUATE, Plan, Progress, STEPS, plan::Destination, scoring::SCORES, source::Facts};
use crate::{
    artifact::{Kind, Map},
    error::Result,
    export::{self, Format},
    files::{self, Draft, Output, Sink, Watched},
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

    fn write(self, map: &Map, columns: &Columns, plan: &Plan, progress: &dyn Progress, out: &mut Sink) -> Result<()> {
        match self {
            Self::Snapshots => export::write(&export::snapshots(map)?, Format::Parquet, out),
            Self::Table(format) => export::write(&export::join(map, columns)?, format, out),
            Self::Picture(picture) => {
                let plot = Plot::of_map(map, columns, &plan.spec.output.page_columns)?;
                picture.write(&plot, &Default::default(), out, &|note| progress.note(note))
            }
        }
    }
}

pub(super) struct Results<'a> {
    plan: &'a Plan,
    inputs: Watched,
    files: Vec<(Output, Rendition)>,
    /// The results that other settings would have written.
    turned_off: Vec<PathBuf>,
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
            if is_wanted { files.push((Output::new(&path, inputs)?, rendition)) } else { turned_off.push(path) }
        }
        Ok(Self { plan, inputs: inputs.clone(), files, turned_off })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(output, _)| output.path().into()).collect()
    }

    /// Fails now if writing would.
    pub fn check(&self, columns: &Columns) -> Result<()> {
        Plot::check_columns(columns, &self.plan.spec.output.page_columns)?;
        self.files.iter().try_for_each(|(output, _)| output.check_writable())
    }

    /// Why the results must be written, unless they are as the last run left them and made from the same.
    pub fn staleness(&self, previous: &Run, map: Option<Hash>) -> Option<String> {
        let Some(map) = map else { return Some("after layout".into()) };
        self.files.iter().find_map(|(output, _)| {
            let name = name_of(output);
            match previous.results.get(&name) {
                _ if !output.path().exists() => Some(format!("{name} is missing")),
                Some(written) if !written.stamp.matches(output.path()) => Some(format!("{name} was changed")),
                Some(written) if Some(written.source) == self.source(map) => None,
                _ => Some(format!("{name} is from another map or other columns")),
            }
        })
    }

    /// Writes each result beside its destination.
    pub fn draft(&self, map: &Map, columns: &Columns, progress: &dyn Progress) -> Result<Vec<Draft>> {
        self.files
            .iter()
            .map(|(output, rendition)| output.draft(|out| rendition.write(map, columns, self.plan, progress, out)))
            .collect()
    }

    /// Puts the drafts in place, and returns what later tells that they are up to date.
    pub fn publish(&self, drafts: Vec<Draft>, map: Option<Hash>) -> Result<BTreeMap<String, Written>> {
        let (source, mut written) = (map.and_then(|map| self.source(map)), BTreeMap::new());
        for draft in drafts {
            let (name, stamp) = (name_of(&draft.output), draft.publish()?);
            written.extend(source.map(|source| (name, Written { source, stamp })));
        }
        Ok(written)
    }

    /// Removes what `run` wrote earlier and the settings no longer call for, since it may be of another map.
    /// A file that has been changed, is a link or is now an input is the user's, and stays.
    pub fn retire(&self, run: &mut Run, scored: bool, progress: &dyn Progress) {
        let is_as_written =
            |path: &&PathBuf| run.results.remove(&file_name(path)).is_some_and(|written| written.stamp.matches(path));
        let mut ours = Vec::from_iter(self.turned_off.iter().filter(is_as_written).cloned());
        if !scored && let Some(record) = run.steps.remove(EVALUATE) {
            let path = self.plan.location().join(SCORES);
            ours.extend(fs::read(&path).is_ok_and(|report| Hash::of(&report) == record.output).then_some(path));
        }
        for path in ours.iter().filter(|path| !path.is_symlink() && Output::new(path, &self.inputs).is_ok()) {
            progress.note(&match fs::remove_file(path) {
                Ok(()) => format!("removed {}, which the settings no longer call for", path.display()),
                Err(error) => format!("{} is from an earlier run, and was not removed: {error}", path.display()),
            });
        }
    }

    fn source(&self, map: Hash) -> Option<Hash> {
        let spec = &self.plan.spec;
        let columns = (self.inputs.fingerprint()?, &spec.input.selection);
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), map, columns, &spec.output)))
    }

    /// Brings a folder's links and manifest up to date. `complete` says whether the results are too.
    pub fn describe(
        &self,
        store: &Store,
        facts: &Facts,
        records: &BTreeMap<Kind, (Record, bool)>,
        complete: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        let Destination::Folder { folder, .. } = &self.plan.destination else { return Ok(()) };
        let stages = records.values().map(|(record, _)| {
            let Record { recipe, output, device, .. } = record;
            json!({ "stage": recipe.stage, "hash": output, "version": recipe.version, "settings": recipe.settings, "device": device })
        });
        let manifest = json!({
            "qvis": env!("CARGO_PKG_VERSION"),
            "pipeline": self.plan.owner().file_name().map(|name| name.to_string_lossy()),
            "variant": self.plan.variant,
            "input": { "path": self.plan.spec.input.path, "hash": facts.hash, "rows": facts.shape.rows, "dimension": facts.shape.dimension },
            "stages": Value::from_iter(stages),
            "results": Value::from_iter(self.files.iter().filter(|_| complete).map(|(output, _)| name_of(output))),
        });
        let (path, text) = (folder.join("manifest.json"), format!("{manifest:#}\n"));
        if !fs::read(&path).is_ok_and(|earlier| earlier == text.as_bytes()) {
            Output::new(&path, &self.inputs)?.write_bytes(text.as_bytes())?;
        }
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
        let is_ours =
            |target: &PathBuf| target.file_name().and_then(|name| name.to_str()?.parse::<Hash>().ok()).is_some();
        if wanted == current {
            return Ok(());
        }
        if current.as_ref().is_some_and(is_ours) && Output::new(link, &self.inputs).is_ok() {
            fs::remove_file(link)?;
        }
        // Another run of this pipeline may have made the same link meanwhile.
        wanted.map_or(Ok(()), |wanted| {
            symlink(&wanted, link)
                .or_else(|error| fs::read_link(link).ok().filter(|made| *made == wanted).map(drop).ok_or(error))
        })
    }
}

fn name_of(output: &Output) -> String {
    file_name(output.path())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
