//! Tells what a column's name says about it, and finds columns by name or pattern.

use foldhash::{HashMap, HashMapExt};
use wildmatch::WildMatch;

use super::entry::{Entry, EntryKind};
use crate::error::{Error, Result, invalid};

/// A name that ends with one of these words is that of a row number.
const NUMBER_WORDS: &[&str] = &["idx", "index", "row", "rowid", "unnamed"];
/// A name that ends with one of these words is that of some other id.
const ID_WORDS: &[&str] = &["id", "ids", "key", "uid", "uuid", "barcode", "barcodes"];
/// A name that ends with one of these words is that of a class.
const CLASS_WORDS: &[&str] = &[
    "label", "labels", "class", "classes", "target", "targets", "category", "cluster", "clusters", "group", "type",
    "batch", "fold", "split", "leiden", "louvain",
];
/// A name that ends with one of these words is that of a vector.
const VECTOR_WORDS: &[&str] =
    &["embedding", "embeddings", "emb", "vector", "vectors", "vec", "features", "fingerprint"];

pub fn is_row_number(name: &str) -> bool {
    ends_with_word(name, NUMBER_WORDS)
}

pub fn is_id(name: &str) -> bool {
    is_row_number(name) || ends_with_word(name, ID_WORDS)
}

pub fn is_class(name: &str) -> bool {
    ends_with_word(name, CLASS_WORDS)
}

pub fn is_vector(name: &str) -> bool {
    ends_with_word(name, VECTOR_WORDS)
}

/// Returns whether the last word of `name` is one of `words`. Thus `cell_id` and `CellID` are ids, but `row_3` and
/// `type_token_ratio` are features. Names that pandas generates, such as `__index_level_0__`, count as `index`.
fn ends_with_word(name: &str, words: &[&str]) -> bool {
    let name = heck::AsSnakeCase(name).to_string();
    let generated = name.starts_with("index_level_") || name.starts_with("unnamed_");
    let last = if generated { "index" } else { name.rsplit('_').next().unwrap_or_default() };
    words.contains(&last)
}

/// Splits a name such as `PC_12` or `x[12]` into its stem and its number.
pub fn numbered(name: &str) -> Option<(&str, usize)> {
    let name = name.trim_end().trim_end_matches([']', ')']);
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

/// Finds entries by name in constant time, since a table may have half a million.
pub struct NameIndex<'a> {
    entries: &'a [Entry],
    by_name: HashMap<&'a str, usize>,
}

impl<'a> NameIndex<'a> {
    pub fn new(entries: &'a [Entry]) -> Self {
        let mut by_name = HashMap::with_capacity(entries.len());
        // The entries are inserted in reverse, so that the first of several with one name is found.
        by_name.extend(entries.iter().enumerate().rev().map(|(at, entry)| (entry.name.as_str(), at)));
        Self { entries, by_name }
    }

    /// Returns the entry with this name. The name may omit its groups if that is unambiguous: `X_pca` finds
    /// `obsm/X_pca`.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().or_else(|| {
            let is_named = |entry: &Entry| entry.name.rsplit_once('/').is_some_and(|(_, last)| last == name);
            let mut found = (0..self.entries.len()).filter(|&entry| is_named(&self.entries[entry]));
            found.next().filter(|_| found.next().is_none())
        })
    }

    /// Finds an entry as [`Self::find`] does, or fails with an error that says which `setting` gave the name.
    pub fn require(&self, name: &str, setting: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| self.unknown(name, setting))
    }

    /// Returns the entries that `patterns` include, and those that the patterns which begin with `!` exclude. Fails if
    /// a pattern matches nothing.
    pub fn matching(&self, patterns: &[String], setting: &str) -> Result<PatternMatches> {
        let mut matches = PatternMatches { included: None, excluded: vec![false; self.entries.len()] };
        let mut seen = vec![false; self.entries.len()];
        for pattern in patterns {
            match pattern.strip_prefix('!').filter(|_| self.find(pattern).is_none()) {
                Some(pattern) => self.matches(pattern, setting)?.into_iter().for_each(|at| matches.excluded[at] = true),
                None => {
                    let included = matches.included.get_or_insert_default();
                    for entry in self.matches(pattern, setting)? {
                        if !seen[entry] {
                            seen[entry] = true;
                            included.push(entry);
                        }
                    }
                }
            }
        }
        // An empty list names nothing, whereas exclusions alone leave the choice open.
        if patterns.is_empty() {
            matches.included = Some(vec![]);
        }
        if let Some(included) = &mut matches.included {
            included.retain(|&entry| !matches.excluded[entry]);
        }
        Ok(matches)
    }

    fn matches(&self, pattern: &str, setting: &str) -> Result<Vec<usize>> {
        if let Some(entry) = self.find(pattern) {
            return Ok(vec![entry]);
        }
        let matcher = WildMatch::new(pattern);
        let found = Vec::from_iter((0..self.entries.len()).filter(|&at| matcher.matches(&self.entries[at].name)));
        if found.is_empty() { Err(self.unknown(pattern, setting)) } else { Ok(found) }
    }

    fn unknown(&self, name: &str, setting: &str) -> Error {
        invalid!("{setting} names `{name}`, which is not there. There is {}", listed(self.entries))
    }
}

pub struct PatternMatches {
    /// The included entries in the patterns' order, less the excluded ones. This is `None` if the patterns only
    /// exclude.
    pub included: Option<Vec<usize>>,
    /// For each entry, whether it is excluded.
    pub excluded: Vec<bool>,
}

impl PatternMatches {
    /// Returns the included entries or, if the patterns only exclude, those of `usual` that are not excluded.
    pub fn included_or(self, usual: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.included.unwrap_or_else(|| usual.into_iter().filter(|&entry| !self.excluded[entry]).collect())
    }
}

/// Lists entries for a message, with the shape of those that hold vectors.
pub fn listed<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let describe = |entry: &Entry| match entry.kind {
        EntryKind::Vector { width, .. } => format!("`{}` ({} × {width})", entry.name, entry.rows),
        _ => format!("`{}`", entry.name),
    };
    abridged(&entries.into_iter().map(describe).collect::<Vec<_>>(), 24)
}

/// Joins names with commas, and leaves out the middle ones if there are more than `most`.
pub fn abridged(names: &[String], most: usize) -> String {
    match names.len() {
        0 => "nothing".into(),
        count if count <= most => names.join(", "),
        count => format!("{} … {}", names[..most / 2].join(", "), names[count - most / 2..].join(", ")),
    }
}
