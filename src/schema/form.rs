//! What a pipeline file may hold: its tables and keys, and the values that each allows.

use serde_json::{Map, Value, json};

use super::our_key_for;
use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub about: String,
    pub form: Form,
    pub prominence: Prominence,
}

/// Where a setting's flag stands in the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prominence {
    /// It is in the short help.
    Common,
    Usual,
    /// It serves only the method as the paper has it, and is listed last.
    Paper,
}

#[derive(Clone, Debug)]
pub enum Form {
    Switch,
    Number {
        whole: bool,
        min: Option<f64>,
        max: Option<f64>,
    },
    Text,
    /// A file, relative to the pipeline file.
    Path,
    /// Each word with its meaning.
    Choice(Vec<(String, String)>),
    /// A single item stands for a list of one.
    List(Box<Form>),
    Table(Vec<Key>),
    /// Tables under names of the user's choosing.
    Named(Box<Form>),
}

/// A key or value that a form does not allow.
#[derive(Debug)]
pub struct Fault {
    pub path: Vec<String>,
    pub is_unknown_key: bool,
    /// What the message says after the key.
    pub problem: String,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Setting { key: fault.path.join("."), problem: fault.problem }
    }
}

impl Form {
    pub fn json_schema(&self) -> Value {
        match self {
            Self::Switch => json!({ "type": "boolean" }),
            Self::Text | Self::Path => json!({ "type": "string" }),
            Self::Number { whole, min, max } => {
                let mut schema = json!({ "type": if *whole { "integer" } else { "number" } });
                for (name, limit) in [("minimum", min), ("maximum", max)] {
                    limit.inspect(|&limit| schema[name] = limit.into());
                }
                schema
            }
            Self::Choice(words) => {
                json!({ "oneOf": Value::from_iter(words.iter().map(|(word, about)| json!({ "const": word, "description": about }))) })
            }
            Self::List(item) => {
                json!({ "anyOf": [item.json_schema(), { "type": "array", "items": item.json_schema() }] })
            }
            Self::Named(table) => json!({ "type": "object", "additionalProperties": table.json_schema() }),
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

    /// A table's keys; none for any other form.
    pub fn keys(&self) -> &[Key] {
        if let Self::Table(keys) = self { keys } else { &[] }
    }

    /// Adds a key to a table. The keys of a table that it has already are added to that.
    pub fn merge(&mut self, key: Key) {
        let Self::Table(keys) = self else { return };
        match keys.iter_mut().find(|own| own.name == key.name) {
            Some(own) => key.form.keys().iter().for_each(|inner| own.form.merge(inner.clone())),
            None => keys.push(key),
        }
    }

    pub fn child(&self, name: &str) -> Option<&Form> {
        match self {
            Self::Named(table) => Some(table),
            _ => self.keys().iter().find(|key| key.name == name).map(|key| &key.form),
        }
    }

    /// The allowed values, in words.
    pub fn expectation(&self) -> String {
        match self {
            Self::Switch => "true or false".into(),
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
            Self::List(item) => format!("{}, or a list of such", item.expectation()),
            Self::Table(_) | Self::Named(_) => "a table".into(),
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
            // TOML has no `.5`.
            (_, as_toml) => as_toml.unwrap_or_else(|| text.parse::<f64>().map_or(text.into(), Value::from)),
        }
    }

    /// Checks a whole file's tree against this form, and wraps single items into lists.
    pub fn conform(&self, tree: &mut Value) -> Result<(), Fault> {
        self.conform_at(tree, &mut Vec::new(), self)
    }

    fn conform_at(&self, value: &mut Value, path: &mut Vec<String>, root: &Form) -> Result<(), Fault> {
        let allowed = match (self, &mut *value) {
            (Self::Switch, Value::Bool(_)) | (Self::Text | Self::Path, Value::String(_)) => true,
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
            (Self::Table(_) | Self::Named(_), Value::Object(table)) => {
                for (name, value) in table {
                    path.push(name.clone());
                    let unknown =
                        || Fault { path: path.clone(), is_unknown_key: true, problem: self.unknown(path, root) };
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
        let problem = format!("is {found}, but must be {}", self.expectation());
        Err(Fault { path: path.clone(), is_unknown_key: false, problem })
    }

    /// Suggests a like name in this table, or the same name in another, or else lists this table's.
    fn unknown(&self, path: &[String], root: &Form) -> String {
        let name = path.last().map_or("", String::as_str);
        let names = Vec::from_iter(self.keys().iter().map(|key| key.name.as_str()));
        let likeness = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), known);
        let nearest =
            names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|known| likeness(known) > 0.8);
        let homes = root.keys().iter().filter(|table| table.form.keys().iter().any(|key| key.name == name));
        let elsewhere = Vec::from_iter(homes.map(|table| format!("`{}.{name}`", table.name)));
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
