//! What is to be run: an input, its settings and where the results go.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Overrides, Session,
    document::Document,
    given::NamedFiles,
    source::Source,
    spec::{Spec, overlay},
};
use crate::{
    error::{Error, Result, invalid},
    files::{
        Watched, {self},
    },
    settings::{EvaluateSettings, Metric, Settings, Shape},
    store::Store,
};

/// A pipeline file: its own plan, then one for each variant.
pub struct Pipeline {
    pub plans: Vec<Plan>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub variant: Option<String>,
    pub input: PathBuf,
    pub(super) spec: Spec,
    /// The folder that the paths in `spec` are relative to.
    pub(super) base: PathBuf,
    pub(super) destination: Destination,
}

#[derive(Clone, Debug)]
pub(super) enum Destination {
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

        let plan = |variant: Option<&String>, tree: &Value, usual_folder: PathBuf| -> Result<Plan> {
            let spec = Spec::from_tree(tree)?;
            let missing = || document.at(None, "input.path is missing: add an [input] table with path = \"your file\"");
            let input = base.join(spec.input.path.as_ref().ok_or_else(missing)?);
            let folder = spec.output.dir.as_ref().map_or(usual_folder, |dir| base.join(dir).join(""));
            let destination = Destination::Folder { folder, document: document.clone(), overrides: overrides.clone() };
            Ok(Plan { variant: variant.cloned(), input, spec, base: base.into(), destination })
        };
        let main = plan(None, &tree, base.join("out").join(path.file_stem().unwrap_or_default()))?;
        let (mut plans, mut folders) = (vec![main.clone()], BTreeSet::from([files::resolved(main.location())]));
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
            let variant = plan(Some(name), &varied, main.location().join(name))?;
            if !folders.insert(files::resolved(variant.location())) {
                return Err(refuse("this variant would overwrite another's results: give it its own output.dir"));
            }
            plans.push(variant);
        }
        Ok(Self { plans })
    }

    /// The plans of the named variants; with no names, every plan.
    pub fn select(self, variants: &[String]) -> Result<Vec<Plan>> {
        if variants.is_empty() {
            return Ok(self.plans);
        }
        let find = |name: &String| {
            self.plans.iter().find(|plan| plan.variant.as_ref() == Some(name)).cloned().ok_or_else(|| {
                let known = Vec::from_iter(self.plans.iter().filter_map(|plan| plan.variant.as_deref()));
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                invalid!("there is no variant `{name}`: the pipeline has {known}")
            })
        };
        variants.iter().map(find).collect()
    }
}

impl Plan {
    /// From one file to another, with no pipeline file.
    pub fn embed(input: &Path, spec: Spec, output: &Path) -> Self {
        Self {
            variant: None,
            input: input.into(),
            spec,
            base: PathBuf::new(),
            destination: Destination::File(output.into()),
        }
    }

    /// The folder of results, or the one result.
    pub fn location(&self) -> &Path {
        match &self.destination {
            Destination::Folder { folder, .. } => folder,
            Destination::File(file) => file,
        }
    }

    /// The file whose latest run the store keeps for as long as it exists.
    pub(super) fn owner(&self) -> &Path {
        match &self.destination {
            Destination::Folder { document, .. } => &document.path,
            Destination::File(file) => file,
        }
    }

    pub(super) fn pipeline(&self) -> Option<&Path> {
        matches!(self.destination, Destination::Folder { .. }).then(|| self.owner())
    }

    /// With the files that the settings name.
    pub(super) fn resolve(
        &self,
        session: &Session,
        source: &Source,
        shape: Shape,
        metric: Option<Metric>,
        store: Option<&Store>,
    ) -> Result<(Settings, Watched)> {
        let mut choices = self.spec.choices(metric);
        let files = NamedFiles { session, source: Some(source) }.examine(&mut choices, &self.base, store);
        files.and_then(|files| Ok((choices.resolve(shape)?, files))).map_err(|error| self.locate(error))
    }

    pub(super) fn is_scored(&self) -> bool {
        self.pipeline().is_some() && self.spec.output.scores != Some(false)
    }

    /// How a run ends by scoring its map, if it does.
    pub(super) fn scoring(&self, rows: usize) -> Result<Option<EvaluateSettings>> {
        let settings = self.is_scored().then(|| self.spec.evaluate.resolve(rows, self.spec.seed));
        settings.transpose().map_err(|error| self.locate(error))
    }

    /// Adds the line to an error whose message opens with a key that the pipeline file sets.
    fn locate(&self, error: Error) -> Error {
        let Destination::Folder { document, overrides, .. } = &self.destination else { return error };
        let message = error.to_string();
        let key = message.split(' ').next().unwrap_or_default();
        let own = Vec::from_iter(key.split('.'));
        let varied =
            self.variant.as_deref().and_then(|variant| document.find(&[&["variants", variant], &own[..]].concat()));
        match varied.or_else(|| document.find(&own)) {
            Some((_, value)) if !overrides.sets(key) => document.at(Some(value), &message),
            _ => error,
        }
    }
}
