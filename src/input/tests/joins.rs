//! Tests how a file of labels is joined to the input's rows.

use super::*;

/// Reads a table of four rows, which has these `ids` in a column of this `name`, with a file that holds `labels`.
fn join(name: &str, ids: [&str; 4], labels: &str, selection: &str) -> Result<Contents> {
    let rows = String::from_iter(ids.iter().map(|id| format!("{id},\"[1, 2]\"\n")));
    let files = [("a.csv", format!("{name},v\n{rows}").into_bytes()), ("l.csv", labels.into())];
    Contents::files(
        &files.each_ref().map(|(name, content)| (*name, &content[..])),
        &format!("labels = 'l.csv'\n{selection}"),
    )
}

#[track_caller]
fn assert_labels(read: Result<Contents>, labels: &str, how: &str) {
    let read = read.unwrap();
    assert_eq!((read.labels().join(" "), read.description.labels_join.unwrap()), (labels.into(), how.into()));
}

const CELLS: [&str; 4] = ["AC-1", "GT-1", "CA-1", "TG-1"];
const COUNTED: [&str; 4] = ["0", "1", "2", "3"];

#[test]
fn tables_that_share_ids_are_joined_on_them() {
    let sorted = |header: &str| format!("{header}TG-1,d\nCA-1,c\nAC-1,a\nGT-1,b\n");
    assert_labels(join("Barcode", CELLS, &sorted("Barcode,kind\n"), ""), "a b c d", "joined by `Barcode`");
    assert_labels(join("", CELLS, &sorted("cell,label\n"), ""), "a b c d", "joined by `index` and `cell`");
    assert_labels(join("sample", CELLS, &sorted("sample,label\n"), ""), "a b c d", "joined by `sample`");
    assert_labels(join("id", CELLS, &sorted(""), ""), "a b c d", "joined by `id` and `column_0`");
    assert_labels(join("id", COUNTED, "label,id\nd,3.0\nc,2.0\na,0.0\nb,1.0\n", ""), "a b c d", "joined by `id`");
    assert_labels(join("", ["7", "2", "9", "4"], ",label\n2,b\n4,d\n7,a\n9,c\n", ""), "a b c d", "joined by `index`");
    // An index that only counts the rows is ignored if there are real ids beside it.
    let indexed = ",id,label\n0,TG-1,d\n1,CA-1,c\n2,AC-1,a\n3,GT-1,b\n";
    assert_labels(join("id", CELLS, indexed, ""), "a b c d", "joined by `id`");
    assert_eq!(join("id", CELLS, indexed, "").unwrap().description.carried, ["id", "index", "label"]);
}

#[test]
fn labels_that_are_missing_stay_missing() {
    assert_labels(
        join("id", CELLS, "id,label\nTG-1,d\nAC-1,a\n", ""),
        "a ∅ ∅ d",
        "joined by `id`, with none for 2 rows",
    );
    assert_labels(join("", COUNTED, ",label\n3,d\n0,a\n", ""), "a ∅ ∅ d", "joined by `index`, with none for 2 rows");
}

#[test]
fn repeated_and_foreign_ids_are_errors() {
    let labels = |last: &str| format!("id,label\nTG-1,d\nCA-1,c\nAC-1,a\n{last},b\n");
    assert_refused(join("id", CELLS, &labels("AC-1"), ""), &["l.csv", "repeats `AC-1` in rows 2 and 3"]);
    assert_refused(join("id", CELLS, &labels("XX-1"), ""), &["l.csv", "1 ids", "`XX-1`", "--id="]);
    assert_refused(join("id", CELLS, &labels(""), ""), &["l.csv", "no id in row 3"]);
    assert_refused(join("id", ["AC-1", "GT-1", "AC-1", "TG-1"], &labels("GT-1"), ""), &["a.csv", "repeats `AC-1`"]);
    assert_refused(join("", CELLS, "barcode,label\nAC,a\nGT,b\nCA,c\nTG,d\n", ""), &["4 ids", "`AC`", "`AC-1`"]);
    assert_refused(
        join("name", ["a", "b", "a", "c"], "label\na\nb\na\nb\n", "id = 'name'"),
        &["input.id", "repeats `a`"],
    );
}

#[test]
fn position_serves_only_where_a_table_has_no_ids() {
    let by_position = |read| assert_labels(read, "d c a b", "joined by position");
    by_position(join("id", CELLS, "label\nd\nc\na\nb\n", ""));
    by_position(join("id", CELLS, ",label\n0,d\n1,c\n2,a\n3,b\n", ""));
    by_position(join("id", CELLS, "id,label\nTG-1,d\nCA-1,c\nAC-1,a\nGT-1,b\n", "id = ''"));
    by_position(join("patient_id", ["p", "p", "q", "q"], "patient_id,label\np,d\np,c\nq,a\nq,b\n", ""));
    by_position(join("", COUNTED, ",label\n17,d\n5,c\n40,a\n2,b\n", ""));
}

#[test]
fn row_numbers_in_another_order_are_asked_about() {
    let shuffled = ",label\n3,d\n2,c\n0,a\n1,b\n";
    assert_refused(join("", COUNTED, shuffled, ""), &["another order", "--id 'index'", "--id="]);
    assert_labels(join("", COUNTED, shuffled, "id = 'index'"), "a b c d", "joined by `index`");
    assert_labels(join("", COUNTED, shuffled, "id = ''"), "d c a b", "joined by position");
}
