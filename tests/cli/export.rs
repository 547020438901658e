//! `export`, the formats of `-o`, and `inspect` on data.

use arrow_array::{
    RecordBatch,
    cast::AsArray,
    types::{Float32Type, UInt32Type},
};

use crate::common::{Dir, assert_has, repository};

const ROWS: usize = 300;
const NOTES: [&str; 6] = ["=A1", "-2.5", "@x, \"y\"", "-", "+cmd", "plain"];

/// Runs the stages on `a.npy`. In `meta.tsv`, the label of row `i` is its cluster, or missing for every seventh row.
fn mapped() -> Dir {
    let dir = Dir::new();
    dir.blobs("a.npy", ROWS, 0);
    let line = |row: usize| {
        let label = if row % 7 == 6 { String::new() } else { format!("c{}", row % 5) };
        format!("{label}\t{}\t{row}\t{row}\n", NOTES[row % 6])
    };
    dir.write("meta.tsv", "label\t=note\tx\trow\n".to_owned() + &String::from_iter((0..ROWS).map(line)));
    dir.ok("quantize a.npy --centers 20 -o centers.arrow");
    dir.ok("graph a.npy --centers centers.arrow -o graph.arrow");
    dir.ok("weights graph.arrow -o weights.arrow");
    dir.ok("project centers.arrow --iterations 20 -o anchors.parquet");
    dir.ok("layout weights.arrow --anchors anchors.parquet --iterations 20 -o map.parquet");
    dir
}

const EXPORT: &str = "export map.parquet --input a.npy --labels meta.tsv";

fn floats(table: &RecordBatch, name: &str) -> Vec<f32> {
    table[name].as_primitive::<Float32Type>().values().to_vec()
}

fn numbers(column: &arrow_array::ArrayRef) -> Vec<usize> {
    column.as_primitive::<UInt32Type>().values().iter().map(|&number| number as usize).collect()
}

#[test]
fn every_format_holds_the_maps_coordinates() {
    let dir = mapped();
    let map = dir.parquet("map.parquet");
    let points = Vec::from_iter(floats(&map, "x").into_iter().zip(floats(&map, "y")).map(<[f32; 2]>::from));
    for extension in ["parquet", "arrow", "csv", "TSV", "npy", "fvecs"] {
        dir.ok(&format!("{EXPORT} -o out.{extension}"));
    }
    assert_eq!(floats(&dir.parquet("out.parquet"), "y"), floats(&map, "y"));
    assert_eq!(dir.arrow("out.arrow").columns(), dir.parquet("out.parquet").columns());
    let npy = dir.read("out.npy");
    let npy = npyz::NpyFile::new(&npy[..]).unwrap();
    assert_eq!(npy.shape(), [ROWS as u64, 2]);
    assert_eq!(npy.into_vec::<f32>().unwrap(), points.concat());
    let fvecs =
        Vec::from_iter(points.iter().flat_map(|[x, y]| [2, x.to_bits(), y.to_bits()]).flat_map(u32::to_le_bytes));
    assert_eq!(dir.read("out.fvecs"), fvecs);
    for (name, delimiter) in [("out.csv", ','), ("out.TSV", '\t')] {
        let point = |line: &str| std::array::from_fn(|axis| line.split(delimiter).nth(axis).unwrap().parse().unwrap());
        assert_eq!(Vec::<[f32; 2]>::from_iter(dir.text(name).lines().skip(1).map(point)), points);
    }
    assert_eq!(dir.ok(EXPORT), dir.text("out.csv"));
    assert_eq!(dir.ok(&format!("{EXPORT} -o - --format tsv")), dir.text("out.TSV"));
    dir.refuses(&format!("{EXPORT} -o out.xlsx"), &["out.xlsx", ".csv"]);
}

#[test]
fn formulas_stay_text_in_csv() {
    let csv = mapped().ok(EXPORT);
    let rest = Vec::from_iter(csv.lines().take(8).map(|line| line.splitn(4, ',').last().unwrap()));
    let expected = [
        "label,'=note,input_x,row",
        "c0,'=A1,0,0",
        "c1,-2.5,1,1",
        r#"c2,"'@x, ""y""",2,2"#,
        "c3,-,3,3",
        "c4,'+cmd,4,4",
        "c0,plain,5,5",
        ",'=A1,6,6",
    ];
    assert_eq!(rest, expected);
}

#[test]
fn a_box_keeps_its_rows_and_renumbers_their_neighbours() {
    let dir = mapped();
    let map = dir.parquet("map.parquet");
    let graph = dir.arrow("graph.arrow");
    let lists = |table: &RecordBatch, field, row| table["neighbors"].as_struct()[field].as_list::<i64>().value(row);
    let in_graph = |name: &str, row| graph[name].as_fixed_size_list().value(row);
    dir.ok(&format!("{EXPORT} --graph graph.arrow -o all.parquet"));
    let all = dir.parquet("all.parquet");
    for row in 0..ROWS {
        assert_eq!(&lists(&all, "ids", row), &in_graph("neighbors", row));
        assert_eq!(&lists(&all, "distances", row), &in_graph("distances", row));
    }

    let (x, y) = (floats(&map, "x"), floats(&map, "y"));
    let inside = Vec::from_iter((0..ROWS).filter(|&row| x[row] <= x[0]));
    dir.ok(&format!("{EXPORT} --graph graph.arrow --box -1e9,1e9,{},-1e9 -o box.parquet", x[0]));
    let boxed = dir.parquet("box.parquet");
    assert!(inside.len() < ROWS);
    assert_eq!(numbers(&boxed["row"]), inside);
    assert_eq!(floats(&boxed, "y"), Vec::from_iter(inside.iter().map(|&row| y[row])));
    assert!(boxed.column_by_name("input_row").is_some());
    for (place, &row) in inside.iter().enumerate() {
        let kept = Vec::from_iter(numbers(&in_graph("neighbors", row)).into_iter().filter(|id| inside.contains(id)));
        assert_eq!(Vec::from_iter(numbers(&lists(&boxed, "ids", place)).into_iter().map(|id| inside[id])), kept);
    }
    dir.refuses(&format!("{EXPORT} --graph graph.arrow -o a.csv"), &["Parquet"]);
    dir.refuses(&format!("{EXPORT} --box 0,0,0,1,1,1 -o a.csv"), &["3 axes"]);
}

#[test]
fn anchors_take_the_label_of_their_cluster() {
    let dir = mapped();
    dir.ok(&format!("{EXPORT} --anchors anchors.parquet -o summary.parquet"));
    let (summary, map) = (dir.parquet("summary.parquet"), dir.parquet("map.parquet"));
    assert_eq!(floats(&summary, "x"), floats(&dir.parquet("anchors.parquet"), "x"));
    let centers = numbers(&map["center"]);
    for (center, count) in numbers(&summary["points"]).into_iter().enumerate() {
        let rows = Vec::from_iter((0..ROWS).filter(|&row| centers[row] == center));
        assert_eq!(count, rows.len());
        // The clusters lie far apart, so no center has points of two.
        if let Some(row) = rows.iter().find(|&row| row % 7 != 6) {
            assert_eq!(summary["label"].as_string::<i64>().value(center), format!("c{}", row % 5));
            assert_eq!(floats(&summary, "purity")[center], 1.0);
            let mean = rows.iter().map(|&row| floats(&map, "y")[row]).sum::<f32>() / count as f32;
            assert!((floats(&summary, "map_y")[center] - mean).abs() < 1e-3);
        }
    }
}

#[test]
fn files_that_the_map_was_not_made_from_are_refused() {
    let dir = mapped();
    dir.blobs("b.npy", ROWS, 1);
    dir.refuses("export map.parquet --input b.npy -o out.csv", &["b.npy", "same input"]);
    dir.ok("graph a.npy --centers centers.arrow --k 5 -o other.arrow");
    dir.refuses("export map.parquet --graph other.arrow -o out.parquet", &["not made from other.arrow"]);
    dir.refuses(&format!("{EXPORT} -o meta.tsv"), &["overwrite"]);
}

#[test]
fn embed_reads_text_and_writes_text() {
    let dir = Dir::new();
    dir.write("cells.csv", std::fs::read(repository("tests/data/forms/pandas-kind.csv")).unwrap());
    let run = dir.run("embed cells.csv --labels kind -o map.tsv").ok();
    assert_has(&run.stderr, &["12 rows × 4 from PC1, PC2, PC3, PC4", "left out: index"]);
    assert!(dir.text("map.tsv").starts_with("x\ty\tcenter\tindex\tkind\n"));
}

#[test]
fn inspect_shows_how_data_is_read_and_can_check_it() {
    let dir = Dir::new();
    dir.write("a.csv", "id,a,b,kind\n7,0.5,1.5,u\n3,2.5,nan,v\n5,1.5,0.5,u\n");
    let shown = dir.json("inspect a.csv --labels kind");
    let expected = serde_json::json!([3, 2, ["a", "b"], "kind", ["id", "kind"]]);
    assert_eq!(
        serde_json::Value::from_iter(
            ["rows", "dimension", "vectors", "labels", "carried"].map(|key| shown[key].clone())
        ),
        expected
    );
    dir.refuses("inspect a.csv --check", &["a.csv", "line 3", "nan"]);
}
