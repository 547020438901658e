//! What is done to rows before they are compared: arcsinh, then standardizing, then PCA. The stage only fits these.

mod apply;
mod fit;
mod settings;
mod stage;

pub use self::{
    apply::read_rows,
    settings::{InputSettings, PrepareParameters, SpaceParameters},
};
