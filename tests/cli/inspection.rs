//! `status`, `dag` and `inspect`.

use crate::common::*;

#[test]
fn status_says_what_would_run_and_why() {
    let dir = Dir::new().with_pipeline();
    assert_has(&dir.run("status --check").fails(1, &["not up to date"]).stdout, &["would run  quantize: never run"]);
    dir.ok("run --dry-run");
    assert_eq!(dir.files("").len(), 2);
    dir.ok("run");
    dir.ok("status --check");
    dir.write(
        "pipeline.toml",
        PIPELINE.replace("[layout]\niterations = 20", "[graph]\nnearest_centers = 4\n[layout]\niterations = 40"),
    );
    let status = dir.ok("status");
    assert_has(
        &status,
        &["cached     project", "graph: nearest_centers 5 → 4", "layout: iterations 20 → 40", "export: after layout"],
    );
    assert_eq!(dir.ok("run --dry-run"), status);
    assert_has(&dir.ok("run --dry-run --force project"), &["project: forced"]);

    let foreseen = dir.json("status");
    let due = foreseen["stages"].as_array().unwrap().iter().filter(|stage| stage["would_run"] == true);
    assert_eq!(
        Vec::from_iter(due.map(|stage| stage["stage"].as_str().unwrap())),
        ["graph", "weights", "layout", "export"]
    );
    assert_eq!(dir.ran("run"), ["graph", "weights", "layout"]);
    assert_eq!(dir.json("status")["up_to_date"], true);
}

#[test]
fn the_dag_draws_a_shared_stage_once() {
    let dir = Dir::new().with_pipeline();
    dir.write("pipeline.toml", format!("{PIPELINE}[variants.long]\nlayout.iterations = 30\n"));
    dir.ok("run --until graph");
    let dag = dir.json("dag");
    let names = Vec::from_iter(dag["nodes"].as_array().unwrap().iter().map(|node| node["name"].as_str().unwrap()));
    assert_eq!(names, ["input", "quantize", "graph", "weights", "project", "layout", "long/layout"]);
    assert_eq!(dag["nodes"][6]["inputs"], serde_json::json!(["project", "weights"]));
    assert_eq!((&dag["nodes"][2]["cached"], &dag["nodes"][3]["cached"]), (&true.into(), &false.into()));
    assert_has(&dir.ok("dag"), &["long/layout  ← project, weights  would run  iterations 20 → 30"]);
    assert_has(&dir.ok("dag --format dot"), &["n3 -> n6;", "label=\"long/layout\\niterations 20 → 30"]);
    assert_has(&dir.ok("dag --format mermaid"), &["n3 --> n6;", "n2[\"graph\"];"]);
    assert_has(&dir.ok("status"), &["long/weights: shared"]);
}

#[test]
fn inspect_takes_a_file_a_hash_or_a_stage() {
    let dir = Dir::new().with_pipeline();
    dir.refuses("inspect pipeline.toml graph", &["qvis run --until graph"]);
    let run = dir.json("run");
    let hash = run["stages"][2]["hash"].as_str().unwrap();
    assert_eq!(hash, blake3::hash(&dir.read("out/pipeline/weights.arrow")).to_string());
    for target in ["out/pipeline/weights.arrow", &hash[..8], "pipeline.toml weights"] {
        let found = dir.json(&format!("inspect {target}"));
        assert_eq!(
            (&found["hash"], &found["rows"], &found["recipe"]["settings"]["perplexity"]),
            (&hash.into(), &500.into(), &22.0.into())
        );
        assert_eq!(found["lineage"][1]["hash"], run["stages"][1]["hash"]);
        assert_eq!(found["columns"]["weights"], "list of float32");
        assert_eq!(found["statistics"]["degrees"]["min"], 32.0);
    }
    assert_has(&dir.ok("inspect pipeline.toml graph"), &["recall", "in_degrees", "cluster_sizes", "500 × 8"]);
    for stage in STAGES {
        assert_has(&dir.ok(&format!("inspect pipeline.toml {stage}")), &["statistics", "median"]);
    }
    assert_eq!(dir.json("inspect a.npy")["dimension"], 8);
    dir.refuses("inspect 00000000", &["neither a file nor a hash"]);
}
