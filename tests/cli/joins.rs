//! Maps, colours, starts and neighbours are joined to the input by id, and new rows are matched to its features by
//! name.

use arrow_array::{cast::AsArray, types::UInt32Type};

use crate::common::*;

const QUICK: &str = "--iterations 30";

/// Makes a folder that has `t.csv` with 200 rows, and its map as `m.csv`.
fn mapped() -> Dir {
    let dir = Dir::new();
    dir.table("t.csv", 0..200, IN_ORDER);
    dir.ok(&format!("embed t.csv -o m.csv {QUICK}"));
    dir
}

#[test]
fn a_map_in_another_order_gives_the_same_scores_and_table() {
    let dir = mapped();
    dir.reverse("m.csv", "reversed.csv");
    assert_eq!(dir.json("evaluate reversed.csv --input t.csv"), dir.json("evaluate m.csv --input t.csv"));
    assert_eq!(dir.ok("export reversed.csv --input t.csv"), dir.text("m.csv"));
    dir.write("foreign.csv", dir.text("reversed.csv").replace(",r7\n", ",other\n"));
    dir.refuses("evaluate foreign.csv --input t.csv", &["foreign.csv", "`other`"]);
}

#[test]
fn colours_follow_the_ids() {
    let dir = mapped();
    dir.write(
        "l.csv",
        String::from_iter(["id,kind\n".into()].into_iter().chain((0..200).map(|row| format!("r{row},k{}\n", row % 5)))),
    );
    dir.reverse("l.csv", "reversed.csv");
    dir.write(
        "l.txt",
        String::from_iter(["kind\n".into()].into_iter().chain((0..200).map(|row| format!("k{}\n", row % 5)))),
    );
    let picture = |map: &str, flags: &str| {
        dir.ok(&format!("plot {map} -o p.png --size 300 {flags}"));
        dir.read("p.png")
    };
    assert!(picture("m.csv", "--color reversed.csv") == picture("m.csv", "--color l.csv"));
    assert!(picture("m.csv", "--color reversed.csv --id=") != picture("m.csv", "--color l.csv"));
    // A subset picks its own rows from a file that has labels for the whole input.
    dir.ok("export m.csv --box=0,-99,99,99 -o half.parquet");
    assert!(picture("half.parquet", "--color l.txt") == picture("half.parquet", "--color reversed.csv"));
}

#[test]
fn a_start_follows_the_ids() {
    let dir = mapped();
    dir.reverse("m.csv", "reversed.csv");
    for start in ["m", "reversed"] {
        dir.ok(&format!("embed t.csv --start {start}.csv -o from-{start}.npy --store .qvis {QUICK}"));
    }
    assert!(dir.read("from-m.npy") == dir.read("from-reversed.npy"));
    // Swapping two ids changes the starting coordinates of those rows, although the vectors and m.csv are the same.
    dir.write("t.csv", dir.text("t.csv").replace("r0,", "_,").replace("r1,", "r0,").replace("_,", "r1,"));
    assert_eq!(dir.ran(&format!("embed t.csv --start m.csv -o from-m.npy --store .qvis {QUICK}")), ["layout"]);
    dir.write("short.csv", &dir.text("m.csv")[..dir.text("m.csv").trim_end().rfind('\n').unwrap()]);
    dir.refuses("embed t.csv --start short.csv -o x.npy", &["short.csv", "no point for 1 "]);
}

#[test]
fn neighbours_follow_the_ids_however_they_are_numbered() {
    let dir = mapped();
    dir.ok("quantize t.csv -o c.arrow");
    dir.ok("graph t.csv --centers c.arrow --k 6 -o g.arrow");
    let neighbors = |name: &str| {
        let table = dir.arrow(name);
        table["neighbors"].as_fixed_size_list().values().as_primitive::<UInt32Type>().values().to_vec()
    };
    let truth = neighbors("g.arrow");
    // The file is in reverse order. Its neighbours may count the rows of the input, or its own.
    for number in [|row: u32| row, |row| 199 - row] {
        let line = |(row, list): (usize, &[u32])| {
            format!("r{row},\"{:?}\"\n", Vec::from_iter(list.iter().copied().map(number)))
        };
        dir.write("n.csv", format!("id,neighbors\n{}", String::from_iter(truth.chunks(6).enumerate().rev().map(line))));
        dir.ok("graph t.csv --centers c.arrow --neighbors n.csv -o given.arrow");
        assert_eq!(neighbors("given.arrow"), truth);
    }
}

#[test]
fn new_rows_meet_the_features_by_name() {
    let dir = mapped();
    dir.table("new.csv", 200..220, IN_ORDER);
    dir.table("mixed.csv", 200..220, [7, 3, 1, 0, 2, 6, 5, 4]);
    let placed = |arguments: &str| {
        dir.ok(&format!("place {arguments} --input t.csv --map m.csv -o placed.npy"));
        dir.read("placed.npy")
    };
    assert!(placed("mixed.csv") == placed("new.csv") && placed("mixed.csv --vectors ?") == placed("new.csv"));
    dir.write("renamed.csv", dir.text("new.csv").replacen("id,a,b,c,d,e,f,g,h", "id,A,B,C,D,E,F,G,H", 1));
    dir.refuses("place renamed.csv --input t.csv --map m.csv -o x.npy", &["lacks 8", "`a`", "--vectors"]);
    assert!(placed("renamed.csv --vectors A,B,C,D,E,F,G,H") == placed("new.csv"));
}

#[test]
fn genes_meet_by_name_across_formats() {
    let dir = Dir::new();
    std::fs::copy(repository("tests/data/forms/cells.loom"), dir.path("cells.loom")).unwrap();
    dir.ok("embed cells.loom -o m.npy");
    dir.write("new.csv", "d,b,a,c,e\n1.5,0.25,-1,1.5,9\n0.5,2,0.75,0,9\n");
    dir.npy("new.npy", &[-1.0, 0.25, 1.5, 1.5, 0.75, 2.0, 0.0, 0.5], 4);
    for format in ["csv", "npy"] {
        dir.ok(&format!("place new.{format} --input cells.loom --map m.npy -o from-{format}.npy"));
    }
    assert!(dir.read("from-csv.npy") == dir.read("from-npy.npy"));
}
