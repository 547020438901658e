//! Neighbours and starting coordinates that the user brings.

use crate::common::{Dir, PIPELINE, on_each_device};

on_each_device!(given_neighbors_are_keyed_by_content, the_layout_starts_from_a_file);

/// Writes a kNN graph as `name` and `distances.npy`. Each row lists itself, and then the `others` rows that follow it
/// at distances 1, 2 and so on.
fn write_graph(dir: &Dir, name: &str, others: usize) {
    let entries = || (0..500).flat_map(|row| (0..=others).map(move |rank| (row, rank)));
    dir.npy(name, &Vec::from_iter(entries().map(|(row, rank)| ((row + rank) % 500) as f32)), others + 1);
    dir.npy("distances.npy", &Vec::from_iter(entries().map(|(_, rank)| rank as f32)), others + 1);
}

fn given_neighbors_are_keyed_by_content(dir: Dir) {
    let dir = dir.with_pipeline();
    dir.ok("run");
    write_graph(&dir, "ids.npy", 9);
    dir.write("pipeline.toml", format!("{PIPELINE}[graph]\nneighbors = 'ids.npy'\ndistances = 'distances.npy'\n"));
    assert_eq!(dir.ran("run"), ["graph", "weights", "layout"]);
    let graph = dir.json("inspect out/pipeline/graph.arrow");
    assert!(
        graph["recipe"]["settings"]["k"] == 9 && graph["statistics"]["farthest_distances"]["min"] == 9.0,
        "{graph}"
    );

    let from_files = "graph a.npy --centers out/pipeline/centers.arrow";
    dir.ok(&format!("{from_files} --neighbors ids.npy --distances distances.npy -o graph.arrow"));
    assert!(dir.read("graph.arrow") == dir.read("out/pipeline/graph.arrow"));
    dir.ok(&format!("{from_files} --neighbors graph.arrow --k 4 -o fewer.arrow"));
    assert_eq!(dir.json("inspect fewer.arrow")["statistics"]["farthest_distances"]["max"], 4.0);

    write_graph(&dir, "moved.npy", 9);
    assert!(dir.ran("run --set graph.neighbors=moved.npy").is_empty());
    dir.edit("distances.npy", |bytes| *bytes.last_mut().unwrap() += 1);
    assert_eq!(dir.ran("run"), ["graph", "weights", "layout"]);

    dir.npy("few.npy", &[3.0, 4.0], 2);
    dir.refuses("run --set graph.k=10", &["graph.k is 10", "9 others"]);
    dir.refuses(&format!("{from_files} --neighbors few.npy -o g.arrow"), &["few.npy: it has 1 rows", "500"]);
    dir.refuses(&format!("{from_files} --neighbors ids.npy --distances a.npy -o g.arrow"), &["500 × 8", "500 × 10"]);
    dir.refuses(&format!("{from_files} --distances a.npy -o g.arrow"), &["graph.neighbors is not"]);
    dir.refuses(&format!("{from_files} --neighbors graph.arrow -o graph.arrow"), &["overwrite"]);
}

fn the_layout_starts_from_a_file(dir: Dir) {
    let dir = dir.with_pipeline();
    let still = "run --set layout.iterations=0 --set layout.start_noise=0 --set layout.start";
    dir.ok("run");
    for offset in [0.0, 1.0] {
        dir.npy("start.npy", &Vec::from_iter((0..1000).map(|at| at as f32 / 8.0 + offset)), 2);
        assert_eq!(dir.ran(&format!("{still}=start.npy")), ["layout"]);
        dir.ok("export out/pipeline/layout.parquet -o map.npy");
        assert!(dir.read("map.npy").ends_with(&dir.read("start.npy")[128..]));
    }
    dir.ok("embed a.npy --start out/pipeline/map.parquet --iterations 0 --start-noise 0 -o again.npy");
    assert!(dir.read("again.npy") == dir.read("map.npy"));
    dir.ok("init a.npy --start start.npy --iterations 0 -o sub/p.toml");
    dir.ok("run sub/p.toml");
    dir.npy("short.npy", &[0.0; 10], 2);
    dir.refuses("embed a.npy --start short.npy -o b.npy", &["500"]);
    dir.refuses("embed a.npy --start a.npy -o b.npy", &["a.npy: it is no map"]);
}
