//! The k-means centers, with the space that they lie in.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, fixed_lists, in_first_row, is_weight, plain, require},
    preparation::Preparation,
    statistics::spread,
    tabular::Tabular,
};
use crate::{Metric, matrix::Matrix};

/// Describes how an input row becomes the vector that qvis computes with. The row is prepared, transformed so that
/// Euclidean distance ranks neighbours as the metric does, shifted by −`offset` and divided by `scale`.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub metric: Metric,
    pub preparation: Option<Preparation>,
    /// For the inner product, this is the norm of the longest row. For any other metric it is 0.
    pub longest: f64,
    pub offset: Vec<f64>,
    pub scale: f64,
}

/// The k-means centers, which are both the centroids of the search's inverted lists and the map's anchors.
#[derive(Clone, Debug, PartialEq)]
pub struct Centers {
    /// Each center has a row, whose coordinates are in `space`.
    pub vectors: Matrix<f32>,
    /// This is the fraction of the training sample that is assigned to each center.
    pub shares: ScalarBuffer<f32>,
    /// This is the mean squared distance in `space` from each center to the rows that are assigned to it.
    pub variances: ScalarBuffer<f32>,
    pub space: Space,
    pub codebook: Option<Codebook>,
}

/// A product quantiser for the rows' residuals from their centers.
#[derive(Clone, Debug, PartialEq)]
pub struct Codebook {
    /// The coordinates are cut into this many subspaces of equal width. A row's code has a byte for each.
    pub subspaces: usize,
    /// This is a row-major matrix of up to 256 rows, each as wide as a center. A subspace's codewords are its columns
    /// of that matrix.
    pub codewords: Vec<f32>,
}

/// The details in the centers' metadata. A file of format 1 has the arrays of the preparation and of the codebook here
/// too, and a later one has them in columns.
#[derive(Deserialize)]
struct CenterDetails {
    metric: Metric,
    preparation: Option<Preparation>,
    longest: f64,
    offset: Vec<f64>,
    scale: f64,
    codebook: Option<CodebookDetails>,
}

#[derive(Deserialize)]
struct CodebookDetails {
    subspaces: usize,
    #[serde(default, rename = "words")]
    codewords: Vec<f32>,
}

impl Tabular for Centers {
    const FORMAT: u32 = 2;

    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let rows = self.vectors.rows();
        let mut columns = vec![
            ("vector", fixed_lists(&self.vectors)),
            ("share", plain(&self.shares)),
            ("variance", plain(&self.variances)),
        ];
        if let Some(Preparation { means, factors, loadings, .. }) = &self.space.preparation {
            let arrays = [("mean", means), ("factor", factors), ("loadings", loadings)];
            columns.extend(arrays.map(|(name, values)| (name, in_first_row(values, rows))));
        }
        columns.extend(self.codebook.iter().map(|codebook| ("codewords", in_first_row(&codebook.codewords, rows))));
        columns
    }

    fn details(&self) -> Value {
        let Space { metric, preparation, longest, offset, scale } = &self.space;
        json!({
            "metric": metric,
            "preparation": preparation.as_ref().map(Preparation::details),
            "longest": longest,
            "offset": offset,
            "scale": scale,
            "codebook": self.codebook.as_ref().map(|codebook| json!({ "subspaces": codebook.subspaces })),
        })
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.extent.centers)?;
        let CenterDetails { metric, mut preparation, longest, offset, scale, mut codebook } = file.parse_details()?;
        if let Some(Preparation { means, factors, loadings, .. }) = preparation.as_mut().filter(|_| file.format > 1) {
            for (name, values) in [("mean", means), ("factor", factors), ("loadings", loadings)] {
                *values = file.lists(name, f64::is_finite)?.values.to_vec();
            }
        }
        if let Some(codebook) = codebook.as_mut().filter(|_| file.format > 1) {
            codebook.codewords = file.lists("codewords", f32::is_finite)?.values.to_vec();
        }
        let centers = Self {
            vectors: file.fixed_lists("vector", f32::is_finite)?,
            shares: file.plain("share", is_weight)?,
            variances: file.plain("variance", is_weight)?,
            space: Space { metric, preparation, longest, offset, scale },
            codebook: codebook.map(|CodebookDetails { subspaces, codewords }| Codebook { subspaces, codewords }),
        };
        centers.check(file.extent.input.dimension)?;
        Ok(centers)
    }

    fn statistics(&self, extent: Extent) -> Value {
        let sizes = self.shares.iter().map(|share| (share * extent.input.rows as f32).round());
        let mut figures = json!({ "metric": self.space.metric, "cluster_sizes": spread(sizes.collect()) });
        if let Some(Codebook { subspaces, codewords }) = &self.codebook {
            figures["codebook"] = json!({ "subspaces": subspaces, "words": codewords.len() / self.vectors.width() });
        }
        figures
    }
}

impl Centers {
    /// Checks that the vectors, the space and the codebook fit each other, and fit an input that has this many
    /// `columns`.
    fn check(&self, columns: usize) -> Result<(), String> {
        let Space { metric, preparation, offset, scale, .. } = &self.space;
        let width = self.vectors.width();
        let fits = |Codebook { subspaces, codewords }: &Codebook| {
            (1..=width).contains(subspaces)
                && codewords.len().is_multiple_of(width)
                && (1..=256).contains(&(codewords.len() / width))
        };
        require(self.codebook.iter().all(fits), "its codebook does not fit its vectors")?;
        require(offset.len() == width && *scale > 0.0, "its offset or scale is impossible")?;
        let components = preparation.as_ref().map(Preparation::components).filter(|&components| components > 0);
        let fits_input = |Preparation { means, factors, loadings, .. }: &Preparation| {
            means.len() == columns && factors.len() == columns && loadings.len().is_multiple_of(columns)
        };
        // The reduction of inner products to Euclidean distances adds one coordinate.
        let expected = components.unwrap_or(columns) + usize::from(*metric == Metric::InnerProduct);
        require(preparation.iter().all(fits_input) && width == expected, "its vectors do not fit the input")
    }
}
