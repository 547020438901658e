//! Pins the bytes of each stage's results, so that no change to them can pass without a new version of the stage.
//!
//! `golden.txt` has a hash for each instruction set, case and stage, under the versions of that stage and those before
//! it. After raising a version, run this test with `QVIS_RECORD=1` on each kind of device to record the new hashes.

use std::{collections::BTreeMap, fs, sync::Mutex};

use bytemuck::cast_slice;

use super::*;

on_each_device!(results_are_those_of_their_versions);

const RECORD: &str = "src/stage/tests/golden.txt";

fn results_are_those_of_their_versions(context: &Context) {
    let instructions = context.backend.instruction_set();
    let mut found = BTreeMap::new();
    for (case, job) in cases() {
        let mut versions = String::new();
        for (stage, hash) in hashes(context, &job) {
            versions += &format!(".{}", stage.stage().version);
            found.insert(format!("{instructions} {case} {}{versions}", stage.stage().name), hash);
        }
    }

    // The bodies for several devices run at once, and each may rewrite the file.
    static FILE: Mutex<()> = Mutex::new(());
    let _turn = FILE.lock();
    let text = fs::read_to_string(RECORD).unwrap();
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    let (pinned, others): (BTreeMap<_, _>, BTreeMap<_, _>) =
        lines.partition(|(key, _)| key.starts_with(&format!("{instructions} ")));
    for (key, hash) in &found {
        let is_changed = pinned.get(key.as_str()).is_some_and(|pinned| pinned != hash);
        assert!(!is_changed, "the result of `{key}` has changed: raise that stage's version");
    }
    if std::env::var_os("QVIS_RECORD").is_some() {
        let all = BTreeMap::from_iter(others.into_iter().chain(found.iter().map(|(key, hash)| (&**key, &**hash))));
        fs::write(RECORD, String::from_iter(all.iter().map(|(key, hash)| format!("{key} {hash}\n")))).unwrap();
    } else if pinned.is_empty() {
        writeln!(std::io::stderr(), "skipped, since no results are pinned for {instructions}").unwrap();
    } else {
        assert!(pinned.keys().eq(found.keys()), "a version has risen: record its results with QVIS_RECORD=1");
    }
}

/// Between them, the cases reach every kernel.
fn cases() -> [(&'static str, Job); 5] {
    let large = Job::new(&blobs(9000, 40, 12, 1.5), |settings| {
        settings.input.metric = Some(Metric::Cosine);
        settings.input.pca = Some(24);
        settings.graph.index = Some(Index::Ivf);
        settings.layout.iterations = Some(40);
    });
    let solid = Job::new(&blobs(17_000, 8, 6, 3.0), |settings| {
        settings.input.standardize = Some(true);
        settings.weights.more_perplexities = Some(vec![8.0]);
        settings.layout.dimensions = Some(3);
        settings.layout.tail = Some(1.5);
        settings.layout.iterations = Some(15);
    });
    let paper = Job::new(&blobs(1200, 200, 5, 1.0), |settings| {
        settings.graph.index = Some(Index::IvfPq);
        settings.weights.joint = Some(true);
        settings.project.start_from = Some(AnchorStart::Noise);
        settings.project.optimizer = Some(Optimizer::Gains);
        settings.layout.repulsion = Some(RepulsionMethod::Sampled);
        settings.layout.optimizer = Some(Optimizer::Sgd);
        settings.layout.neighbor_repulsion = Some(0.5);
        settings.layout.center_pull = Some(1.0);
        settings.layout.iterations = Some(20);
    });
    let refined = Job::new(&blobs(3000, 150, 3, 0.3), |settings| {
        (settings.graph.probes, settings.graph.rounds) = (Some(3), Some(1));
        settings.layout.iterations = Some(1);
    });
    [
        ("refined", refined),
        ("small", Job::new(&blobs(500, 10, 4, 3.0), |_| ())),
        ("large", large),
        ("3d", solid),
        ("paper", paper),
    ]
}

fn hashes(context: &Context, job: &Job) -> Vec<(Kind, String)> {
    let hash = |parts: &[&[u8]]| blake3::hash(&parts.concat()).to_hex()[..16].to_owned();
    let mut made = operands(Some(&job.vectors), []);
    for task in job.plan().tasks {
        let artifact = task.run(context, &mut made).unwrap();
        made.insert(artifact);
    }
    let (centers, graph, weights): (&Centers, &Graph, &Weights) = (made.get(), made.get(), made.get());
    let (anchors, map): (&Anchors, &Map) = (made.get(), made.get());

    // The last bits of these f64 values depend on the processor, whichever instructions the device is held to.
    let fitted = centers.space.preparation.iter().flat_map(|fit| [&fit.means, &fit.factors, &fit.loadings]).flatten();
    let fitted = Vec::from_iter(fitted.map(|&value| value as f32));
    let codewords = centers.codebook.as_ref().map_or(&[][..], |codebook| &codebook.codewords);
    let [vectors, distances, center_distances, center_weights] =
        [&centers.vectors, &graph.distances, &graph.center_distances, &weights.center_weights]
            .map(|matrix| cast_slice(matrix.values()));
    let [neighbors, nearest_centers] = [&graph.neighbors, &graph.centers].map(|matrix| cast_slice(matrix.values()));
    vec![
        (Kind::Preparation, hash(&[cast_slice(&fitted)])),
        (
            Kind::Centers,
            hash(&[vectors, cast_slice(&centers.shares), cast_slice(&centers.variances), cast_slice(codewords)]),
        ),
        (Kind::Graph, hash(&[neighbors, distances, nearest_centers, center_distances])),
        (Kind::Weights, hash(&[cast_slice(&weights.neighbors), cast_slice(&weights.weights), center_weights])),
        (Kind::Anchors, hash(&[cast_slice(anchors.positions.values())])),
        (Kind::Map, hash(&[cast_slice(map.positions.values())])),
    ]
}
