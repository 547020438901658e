//! Tests which files of a folder or a glob are read.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// Returns a shard with one row, which holds `value`.
fn shard(value: u8) -> Vec<u8> {
    npy("'|u1'", "(1, 1)", &[value])
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

fn values(path: &Path) -> Vec<f64> {
    Contents::path(path, "").unwrap().rows.concat()
}

#[test]
fn a_hugging_face_folder_is_what_its_state_lists() {
    let state = br#"{"_data_files": [{"filename": "b.npy"}, {"filename": "a.npy"}]}"#;
    let root = folder(&[
        ("dataset_dict.json", br#"{"splits": ["train", "test"]}"#),
        ("train/state.json", state),
        ("train/a.npy", &shard(1)),
        ("train/b.npy", &shard(2)),
        ("train/cache-0a.npy", &shard(9)),
        ("test/state.json", state),
        ("test/a.npy", &shard(3)),
        ("test/b.npy", &shard(4)),
    ]);
    assert_eq!(values(&root.path().join("train")), [2.0, 1.0]);
    let both = Contents::path(root.path(), "").unwrap();
    assert_eq!(
        (both.rows.concat(), both.column("split").join(" ")),
        (vec![2.0, 1.0, 4.0, 3.0], "train train test test".into())
    );
    fs::remove_file(root.path().join("test/a.npy")).unwrap();
    assert_refused(Contents::path(root.path(), ""), &["test/a.npy"]);
    fs::write(root.path().join("test/state.json"), r#"{"_data_files": [{"filename": "../train/a.npy"}]}"#).unwrap();
    assert_refused(Contents::path(root.path(), ""), &["outside the folder"]);
}

#[test]
fn a_delta_table_is_what_its_log_says() {
    let root = folder(&[
        (
            "_delta_log/00000000000000000000.json",
            b"{\"add\":{\"path\":\"a.npy\"}}\n{\"add\":{\"path\":\"b%20c.npy\"}}\n",
        ),
        (
            "_delta_log/00000000000000000001.json",
            b"{\"remove\":{\"path\":\"a.npy\"}}\n{\"add\":{\"path\":\"d.npy\"}}\n",
        ),
        ("a.npy", &shard(1)),
        ("b c.npy", &shard(2)),
        ("d.npy", &shard(3)),
    ]);
    assert_eq!(values(root.path()), [2.0, 3.0]);
    let commit = |number: u8| root.path().join(format!("_delta_log/{number:020}.json"));
    fs::write(commit(2), r#"{"add": {"path": "d.npy", "deletionVector": {}}}"#).unwrap();
    assert_refused(Contents::path(root.path(), ""), &["deletion vectors"]);
    fs::remove_file(commit(0)).unwrap();
    assert_refused(Contents::path(root.path(), ""), &["checkpoint"]);
    assert_refused(
        Contents::path(folder(&[("metadata/v1.metadata.json", b"{}"), ("data/a.npy", &shard(1))]).path(), ""),
        &["Iceberg"],
    );
}

#[test]
fn links_neither_double_rows_nor_loop() {
    let root = folder(&[("v2/a.npy", &shard(1)), ("v2/b.npy", &shard(2))]);
    for (link, target) in [("latest", "v2"), ("again", "."), ("v2/up", ".."), ("first.npy", "v2/a.npy")] {
        symlink(target, root.path().join(link)).unwrap();
    }
    for path in [root.path().into(), root.path().join("**/*.npy")] {
        let read = Contents::path(&path, "").unwrap();
        assert_eq!((read.rows.concat(), read.description.passed_over.len()), (vec![1.0, 2.0], 4));
    }
    assert_eq!(values(&root.path().join("latest")), [1.0, 2.0]);
}

#[test]
fn what_is_not_read_is_named() {
    let root = folder(&[
        ("a.npy", &shard(1)),
        ("b.npy", &npy("'|u1'", "(0, 1)", &[])),
        ("c.npy.part", &shard(2)),
        ("_SUCCESS", b""),
    ]);
    let summary = Contents::path(root.path(), "").unwrap().description.summary();
    assert!(summary.ends_with("passed over: b.npy (no rows), c.npy.part (not of the shards' kind)"), "{summary}");
    fs::write(root.path().join("b.npy"), "").unwrap();
    assert_refused(Contents::path(root.path(), ""), &["b.npy", "failed write"]);
}

#[test]
fn a_glob_takes_the_folders_that_exist_literally() {
    let root = folder(&[
        ("run[1]/a1.npy", &shard(1)),
        ("run[1]/b1.npy", &shard(2)),
        ("run[1]/x/a2.npy", &shard(3)),
        ("run1/a1.npy", &shard(4)),
    ]);
    assert_eq!(values(&root.path().join("run[1]/a*.npy")), [1.0]);
    assert_eq!(values(&root.path().join("run*/*/a?.npy")), [3.0]);
    assert_eq!(values(&root.path().join("run[1]/**/a*.npy")), [1.0, 3.0]);
}

#[test]
fn the_columns_of_shards_meet_by_name() {
    let root = folder(&[("1.csv", b"a,b,name\n1.5,2.5,p\n"), ("2.csv", b"b,lang,a,score\n4.5,de,3.5,0.5\n")]);
    let read = Contents::path(root.path(), "").unwrap();
    assert_eq!(read.rows, [[1.5, 2.5], [3.5, 4.5]]);
    assert_eq!(
        [read.column("name"), read.column("lang"), read.column("score")],
        [["p", "∅"], ["∅", "de"], ["∅", "0.5"]]
    );
    assert!(read.description.summary().contains("score (not in every shard)"));
    let root = folder(&[("1.csv", b"PC1,PC2,PC3\n1.5,2.5,3.5\n"), ("2.csv", b"PC1,PC2\n4.5,3.5\n")]);
    assert_refused(Contents::path(root.path(), ""), &["2.csv", "`PC3`", "1.csv"]);
}
