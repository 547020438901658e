//! A model's picture.

use std::{path::Path, sync::Arc};

use arrow_array::UInt32Array;

use super::fitted::Model;
use crate::{
    artifact::Map,
    error::{Result, invalid},
    files::{Output, WatchedFiles},
    input::{Column, Columns},
    report::{Picture, Plot, PlotOptions},
};

impl Model<'_> {
    /// Draws the map, coloured by the data's labels or else by density. A `path` that ends in `.png` gets an image, and
    /// one that ends in `.html` a page to explore.
    ///
    /// # Errors
    ///
    /// The path must have one of those endings, and be writable.
    pub fn draw(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, engine) = (path.as_ref(), &self.engine);
        let picture =
            Picture::of(path).ok_or_else(|| invalid!("end the name of {} with .png or .html", path.display()))?;
        let mut columns = Columns::default();
        if let Some(labels) = &self.data.operands.labels {
            let labels = UInt32Array::from_iter(labels.iter().map(|&label| (label > 0).then_some(label)));
            columns = Columns { columns: vec![Column::new("label", Arc::new(labels))], labels: Some("label".into()) };
        }
        engine.install(|| {
            let (plot, note) =
                (Plot::of_map(&self.artifact::<Map>().positions, &columns, &[])?, |note: &str| engine.note(note));
            let output = Output::new(path, &WatchedFiles::default())?;
            output
                .write(|out| picture.write(&plot, &PlotOptions::default(), engine.host_memory(), out, &note))
                .map(drop)
        })
    }
}
