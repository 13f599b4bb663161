//! What arrays and textures hold.

use cuspan_sys::driver::CUarray_format;

use crate::memory::Element;

mod sealed {
    use super::CUarray_format;

    #[derive(Clone, Copy, Debug)]
    pub struct Format {
        pub(in crate::memory::texture) raw: CUarray_format,
        pub(in crate::memory::texture) channels: u32,
        /// Of one channel.
        pub(in crate::memory::texture) bits: u32,
        pub(in crate::memory::texture) is_float: bool,
    }

    pub trait Sealed {
        const FORMAT: Format;
    }
}

pub(super) use sealed::Format;

/// One element of an [`Array`](super::Array) or a [`Texture`](super::Texture): an integer of 8, 16 or 32 bits, an `f16` or an
/// `f32`, or an array of two or four of one of those. Kernels read `f16` as `float`.
#[doc(alias("CUarray_format", "cudaChannelFormatDesc", "ArrayFormatType"))]
#[diagnostic::on_unimplemented(note = "a texel has 1, 2 or 4 channels: pad three to four")]
pub trait Texel: Element + sealed::Sealed {}

macro_rules! texels {
    ($($type:ty = $format:ident, $is_float:literal;)*) => {$(
        texels!(@one $type, 1, $type, $format, $is_float);
        texels!(@one [$type; 2], 2, $type, $format, $is_float);
        texels!(@one [$type; 4], 4, $type, $format, $is_float);
    )*};
    (@one $texel:ty, $channels:literal, $channel:ty, $format:ident, $is_float:literal) => {
        impl Texel for $texel {}

        impl sealed::Sealed for $texel {
            const FORMAT: Format =
                Format { raw: CUarray_format::$format, channels: $channels, bits: 8 * size_of::<$channel>() as u32, is_float: $is_float };
        }
    };
}

texels! {
    u8 = CU_AD_FORMAT_UNSIGNED_INT8, false;
    u16 = CU_AD_FORMAT_UNSIGNED_INT16, false;
    u32 = CU_AD_FORMAT_UNSIGNED_INT32, false;
    i8 = CU_AD_FORMAT_SIGNED_INT8, false;
    i16 = CU_AD_FORMAT_SIGNED_INT16, false;
    i32 = CU_AD_FORMAT_SIGNED_INT32, false;
    half::f16 = CU_AD_FORMAT_HALF, true;
    f32 = CU_AD_FORMAT_FLOAT, true;
}
