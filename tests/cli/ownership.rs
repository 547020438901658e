//! qvis replaces and removes only what is its own, and leaves nothing stale beside a map.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::common::*;

#[test]
fn a_run_replaces_no_file_that_it_did_not_write() {
    let dir = Dir::new().with_pipeline();
    for name in ["manifest.json", "map.png", "map.parquet", "scores.json"] {
        dir.write(format!("site/{name}"), r#"{"name": "my own"}"#);
        dir.refuses("run --set output.dir=site --set output.scores=true", &[name, "not put there by a run"]);
        dir.remove("site");
    }
    dir.ok("run --set output.pictures=false");
    dir.write("out/pipeline/map.png", "my own");
    dir.refuses("run", &["map.png", "not put there by a run"]);
    // A result stays the run's own when it is edited, and when the store is gone.
    dir.write("out/pipeline/map.parquet", "edited");
    dir.remove(".qvis");
    dir.ok("run --set output.pictures=false");
    assert_eq!(
        (dir.parquet("out/pipeline/map.parquet").num_rows(), dir.text("out/pipeline/map.png")),
        (500, "my own".into())
    );
}

#[test]
fn a_write_protected_file_is_not_replaced() {
    let dir = Dir::new().with_pipeline();
    dir.write("keep.csv", "mine");
    fs::set_permissions(dir.path("keep.csv"), fs::Permissions::from_mode(0o444)).unwrap();
    dir.refuses("embed a.npy -o keep.csv", &["keep.csv", "write-protected"]);
}

#[test]
fn variants_cannot_share_a_folder_by_another_name() {
    let dir = Dir::new().with_pipeline();
    dir.write("x/other", "");
    std::os::unix::fs::symlink("x", dir.path("link")).unwrap();
    for spelling in ["y/../x", "link", "./x/"] {
        dir.write(
            "pipeline.toml",
            format!("{PIPELINE}[variants.a]\noutput.dir = 'x'\n[variants.b]\noutput.dir = '{spelling}'\n"),
        );
        dir.refuses("run", &["overwrite another's results"]);
    }
}

#[test]
fn what_described_an_earlier_map_goes_even_without_a_store() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run --set output.scores=true --set layout.snapshot_every=10");
    dir.ok("run --store other --set seed=1 --set output.pictures=false");
    assert!(
        ["scores.json", "snapshots.parquet", "map.png", "map.html"]
            .iter()
            .all(|name| !dir.exists(format!("out/pipeline/{name}")))
    );

    dir.ok("embed a.npy --iterations 20 --snapshot-every 10 -o m.parquet");
    dir.ok("embed a.npy --iterations 20 --seed 1 -o m.png");
    assert!(dir.exists("m.snapshots.parquet"));
    dir.ok("embed a.npy --iterations 20 --seed 1 -o m.parquet");
    assert!(!dir.exists("m.snapshots.parquet"));

    let atsne = "atsne -b a.npy --clusters 20 --vis_iter 20 -k 20 -o p.txt";
    dir.ok(&format!("{atsne} --save_interval 10"));
    dir.write("p.txt.00000010", "edited");
    dir.ok(&format!("{atsne} --no_pre_projection"));
    let left =
        ["00000000", "00000010", "coarse", "snapshots.parquet"].map(|ending| dir.exists(format!("p.txt.{ending}")));
    assert_eq!(left, [false, true, false, false]);
}

#[test]
fn results_within_the_input_folder_are_no_shards() {
    for output in ["out/pipeline", "."] {
        let dir = Dir::new();
        dir.blobs("part-1.npy", 100, 1);
        dir.blobs("part-2.npy", 100, 2);
        dir.write("pipeline.toml", format!("output.dir = '{output}'\n{}", PIPELINE.replace("a.npy", ".")));
        dir.ok("run");
        assert_eq!(dir.ran("run"), [""; 0]);
    }
}

#[test]
fn an_edit_through_a_mapping_is_noticed() {
    // Such an edit need not change the times of a file. A file system in memory never notices it, and any other notices
    // only the first write to a page.
    for folder in [std::env::temp_dir(), "/dev/shm".into()].into_iter().filter(|folder| folder.is_dir()) {
        let dir = Dir::new().with_pipeline();
        let input = tempfile::Builder::new().suffix(".npy").tempfile_in(folder).unwrap();
        fs::write(&input, dir.read("a.npy")).unwrap();
        // SAFETY: nothing else writes to the file.
        let mut bytes = unsafe { memmap2::MmapMut::map_mut(input.as_file()) }.unwrap();
        let run = format!("run --until quantize --set input.path={}", input.path().display());
        for _ in 0..3 {
            *bytes.last_chunk_mut::<4>().unwrap().first_mut().unwrap() ^= 1;
            bytes[200] = bytes[200].wrapping_add(1);
            assert_eq!((dir.ran(&run), dir.ran(&run)), (vec!["quantize".into()], vec![]));
        }
    }
}

#[test]
fn names_from_a_file_cannot_steer_the_terminal() {
    let dir = Dir::new();
    dir.write("t.csv", "\u{1b}[2Ja,b\u{9b}\n1.5,2\n2.5,1\n0.5,3\n");
    for command in ["inspect t.csv", "inspect t.csv --json", "embed t.csv -o m.npy", "embed t.csv --labels c -o m.npy"]
    {
        let Outcome { stdout, stderr, .. } = dir.run(command);
        assert!(!(stdout.clone() + &stderr).contains(['\u{1b}', '\u{9b}']), "{command}");
        assert_has(&(stdout + &stderr), &["\\u001b[2Ja"]);
    }
    assert_eq!(dir.json("inspect t.csv")["vectors"][1], "b\u{9b}");
}
