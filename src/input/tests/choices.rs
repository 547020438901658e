//! Which columns become the vectors, the labels and the carried columns.

use super::*;

/// A name, and the value in each row.
type Column = (&'static str, fn(u32) -> f64);

/// A CSV file of 12 rows.
fn table(columns: &[Column]) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let rows = (0..12).map(|row| line(columns.iter().map(|(_, value)| value(row).to_string()).collect()));
    line(columns.iter().map(|(name, _)| name.to_string()).collect()) + &rows.collect::<String>()
}

fn feature(row: u32) -> f64 {
    f64::from(row * 7 % 5) + 0.5
}

fn class(row: u32) -> f64 {
    f64::from(row % 3)
}

#[test]
fn ids_and_classes_are_left_out_and_said_to_be() {
    let odd_ones: [Column; 6] = [
        ("CellID", class),
        ("Unnamed: 0", class),
        ("true_label", feature),
        ("n", |row| f64::from(row * row + 100)),
        ("digit", class),
        ("f5", class),
    ];
    for odd in odd_ones {
        let text = table(&[("f1", feature), ("f2", feature), ("f3", feature), ("f4", feature), odd]);
        let description = Read::file("a.csv", text, "").unwrap().description;
        assert_eq!(description.vectors, ["f1", "f2", "f3", "f4"]);
        assert_eq!(description.carried, [odd.0]);
        assert!(description.summary().contains(&format!("left out: {} (", odd.0)), "{}", description.summary());
    }
    let text = table(&[("age", class), ("type_token_ratio", feature), ("width", feature), ("row_3", feature)]);
    assert_eq!(Read::file("a.csv", text, "").unwrap().description.dimension, 4);
}

#[test]
fn vectors_take_names_and_patterns() {
    let text = table(&[("id", class), ("PC1", feature), ("PC2", class), ("PC_kind", class), ("score", feature)]);
    let read = |selection| Read::file("a.csv", &text, selection);
    assert_eq!(read("vectors = 'PC*'\nlabels = 'PC_kind'").unwrap().description.vectors, ["PC1", "PC2"]);
    assert_eq!(read("vectors = ['score', 'id']").unwrap().rows[1], [2.5, 1.0]);
    assert_eq!(read("vectors = 'PC?'\ncarry = ['s*']\nlabels = 'id'").unwrap().description.carried, ["score", "id"]);
    assert_refused(read("vectors = 'pc1'"), &["input.vectors", "`pc1`", "`PC1`"]);
    assert_refused(read("labels = 'kind'"), &["`kind`", "`PC_kind`"]);

    let cells = |selection| Read::file("a.h5ad", form("anndata-kind.h5ad"), selection);
    assert_eq!(cells("vectors = 'X_umap'").unwrap().description.dimension, 2);
    assert_refused(cells("vectors = 'X'"), &["sparse", "pca"]);
    let wide = Read::file("a.parquet", form("wide-kind.parquet"), "vectors = ['PC3', 'PC1']").unwrap();
    assert_eq!(wide.rows[0], [1.5, -1.0]);
}

#[test]
fn carried_columns_give_way_to_the_maps() {
    let read = Read::file("a.csv", "x,Y,center,input_x,vec\n1,2,3,4,[1]\n5,6,7,8,[2]\n", "labels = 'center'").unwrap();
    assert_eq!(read.description.carried, ["input_x", "input_Y", "input_center", "input_input_x"]);
    assert_eq!(read.labels(), ["3", "7"]);
}

fn with_labels(name: &str, content: impl AsRef<[u8]>, column: &str) -> Result<Read> {
    let vectors = npy("'|u1'", "(3, 2)", &[1, 2, 3, 4, 5, 6]);
    Read::files(&[("a.npy", &vectors), (name, content.as_ref())], &format!("labels = '{name}{column}'"))
}

#[test]
fn labels_come_from_side_files() {
    for (name, text, labels) in [
        ("l.txt", "Ankle boot\nSmith, J.\n\"\n", ["Ankle boot", "Smith, J.", "\""]),
        ("l.txt", "3\n\n4\n", ["3", "∅", "4"]),
        ("l.txt", "3\n4\n5\n\n\n", ["3", "4", "5"]),
        ("l.txt", "1.0e+00\nnan\n2.5e+00\n", ["1.0", "∅", "2.5"]),
        ("l.csv", "kind\r\na\r\n\"\"\r\n\"b, c\"\r\n", ["a", "∅", "b, c"]),
        ("l.csv", "0\n7\n8\n9\n", ["7", "8", "9"]),
        ("l.csv", "digit\n7\n\n9\n", ["7", "∅", "9"]),
        ("l.csv", ",0\n0,a\n1,b\n2,a\n", ["a", "b", "a"]),
        ("l.csv", "Run 3\n\nid,kind,\n0,a,\n1,b,\n2,a,\n", ["a", "b", "a"]),
        ("l.tsv", "word\tlabel\n\"\ta\nthe\tb\n\"\ta\n", ["a", "b", "a"]),
        ("l.json", "[\"a\", null, \"b\"]", ["a", "∅", "b"]),
    ] {
        assert_eq!(
            with_labels(name, text, "").unwrap_or_else(|error| panic!("{text:?}: {error}")).labels(),
            labels,
            "{text:?}"
        );
    }
    assert_eq!(with_labels("l.ivecs", bytemuck::bytes_of(&[3, 7, 8, 9]), "").unwrap().labels(), ["7", "8", "9"]);
    assert_eq!(with_labels("l.ivecs", bytemuck::bytes_of(&[1, 7, 1, 8, 1, 9]), "").unwrap().labels(), ["7", "8", "9"]);
    assert_eq!(with_labels("l.npy", npy("'|S2'", "(3,)", b"a\0bcd\0"), "").unwrap().labels(), ["a", "bc", "d"]);
}

#[test]
fn a_side_file_brings_its_other_columns() {
    let text = "title;topic;year\nA;x;1999\nB;y;2000\nC;x;\n";
    assert_refused(with_labels("meta.csv", text, ""), &["meta.csv", "`topic`", "FILE:COLUMN"]);
    let read = with_labels("meta.csv", text, ":topic").unwrap();
    assert_eq!(read.labels(), ["x", "y", "x"]);
    assert_eq!(read.column("year"), ["1999", "2000", "∅"]);
}

#[test]
fn labels_of_another_length_are_never_shifted_to_fit() {
    assert_refused(with_labels("l.txt", "1\n2\n3\n4\n", ""), &["4 rows", "3 vectors"]);
    assert_refused(with_labels("l.txt", "a\nb\na\nb\n", ""), &["4 rows"]);
    assert_refused(with_labels("l.csv", "digit\n1\n2\n", ""), &["2 rows"]);
    assert_refused(with_labels("l.npy", npy("'|u1'", "(3, 2)", &[0; 6]), ""), &["2 values a row"]);
}
