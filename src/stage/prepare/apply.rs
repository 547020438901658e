//! Prepares rows as they are read, so that no prepared copy of the input is ever held.

use ndarray::{ArrayView2, ArrayViewMut2, linalg::general_mat_mul};

use crate::{artifact::Preparation, vectors::Vectors};

/// This many rows are projected by one matrix product.
const RUN: usize = 64;

/// Shows `take` each of `rows` in turn, prepared. A row's values do not depend on the rows read with it.
#[inline]
pub fn read_rows(
    vectors: &Vectors,
    preparation: Option<&Preparation>,
    mut rows: impl Iterator<Item = usize>,
    mut take: impl FnMut(&mut [f64]),
) {
    let dimension = vectors.shape().dimension;
    let Some(preparation) = preparation.filter(|preparation| preparation.components() > 0) else {
        let mut values = vec![0.0; dimension];
        for row in rows {
            match preparation {
                Some(preparation) => preparation.read_row(vectors, row, &mut values),
                None => vectors.read(row, &mut values),
            }
            take(&mut values);
        }
        return;
    };
    let components = preparation.components();
    let loadings = ArrayView2::from_shape((dimension, components), &preparation.loadings).expect("whole rows");
    let most = rows.size_hint().1.map_or(RUN, |rows| rows.min(RUN));
    let (mut wide, mut narrow) = (vec![0.0; most * dimension], vec![0.0; most * components]);
    loop {
        let reads = wide.chunks_mut(dimension).zip(&mut rows);
        let count =
            reads.map(|(values, row)| preparation.read_row(vectors, row, values)).fold(0, |count, ()| count + 1);
        if count == 0 {
            return;
        }
        let from = ArrayView2::from_shape((count, dimension), &wide).expect("room for the rows");
        let mut to = ArrayViewMut2::from_shape((count, components), &mut narrow).expect("room for the rows");
        general_mat_mul(1.0, &from, &loadings, 0.0, &mut to);
        narrow.chunks_mut(components).take(count).for_each(&mut take);
    }
}

impl Preparation {
    /// Reads a row with all done to it but PCA.
    pub(super) fn read_row(&self, vectors: &Vectors, row: usize, values: &mut [f64]) {
        vectors.read(row, values);
        if self.cofactor > 0.0 {
            values.iter_mut().for_each(|value| *value = arcsinh(*value / self.cofactor));
        }
        for ((value, mean), factor) in values.iter_mut().zip(&self.means).zip(&self.factors) {
            *value = (*value - mean) * factor;
        }
    }
}

/// The plain formula is several times faster than the library's, and as good but at the ends of the range.
fn arcsinh(x: f64) -> f64 {
    match x.abs() {
        ..1e-6 => x,
        size @ ..1e150 => (size + (size * size + 1.0).sqrt()).ln().copysign(x),
        _ => x.asinh(),
    }
}
