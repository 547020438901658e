//! Tests properties on seeded random files: damage never causes a panic, and what is written is read back.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use super::*;
use crate::{
    matrix::Matrix,
    vectors::{Block, Element, Vectors},
};

/// The fragments from which random texts are put together.
const TOKENS: &[&str] = &[
    "1", "0", "-2.5", "a", ",", ";", " ", "\t", "\n", "\r\n", "\"", "[", "]", "{", "}", ":", "# ", "\\", "{\"a\":",
    "\"0\":", "null", "(", "true", "01100110",
];
/// The fragments from which the text of a quoted cell is put together.
const NOTE_TOKENS: &[&str] = &["a", "\n", "\r\n", "\"", ",", ";", "1.5", "ä"];

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() }
}

/// Reads a file and asserts that none of qvis' own readers panicked. A panic is caught and becomes an error that says
/// "gave up", which is allowed only for the formats that a library decodes.
fn assert_no_panic(name: &str, bytes: &[u8]) {
    let has_library = ["parquet", "arrow", "arrows", "feather", "h5", "h5ad", "hdf5", "loom", "mat"]
        .contains(&name.rsplit('.').next().unwrap());
    for error in fuzz::read_all(name, bytes).into_iter().filter_map(Result::err) {
        assert!(error.is_user_error(), "{error}");
        assert!(has_library || !error.to_string().contains("gave up"), "{name}: {}", bytes.escape_ascii());
    }
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn damaged_files_are_read_or_refused(
        path in select(forms().into_iter().filter(|path| path.is_file()).collect::<Vec<_>>()),
        changes in vec((any::<Index>(), prop_oneof![any::<u8>(), Just(0), Just(255)]), 1..4),
    ) {
        let mut bytes = fs::read(&path).unwrap();
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        assert_no_panic(path.to_str().unwrap(), &bytes);
    }

    #[test]
    fn any_text_is_read_or_refused(
        name in select(&["a.csv", "a.txt", "a.json"][..]),
        tokens in vec(select(TOKENS), 0..120),
    ) {
        assert_no_panic(name, tokens.concat().as_bytes());
    }
}

proptest! {
    #![proptest_config(config(100))]

    /// The text spans many pieces, whose borders fall within quoted line breaks.
    #[test]
    fn a_written_table_is_read_back(
        rows in vec((vec(select(NOTE_TOKENS), 0..30), any::<[f32; 3]>()), 2..60),
        delimiter in select(&[",", ";"][..]),
    ) {
        let note = |tokens: &[&str]| format!("x{}", tokens.concat());
        let line = |(tokens, values): &(Vec<_>, [f32; 3])| {
            let quoted = format!("\"{}\"", note(tokens).replace('"', "\"\""));
            let cells = [quoted].into_iter().chain(values.map(|value| format!("{value:e}")));
            cells.collect::<Vec<_>>().join(delimiter) + "\n"
        };
        let text = ["note", "a", "b", "c\n"].join(delimiter) + &rows.iter().map(line).collect::<String>();
        let read = Contents::file("a.csv", text, "vectors = ['a', 'b', 'c']").unwrap();
        prop_assert_eq!(read.column("note"), rows.iter().map(|(tokens, _)| note(tokens)).collect::<Vec<_>>());
        prop_assert_eq!(read.rows, rows.iter().map(|(_, values)| values.map(f64::from).to_vec()).collect::<Vec<_>>());
    }

    #[test]
    fn the_hash_depends_on_the_values_alone(width in 1..200usize, block_rows in 1..900usize, changed: Index) {
        let values: Vec<_> = (0..width * 900).map(|index| (index % 251) as u8).collect();
        let hash = |vectors: Vectors| vectors.checked_hash().unwrap();
        let mut singles: Vec<_> = values.iter().map(|&value| f32::from(value)).collect();
        let whole = hash(Matrix::new(singles.clone(), width).into());
        let blocks = values.chunks(block_rows * width).map(|bytes| Block::packed(bytes.into(), Element::U8, width));
        prop_assert_eq!(hash(Vectors::new(blocks.collect(), width)), whole);
        prop_assert_ne!(hash(Matrix::new(singles.clone(), 2 * width).into()), whole);
        *changed.get_mut(&mut singles) += 1.0;
        prop_assert_ne!(hash(Matrix::new(singles, width).into()), whole);
    }
}
