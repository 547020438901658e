//! The stage that fits the preparation. It has no command of its own: `quantize` runs it on the way.

use super::{
    PrepareParameters,
    fit::{fit, sample_rows},
};
use crate::{
    artifact::{Artifact, Kind},
    device::Device,
    error::Result,
    schema::at_most,
    stage::{Context, Description, Need, Operands, Setup, UserInput, description::Stage, tables::InputSettings},
};

impl Stage for PrepareParameters {
    const DESCRIPTION: &Description =
        &Description { inputs: &[UserInput::Vectors], ..Description::new("prepare", 2, Kind::Preparation) };
    type Settings = InputSettings;

    fn request(settings: &InputSettings, setup: &mut Setup) {
        setup.space.metric = settings.metric.or(setup.declared_metric).unwrap_or_default();
    }

    fn resolve(settings: &InputSettings, setup: &mut Setup) -> Result<Self> {
        at_most("input.pca", settings.pca, 0, setup.shape.rows, "rows")?;
        at_most("input.pca", settings.pca, 0, setup.shape.dimension, "columns")?;
        setup.check_balance(settings)?;
        setup.space.preparation = Self {
            cofactor: Some(settings.arcsinh()).filter(|&cofactor| cofactor > 0.0),
            standardize: settings.standardize(),
            components: Some(settings.pca()).filter(|&components| components > 0),
        };
        Ok(setup.space.preparation.clone())
    }

    fn is_needed(&self) -> bool {
        *self != Self::default()
    }

    fn need(&self, Setup { shape, .. }: &Setup) -> Need {
        let rows = self.components.map_or(0, |components| sample_rows(components).min(shape.rows) + 28 * components);
        let host = size_of::<f64>() * shape.dimension * rows;
        Need { task: "prepare", host, releasable: 0, buffers: 0, batches: 0, remedy: "lower input.pca" }
    }

    fn run<D: Device>(&self, _: &D, _: &Context, operands: &mut Operands) -> Result<Artifact> {
        Ok(fit(operands.vectors(), self).into())
    }
}
