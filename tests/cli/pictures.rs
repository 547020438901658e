//! `plot`, and the pictures of `run` and `embed`. The page's behaviour is tested in a browser, in tests/workflows.

use std::{fs, io::Read};

use flate2::read::ZlibDecoder;
use serde_json::Value;

use crate::common::{Dir, assert_has, uniform};

type Rgb = [u8; 3];

const BLUE: Rgb = [0x2b, 0x6f, 0xd6];
const ORANGE: Rgb = [0xf2, 0x8a, 0x1e];
const WHITE: Rgb = [255; 3];
/// These flags draw nothing but the points.
const BARE: &str = "--size 300x300 --no-legend --no-names";

struct Image {
    width: usize,
    pixels: Vec<Rgb>,
}

impl Image {
    /// Decodes the frames of a PNG or APNG. It relies on qvis not filtering the scanlines.
    fn frames(file: &[u8]) -> Vec<Self> {
        let number = |at: usize| u32::from_be_bytes(file[at..at + 4].try_into().unwrap()) as usize;
        let width = number(16);
        let mut frames = vec![];
        // After the signature, each chunk has a length, a type, its data and a checksum.
        let mut at = 8;
        while at < file.len() {
            let end = at + 8 + number(at);
            if let [b'I', b'D', b'A', b'T', stream @ ..] | [b'f', b'd', b'A', b'T', _, _, _, _, stream @ ..] =
                &file[at + 4..end]
            {
                let mut lines = vec![];
                ZlibDecoder::new(stream).read_to_end(&mut lines).unwrap();
                let pixels = lines.chunks(1 + 3 * width).flat_map(|line| line[1..].as_chunks().0.to_vec());
                frames.push(Self { width, pixels: pixels.collect() });
            }
            at = end + 4;
        }
        frames
    }

    fn count(&self, color: Rgb) -> usize {
        self.pixels.iter().filter(|&&pixel| pixel == color).count()
    }

    /// Returns the mean position of a colour, in tenths of the image from its lower left corner.
    #[track_caller]
    fn position(&self, color: Rgb) -> [usize; 2] {
        let found = Vec::from_iter((0..self.pixels.len()).filter(|&at| self.pixels[at] == color));
        assert!(!found.is_empty(), "no pixel is {color:?}");
        let tenths = |sum: usize, side: usize| 10 * sum / found.len() / side;
        let (x, y) = (found.iter().map(|at| at % self.width).sum(), found.iter().map(|at| at / self.width).sum());
        [tenths(x, self.width), 9 - tenths(y, self.pixels.len() / self.width)]
    }
}

/// Class `a` fills the square from (0, 0) to (2, 2), and class `b` that from (8, 8) to (10, 10).
fn point(row: usize) -> [f64; 2] {
    [0, 1].map(|axis| 8.0 * (row % 2) as f64 + 2.0 * uniform(axis, row))
}

fn table(header: &str, rows: usize, line: impl Fn(usize, [f64; 2]) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, row| text + &line(row, point(row)) + "\n")
}

fn with_map() -> Dir {
    let dir = Dir::new();
    let line =
        |row: usize, [x, y]: [f64; 2]| format!("{x},{y},{},{},{}.5,secret{row}", row % 2, ["a", "b"][row % 2], row % 2);
    dir.write("map.csv", table("x,y,center,kind,score,note", 2000, line));
    dir
}

#[track_caller]
fn plot(dir: &Dir, arguments: &str) -> Image {
    dir.ok(&format!("plot {arguments} -o p.png"));
    Image::frames(&dir.read("p.png")).remove(0)
}

fn page_data(dir: &Dir, name: &str) -> Value {
    let page = dir.text(name);
    let data = page.split_once(r#"type="application/json">"#).unwrap().1;
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

fn page_columns(dir: &Dir, name: &str) -> Vec<String> {
    let data = page_data(dir, name);
    data["columns"].as_array().unwrap().iter().map(|column| column["name"].as_str().unwrap().into()).collect()
}

#[test]
fn classes_lie_where_the_map_has_them() {
    let image = plot(&with_map(), &format!("map.csv --color kind {BARE}"));
    assert_eq!([image.position(BLUE), image.position(ORANGE)], [[1, 1], [8, 8]]);
    assert_eq!(image.pixels[0], WHITE);
}

#[test]
fn numbers_run_along_viridis_unless_read_as_classes() {
    let dir = with_map();
    let image = plot(&dir, &format!("map.csv --color score {BARE}"));
    assert_eq!((image.position([0x44, 0x01, 0x54]), image.count(BLUE)), ([1, 1], 0));
    let dark = plot(&dir, &format!("map.csv --color score --theme dark {BARE}"));
    assert_eq!(dark.position([0xfd, 0xe7, 0x25]), [8, 8]);
    assert!(dark.pixels[0].iter().all(|&channel| channel < 30));
    assert_eq!(plot(&dir, &format!("map.csv --color score --as classes {BARE}")).position(ORANGE), [8, 8]);
}

#[test]
fn a_wild_row_does_not_squeeze_the_map() {
    let dir = with_map();
    dir.write("wild.csv", dir.text("map.csv") + "1e9,5,0,a,0.5,wild\n");
    let image = plot(&dir, &format!("wild.csv --color kind {BARE}"));
    assert_eq!([image.position(BLUE), image.position(ORANGE)], [[1, 1], [8, 8]]);
}

#[test]
fn a_box_fills_the_image_and_a_highlight_fades_the_rest() {
    let dir = with_map();
    let zoomed = plot(&dir, &format!("map.csv --color kind --box 8,12,12,8 {BARE}"));
    assert_eq!(zoomed.position(ORANGE), [2, 2]);
    let by_value = plot(&dir, &format!("map.csv --color kind --highlight kind=b {BARE}"));
    assert_eq!((by_value.count(BLUE), by_value.position(ORANGE)), (0, [8, 8]));
    let rows = Vec::from_iter((1..2000).step_by(2).map(|row| row.to_string())).join(",");
    assert!(plot(&dir, &format!("map.csv --color kind --highlight {rows} {BARE}")).pixels == by_value.pixels);
}

#[test]
fn each_option_changes_the_image() {
    let dir = with_map();
    let options =
        ["", "--no-names", "--no-legend", "--axes", "--anchors", "--title T", "--point-size 9", "--highlight 3"];
    let images = options.map(|option| plot(&dir, &format!("map.csv --color kind --size 300 {option}")).pixels);
    for (at, image) in images.iter().enumerate() {
        assert!(!images[..at].contains(image), "{} has no effect", options[at]);
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let dir = Dir::new();
    dir.write("big.csv", table("x,y,z,kind", 300_000, |row, [x, y]| format!("{x:.3},{y:.3},{},{}", row % 11, row % 7)));
    for arguments in ["--color kind --size 300 -o p.png", "--sample 200000 -o p.html"] {
        let [one, three] = [1, 3].map(|threads| {
            dir.ok(&format!("plot big.csv --threads {threads} {arguments}"));
            dir.read(arguments.rsplit(' ').next().unwrap())
        });
        assert!(one == three);
    }
}

#[test]
fn a_3d_map_turns_with_the_angle() {
    let dir = Dir::new();
    dir.write("3d.csv", table("x,y,z,kind", 2000, |row, [x, y]| format!("{x},{y},{},{}", -y, row % 2)));
    let orange = |angle: &str| plot(&dir, &format!("3d.csv --color kind --angle {angle} {BARE}")).position(ORANGE);
    assert_eq!([orange("0,90"), orange("0,0"), orange("180,0")], [[8, 8], [8, 1], [1, 1]]);
}

#[test]
fn maps_side_by_side_share_their_colours() {
    let dir = with_map();
    dir.write("only-b.csv", table("x,y,kind", 2000, |_, [x, y]| format!("{x},{y},b")));
    let image = plot(&dir, &format!("only-b.csv map.csv --color kind {BARE}"));
    assert_eq!(image.position(BLUE), [5, 1]);
    assert!(image.width > 600 && image.count(ORANGE) > 2 * image.count(BLUE));
}

#[test]
fn snapshots_play_in_order_with_forces_that_point_the_way_they_push() {
    let dir = with_map();
    let line = |at: usize, _| {
        let row = at % 2000;
        // The second snapshot is the first, mirrored and enlarged.
        let factor = if at < 2000 { 1.0 } else { -100.0 };
        let [x, y] = point(row).map(|value| factor * value);
        format!("{},{row},{x},{y},1,0,0,-1", at / 2000 * 50)
    };
    dir.write(
        "snapshots.csv",
        table("iteration,row,x,y,attraction_x,attraction_y,repulsion_x,repulsion_y", 4000, line),
    );
    let common = format!("snapshots.csv --color map.csv:kind {BARE}");
    plot(&dir, &common);
    let frames = Image::frames(&dir.read("p.png"));
    assert_eq!(Vec::from_iter(frames.iter().map(|frame| frame.position(BLUE))), [[1, 1], [8, 7]]);
    assert!(plot(&dir, &format!("{common} --iteration 50")).pixels == frames[1].pixels);

    let forces = plot(&dir, "snapshots.csv --iteration 0 --forces --box -2,-2,4,4 --size 1600 --no-legend");
    let mean = |color: Rgb, part: fn(usize, usize) -> usize| {
        let found = (0..forces.pixels.len()).filter(|&at| forces.pixels[at] == color);
        found.map(|at| part(at, forces.width)).sum::<usize>() / forces.count(color)
    };
    let (attraction, repulsion) = ([0x0b, 0x4f, 0xc0], [0xd2, 0x30, 0x1c]);
    assert!(mean(attraction, |at, width| at % width) > mean(repulsion, |at, width| at % width) + 20);
    assert!(mean(repulsion, |at, width| at / width) > mean(attraction, |at, width| at / width) + 20);

    dir.refuses("plot snapshots.csv -o p.html", &["--iteration"]);
    dir.refuses("plot snapshots.csv --iteration 40 -o p.png", &["nearest is 50"]);
}

#[test]
fn degenerate_maps_are_drawn() {
    let dir = Dir::new();
    let maps = ["3,4,a", "3,4,a\n3,4,b", "0,0,\n0,1,", "-3e37,0,a\n3e37,1e-30,a", "1e-40,0,1.5\n0,0,1.5"];
    for (map, options) in maps.iter().flat_map(|map| ["", "--color kind --axes"].map(|options| (map, options))) {
        dir.write("m.csv", format!("x,y,kind\n{map}\n"));
        let image = plot(&dir, &format!("m.csv --size 200 --no-legend {options}"));
        assert!(image.count(WHITE) < image.pixels.len(), "{map}");
        dir.ok("plot m.csv --columns kind -o p.html");
    }
}

#[test]
fn a_letter_that_the_font_lacks_is_reported() {
    let dir = with_map();
    assert_has(&dir.run("plot map.csv --size 200 --title 地 -o p.png").ok().stderr, &["`地`", "--font"]);
    assert_eq!(dir.run("plot map.csv --size 200 --title Åβж -o p.png").ok().stderr, "");
}

#[test]
fn bad_requests_are_refused() {
    let dir = with_map();
    dir.write("nan.csv", "x,y\n1,2\n3,nan\n");
    dir.write("few.csv", "kind\n7\n4\n");
    fs::copy(dir.path("map.csv"), dir.path("map.html")).unwrap();
    for (arguments, words) in [
        ("map.csv -o p.jpg", &[".png or .html"][..]),
        ("map.html -o map.html", &["overwrite"]),
        ("few.csv -o p.png", &["few.csv", "--coordinates"]),
        ("nan.csv -o p.png", &["`y`", "line 3"]),
        ("map.csv --color kinds -o p.png", &["`kinds`", "`kind`"]),
        ("map.csv --color few.csv -o p.png", &["few.csv", "2000"]),
        ("map.csv --color kind --as numbers -o p.png", &["no numbers"]),
        ("map.csv --highlight 5-2000 -o p.png", &["0 to 1999"]),
        ("map.csv --highlight kind=c -o p.png", &["`c`"]),
        ("map.csv --box 2,0,2,1 -o p.png", &["width and height"]),
        ("map.csv --box 4,4,5,5 -o p.html", &["no point"]),
        ("map.csv --angle 0,0 -o p.png", &["3D"]),
        ("map.csv --forces -o p.png", &["`attraction_x`"]),
        ("map.csv --font few.csv -o p.png", &["--font"]),
        ("map.csv map.csv --size 10000 -o p.png", &["megapixels"]),
        ("map.csv --columns note -o p.png", &["--columns", ".html"]),
        ("map.csv --axes -o p.html", &["--axes", ".png"]),
        ("map.csv map.csv -o p.html", &["one map"]),
    ] {
        dir.refuses(&format!("plot {arguments}"), words);
    }
}

#[test]
fn a_page_holds_only_the_columns_and_rows_asked_for() {
    let dir = with_map();
    dir.ok("plot map.csv --color kind -o p.html");
    assert_eq!(page_columns(&dir, "p.html"), ["kind", "density"]);
    assert!(!dir.text("p.html").contains("secret") && !dir.text("p.html").contains("map.csv"));

    let said = dir.run("plot map.csv --columns no* --sample 100 --highlight 1234 -o p.html").ok().stderr;
    assert_has(&said, &["sample of 100 of 2,000"]);
    assert_has(page_data(&dir, "p.html")["summary"].as_str().unwrap(), &["sample of 100", "2,000"]);
    assert_eq!(dir.text("p.html").matches("secret").count(), 100);
    assert_has(&dir.text("p.html"), &["secret1234", "regl-scatterplot@", "Permission is hereby granted"]);
}

#[test]
fn run_draws_the_labels_once_and_embed_only_on_request() {
    let dir = with_map();
    let input = "[input]\npath = 'map.csv'\nvectors = ['x', 'y']\nlabels = 'kind'\n";
    dir.write("pipeline.toml", format!("{input}[project]\niterations = 20\n[layout]\niterations = 20\n"));
    dir.refuses("run --set output.page_columns=['notes']", &["`notes`", "`note`"]);
    assert!(dir.files(".qvis/v1/objects").is_empty());
    dir.ok("run --set output.pictures=false");
    assert!(!dir.exists("out/pipeline/map.png") && !dir.exists("out/pipeline/map.html"));

    dir.ok("run");
    assert_eq!(page_columns(&dir, "out/pipeline/map.html"), ["kind", "density"]);
    let written = |name: &str| fs::metadata(dir.path("out/pipeline").join(name)).unwrap().modified().unwrap();
    let first = ["map.png", "map.html"].map(written);
    dir.ok("run");
    assert_eq!(["map.png", "map.html"].map(written), first);

    for name in ["map.png", "map.html"] {
        dir.ok(&format!("plot out/pipeline/map.parquet -o plot/{name}"));
        let settings = "--vectors x,y --labels kind --set project.iterations=20 --set layout.iterations=20";
        dir.ok(&format!("embed map.csv {settings} -o embed/{name}"));
        let [run, plot, embed] = ["out/pipeline", "plot", "embed"].map(|folder| dir.read(format!("{folder}/{name}")));
        assert!(run == plot && run == embed, "{name}");
    }
    assert_eq!(dir.files("embed").len(), 2);

    dir.ok("run --set output.page_columns=['note']");
    assert_eq!(page_columns(&dir, "out/pipeline/map.html"), ["kind", "note", "density"]);
}
