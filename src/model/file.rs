//! Data from a file.

use std::path::Path;

use super::data::Data;
use crate::{device::free_host_memory, error::Result, input, input::Classes, settings::Selection};

impl Data<'static> {
    /// Reads the vectors and the labels in a file, a folder of shards or a glob, as the `qvis` program does. Where the
    /// format allows it, the file is used in place.
    ///
    /// # Errors
    ///
    /// The file must be sound, and the `selection` must settle what is ambiguous in it.
    pub fn read(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        let path = path.as_ref();
        let input = input::open(path, selection, Path::new(""), free_host_memory())?;
        let mut data = Self::of(input.vectors()?).map_err(|error| error.in_file(path))?;
        data.imbalance = input.imbalance(data.operands.vectors());
        data.operands.labels = input.labels()?.map(Classes::for_scores).transpose()?.flatten();
        data.metric = input.metric();
        Ok(data)
    }
}
