//! Stage 5: each point starts among its anchors and descends t-SNE's gradient.

use super::{
    Context, Description, Need, Operands, Setup, UserInput,
    description::Stage,
    tables::LayoutSettings,
    tsne::{Clusters, Descent, LayoutParameters, Order, Repulsion, grid_bytes, initialization},
};
use crate::{
    artifact::{Anchors, Artifact, Kind, Map, Weights},
    device::{CenterWeight, Device, edges_bytes, free_in_background, points_bytes, position_width},
    error::{Result, bad_setting},
    vectors::Shape,
};

impl Stage for LayoutParameters {
    const DESCRIPTION: &Description = &Description {
        inputs: &[UserInput::Start],
        reads: &[Kind::Weights, Kind::Anchors],
        command: Some("Stage 5: place the points on the map"),
        further_keys: &["seed"],
        ..Description::new("layout", 2, Kind::Map)
    };
    type Settings = LayoutSettings;

    fn request(settings: &LayoutSettings, setup: &mut Setup) {
        setup.wanted_dimensions = settings.dimensions;
    }

    fn resolve(settings: &LayoutSettings, setup: &mut Setup) -> Result<Self> {
        let (rows, dimensions) = (setup.shape.rows, setup.dimensions);
        if let Some(wanted) = settings.dimensions.filter(|&wanted| wanted != dimensions) {
            return Err(bad_setting!(
                "layout.dimensions",
                "is {wanted}, but the anchors have {dimensions}: set project.dimensions to {wanted} too"
            ));
        }
        let parameters = settings.resolve(rows, dimensions, setup.seed)?;
        let Some(start) = setup.start else { return Ok(parameters) };
        if settings.start_from.is_some() {
            return Err(bad_setting!(
                "layout.start",
                "gives coordinates, and layout.start_from is set too: remove one"
            ));
        }
        if start != (Shape { rows, dimension: dimensions }) {
            return Err(bad_setting!(
                "layout.start",
                "has {} rows of {} coordinates, and the map has {rows} rows of {dimensions}: give one row for each of the input's",
                start.rows,
                start.dimension
            ));
        }
        Ok(Self { start_from: None, ..parameters })
    }

    fn need(&self, setup: &Setup) -> Need {
        let Setup { shape: Shape { rows, .. }, edges, centers, nearest_centers, .. } = *setup;
        // Each snapshot is held in the order of the rows, and then by axis to be written.
        let snapshots = self
            .snapshots
            .map_or(0, |each| 2 * (self.iterations / each.every + 2) * if each.has_forces { 3 } else { 1 });
        let position = size_of::<f32>() * position_width(self.dimensions);
        let (center_weights, between_centers) =
            (size_of::<CenterWeight>() * rows * nearest_centers, 4 * centers * centers);
        let grid = if self.repulsion == Repulsion::Field { grid_bytes(rows, self.dimensions) } else { 0 };
        Need {
            task: "layout",
            host: 8 * edges + center_weights + rows * ((2 + snapshots) * position + 24) + between_centers,
            releasable: 0,
            buffers: edges_bytes(rows, edges)
                + points_bytes(rows, self.dimensions)
                + center_weights
                + 4 * rows
                + between_centers
                + grid,
            batches: 0,
            remedy: match self.snapshots {
                Some(_) => "map fewer rows, or raise layout.snapshot_every",
                None => "map fewer rows, or lower graph.k or quantize.centers",
            },
        }
    }

    fn check(&self, operands: &Operands) -> Result<()> {
        operands.start.iter().try_for_each(initialization::check)
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        let (weights, anchors): (Weights, &Anchors) = (operands.take(), operands.get());
        // From within the pool, each of these short loops is spared two thread wake-ups.
        let (order, start) = rayon::scope(|_| {
            let order = Order::by_centers(&weights, &anchors.positions);
            let start = initialization::positions(&weights, anchors, operands.start.as_ref(), &order, self);
            (order, start)
        });
        let clusters = Clusters::new(device, &weights, anchors, &order, self)?;
        let edges = order.edges(device, &weights.offsets, &weights.neighbors, &weights.weights)?;
        let centers = weights.centers.column(0).into();
        free_in_background(weights);
        let (end, snapshots) = Descent { device, parameters: self, edges, clusters }.run(start, context.monitor)?;
        let positions = order.by_row(&end, self.dimensions);
        Ok(Map { positions, centers, snapshots: snapshots.finish(&order, self) }.into())
    }
}
