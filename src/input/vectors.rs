//! The input's vectors, read a row at a time.

use crate::{matrix::Matrix, settings::Shape};

/// Rows of finite numbers.
#[derive(Clone, Debug)]
pub struct Vectors(Matrix<f32>);

impl Vectors {
    pub fn shape(&self) -> Shape {
        Shape { rows: self.0.rows(), dimension: self.0.width() }
    }

    /// Widens a row into `out`, whose length is the dimension.
    pub fn read(&self, row: usize, out: &mut [f64]) {
        for (out, &value) in out.iter_mut().zip(self.0.row(row)) {
            *out = value.into();
        }
    }
}

impl From<Matrix<f32>> for Vectors {
    fn from(matrix: Matrix<f32>) -> Self {
        Self(matrix)
    }
}
