//! Writes the kernels' arguments as C++, and tests that the headers in `kernels/` say the same.

use std::{fs, mem::offset_of};

use super::{
    arguments::*,
    kernel::{ConstPointer, Kernel, MutPointer},
};
use crate::device::{
    Blur, Bounds, CenterWeight, ClusterGradient, CodeScale, MiniBatch, NegativeSample, Packet, Step, Stretch,
};

const NOTICE: &str =
    "// Generated from src/device/cuda/arguments.rs, which describes the fields. Do not edit.\n#pragma once\n";

/// A type that has the same layout in C++.
trait CppType {
    fn declare(name: &str) -> String;
}

macro_rules! named_types {
    ($($kind:ty: $name:expr),*) => {$(
        impl CppType for $kind {
            fn declare(name: &str) -> String {
                format!("{} {name}", $name)
            }
        }
    )*};
}
named_types!(f32: "float", i32: "int", u8: "unsigned char", u16: "unsigned short", u32: "u32", u64: "u64", i64: "i64");

impl<T: CppType, const N: usize> CppType for [T; N] {
    fn declare(name: &str) -> String {
        T::declare(&format!("{name}[{N}]"))
    }
}

impl<T: CppType> CppType for ConstPointer<T> {
    fn declare(name: &str) -> String {
        format!("const {}", MutPointer::<T>::declare(name))
    }
}

impl<T: CppType> CppType for MutPointer<T> {
    fn declare(name: &str) -> String {
        T::declare(&format!("*{name}"))
    }
}

fn declare_field<Struct, T: CppType>(name: &str, _: fn(Struct) -> T) -> String {
    T::declare(name)
}

/// One kernel, or its pair for 2D and 3D.
trait KernelNames {
    fn names(&self) -> Vec<&'static str>;
}

impl<A> KernelNames for Kernel<A> {
    fn names(&self) -> Vec<&'static str> {
        vec![self.name]
    }
}

impl<A> KernelNames for [Kernel<A>; 2] {
    fn names(&self) -> Vec<&'static str> {
        self.iter().map(|kernel| kernel.name).collect()
    }
}

/// Defines `headers`, which gives the structs with the checks of their layouts, and the checks of the kernels'
/// signatures.
macro_rules! headers {
    ($($name:ident { $($field:ident),* } [$($kernels:ident),*])*) => {
        named_types!($($name: stringify!($name)),*);

        fn headers() -> [String; 2] {
            let mut structs = format!("{NOTICE}#include <cstddef>\n\n#include \"common.cuh\"\n");
            let mut signatures = format!("{NOTICE}#include <type_traits>\n\n");
            $(
                let name = stringify!($name);
                structs += &format!("\nstruct alignas({}) {name} {{\n", align_of::<$name>());
                $(structs += &format!("    {};\n", declare_field(stringify!($field), |value: $name| value.$field));)*
                structs += &format!("}};\nstatic_assert(sizeof({name}) == {});\n", size_of::<$name>());
                $(structs += &format!("static_assert(offsetof({name}, {}) == {});\n", stringify!($field), offset_of!($name, $field));)*
                $(for kernel in $kernels.names() {
                    signatures += &format!("static_assert(std::is_same_v<decltype({kernel}), void({name})>);\n");
                })*
            )*
            [structs, signatures]
        }
    };
}

/// Puts the structs that both devices use before the kernels' own.
macro_rules! with_shared_types {
    ($($arguments:tt)*) => {
        headers! {
            Packet { targets, weights } []
            CodeScale { unit, norm, error, padding } []
            CenterWeight { center, weight } []
            ClusterGradient { mean, gradient } []
            MiniBatch { key, index, count } []
            NegativeSample { key, points, stride, size } []
            Blur { weight, taps } []
            Stretch { center, rate, reach } []
            Step { exaggeration, momentum, learning_rate, stress_weight, softening, limit, stretch } []
            Bounds { low, high } []
            $($arguments)*
        }
    };
}
with_all_arguments!(with_shared_types);

#[test]
fn the_kernels_headers_are_current() {
    for (path, text) in ["kernels/arguments.cuh", "kernels/signatures.cuh"].into_iter().zip(headers()) {
        if std::env::var_os("QVIS_RECORD").is_some() {
            fs::write(path, &text).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == text, "run this test with QVIS_RECORD=1, and then kernels/build");
    }
}
