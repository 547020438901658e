//! Relative and absolute forms of paths.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

/// Returns the relative path from one existing folder to another. It stays valid if both folders move together.
pub fn relative(from: &Path, to: &Path) -> io::Result<PathBuf> {
    let (from, to) = (Path::new(".").join(from).canonicalize()?, Path::new(".").join(to).canonicalize()?);
    let shared = from.components().zip(to.components()).take_while(|(from, to)| from == to).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(to.components().skip(shared)).collect())
}

/// Returns the absolute form of a path, with no symbolic link and no `..` in it. Unlike [`Path::canonicalize`], this
/// accepts a path that does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let mut resolved = std::env::current_dir().unwrap_or_default();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}
