//! What a reader is told besides the bytes of its file.

#[derive(Clone, Copy)]
pub struct ReadOptions {
    /// This is set if the file is read for labels.
    pub labels: Option<ExpectedLabels>,
    /// Whether a text file has a header, if the user said.
    pub header: Option<bool>,
    /// The most memory that opening the file may take.
    pub memory: usize,
}

impl ReadOptions {
    pub fn new(memory: usize) -> Self {
        Self { labels: None, header: None, memory }
    }
}

/// What is known about a file of labels before it is read, which helps to tell its header from its first label.
#[derive(Clone, Copy)]
pub struct ExpectedLabels {
    /// The number of rows that are to be labelled.
    pub rows: usize,
    /// If those rows are a subset, the number of rows in the parent table, which the labels may describe instead.
    pub parent_rows: Option<usize>,
    /// This is false if empty rows of the input were skipped, since the file may have labels for those too.
    pub is_count_certain: bool,
    /// Whether the user named one of the file's columns.
    pub is_column_named: bool,
}
