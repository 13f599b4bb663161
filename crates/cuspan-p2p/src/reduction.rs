//! How the ranks' elements are combined, for a [`Team`](crate::Team) and for NCCL.

use cuspan_core::Element;
use cuspan_core::half::{bf16, f16};

pub(crate) use sealed::Number;

/// How the ranks' elements are combined. Sums and products of integers wrap around.
#[doc(alias("ncclRedOp_t", "ReduceOp"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Added up.
    #[doc(alias = "ncclSum")]
    Sum,
    /// Multiplied.
    #[doc(alias = "ncclProd")]
    Product,
    /// The least.
    #[doc(alias = "ncclMin")]
    Min,
    /// The greatest.
    #[doc(alias = "ncclMax")]
    Max,
    /// Added up, and divided by the number of ranks.
    #[doc(alias = "ncclAvg")]
    Average,
}

/// The elements that can be reduced: `i8`, `u8`, 32- and 64-bit integers, `f16`, `bf16`, `f32` and `f64`.
#[doc(alias("ncclDataType_t", "NcclType"))]
pub trait Reducible: Element + sealed::Sealed {}

mod sealed {
    #[derive(Clone, Copy, Debug)]
    pub enum Number {
        I8,
        U8,
        I32,
        U32,
        I64,
        U64,
        F16,
        Bf16,
        F32,
        F64,
    }

    pub trait Sealed {
        const NUMBER: Number;
    }
}

macro_rules! numbers {
    ($($type:ident = $number:ident),*) => {
        $(
            impl Reducible for $type {}

            impl sealed::Sealed for $type {
                const NUMBER: Number = Number::$number;
            }
        )*

        impl Number {
            /// The types' names in Rust, in the order of the variants.
            pub(crate) const NAMES: &[&str] = &[$(stringify!($type)),*];
        }
    };
}

numbers!(
    i8 = I8,
    u8 = U8,
    i32 = I32,
    u32 = U32,
    i64 = I64,
    u64 = U64,
    f16 = F16,
    bf16 = Bf16,
    f32 = F32,
    f64 = F64
);
