//! The tables of [`Settings`](crate::Settings), and the words that their keys may be.

#[cfg(feature = "cli")]
mod document;
#[cfg(feature = "cli")]
mod job;
#[cfg(feature = "cli")]
mod overrides;
#[cfg(feature = "cli")]
mod spec;

#[cfg(feature = "cli")]
pub(crate) use self::{
    job::{Destination, Job, Pipeline},
    overrides::Overrides,
    spec::{JobSpec, PIPELINE},
};
#[cfg(feature = "formats")]
pub use crate::input::Selection;
pub use crate::stage::tables::*;
