//! Lists the files behind a path, which is a file, a folder of shards or a glob.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use glob::{MatchOptions, Pattern};

use super::{formats, manifests};
use crate::error::{IoContext, Result, invalid};

#[derive(Default)]
pub struct Listing {
    /// The files are in natural order, with `part-2` before `part-10`, unless a manifest gives the order.
    pub files: Vec<PathBuf>,
    /// The files and links that lie among them and are not read, each with the reason.
    pub passed_over: Vec<(PathBuf, &'static str)>,
}

pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    list(path).map(|listing| listing.files)
}

pub fn list(path: &Path) -> Result<Listing> {
    // The folders that exist are taken literally, even if their names have brackets.
    let root = path.ancestors().find(|ancestor| or_current_folder(ancestor).exists()).unwrap_or(path);
    let rest = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    let listing = if rest.contains(['*', '?', '[']) {
        let pattern =
            Pattern::new(&rest).map_err(|error| invalid!("{} is not a valid glob: {error}", path.display()))?;
        FolderWalk::new(root, Some(&pattern)).finish()?
    } else if !fs::metadata(path).reading(path)?.is_dir() {
        Listing { files: vec![path.into()], passed_over: vec![] }
    } else if let Some(files) = manifests::listed_files(path)? {
        Listing { files, passed_over: vec![] }
    } else {
        let Listing { files, mut passed_over } = FolderWalk::new(path, None).finish()?;
        let (files, others) = formats::partition_shards(files)?;
        passed_over.extend(others.into_iter().map(|file| (file, "not of the shards' kind")));
        Listing { files, passed_over }
    };
    if listing.files.is_empty() {
        return Err(invalid!("{} has no files of vectors", path.display()));
    }
    Ok(listing)
}

/// Returns `.` for the empty path, which means the working folder but which the system does not accept.
fn or_current_folder(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// A search below a folder that follows links, but visits each folder and file once.
struct FolderWalk<'a> {
    root: &'a Path,
    /// The glob that a file's path from the root must match. If there is none, the manifests of folders are obeyed.
    pattern: Option<&'a Pattern>,
    /// The canonical paths of the folders and files that were found.
    seen: BTreeSet<PathBuf>,
    /// Symbolic links are followed after all else is found, so that a file is read under its own name.
    links: Vec<PathBuf>,
    listing: Listing,
}

impl<'a> FolderWalk<'a> {
    fn new(root: &'a Path, pattern: Option<&'a Pattern>) -> Self {
        Self { root, pattern, seen: BTreeSet::new(), links: vec![], listing: Listing::default() }
    }

    fn finish(mut self) -> Result<Listing> {
        self.visit_folder(self.root)?;
        while let Some(link) = self.links.pop() {
            let target = fs::canonicalize(&link).reading(&link)?;
            if self.seen.contains(&target) {
                self.listing.passed_over.push((link, "a link to what is read already"));
            } else if target.is_dir() {
                self.visit_folder(&link)?;
            } else {
                // Two links to one file outside the walk count as two shards, since a download cache stores equal files
                // once.
                self.listing.files.push(link);
            }
        }
        self.listing.files.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
        Ok(self.listing)
    }

    fn visit_folder(&mut self, folder: &Path) -> Result<()> {
        let canonical_folder = fs::canonicalize(or_current_folder(folder)).reading(folder)?;
        if !self.seen.insert(canonical_folder.clone()) {
            return Ok(());
        }
        if self.pattern.is_none()
            && let Some(files) = manifests::listed_files(folder)?
        {
            self.listing.files.extend(files);
            return Ok(());
        }
        let results = if self.pattern.is_none() { manifests::own_results(folder) } else { vec![] };
        let mut children: Vec<_> =
            fs::read_dir(or_current_folder(folder)).and_then(Iterator::collect).reading(folder)?;
        children.sort_by_key(fs::DirEntry::file_name);
        for child in children {
            let name = child.file_name();
            let kind = child.file_type().reading(folder)?;
            let path = folder.join(&name);
            let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
            if results.iter().any(|result| name == **result) || !self.wants(&path, is_folder) {
                continue;
            }
            if kind.is_symlink() {
                self.links.push(path);
            } else if is_folder {
                self.visit_folder(&path)?;
            } else {
                self.seen.insert(canonical_folder.join(name));
                self.listing.files.push(path);
            }
        }
        Ok(())
    }

    /// Returns whether a file may be a shard, or a folder may lead to one.
    fn wants(&self, path: &Path, is_folder: bool) -> bool {
        let is_marked = path.file_name().is_some_and(is_marker);
        let Some(pattern) = self.pattern else { return !is_marked };
        let within = path.strip_prefix(self.root).unwrap_or(path);
        if !is_folder {
            let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
            return !is_marked && pattern.matches_with(&within.to_string_lossy(), options);
        }
        let parts = Vec::from_iter(Path::new(pattern.as_str()).components().map(Component::as_os_str));
        let depth = within.components().count();
        let matches = |part: &OsStr| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            part == &*name
                || (!is_marked && Pattern::new(&part.to_string_lossy()).is_ok_and(|part| part.matches(&name)))
        };
        if parts.iter().take(depth).any(|part| *part == "**") {
            !is_marked
        } else {
            depth < parts.len() && matches(parts[depth - 1])
        }
    }
}

/// Returns the name and value of each column that the folders from `root` to `file` stand for. Hive, Spark and pyarrow
/// name a folder `key=value` for a column that they partition by, and Hugging Face names one for each split.
pub fn partitions(root: &Path, file: &Path) -> Vec<(String, Option<String>)> {
    let shared = file.iter().zip(root).take_while(|(ours, theirs)| ours == theirs).count();
    let folders = || file.parent().into_iter().flatten().skip(shared).filter_map(OsStr::to_str);
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folders().filter_map(|folder| folder.split_once('='));
    let pairs = pairs.map(|(key, value)| (decode(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decode(value))));
    let split = folders().next().filter(|_| manifests::has_splits(root));
    pairs.chain(split.map(|split| ("split".into(), Some(split.into())))).collect()
}

/// Returns whether a name marks something other than data, as `_SUCCESS`, Spark's `_temporary`, `.DS_Store` and
/// `.part-0.crc` do.
fn is_marker(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'_' | b'.'))
}
