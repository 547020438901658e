//! Finds where JSON values begin and end, without parsing them.
//!
//! `memchr` finds the extent of a value several times faster than a parser validates it. Numbers and strings are
//! checked later, when they are read.

use memchr::{memchr2, memchr3};

use crate::input::limits;

/// Passes the position, key and value of each member of an object to `visit`. Returns `None` if the object is
/// malformed.
pub fn members<'a>(object: &'a [u8], mut visit: impl FnMut(usize, &'a [u8], &'a [u8])) -> Option<()> {
    let mut rest = object.strip_prefix(b"{")?.trim_ascii_start();
    let take_value = |rest: &mut &'a [u8]| {
        let (value, after) = rest.split_at(value_length(rest, limits::NESTING)?);
        *rest = after.trim_ascii_start();
        Some(value)
    };
    let mut place = 0;
    while rest.starts_with(b"\"") {
        let key = take_value(&mut rest)?;
        rest = rest.strip_prefix(b":")?.trim_ascii_start();
        visit(place, key, take_value(&mut rest)?);
        place += 1;
        let Some(more) = rest.strip_prefix(b",") else { break };
        rest = more.trim_ascii_start();
    }
    matches!(rest.trim_ascii_end(), b"}" | b"},").then_some(())
}

/// Returns the items of an array, or `None` if it is malformed.
pub fn items(array: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = array.strip_prefix(b"[")?.strip_suffix(b"]")?.trim_ascii();
    let mut items = vec![];
    while !rest.is_empty() {
        items.push(rest.split_off(..value_length(rest, limits::NESTING)?)?);
        rest = rest.trim_ascii_start();
        rest = if rest.is_empty() { rest } else { rest.strip_prefix(b",")?.trim_ascii_start() };
    }
    Some(items)
}

/// Returns the length of the value that `text` begins with, unless it is cut short or nests deeper than `deepest`.
pub fn value_length(text: &[u8], deepest: usize) -> Option<usize> {
    let (open, close) = match text.first()? {
        b'"' => return string_length(text),
        b'[' => (b'[', b']'),
        b'{' => (b'{', b'}'),
        _ => {
            let length = text.iter().position(|byte| b",]}".contains(byte) || byte.is_ascii_whitespace());
            return Some(length.unwrap_or(text.len())).filter(|&length| length > 0);
        }
    };
    let mut depth = 1;
    let mut at = 1;
    while depth > 0 {
        at += memchr3(open, close, b'"', &text[at..])?;
        match text[at] {
            b'"' => at += string_length(&text[at..])? - 1,
            byte if byte == close => depth -= 1,
            _ if depth == deepest => return None,
            _ => depth += 1,
        }
        at += 1;
    }
    Some(at)
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
