//! The stage that searches for the graph, or takes it from the user.

use super::{GraphParameters, SearchIndex, adopt::adopt, search::search, usual_k};
use crate::{
    artifact::{Artifact, Kind},
    device::Device,
    error::{Result, bad_setting},
    schema::at_most,
    stage::{
        Context, Description, Need, Operands, PrecomputedNeighbors, Setup, UserInput,
        description::Stage,
        tables::{GraphSettings, Index},
    },
};

impl Stage for GraphParameters {
    const DESCRIPTION: &Description = &Description {
        inputs: &[UserInput::Vectors, UserInput::Neighbors],
        reads: &[Kind::Centers],
        command: Some("Stage 2: find each point's nearest neighbours and centers"),
        further_keys: &["weights.perplexity", "weights.more_perplexities"],
        has_shards: true,
        ..Description::new("graph", 2, Kind::Graph)
    };
    type Settings = GraphSettings;

    fn request(settings: &GraphSettings, setup: &mut Setup) {
        setup.wants_codebook = settings.index == Some(Index::IvfPq);
    }

    fn resolve(settings: &GraphSettings, setup: &mut Setup) -> Result<Self> {
        let rows = setup.shape.rows;
        let usual = setup.precomputed_k.or(setup.wanted_k).unwrap_or(usual_k(rows)).max(1);
        let k = at_most("graph.k", settings.k, usual, rows.saturating_sub(1), "other rows")?;
        if let Some(given) = setup.precomputed_k.filter(|&given| given < k) {
            return Err(bad_setting!("graph.k", "is {k}, but graph.neighbors gives each row {given} others: lower it"));
        }
        let nearest_centers = at_most("graph.nearest_centers", settings.nearest_centers, 5, setup.centers, "centers")?;
        let index = settings.search_index(setup.shape, setup.centers)?;
        if matches!(index, SearchIndex::IvfPq { .. }) && setup.code_bytes == 0 {
            let remedy = "make them with quantize.code_bytes above 0";
            return Err(bad_setting!("graph.index", "is ivf_pq, but the centers have no codebook: {remedy}"));
        }
        (setup.k, setup.nearest_centers) = (k, nearest_centers);
        Ok(Self { k, nearest_centers, index, rounds: settings.rounds_for(index, setup)? })
    }

    fn need(&self, setup: &Setup) -> Need {
        self.need_for(setup.shape, setup.shape.rows.div_ceil(setup.shards.max(1)), setup.centers, setup.code_bytes)
    }

    fn check(&self, operands: &Operands) -> Result<()> {
        operands.neighbors.iter().try_for_each(PrecomputedNeighbors::check)
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        let (vectors, centers) = (operands.vectors(), operands.get());
        let rows = operands.shard.clone().unwrap_or(0..vectors.shape().rows);
        let graph = match &operands.neighbors {
            Some(neighbors) => adopt(device, context, vectors, centers, neighbors, self, rows),
            None => search(device, context, vectors, centers, self, rows),
        };
        graph.map(Artifact::from)
    }
}
