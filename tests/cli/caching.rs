//! A run computes only what has changed.

use std::{
    fs::{self, File},
    time::SystemTime,
};

use crate::common::*;

const NOTHING: [&str; 0] = [];

on_each_device!(a_setting_reruns_only_the_stages_after_it);

fn a_setting_reruns_only_the_stages_after_it(dir: Dir) {
    let dir = dir.with_pipeline();
    assert_eq!(dir.ran("run"), STAGES);
    let first = dir.read("out/pipeline/map.parquet");
    assert_eq!(dir.ran("run"), NOTHING);
    assert_eq!(dir.ran("run --set layout.iterations=21"), ["layout"]);
    assert!(dir.read("out/pipeline/map.parquet") != first);
    assert_eq!(dir.ran("run --set project.scale=2"), ["project", "layout"]);
    assert_eq!(dir.ran("run --set weights.perplexity=10"), ["graph", "weights", "layout"]);
    // The first settings are still cached, and what one device made serves another.
    assert_eq!(dir.ran("run --device cpu"), NOTHING);
    assert!(dir.read("out/pipeline/map.parquet") == first);
}

#[test]
fn a_cached_run_opens_no_device_and_rewrites_nothing() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let modified = || {
        ["map.parquet", "manifest.json"]
            .map(|name| dir.path("out/pipeline").join(name).metadata().unwrap().modified().unwrap())
    };
    let before = modified();
    let run = dir.json("run --device cuda:99");
    assert!(run["device"].is_null() && run["seconds"]["input"] == 0.0 && run["seconds"]["load"] == 0.0, "{run}");
    assert_eq!(modified(), before);
}

#[test]
fn a_touched_or_moved_input_or_new_labels_rerun_nothing() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    File::open(dir.path("a.npy")).unwrap().set_modified(SystemTime::now()).unwrap();
    assert_eq!(dir.ran("run"), NOTHING);
    fs::rename(dir.path("a.npy"), dir.path("b.npy")).unwrap();
    assert_eq!(dir.ran("run --set input.path=b.npy"), NOTHING);
    for label in [1.0, 2.0] {
        dir.npy("labels.npy", &[label; 500], 1);
        let before = dir.read("out/pipeline/map.parquet");
        assert_eq!(dir.ran("run --set input.path=b.npy --set input.labels=labels.npy"), NOTHING);
        assert!(dir.read("out/pipeline/map.parquet") != before);
    }
}

#[test]
fn a_renamed_partition_reaches_the_result() {
    let dir = Dir::new().with_pipeline();
    dir.write("parts/year=2023/a.npy", dir.read("a.npy"));
    dir.blobs("parts/year=2024/a.npy", 100, 1);
    dir.ok("run --set input.path=parts");
    let before = dir.parquet("out/pipeline/map.parquet");
    fs::rename(dir.path("parts/year=2024"), dir.path("parts/year=2025")).unwrap();
    assert_eq!(dir.ran("run --set input.path=parts"), NOTHING);
    assert!(*dir.parquet("out/pipeline/map.parquet")["year"] != *before["year"]);
}

#[test]
fn a_moved_project_keeps_its_cache_and_links() {
    let dir = Dir::new();
    dir.blobs("here/a.npy", 200, 0);
    dir.write("here/p.toml", PIPELINE);
    dir.ok("run here/p.toml");
    fs::rename(dir.path("here"), dir.path("there")).unwrap();
    assert_eq!(dir.json("gc there/p.toml")["freed_bytes"], 0);
    assert!(dir.exists("there/out/p/graph.arrow"));
    dir.ok("status there/p.toml --check");
}

#[test]
fn an_edit_of_equal_size_and_time_is_noticed() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let modified = dir.path("a.npy").metadata().unwrap().modified().unwrap();
    dir.edit("a.npy", |bytes| bytes[1002] ^= 1);
    File::open(dir.path("a.npy")).unwrap().set_modified(modified).unwrap();
    assert_has(&dir.ok("status"), &["quantize: vectors changed"]);
    assert_eq!(dir.ran("run"), STAGES);
}

#[test]
fn a_lost_or_edited_result_is_written_again() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let right = dir.read("out/pipeline/map.parquet");
    dir.edit("out/pipeline/map.parquet", |bytes| bytes[100] ^= 1);
    assert_has(&dir.run("status --check").fails(1, &[]).stdout, &["map.parquet was changed"]);
    assert_eq!(dir.ran("run"), NOTHING);
    assert!(dir.read("out/pipeline/map.parquet") == right);
    dir.remove("out");
    assert_eq!(dir.ran("run"), NOTHING);
    assert!(dir.read("out/pipeline/map.parquet") == right && dir.exists("out/pipeline/weights.arrow"));
}

#[test]
fn until_stops_early_and_force_reruns_one_stage() {
    let dir = Dir::new().with_pipeline();
    assert_eq!(dir.ran("run --until graph"), ["quantize", "graph"]);
    assert!(dir.exists("out/pipeline/graph.arrow") && !dir.exists("out/pipeline/map.parquet"));
    assert_eq!(dir.ran("run"), ["weights", "project", "layout"]);
    assert_eq!(dir.ran("run --force graph --force project"), ["graph", "project"]);
    dir.refuses("run --until graph --force layout", &["layout is forced"]);
    // Links to artifacts that descend from an earlier graph are removed, so the folder's links always belong together.
    dir.ok("run --until graph --set graph.k=9");
    assert!(!dir.exists("out/pipeline/weights.arrow") && dir.exists("out/pipeline/anchors.parquet"));
}

#[test]
fn a_result_stands_without_its_ancestors() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    for name in ["centers.arrow", "graph.arrow", "weights.arrow"] {
        dir.remove(dir.path("out/pipeline").join(name).canonicalize().unwrap());
    }
    assert_eq!(dir.ran("run"), NOTHING);
    assert_eq!(dir.ran("run --set layout.iterations=5"), ["quantize", "graph", "weights", "layout"]);
}

#[test]
fn an_ancestor_remade_on_another_device_is_not_mixed_with_the_old_descendants() {
    let Some(dir) = Dir::on_gpu("caching::remade_ancestor").map(Dir::with_pipeline) else { return };
    dir.ok("run");
    dir.edit("out/pipeline/centers.arrow", |bytes| bytes[2000] ^= 1);
    dir.ok("run --device cpu --set project.scale=2 --set weights.center_perplexity=2");
    let layout = "layout out/pipeline/weights.arrow --anchors out/pipeline/anchors.parquet";
    dir.ok(&format!("{layout} -o m.parquet --iterations 20 --device cpu"));
    assert!(dir.read("m.parquet") == dir.read("out/pipeline/layout.parquet"));
}

#[test]
fn variants_share_what_they_have_in_common() {
    let dir = Dir::new().with_pipeline();
    let variants = "[variants.long]\nlayout.iterations = 30\n[variants.near]\ngraph.k = 9\noutput.dir = 'elsewhere'\n";
    dir.write("pipeline.toml", format!("{PIPELINE}{variants}"));
    assert_eq!(dir.ran("run")[5..], ["long/layout", "near/graph", "near/weights", "near/layout"]);
    let maps =
        ["out/pipeline", "out/pipeline/long", "elsewhere"].map(|folder| dir.read(format!("{folder}/map.parquet")));
    assert!(maps[0] != maps[1] && maps[0] != maps[2]);
    dir.ok("run --set layout.iterations=30 --set output.dir=plain --variant long");
    assert!(dir.read("plain/long/map.parquet") == maps[1] && !dir.exists("plain/map.parquet"));
    assert_eq!(dir.ran("run --force graph"), ["graph", "near/graph"]);
    dir.refuses("run --variant lang", &["long, near"]);
}

#[test]
fn the_store_may_be_named() {
    let dir = Dir::new().with_pipeline();
    Outcome::of(dir.command("run").env("QVIS_STORE", "shared")).ok();
    assert!(!dir.exists(".qvis"));
    Outcome::of(dir.command("run --until quantize").env("QVIS_STORE", "")).ok();
    assert!(dir.exists(".qvis"));
    assert_eq!(dir.ran("embed a.npy -o m.parquet --store shared --iterations 20 --set project.iterations=20"), NOTHING);
    assert!(dir.read("m.parquet") == dir.read("out/pipeline/map.parquet"));
}
