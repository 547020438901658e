//! Tests that one matrix is read alike from every form in which real writers save it.

use super::*;
use crate::{
    Metric,
    vectors::{Block, Element, Vectors, consolidate},
};

#[test]
fn every_form_gives_the_same_values_hash_and_labels() {
    let mut hashes = [None, None];
    for path in forms() {
        let name = path.file_name().unwrap().to_str().unwrap();
        let whole = name.starts_with("int-");
        let labelled = name.contains("-kind.");
        let read = Contents::path(&path, if labelled { "labels = 'kind'" } else { "" }).unwrap();
        let value = |i: u32, j: u32| f64::from((7 * i + 5 * j) % 13);
        let row = |i| (0..4).map(|j| if whole { value(i, j) } else { value(i, j) / 4.0 - 1.0 }).collect::<Vec<_>>();
        assert_eq!(read.rows, (0..12).map(row).collect::<Vec<_>>(), "{name}");
        assert_eq!(*hashes[usize::from(whole)].get_or_insert(read.hash), read.hash, "{name}");
        if labelled {
            assert_eq!(read.labels(), ["cat", "dög", "∅"].repeat(4), "{name}");
        }
    }
    assert_ne!(hashes[0], hashes[1]);
}

fn read(name: &str) -> Contents {
    Contents::file(name, form(name), "").unwrap()
}

#[test]
fn other_columns_are_carried() {
    let cells = read("anndata-kind.h5ad");
    assert_eq!(cells.description.carried, ["index", "kind", "reads", "ok"]);
    assert_eq!(cells.column("index")[11], "cell11");
    assert_eq!(cells.column("reads")[..2], ["5", "∅"]);
    assert_eq!(cells.column("ok")[..3], ["false", "true", "false"]);
    assert_eq!(read("compound-kind.h5ad").column("index")[10], "cell10");
    assert_eq!(read("deflated.npz").column("input_y")[..3], ["a", "b", "ä"]);
    assert_eq!(read("deflated.npz").column("flag")[..2], ["false", "true"]);
    assert_eq!(read("word2vec.vec").column("word")[..6], ["\"", "nan", ",", "1984", "#", "\""]);
    assert_eq!(read("wide-kind.parquet").column("__index_level_0__")[..4], ["0", "1", "4", "2"]);
    assert_eq!(read("int-images.parquet").column("tokens")[..3], ["[]", "[1]", "[1, 1]"]);
    assert_eq!(read("numbered-kind.h5ad").description.carried, cells.description.carried);
    assert!(
        read("numbered-kind.h5ad").columns.get("kind").unwrap().is_ordered
            && !cells.columns.get("kind").unwrap().is_ordered
    );
    assert_eq!(read("cells.loom").column("CellID")[11], "cell11");
    assert_eq!(read("matlab.mat").column("year")[11], "2011.0");
    assert_eq!(read("words.json").column("index")[11], "l");
    assert_eq!(read("spark.csv").column("band")[0], "(-1.003, 0.0]");
    assert_eq!(read("records-kind.jsonl").column("year")[11], "2011");
}

#[test]
fn an_angular_benchmark_asks_for_cosine() {
    assert_eq!(read("ann-benchmarks.hdf5").description.metric, Some(Metric::Cosine));
    assert_eq!(read("lzf.h5").description.metric, None);
}

#[test]
fn plain_binary_files_take_no_memory() {
    let memory = |name| {
        open(&Path::new("tests/data/forms").join(name), &Selection::default(), Path::new(""), MEMORY).unwrap().memory()
    };
    for name in
        ["f16.npy", "stored.npz", "a.fvecs", "a.fbin", "bf16.safetensors", "views-kind.arrow", "ann-benchmarks.hdf5"]
    {
        assert_eq!(memory(name), 0, "{name}");
    }
    assert_eq!(memory("int-images.parquet"), 48);
    assert_eq!(memory("glove.txt"), 4 * 48);
}

#[test]
fn a_glob_is_read_in_natural_order() {
    let read = Contents::path(Path::new("tests/data/forms/shards-kind.d/part-*.parquet"), "").unwrap();
    assert_eq!(read.column("year"), (2000..2012).map(|year| year.to_string()).collect::<Vec<_>>());
}

#[test]
fn partition_folders_are_carried() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["lang=de%2Fat", "lang=__HIVE_DEFAULT_PARTITION__", "_temporary"] {
        fs::create_dir(root.path().join(folder)).unwrap();
        fs::write(root.path().join(folder).join("0.parquet"), form("shards-kind.d/part-1.parquet")).unwrap();
    }
    assert_eq!(Contents::path(root.path(), "labels = 'lang'").unwrap().labels(), ["∅", "∅", "de/at", "de/at"]);
}

#[test]
fn arrays_of_many_blocks_keep_their_order_and_precision() {
    let rows = 4300;
    let width = 1000;
    let value = |row: usize, column: usize| ((row + 3 * column) % 251) as u8;
    let columns = Vec::from_iter((0..width).flat_map(|column| (0..rows).map(move |row| value(row, column))));
    let mut file = npy("'|u1'", &format!("({rows}, {width})"), &columns);
    let order = file.windows(5).position(|word| word == b"False").unwrap();
    file[order..][..5].copy_from_slice(b"True ");
    let read = Contents::file("a.npy", file, "").unwrap();
    assert!((0..rows).all(|row| (0..width).all(|column| read.rows[row][column] == f64::from(value(row, column)))));

    // Only the middle block needs more than f32.
    let blocks = [0.5, 0.1, 2.0].map(|value| Block::packed(vec![value; 2].into(), Element::F64, 1).narrowed_if_exact());
    let vectors = Vectors::new(consolidate(blocks.into_iter(), 6), 1);
    let mut values = [0.0; 6];
    values.chunks_mut(1).enumerate().for_each(|(row, out)| vectors.read(row, out));
    assert_eq!(values, [0.5, 0.5, 0.1, 0.1, 2.0, 2.0]);
}

#[test]
fn large_integers_stay_exact() {
    let ids = [-1, (1 << 53) - 1, u32::MAX.into(), 16_777_217i64];
    let read = Contents::file("ids.npy", npy("'<i8'", "(2, 2)", bytemuck::bytes_of(&ids)), "").unwrap();
    assert_eq!(read.rows.concat().iter().map(|&id| id as i64).collect::<Vec<_>>(), ids);
}

#[test]
fn the_sample_has_the_values_of_the_published_table() {
    let read = Contents::path(Path::new("data-samples/digits.parquet"), "labels = 'digit'").unwrap();
    assert_eq!((read.rows.len(), read.rows[0].len()), (5620, 64));
    assert_eq!(read.rows[0][..8], [0., 1., 6., 15., 12., 1., 0., 0.]);
    assert_eq!(read.rows.concat().iter().sum::<f64>(), 1_766_476.0);
    assert_eq!(read.labels().iter().map(|digit| digit.parse::<u32>().unwrap()).sum::<u32>(), 25_263);
}

/// The columns are read in four strips, each of another type here, and the rows make several blocks.
#[test]
fn parquet_columns_of_mixed_types_keep_their_values() {
    use arrow_schema::DataType::{Float32, Float64, Int64, UInt8};
    let rows = 2500;
    let width = 250;
    let kind = |column: usize| [UInt8, Float32, Int64, Float64][column / 63].clone();
    // Only the last block needs f64.
    let value = |row: usize, column: usize| match (row, column) {
        (2499, 249) => 0.1,
        _ => ((row * 7 + column * 13) % 251) as f64,
    };
    let column = |column| {
        let values = arrow_array::Float64Array::from_iter_values((0..rows).map(|row| value(row, column)));
        (format!("v{column}"), arrow_cast::cast(&values, &kind(column)).unwrap())
    };
    let mut file = vec![];
    crate::files::write_parquet(&RecordBatch::try_from_iter((0..width).map(column)).unwrap(), &mut file).unwrap();
    let expected = Vec::from_iter((0..rows).map(|row| Vec::from_iter((0..width).map(|column| value(row, column)))));
    assert!(Contents::file("a.parquet", file, "vectors = 'v*'").unwrap().rows == expected);
}
