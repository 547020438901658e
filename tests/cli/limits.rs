//! `--memory` and the limits of the process end a job with a message, and before its work where that can be known.

use std::process::Command;

use crate::common::*;

/// Makes a command that runs qvis in a shell, after the shell commands in `setup`.
fn in_shell(dir: &Dir, setup: &str, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")]).arg(binary());
    dir.command_through(shell, arguments)
}

#[test]
fn scores_and_pictures_that_would_not_fit_are_refused_before_any_stage() {
    let dir = Dir::new().with_pipeline();
    for (settings, culprit) in [
        ("output.scores=true --set evaluate.k=400 --set output.pictures=false", "evaluate needs"),
        ("seed=0", "picture needs"),
    ] {
        let outcome = dir
            .run(&format!("run --memory 12M --set layout.repulsion=sampled --set {settings}"))
            .fails(2, &[culprit, "--memory"]);
        assert!(!outcome.stderr.contains("started"), "{}", outcome.stderr);
    }
    dir.ok("run --memory 12M --set layout.repulsion=sampled --set output.pictures=false");
    dir.refuses("plot out/pipeline/map.parquet --size 5000 --memory 100M -o p.png", &["picture needs", "--size"]);
}

#[test]
fn the_weights_need_no_room_beside_a_graph_that_nothing_else_reads() {
    let dir = Dir::new();
    dir.blobs("a.npy", 3000, 0);
    dir.write("pipeline.toml", "[input]\npath = \"a.npy\"\n[graph]\nk = 300\n");
    let needs = dir.json("inspect a.npy --set graph.k=300");
    let released = needs["memory"]["weights"].as_u64().unwrap() - 8 * 3000 * 300;
    dir.refuses(&format!("run --until weights --device cpu --memory {}", released - 1), &["weights needs"]);
    dir.ok(&format!("run --until weights --device cpu --memory {released}"));
}

#[test]
fn carried_text_is_read_only_for_a_result_that_holds_it() {
    let dir = Dir::new();
    let line = |row: usize| format!("{},{},{}\n", uniform(0, row), uniform(1, row), "x".repeat(40_000));
    dir.write("t.csv", format!("a,b,text\n{}", String::from_iter((0..200).map(line))));
    dir.ok("embed t.csv --iterations 5 --repulsion sampled --memory 12M -o m.npy");
    dir.refuses(
        "embed t.csv --iterations 5 --repulsion sampled --memory 12M -o m.parquet",
        &["other columns", "--carry"],
    );
    dir.ok("embed t.csv --iterations 5 --repulsion sampled --memory 12M --carry !text -o m.parquet");
}

#[test]
fn a_limit_on_file_size_is_an_error() {
    let dir = Dir::new().with_pipeline();
    Outcome::of(&mut in_shell(&dir, "ulimit -f 2", "embed a.npy --iterations 5 -o m.csv"))
        .fails(1, &["m.csv", "too large"]);
    assert_eq!(dir.files("").len(), 2);
}

#[test]
fn a_limit_on_address_space_never_ends_in_a_crash() {
    let dir = Dir::new();
    dir.blobs("a.npy", 40_000, 0);
    let statuses = [70, 85, 100, 120, 140, 400].map(|megabytes| {
        let outcome = Outcome::of(&mut in_shell(
            &dir,
            &format!("ulimit -v {}", megabytes << 10),
            "embed a.npy --iterations 2 -o m.npy",
        ));
        assert!(
            outcome.status.success() || outcome.stderr.contains("error: ") && !outcome.stderr.contains("panicked"),
            "{outcome:?}"
        );
        outcome.status.code()
    });
    assert!(statuses[0] != Some(0) && statuses[5] == Some(0) && statuses.iter().all(Option::is_some), "{statuses:?}");
}
