//! What a run leaves for the user: the map with its columns, its pictures and scores, links to the artifacts, and a manifest.

use std::{
    collections::BTreeMap,
    fs, io,
    io::Write,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    dataset::{Dataset, Facts},
    manifest::{Manifest, foreign},
};
use crate::{
    Engine,
    artifact::{Kind, Map, Provenance, Scores},
    error::{IoContext, Result, bad_setting},
    export::{
        Format, MapRows, {self},
    },
    files::{
        Draft, Output, Sidecar, Watched, hash_of_file, remove_if_unchanged, {self},
    },
    input::Columns,
    recipe::Hash,
    report::{Picture, Plot, PlotOptions},
    settings::{Destination, Job},
    stage::{Operands, STAGES},
    store::{Record, Run, Store, Written},
    vectors::Shape,
};

/// A way to write an artifact for the user.
#[derive(Clone, Copy, Debug)]
pub enum Rendition {
    Snapshots,
    Table(Format),
    Picture(Picture),
    Scores,
}

impl Rendition {
    pub fn of(path: &Path) -> Result<Self> {
        Picture::of(path).map_or_else(|| Format::of(path).map(Self::Table), |picture| Ok(Self::Picture(picture)))
    }

    fn source(self) -> Kind {
        if matches!(self, Self::Scores) { Kind::Scores } else { Kind::Map }
    }
}

struct ResultFile {
    /// The path that it is known by, which may be a link to the output.
    path: PathBuf,
    output: Output,
    rendition: Rendition,
}

/// Results that have been written beside their destinations.
#[derive(Default)]
pub struct Drafts {
    /// Each has the number of its result.
    files: Vec<(usize, Draft)>,
    /// What the map's own format has no room for.
    metadata: BTreeMap<String, String>,
}

pub struct Results<'a> {
    engine: &'a Engine,
    job: &'a Job,
    inputs: Watched,
    files: Vec<ResultFile>,
    /// The results that other settings would have written.
    turned_off: Vec<PathBuf>,
    /// Only a folder has one.
    manifest: Option<Manifest>,
}

impl<'a> Results<'a> {
    pub fn new(engine: &'a Engine, job: &'a Job, inputs: &Watched) -> Result<Self> {
        let (pictures, snapshots) = (job.spec.output.pictures(), job.spec.settings.layout.snapshot_every() > 0);
        let possible = match &job.destination {
            Destination::File(file) => vec![
                (file.clone(), Rendition::of(file)?, true),
                (file.with_extension("snapshots.parquet"), Rendition::Snapshots, snapshots),
            ],
            Destination::Folder { folder, .. } => vec![
                (folder.join("map.parquet"), Rendition::Table(Format::Parquet), true),
                (folder.join("map.png"), Rendition::Picture(Picture::Image), pictures),
                (folder.join("map.html"), Rendition::Picture(Picture::Page), pictures),
                (folder.join("snapshots.parquet"), Rendition::Snapshots, snapshots),
                (folder.join("scores.json"), Rendition::Scores, job.is_scored()),
            ],
        };
        let (mut files, mut turned_off) = (vec![], vec![]);
        for (path, rendition, is_wanted) in possible {
            if is_wanted {
                files.push(ResultFile { output: Output::new(&path, inputs)?, path, rendition })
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
        let mut kinds = Vec::from_iter(self.files.iter().map(|file| file.rendition.source()));
        kinds.dedup();
        kinds
    }

    /// Refuses to replace a file in the folder that no run has written. `previous` is the pipeline's latest run.
    pub fn check_ownership(&self, previous: &Run) -> Result<()> {
        let is_as_left =
            |path: &Path| previous.results.get(&file_name(path)).is_some_and(|written| written.stamp.matches(path));
        let paths = self.files.iter().map(|file| &file.path).filter(|_| self.manifest.is_some());
        let present = Vec::from_iter(paths.filter(|path| path.exists() && !is_as_left(path)));
        if present.is_empty() {
            return Ok(());
        }
        // Another run lists a file before it writes it, so the list is read after the files were found.
        let written = Manifest::read(self.job.location())?.written;
        present.iter().find(|path| !written.contains_key(&file_name(path))).map_or(Ok(()), |path| Err(foreign(path)))
    }

    /// Reads the columns that the results hold, and no others, while `held` bytes are taken.
    pub fn columns(&self, dataset: &Dataset, held: usize) -> Result<Columns> {
        let (wanted, carried) = (self.job.spec.page_columns(), dataset.input()?.describe().carried);
        if let Some(name) = wanted.iter().find(|name| !carried.contains(name)) {
            return Err(bad_setting!(
                "output.page_columns",
                "names `{name}`, but the result carries only `{}`",
                carried.join("`, `")
            ));
        }
        let holds_all =
            |file: &ResultFile| matches!(file.rendition, Rendition::Table(format) if format.holds_columns());
        dataset.columns((!self.files.iter().any(holds_all)).then_some(wanted), held)
    }

    /// Fails now if writing a map of so many `rows` would.
    pub fn check(&self, rows: usize, columns: &Columns, memory: usize) -> Result<()> {
        let is_shown =
            |name: &String| columns.labels.as_ref() == Some(name) || self.job.spec.page_columns().contains(name);
        let shown = Columns {
            columns: columns.columns.iter().filter(|column| is_shown(&column.name)).cloned().collect(),
            labels: None,
        };
        for file in &self.files {
            if let Rendition::Picture(picture) = file.rendition {
                picture.check_memory(rows, &shown, memory)?;
            }
            file.output.check_writable()?;
        }
        Ok(())
    }

    /// Says why the results of the artifact with this `hash` must be written, unless they are as the `previous` run
    /// left them and were made from the same.
    pub fn staleness(&self, kind: Kind, hash: Option<Hash>, previous: &Run) -> Option<String> {
        let Some(hash) = hash else { return Some(format!("after {}", kind.stage().name)) };
        self.files.iter().filter(|file| file.rendition.source() == kind).find_map(
            |ResultFile { path, output, .. }| {
                let name = file_name(path);
                match previous.results.get(&name) {
                    _ if !output.path().exists() => Some(format!("{name} is missing")),
                    Some(written) if !written.stamp.matches(output.path()) => Some(format!("{name} was changed")),
                    Some(written) if Some(written.source) == self.fingerprint(hash) => None,
                    _ => Some(format!("{name} is from another map or other columns")),
                }
            },
        )
    }

    /// Writes the results of the `stale` artifacts beside their destinations.
    pub fn draft(
        &self,
        stale: &[Kind],
        operands: &Operands,
        provenance: Provenance,
        columns: &Columns,
    ) -> Result<Drafts> {
        let provenance = Provenance { id: self.job.spec.selection.id.clone(), ..provenance };
        let rows = || MapRows::new(operands.get(), Some(provenance.clone()));
        let memory = self.engine.host_memory().saturating_sub(self.engine.counted(columns.bytes()));
        let mut drafts = Drafts::default();
        for (number, file) in self.files.iter().enumerate().filter(|(_, file)| stale.contains(&file.rendition.source()))
        {
            let draft = file.output.draft(|out| match file.rendition {
                Rendition::Snapshots => export::write(&export::snapshots(operands.get())?, Format::Parquet, out),
                Rendition::Table(format) => export::write(&export::join(&rows(), columns, None)?, format, out),
                Rendition::Picture(picture) => {
                    let plot = Plot::of_map(&operands.get::<Map>().positions, columns, self.job.spec.page_columns())?;
                    picture.write(&plot, &PlotOptions::default(), memory, out, &|note| self.engine.note(note))
                }
                Rendition::Scores => {
                    writeln!(out, "{:#}", json!(operands.get::<Scores>().report())).writing(&file.path)
                }
            });
            drafts.files.push((number, draft?));
            if matches!(file.rendition, Rendition::Table(format) if !format.holds_metadata()) {
                drafts.metadata = rows().metadata(columns.labels.as_deref());
            }
        }
        Ok(drafts)
    }

    /// Puts any drafts in place, and removes what would then describe another map. Given the artifacts' `hashes`, it
    /// returns what later tells that the results are up to date.
    pub fn publish(&mut self, drafts: Drafts, hashes: &BTreeMap<Kind, Hash>) -> Result<BTreeMap<String, Written>> {
        let is_new = !drafts.files.is_empty();
        if is_new {
            self.inputs.check_unchanged()?;
        }
        if let Some(manifest) = &mut self.manifest {
            for path in &self.turned_off {
                let hash = manifest.written.remove(&file_name(path));
                hash.and_then(|hash| remove_if_unchanged(path, hash, &self.inputs))
                    .inspect(|note| self.engine.note(note));
            }
            // If this run is killed, the next must know the files for its own.
            if self.files.iter().any(|file| !manifest.written.contains_key(&file_name(&file.path))) {
                self.files.iter().for_each(|file| _ = manifest.written.entry(file_name(&file.path)).or_default());
                manifest.save(&self.inputs)?;
            }
        }

        let mut written = BTreeMap::new();
        for (number, draft) in drafts.files {
            let (ResultFile { path, rendition, .. }, stamp) = (&self.files[number], draft.publish()?);
            let source = hashes.get(&rendition.source()).and_then(|&hash| self.fingerprint(hash));
            written.extend(source.map(|source| (file_name(path), Written { source, stamp })));
            if let Some(manifest) = &mut self.manifest {
                manifest.written.insert(file_name(path), hash_of_file(path).ok());
            }
        }
        if is_new && self.manifest.is_none() {
            let paths = Vec::from_iter(self.files.iter().map(|file| file.path.clone()));
            Sidecar::update(&paths[0], drafts.metadata, &paths[1..], &self.inputs)?
                .iter()
                .for_each(|note| self.engine.note(note));
        }
        Ok(written)
    }

    /// Brings a folder's manifest up to date. The results of the `current` artifacts are so too.
    pub fn describe<'r>(
        &mut self,
        facts: &Facts,
        records: impl Iterator<Item = &'r Record>,
        current: &[Kind],
    ) -> Result<()> {
        let Some(manifest) = &mut self.manifest else { return Ok(()) };
        let stages = records.map(|Record { recipe, output, device, .. }| {
            json!({ "stage": recipe.stage, "hash": output, "version": recipe.version, "settings": recipe.settings, "device": device })
        });
        let results = self.files.iter().filter(|file| current.contains(&file.rendition.source()));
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
        for kind in
            STAGES.iter().map(|stage| stage.makes).filter(|&kind| kind != Kind::Scores && self.manifest.is_some())
        {
            let link = self.job.location().join(kind.file_name());
            let object = record_of(kind).filter(|record| store.holds(record)).map(|record| record.output);
            if let Err(error) = self.relink(&link, store, object) {
                self.engine.note(&format!("no link was made at {}: {error}", link.display()));
            }
        }
    }

    /// Stands for all that a result is made from, given its artifact's `hash`.
    fn fingerprint(&self, hash: Hash) -> Option<Hash> {
        let spec = &self.job.spec;
        let columns = (self.inputs.fingerprint()?, &spec.selection, spec.page_columns());
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), hash, columns)))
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

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
