//! The two kinds of picture.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picture {
    /// An image is a PNG file.
    Image,
    /// A page is one HTML file with a viewer in it.
    Page,
}

impl Picture {
    /// Returns the kind of picture that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "png" => Some(Self::Image),
            "html" | "htm" => Some(Self::Page),
            _ => None,
        }
    }
}
