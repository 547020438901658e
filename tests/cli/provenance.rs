//! Every map that qvis writes serves every command, and knows its vectors and its metric.

use crate::common::*;

const FORMATS: [&str; 6] = ["parquet", "arrow", "csv", "tsv", "npy", "fvecs"];

/// Runs a pipeline with the cosine metric. Other vectors of the same shape are in `b.npy`, and new rows in `new.npy`.
fn finished() -> Dir {
    let dir = Dir::new().with_pipeline();
    dir.write("pipeline.toml", PIPELINE.replace("[project]", "metric = 'cosine'\npca = 6\n[project]"));
    dir.blobs("b.npy", 500, 1);
    dir.blobs("new.npy", 20, 2);
    dir.ok("run");
    dir
}

#[test]
fn a_map_in_any_format_serves_every_command() {
    let dir = finished();
    let scores = dir.json("evaluate out/pipeline/layout.parquet --input a.npy");
    assert_eq!(scores["metric"], "cosine");
    dir.ok("place new.npy --pipeline pipeline.toml -o placed.csv");
    dir.ok("plot out/pipeline/layout.parquet --size 300 -o layout.png");
    for format in FORMATS {
        dir.ok(&format!(
            "embed a.npy --metric cosine --pca 6 --set project.iterations=20 --iterations 20 -o m.{format}"
        ));
        dir.ok(&format!("export --pipeline pipeline.toml -o e.{format}"));
        assert!(dir.read(format!("e.{format}")) == dir.read(format!("m.{format}")), "{format}");
        assert_eq!(dir.json(&format!("evaluate m.{format} --input a.npy")), scores, "{format}");
        dir.ok(&format!("export m.{format} --input a.npy -o again.npy"));
        assert_eq!(dir.json("evaluate again.npy --input a.npy"), scores, "{format}");
        dir.ok(&format!("plot m.{format} --size 300 -o m.png"));
        assert!(dir.read("m.png") == dir.read("layout.png"), "{format}");
        dir.ok(&format!("place new.npy --input a.npy --map m.{format} -o again.csv"));
        assert_eq!(dir.text("again.csv"), dir.text("placed.csv"), "{format}");
    }
    assert_eq!(dir.json("evaluate placed.csv --input new.npy")["metric"], "cosine");
    for other in ["--anchors out/pipeline/anchors.parquet", "--graph out/pipeline/graph.arrow"] {
        for map in ["layout", "map"] {
            dir.ok(&format!("export out/pipeline/{map}.parquet {other} -o from-{map}.parquet"));
        }
        assert!(dir.read("from-map.parquet") == dir.read("from-layout.parquet"), "{other}");
    }
}

#[test]
fn a_map_is_refused_beside_other_vectors_unless_that_is_meant() {
    let dir = finished();
    for format in FORMATS {
        dir.ok(&format!("export --pipeline pipeline.toml -o m.{format}"));
        for command in ["evaluate", "export -o x.csv", "place new.npy -o x.csv --map"] {
            let command = format!("{command} m.{format} --input b.npy");
            dir.refuses(&command, &["do not belong together", "--other-vectors"]);
            dir.ok(&format!("{command} --other-vectors"));
        }
    }
    assert_eq!(dir.json("evaluate m.npy --input b.npy --other-vectors")["metric"], "euclidean");
    // Once another program has overwritten a map, its sidecar no longer counts.
    dir.npy("m.npy", &Vec::from_iter((0..1000).map(|at| uniform(3, at) as f32)), 2);
    assert_eq!(dir.json("evaluate m.npy --input b.npy")["metric"], "euclidean");
}

#[test]
fn a_subset_is_a_map_of_its_own_rows() {
    let dir = finished();
    dir.write("l.txt", String::from_iter((0..500).map(|row| format!("{}\n", row % 5))));
    let whole = dir.ok("export --pipeline pipeline.toml --labels l.txt --box=0,-99,99,99");
    for format in ["parquet", "csv"] {
        dir.ok(&format!("export --pipeline pipeline.toml --box=0,-99,99,99 -o half.{format}"));
        assert_eq!(dir.ok(&format!("export half.{format} --input a.npy --labels l.txt")), whole);
        let scores = dir.json(&format!("evaluate half.{format} --input a.npy --labels l.txt"));
        assert_eq!((&scores["rows"], &scores["acc1"]), (&(whole.lines().count() - 1).into(), &1.0.into()));
        dir.ok(&format!("place new.npy --input a.npy --map half.{format}"));
    }
    dir.ok("export --pipeline pipeline.toml --box=0,-99,99,99 -o half.npy");
    dir.refuses("evaluate half.npy --input a.npy", &["cannot say which"]);
}

#[test]
fn another_tools_map_is_drawn_as_it_is_scored() {
    let dir = Dir::new();
    let rows = String::from_iter(
        (0..50).map(|row| format!("c{row},{row},{},{},{}\n", uniform(0, row), uniform(1, row), uniform(2, row))),
    );
    dir.write("one.csv", format!("Barcode,reads,TSNE-1,TSNE-2,score\n{rows}"));
    dir.write("two.csv", format!("Barcode,UMAP_1,UMAP_2,PC_1,PC_2\n{rows}"));
    dir.write("plain.csv", format!("Barcode,reads,x,y,score\n{rows}"));
    dir.refuses("plot two.csv -o p.png", &["`UMAP_1`", "`PC_2`", "--coordinates"]);
    let picture = |arguments: &str| {
        dir.ok(&format!("plot {arguments} --size 300 -o p.png"));
        dir.read("p.png")
    };
    assert!(
        picture("one.csv") == picture("plain.csv")
            && picture("two.csv --coordinates UMAP_2,PC_1") == picture("plain.csv")
    );
}

#[test]
fn a_dominant_column_stops_every_command_that_would_compare_by_it() {
    let dir = Dir::new();
    let line = |row: usize| format!("{},{},{}\n", uniform(0, row), 1e4 * uniform(1, row), uniform(2, row));
    dir.write("t.csv", format!("a,Time,b\n{}", String::from_iter((0..100).map(line))));
    dir.npy("theirs.npy", &Vec::from_iter((0..200).map(|at| uniform(3, at) as f32)), 2);
    for command in [
        "embed t.csv -o m.npy",
        "quantize t.csv -o c.arrow",
        "inspect t.csv --check",
        "evaluate theirs.npy --input t.csv",
    ] {
        dir.refuses(command, &["`Time`", "--vectors", "--standardize"]);
        for remedy in ["--vectors !Time", "--vectors *", "--standardize"] {
            dir.ok(&format!("{command} {remedy}"));
        }
    }
    // These commands take the metric and the preparation from the centers or the map, and so do not check the columns.
    dir.ok("graph t.csv --centers c.arrow -o g.arrow");
    dir.ok("evaluate m.npy --input t.csv");
}

#[test]
fn copies_of_a_row_are_counted() {
    let dir = Dir::new();
    dir.table("t.csv", (0..300).chain([7; 100]).chain([9]), IN_ORDER);
    assert_eq!(dir.json("embed t.csv -o m.npy --iterations 1")["stages"][1]["copies"], 101);
}
