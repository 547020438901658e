//! What the program says to someone who is new to it.

use crate::common::{Dir, assert_has};

#[test]
fn each_short_help_fits_on_a_screen() {
    let dir = Dir::new();
    let overview = dir.ok("-h");
    let listed = overview.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()));
    assert!(commands.contains(&"embed"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        let lines = dir.ok(&format!("{command} -h")).lines().count();
        assert!(lines <= 50, "{command}: {lines}");
    }
    assert!(!dir.ok("embed -h").contains("--center-pull"));
    assert_has(dir.ok("embed --help").split_once("The paper's method:").unwrap().1, &["--center-pull"]);
}

#[test]
fn other_tools_names_lead_to_ours() {
    let dir = Dir::new().with_pipeline();
    dir.refuses("embed a.npy -o m.csv --n-neighbors 15", &["--k", "graph.k"]);
    dir.refuses("embed a.npy -o m.csv --learning_rate=200", &["layout.step"]);
    dir.refuses("embed a.npy -o m.csv --centers 20", &["--set quantize.centers"]);
    dir.refuses("project centers.arrow -o a.parquet --n_iter 5", &["--iterations", "project.iterations"]);
    dir.refuses("run --set layout.n_components=3", &["layout.dimensions"]);
}

#[test]
fn a_run_gives_no_advice_on_drivers() {
    let dir = Dir::new();
    dir.blobs("a.npy", 30_000, 0);
    let outcome = dir.run("embed a.npy -o m.npy --iterations 1 --device auto").ok();
    assert!(!outcome.stderr.contains("driver"), "{}", outcome.stderr);
}
