//! How the distance between two rows is measured.

use crate::schema::choices;

choices! {
    /// How the distance between two rows is measured.
    Metric {
        /// The straight-line distance.
        Euclidean,
        /// One minus the cosine of the angle between the rows.
        Cosine,
        /// One minus Pearson's correlation of the rows.
        Correlation,
        /// The larger the inner product, the nearer.
        InnerProduct,
    }
}

#[expect(clippy::derivable_impls, reason = "the enum is declared by a macro")]
impl Default for Metric {
    fn default() -> Self {
        Self::Euclidean
    }
}
