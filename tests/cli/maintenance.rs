//! `verify` and `gc`.

use std::{
    fs::File,
    time::{Duration, SystemTime},
};

use crate::common::*;

fn count_objects(dir: &Dir) -> usize {
    dir.files(".qvis/v1/objects").len()
}

#[test]
fn verify_finds_and_removes_damage() {
    let dir = Dir::new().with_pipeline();
    dir.refuses("verify", &["no store"]);
    dir.ok("run");
    assert_has(&dir.ok("verify"), &["0 damaged"]);
    dir.edit("out/pipeline/graph.arrow", |bytes| bytes[9000] ^= 1);
    dir.edit(&dir.files(".qvis/v1/recipes")[0], |bytes| bytes[200] ^= 1);
    assert_has(&dir.run("verify").fails(1, &["--repair"]).stdout, &["2 damaged"]);
    dir.refuses("inspect pipeline.toml graph", &[]);
    assert_eq!(dir.json("verify --repair")["damaged"].as_array().unwrap().len(), 2);
    dir.ok("verify");
}

#[test]
fn gc_keeps_the_latest_run_and_files_that_are_not_its_own() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run --set graph.k=9");
    let bytes = dir.json("run")["store"]["bytes"].as_u64().unwrap();
    let foreign = ["notes.txt", "v1/objects/notes.txt", "v1/tmp/notes.tmp", "v1/leases/mine", "v1/recipes/sub/0123"];
    foreign.iter().for_each(|name| dir.write(format!(".qvis/{name}"), "mine"));

    let before = dir.files("");
    let dry_run = dir.json("gc --dry-run");
    assert_eq!(dir.files(""), before);
    assert_eq!(dir.json("gc"), dry_run);
    assert_eq!(dry_run["removed"].as_array().unwrap().len(), 3);
    assert_eq!(dry_run["freed_bytes"].as_u64().unwrap() + dry_run["kept_bytes"].as_u64().unwrap(), bytes);
    assert_eq!(dir.ran("run --set layout.iterations=5"), ["layout"]);

    dir.remove("pipeline.toml");
    assert_eq!(dir.json("gc")["kept_bytes"], 0);
    assert!(foreign.iter().all(|name| dir.exists(format!(".qvis/{name}"))) && dir.exists("out/pipeline/map.parquet"));
    assert_eq!(dir.files(".qvis").len(), foreign.len() + ["lock", ".gitignore", "CACHEDIR.TAG"].len());
}

#[test]
fn gc_by_age_and_by_size_takes_the_least_recently_used() {
    let dir = Dir::new().with_pipeline();
    // This returns how many stages had to run, which is 0 if that layout is still cached.
    let layout = |iterations: usize| dir.ran(&format!("run --set layout.iterations={iterations}")).len();
    assert_eq!([1, 2, 3].map(layout), [5, 1, 1]);
    for record in dir.files(".qvis/v1/recipes") {
        File::open(dir.path(record))
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(10 * 86_400))
            .unwrap();
    }
    assert_eq!([2, 3, 4].map(layout), [0, 0, 1]);
    dir.ok("gc --older-than 11d");
    assert_eq!(count_objects(&dir), 8);
    let kept = dir.json("gc --older-than 9d")["kept_bytes"].as_u64().unwrap();
    assert_eq!(count_objects(&dir), 7);
    dir.ok(&format!("gc --max-size {}", kept - 1));
    assert_eq!([3, 4, 2, 1].map(layout), [0, 0, 1, 1]);
    assert_has(&dir.ok("gc --max-size 0"), &["all of it in use"]);
    assert_eq!(count_objects(&dir), 5);
}

#[test]
fn gc_keeps_a_variant_for_as_long_as_the_pipeline_may_have_it() {
    let dir = Dir::new().with_pipeline();
    dir.write("pipeline.toml", format!("{PIPELINE}[variants.long]\nlayout.iterations = 30\n"));
    dir.ok("run");
    for (text, kept) in [(dir.text("pipeline.toml"), 6), ("[half edited".into(), 6), (PIPELINE.into(), 5)] {
        dir.write("pipeline.toml", text);
        dir.ok("gc");
        assert_eq!(count_objects(&dir), kept);
    }
}

#[test]
fn gc_keeps_what_a_running_or_interrupted_job_needs() {
    let dir = Dir::new().with_pipeline();
    let mut job = dir.spawn("run --set layout.iterations=1000000 --checkpoint-every 10ms");
    job.wait_until(|| !dir.files(".qvis/v1/checkpoints").is_empty() && count_objects(&dir) == 4);
    assert_eq!(dir.json("gc --older-than 0s")["freed_bytes"], 0);
    drop(job);
    dir.ok("gc");
    let mut job = dir.spawn("run --set layout.iterations=1000000");
    job.wait_for_line("layout: resuming");
    drop(job);
    dir.ok("gc --older-than 0s");
    assert_eq!((count_objects(&dir), dir.leftovers()), (0, vec![]));
}
