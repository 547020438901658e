//! The jobs of a pipeline file or of a single command. A job is an input, its settings and a destination for results.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{document::Document, overrides::Overrides, spec::JobSpec};
use crate::{
    error::{Error, Result, invalid},
    files,
    recipe::overlay,
};

/// A pipeline file has its own job, and then one for each variant.
pub struct Pipeline {
    pub jobs: Vec<Job>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub variant: Option<String>,
    pub input: PathBuf,
    pub spec: JobSpec,
    /// The paths in `spec` are relative to this folder.
    pub base: PathBuf,
    pub destination: Destination,
}

#[derive(Clone, Debug)]
pub enum Destination {
    /// A pipeline writes a folder of results. Its text and the overrides let an error show where a key was set.
    Folder { folder: PathBuf, document: Arc<Document>, overrides: Overrides },
    /// A command without a pipeline writes one result.
    File(PathBuf),
}

impl Pipeline {
    /// Reads a pipeline file. A variant overrides the keys of the file, and the `overrides` stand above both.
    pub fn read(path: &Path, overrides: &Overrides) -> Result<Self> {
        let (document, mut tree) = Document::read(path)?;
        let document = Arc::new(document);
        overlay(&mut tree, &overrides.tree);
        let variants = tree.as_object_mut().and_then(|tree| tree.remove("variants")).unwrap_or_default();
        let base = path.parent().unwrap_or(Path::new(""));

        let make_job = |variant: Option<&String>, tree: &Value, default_folder: PathBuf| -> Result<Job> {
            let spec = JobSpec::from_tree(tree)?;
            let missing =
                || document.error_at(None, "input.path is missing: add an [input] table with path = \"your file\"");
            let input = base.join(spec.input.path.as_ref().ok_or_else(missing)?);
            let folder = spec.output.dir.as_ref().map_or(default_folder, |dir| base.join(dir).join(""));
            let destination = Destination::Folder { folder, document: document.clone(), overrides: overrides.clone() };
            Ok(Job { variant: variant.cloned(), input, spec, base: base.into(), destination })
        };
        let main = make_job(None, &tree, base.join("out").join(path.file_stem().unwrap_or_default()))?;
        let mut jobs = vec![main.clone()];
        let mut folders = BTreeSet::from([files::resolved(main.location())]);
        for (name, changes) in variants.as_object().into_iter().flatten() {
            let refuse =
                |message: &str| document.error_at(document.find(&["variants", name]).map(|spans| spans.key), message);
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
                return Err(refuse("a variant's name is also its folder's: use only letters, digits, - and _"));
            }
            let mut varied = tree.clone();
            overlay(&mut varied, changes);
            overlay(&mut varied, &overrides.tree);
            // A variant does not inherit `output.dir`. Unless it sets its own, its folder lies within the main one.
            varied["output"]["dir"] = changes["output"]["dir"].clone();
            let variant = make_job(Some(name), &varied, main.location().join(name))?;
            if !folders.insert(files::resolved(variant.location())) {
                return Err(refuse("this variant would overwrite another's results: give it its own output.dir"));
            }
            jobs.push(variant);
        }
        Ok(Self { jobs })
    }

    /// Returns the jobs of the named variants, or every job if none is named.
    pub fn select(self, variants: &[String]) -> Result<Vec<Job>> {
        if variants.is_empty() {
            return Ok(self.jobs);
        }
        let find = |name: &String| {
            self.jobs.iter().find(|job| job.variant.as_ref() == Some(name)).cloned().ok_or_else(|| {
                let known = Vec::from_iter(self.jobs.iter().filter_map(|job| job.variant.as_deref()));
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                invalid!("there is no variant `{name}`: the pipeline has {known}")
            })
        };
        variants.iter().map(find).collect()
    }
}

impl Job {
    /// Makes a job from one file to another, with no pipeline file.
    pub fn embed(input: &Path, spec: JobSpec, output: &Path) -> Self {
        Self {
            variant: None,
            input: input.into(),
            spec,
            base: PathBuf::new(),
            destination: Destination::File(output.into()),
        }
    }

    /// Returns the folder of results, or the one result.
    pub fn location(&self) -> &Path {
        match &self.destination {
            Destination::Folder { folder, .. } => folder,
            Destination::File(file) => file,
        }
    }

    /// Returns the file under which a store records this job's latest run. `gc` keeps that run for as long as the file
    /// exists.
    pub fn owner(&self) -> &Path {
        match &self.destination {
            Destination::Folder { document, .. } => &document.path,
            Destination::File(file) => file,
        }
    }

    /// Returns the pipeline file, if the job comes from one.
    pub fn pipeline(&self) -> Option<&Path> {
        matches!(self.destination, Destination::Folder { .. }).then(|| self.owner())
    }

    pub fn is_scored(&self) -> bool {
        self.pipeline().is_some() && self.spec.output.scores()
    }

    /// Adds the line of the pipeline file to an error about a setting, if the value in force comes from that line.
    pub fn with_source_line(&self, error: Error) -> Error {
        let (Destination::Folder { document, overrides, .. }, Error::Setting { key, .. }) = (&self.destination, &error)
        else {
            return error;
        };
        let path = Vec::from_iter(key.split('.'));
        let in_variant =
            self.variant.as_deref().and_then(|variant| document.find(&[&["variants", variant], &path[..]].concat()));
        match in_variant.or_else(|| document.find(&path)) {
            Some(spans) if !overrides.sets(key) => document.error_at(Some(spans.value), &error.to_string()),
            _ => error,
        }
    }
}
