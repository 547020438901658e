//! The schema of a pipeline file: its tables and keys, and the values that each allows.

use std::ops::{Bound, RangeBounds};

use serde_json::{Map, Value, json};

use super::foreign::our_key_for;
use crate::error::Error;

/// A setting, or a table of settings.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    /// This is the help text. Its first sentence serves as the short help.
    pub about: String,
    pub form: Form,
    pub prominence: Prominence,
}

impl Key {
    pub fn new(name: &str, about: &str, form: Form) -> Self {
        Self { name: name.into(), about: about.trim().into(), form, prominence: Prominence::Usual }
    }

    pub fn with_default(self, default: String) -> Self {
        Self { about: format!("{} Default: {default}.", self.about), ..self }
    }

    /// Limits a number, or each number of a list. The range must include its ends.
    pub fn with_range<T: Copy + Into<f64>>(mut self, range: impl RangeBounds<T>) -> Self {
        let end = |bound: Bound<&T>| if let Bound::Included(&end) = bound { Some(end.into()) } else { None };
        let number = if let Form::List(item) = &mut self.form { item } else { &mut self.form };
        if let Form::Number { min, max, .. } = number {
            (*min, *max) = (end(range.start_bound()), end(range.end_bound()));
        }
        self
    }
}

/// Says where a setting's flag appears in the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prominence {
    /// The flag is in the short help.
    Common,
    /// The flag is only in the long help.
    Usual,
    /// The flag serves only the paper's form of the method, and is listed last.
    Paper,
}

/// The type of a value, with its range or its keys.
#[derive(Clone, Debug)]
pub enum Form {
    Boolean,
    Number {
        whole: bool,
        min: Option<f64>,
        max: Option<f64>,
    },
    Text,
    /// The value names a file, relative to the pipeline file.
    Path,
    /// The value is one of these words, each of which is paired with its meaning.
    Choice(Vec<(String, String)>),
    /// The value is a list, and a single item stands for a list of one.
    List(Box<Form>),
    Table(Vec<Key>),
    /// The value holds tables of this form, under names that the user chooses.
    NamedTables(Box<Form>),
}

/// A key or value that a form does not allow.
#[derive(Debug)]
pub struct Violation {
    pub path: Vec<String>,
    pub is_unknown_key: bool,
    /// This is the part of the message that follows the key.
    pub problem: String,
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::Setting { key: violation.path.join("."), problem: violation.problem }
    }
}

impl Form {
    pub fn json_schema(&self) -> Value {
        match self {
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Text | Self::Path => json!({ "type": "string" }),
            Self::Number { whole, min, max } => {
                let mut schema = json!({ "type": if *whole { "integer" } else { "number" } });
                for (name, limit) in [("minimum", min), ("maximum", max)] {
                    if let Some(limit) = *limit {
                        schema[name] = limit.into();
                    }
                }
                schema
            }
            Self::Choice(words) => {
                let words = words.iter().map(|(word, about)| json!({ "const": word, "description": about }));
                json!({ "oneOf": Value::from_iter(words) })
            }
            Self::List(item) => {
                json!({ "anyOf": [item.json_schema(), { "type": "array", "items": item.json_schema() }] })
            }
            Self::NamedTables(table) => json!({ "type": "object", "additionalProperties": table.json_schema() }),
            Self::Table(keys) => {
                let described = keys.iter().map(|key| {
                    let mut schema = key.form.json_schema();
                    schema["description"] = key.about.as_str().into();
                    (key.name.clone(), schema)
                });
                json!({ "type": "object", "properties": Map::from_iter(described), "additionalProperties": false })
            }
        }
    }

    /// Returns a table's keys. Any other form has none.
    pub fn keys(&self) -> &[Key] {
        if let Self::Table(keys) = self { keys } else { &[] }
    }

    /// Adds a key to a table. If the key is itself a table and is already there, the two are merged.
    pub fn merge(&mut self, key: Key) {
        let Self::Table(keys) = self else { return };
        match keys.iter_mut().find(|existing| existing.name == key.name) {
            Some(existing) => key.form.keys().iter().for_each(|inner| existing.form.merge(inner.clone())),
            None => keys.push(key),
        }
    }

    /// Returns the form of the value that a table has under `name`.
    pub fn child(&self, name: &str) -> Option<&Form> {
        match self {
            Self::NamedTables(table) => Some(table),
            _ => self.keys().iter().find(|key| key.name == name).map(|key| &key.form),
        }
    }

    /// Describes the allowed values in words.
    pub fn allowed_values(&self) -> String {
        match self {
            Self::Boolean => "true or false".into(),
            Self::Text | Self::Path => "text".into(),
            Self::Number { whole, min, max } => {
                let kind = if *whole { "a whole number" } else { "a number" };
                match (min, max) {
                    (Some(min), Some(max)) => format!("{kind} from {min} to {max}"),
                    (Some(min), None) => format!("{kind}, at least {min}"),
                    (None, Some(max)) => format!("{kind}, at most {max}"),
                    (None, None) => kind.into(),
                }
            }
            Self::Choice(words) => Vec::from_iter(words.iter().map(|(word, _)| format!("\"{word}\""))).join(" or "),
            Self::List(item) => format!("{}, or a list of such", item.allowed_values()),
            Self::Table(_) | Self::NamedTables(_) => "a table".into(),
        }
    }

    /// Reads a value as typed on a command line, where text needs no quotes and a list no brackets.
    #[cfg(feature = "cli")]
    pub fn parse(&self, text: &str) -> Value {
        let as_toml = text.parse::<toml::Value>().ok().map(|value| crate::recipe::json(&value));
        match (self, as_toml) {
            (Self::List(_), Some(list @ Value::Array(_))) => list,
            (Self::List(item), _) => text.split_terminator(',').map(|text| item.parse(text)).collect(),
            (Self::Text | Self::Path | Self::Choice(_), Some(quoted @ Value::String(_))) => quoted,
            (Self::Text | Self::Path | Self::Choice(_), _) => text.into(),
            // TOML does not read a number such as `.5`, so Rust's parser gets a try too.
            (_, as_toml) => as_toml.unwrap_or_else(|| text.parse::<f64>().map_or(text.into(), Value::from)),
        }
    }

    /// Checks a whole file's tree against this form, and wraps single items into lists.
    pub fn validate(&self, tree: &mut Value) -> Result<(), Violation> {
        self.conform_at(tree, &mut Vec::new(), self)
    }

    /// Checks the `value` at `path`. The `root` form serves only to suggest where an unknown key belongs.
    fn conform_at(&self, value: &mut Value, path: &mut Vec<String>, root: &Form) -> Result<(), Violation> {
        let allowed = match (self, &mut *value) {
            (Self::Boolean, Value::Bool(_)) | (Self::Text | Self::Path, Value::String(_)) => true,
            (Self::Choice(words), Value::String(text)) => words.iter().any(|(word, _)| word == text),
            (Self::Number { whole, min, max }, Value::Number(number)) => {
                let range = min.unwrap_or(f64::MIN)..=max.unwrap_or(f64::MAX);
                !(*whole && number.is_f64()) && number.as_f64().is_some_and(|number| range.contains(&number))
            }
            (Self::List(item), Value::Array(items)) => {
                items.iter_mut().try_for_each(|value| item.conform_at(value, path, root))?;
                true
            }
            (Self::List(_), single) => {
                *single = json!([single.take()]);
                return self.conform_at(single, path, root);
            }
            (Self::Table(_) | Self::NamedTables(_), Value::Object(table)) => {
                for (name, value) in table {
                    path.push(name.clone());
                    let unknown = || Violation {
                        path: path.clone(),
                        is_unknown_key: true,
                        problem: self.describe_unknown(path, root),
                    };
                    self.child(name).ok_or_else(unknown)?.conform_at(value, path, root)?;
                    path.pop();
                }
                true
            }
            _ => false,
        };
        if allowed {
            return Ok(());
        }
        // JSON has no NaN or infinity, so those arrive as null.
        let found = if value.is_null() { "not a finite number".into() } else { value.to_string() };
        let problem = format!("is {found}, but must be {}", self.allowed_values());
        Err(Violation { path: path.clone(), is_unknown_key: false, problem })
    }

    /// Describes the unknown key at the end of `path`. It suggests the first of these that exists: that name in another
    /// table, qvis's key for another tool's name, that name at the top of the file, or a similar name in this table.
    /// Failing all, it lists this table's keys.
    fn describe_unknown(&self, path: &[String], root: &Form) -> String {
        let name = path.last().map_or("", String::as_str);
        let names = Vec::from_iter(self.keys().iter().map(|key| key.name.as_str()));
        let similarity = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), known);
        let nearest =
            names.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))).filter(|known| similarity(known) > 0.8);
        let other_tables = root.keys().iter().filter(|table| table.form.keys().iter().any(|key| key.name == name));
        let elsewhere = Vec::from_iter(other_tables.map(|table| format!("`{}.{name}`", table.name)));
        if let Some(ours) = our_key_for(name).filter(|_| elsewhere.is_empty()) {
            return format!("is an unknown key: qvis has `{ours}` for that");
        }
        let hint = match nearest {
            _ if !elsewhere.is_empty() => format!("did you mean {}?", elsewhere.join(" or ")),
            _ if root.child(name).is_some() => format!("`{name}` belongs at the top of the file, outside any table"),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("the keys here are {}", names.join(", ")),
        };
        format!("is an unknown key: {hint}")
    }
}
