//! Pipeline files as people write them, and what is generated from their keys.

use std::fs;

use crate::common::*;

#[test]
fn an_error_shows_the_line_and_the_remedy() {
    let dir = Dir::new().with_pipeline();
    let refuses = |lines: &str, words: &[&str]| {
        dir.write("p.toml", format!("[input]\npath = 'a.npy'\n{lines}"));
        dir.refuses("run p.toml", words);
    };
    refuses("[graph]\nnearest_center = 3", &["p.toml:4:1", "4 | nearest_center = 3", "did you mean `nearest_centers`"]);
    refuses("[grap]", &["p.toml:3:2", "did you mean `graph`"]);
    refuses("[layout]\nk = 3", &["p.toml:4:1", "`graph.k`"]);
    refuses("seed = 3", &["p.toml:3:1", "top of the file"]);
    refuses("[layout]\ndimensions = 4", &["p.toml:4:14", "from 2 to 3"]);
    refuses("[graph]\nk = '32'", &["p.toml:4:5", "whole number"]);
    refuses("[graph]\nk = 900", &["p.toml:4:5", "only 499 other rows"]);
    refuses("metric = cosine", &["p.toml:3:10"]);
    refuses("[variants.a]\ngraph.kk = 3", &["p.toml:4:7", "did you mean `k`"]);
    refuses("[variants.a]\n[variants.b]\ngraph.k = 900", &["p.toml:5:11", "only 499"]);
    refuses("[variants.'../up']", &["p.toml:3:11", "letters"]);
    refuses("[variants.a]\noutput.dir = 'out/p'", &["overwrite another's results"]);
    assert!(!dir.exists(".qvis/v1/objects") || dir.files(".qvis/v1/objects").is_empty());
    dir.write("p.toml", "seed = 1");
    dir.refuses("run p.toml", &["input.path is missing"]);
    dir.refuses("run a.npy", &["qvis embed"]);
}

#[test]
fn results_are_named_without_a_detour() {
    let dir = Dir::new().with_pipeline();
    dir.write("plans/p.toml", format!("output.dir = '../maps'\n{}", PIPELINE.replace("a.npy", "../a.npy")));
    assert_eq!(dir.json("run plans/p.toml")["results"][0], "maps/map.parquet");
}

#[test]
fn a_bom_crlf_spaces_and_accents_change_nothing() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    dir.write("mes données [1]/été 1.npy", dir.read("a.npy"));
    let text = format!("\u{feff}# Données\n{PIPELINE}").replace("a.npy", "été 1.npy").replace('\n', "\r\n");
    dir.write("mes données [1]/ma carte.toml", &text);
    let run = || Outcome::of(dir.command("run").arg("mes données [1]/ma carte.toml"));
    run().ok();
    assert!(dir.read("mes données [1]/out/ma carte/map.parquet") == dir.read("out/pipeline/map.parquet"));
    dir.write("mes données [1]/ma carte.toml", text + "stp = 1\r\n");
    run().fails(2, &["ma carte.toml:9:1", "`step`"]);
}

#[test]
fn init_writes_a_pipeline_that_runs_with_or_without_its_suggestions() {
    let dir = Dir::new();
    dir.blobs("it's\"a\".npy", 100, 0);
    dir.npy("labels.npy", &[1.0; 100], 1);
    dir.ok("init it's\"a\".npy --labels labels.npy --iterations 7 --seed 3 -o sub/p.toml");
    dir.ok("run sub/p.toml");
    assert_eq!(dir.json("inspect sub/p.toml layout")["recipe"]["settings"]["iterations"], 7);
    let text = dir.text("sub/p.toml");
    assert!(text.lines().count() < 30, "{text}");
    let uncommented = text.lines().enumerate().map(|(at, line)| {
        let is_toml = at > 1 && (line.contains(" = ") || line.contains('['));
        if is_toml { line.trim_start_matches("# ") } else { line }
    });
    dir.write("sub/p.toml", Vec::from_iter(uncommented).join("\n"));
    assert_eq!(dir.ran("run sub/p.toml"), ["apart/layout", "apart/evaluate"]);
    dir.refuses("init labels.npy -o sub/p.toml", &["already exists"]);
}

#[test]
fn the_reference_page_is_current() {
    let page = fs::read_to_string(repository("docs/settings.md")).unwrap();
    assert!(page == Dir::new().ok("schema --markdown"), "run: cargo run -- schema --markdown > docs/settings.md");
}

#[test]
fn the_schema_and_the_completions_know_the_settings() {
    let dir = Dir::new();
    let schema = dir.json("schema");
    let in_variant = &schema["properties"]["variants"]["additionalProperties"];
    assert_eq!(in_variant["properties"]["graph"]["properties"]["k"]["minimum"], 1.0);
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&dir.ok(&format!("completions {shell}")), &["nearest-centers", "cosine", "dry-run"]);
    }
}
