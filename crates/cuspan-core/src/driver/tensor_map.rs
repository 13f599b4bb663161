//! Encoding tensor maps. A context is current.

use std::ffi::c_void;

use cuspan_sys::driver::{
    CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};

use super::{Status, output};

pub(crate) const MOST_AXES: usize = 5;

/// What both kinds of map have. Only the first `rank` sizes and steps count, and one stride fewer.
pub(crate) struct Tensor {
    pub(crate) address: u64,
    pub(crate) element: CUtensorMapDataType,
    pub(crate) rank: u32,
    pub(crate) sizes: [u64; MOST_AXES],
    /// In bytes, from the second axis on.
    pub(crate) strides: [u64; MOST_AXES],
    pub(crate) steps: [u32; MOST_AXES],
    pub(crate) interleave: CUtensorMapInterleave,
    pub(crate) swizzle: CUtensorMapSwizzle,
    pub(crate) promotion: CUtensorMapL2promotion,
    pub(crate) fill: CUtensorMapFloatOOBfill,
}

impl Tensor {
    pub(crate) fn tiled(&self, tile: [u32; MOST_AXES]) -> Status<CUtensorMap> {
        let Self {
            address,
            element,
            rank,
            sizes,
            strides,
            steps,
            interleave,
            swizzle,
            promotion,
            fill,
        } = self;
        // SAFETY: the driver takes no rank that the lists are too short for, and does not touch the memory. `map` is a valid place.
        output(|map| unsafe {
            cu!(cuTensorMapEncodeTiled_v12000(
                map,
                *element,
                *rank,
                *address as *mut c_void,
                sizes.as_ptr(),
                strides.as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                *interleave,
                *swizzle,
                *promotion,
                *fill
            ))
        })
    }

    pub(crate) fn im2col(
        &self,
        [lower, upper]: [[i32; MOST_AXES]; 2],
        channels: u32,
        pixels: u32,
    ) -> Status<CUtensorMap> {
        let Self {
            address,
            element,
            rank,
            sizes,
            strides,
            steps,
            interleave,
            swizzle,
            promotion,
            fill,
        } = self;
        // SAFETY: as in `tiled`.
        output(|map| unsafe {
            cu!(cuTensorMapEncodeIm2col_v12000(
                map,
                *element,
                *rank,
                *address as *mut c_void,
                sizes.as_ptr(),
                strides.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                channels,
                pixels,
                steps.as_ptr(),
                *interleave,
                *swizzle,
                *promotion,
                *fill
            ))
        })
    }
}
