//! A pipeline file's text, kept so that an error can show its line.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde_json::Value;
use toml::de::DeTable;

use super::spec::PIPELINE;
use crate::{
    error::{Error, IoContext, Result, invalid},
    recipe::json,
};

/// No pipeline file comes near this size, so a larger file is taken to be data that was given by mistake.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    text: String,
}

/// The byte ranges of a key and of its value in the text.
pub struct KeySpans {
    pub key: Range<usize>,
    pub value: Range<usize>,
}

impl Document {
    /// Reads a pipeline file. Also returns its values as a tree, which has been checked against [`PIPELINE`].
    pub fn read(path: &Path) -> Result<(Self, Value)> {
        let advice = "a pipeline is a TOML file, such as `qvis init DATA` writes; `qvis embed` maps data directly";
        if fs::metadata(path).reading(path)?.len() > MAX_BYTES {
            return Err(invalid!("{} is too large to be a pipeline: {advice}", path.display()));
        }
        let text = String::from_utf8(fs::read(path).reading(path)?)
            .map_err(|_| invalid!("{} is not UTF-8 text, so save it as that: {advice}", path.display()))?;
        let document = Self { path: path.into(), text };
        let table: toml::Table =
            toml::from_str(&document.text).map_err(|error| document.error_at(error.span(), error.message()))?;
        let mut tree = json(&table);
        if let Err(violation) = PIPELINE.validate(&mut tree) {
            let spans = document.find(&violation.path);
            let span = spans.map(|spans| if violation.is_unknown_key { spans.key } else { spans.value });
            return Err(document.error_at(span, &Error::from(violation).to_string()));
        }
        Ok((document, tree))
    }

    /// Finds the key with this `path`, such as `["graph", "k"]`, in the text.
    pub fn find(&self, path: &[impl AsRef<str>]) -> Option<KeySpans> {
        let root = DeTable::parse(&self.text).ok()?;
        let (last, tables) = path.split_last()?;
        let table =
            tables.iter().try_fold(root.get_ref(), |table, name| table.get(name.as_ref())?.get_ref().as_table())?;
        let (key, value) = table.get_key_value(last.as_ref())?;
        Some(KeySpans { key: key.span(), value: value.span() })
    }

    /// Returns an error that quotes the line and underlines the `span`. Without a span it only names the file.
    pub fn error_at(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let Some(span) = span else { return invalid!("{}: {message}", self.path.display()) };
        let snippet = Snippet::source(&self.text)
            .path(self.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(span));
        invalid!("{}", Renderer::plain().render(&[Level::ERROR.no_name().primary_title(message).element(snippet)]))
    }
}
