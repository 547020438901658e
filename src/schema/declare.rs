//! The macros that declare a table of settings, and the checks that resolving one needs.

use std::{
    ops::{Bound, RangeBounds},
    path::PathBuf,
};

use serde_json::Value;

use super::form::{Form, Key, Prominence};
use crate::error::{Result, bad_setting};

/// Declares a table of settings as a struct whose fields are all optional.
///
/// A field is written `name: Type`, then `= default` if that is a constant, then `, in range` for a number, then
/// `, as Prominence` if its flag is not of the usual prominence. A field with a default gets a method of its name,
/// which gives the value in force. A default that follows the data is described in the field's comment.
macro_rules! table {
    (
        $(#[doc = $about:literal])*
        $table:ident {$(
            $(#[doc = $doc:literal])*
            $field:ident: $kind:ty $(= $default:expr)? $(, in $range:expr)? $(, as $prominence:ident)?;
        )*}
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct $table {$(
            $(#[doc = $doc])*
            $(#[doc = concat!("Default: `", stringify!($default), "`.")])?
            $(#[doc = concat!("Range: `", stringify!($range), "`.")])?
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: Option<$kind>,
        )*}

        impl $table {
            /// Describes the table, under its `name` in a pipeline file.
            pub(crate) fn key(name: &str) -> $crate::schema::Key {
                let keys = vec![$({
                    let key = $crate::schema::key::<$kind>(stringify!($field), concat!($($doc),*));
                    $(let key = key.with_default($crate::schema::text_of::<$kind>($default));)?
                    $(let key = key.within($range);)?
                    $(let key = $crate::schema::Key { prominence: $crate::schema::Prominence::$prominence, ..key };)?
                    key
                }),*];
                $crate::schema::Key::new(name, concat!($($about),*), $crate::schema::Form::Table(keys))
            }

            $($crate::schema::table!(@default $field: $kind $(= $default)?);)*
        }
    };
    (@default $field:ident: $kind:ty) => {};
    (@default $field:ident: $kind:ty = $default:expr) => {
        pub(crate) fn $field(&self) -> $kind {
            self.$field.unwrap_or($default)
        }
    };
}

/// Declares an enum whose variants are the words that a setting may be.
macro_rules! words {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])* $variant:ident,)* }) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[doc = $doc])* $variant,)* }

        impl $crate::schema::SettingValue for $name {
            fn form() -> $crate::schema::Form {
                $crate::schema::Form::Choice(vec![$(($crate::schema::text_of(Self::$variant), concat!($($doc),*).trim().into())),*])
            }
        }
    };
}

pub(crate) use table;
pub(crate) use words;

/// A type that a setting can have.
pub trait SettingValue {
    fn form() -> Form;
}

macro_rules! setting_values {
    ($($kind:ty: $form:expr,)*) => {$(
        impl SettingValue for $kind {
            fn form() -> Form {
                $form
            }
        }
    )*};
}

setting_values! {
    bool: Form::Switch,
    usize: Form::Number { whole: true, min: Some(0.0), max: None },
    u64: usize::form(),
    f64: Form::Number { whole: false, min: None, max: None },
    String: Form::Text,
    PathBuf: Form::Path,
}

impl<T: SettingValue> SettingValue for Vec<T> {
    fn form() -> Form {
        Form::List(T::form().into())
    }
}

pub fn key<T: SettingValue>(name: &str, about: &str) -> Key {
    Key::new(name, about, T::form())
}

/// Writes a value as the user would type it.
pub fn text_of<T: serde::Serialize>(value: T) -> String {
    match crate::recipe::json(&value) {
        Value::String(text) => text,
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

impl Key {
    pub fn new(name: &str, about: &str, form: Form) -> Self {
        Self { name: name.into(), about: about.trim().into(), form, prominence: Prominence::Usual }
    }

    pub fn with_default(self, default: String) -> Self {
        Self { about: format!("{} Default: {default}.", self.about), ..self }
    }

    /// Limits a number, or each number of a list. The range must include its ends.
    pub fn within<T: Copy + Into<f64>>(mut self, range: impl RangeBounds<T>) -> Self {
        let end = |bound: Bound<&T>| if let Bound::Included(&end) = bound { Some(end.into()) } else { None };
        let number = if let Form::List(item) = &mut self.form { item } else { &mut self.form };
        if let Form::Number { min, max, .. } = number {
            (*min, *max) = (end(range.start_bound()), end(range.end_bound()));
        }
        self
    }
}

/// Returns the `chosen` value unless it exceeds the `limit`, which counts `of`. With no choice, `usual` is cut to the limit.
pub fn at_most(key: &str, chosen: Option<usize>, usual: usize, limit: usize, of: &str) -> Result<usize> {
    match chosen {
        Some(value) if value > limit => Err(bad_setting!(key, "is {value}, but there are only {limit} {of}: lower it")),
        _ => Ok(chosen.unwrap_or(usual.min(limit))),
    }
}

/// Refuses a setting that was `chosen`, unless it `acts`. The `condition` says when it is idle, as in "without x".
pub fn refuse_idle<T>(key: &str, chosen: &Option<T>, acts: bool, condition: &str) -> Result<()> {
    match chosen {
        Some(_) if !acts => Err(bad_setting!(key, "does nothing {condition}: remove it, or change that")),
        _ => Ok(()),
    }
}
