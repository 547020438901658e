//! How settings are declared. A setting's TOML key, flag, help, range check, JSON Schema and line in docs/settings.md
//! all derive from its one declaration.

mod checks;
mod declare;
mod foreign;
mod form;

pub(crate) use self::declare::{choices, table};
pub use self::{
    checks::{at_most, refuse_idle},
    declare::{SettingValue, key, text_of},
    foreign::our_key_for,
    form::{Form, Key, Prominence},
};
