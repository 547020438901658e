//! What a reader is told besides the bytes of its file.

/// What a reader needs to know beyond the file.
#[derive(Clone, Copy)]
pub struct ReadOptions {
    /// Set for a file of labels.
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

#[derive(Clone, Copy)]
pub struct ExpectedLabels {
    /// The rows that are to be labelled.
    pub rows: usize,
    /// The rows of the table that they are a subset of, which the labels may describe instead.
    pub parent_rows: Option<usize>,
    /// False if empty rows were passed over, which the labels may count.
    pub is_count_certain: bool,
    /// Whether the user named one of the file's columns.
    pub is_column_named: bool,
}
