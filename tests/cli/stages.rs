//! The stages one by one and all at once give the same bytes.

use std::fs;

use arrow_array::{
    cast::AsArray,
    types::{Float32Type, Int64Type},
};

use crate::common::*;

on_each_device!(
    the_digits_pipeline_keeps_each_digit_together,
    stages_one_by_one_give_a_runs_bytes,
    threads_change_no_byte,
    shards_merge_into_the_whole_graph,
);

fn the_digits_pipeline_keeps_each_digit_together(dir: Dir) {
    for file in ["pipelines/digits.toml", "data-samples/digits.parquet"] {
        dir.write(file, fs::read(repository(file)).unwrap());
    }
    assert_eq!(dir.ran("run pipelines/digits.toml")[..5], STAGES);
    let map = dir.parquet("out/digits/map.parquet");
    let [x, y] = ["x", "y"].map(|axis| map[axis].as_primitive::<Float32Type>().values());
    let digits = arrow_cast::cast(&map["digit"], &arrow_schema::DataType::Int64).unwrap();
    let digits = digits.as_primitive::<Int64Type>().values();
    let nearest = |i: usize| {
        let distance = |j: &usize| (x[i] - x[*j]).hypot(y[i] - y[*j]);
        (0..x.len()).filter(|&j| j != i).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap()
    };
    let agreeing = (0..5620).step_by(10).filter(|&i| digits[i] == digits[nearest(i)]).count();
    assert!(agreeing >= 545, "{agreeing} of 562");
}

fn stages_one_by_one_give_a_runs_bytes(dir: Dir) {
    let dir = dir.with_pipeline();
    dir.ok("run --set seed=7 --set input.metric=cosine --set graph.index=ivf");
    dir.ok("quantize a.npy -o centers.arrow --seed 7 --metric cosine");
    dir.ok("graph a.npy --centers centers.arrow -o graph.arrow --index ivf");
    dir.ok("weights graph.arrow -o weights.arrow");
    dir.ok("project centers.arrow -o anchors.parquet --seed 7 --iterations 20");
    dir.ok("layout weights.arrow --anchors anchors.parquet -o layout.parquet --set seed=7 --set layout.iterations=20");
    dir.ok("export layout.parquet --input a.npy -o map.parquet");
    for name in ["centers.arrow", "graph.arrow", "weights.arrow", "anchors.parquet", "layout.parquet", "map.parquet"] {
        assert!(dir.read(name) == dir.read(format!("out/pipeline/{name}")), "{name} differs");
    }
    dir.ok("embed a.npy -o e.parquet --seed 7 --metric cosine --index ivf --iterations 20 --set project.iterations=20");
    assert!(dir.read("e.parquet") == dir.read("map.parquet"));
}

fn threads_change_no_byte(dir: Dir) {
    dir.blobs("a.npy", 3000, 0);
    let outputs = |threads: usize| {
        let run = dir.json(&format!(
            "embed a.npy -o m.parquet --iterations 30 --index ivf --store s{threads} --threads {threads}"
        ));
        assert_eq!(run["device"]["kind"], dir.device);
        let hashes = run["stages"].as_array().unwrap().iter().map(|stage| stage["hash"].to_string());
        (Vec::from_iter(hashes), dir.read("m.parquet"))
    };
    assert!(outputs(1) == outputs(5));
}

fn shards_merge_into_the_whole_graph(dir: Dir) {
    // Every fourth row is a copy of the first, so each shard has rows that are crowded with copies.
    let value = |at: usize| uniform(0, if (at / 6).is_multiple_of(4) { at % 6 } else { at }) as f32;
    dir.npy("a.npy", &Vec::from_iter((0..6 * 1001).map(value)), 6);
    dir.ok("quantize a.npy -o c.arrow");
    for rounds in [0, 1] {
        let graph = format!("graph a.npy --centers c.arrow --index ivf --rounds {rounds}");
        assert_eq!(dir.json(&format!("{graph} -o whole.arrow"))["stages"][0]["copies"], 250);
        for shard in 1..=3 {
            dir.ok(&format!("{graph} --shard {shard}/3 -o {shard}.arrow"));
        }
        dir.ok("graph --merge 3.arrow 1.arrow 2.arrow -o merged.arrow");
        assert!(dir.read("merged.arrow") == dir.read("whole.arrow"));
        assert!(dir.arrow("merged.arrow").column_by_name("distinct_neighbors").is_some());
    }
}

#[test]
fn only_a_complete_set_of_like_shards_merges() {
    let dir = Dir::new();
    for (name, seed) in [("a", 0), ("b", 1)] {
        dir.blobs(&format!("{name}.npy"), 300, seed);
        dir.ok(&format!("quantize {name}.npy -o {name}.arrow"));
    }
    dir.ok("graph a.npy --centers a.arrow --shard 1/2 -o first.arrow");
    let refuses_with = |second: &str, words: &[&str]| {
        dir.ok(&format!("graph {second} -o second.arrow"));
        dir.refuses("graph --merge first.arrow second.arrow -o g.arrow", words);
    };
    refuses_with("a.npy --centers a.arrow --shard 1/2", &["both shard 1 of 2"]);
    refuses_with("a.npy --centers a.arrow --shard 2/3", &["numbers of shards"]);
    refuses_with("a.npy --centers a.arrow --shard 2/2 --k 9", &["k 32 → 9"]);
    refuses_with("b.npy --centers b.arrow --shard 2/2", &["vectors changed"]);
    refuses_with("a.npy --centers a.arrow", &["second.arrow is a whole graph"]);
    dir.ok("graph a.npy --centers a.arrow --shard 2/2 -o second.arrow");
    dir.edit("second.arrow", |bytes| {
        let device = bytes.windows(5).rposition(|text| text == b"\"cpu\"").unwrap();
        bytes[device + 1] = b'g';
    });
    dir.refuses("graph --merge first.arrow second.arrow -o g.arrow", &["kinds of device"]);
    dir.refuses("graph --merge first.arrow -o g.arrow", &["shard 2 of 2 is missing"]);
    dir.refuses("weights first.arrow -o w.arrow", &["only shard 1 of 2", "--merge"]);
    dir.refuses("graph a.npy --centers a.arrow --shard 0/2 -o g.arrow", &["from 1 to N"]);
    dir.refuses("graph a.npy --centers a.arrow --shard 1/301 -o g.arrow", &["300 rows"]);
}

#[test]
fn a_stage_of_a_pipeline_runs_what_it_needs_and_copies_its_result() {
    let dir = Dir::new().with_pipeline();
    assert_eq!(dir.ran("project --pipeline pipeline.toml"), ["quantize", "project"]);
    assert_eq!(dir.ran("graph --pipeline pipeline.toml --k 9 -o g.arrow"), ["graph"]);
    assert!(!dir.path("g.arrow").is_symlink() && dir.read("g.arrow") == dir.read("out/pipeline/graph.arrow"));
    dir.edit("g.arrow", Vec::clear);
    dir.ok("verify");
    assert_eq!(dir.ran("graph --pipeline pipeline.toml --k 9 --force"), ["graph"]);
}

#[test]
fn lists_and_switches_are_flags_too() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run --until graph");
    let settings = |flags: &str| {
        dir.ok(&format!("weights out/pipeline/graph.arrow -o w.arrow {flags}"));
        dir.json("inspect w.arrow")["recipe"]["settings"].take()
    };
    for flags in [
        "--more-perplexities 5,9.5",
        "--more-perplexities 5 --more-perplexities 9.5",
        "--set weights.more_perplexities=[5,9.5]",
    ] {
        assert_eq!(settings(flags)["more_perplexities"], serde_json::json!([5.0, 9.5]));
    }
    assert_eq!(
        ["--joint", "--joint=false", "--set weights.joint=true"].map(|flag| settings(flag)["joint"] == true),
        [true, false, true]
    );
    let refuses = |list: &str, words: &[&str]| {
        dir.refuses(&format!("weights out/pipeline/graph.arrow -o x.arrow --more-perplexities {list}"), words)
    };
    refuses("5,0.5", &["from 1 to 4096"]);
    refuses(&["5"; 17].join(","), &["at most 16"]);
}

#[test]
fn embed_without_a_store_writes_only_its_result() {
    let dir = Dir::new();
    dir.blobs("a.npy", 100, 0);
    let run = dir.run("embed a.npy -o m.parquet --dimensions 3 -v").ok();
    assert!(run.stderr.contains("  layout\n") && !run.stderr.contains("hash"), "{}", run.stderr);
    assert_eq!(dir.files(""), ["a.npy", "m.parquet"].map(std::path::PathBuf::from));
    assert_eq!(dir.parquet("m.parquet")["z"].len(), 100);
    let quiet = dir.run("embed a.npy -o m.parquet -q").ok();
    assert_eq!(quiet.stdout + &quiet.stderr, "");
}

#[test]
fn threads_come_from_the_flag_and_else_from_the_environment() {
    let dir = Dir::new();
    let report = |arguments| Outcome::of(dir.command(arguments).env("OMP_NUM_THREADS", "3,1")).ok().stdout;
    assert_has(&report("doctor"), &[" 3 threads"]);
    assert_has(&report("doctor --threads 7"), &[" 7 threads"]);
}

#[test]
fn a_hidden_gpu_is_not_used() {
    let dir = Dir::new();
    dir.blobs("a.npy", 100, 0);
    let run = |arguments| Outcome::of(dir.command(arguments).env("CUDA_VISIBLE_DEVICES", ""));
    run("embed a.npy -o m.parquet --device cuda").fails(2, &["--device cpu"]);
    assert!(!dir.exists("m.parquet"));
    assert_has(&run("doctor").ok().stdout, &["CUDA_VISIBLE_DEVICES=", "the CPU"]);
}
