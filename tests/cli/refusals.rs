//! Bad settings and files end with status 2, the cause, and no output.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::*;

/// Makes a folder with the artifacts of `a.npy` in `out/pipeline`, and those of `b.npy` in `b`.
fn two_runs() -> Dir {
    let dir = Dir::new().with_pipeline();
    dir.blobs("b.npy", 500, 1);
    dir.ok("run");
    dir.ok("run --set input.path=b.npy --set output.dir=b");
    dir
}

#[test]
fn bad_settings() {
    let dir = Dir::new().with_pipeline();
    let embed = |flags: &str, words: &[&str]| dir.refuses(&format!("embed a.npy -o m.parquet {flags}"), words);
    embed("--set weights.perplexty=5", &["did you mean `perplexity`"]);
    embed("--set perplexity=5", &["`weights.perplexity` or `project.perplexity`"]);
    embed("--set graph.k", &["TABLE.KEY=VALUE"]);
    embed("--k 0", &["graph.k is 0", "from 1 to 4096"]);
    embed("--k 2.5", &["whole number"]);
    embed("--k 500", &["only 499 other rows"]);
    embed("--k 10 --perplexity 50", &["raise graph.k to at least 67"]);
    embed("--step nan", &["not a finite number"]);
    embed("--set input.metric=manhattan", &["\"euclidean\" or \"cosine\""]);
    embed("--set output.dir=x", &["no effect"]);
    embed("--memory 1K", &["needs", "--memory"]);
    embed("--memory lots", &["11G"]);
    embed("--device gpu", &["cuda:N"]);
    dir.refuses("quantize a.npy -o c.arrow --set graph.k=5", &["graph.k would have no effect"]);
    dir.refuses("quantize a.npy -o c.parquet", &["end the name with .arrow"]);
    dir.refuses("embed a.npy -o m.docx", &["m.docx"]);
}

#[test]
fn settings_that_would_not_act() {
    let dir = Dir::new().with_pipeline();
    for (settings, idle) in [
        ("layout.negatives=5", "layout.negatives"),
        ("quantize.code_bits=4", "quantize.code_bits"),
        ("graph.rerank=2", "graph.rerank"),
        ("weights.joint=true weights.center_perplexity=2", "weights.center_perplexity"),
        ("layout.optimizer=sgd layout.momentum=0.5", "layout.momentum"),
        ("layout.early_iterations=0 layout.early_momentum=0.5", "layout.early_momentum"),
        ("layout.snapshot_forces=true", "layout.snapshot_forces"),
        ("layout.center_pull_iterations=5", "layout.center_pull_iterations"),
    ] {
        dir.refuses(&format!("run --set {}", settings.replace(' ', " --set ")), &[idle, "does nothing"]);
    }
    for setting in ["output.pictures=true", "output={dir='x'}", "evaluate.sample=7"] {
        dir.refuses(&format!("embed a.npy -o m.csv --set {setting}"), &["no effect"]);
        dir.refuses(&format!("atsne -b a.npy -o m.txt --set {setting}"), &["no effect"]);
    }
}

#[test]
fn bad_input() {
    let dir = Dir::new().with_pipeline();
    dir.refuses("embed absent.npy -o m.parquet", &["absent.npy"]);
    dir.npy("short.npy", &[0.0; 499], 1);
    dir.refuses("run --set input.labels=short.npy", &["499"]);
    dir.npy("nan.npy", &[1.0, 2.0, 3.0, f32::NAN, 5.0], 1);
    dir.refuses("embed nan.npy -o m.parquet", &["nan.npy", "row 3"]);
    dir.refuses("quantize nan.npy -o c.arrow", &["nan.npy", "row 3"]);
    dir.edit("a.npy", |bytes| bytes.truncate(9000));
    dir.refuses("run", &["a.npy", "truncated"]);
}

#[test]
fn artifacts_that_do_not_belong_together() {
    let dir = two_runs();
    dir.refuses(
        "graph a.npy --centers b/centers.arrow -o g.arrow",
        &["a.npy and b/centers.arrow", "different vectors"],
    );
    dir.refuses("layout out/pipeline/weights.arrow --anchors b/anchors.parquet -o m.parquet", &["different vectors"]);
    dir.ok("run --set seed=1 --set output.dir=c");
    dir.refuses("layout out/pipeline/weights.arrow --anchors c/anchors.parquet -o m.parquet", &["different centers"]);
    dir.refuses("weights b/centers.arrow -o w.arrow", &["holds the centers, not the graph"]);
    dir.refuses("weights a.npy -o w.arrow", &["a.npy is not an artifact"]);
    dir.refuses("graph b.npy --centers b/centers.arrow --metric cosine -o g.arrow", &["made with \"euclidean\""]);
    dir.refuses(
        "layout b/weights.arrow --anchors b/anchors.parquet --dimensions 3 -o m.parquet",
        &["project.dimensions"],
    );
}

#[test]
fn damaged_artifacts() {
    let dir = two_runs();
    let spoil = |name: &str, change: &dyn Fn(&mut Vec<u8>)| {
        dir.write(name, dir.read(format!("b/{name}")));
        dir.edit(name, change);
    };
    spoil("graph.arrow", &|bytes| bytes.truncate(bytes.len() / 2));
    dir.refuses("weights graph.arrow -o w.arrow", &["graph.arrow", "truncated"]);
    spoil("graph.arrow", &|bytes| bytes[20_000..20_008].fill(0xff));
    dir.refuses("weights graph.arrow -o w.arrow", &["`neighbors` holds the impossible value 4294967295"]);
    spoil("graph.arrow", &|bytes| bytes[100_000..100_008].fill(0xff));
    dir.refuses("weights graph.arrow -o w.arrow", &["`distances` holds the impossible value NaN"]);
    spoil("graph.arrow", &|bytes| {
        let format = bytes.windows(10).rposition(|text| text == b"\"format\":1").unwrap();
        bytes[format + 9] = b'9';
    });
    dir.refuses("weights graph.arrow -o w.arrow", &["newer qvis"]);
    spoil("anchors.parquet", &|bytes| bytes.truncate(bytes.len() - 1));
    dir.refuses("layout b/weights.arrow --anchors anchors.parquet -o m.parquet", &["anchors.parquet", "truncated"]);

    // A file's structure lies at its two ends, so bits are flipped there. The file must be used or refused, with no
    // crash.
    for trial in 0..60 {
        let (name, command) = [
            ("graph.arrow", "weights graph.arrow -o w.arrow"),
            ("weights.arrow", "layout weights.arrow --anchors b/anchors.parquet --iterations 2 -o m.parquet"),
            ("anchors.parquet", "layout b/weights.arrow --anchors anchors.parquet --iterations 2 -o m.parquet"),
        ][trial % 3];
        spoil(name, &|bytes| {
            let at = (bytes.len() - 2000 + (uniform(1, trial) * 5000.0) as usize) % bytes.len();
            bytes[at] ^= 1 << (trial % 8);
        });
        let outcome = dir.run(command);
        assert!(matches!(outcome.status.code(), Some(0 | 2)), "trial {trial}: {outcome:?}");
    }
}

#[test]
fn an_output_that_is_an_input() {
    let dir = two_runs();
    dir.write("data.parquet", std::fs::read(repository("data-samples/digits.parquet")).unwrap());
    symlink("data.parquet", dir.path("soft.parquet")).unwrap();
    std::fs::hard_link(dir.path("data.parquet"), dir.path("hard.parquet")).unwrap();
    let before = (dir.read("data.parquet"), dir.read("b/map.parquet"));
    for name in ["data.parquet", "b/../data.parquet", "soft.parquet", "hard.parquet"] {
        dir.refuses(&format!("embed data.parquet -o {name}"), &["would overwrite the input"]);
    }
    dir.npy("labels.npy", &[0.0; 500], 1);
    dir.refuses("embed a.npy --labels labels.npy -o labels.npy", &["would overwrite the input"]);
    dir.refuses("weights b/graph.arrow -o b/graph.arrow", &["would overwrite the input"]);
    dir.refuses("run --set input.path=b/map.parquet --set output.dir=b", &["would overwrite the input"]);
    dir.refuses("graph --pipeline pipeline.toml -o pipeline.toml", &["would overwrite the input"]);
    dir.refuses("quantize a.npy -o b", &["a folder"]);
    assert!((dir.read("data.parquet"), dir.read("b/map.parquet")) == before);
}

#[test]
fn writing_an_output_harms_nothing_else() {
    let dir = two_runs();
    // The link is replaced, and the store's object is not.
    dir.ok("quantize a.npy -o b/centers.arrow");
    dir.ok("verify");
    let own = dir.read("b/centers.arrow");
    assert_has(&dir.run("run --set input.path=b.npy --set output.dir=b").ok().stderr, &["no link was made"]);
    assert!(dir.read("b/centers.arrow") == own);

    dir.write("private.arrow", "");
    std::fs::set_permissions(dir.path("private.arrow"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("private.arrow", dir.path("link.arrow")).unwrap();
    dir.ok("quantize a.npy -o link.arrow");
    assert!(dir.path("link.arrow").is_symlink() && dir.read("private.arrow") == own);
    assert_eq!(dir.path("private.arrow").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
