//! The rows to map, and what else the caller knows of them.

use std::{marker::PhantomData, ptr::NonNull, sync::Arc};

use arrow_buffer::Buffer;

use crate::{
    Metric,
    error::{Result, invalid},
    matrix::Matrix,
    stage::{Operands, PrecomputedNeighbors, Setup},
    vectors::{Block, Element, Shape, Vectors, check_shape},
};

/// A type that vectors can have. Values are used as they are, and never converted as a whole.
pub trait Number: bytemuck::Pod + Send + Sync + sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        const ELEMENT: crate::vectors::Element;
    }
}

macro_rules! numbers {
    ($($number:ty: $element:ident),*) => {$(
        impl Number for $number {}
        impl sealed::Sealed for $number {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}
numbers!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64);
numbers!(half::f16: F16, half::bf16: Bf16, f32: F32, f64: F64);

/// Rows of numbers, which are borrowed for `'a` or owned. Nothing is copied, and a clone shares the values.
#[derive(Clone)]
pub struct Data<'a> {
    pub(super) operands: Operands,
    /// The metric that the rows' file declares.
    pub(super) metric: Option<Metric>,
    /// Why the columns that qvis chose in that file cannot be compared as they are, if they cannot.
    pub(super) imbalance: Option<String>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Data<'a> {
    /// Borrows `values`, which holds rows of `dimension` numbers one after another.
    ///
    /// # Errors
    ///
    /// The values must fill whole rows, and be finite.
    pub fn new<T: Number>(values: &'a [T], dimension: usize) -> Result<Self> {
        // SAFETY: `Self` has the lifetime of `values`, and so has every `Model` made from it. The engine reads them
        // only during calls that borrow one of the two.
        Self::of(unsafe { borrow(values, dimension) }?)
    }

    /// Takes `values` as [`Self::new`] borrows them.
    ///
    /// # Errors
    ///
    /// The values must fill whole rows, and be finite.
    pub fn from_vec<T: Number>(values: Vec<T>, dimension: usize) -> Result<Self> {
        struct Owner<T>(Vec<T>);
        impl<T: Number> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self::of(rows_of::<T>(bytes::Bytes::from_owner(Owner(values)).into(), dimension)?)
    }

    /// Adds each row's class, numbered from 1, or 0 for a row that has none. Only scores and pictures use them.
    ///
    /// # Errors
    ///
    /// There must be one for each row.
    pub fn with_labels(mut self, labels: &[u32]) -> Result<Self> {
        self.check_rows("labels", labels.len())?;
        self.operands.labels = Some(labels.into());
        Ok(self)
    }

    /// Adds coordinates for the layout to start from, `dimensions` of them for each row.
    ///
    /// # Errors
    ///
    /// There must be a point for each row.
    pub fn with_start(mut self, coordinates: &[f32], dimensions: usize) -> Result<Self> {
        self.check_rows("points to start from", whole_rows(coordinates.len(), dimensions)?)?;
        self.operands.start = Some(Matrix::new(coordinates.to_vec(), dimensions));
        Ok(self)
    }

    /// Adds a kNN graph to use in place of a search: `k` row numbers for each row, with −1 for none, and perhaps their
    /// distances. Without those they are measured from the vectors.
    ///
    /// # Errors
    ///
    /// There must be `k` of each for each row.
    pub fn with_neighbors<I: Number>(mut self, ids: &'a [I], distances: Option<&'a [f32]>, k: usize) -> Result<Self> {
        // SAFETY: as in `new`.
        let (ids, distances) =
            unsafe { (borrow(ids, k)?, distances.map(|distances| borrow(distances, k)).transpose()?) };
        for array in [&ids].into_iter().chain(&distances) {
            self.check_rows("rows of neighbours", array.shape().rows)?;
        }
        self.operands.neighbors = Some(PrecomputedNeighbors { ids, distances });
        Ok(self)
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.shape().rows
    }

    /// Returns the number of values in a row.
    pub fn dimension(&self) -> usize {
        self.shape().dimension
    }

    pub(super) fn of(vectors: Vectors) -> Result<Self> {
        vectors.check()?;
        Ok(Self {
            operands: Operands { vectors: Some(vectors), ..Operands::default() },
            metric: None,
            imbalance: None,
            borrowed: PhantomData,
        })
    }

    pub(super) fn setup(&self) -> Setup {
        let mut setup = Setup::new(self.shape());
        setup.declared_metric = self.metric;
        setup.imbalance = self.imbalance.clone();
        setup
    }

    fn shape(&self) -> Shape {
        self.operands.vectors().shape()
    }

    fn check_rows(&self, what: &str, count: usize) -> Result<()> {
        match self.rows() {
            rows if rows == count => Ok(()),
            rows => Err(invalid!("there are {count} {what} for {rows} rows: give one for each")),
        }
    }
}

/// # Safety
/// The result must not be read once `values` is gone.
unsafe fn borrow<T: Number>(values: &[T], dimension: usize) -> Result<Vectors> {
    // SAFETY: the pointer is to so many bytes, which a buffer never writes to, and the caller keeps them alive.
    let bytes =
        unsafe { Buffer::from_custom_allocation(NonNull::from(values).cast(), size_of_val(values), Arc::new(())) };
    rows_of::<T>(bytes, dimension)
}

fn rows_of<T: Number>(bytes: Buffer, dimension: usize) -> Result<Vectors> {
    check_shape(whole_rows(bytes.len() / size_of::<T>(), dimension)?.max(1), dimension)?;
    Ok(Vectors::new(vec![Block::packed(bytes, T::ELEMENT, dimension)], dimension))
}

fn whole_rows(values: usize, dimension: usize) -> Result<usize> {
    match dimension > 0 && values.is_multiple_of(dimension) {
        true => Ok(values / dimension),
        false => Err(invalid!("{values} values cannot be rows of dimension {dimension}")),
    }
}
