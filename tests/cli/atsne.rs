//! `atsne` takes the original program's flags, and writes its files.

use std::collections::BTreeSet;

use crate::common::{Dir, on_each_device, repository, uniform};

on_each_device!(the_originals_files_hold_the_papers_pipelines_map);

const COMMAND: &str = "atsne -b a.fvecs -l labels.ivecs --clusters 100 --vis_iter 12";

/// Writes 300 rows of 16 values, and their labels. Row `i` is in cluster `i % 5`, which is its label.
fn write_input(dir: &Dir) {
    let value =
        |row: usize, axis: usize| (6.0 * f32::from(row % 5 == axis) + uniform(0, 16 * row + axis) as f32).to_bits();
    let rows = (0..300).flat_map(|row| [16].into_iter().chain((0..16).map(move |axis| value(row, axis))));
    dir.write("a.fvecs", Vec::from_iter(rows.flat_map(u32::to_le_bytes)));
    let labels = [300].into_iter().chain((0..300).map(|row| row % 5));
    dir.write("labels.ivecs", Vec::from_iter(labels.flat_map(u32::to_le_bytes)));
}

fn the_originals_files_hold_the_papers_pipelines_map(dir: Dir) {
    write_input(&dir);
    let report = dir.json(&format!("{COMMAND} -o r.txt -n 400 -v 1 --save_interval 10 --debug_grad --evalue_graph"));
    assert!(
        report["stages"][5]["stage"] == "evaluate" && report["stages"][5]["recall"].as_f64() > Some(0.9),
        "{report}"
    );

    // pipelines/paper.toml gives the same map under the same settings.
    dir.write("paper.toml", std::fs::read(repository("pipelines/paper.toml")).unwrap());
    let input =
        "--set input.path=a.fvecs --set input.labels=labels.ivecs --set quantize.centers=100 --set project.k=99";
    dir.ok(&format!("layout --pipeline paper.toml {input} --set project.iterations=12 --iterations 12 -o map.parquet"));
    dir.ok("export map.parquet -o map.fvecs");
    let map = dir.read("map.fvecs");
    assert!(dir.read("r.txt.fvecs") == map);
    let value = |at: usize| f32::from_le_bytes(map[4 * at..][..4].try_into().unwrap());
    let line = |row: usize| format!("{:.6}\t{:.6}\t{}\n", value(3 * row + 1), value(3 * row + 2), row % 5);
    assert_eq!(dir.text("r.txt"), String::from_iter((0..300).map(line)));

    assert!(
        dir.text("r.txt.00000012") == dir.text("r.txt") && dir.text("r.txt.00000000") != dir.text("r.txt.00000010")
    );
    assert!(dir.text("r.txt.00000010.grad").lines().all(|line| line.split_whitespace().count() == 4));
    assert!(dir.text("r.txt.args").contains("\tatsne\t-b\ta.fvecs\t"));
    let coarse = dir.text("r.txt.coarse");
    let labels = BTreeSet::from_iter(coarse.lines().filter_map(|line| line.split_whitespace().nth(2)));
    assert_eq!((coarse.lines().count(), labels.len()), (100, 5));
    // `--scale` changes the map, but not the `.coarse` file, whose anchors are unscaled.
    dir.ok(&format!("{COMMAND} -o scaled.txt -n 400 --scale 3"));
    let numbers = |text: &str| Vec::from_iter(text.split_whitespace().map(|word| word.parse::<f64>().unwrap()));
    let mut pairs = numbers(&dir.text("scaled.txt.coarse")).into_iter().zip(numbers(&coarse));
    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-5) && dir.text("scaled.txt") != dir.text("r.txt"));
}

#[test]
fn every_flag_changes_the_map() {
    let dir = Dir::new();
    write_input(&dir);
    // The sets of flags are separated by `|`, and the first is empty.
    let flags = "|-d 3|--seed 1|--nprobe 1|-k 60|-k 0|--center_number 3|--center_number 0|--ivfpq 1 -k 10|-k 10\
        |--ivfpq 1 -k 10 --subQuantizers 1 --bitsPerCode 2|--ivfpq 1 -k 10 --subQuantizers 1 --bitsPerCode 3|-p 20|-p 0\
        |--center_perplexity 10|--center_perplexity 0|--no_pre_projection|--lr 0.01|--early_pull_rate 2\
        |--early_pull_iter 5|--late_pull_iter 5|-n 7|-n 0|--knn_negative_rate 1|--center_pull_iter 3\
        |--center_grad_coeff 2|--sgd";
    let mut maps = BTreeSet::new();
    for flags in flags.split('|') {
        dir.ok(&format!("{COMMAND} -o r.txt --use_cache {flags}"));
        assert!(maps.insert(dir.read("r.txt")), "{flags}");
    }
    assert!(dir.ran(&format!("{COMMAND} -o again.txt --save_cache --sgd")).is_empty() && dir.exists(".qvis"));
    dir.ok(&format!("{COMMAND} -o noise.txt --no_pre_projection"));
    assert!(!dir.exists("noise.txt.coarse"));
    dir.refuses(&format!("{COMMAND} -o a"), &["would overwrite the input a.fvecs"]);
}
