//! The names that scikit-learn, umap-learn, openTSNE and faiss have for what qvis's settings do.

/// Each entry has one of qvis's keys, and the parameters of other tools that serve the same purpose.
const FOREIGN_NAMES: [(&str, &[&str]); 14] = [
    ("graph.k", &["n_neighbors", "k_neighbors", "num_neighbors"]),
    ("graph.probes", &["nprobe"]),
    ("graph.index", &["algorithm"]),
    ("graph.neighbors", &["precomputed_knn"]),
    ("quantize.centers", &["nlist"]),
    ("input.pca", &["n_pcs", "pca_dims"]),
    ("layout.dimensions", &["n_components", "dims"]),
    ("layout.iterations", &["n_iter", "max_iter", "n_epochs"]),
    ("layout.early_iterations", &["early_exaggeration_iter"]),
    ("layout.exaggeration", &["min_dist", "spread"]),
    ("layout.tail", &["dof"]),
    ("layout.step", &["learning_rate"]),
    ("layout.start_from", &["init", "initialization"]),
    ("seed", &["random_state", "random_seed"]),
];

/// Returns the key that serves the purpose of another tool's parameter.
pub fn our_key_for(foreign: &str) -> Option<&'static str> {
    FOREIGN_NAMES.iter().find(|(_, names)| names.contains(&foreign)).map(|&(key, _)| key)
}
