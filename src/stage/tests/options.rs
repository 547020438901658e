//! What each setting of `project` and `layout` does to a map.

use serde_json::{Value, json};

use super::{
    maps::{distance_correlation, kept_neighbors},
    *,
};

on_each_device!(
    no_layout_setting_is_ignored,
    no_project_setting_is_ignored,
    every_optimizer_and_repulsion_finds_the_clusters,
    exaggeration_and_the_center_pull_tighten_clusters,
    starts_are_where_they_say,
    snapshots_show_the_descent_without_changing_it,
);

/// Six clusters, through the first four stages.
struct Scene<'a> {
    context: &'a Context<'a>,
    data: Matrix<f32>,
    weights: Weights,
    anchors: Anchors,
}

impl<'a> Scene<'a> {
    fn new(context: &'a Context) -> Self {
        let data = blobs(600, 6, 6, 4.0);
        let job = Job::new(&data, |settings| settings.quantize.centers = Some(24));
        Self { context, weights: job.weights(context), anchors: job.anchors(context), data }
    }

    fn map_from(&self, start: Option<&Matrix<f32>>, settings: Value) -> Result<Map> {
        layout(self.context, &self.weights, &self.anchors, start, &serde_json::from_value(settings).unwrap())
    }

    fn map(&self, settings: Value) -> Matrix<f32> {
        self.map_from(None, settings).unwrap().positions
    }
}

/// Sets each key in turn, on top of those before it, and requires a new result each time. Every key must be tried.
fn each_matters(table: &str, changes: Value, elsewhere: &[&str], result: impl Fn(Value) -> Matrix<f32>) {
    let form = Settings::form();
    let keys = form.child(table).unwrap().keys().iter().map(|key| key.name.as_str());
    let mut untried = keys.filter(|key| changes.get(key).is_none() && !elsewhere.contains(key));
    assert_eq!(untried.next(), None);
    let (mut settings, mut before) = (json!({}), result(json!({})));
    for (key, value) in changes.as_object().unwrap() {
        settings[key] = value.clone();
        let after = result(settings.clone());
        assert!(
            after.width() != before.width() || distance(after.values(), before.values()) > 1e-3,
            "{key} changed nothing"
        );
        before = after;
    }
}

fn no_layout_setting_is_ignored(context: &Context) {
    let changes = json!({
        "iterations": 30, "fade_iterations": 2, "early_exaggeration": 6, "exaggeration": 2, "tail": 0.7, "step": 0.5, "momentum": 0.6,
        "early_momentum": 0.3, "anchor_carry": 0.1, "start_from": "principal", "start_noise": 0.5, "early_iterations": 9,
        "late_iterations": 4, "optimizer": "gains", "repulsion": "sampled", "negatives": 7,
        "neighbor_repulsion": 0.5, "neighbor_pull": 0.5, "center_pull": 1, "center_pull_iterations": 11, "center_perplexity": 2,
    });
    let scene = Scene::new(context);
    let elsewhere = ["dimensions", "separation", "snapshot_every", "snapshot_forces"];
    each_matters("layout", changes, &elsewhere, |settings| scene.map(settings));
    assert!(scene.map(json!({ "separation": 1.5 })) != scene.map(json!({})));
}

fn no_project_setting_is_ignored(context: &Context) {
    let changes = json!({
        "iterations": 30, "perplexity": 5, "k": 20, "scale": 0, "start_from": "noise", "step": 0.3, "optimizer": "gains", "dimensions": 3,
    });
    let centers = Job::new(&blobs(600, 6, 6, 4.0), |_| ()).centers(context);
    each_matters("project", changes, &[], |settings| {
        let settings = Settings { project: serde_json::from_value(settings).unwrap(), ..Settings::default() };
        make::<Anchors>(context, &settings, 600, operands(None, [centers.clone().into()])).unwrap().positions
    });
}

fn every_optimizer_and_repulsion_finds_the_clusters(context: &Context) {
    let scene = Scene::new(context);
    assert!(kept_neighbors(&scene.data, &scene.map(json!({ "start_from": "noise", "iterations": 0 }))) < 0.05);
    let cases = [
        (None, "field"),
        (Some("gains"), "field"),
        (Some("sgd"), "field"),
        (None, "sampled"),
        (Some("sgd"), "sampled"),
    ];
    for (optimizer, repulsion) in cases {
        let map = scene.map(json!({ "start_from": "noise", "optimizer": optimizer, "repulsion": repulsion }));
        let kept = kept_neighbors(&scene.data, &map);
        assert!(kept > 0.3, "{optimizer:?} with {repulsion} repulsion keeps {kept}");
    }
    let unstable = scene.map_from(None, json!({ "optimizer": "scaled", "repulsion": "sampled" }));
    assert!(unstable.unwrap_err().to_string().contains("choose gains or sgd"));
}

fn exaggeration_and_the_center_pull_tighten_clusters(context: &Context) {
    let scene = Scene::new(context);
    // Rows six apart are in one cluster, and consecutive rows are not.
    let looseness = |settings| {
        let map = scene.map(settings);
        let apart = |by: usize| (by..600).map(|row| distance(map.row(row), map.row(row - by))).sum::<f64>();
        apart(6) / apart(1)
    };
    let usual = looseness(json!({}));
    for settings in [
        json!({ "exaggeration": 3 }),
        json!({ "center_pull": 2 }),
        json!({ "late_iterations": 100 }),
        json!({ "repulsion": "off", "anchor_carry": 0 }),
    ] {
        assert!(looseness(settings.clone()) < 0.8 * usual, "{settings}");
    }
}

fn starts_are_where_they_say(context: &Context) {
    let scene = Scene::new(context);
    let still = |from: &str| json!({ "start_from": from, "start_noise": 0, "iterations": 0 });
    let nearest = scene.map(still("nearest_anchor"));
    assert!(
        (0..600).all(|row| nearest.row(row) == scene.anchors.positions.row(scene.weights.centers.row(row)[0] as usize))
    );
    assert!(distance_correlation(&scene.data, &scene.map(still("principal"))) > 0.85);
    assert!(scene.map(still("noise")).values().iter().all(|&value| value == 0.0));

    let given = blobs(600, 2, 1, 0.0);
    assert!(scene.map_from(Some(&given), json!({ "start_noise": 0, "iterations": 0 })).unwrap().positions == given);
    for (bad, cause) in [
        (blobs(599, 2, 1, 0.0), "599 rows"),
        (blobs(600, 3, 1, 0.0), "3 coordinates"),
        (blobs(600, 2, 1, 1e9), "row 0"),
    ] {
        assert!(scene.map_from(Some(&bad), json!({})).unwrap_err().to_string().contains(cause));
    }
}

fn snapshots_show_the_descent_without_changing_it(context: &Context) {
    let scene = Scene::new(context);
    // Without momentum, carry or gains, a step is the rate times the sum of the forces.
    let plain = json!({ "iterations": 7, "optimizer": "gains", "early_momentum": 0, "step": 0.1, "anchor_carry": 0 });
    let with = |every, forces| {
        let mut settings = plain.clone();
        (settings["snapshot_every"], settings["snapshot_forces"]) = (json!(every), json!(forces));
        scene.map_from(None, settings).unwrap()
    };
    let (sparse, full) = (with(3, false), with(1, true));
    assert_eq!(sparse.snapshots.iter().map(|snapshot| snapshot.iteration).collect::<Vec<_>>(), [0, 3, 6, 7]);
    assert!(sparse.snapshots[1].forces.is_none() && sparse.snapshots[1].positions == full.snapshots[3].positions);
    assert!(full.positions == scene.map(plain.clone()) && full.positions == sparse.snapshots[3].positions);

    let (start, [attraction, repulsion]) =
        (full.snapshots[0].positions.values(), full.snapshots[0].forces.clone().unwrap());
    // The first step's gain is 0.81.
    let moved: Vec<f32> =
        (0..1200).map(|at| start[at] + 0.081 * (attraction.values()[at] + repulsion.values()[at])).collect();
    assert!(distance(&moved, full.snapshots[1].positions.values()) < 1e-3 && distance(&moved, start) > 0.1);
}
