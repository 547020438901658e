//! Tests text as people and spreadsheets save it.

use super::*;

const ROWS: [[f64; 2]; 3] = [[1.5, -2.0], [0.25, 3.0], [4.0, 0.5]];

#[test]
fn what_surrounds_a_table_changes_nothing() {
    for text in [
        "a,b\n1.5,-2\n0.25,3\n4,0.5",
        "a,b\r1.5,-2\r0.25,3\r4,0.5\r",
        "a,b\r\r\n1.5,-2\r\r\n0.25,3\r\r\n4,0.5\r\r\n",
        "Components, run 3\n\na,b\n1.5,-2\n0.25,3\n4,0.5\n,\n  \n\n",
        "# made on 2024-01-02\n# by hand\na, b\n1.5, -2\n0.25, 3\n4, 0.5\n",
        "# a,b\n1.5,-2\n0.25,3\n4,0.5\n",
        "Report,,\na,b,\n1.5,-2,\n0.25,3,\n4,0.5,\n",
        "a,b\n1.5,-2,\n0.25,3,\n4,0.5,\n",
        "sep=;\na;b\n1,5;-2\n0,25;3\n4;0,5\n",
        "\"a\",\"b\"\n\"1,5\",\"-2\"\n\"0,25\",\"3\"\n\"4\",\"0,5\"\n",
        "a|b\n15e-1|-2\n+.25|3.\n4|5E-1\n",
        "\"a\" \"b\"\n\"cell 1\" 1.5 -2\n\"cell 2\" 0.25 3\n\"cell 3\" 4 0.5\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",0.25,3\n\"3\",4,0.5\n",
        "   a      b\n 1.50  -2.00\n 0.25   3.00\n 4.00   0.50\n",
    ] {
        let read = Contents::file("a.csv", text, "").unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(read.rows, ROWS, "{text:?}");
        assert_eq!(read.description.vectors, ["a", "b"], "{text:?}");
    }
}

#[test]
fn a_vector_may_be_printed_in_one_cell() {
    for text in [
        "id,v\nx,[1.5, -2]\ny,[0.25, 3]\nz,[4, 0.5]\n",
        "id,v\nx,[ 1.5 -2. ]\ny,\"[0.25\n 3.]\"\nz,[4.  0.5]\n",
        "v\n\"[np.float32(1.5), np.float32(-2)]\"\n\"array([0.25, 3.], dtype=float32)\"\n\"tensor([[4, 0.5]])\"\n",
        "x\t{1.5,-2}\ny\t{0.25,3}\nz\t{4,0.5}\n",
        "x\t1.5 -2.0\ny\t0.25 3.0\nz\t4.0 0.5\n",
        "[1.5, -2]\n[0.25, 3]\n[4, 0.5]\n",
    ] {
        assert_eq!(Contents::file("a.txt", text, "").unwrap().rows, ROWS, "{text:?}");
    }
    for (name, text) in [("a.jsonl", "[1.5,-2]\n[0.25,3]\n[4,0.5]\n"), ("a.json", "[[1.5,-2],\n[0.25,3],[4,0.5]]")] {
        assert_eq!(Contents::file(name, text, "").unwrap().rows, ROWS, "{text:?}");
    }
}

#[test]
fn json_records_need_not_share_their_keys() {
    let text = r#"{"v": [1.5, -2], "note": "a \"]\" \u00e4"}
        {"n": 7, "v": [0.25, 3], "zip": "01067"}
        {"v": [4, 0.5], "n": null, "meta": {"a": [1]}}"#;
    let read = Contents::file("a.jsonl", text, "").unwrap();
    assert_eq!(read.rows, ROWS);
    assert_eq!(read.column("note"), ["a \"]\" ä", "∅", "∅"]);
    assert_eq!(read.column("n"), ["∅", "7", "∅"]);
    assert_eq!(read.column("zip"), ["∅", "01067", "∅"]);
    assert_eq!(read.column("meta")[2], r#"{"a": [1]}"#);
}

#[test]
fn printed_f32_comes_back_and_finer_values_are_kept() {
    let read = |text: &str| Contents::file("a.csv", text, "").unwrap().rows.concat();
    assert_eq!(
        read("0.1,1.2345679e-05\n-3.1415927,0.3\n"),
        [0.1f32, 1.2345679e-5, -std::f32::consts::PI, 0.3].map(f64::from)
    );
    assert_eq!(read("0.1,0.2\n0.3,0.12345678901\n"), [0.1, 0.2, 0.3, 0.12345678901]);
    assert_eq!(read("7,1000000001\n3,1000000002\n"), [7.0, 1_000_000_001.0, 3.0, 1_000_000_002.0]);
    assert_eq!(read("2e-60,1e60\n1e-60,3e60\n"), [2e-60, 1e60, 1e-60, 3e60]);
}

#[test]
fn carried_text_is_not_changed() {
    let text = "id,zip,big,price,size,vec\n7,01067,12345678901234567890,0.1,5\" disk,[1]\n\
                NA,80331,1,\"1,234.5\",\"a \"\"b\"\"\",[2]\n";
    let read = Contents::file("a.csv", text, "").unwrap();
    assert_eq!(read.column("id"), ["7", "∅"]);
    assert_eq!(read.column("zip"), ["01067", "80331"]);
    assert_eq!(read.column("big"), ["12345678901234567890", "1"]);
    assert_eq!(read.column("price"), ["0.1", "1,234.5"]);
    assert_eq!(read.column("size"), ["5\" disk", "a \"b\""]);
}

#[test]
fn columns_on_either_side_of_many_features_are_carried() {
    let features = ["-12", "0.5", "999", "-0"].repeat(5).join(",");
    let text = format!("a,{features},x,1.5\n\"b,c\",{features},\"y,z\",2.5\nd,{features},w,3.5,\n");
    let read = Contents::file("a.csv", text, "labels = 'column_22'").unwrap();
    assert_eq!(read.rows[2].iter().map(f64::to_string).collect::<Vec<_>>().join(","), features);
    assert_eq!([read.column("column_0"), read.column("column_21")], [["a", "b,c", "d"], ["x", "y,z", "w"]]);
    assert_eq!(read.labels(), ["1.5", "2.5", "3.5"]);
}

#[test]
fn stray_quotes_swallow_no_rows() {
    let read = Contents::file("a.tsv", "\"\t1.5\t-2\nthe\t0.25\t3\n\"\t4\t0.5\n", "").unwrap();
    assert_eq!(read.rows, ROWS);
}

#[test]
fn a_first_row_that_may_be_a_header_is_asked_about() {
    let text = "0,1,2\n5,3,8\n9,1,4\n";
    assert_refused(Contents::file("a.csv", text, ""), &["line 1", "input.header"]);
    assert_eq!(Contents::file("a.csv", text, "header = true").unwrap().rows.len(), 2);
    assert_eq!(Contents::file("a.csv", text, "header = false").unwrap().rows.len(), 3);
    let spectra = "sample,400,402.5\n1,0.5,0.25\n2,0.1,0.75\n";
    assert_refused(Contents::file("a.csv", spectra, ""), &["input.header"]);
}

#[test]
fn bad_rows_are_named_by_line_and_counted() {
    let table = |bad: &str| {
        format!("title\n\na,b,c\n{}{bad}\n{}{bad}\n", "1.5,2.5,3.5\n".repeat(40), "2.5,1.5,0.5\n".repeat(9))
    };
    for (bad, word) in [
        ("1.5,nan,2", "`nan` in `b`"),
        ("1.5,2,-inf", "`-inf` in `c`"),
        ("1.5,,2", "no value in `b`"),
        ("1.5,2", "2 cells"),
        ("1.5,2,3,4", "4 cells"),
        ("1.5,\"1,234.5\",2", "`1,234.5`"),
    ] {
        assert_refused(Contents::file("a.csv", table(bad), ""), &["line 44", word, "first of 2"]);
    }
    assert_refused(
        Contents::file("a.csv", "1.5,2.5\n1.5,2.5,3.5\n2.5,1.5,0.5\n0.5,1.5,2.5\n", ""),
        &["line 1", "2 cells"],
    );
    assert_refused(Contents::file("a.csv", "#DIV/0!,2.5,1.5\n1.5,2.5,3.5\n2.5,1.5,0.5\n", ""), &["line 1", "#DIV/0!"]);
    assert_refused(Contents::file("a.csv", "id,a\n1,2.5\n2,1.5\nTotal,4.0\n", ""), &["line 4", "totals"]);
    assert_refused(Contents::file("a.csv", "a,b\nm,kg\n1.5,2.5\n0.5,1.5\n2.5,0.5\n", ""), &["line 2", "`m`"]);
    assert_refused(Contents::file("a.csv", "a,b\n1.5,(2.5)\n0.5,(1.5)\n", ""), &["line 2", "`(2.5)`"]);
    assert_refused(Contents::file("a.csv", "id,v\na,[0.1 0.2 ... 0.9]\n", ""), &["line 2", "shortened"]);
    assert_refused(Contents::file("a.csv", b"name,a\nM\xfcller,1.5\nb,2.5\n", ""), &["line 2", "UTF-8"]);
    assert_refused(Contents::file("a.vec", "3 2\na 1.5 2\nb 2 3\n", ""), &["declares 3 rows", "2 follow"]);
    assert_refused(
        Contents::file("a.jsonl", "{\"v\":[1,2]}\n{\"v\":[1,NaN]}\n{\"v\":null}\n", ""),
        &["line 2", "first of 2"],
    );
    assert_refused(Contents::file("a.jsonl", "{\"v\":[1,2]}\n{\"v\":[1,", ""), &["line 2", "JSON"]);
}

#[test]
fn an_empty_row_within_a_table_is_never_skipped() {
    for (text, line) in [
        ("a,b\n1.5,2\n,\n3,4.5\n", "line 3"),
        ("a,b\n,\n1.5,2\n3,4.5\n", "line 2"),
        ("a\tb\r\n1.5\t2\r\n\t\r\n3\t4.5\r\n", "line 3"),
        ("1.5 2\n3 4.5\n\n5 6\n", "line 3"),
        ("a\n1.5\n\n2.5\n", "line 3"),
        ("a\n1.5\n\"\"\n2.5\n", "line 3"),
    ] {
        assert_refused(Contents::file("a.csv", text, ""), &[line, "only bad row"]);
    }
    let read = Contents::file("a.csv", "a,b\n1.5,2\n3,4.5\n,\n,\n\n", "").unwrap();
    assert_eq!(read.description.passed_over, ["2 empty rows around the table"]);
}

#[test]
fn booleans_and_strings_of_bits_are_numbers() {
    let rows = |name, text| Contents::file(name, text, "").unwrap().rows;
    assert_eq!(rows("a.csv", "a,b,c\n1.5,True,FALSE\n2,False,TRUE\n"), [[1.5, 1.0, 0.0], [2.0, 0.0, 1.0]]);
    assert_eq!(rows("a.jsonl", "{\"v\":[true,false]}\n{\"v\":[false,true]}\n"), [[1.0, 0.0], [0.0, 1.0]]);
    let bits = [[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]];
    assert_eq!(rows("a.csv", "name,mass,fp\na,1.5,001000001\nb,2.5,110000000\n"), bits);
    assert_eq!(rows("a.jsonl", "{\"fp\":\"001000001\"}\n{\"fp\":\"110000000\"}\n"), bits);
    assert_eq!(rows("a.csv", "a,b\n10000000,1.5\n23000000,2.5\n"), [[1e7, 1.5], [2.3e7, 2.5]]);
}

#[test]
fn json_whose_keys_could_be_rows_or_columns_is_asked_about() {
    let text = r#"{"cat": [1.5, 2, 3], "dog": [4, 5, 6.5]}"#;
    assert_refused(Contents::file("a.json", text, ""), &["columns or the rows", "--header"]);
    assert_eq!(Contents::file("a.json", text, "header = false").unwrap().rows, [[1.5, 2.0, 3.0], [4.0, 5.0, 6.5]]);
    assert_eq!(Contents::file("a.json", text, "header = true").unwrap().rows, [[1.5, 4.0], [2.0, 5.0], [3.0, 6.5]]);
    assert_refused(
        Contents::file("a.json", r#"{"id": ["a", "b", "c"], "v": [[1, 2], [3, 4]]}"#, ""),
        &["\"v\" has 2 items"],
    );
    assert_refused(Contents::file("a.json", r#"{"v": [[1, 2], [3, 4], [5, null]]}"#, ""), &["row 2 "]);
}
