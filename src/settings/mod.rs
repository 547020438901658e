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
pub(crate) use self::job::Destination;
#[cfg(feature = "cli")]
pub(crate) use self::job::Job;
#[cfg(feature = "cli")]
pub(crate) use self::job::Pipeline;
#[cfg(feature = "cli")]
pub(crate) use self::overrides::Overrides;
#[cfg(feature = "cli")]
pub(crate) use self::spec::PIPELINE;
#[cfg(feature = "cli")]
pub(crate) use self::spec::Spec;
#[cfg(feature = "formats")]
pub use crate::input::Selection;
pub use crate::stage::tables::*;
