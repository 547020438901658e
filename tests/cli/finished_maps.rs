//! `evaluate` and `place`, and the scores that end a run.

use serde_json::Value;

use crate::common::{Dir, assert_has, on_each_device, uniform};

on_each_device!(a_run_scores_its_map_once, any_tools_map_is_scored, both_forms_of_place_agree);

const SCORED: &str = "run --set output.scores=true --set input.labels=labels.txt";

fn write_labels(dir: &Dir, classes: usize) {
    dir.write("labels.txt", String::from_iter((0..500).map(|row| format!("class{}\n", row % classes))));
}

fn a_run_scores_its_map_once(dir: Dir) {
    let dir = dir.with_pipeline();
    let scores = || serde_json::from_str::<Value>(&dir.text("out/pipeline/scores.json")).unwrap();
    write_labels(&dir, 5);
    assert_has(&dir.ok(SCORED), &["evaluate", "nn10 0.", "acc10 1", "scores.json"]);
    let first = scores();
    assert!(first["recall"] == 1.0 && first["sep"].as_f64() > Some(0.5), "{first}");
    assert_eq!(dir.json("evaluate --pipeline pipeline.toml --labels labels.txt"), first);

    // The same labels in a new file leave the scores cached, even after `gc`.
    write_labels(&dir, 5);
    dir.ok("gc");
    dir.remove("out/pipeline/scores.json");
    assert_has(&dir.ok(&SCORED.replace("run", "status")), &["cached     evaluate", "scores.json is missing"]);
    assert!(dir.ran(SCORED).is_empty() && scores() == first);
    dir.ok(&SCORED.replace("run", "status --check"));

    write_labels(&dir, 2);
    assert!(dir.ran(SCORED) == ["evaluate"] && scores()["acc10"].as_f64() < Some(0.7));
    assert!(dir.ran(&format!("{SCORED} --set evaluate.k=3")) == ["evaluate"] && scores()["nn3"].is_f64());
    assert!(dir.ran(SCORED).is_empty() && scores()["nn3"].is_null());
    assert_eq!(dir.ran(&format!("{SCORED} --set layout.iterations=5")), ["layout", "evaluate"]);
    assert!(!dir.ran("embed a.npy -o map.npy --iterations 5").contains(&"evaluate".into()));
}

fn any_tools_map_is_scored(dir: Dir) {
    let dir = dir.with_pipeline();
    dir.ok("layout --pipeline pipeline.toml --set input.metric=cosine -o map.parquet");
    let ours = dir.json("evaluate map.parquet --input a.npy -o scores.json");
    assert!(ours["metric"] == "cosine" && dir.text("scores.json").contains("trust10"));
    for name in ["theirs.npy", "theirs.csv", "theirs.parquet"] {
        dir.ok(&format!("export map.parquet -o {name}"));
        assert_eq!(dir.json(&format!("evaluate {name} --input a.npy --metric cosine")), ours, "{name}");
    }
    dir.write("named.csv", dir.text("theirs.csv").replacen("x,y", "umap_1,umap_2", 1));
    assert_eq!(dir.json("evaluate named.csv --axes umap_1,umap_2 --input a.npy --metric cosine"), ours);
    for other in ["--metric euclidean", "--pca 3"] {
        assert_ne!(dir.json(&format!("evaluate theirs.npy --input a.npy {other}"))["nn10"], ours["nn10"]);
    }

    dir.blobs("b.npy", 400, 1);
    dir.npy("nan.npy", &[f32::NAN; 1000], 2);
    dir.refuses("evaluate theirs.npy --input b.npy --other-vectors", &["500 rows", "400 vectors"]);
    dir.refuses("evaluate map.parquet --input b.npy", &["do not belong together"]);
    dir.refuses("evaluate a.npy --input a.npy", &["is no map", "--coordinates"]);
    dir.refuses("evaluate nan.npy --input a.npy", &["nan.npy", "NaN"]);
    dir.refuses("evaluate theirs.npy --input a.npy -o theirs.npy", &["overwrite"]);
    dir.refuses("evaluate theirs.npy --input a.npy --k 500", &["evaluate.k is 500"]);
}

fn both_forms_of_place_agree(dir: Dir) {
    let dir = dir.with_pipeline();
    dir.blobs("new.npy", 40, 1);
    dir.refuses("place new.npy --pipeline pipeline.toml", &["has no map", "qvis run"]);
    dir.ok("run");
    let before = dir.read("out/pipeline/map.parquet");
    dir.ok("place new.npy --pipeline pipeline.toml");
    assert!(dir.parquet("placed.parquet").num_rows() == 40 && dir.read("out/pipeline/map.parquet") == before);
    let files = "--input a.npy --centers out/pipeline/centers.arrow";
    for map in ["layout", "map"] {
        dir.ok(&format!("place new.npy {files} --map out/pipeline/{map}.parquet -o again.parquet"));
        assert!(dir.read("again.parquet") == dir.read("placed.parquet"), "{map}");
    }

    dir.npy("narrow.npy", &[1.0; 7], 7);
    dir.ok("quantize a.npy --seed 1 -o other.arrow");
    dir.refuses("place narrow.npy --pipeline pipeline.toml", &["7 values", "have 8"]);
    dir.refuses(
        "place new.npy --input a.npy --centers other.arrow --map out/pipeline/layout.parquet",
        &["not made from"],
    );
    dir.refuses("place new.npy --pipeline pipeline.toml -o a.npy", &["overwrite"]);
}

#[test]
fn new_columns_are_matched_by_name() {
    let dir = Dir::new();
    let table = |header: &str, order: [u64; 3]| {
        let row = |row| format!("{},r{row}\n", order.map(|column| uniform(column, row).to_string()).join(","));
        format!("{header},name\n{}", String::from_iter((0..200).map(row)))
    };
    dir.write("old.csv", table("a,b,c", [0, 1, 2]));
    dir.write("turned.csv", table("c,a,b", [2, 0, 1]));
    dir.write("other.csv", table("a,b,d", [0, 1, 2]));
    dir.write("pipeline.toml", "[input]\npath = 'old.csv'\n[layout]\niterations = 20\n");
    dir.ok("run");
    dir.ok("place turned.csv --pipeline pipeline.toml --k 1");
    assert_eq!(dir.parquet("placed.parquet").columns(), dir.parquet("out/pipeline/map.parquet").columns());
    dir.refuses("place other.csv --pipeline pipeline.toml", &["lacks", "`c`"]);
}
