//! The options of a tensor map, and what a tensor can hold.

use cuspan_sys::driver::CUtensorMapDataType as Type;

use crate::memory::Element;

mod sealed {
    pub trait Sealed {
        const TYPE: u32;
        const IS_FLOAT: bool;
    }
}

/// What a [`TensorMap`](super::TensorMap) can describe: integers of up to 64 bits, `f16`, `bf16`, `f32` and `f64`. Cast other
/// types, such as those of 8-bit floats, to an integer of their size.
#[doc(alias = "CUtensorMapDataType")]
pub trait TensorElement: Element + sealed::Sealed {}

macro_rules! elements {
    ($is_float:literal: $($type:ty = $name:ident),*) => {$(
        impl TensorElement for $type {}

        impl sealed::Sealed for $type {
            const TYPE: u32 = Type::$name.0;
            const IS_FLOAT: bool = $is_float;
        }
    )*};
}

elements!(false: u8 = CU_TENSOR_MAP_DATA_TYPE_UINT8, i8 = CU_TENSOR_MAP_DATA_TYPE_UINT8);
elements!(false: u16 = CU_TENSOR_MAP_DATA_TYPE_UINT16, i16 = CU_TENSOR_MAP_DATA_TYPE_UINT16);
elements!(false: u32 = CU_TENSOR_MAP_DATA_TYPE_UINT32, i32 = CU_TENSOR_MAP_DATA_TYPE_INT32);
elements!(false: u64 = CU_TENSOR_MAP_DATA_TYPE_UINT64, i64 = CU_TENSOR_MAP_DATA_TYPE_INT64);
elements!(true: half::f16 = CU_TENSOR_MAP_DATA_TYPE_FLOAT16, half::bf16 = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
elements!(true: f32 = CU_TENSOR_MAP_DATA_TYPE_FLOAT32, f64 = CU_TENSOR_MAP_DATA_TYPE_FLOAT64);

/// How a tile's 16-byte pieces are shuffled in shared memory, against bank conflicts. A tile's row may be no longer than the span.
#[doc(alias = "CUtensorMapSwizzle")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// They are not.
    #[default]
    None,
    /// Within 32 bytes.
    Span32,
    /// Within 64 bytes.
    Span64,
    /// Within 128 bytes.
    Span128,
}

/// Whether channels are packed in slices, as in the layout NC/8HWC8. The first axis then counts slices, and there are at least three.
#[doc(alias = "CUtensorMapInterleave")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interleave {
    /// They are not.
    #[default]
    None,
    /// In slices of 16 bytes.
    Bytes16,
    /// In slices of 32 bytes, which needs [`Swizzle::Span32`].
    Bytes32,
}

/// How much the L2 cache fetches at a time for a load.
#[doc(alias = "CUtensorMapL2promotion")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum L2Promotion {
    /// What the load needs.
    #[default]
    None,
    /// 64 bytes.
    Bytes64,
    /// 128 bytes.
    Bytes128,
    /// 256 bytes.
    Bytes256,
}

/// The rest of a [`TensorMap`](super::TensorMap). By default the tensor has no gaps, and is moved as it is.
#[doc(alias = "TensorMapDescriptorOptions")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TensorMapOptions {
    pub(super) strides: Option<Vec<usize>>,
    pub(super) padded_rows: bool,
    pub(super) steps: Option<Vec<u32>>,
    pub(super) swizzle: Swizzle,
    pub(super) interleave: Interleave,
    pub(super) l2_promotion: L2Promotion,
    pub(super) nan_outside: bool,
    pub(super) tf32: bool,
    pub(super) flush_subnormals: bool,
}

impl TensorMapOptions {
    /// How many elements apart neighbours are, along each axis but the first. Each is a multiple of 16 bytes.
    pub fn strides(self, strides: &[usize]) -> Self {
        Self {
            strides: Some(strides.to_vec()),
            ..self
        }
    }

    /// Declares that the bytes from the end of each row to the next multiple of 16 are padding, which a store may overwrite.
    ///
    /// The GPU stores whole pieces of 16 bytes. So a map whose rows are no multiple of 16 bytes is only for loading, unless this is set.
    pub fn padded_rows(self, padded_rows: bool) -> Self {
        Self {
            padded_rows,
            ..self
        }
    }

    /// Takes only every so-manyth element along each axis: 1 to 8. Along the first it is 1, unless the tensor is interleaved.
    pub fn steps(self, steps: &[u32]) -> Self {
        Self {
            steps: Some(steps.to_vec()),
            ..self
        }
    }

    /// How tiles lie in shared memory.
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// How channels lie in the buffer.
    pub fn interleave(self, interleave: Interleave) -> Self {
        Self { interleave, ..self }
    }

    /// How much the L2 cache fetches.
    pub fn l2_promotion(self, l2_promotion: L2Promotion) -> Self {
        Self {
            l2_promotion,
            ..self
        }
    }

    /// Whether loads of floats from outside the tensor give a NaN, which the tensor cores take for zero.
    pub fn nan_outside(self, nan_outside: bool) -> Self {
        Self {
            nan_outside,
            ..self
        }
    }

    /// Whether loads round `f32` to TF32.
    pub fn tf32(self, tf32: bool) -> Self {
        Self { tf32, ..self }
    }

    /// Whether subnormal `f32` values count as zero.
    pub fn flush_subnormals(self, flush_subnormals: bool) -> Self {
        Self {
            flush_subnormals,
            ..self
        }
    }
}
