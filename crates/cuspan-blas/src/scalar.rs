//! The types that can be multiplied.

use cuspan_core::Element;
use cuspan_core::half::{bf16, f16};
#[cfg(feature = "fp8")]
use cuspan_core::{F8E4M3, F8E5M2};
use cuspan_sys::cublaslt::cudaDataType;

mod sealed {
    pub trait Sealed {
        const NUMBER: super::Number;
    }
}

/// What cuBLASLt and errors call a type.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub(crate) raw: cudaDataType,
    pub(crate) name: &'static str,
    pub(crate) size: usize,
}

/// What a matrix can hold: `f64`, `f32`, `f16`, `bf16` and, with the feature `fp8`, `F8E4M3` and `F8E5M2`.
pub trait Scalar: Element + sealed::Sealed {}

/// A type whose matrices can be multiplied by those of `B`, giving one of `C`. Sums are in `f32`, or in `f64` for that.
///
/// | Factors | Product |
/// | --- | --- |
/// | two of `f64`, or of `f32` | the same |
/// | two of `f16`, or of `bf16` | the same, or `f32` |
/// | `F8E4M3` with itself or with `F8E5M2` | `f16`, `bf16` or `f32` |
#[diagnostic::on_unimplemented(
    message = "cuBLASLt has no product of {Self} and {B} that gives {C}"
)]
pub trait Factor<B, C>: Scalar {}

macro_rules! scalars {
    ($($type:ident: $raw:ident),*) => {$(
        impl Scalar for $type {}

        impl sealed::Sealed for $type {
            const NUMBER: Number = Number { raw: cudaDataType::$raw, name: stringify!($type), size: size_of::<Self>() };
        }
    )*};
}

macro_rules! products {
    ($(($a:ty, $b:ty) => $($product:ty),*;)*) => { $($(impl Factor<$b, $product> for $a {})*)* };
}

scalars!(f64: CUDA_R_64F, f32: CUDA_R_32F, f16: CUDA_R_16F, bf16: CUDA_R_16BF);
products! {
    (f64, f64) => f64;
    (f32, f32) => f32;
    (f16, f16) => f16, f32;
    (bf16, bf16) => bf16, f32;
}

#[cfg(feature = "fp8")]
scalars!(F8E4M3: CUDA_R_8F_E4M3, F8E5M2: CUDA_R_8F_E5M2);
#[cfg(feature = "fp8")]
products! {
    (F8E4M3, F8E4M3) => f16, bf16, f32;
    (F8E4M3, F8E5M2) => f16, bf16, f32;
    (F8E5M2, F8E4M3) => f16, bf16, f32;
}
