//! Stage 2: the kNN graph, and each point's nearest centers.

mod adopt;
mod assignment;
mod builder;
mod copies;
mod corpus;
mod draft;
mod inverted_lists;
mod ivf_pq;
mod lookup;
mod nprobe;
mod passes;
mod precomputed;
mod recall;
mod refiner;
mod search;
mod settings;
mod stage;

pub use self::{
    corpus::Corpus,
    lookup::{Hits, Lookup},
    settings::{GraphParameters, GraphSettings, Index, MOST_K, SearchIndex, USUAL_K, usual_k},
};
