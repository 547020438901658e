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

/// Far more than any sweep needs. A larger file is data, given by mistake.
const LARGEST: u64 = 4 << 20;

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    text: String,
}

impl Document {
    /// The file, and its tree of checked values.
    pub fn read(path: &Path) -> Result<(Self, Value)> {
        let advice = "a pipeline is a TOML file, such as `qvis init DATA` writes; `qvis embed` maps data directly";
        if fs::metadata(path).reading(path)?.len() > LARGEST {
            return Err(invalid!("{} is too large to be a pipeline: {advice}", path.display()));
        }
        let text = String::from_utf8(fs::read(path).reading(path)?)
            .map_err(|_| invalid!("{} is not UTF-8 text, so save it as that: {advice}", path.display()))?;
        let document = Self { path: path.into(), text };
        let table: toml::Table =
            toml::from_str(&document.text).map_err(|error| document.at(error.span(), error.message()))?;
        let mut tree = json(&table);
        match PIPELINE.conform(&mut tree) {
            Ok(()) => Ok((document, tree)),
            Err(fault) => {
                let span =
                    document.find(&fault.path).map(|(key, value)| if fault.is_unknown_key { key } else { value });
                Err(document.at(span, &Error::from(fault).to_string()))
            }
        }
    }

    /// The spans of a key and of its value.
    pub fn find(&self, path: &[impl AsRef<str>]) -> Option<(Range<usize>, Range<usize>)> {
        let root = DeTable::parse(&self.text).ok()?;
        let (last, tables) = path.split_last()?;
        let table =
            tables.iter().try_fold(root.get_ref(), |table, name| table.get(name.as_ref())?.get_ref().as_table())?;
        let (key, value) = table.get_key_value(last.as_ref())?;
        Some((key.span(), value.span()))
    }

    /// An error that shows the place.
    pub fn at(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let Some(span) = span else { return invalid!("{}: {message}", self.path.display()) };
        let snippet = Snippet::source(&self.text)
            .path(self.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(span));
        invalid!("{}", Renderer::plain().render(&[Level::ERROR.no_name().primary_title(message).element(snippet)]))
    }
}
