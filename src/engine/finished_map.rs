//! The engine's work on a map that is finished: scoring it, and placing new rows on it.

use super::{Allotment, Inputs, Plan, StageReport, Targets};
use crate::{
    Engine,
    artifact::{Kind, Map},
    error::Result,
    stage::{Atlas, Operands, PlaceParameters, Placer, Settings, Setup},
    vectors::Vectors,
};

impl Engine {
    /// Adds to `operands` the scores of the map and the vectors that are among them.
    pub(crate) fn evaluate(
        &self,
        settings: &Settings,
        operands: &mut Operands,
        inputs: &mut dyn Inputs,
    ) -> Result<Vec<StageReport>> {
        let plan = Plan::new(settings, Setup::new(operands.vectors().shape()), operands, &[Kind::Scores])?;
        self.run(&plan, &Targets::in_memory(&[Kind::Scores]), operands, inputs, &mut ())
    }

    /// Builds the search index over a map's rows, while `held` bytes of the memory budget are taken.
    pub(crate) fn placer(
        &self,
        atlas: Atlas,
        parameters: PlaceParameters,
        held: usize,
    ) -> Result<(Placer, StageReport)> {
        let shape = atlas.vectors.shape();
        let need = parameters.need(shape, atlas.centers.vectors.rows()).beside(held);
        self.install(|| {
            let allotment = self.allot(shape, &[need])?;
            let allotment = Allotment { memory: allotment.memory - held, ..allotment };
            self.watch("index", &allotment, None, |context| Placer::new(context, atlas, parameters))
        })
    }

    pub(crate) fn place(&self, placer: &Placer, new: &Vectors) -> Result<(Map, StageReport)> {
        // The index has set aside the memory for its batches.
        let allotment = Allotment { backend: placer.backend.clone(), memory: 0 };
        self.install(|| self.watch("place", &allotment, None, |context| placer.place(context, new)))
    }
}
