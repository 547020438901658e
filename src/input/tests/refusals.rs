//! Tests that broken, ambiguous and oversized files are refused with a useful message.

use std::{io::Write, sync::Arc};

use arrow_array::{Float32Array, ListArray, StringArray, types::Float32Type};

use super::*;
use crate::vectors::MOST_DIMENSIONS;

#[test]
fn values_that_are_not_finite_are_found_in_every_type() {
    let mut values = vec![1.0f64; 70_000 * 2];
    (values[2 * 137 + 1], values[2 * 69_999]) = (f64::NAN, f64::NEG_INFINITY);
    let singles: Vec<_> = values.iter().map(|&value| value as f32).collect();
    let halves: Vec<_> = values.iter().map(|&value| half::f16::from_f64(value)).collect();
    use bytemuck::cast_slice as bytes;
    for (descr, data) in [("'<f8'", bytes(&values)), ("'<f4'", bytes(&singles)), ("'<f2'", bytes(&halves))] {
        assert_refused(
            Contents::file("a.npy", npy(descr, "(70000, 2)", data), ""),
            &["row 137 ", "NaN in dimension 1", "first of 2"],
        );
    }
}

/// Returns nine lists of two values, except that rows 5 and 8 are `odd`.
fn lists(odd: Option<Vec<Option<f32>>>) -> ArrayRef {
    let row = |row| if row == 5 || row == 8 { odd.clone() } else { Some(vec![Some(1.0), Some(2.0)]) };
    Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>((0..9).map(row)))
}

#[test]
fn null_and_ragged_rows_are_named_and_counted() {
    for (odd, word) in [(None, "null"), (Some(vec![Some(1.0), None]), "null"), (Some(vec![Some(1.0)]), "has 1 values")]
    {
        assert_refused(
            Contents::file("a.parquet", parquet(vec![("v", lists(odd))]), ""),
            &["row 5 ", word, "first of 2"],
        );
    }
    let column: ArrayRef = Arc::new(Float32Array::from(vec![Some(0.5), Some(0.25), Some(1.5), None]));
    assert_refused(Contents::file("a.parquet", parquet(vec![("a", column)]), ""), &["row 3 ", "`a`", "only"]);
    let ragged = [2, 0, 0, 1, 0, 3, 0, 0, 0];
    assert_refused(
        Contents::file("a.ivecs", bytemuck::bytes_of(&ragged), ""),
        &["row 1 ", "has 1 values", "first of 2"],
    );
}

#[test]
fn ambiguous_files_list_their_candidates() {
    let even = || lists(Some(vec![Some(0.0), Some(0.0)]));
    let file = parquet(vec![("title_vec", even()), ("body_vec", even())]);
    assert_refused(Contents::file("a.parquet", &file, ""), &["`title_vec` (9 × 2)", "`body_vec`", "input.vectors"]);
    assert_eq!(Contents::file("a.parquet", &file, "vectors = 'body_vec'").unwrap().description.carried, [""; 0]);
}

#[test]
fn shards_must_agree() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("1.npy"), npy("'|u1'", "(2, 2)", &[0; 4])).unwrap();
    fs::write(folder.path().join("2.npy"), npy("'|u1'", "(1, 4)", &[0; 4])).unwrap();
    assert_refused(Contents::path(folder.path(), ""), &["2.npy", "1 × 4", "1.npy", "2 × 2"]);
    fs::write(folder.path().join("3.parquet"), "").unwrap();
    assert_refused(Contents::path(folder.path(), ""), &["glob"]);
}

#[test]
fn a_binary_file_cut_short_says_so() {
    for path in forms().into_iter().filter(|path| path.is_file()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if ![".csv", ".evec", ".txt", ".vec", ".json", ".jsonl"].iter().any(|text| name.ends_with(text)) {
            let bytes = form(name);
            assert_refused(Contents::file(name, &bytes[..bytes.len() - 3], ""), &[name, "truncated"]);
        }
    }
}

#[test]
fn other_kinds_of_file_come_with_a_remedy() {
    let cases: [(&str, &[u8], &str); 13] = [
        ("a.npy", &npy("'|O'", "(2,)", b"\x80\x04"), "numpy.stack"),
        ("a.npy", &npy("[('a', '<f4'), ('b', '<f4')]", "(1,)", &[0; 8]), "structured"),
        ("a.npy", &npy("'<c8'", "(1, 1)", &[0; 8]), "astype"),
        ("a.npy", &npy("'<f4'", "(0, 4)", &[]), "no rows"),
        ("a.npy", &npy("'<f4'", "(2,)", &[0; 8]), "two axes"),
        ("a.pt", b"PK\x03\x04", "pickled"),
        ("a.fvecs", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.fcs", b"FCS3.1         256", "CSV"),
        ("a.mtx", b"%%MatrixMarket matrix coordinate real general\n", "TruncatedSVD"),
        ("a.svm", b"1 3:0.5 9:1\n0 1:2 4:1\n", "sparse"),
        ("a.csv", b"<!DOCTYPE html>\n<html>", "DOCTYPE"),
        ("a.bin", &[1; 99], "not text"),
        ("a.csv", b"", "no rows"),
    ];
    for (name, content, word) in cases {
        assert_refused(Contents::file(name, content, ""), &[name, word]);
    }
    assert_refused(Contents::file("a.npz", form("stored.npz"), "labels = 'names'"), &["`names`", "astype(str)"]);
}

#[test]
fn a_flipped_bit_in_an_archive_is_found() {
    let mut bytes = form("stored.npz");
    bytes[250] ^= 1;
    assert_refused(Contents::file("a.npz", bytes, ""), &["checksum"]);
}

#[test]
fn a_valid_file_is_told_what_it_uses() {
    for name in ["virtual-earliest-0.h5", "virtual-latest-0.h5", "virtual-latest-12.h5"] {
        assert_refused(Contents::file(name, form(name), "vectors = 'view'"), &["`view` is a virtual dataset"]);
        assert_refused(Contents::file(name, form(name), "vectors = 'elsewhere'"), &["link to another file"]);
    }
    // The number of the filter stands before its name, and is changed to that of bitshuffle.
    let mut bytes = form("zstd.h5");
    let at = bytes.windows(2).position(|number| number == 32015u16.to_le_bytes()).unwrap();
    bytes[at..at + 2].copy_from_slice(&32008u16.to_le_bytes());
    assert_refused(Contents::file("a.h5", bytes, ""), &["32008", "which qvis lacks"]);
    assert_refused(Contents::file("a.mat", b"MATLAB 5.0 MAT-file, Platform", ""), &["-v7.3"]);
}

#[test]
fn readers_keep_to_the_memory() {
    let text = || Arc::new(StringArray::from_iter_values((0..64).map(|_| "x".repeat(1 << 14)))) as ArrayRef;
    let numbers = Arc::new(Float32Array::from_iter_values((0..64).map(|row| row as f32 / 3.0)));
    let csv = format!("a,t\n{}", format!("1.5,{}\n", "x".repeat(1 << 14)).repeat(64));
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [("a.parquet", parquet(vec![("a", numbers), ("t", text())])), ("a.csv", csv.into())] {
        fs::write(folder.path().join(name), content).unwrap();
        let opened = |memory| open(&folder.path().join(name), &Selection::default(), Path::new(""), memory);
        let input = opened(1 << 20).unwrap();
        assert!(input.vectors().is_ok() && input.some_columns(&[], 1 << 20).is_ok() && input.columns(4 << 20).is_ok());
        assert!(input.columns(1 << 20).unwrap_err().to_string().contains("--carry"), "{name}");
        let error = opened(200).and_then(|input| input.vectors()).unwrap_err();
        assert!(matches!(error, crate::Error::Memory { .. }), "{name}: {error}");
    }
}

#[test]
fn sparse_data_may_unpack_to_far_more_than_its_size() {
    let mut file = flate2::write::GzEncoder::new(vec![], flate2::Compression::best());
    file.write_all(&npy("'|u1'", "(80000, 1000)", &vec![0; 80_000_000])).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.npy.gz"), file.finish().unwrap()).unwrap();
    let opened = |memory| open(&folder.path().join("a.npy.gz"), &Selection::default(), Path::new(""), memory);
    assert_eq!(opened(100 << 20).unwrap().shape().rows, 80_000);
    assert!(opened(20 << 20).is_err_and(|error| matches!(error, crate::Error::Memory { .. })));
}

#[test]
fn limits_and_lying_headers_are_refused() {
    let wide = MOST_DIMENSIONS + 1;
    assert_refused(Contents::file("a.npy", npy("'|u1'", &format!("(1, {wide})"), &vec![0; wide]), ""), &["limit"]);
    assert_refused(
        Contents::file("a.npy", npy("'<f8'", "(4000000000, 4000000000, 4000000000)", &[0; 8]), ""),
        &["truncated"],
    );
    assert_refused(Contents::file("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", ""), &["header claims"]);
    assert_refused(Contents::file("a.npy", npy("'<f4'", &"(".repeat(9000), &[]), ""), &["structured"]);
    assert_refused(Contents::file("a.fbin", bytemuck::bytes_of(&[i32::MAX, 1 << 20, 0]), ""), &["truncated"]);
    assert_refused(
        Contents::file("a.jsonl", format!("{{\"v\":{}1{}}}", "[".repeat(99), "]".repeat(99)), ""),
        &["nested at most"],
    );
    assert_refused(Contents::file("a.csv", vec![b'1'; limits::MAX_LINE_BYTES + 1], ""), &["line 1 is longer"]);

    let mut member = flate2::write::GzEncoder::new(vec![], flate2::Compression::best());
    member.write_all(&[b'0'; 1 << 22]).unwrap();
    assert_refused(
        Contents::file("a.csv.gz", member.finish().unwrap().repeat(2000), ""),
        &["unpacking", "store the file uncompressed"],
    );
}
