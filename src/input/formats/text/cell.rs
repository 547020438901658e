//! Tells what one cell of text holds: a number, a vector, or neither.

use std::borrow::Cow;

use super::grammar::Grammar;
use crate::input::{entry::EntryKind, formats::spark};

/// R, pandas, SQL and spreadsheets write a missing number as one of these words.
const MISSING: [&str; 6] = ["na", "n/a", "#n/a", "null", "none", "<na>"];
/// Python and R begin a printed vector with one of these.
const OPENERS: [&str; 6] = ["[", "{", "(", "array(", "tensor(", "c("];
/// A cell of at least this many zeros and ones may be a string of bits.
const MIN_BITS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Empty,
    Missing,
    Boolean,
    Integer,
    /// The cell has this many zeros and ones. It is a whole number, unless nearly all of its column is such cells.
    Bits(usize),
    Float,
    /// The cell is a number that is formatted for people, such as `1,234.5` or `(2.5)`, which qvis does not parse.
    Formatted,
    /// The cell is a printed vector of this length.
    Vector(usize),
    Text,
}

impl Cell {
    /// Classifies a cell as it is written, with any quotes.
    pub fn of<G: Grammar>(grammar: &G, cell: &[u8], decimal_comma: bool) -> Self {
        let Some(content) = grammar.content(cell) else { return Self::Empty };
        match Self::of_content(content.trim_ascii(), decimal_comma) {
            vector @ (Self::Vector(_) | Self::Bits(_)) => vector,
            _ if !G::QUOTED_NUMBERS && cell.starts_with(b"\"") => Self::Text,
            other => other,
        }
    }

    /// Classifies the content of a cell, without its quotes and surrounding spaces.
    pub fn of_content(content: &[u8], decimal_comma: bool) -> Self {
        match vector_length(content) {
            Some(length) => Self::Vector(length),
            None if is_bits(content) => Self::Bits(content.len()),
            None if is_integer(content) => Self::Integer,
            None if number(content, decimal_comma).is_some() => Self::Float,
            None if boolean(content).is_some() => Self::Boolean,
            None if is_missing(content) => Self::Missing,
            None if is_formatted(content) => Self::Formatted,
            None => Self::Text,
        }
    }

    /// Returns how many numbers the cell holds.
    pub fn values(self) -> usize {
        match self {
            Self::Boolean | Self::Integer | Self::Bits(_) | Self::Float => 1,
            Self::Vector(length) => length,
            _ => 0,
        }
    }
}

/// Returns the kind that most of a column's cells have. The other cells are errors if the column is used as vectors.
pub fn kind(cells: &[Cell]) -> EntryKind {
    let count = |test: fn(&Cell) -> bool| cells.iter().filter(|cell| test(cell)).count();
    let text = count(|cell| *cell == Cell::Text);
    let vectors = count(|cell| matches!(cell, Cell::Vector(_)));
    let whole = count(|cell| matches!(cell, Cell::Boolean | Cell::Integer | Cell::Bits(_)));
    let numbers = whole + count(|cell| matches!(cell, Cell::Float | Cell::Formatted));
    let bits = || cells.iter().filter_map(|cell| if let Cell::Bits(length) = cell { Some(*length) } else { None });
    if vectors > 0 && vectors >= text.max(numbers) {
        EntryKind::of_lengths(cells.iter().filter(|cell| matches!(cell, Cell::Vector(_))).map(|cell| cell.values()))
    } else if numbers == 0 || numbers < text {
        EntryKind::Other
    } else if 10 * bits().count() >= 9 * numbers {
        EntryKind::of_lengths(bits())
    } else if numbers == whole {
        EntryKind::Integer
    } else {
        EntryKind::Float
    }
}

pub fn is_bits(text: &[u8]) -> bool {
    text.len() >= MIN_BITS && text.iter().all(|byte| matches!(byte, b'0' | b'1'))
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    match text {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

pub fn is_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

pub fn is_missing(text: &[u8]) -> bool {
    MISSING.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// Returns whether the text is digits in groups of thousands, perhaps with a sign or a unit around them. A date such as
/// `1.2.2024` is not.
fn is_formatted(text: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(text) else { return false };
    let digits = text.trim_matches(['(', ')', '-', '−', '+', '%', '$', '€', '£', ' ']);
    let groups: Vec<_> = digits.split(['.', ',', '\'', '\u{a0}', '\u{202f}']).collect();
    let inner = groups.get(1..groups.len() - 1).unwrap_or_default();
    groups.iter().all(|group| is_integer(group.as_bytes())) && inner.iter().all(|group| group.len() == 3)
}

/// Parses a whole number of up to three digits. Tables of pixels and counts consist of these, and the float parser
/// would read them at half the speed.
#[inline]
pub fn small_integer(text: &[u8]) -> Option<i16> {
    let negative = text.first() == Some(&b'-');
    let digits = &text[usize::from(negative)..];
    let add = |sum: i16, byte: &u8| byte.is_ascii_digit().then(|| 10 * sum + i16::from(byte - b'0'));
    if !(1..=3).contains(&digits.len()) {
        return None;
    }
    let count = digits.iter().try_fold(0, add)?;
    // `-0` is left to the float parser, which keeps its sign.
    (count != 0 || !negative).then_some(if negative { -count } else { count })
}

#[inline]
pub fn number(text: &[u8], decimal_comma: bool) -> Option<f64> {
    if !decimal_comma {
        return fast_float2::parse(text).ok();
    }
    // Where the decimal mark is a comma, a point separates thousands. Swapping the two makes the parser refuse it.
    let mut buffer = [0; 64];
    let swapped = buffer.get_mut(..text.len())?;
    for (out, &byte) in swapped.iter_mut().zip(text) {
        *out = match byte {
            b',' => b'.',
            b'.' => b',',
            other => other,
        };
    }
    fast_float2::parse(swapped).ok()
}

/// Returns whether `text`, whose value is `value`, is what an f32 prints as with that many digits. Rounding to f32 then
/// loses nothing that the text says, and restores the value that was printed.
#[inline]
pub fn fits_f32(text: &[u8], value: f64) -> bool {
    /// The tolerance is half a unit in the last printed place, plus a little for the rounding error of this test.
    const HALF: f64 = 0.501;
    const TOLERANCES: [f64; 24] = {
        let mut tolerances = [HALF; 24];
        let mut decimals = 1;
        while decimals < tolerances.len() {
            tolerances[decimals] = tolerances[decimals - 1] / 10.0;
            decimals += 1;
        }
        tolerances
    };
    let error = (f64::from(value as f32) - value).abs();
    if error == 0.0 {
        return true;
    }
    // `end` is where the exponent begins, if there is one.
    let end = text
        .iter()
        .rev()
        .take(5)
        .position(|byte| byte.eq_ignore_ascii_case(&b'e'))
        .map_or(text.len(), |back| text.len() - back - 1);
    let decimals = text[..end].iter().position(|&byte| byte == b'.' || byte == b',').map_or(0, |mark| end - mark - 1);
    if let Some(&tolerance) = TOLERANCES.get(decimals).filter(|_| end == text.len()) {
        return error <= tolerance;
    }
    let exponent = text.get(end + 1..).and_then(|digits| fast_float2::parse(digits).ok()).unwrap_or(0.0);
    error <= HALF * 10f64.powi((exponent - decimals as f64) as i32)
}

#[inline]
fn is_separator(byte: u8) -> bool {
    const SEPARATORS: [bool; 256] = {
        let (mut table, mut bytes) = ([false; 256], b"[](){},; \t\r\n".as_slice());
        while let [byte, rest @ ..] = bytes {
            table[*byte as usize] = true;
            bytes = rest;
        }
        table
    };
    SEPARATORS[usize::from(byte)]
}

/// Returns the items of a printed vector, each with its value, or with `None` if it is not a number. Calls such as
/// `np.float32(…)` around the items, and `dtype=…` after them, are skipped.
#[inline]
pub fn items(mut text: &[u8]) -> impl Iterator<Item = (&[u8], Option<f64>)> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.iter().position(|&byte| !is_separator(byte))?..];
            let item;
            if let Ok((value, length)) = fast_float2::parse_partial(text)
                && text.get(length).is_none_or(|&byte| is_separator(byte))
            {
                (item, text) = text.split_at(length);
                return Some((item, Some(value)));
            }
            (item, text) = text.split_at(text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len()));
            if !text.starts_with(b"(") && !item.contains(&b'=') {
                return Some((item, boolean(item).map(f64::from)));
            }
        }
    })
}

/// Returns how many items a cell has if it is a vector, which is either mostly numbers in brackets, or bare decimals
/// with spaces between them.
fn vector_length(text: &[u8]) -> Option<usize> {
    // Brackets that do not match, as in `(0.5, 1.5]`, enclose an interval and not a vector.
    let closes = |opener: &&str| {
        matches!(
            (opener.as_bytes().last(), text.last()),
            (Some(b'['), Some(b']')) | (Some(b'{'), Some(b'}')) | (Some(b'('), Some(b')'))
        )
    };
    let opener = OPENERS.iter().find(|opener| text.starts_with(opener.as_bytes()));
    if opener.is_some_and(|opener| !closes(opener)) {
        return None;
    }
    if let Some(vector) = opener.and_then(|_| spark::SparkVector::parse(text)) {
        return Some(vector.length());
    }
    let enclosed = opener.is_some();
    let is_bare = || text.contains(&b' ') && text.contains(&b'.');
    if !enclosed && !is_bare() {
        return None;
    }
    let (length, numbers) =
        items(text).fold((0, 0), |(all, numbers), (_, value)| (all + 1, numbers + usize::from(value.is_some())));
    let is_vector = match text[0] {
        b'[' => length == 0 || 2 * numbers >= length,
        _ if enclosed => length > 1 && 2 * numbers > length,
        _ => length > 1 && numbers == length,
    };
    is_vector.then_some(length)
}

/// Formats a cell for a message, quoted and cut to 40 bytes.
pub fn shown(text: &[u8]) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(40)]).escape_debug().to_string();
    format!("`{start}{}`", if text.len() > 40 { "…" } else { "" })
}

/// Converts the content of a cell to a column name.
pub fn name(content: Option<Cow<[u8]>>) -> String {
    String::from_utf8_lossy(&content.unwrap_or_default()).trim().into()
}
