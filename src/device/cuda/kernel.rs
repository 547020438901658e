//! The types that make a launch safe to write: a kernel takes one struct of its own, whose pointers are typed and
//! can only point into the GPU's memory.

use std::marker::PhantomData;

pub const WARP: usize = 32;
/// The usual size of a block.
pub const THREADS: usize = 256;

/// A kernel whose one parameter is an `Arguments`.
pub struct Kernel<Arguments> {
    pub name: &'static str,
    arguments: PhantomData<Arguments>,
}

impl<Arguments> Kernel<Arguments> {
    /// # Safety
    /// The fatbin's kernel of this name must take an `Arguments`. `arguments.rs` has nvcc check that.
    pub const unsafe fn named(name: &'static str) -> Self {
        Self { name, arguments: PhantomData }
    }
}

/// A `const T*` on the GPU. The default is null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ConstPointer<T>(u64, PhantomData<T>);

/// A `T*` on the GPU. The default is null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MutPointer<T>(u64, PhantomData<T>);

impl<T> MutPointer<T> {
    /// # Safety
    /// `address` must be that of values of this type which the GPU can reach.
    pub unsafe fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub fn cast_const(self) -> ConstPointer<T> {
        ConstPointer(self.0, PhantomData)
    }

    pub fn address(self) -> u64 {
        self.0
    }
}

impl<T> Default for ConstPointer<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<T> Default for MutPointer<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Launch {
    pub blocks: [usize; 2],
    pub threads: usize,
}

impl Launch {
    pub fn blocks(blocks: usize, threads: usize) -> Self {
        Self { blocks: [blocks, 1], threads }
    }

    /// Has a thread for each of `count` items.
    pub fn threads(count: usize) -> Self {
        Self::blocks(count.div_ceil(THREADS), THREADS)
    }

    /// Has a warp for each of `count` items.
    pub fn warps(count: usize) -> Self {
        Self::threads(count * WARP)
    }
}
