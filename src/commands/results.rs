//! What a run leaves for the user: the map with its columns, its pictures and scores, links to the artifacts, and a
//! manifest.
//!
//! Results are written in two steps. Each is first drafted as a temporary file beside its destination, and the drafts
//! are published only once everything has succeeded.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    dataset::{Dataset, InputFacts},
    manifest::{Manifest, foreign_file_error},
};
use crate::{
    Engine,
    artifact::{Kind, Map, Provenance, Scores},
    error::{IoContext, Result, bad_setting},
    export::{self, Format, MapRows},
    files::{self, Draft, Output, Sidecar, WatchedFiles, hash_of_file, remove_if_unchanged},
    input::Columns,
    recipe::Hash,
    report::{Picture, Plot, PlotOptions},
    settings::{Destination, Job},
    stage::{Operands, STAGES},
    store::{Record, Run, Store, WrittenResult},
    vectors::Shape,
};

/// The forms in which an artifact is written for the user.
#[derive(Clone, Copy, Debug)]
pub enum ResultFormat {
    Snapshots,
    Table(Format),
    Picture(Picture),
    Scores,
}

impl ResultFormat {
    pub fn of(path: &Path) -> Result<Self> {
        match Picture::of(path) {
            Some(picture) => Ok(Self::Picture(picture)),
            None => Format::of(path).map(Self::Table),
        }
    }

    /// Returns the artifact that such a result is made from.
    fn source(self) -> Kind {
        if matches!(self, Self::Scores) { Kind::Scores } else { Kind::Map }
    }
}

struct ResultFile {
    /// This is the path as the user knows it, which may be a link to the output.
    path: PathBuf,
    output: Output,
    format: ResultFormat,
}

/// Results that have been written beside their destinations, and are not yet published.
#[derive(Default)]
pub struct Drafts {
    /// Each draft comes with its index in [`ResultFiles::files`].
    files: Vec<(usize, Draft)>,
    /// This is the metadata that the map's format cannot hold, which goes into a sidecar.
    metadata: BTreeMap<String, String>,
}

pub struct ResultFiles<'a> {
    engine: &'a Engine,
    job: &'a Job,
    inputs: WatchedFiles,
    files: Vec<ResultFile>,
    /// Other settings would have written these results, so any that an earlier run left are removed.
    turned_off: Vec<PathBuf>,
    /// Only a folder of results has a manifest. A single result has a sidecar instead.
    manifest: Option<Manifest>,
}

impl<'a> ResultFiles<'a> {
    pub fn new(engine: &'a Engine, job: &'a Job, inputs: &WatchedFiles) -> Result<Self> {
        let pictures = job.spec.output.pictures();
        let snapshots = job.spec.settings.layout.snapshot_every() > 0;
        let possible = match &job.destination {
            Destination::File(file) => vec![
                (file.clone(), ResultFormat::of(file)?, true),
                (file.with_extension("snapshots.parquet"), ResultFormat::Snapshots, snapshots),
            ],
            Destination::Folder { folder, .. } => vec![
                (folder.join("map.parquet"), ResultFormat::Table(Format::Parquet), true),
                (folder.join("map.png"), ResultFormat::Picture(Picture::Image), pictures),
                (folder.join("map.html"), ResultFormat::Picture(Picture::Page), pictures),
                (folder.join("snapshots.parquet"), ResultFormat::Snapshots, snapshots),
                (folder.join("scores.json"), ResultFormat::Scores, job.is_scored()),
            ],
        };
        let (mut files, mut turned_off) = (vec![], vec![]);
        for (path, format, is_wanted) in possible {
            if is_wanted {
                files.push(ResultFile { output: Output::new(&path, inputs)?, path, format })
            } else {
                turned_off.push(path)
            }
        }
        let manifest = job.pipeline().map(|_| Manifest::read(job.location())).transpose()?;
        Ok(Self { engine, job, inputs: inputs.clone(), files, turned_off, manifest })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| file.output.path().into()).collect()
    }

    /// Returns the artifacts that the results are made from.
    pub fn sources(&self) -> Vec<Kind> {
        let mut kinds = Vec::from_iter(self.files.iter().map(|file| file.format.source()));
        kinds.dedup();
        kinds
    }

    /// Refuses to replace a file in the folder that no run has written. `previous` is the pipeline's latest run.
    pub fn check_ownership(&self, previous: &Run) -> Result<()> {
        if self.manifest.is_none() {
            return Ok(());
        }
        let is_as_left =
            |path: &Path| previous.results.get(&file_name(path)).is_some_and(|written| written.stamp.matches(path));
        let paths = self.files.iter().map(|file| &file.path);
        let present = Vec::from_iter(paths.filter(|path| path.exists() && !is_as_left(path)));
        if present.is_empty() {
            return Ok(());
        }
        // A concurrent run lists a file before it writes it, so a list that is read now has every such file that was
        // found.
        let written = Manifest::read(self.job.location())?.written;
        match present.iter().find(|path| !written.contains_key(&file_name(path))) {
            Some(path) => Err(foreign_file_error(path)),
            None => Ok(()),
        }
    }

    /// Reads the columns that the results hold, and no others. `held` bytes of the memory budget are already in use.
    pub fn columns(&self, dataset: &Dataset, held: usize) -> Result<Columns> {
        let wanted = self.job.spec.page_columns();
        let carried = dataset.input()?.describe().carried;
        if let Some(name) = wanted.iter().find(|name| !carried.contains(name)) {
            return Err(bad_setting!(
                "output.page_columns",
                "names `{name}`, but the result carries only `{}`",
                carried.join("`, `")
            ));
        }
        let holds_all =
            |file: &ResultFile| matches!(file.format, ResultFormat::Table(format) if format.holds_columns());
        dataset.columns(if self.files.iter().any(holds_all) { None } else { Some(wanted) }, held)
    }

    /// Checks that every result is writable, and that the pictures of a map with this many `rows` fit in `memory`.
    pub fn check(&self, rows: usize, columns: &Columns, memory: usize) -> Result<()> {
        let is_shown =
            |name: &String| columns.labels.as_ref() == Some(name) || self.job.spec.page_columns().contains(name);
        let shown = Columns {
            columns: columns.columns.iter().filter(|column| is_shown(&column.name)).cloned().collect(),
            labels: None,
        };
        for file in &self.files {
            if let ResultFormat::Picture(picture) = file.format {
                picture.check_memory(rows, &shown, memory)?;
            }
            file.output.check_writable()?;
        }
        Ok(())
    }

    /// Says why the results of an artifact must be written. Returns `None` if they are as the `previous` run left them
    /// and their sources have not changed. The `hash` is `None` if the artifact is still to be computed.
    pub fn staleness(&self, kind: Kind, hash: Option<Hash>, previous: &Run) -> Option<String> {
        let Some(hash) = hash else { return Some(format!("after {}", kind.stage().name)) };
        let reason = |file: &ResultFile| {
            let name = file_name(&file.path);
            match previous.results.get(&name) {
                _ if !file.output.path().exists() => Some(format!("{name} is missing")),
                Some(written) if !written.stamp.matches(file.output.path()) => Some(format!("{name} was changed")),
                Some(written) if Some(written.source) == self.fingerprint(hash) => None,
                _ => Some(format!("{name} is from another map or other columns")),
            }
        };
        self.files.iter().filter(|file| file.format.source() == kind).find_map(reason)
    }

    /// Drafts the results that are made from the `stale` artifacts.
    pub fn draft(
        &self,
        stale: &[Kind],
        operands: &Operands,
        provenance: Provenance,
        columns: &Columns,
    ) -> Result<Drafts> {
        let provenance = Provenance { id: self.job.spec.selection.id.clone(), ..provenance };
        let rows = || MapRows::new(operands.get(), Some(provenance.clone()));
        let memory = self.engine.host_memory().saturating_sub(self.engine.budgeted(columns.bytes()));
        let mut drafts = Drafts::default();
        for (index, file) in self.files.iter().enumerate() {
            if !stale.contains(&file.format.source()) {
                continue;
            }
            let draft = file.output.draft(|out| match file.format {
                ResultFormat::Snapshots => export::write(&export::snapshots(operands.get())?, Format::Parquet, out),
                ResultFormat::Table(format) => export::write(&export::join(&rows(), columns, None)?, format, out),
                ResultFormat::Picture(picture) => {
                    let plot = Plot::of_map(&operands.get::<Map>().positions, columns, self.job.spec.page_columns())?;
                    picture.write(&plot, &PlotOptions::default(), memory, out, &|note| self.engine.note(note))
                }
                ResultFormat::Scores => {
                    writeln!(out, "{:#}", json!(operands.get::<Scores>().report())).writing(&file.path)
                }
            });
            drafts.files.push((index, draft?));
            if matches!(file.format, ResultFormat::Table(format) if !format.holds_metadata()) {
                drafts.metadata = rows().metadata(columns.labels.as_deref());
            }
        }
        Ok(drafts)
    }

    /// Puts the drafts in place, and removes the earlier results that would then describe another map. Returns, by file
    /// name, the records that [`Self::staleness`] goes by in a later run. Those need the artifacts' `hashes`.
    pub fn publish(
        &mut self,
        drafts: Drafts,
        hashes: &BTreeMap<Kind, Hash>,
    ) -> Result<BTreeMap<String, WrittenResult>> {
        let has_drafts = !drafts.files.is_empty();
        if has_drafts {
            self.inputs.check_unchanged()?;
        }
        if let Some(manifest) = &mut self.manifest {
            for path in &self.turned_off {
                if let Some(hash) = manifest.written.remove(&file_name(path))
                    && let Some(note) = remove_if_unchanged(path, hash, &self.inputs)
                {
                    self.engine.note(&note);
                }
            }
            // The files are listed before they are published, so that the next run knows them as its own if this one is
            // killed.
            if self.files.iter().any(|file| !manifest.written.contains_key(&file_name(&file.path))) {
                for file in &self.files {
                    manifest.written.entry(file_name(&file.path)).or_default();
                }
                manifest.save(&self.inputs)?;
            }
        }

        let mut written = BTreeMap::new();
        for (index, draft) in drafts.files {
            let ResultFile { path, format, .. } = &self.files[index];
            let stamp = draft.publish()?;
            if let Some(source) = hashes.get(&format.source()).and_then(|&hash| self.fingerprint(hash)) {
                written.insert(file_name(path), WrittenResult { source, stamp });
            }
            if let Some(manifest) = &mut self.manifest {
                manifest.written.insert(file_name(path), hash_of_file(path).ok());
            }
        }
        if has_drafts && self.manifest.is_none() {
            let paths = Vec::from_iter(self.files.iter().map(|file| file.path.clone()));
            let (map, companions) = (&paths[0], &paths[1..]);
            for note in Sidecar::update(map, drafts.metadata, companions, &self.inputs)? {
                self.engine.note(&note);
            }
        }
        Ok(written)
    }

    /// Brings a folder's manifest up to date. It lists as results only those that are made from the `current`
    /// artifacts.
    pub fn update_manifest<'r>(
        &mut self,
        facts: &InputFacts,
        records: impl Iterator<Item = &'r Record>,
        current: &[Kind],
    ) -> Result<()> {
        let Some(manifest) = &mut self.manifest else { return Ok(()) };
        let stages = records.map(|Record { recipe, output, device, .. }| {
            json!({
                "stage": recipe.stage,
                "hash": output,
                "version": recipe.version,
                "settings": recipe.settings,
                "device": device,
            })
        });
        let results = self.files.iter().filter(|file| current.contains(&file.format.source()));
        let Shape { rows, dimension } = facts.shape;
        manifest.description = json!({
            "qvis": env!("CARGO_PKG_VERSION"),
            "pipeline": self.job.owner().file_name().map(|name| name.to_string_lossy()),
            "variant": self.job.variant,
            "input": { "path": self.job.spec.input.path, "hash": facts.hash, "rows": rows, "dimension": dimension },
            "stages": Value::from_iter(stages),
            "results": Value::from_iter(results.map(|file| file_name(&file.path))),
        });
        manifest.save(&self.inputs)
    }

    /// Brings a folder's links into the store up to date. The scores need none, as their result holds all of them.
    pub fn link_artifacts<'r>(&self, store: &Store, record_of: impl Fn(Kind) -> Option<&'r Record>) {
        if self.manifest.is_none() {
            return;
        }
        for kind in STAGES.iter().map(|stage| stage.makes).filter(|&kind| kind != Kind::Scores) {
            let link = self.job.location().join(kind.file_name());
            let object = record_of(kind).filter(|record| store.holds(record)).map(|record| record.output);
            if let Err(error) = self.relink(&link, store, object) {
                self.engine.note(&format!("no link was made at {}: {error}", link.display()));
            }
        }
    }

    /// Hashes everything that a result is made from, given its artifact's `hash`. Returns `None` if an input is a pipe.
    fn fingerprint(&self, hash: Hash) -> Option<Hash> {
        let spec = &self.job.spec;
        let columns = (self.inputs.fingerprint()?, &spec.selection, spec.page_columns());
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), hash, columns)))
    }

    /// Points a link at an object of the store, or removes the link if there is no object. Anything at that path but a
    /// link to a store's object is left alone.
    fn relink(&self, link: &Path, store: &Store, object: Option<Hash>) -> io::Result<()> {
        let relative_path = |hash: Hash| {
            let objects = store.object_path(hash).with_file_name("");
            files::relative(&link.with_file_name(""), &objects).map(|folder| folder.join(hash.to_string()))
        };
        let wanted = object.map(relative_path).transpose()?;
        if wanted == fs::read_link(link).ok() {
            return Ok(());
        }
        if files::links_to_hash(link) && Output::new(link, &self.inputs).is_ok() {
            fs::remove_file(link)?;
        }
        let Some(wanted) = wanted else { return Ok(()) };
        match symlink(&wanted, link) {
            // Another run of this pipeline may have made the same link meanwhile.
            Err(_) if fs::read_link(link).is_ok_and(|made| made == wanted) => Ok(()),
            outcome => outcome,
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
