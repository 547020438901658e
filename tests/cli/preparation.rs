//! The `prepare` step, which a pipeline has only where its settings ask for one.

use crate::common::{Dir, STAGES, on_each_device};

on_each_device!(components_are_cached_and_the_same_from_files);

fn components_are_cached_and_the_same_from_files(dir: Dir) {
    let dir = dir.with_pipeline();
    let run = "run --set input.pca=3 --set input.standardize=true --set input.arcsinh=5";
    assert_eq!(dir.ran(run), [&["prepare"], &STAGES[..]].concat());
    assert_eq!(dir.json("inspect out/pipeline/preparation.arrow")["statistics"]["components"], 3);
    assert!(dir.ran(run).is_empty());

    dir.ok("quantize a.npy --pca 3 --standardize --arcsinh 5 -o centers.arrow");
    dir.ok("graph a.npy --centers centers.arrow -o graph.arrow");
    for name in ["centers.arrow", "graph.arrow"] {
        assert!(dir.read(name) == dir.read(format!("out/pipeline/{name}")), "{name}");
    }

    assert_eq!(dir.ran(&format!("{run} --set input.metric=inner_product --set seed=1")), STAGES);
    assert_eq!(dir.ran("run"), STAGES);
    assert!(!dir.exists("out/pipeline/preparation.arrow"));
}

#[test]
fn impossible_preparations_are_refused() {
    let dir = Dir::new().with_pipeline();
    dir.refuses("embed a.npy --pca 9 -o map.parquet", &["input.pca is 9", "8 columns"]);
    dir.refuses("run --until prepare", &["no prepare step"]);
    dir.ok("quantize a.npy --pca 3 -o centers.arrow");
    dir.refuses("graph a.npy --pca 4 --centers centers.arrow -o graph.arrow", &["input.pca is 4", "made with 3"]);
}
