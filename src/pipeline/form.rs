//! What a pipeline file may hold, read off the JSON Schema of the settings' types. Checks, flags, the
//! schema for editors and the reference page all come from this.

use serde_json::{Map, Value, json};

#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub about: String,
    pub form: Form,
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
    /// Each word with its meaning.
    Choice(Vec<(String, String)>),
    /// A single item stands for a list of one.
    List {
        item: Box<Form>,
        most: Option<u64>,
    },
    Table(Vec<Key>),
    /// Tables under names of the user's choosing.
    Named(Box<Form>),
}

/// A key or value that a form does not allow.
#[derive(Debug)]
pub struct Fault {
    pub path: Vec<String>,
    pub is_unknown_key: bool,
    pub message: String,
}

impl Form {
    /// Takes a schema whose subschemas are inlined. That a key may be absent is taken for granted.
    pub(super) fn from_schema(schema: &Value) -> Self {
        let about = |schema: &Value| schema["description"].as_str().unwrap_or_default().replace('\n', " ");
        let options = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).map_or(&[][..], Vec::as_slice);
        let words = |schema: &Value| -> Vec<(String, String)> {
            let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
            listed.filter_map(Value::as_str).map(|word| (word.into(), about(schema))).collect()
        };
        let choices: Vec<_> = options.iter().chain([schema]).flat_map(words).collect();
        if !choices.is_empty() {
            return Self::Choice(choices);
        }
        // Of a value or a list of such, the list covers both.
        let present = options.iter().filter(|option| option["type"] != "null");
        if let Some(option) = present.max_by_key(|option| option["type"] == "array") {
            return Self::from_schema(option);
        }
        let is = |kind: &str| {
            schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
        };
        if is("boolean") {
            Self::Switch
        } else if is("integer") || is("number") {
            Self::Number { whole: is("integer"), min: schema["minimum"].as_f64(), max: schema["maximum"].as_f64() }
        } else if is("array") {
            Self::List { item: Self::from_schema(&schema["items"]).into(), most: schema["maxItems"].as_u64() }
        } else if is("object") {
            let keys = schema["properties"].as_object().into_iter().flatten();
            Self::Table(
                keys.map(|(name, key)| Key { name: name.clone(), about: about(key), form: Self::from_schema(key) })
                    .collect(),
            )
        } else {
            Self::Text
        }
    }

    pub fn json_schema(&self) -> Value {
        match self {
            Self::Switch => json!({ "type": "boolean" }),
            Self::Text => json!({ "type": "string" }),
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
            Self::List { item, most } => {
                let mut list = json!({ "type": "array", "items": item.json_schema() });
                most.inspect(|&most| list["maxItems"] = most.into());
                json!({ "anyOf": [item.json_schema(), list] })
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
            Self::Text => "text".into(),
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
            Self::List { item, most: None } => format!("{}, or a list of such", item.expectation()),
            Self::List { item, most: Some(most) } => {
                format!("{}, or a list of at most {most} such", item.expectation())
            }
            Self::Table(_) | Self::Named(_) => "a table".into(),
        }
    }

    /// Reads a value as typed on a command line, where text needs no quotes and a list no brackets.
    pub(super) fn parse(&self, text: &str) -> Value {
        let as_toml = text.parse::<toml::Value>().ok().map(|value| crate::recipe::json(&value));
        match (self, as_toml) {
            (Self::List { .. }, Some(list @ Value::Array(_))) => list,
            (Self::List { item, .. }, _) => text.split_terminator(',').map(|text| item.parse(text)).collect(),
            (Self::Text | Self::Choice(_), Some(quoted @ Value::String(_))) => quoted,
            (Self::Text | Self::Choice(_), _) => text.into(),
            // TOML has no `.5`.
            (_, as_toml) => as_toml.unwrap_or_else(|| text.parse::<f64>().map_or(text.into(), Value::from)),
        }
    }

    /// Checks a whole file's tree against this form, and wraps single items into lists.
    pub(super) fn conform(&self, tree: &mut Value) -> Result<(), Fault> {
        self.conform_at(tree, &mut Vec::new(), self)
    }

    fn conform_at(&self, value: &mut Value, path: &mut Vec<String>, root: &Form) -> Result<(), Fault> {
        let allowed = match (self, &mut *value) {
            (Self::Switch, Value::Bool(_)) | (Self::Text, Value::String(_)) => true,
            (Self::Choice(words), Value::String(text)) => words.iter().any(|(word, _)| word == text),
            (Self::Number { whole, min, max }, Value::Number(number)) => {
                let range = min.unwrap_or(f64::MIN)..=max.unwrap_or(f64::MAX);
                !(*whole && number.is_f64()) && number.as_f64().is_some_and(|number| range.contains(&number))
            }
            (Self::List { item, most }, Value::Array(items)) => {
                items.iter_mut().try_for_each(|value| item.conform_at(value, path, root))?;
                most.is_none_or(|most| items.len() as u64 <= most)
            }
            (Self::List { .. }, single) => {
                *single = json!([single.take()]);
                return self.conform_at(single, path, root);
            }
            (Self::Table(_) | Self::Named(_), Value::Object(table)) => {
                for (name, value) in table {
                    path.push(name.clone());
                    let unknown =
                        || Fault { path: path.clone(), is_unknown_key: true, message: self.unknown(path, root) };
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
        let message = format!("{} is {found}, but must be {}", path.join("."), self.expectation());
        Err(Fault { path: path.clone(), is_unknown_key: false, message })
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
        let hint = match nearest {
            _ if !elsewhere.is_empty() => format!("did you mean {}?", elsewhere.join(" or ")),
            _ if root.child(name).is_some() => format!("`{name}` belongs at the top of the file, outside any table"),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("the keys here are {}", names.join(", ")),
        };
        format!("unknown key `{}`: {hint}", path.join("."))
    }
}
