//! The macros that declare a table of settings, and the functions that their expansions call.

use std::path::PathBuf;

use serde_json::Value;

use super::form::{Form, Key};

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
            /// Returns the schema of the table, which has this `name` in a pipeline file.
            pub(crate) fn key(name: &str) -> $crate::schema::Key {
                let keys = vec![$({
                    let key = $crate::schema::key::<$kind>(stringify!($field), concat!($($doc),*));
                    $(let key = key.with_default($crate::schema::text_of::<$kind>($default));)?
                    $(let key = key.with_range($range);)?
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
macro_rules! choices {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])* $variant:ident,)* }) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[doc = $doc])* $variant,)* }

        impl $crate::schema::SettingValue for $name {
            fn form() -> $crate::schema::Form {
                $crate::schema::Form::Choice(vec![$(
                    ($crate::schema::text_of(Self::$variant), concat!($($doc),*).trim().into())
                ),*])
            }
        }
    };
}

pub(crate) use choices;
pub(crate) use table;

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
    bool: Form::Boolean,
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

/// Returns the schema of a setting of type `T`.
pub fn key<T: SettingValue>(name: &str, about: &str) -> Key {
    Key::new(name, about, T::form())
}

/// Formats a value as the user would type it.
pub fn text_of<T: serde::Serialize>(value: T) -> String {
    match crate::recipe::json(&value) {
        Value::String(text) => text,
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
