//! A pipeline file's jobs. Each is an input, its settings and where the results go.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{Overrides, document::Document, spec::Spec};
use crate::{
    error::{Error, Result, invalid},
    files::{self},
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
    pub spec: Spec,
    /// The folder that the paths in `spec` are relative to.
    pub base: PathBuf,
    pub destination: Destination,
}

#[derive(Clone, Debug)]
pub enum Destination {
    Folder { folder: PathBuf, document: Arc<Document>, overrides: Overrides },
    File(PathBuf),
}

impl Pipeline {
    pub fn read(path: &Path, overrides: &Overrides) -> Result<Self> {
        let (document, mut tree) = Document::read(path)?;
        let document = Arc::new(document);
        overlay(&mut tree, &overrides.tree);
        let variants = tree.as_object_mut().and_then(|tree| tree.remove("variants")).unwrap_or_default();
        let base = path.parent().unwrap_or(Path::new(""));

        let job = |variant: Option<&String>, tree: &Value, usual_folder: PathBuf| -> Result<Job> {
            let spec = Spec::from_tree(tree)?;
            let missing = || document.at(None, "input.path is missing: add an [input] table with path = \"your file\"");
            let input = base.join(spec.input.path.as_ref().ok_or_else(missing)?);
            let folder = spec.output.dir.as_ref().map_or(usual_folder, |dir| base.join(dir).join(""));
            let destination = Destination::Folder { folder, document: document.clone(), overrides: overrides.clone() };
            Ok(Job { variant: variant.cloned(), input, spec, base: base.into(), destination })
        };
        let main = job(None, &tree, base.join("out").join(path.file_stem().unwrap_or_default()))?;
        let (mut jobs, mut folders) = (vec![main.clone()], BTreeSet::from([files::resolved(main.location())]));
        for (name, changes) in variants.as_object().into_iter().flatten() {
            let refuse = |message: &str| document.at(document.find(&["variants", name]).map(|(key, _)| key), message);
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
                return Err(refuse("a variant's name is also its folder's: use only letters, digits, - and _"));
            }
            let mut varied = tree.clone();
            for layer in [changes, &overrides.tree] {
                overlay(&mut varied, layer);
            }
            varied["output"]["dir"] = changes["output"]["dir"].clone();
            let variant = job(Some(name), &varied, main.location().join(name))?;
            if !folders.insert(files::resolved(variant.location())) {
                return Err(refuse("this variant would overwrite another's results: give it its own output.dir"));
            }
            jobs.push(variant);
        }
        Ok(Self { jobs })
    }

    /// Returns the jobs of the named variants, or with no names every job.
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
    pub fn embed(input: &Path, spec: Spec, output: &Path) -> Self {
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

    /// Returns the file whose latest run the store keeps for as long as it exists.
    pub fn owner(&self) -> &Path {
        match &self.destination {
            Destination::Folder { document, .. } => &document.path,
            Destination::File(file) => file,
        }
    }

    pub fn pipeline(&self) -> Option<&Path> {
        matches!(self.destination, Destination::Folder { .. }).then(|| self.owner())
    }

    pub fn is_scored(&self) -> bool {
        self.pipeline().is_some() && self.spec.output.scores()
    }

    /// Shows the line of the pipeline file in an error about a setting that it sets.
    pub fn locate(&self, error: Error) -> Error {
        let (Destination::Folder { document, overrides, .. }, Error::Setting { key, .. }) = (&self.destination, &error)
        else {
            return error;
        };
        let own = Vec::from_iter(key.split('.'));
        let varied =
            self.variant.as_deref().and_then(|variant| document.find(&[&["variants", variant], &own[..]].concat()));
        match varied.or_else(|| document.find(&own)) {
            Some((_, value)) if !overrides.sets(key) => document.at(Some(value), &error.to_string()),
            _ => error,
        }
    }
}
