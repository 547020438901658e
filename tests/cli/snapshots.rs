//! Snapshots reach the user from a run, from the cache, and from files.

use arrow_array::{cast::AsArray, types::UInt32Type};

use crate::common::*;

on_each_device!(snapshots_are_a_long_table_that_ends_with_the_map);

fn snapshots_are_a_long_table_that_ends_with_the_map(dir: Dir) {
    let dir = dir.with_pipeline();
    let run = "run --set layout.snapshot_every=8 --set layout.snapshot_forces=true --set layout.dimensions=3";
    dir.ok(run);
    let (map, snapshots) = (dir.parquet("out/pipeline/map.parquet"), dir.parquet("out/pipeline/snapshots.parquet"));
    let names = Vec::from_iter(snapshots.schema_ref().fields().iter().map(|field| field.name().as_str())).join(" ");
    assert_eq!(names, "iteration row x y z attraction_x attraction_y attraction_z repulsion_x repulsion_y repulsion_z");
    let [iterations, rows] = ["iteration", "row"].map(|name| snapshots[name].as_primitive::<UInt32Type>().values());
    assert!(iterations.iter().copied().eq([0, 8, 16, 20].into_iter().flat_map(|iteration| [iteration; 500])));
    assert!(rows.iter().copied().eq((0..2000).map(|row| row % 500)));
    assert_eq!(map.num_columns(), 4);
    for axis in ["x", "y", "z"] {
        assert!(*snapshots[axis].slice(1500, 500) == *map[axis] && *snapshots[axis].slice(0, 500) != *map[axis]);
    }

    let bytes = dir.read("out/pipeline/snapshots.parquet");
    dir.remove("out");
    assert!(dir.ran(run).is_empty() && dir.read("out/pipeline/snapshots.parquet") == bytes);
    dir.ok("export out/pipeline/layout.parquet --snapshots -o s.parquet");
    let flags = "--snapshot-every 8 --snapshot-forces --dimensions 3 --iterations 20 --set project.iterations=20";
    dir.ok(&format!("embed a.npy -o m.csv {flags}"));
    assert!(dir.read("s.parquet") == bytes && dir.read("m.snapshots.parquet") == bytes);
    assert_eq!(dir.json("inspect out/pipeline/layout.parquet")["statistics"]["snapshots"], 4);
}

#[test]
fn a_map_without_snapshots_has_none_to_give() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    assert!(!dir.exists("out/pipeline/snapshots.parquet"));
    dir.refuses("export out/pipeline/layout.parquet --snapshots -o s.parquet", &["layout.snapshot_every"]);
}

#[test]
fn results_that_are_turned_off_go_unless_the_user_has_made_them_their_own() {
    let dir = Dir::new().with_pipeline();
    let optional =
        ["snapshots.parquet", "map.png", "map.html", "scores.json"].map(|name| format!("out/pipeline/{name}"));
    let present = || optional.each_ref().map(|name| dir.exists(name));
    let all = "run --set layout.snapshot_every=8 --set output.scores=true";
    let none = "run --set output.pictures=false";
    dir.ok(all);
    dir.ok(&format!("{none} --until graph"));
    assert_eq!(present(), [true; 4]);
    dir.ok(none);
    assert_eq!(present(), [false; 4]);

    dir.ok(all);
    optional.iter().for_each(|name| dir.edit(name, |bytes| bytes.push(b' ')));
    dir.ok(none);
    assert_eq!(present(), [true; 4]);

    // `embed` removes its earlier snapshots too.
    let embed = "embed a.npy -o m.csv --store .qvis --iterations 20 --set project.iterations=20";
    dir.ok(&format!("{embed} --snapshot-every 8"));
    assert!(dir.exists("m.snapshots.parquet"));
    dir.ok(embed);
    assert!(!dir.exists("m.snapshots.parquet"));
}
