//! `atsne`: the flags of the paper's original program, translated into settings of the pipeline.

use std::path::PathBuf;

use clap::{ArgAction, Args, builder::TypedValueParser, value_parser};

use super::{options::Invocation, summary};
use crate::{
    commands::{self, AtsneOutputs},
    error::Result,
    settings::Overrides,
};

#[derive(Args)]
#[command(rename_all = "snake_case")]
pub struct Atsne {
    /// The vectors, as fvecs or in any other format that qvis reads
    #[arg(short = 'b', long, value_name = "FILE")]
    datafile: PathBuf,
    /// The labels, as one row of ivecs
    #[arg(short, long, value_name = "FILE")]
    labelfile: Option<String>,
    /// The result as text. Other files take this name and an ending
    #[arg(short = 'o', long, value_name = "FILE")]
    save_path: PathBuf,
    /// The map's dimensions
    #[arg(short = 'd', long, default_value_t = 2)]
    outdim: usize,
    /// Seeds the samples and the noise
    #[arg(long, default_value_t = 0, hide_short_help = true)]
    seed: u64,
    /// Above 0, also print a timeline
    #[arg(short, long, action = ArgAction::Set, num_args = 0..=1, default_value = "0", default_missing_value = "1",
        value_name = "N", value_parser = value_parser!(u8).map(|level| level > 0), hide_short_help = true)]
    verbose: bool,
    /// How many centers to find
    #[arg(long, default_value_t = 1000)]
    clusters: usize,
    /// Lists to search per point
    #[arg(long, default_value_t = 50, hide_short_help = true)]
    nprobe: usize,
    /// Neighbours per point; 0 turns their pull off
    #[arg(short, long, default_value_t = 100)]
    k: usize,
    /// Nearest centers per point; 0 turns their pull off
    #[arg(long, default_value_t = 5, hide_short_help = true)]
    center_number: usize,
    /// 1 searches product-quantised rows
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u8).range(0..=1), hide_short_help = true)]
    ivfpq: u8,
    /// The bytes of a row's code
    #[arg(long = "subQuantizers", default_value_t = 16, hide_short_help = true)]
    sub_quantizers: usize,
    /// The bits of each that are used
    #[arg(long = "bitsPerCode", default_value_t = 8, hide_short_help = true)]
    bits_per_code: usize,
    /// Over neighbours and centers together; 0 means k. Default: 50, or k if that is less
    #[arg(short, long)]
    perplexity: Option<f64>,
    /// Among the centers; 0 means the perplexity + 10. Default: 70, or what the centers allow
    #[arg(long, hide_short_help = true)]
    center_perplexity: Option<f64>,
    /// The anchors' standard deviation
    #[arg(long, default_value_t = 10.0, hide_short_help = true)]
    scale: f64,
    /// Start from noise of that scale, and not from the anchors
    #[arg(long, hide_short_help = true)]
    no_pre_projection: bool,
    /// Steps of gradient descent
    #[arg(long, default_value_t = 2000)]
    vis_iter: usize,
    /// The size of the step
    #[arg(long, default_value_t = 0.05, hide_short_help = true)]
    lr: f64,
    /// The factor on attraction in the early iterations
    #[arg(long, default_value_t = 20.0, hide_short_help = true)]
    early_pull_rate: f64,
    /// How many iterations are early
    #[arg(long, default_value_t = 1000, hide_short_help = true)]
    early_pull_iter: usize,
    /// In how many last iterations the neighbours pull twice as hard
    #[arg(long, default_value_t = 0, hide_short_help = true)]
    late_pull_iter: usize,
    /// Random points that repel each point; 0 turns repulsion off
    #[arg(short, long, default_value_t = 100, hide_short_help = true)]
    n_negative: usize,
    /// Extra repulsion between neighbours
    #[arg(long, default_value_t = 0.0, hide_short_help = true)]
    knn_negative_rate: f64,
    /// For how many iterations the centers pull; 0 means all
    #[arg(long, default_value_t = 500, hide_short_help = true)]
    center_pull_iter: usize,
    /// How hard the centers pull
    #[arg(long, default_value_t = 1.0, hide_short_help = true)]
    center_grad_coeff: f64,
    /// Descend by shuffled mini-batches
    #[arg(long, hide_short_help = true)]
    sgd: bool,
    /// Also write the map every so many iterations
    #[arg(long, default_value_t = 0, hide_short_help = true)]
    save_interval: usize,
    /// With each of those, write the attraction and the repulsion
    #[arg(long, hide_short_help = true)]
    debug_grad: bool,
    /// Print the graph's recall against exact search
    #[arg(long, hide_short_help = true)]
    evalue_graph: bool,
    /// Keep the stages' results in a store beside the data file, and reuse them
    #[arg(long, hide_short_help = true)]
    use_cache: bool,
    /// Another name for --use_cache
    #[arg(long, hide_short_help = true)]
    save_cache: bool,
}

impl Atsne {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let settings = self.settings();
        let translated = Overrides::new(settings.iter().map(|(key, value)| (*key, value.as_str())))?;
        let applies = |key: &str| !["evaluate.", "place.", "output."].iter().any(|other| key.starts_with(other));
        let spec = translated.overridden_by(&qvis.overrides).spec("atsne", applies)?;
        let store =
            if self.use_cache || self.save_cache { Some(qvis.store(Some(&self.datafile))) } else { qvis.named_store() };
        let wanted = AtsneOutputs {
            save_path: &self.save_path,
            has_anchors: !self.no_pre_projection,
            measures_recall: self.evalue_graph,
        };
        let report = commands::atsne(&qvis.engine, &self.datafile, spec, store.as_ref(), &wanted)?;
        summary::show(qvis, &report, store.as_ref())
    }

    /// Returns the keys of a pipeline file that these flags stand for, with their values.
    fn settings(&self) -> Vec<(&'static str, String)> {
        // With `-k 0` a graph is still built, and `layout.neighbor_pull` turns its attraction off.
        let k = if self.k > 0 { self.k } else { 100 };
        let perplexity = match self.perplexity {
            None => k.min(50) as f64,
            Some(0.0) => k as f64,
            Some(given) => given,
        };
        let other_centers = self.clusters.saturating_sub(1).clamp(1, 4096);
        let center_perplexity = match self.center_perplexity {
            None => (0.75 * other_centers as f64).clamp(1.0, 70.0),
            Some(0.0) => perplexity + 10.0,
            Some(given) => given,
        };
        let is_projected = !self.no_pre_projection;
        let mut settings = Vec::new();
        let mut set = |key, value: &dyn ToString| settings.push((key, value.to_string()));
        set("seed", &self.seed);
        if let Some(file) = &self.labelfile {
            set("input.labels", file);
        }
        set("quantize.centers", &self.clusters);
        set("graph.k", &k);
        set("graph.probes", &self.nprobe.min(self.clusters));
        set("graph.nearest_centers", &self.center_number.max(1));
        if self.ivfpq == 1 {
            set("graph.index", &"ivf_pq");
            set("quantize.code_bytes", &self.sub_quantizers);
            set("quantize.code_bits", &self.bits_per_code);
        }
        set("weights.perplexity", &perplexity);
        set("weights.joint", &true);
        set("weights.reverse_edges", &false);

        set("project.perplexity", &center_perplexity);
        set("project.k", &other_centers);
        set("project.start_from", &"noise");
        set("project.optimizer", &"gains");
        set("project.step", &self.lr);
        set("project.iterations", &if is_projected { self.vis_iter } else { 0 });
        set("project.scale", &self.scale);

        set("layout.dimensions", &self.outdim);
        set("layout.start_from", &if is_projected { "nearest_anchor" } else { "noise" });
        set("layout.start_noise", &if is_projected { 0.05 } else { self.scale });
        set("layout.optimizer", &if self.sgd { "sgd" } else { "gains" });
        set("layout.step", &self.lr);
        set("layout.iterations", &self.vis_iter);
        if self.early_pull_iter > 0 {
            set("layout.early_exaggeration", &self.early_pull_rate);
        }
        set("layout.early_iterations", &self.early_pull_iter);
        set("layout.fade_iterations", &0);
        set("layout.late_iterations", &self.late_pull_iter);
        set("layout.repulsion", &if self.n_negative > 0 { "sampled" } else { "off" });
        if self.n_negative > 0 {
            set("layout.negatives", &self.n_negative);
        }
        set("layout.neighbor_repulsion", &if self.k > 0 { self.knn_negative_rate } else { 0.0 });
        set("layout.neighbor_pull", &self.k.min(1));
        set("layout.anchor_carry", &0);
        if self.center_number > 0 && self.center_grad_coeff != 0.0 {
            set("layout.center_pull", &self.center_grad_coeff);
            set("layout.center_pull_iterations", &self.center_pull_iter);
            set("layout.center_perplexity", &center_perplexity);
        }
        set("layout.snapshot_every", &self.save_interval);
        set("layout.snapshot_forces", &(self.debug_grad && self.save_interval > 0));
        settings
    }
}
