//! Tests which columns become the vectors, the labels and the carried columns.

use super::*;

/// A column's name, and a function that gives its value in each row.
type ColumnSpec = (&'static str, fn(u32) -> f64);

/// Returns a CSV file of 12 rows.
fn table(columns: &[ColumnSpec]) -> String {
    long_table(12, columns)
}

fn long_table(rows: u32, columns: &[ColumnSpec]) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let rows = (0..rows).map(|row| line(columns.iter().map(|(_, value)| value(row).to_string()).collect()));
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
    let odd_ones: [ColumnSpec; 6] = [
        ("CellID", class),
        ("Unnamed: 0", class),
        ("true_label", feature),
        ("n", |row| f64::from(row * row + 100)),
        ("digit", class),
        ("f5", class),
    ];
    for odd in odd_ones {
        let text = table(&[("f1", feature), ("f2", feature), ("f3", feature), ("f4", feature), odd]);
        let description = Contents::file("a.csv", text, "").unwrap().description;
        assert_eq!(description.vectors, ["f1", "f2", "f3", "f4"]);
        assert_eq!(description.carried, [odd.0]);
        assert!(description.summary().contains(&format!("left out: {} (", odd.0)), "{}", description.summary());
    }
    let text = table(&[("age", class), ("type_token_ratio", feature), ("width", feature), ("row_3", feature)]);
    assert_eq!(Contents::file("a.csv", text, "").unwrap().description.dimension, 4);
}

#[test]
fn vectors_take_names_and_patterns() {
    let text = table(&[("id", class), ("PC1", feature), ("PC2", class), ("PC_kind", class), ("score", feature)]);
    let read = |selection| Contents::file("a.csv", &text, selection);
    assert_eq!(read("vectors = 'PC*'\nlabels = 'PC_kind'").unwrap().description.vectors, ["PC1", "PC2"]);
    assert_eq!(read("vectors = ['score', 'id']").unwrap().rows[1], [2.5, 1.0]);
    assert_eq!(read("vectors = 'PC?'\ncarry = ['s*']\nlabels = 'id'").unwrap().description.carried, ["score", "id"]);
    assert_refused(read("vectors = 'pc1'"), &["input.vectors", "`pc1`", "`PC1`"]);
    assert_refused(read("labels = 'kind'"), &["`kind`", "`PC_kind`"]);

    let cells = |selection| Contents::file("a.h5ad", form("anndata-kind.h5ad"), selection);
    assert_eq!(cells("vectors = 'X_umap'").unwrap().description.dimension, 2);
    assert_refused(cells("vectors = 'X'"), &["sparse", "pca"]);
    let wide = Contents::file("a.parquet", form("wide-kind.parquet"), "vectors = ['PC3', 'PC1']").unwrap();
    assert_eq!(wide.rows[0], [1.5, -1.0]);
}

#[test]
fn a_numbered_series_stands_alone() {
    let chosen = |names: &[&'static str]| {
        let columns = Vec::from_iter(names.iter().map(|&name| (name, feature as fn(u32) -> f64)));
        Contents::file("a.csv", table(&columns), "").map(|read| (read.description.vectors.join(" "), read))
    };
    let seurat = ["nCount", "percent.mt", "UMAP_1", "UMAP_2", "PC_1", "PC_2", "PC_3", "PC_4", "PC_5", "score"];
    let (vectors, read) = chosen(&seurat).unwrap();
    assert_eq!((vectors.as_str(), read.description.left_out.len()), ("PC_1 PC_2 PC_3 PC_4 PC_5", 5));
    for names in
        [&["CD3", "CD4", "CD8", "CD45", "HLA-DR"][..], &["CD3", "CD4", "FSC"], &["Q1", "Q2", "age", "height", "mass"]]
    {
        assert_eq!(chosen(names).unwrap().0, names.join(" "));
    }
    let two = ["PC1", "PC2", "PC3", "PC4", "PC5", "H1", "H2", "H3", "H4", "H5"];
    assert_refused(chosen(&two).map(|(_, read)| read), &["`PC1` to `PC5`", "`H1` to `H5`", "--vectors"]);
}

#[test]
fn columns_that_hold_nearly_all_the_variance_are_named() {
    let huge = |row: u32| 1000.0 * feature(row * row) + 0.25;
    let imbalance =
        |columns: &[ColumnSpec], selection| Contents::file("a.csv", table(columns), selection).unwrap().imbalance;
    let one: [ColumnSpec; 4] = [("label", class), ("a", feature), ("Time", huge), ("b", feature)];
    let message = imbalance(&one, "").unwrap();
    assert!(
        ["`Time` holds 100.0%", "--vectors '!Time'", "--standardize", "'*,!label'"]
            .iter()
            .all(|part| message.contains(part))
    );
    let two: [ColumnSpec; 4] = [("income", huge), ("a", feature), ("price", huge), ("b", feature)];
    assert!(imbalance(&two, "").unwrap().contains("`income`, `price` hold"));
    assert!(imbalance(&two, "vectors = '!price'").unwrap().contains("`income` holds"));
    assert_eq!(imbalance(&one, "vectors = '!Time'").or(imbalance(&one, "vectors = '*'")), None);
    assert_eq!(imbalance(&[("PC1", huge), ("PC2", feature), ("PC3", feature)], ""), None);
}

#[test]
fn exclusions_narrow_a_pattern_or_the_usual_choice() {
    let text = table(&[("id", class), ("a", feature), ("Time", feature), ("b", feature)]);
    let read = |selection| Contents::file("a.csv", &text, selection).map(|read| read.description);
    assert_eq!(read("vectors = ['*', '!Time']").unwrap().vectors, ["id", "a", "b"]);
    assert_eq!(read("vectors = '!T*'").unwrap().vectors, ["a", "b"]);
    assert_eq!(read("vectors = 'a'\ncarry = '!Time'").unwrap().carried, ["id", "b"]);
    assert_refused(Contents::file("a.csv", &text, "vectors = '!time'"), &["`time`", "`Time`"]);
}

#[test]
fn a_column_is_judged_on_all_its_rows() {
    let sorted_at_first = |row: u32| f64::from(if row < 280 { row } else { row % 7 });
    let whole_at_first = |row: u32| if row < 280 { class(row) } else { feature(row) };
    let text = long_table(300, &[("a", feature), ("rank", sorted_at_first)]);
    assert_eq!(Contents::file("a.csv", text, "").unwrap().description.vectors, ["a", "rank"]);
    let text =
        long_table(300, &[("f1", feature), ("f2", feature), ("f3", feature), ("f4", feature), ("f5", whole_at_first)]);
    assert_eq!(Contents::file("a.csv", text, "").unwrap().description.dimension, 5);
    let text = format!("a,b\n{}{}", "1.5,\n".repeat(280), "2.5,3.5\n".repeat(20));
    assert_refused(Contents::file("a.csv", text, ""), &["line 2", "no value in `b`", "280"]);
}

#[test]
fn a_short_list_or_an_unread_vector_beside_numbers_is_asked_about() {
    let text = "box,a,b,c\n\"[1, 2]\",1.5,2.5,3.5\n\"[3, 4]\",2.5,0.5,1.5\n";
    assert_refused(Contents::file("a.csv", text, ""), &["`box` (2 × 2)", "3 numeric columns"]);
    let text = "embedding,a,b\nAACAPw==,1.5,2.5\nAAAAQA==,2.5,0.5\n";
    assert_refused(Contents::file("a.csv", text, ""), &["`embedding`", "--vectors '!embedding'"]);
    let cells = Contents::file("a.h5ad", form("anndata-kind.h5ad"), "").unwrap().description.summary();
    assert!(cells.contains("X (cannot be read), obsm/X_umap (other vectors)"), "{cells}");
}

#[test]
fn carried_columns_give_way_to_the_maps() {
    let read =
        Contents::file("a.csv", "x,Y,center,input_x,vec\n1,2,3,4,[1]\n5,6,7,8,[2]\n", "labels = 'center'").unwrap();
    assert_eq!(read.description.carried, ["input_x", "input_Y", "input_center", "input_input_x"]);
    assert_eq!(read.labels(), ["3", "7"]);
}

/// Reads three vectors with the labels file `name`. `column` is empty, or a colon and the name of a column.
fn with_labels(name: &str, content: impl AsRef<[u8]>, column: &str) -> Result<Contents> {
    let vectors = npy("'|u1'", "(3, 2)", &[1, 2, 3, 4, 5, 6]);
    Contents::files(&[("a.npy", &vectors), (name, content.as_ref())], &format!("labels = '{name}{column}'"))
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

#[test]
fn a_header_is_never_taken_for_a_label_nor_a_label_for_a_header() {
    let read = |vectors: &str, first: &str, label: fn(usize) -> String, count| {
        let labels = String::from_iter([first.into()].into_iter().chain((0..count).map(|row| label(row) + "\n")));
        let vectors = format!("a,b\n{}{vectors}", "1.5,2.5\n".repeat(60));
        Contents::files(&[("a.csv", vectors.as_bytes()), ("l.txt", labels.as_bytes())], "labels = 'l.txt'")
    };
    let kind = |row: usize| ["cat", "dog"][row % 2].to_owned();
    let document = |row| format!("doc{row}");
    let word = |row| "x".repeat(row + 1);
    assert_eq!(read("", "species\n", kind, 60).unwrap().labels()[..2], ["cat", "dog"]);
    assert_refused(read("", "label\n", kind, 59), &["59 rows", "60 vectors"]);
    assert_refused(read("", "species\n", kind, 59), &["`species`", "looks like a header"]);
    assert_refused(read("", "", document, 61), &["61 rows", "60 vectors"]);
    assert_refused(read(",\n", "", word, 61), &["empty rows", "header or a label"]);
}

#[test]
fn ids_and_labels_may_be_divided_by_spaces_or_commas_in_any_text_file() {
    for delimiter in [" ", ","] {
        let lines = String::from_iter((0..30).map(|row| format!("{row}{delimiter}{}\n", row % 3)));
        let vectors = npy("'|u1'", "(30, 1)", &[0; 30]);
        let read = |text: &str, labels| Contents::files(&[("a.npy", &vectors), ("l.txt", text.as_bytes())], labels);
        assert_eq!(
            read(&format!("node{delimiter}label\n{lines}"), "labels = 'l.txt'").unwrap().labels()[..4],
            ["0", "1", "2", "0"]
        );
        assert_eq!(read(&lines, "labels = 'l.txt:column_1'").unwrap().labels()[..4], ["0", "1", "2", "0"]);
    }
}
