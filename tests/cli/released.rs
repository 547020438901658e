//! Everything that each release wrote can still be used. tests/data/released/make wrote the files.

use std::{fs, process::Command};

use arrow_array::{cast::AsArray, types::Float32Type};

use crate::common::{Dir, assert_has, on_each_device, repository};

on_each_device!(loose_artifacts_feed_later_stages, new_rows_are_placed_on_an_old_map);

/// Runs `test` on a copy of each release's folder.
fn for_each_release(template: &Dir, test: impl Fn(&Dir)) {
    let entries = fs::read_dir(repository("tests/data/released")).unwrap().map(|entry| entry.unwrap().path());
    let releases = Vec::from_iter(entries.filter(|path| path.is_dir()));
    assert!(!releases.is_empty());
    for release in releases {
        let mut dir = Dir::new();
        dir.device = template.device;
        assert!(Command::new("cp").arg("-RP").arg(release.join(".")).arg(dir.path("")).status().unwrap().success());
        test(&dir);
    }
}

fn points(dir: &Dir, name: &str) -> Vec<[f32; 2]> {
    let table = dir.parquet(name);
    let [x, y] = ["x", "y"].map(|axis| table[axis].as_primitive::<Float32Type>().values().to_vec());
    x.into_iter().zip(y).map(|(x, y)| [x, y]).collect()
}

/// Asserts that the nearest other point of the `map` is in the same cluster as each point. Row `i` is in cluster `i %
/// 3`.
#[track_caller]
fn assert_among_their_clusters(points: &[[f32; 2]], map: &[[f32; 2]]) {
    for (row, &[x, y]) in points.iter().enumerate() {
        let distance = |other: &usize| (map[*other][0] - x).hypot(map[*other][1] - y);
        let others = (0..map.len()).filter(|other| distance(other) > 0.0);
        assert_eq!(others.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap() % 3, row % 3);
    }
}

#[test]
fn every_artifact_is_inspected() {
    for_each_release(&Dir::new(), |dir| {
        for (file, kind, rows) in [
            ("results/preparation.arrow", "preparation", 8),
            ("loose/centers.arrow", "centers", 38),
            ("loose/shard-2.arrow", "graph", 75),
            ("loose/graph.arrow", "graph", 150),
            ("loose/weights.arrow", "weights", 150),
            ("loose/anchors.parquet", "anchors", 38),
            ("loose/layout.parquet", "map", 150),
        ] {
            let found = dir.json(&format!("inspect {file}"));
            assert_eq!((&found["kind"], &found["rows"]), (&kind.into(), &rows.into()), "{file}");
            assert_eq!(found["hash"], blake3::hash(&dir.read(file)).to_hex().as_str());
        }
        assert_eq!(dir.json("inspect loose/centers.arrow")["statistics"]["codebook"]["words"], 16);
        assert_eq!(dir.json("inspect loose/layout.parquet")["statistics"]["snapshots"], 3);
        let graph = blake3::hash(&dir.read("results/graph.arrow")).to_hex();
        assert_eq!(dir.json(&format!("inspect {} --store store", &graph[..12]))["kind"], "graph");
    });
}

#[test]
fn a_store_is_sound_and_serves_its_pipeline() {
    for_each_release(&Dir::new(), |dir| {
        let objects = dir.files("store/v1/objects");
        assert_has(&dir.ok("verify --store store"), &["checked 18 files", "0 damaged"]);
        dir.ok("gc --store store");
        assert_eq!((dir.files("store/v1/objects"), dir.files("store/v1/checkpoints").len()), (objects, 1));

        // Only a stage whose algorithm has changed since may run again.
        let status = dir.json("status --store store");
        let first_due = status["stages"].as_array().unwrap().iter().find(|stage| stage["would_run"] == true).unwrap();
        assert!(first_due["stage"] == "export" || first_due["reason"].as_str().unwrap().contains("algorithm version"));
        dir.ok("run --store store");
        let map = points(dir, "results/map.parquet");
        assert_among_their_clusters(&map, &map);
    });
}

#[test]
fn a_pipelines_map_serves_until_the_pipeline_runs_again() {
    for_each_release(&Dir::new(), |dir| {
        let (pipeline, map) = ("--pipeline pipeline.toml --store store", points(dir, "results/map.parquet"));
        dir.ok(&format!("export {pipeline} -o exported.parquet"));
        assert_eq!(points(dir, "exported.parquet"), map);
        dir.ok(&format!("place new.csv {pipeline} -o placed.parquet"));
        assert_among_their_clusters(&points(dir, "placed.parquet"), &map);
        assert_eq!(dir.json(&format!("evaluate {pipeline}"))["acc10"], 1.0);

        let rows = dir.text("rows.csv");
        dir.write("rows.csv", rows.trim_end().rsplit_once('\n').unwrap().0);
        dir.run(&format!("place new.csv {pipeline} -o placed.parquet")).fails(2, &["do not belong together"]);
    });
}

#[test]
fn a_checkpoint_of_an_earlier_algorithm_is_not_resumed() {
    for_each_release(&Dir::new(), |dir| {
        for command in [
            "run --store store --until layout --set layout.iterations=20000 --set layout.snapshot_every=10000",
            "layout loose/weights.arrow --anchors loose/anchors.parquet --iterations 20000 -o loose/long.parquet",
        ] {
            assert!(!dir.run(command).ok().stderr.contains("resuming"));
        }
        for map in ["results/layout.parquet", "loose/long.parquet"].map(|name| points(dir, name)) {
            assert_among_their_clusters(&map, &map);
        }
    });
}

#[test]
fn a_map_is_exported_whole() {
    for_each_release(&Dir::new(), |dir| {
        dir.ok("export loose/layout.parquet --input rows.csv --labels kind -o map.parquet");
        assert_eq!(dir.parquet("map.parquet").columns(), dir.parquet("results/map.parquet").columns());
        dir.ok("export loose/layout.parquet --snapshots -o snapshots.parquet");
        assert_eq!(dir.parquet("snapshots.parquet").columns(), dir.parquet("results/snapshots.parquet").columns());
        dir.ok("export loose/layout.parquet --graph loose/graph.arrow -o atlas.parquet");
        assert_eq!(dir.parquet("atlas.parquet")["neighbors"].len(), 150);
        assert_eq!(dir.ok("export loose/layout.parquet --anchors loose/anchors.parquet").lines().count(), 1 + 38);
    });
}

fn loose_artifacts_feed_later_stages(template: Dir) {
    for_each_release(&template, |dir| {
        dir.ok("graph --merge loose/shard-2.arrow loose/shard-1.arrow -o merged.arrow");
        assert_eq!(dir.read("merged.arrow"), dir.read("loose/graph.arrow"));
        let graph = dir.json("graph rows.csv --centers loose/centers.arrow --index ivf_pq --k 10 -o graph.arrow");
        assert!(graph["stages"][0]["recall"].as_f64().unwrap() > 0.9);
        dir.ok("weights loose/graph.arrow -o weights.arrow");
        dir.ok("project loose/centers.arrow -o anchors.parquet");
        for (weights, anchors) in [("loose/", ""), ("", "loose/")] {
            dir.ok(&format!("layout {weights}weights.arrow --anchors {anchors}anchors.parquet -o map.parquet"));
            let map = points(dir, "map.parquet");
            assert_among_their_clusters(&map, &map);
        }
    });
}

fn new_rows_are_placed_on_an_old_map(template: Dir) {
    for_each_release(&template, |dir| {
        for map in ["loose/layout.parquet", "results/map.parquet"] {
            dir.ok(&format!("place new.csv --input rows.csv --centers loose/centers.arrow --map {map}"));
            assert_among_their_clusters(&points(dir, "placed.parquet"), &points(dir, map));
        }
        let scores = dir.json("evaluate loose/layout.parquet --input rows.csv --labels kind --graph loose/graph.arrow");
        assert_eq!((&scores["metric"], &scores["acc10"]), (&"cosine".into(), &1.0.into()));
    });
}
