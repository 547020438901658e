//! A buffer that starts on a cache line, so that no whole vector in it straddles two.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use crate::device::{memory::DeviceValue, zeroed};

const LINE: usize = 64;

/// This skips the start of a plain allocation, because an aligned one is zeroed by hand, on one thread.
pub struct Aligned<T> {
    bytes: Vec<u8>,
    skip: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: DeviceValue> Aligned<T> {
    pub fn zeroed(len: usize) -> Self {
        const { assert!(align_of::<T>() <= LINE) };
        let bytes: Vec<u8> = zeroed(len.strict_mul(size_of::<T>()).strict_add(LINE));
        Self { skip: bytes.as_ptr().addr().wrapping_neg() % LINE, bytes, len, element: PhantomData }
    }
}

impl<T: DeviceValue> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `zeroed` left room for `len` aligned values after `skip`, and any bytes are a valid element.
        unsafe { std::slice::from_raw_parts(self.bytes.as_ptr().add(self.skip).cast(), self.len) }
    }
}

impl<T: DeviceValue> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.as_mut_ptr().add(self.skip).cast(), self.len) }
    }
}
