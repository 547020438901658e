//! What the user says about which parts of a file to read.

use crate::schema::table;

table! {
    /// The vectors, and how they are compared.
    Selection {
        /// The column or array that holds the vectors, or the columns that make them up. It takes names, patterns such
        /// as `PC*` and exclusions such as `!Time`. Default: the only one that holds vectors, or else all numeric
        /// columns but ids and classes.
        vectors: Vec<String>, as Common;
        /// The column that identifies the rows. Labels, maps and other tables are joined by it, or by position if the
        /// name is empty. Default: a column of ids that both tables have.
        id: String;
        /// The labels: a column or array of the input, a file, or `FILE:COLUMN`. Default: none.
        labels: String, as Common;
        /// The columns that are copied to the result, as names, patterns and exclusions. Default: all that hold no
        /// vectors.
        carry: Vec<String>;
        /// Whether a text file's first row names the columns. Default: as its content shows.
        header: bool;
    }
}
