//! How a texture is sampled.

use cuspan_sys::driver::{
    CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION, CU_TRSF_NORMALIZED_COORDINATES,
    CU_TRSF_READ_AS_INTEGER, CU_TRSF_SEAMLESS_CUBEMAP, CU_TRSF_SRGB, CUDA_TEXTURE_DESC_st,
    CUaddress_mode, CUarray_format, CUfilter_mode,
};

use super::ArrayShape;
use super::texel::Format;

/// What a lookup past a texture's edge gives.
#[doc(alias("CUaddress_mode", "cudaTextureAddressMode", "AddressModeType"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The nearest texel.
    #[default]
    Clamp,
    /// The [border's colour](TextureOptions::border_color).
    Border,
    /// The texture again. It needs [normalised coordinates](TextureOptions::normalized_coordinates).
    Wrap,
    /// Its mirror image. It needs normalised coordinates too.
    Mirror,
}

/// What a lookup between texels, or between mipmap levels, gives.
#[doc(alias("CUfilter_mode", "cudaTextureFilterMode", "FilterModeType"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one.
    #[default]
    Nearest,
    /// A blend of the neighbours, with weights in steps of 1/256. The kernel must read floats.
    Linear,
}

/// What a kernel gets for a texel.
#[doc(alias("cudaTextureReadMode", "ReadModeType"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReadMode {
    /// Its value.
    #[default]
    Element,
    /// For integers of 8 and 16 bits, a float: from 0 to 1, or from -1 to 1 if they are signed.
    Normalized,
}

/// How a [`Texture`](super::Texture) is sampled. The default gives the nearest texel as it is, and counts coordinates in texels.
#[doc(alias("CUDA_TEXTURE_DESC", "cudaTextureDesc", "TextureObjectOptions"))]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct TextureOptions {
    address_modes: [AddressMode; 3],
    filter: Filter,
    read_mode: ReadMode,
    normalized_coordinates: bool,
    border_color: [f32; 4],
    srgb: bool,
    seamless: bool,
    max_anisotropy: Option<u32>,
    mipmap_filter: Filter,
    mipmap_bias: f32,
    mipmap_range: Option<[f32; 2]>,
    exact_mipmap_filter: bool,
}

/// What a texture lies over.
#[derive(Clone, Copy)]
pub(super) enum Ground {
    Array(ArrayShape),
    Line,
    Rows,
}

impl TextureOptions {
    /// What lies past the edges along x, y and z.
    pub fn address_modes(self, address_modes: [AddressMode; 3]) -> Self {
        Self {
            address_modes,
            ..self
        }
    }

    /// What lies between texels.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// What the kernel gets for a texel.
    pub fn read_mode(self, read_mode: ReadMode) -> Self {
        Self { read_mode, ..self }
    }

    /// Whether coordinates run from 0 to 1, whatever the size. An array with mipmap levels needs that.
    pub fn normalized_coordinates(self, normalized_coordinates: bool) -> Self {
        Self {
            normalized_coordinates,
            ..self
        }
    }

    /// The channels that [`AddressMode::Border`] gives: zeros unless set. The kernel must read floats.
    pub fn border_color(self, border_color: [f32; 4]) -> Self {
        Self {
            border_color,
            ..self
        }
    }

    /// Whether `u8` texels that are read as [normalised](ReadMode::Normalized) are sRGB, and are made linear.
    pub fn srgb(self, srgb: bool) -> Self {
        Self { srgb, ..self }
    }

    /// Whether a cube is filtered across the edges of its faces.
    pub fn seamless(self, seamless: bool) -> Self {
        Self { seamless, ..self }
    }

    /// The most anisotropy that a lookup with gradients allows for: 1 to 16, and 1 unless set.
    pub fn max_anisotropy(self, ratio: u32) -> Self {
        Self {
            max_anisotropy: Some(ratio),
            ..self
        }
    }

    /// What lies between mipmap levels.
    pub fn mipmap_filter(self, mipmap_filter: Filter) -> Self {
        Self {
            mipmap_filter,
            ..self
        }
    }

    /// What is added to a lookup's level.
    pub fn mipmap_bias(self, mipmap_bias: f32) -> Self {
        Self {
            mipmap_bias,
            ..self
        }
    }

    /// Clamps a lookup's level: to all levels unless set.
    pub fn mipmap_range(self, lowest: f32, highest: f32) -> Self {
        Self {
            mipmap_range: Some([lowest, highest]),
            ..self
        }
    }

    /// Whether two levels are always blended. Otherwise the GPU may take one where that is close.
    pub fn exact_mipmap_filter(self, exact_mipmap_filter: bool) -> Self {
        Self {
            exact_mipmap_filter,
            ..self
        }
    }

    /// The driver has one error for some of these faults, and ignores the rest.
    fn fault(&self, format: Format, ground: Ground) -> Option<String> {
        let shape = if let Ground::Array(shape) = ground {
            Some(shape)
        } else {
            None
        };
        let (is_normalized, levels) = (
            self.read_mode == ReadMode::Normalized,
            shape.map_or(1, ArrayShape::level_count),
        );
        let reads_integers: bool = !format.is_float && !is_normalized;
        let repeats = self
            .address_modes
            .iter()
            .any(|mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror));
        let [lowest, highest] = self.mipmap_range.unwrap_or_default();
        let rules: [(bool, &str); 12] = [
            (
                is_normalized && (format.is_float || format.bits > 16),
                "a normalised `read_mode` needs integers of 8 or 16 bits",
            ),
            (
                matches!(ground, Ground::Line)
                    && *self
                        != Self {
                            read_mode: self.read_mode,
                            srgb: self.srgb,
                            ..Self::default()
                        },
                "a texture over a whole buffer is only indexed, so it takes no options but `read_mode` and `srgb`",
            ),
            (
                self.filter == Filter::Linear && reads_integers,
                "a linear `filter` needs floats, or a normalised `read_mode`",
            ),
            (
                self.mipmap_filter == Filter::Linear && reads_integers,
                "a linear `mipmap_filter` needs floats, or a normalised `read_mode`",
            ),
            (
                self.border_color != [0.0; 4] && reads_integers,
                "a `border_color` needs floats, or a normalised `read_mode`",
            ),
            (
                repeats && !self.normalized_coordinates,
                "`address_modes` that wrap or mirror need `normalized_coordinates`",
            ),
            (
                levels > 1 && !self.normalized_coordinates,
                "mipmap levels need `normalized_coordinates`",
            ),
            (
                self.srgb
                    && !(is_normalized && format.raw == CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8),
                "`srgb` needs u8 texels and a normalised `read_mode`",
            ),
            (
                self.seamless && !shape.is_some_and(ArrayShape::is_cube),
                "`seamless` needs a cube",
            ),
            (
                self.max_anisotropy
                    .is_some_and(|ratio| !(1..=16).contains(&ratio)),
                "`max_anisotropy` is 1 to 16",
            ),
            (
                !self.mipmap_bias.is_finite(),
                "`mipmap_bias` is a finite number",
            ),
            (
                !(0.0..=highest).contains(&lowest),
                "`mipmap_range` begins at 0 or more, and ends no lower",
            ),
        ];
        rules
            .into_iter()
            .find(|(is_broken, _)| *is_broken)
            .map(|(_, rule)| rule.into())
    }

    pub(super) fn describe(
        &self,
        format: Format,
        ground: Ground,
    ) -> Result<CUDA_TEXTURE_DESC_st, String> {
        self.fault(format, ground).map_or(Ok(()), Err)?;
        let filter = |filter: Filter| match filter {
            Filter::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
            Filter::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
        };
        let flags: [(bool, u32); 5] = [
            (
                !format.is_float && self.read_mode == ReadMode::Element,
                CU_TRSF_READ_AS_INTEGER,
            ),
            (self.normalized_coordinates, CU_TRSF_NORMALIZED_COORDINATES),
            (self.srgb, CU_TRSF_SRGB),
            (
                self.exact_mipmap_filter,
                CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION,
            ),
            (self.seamless, CU_TRSF_SEAMLESS_CUBEMAP),
        ];
        let last: f32 = if let Ground::Array(shape) = ground {
            (shape.level_count() - 1) as f32
        } else {
            0.0
        };
        let [lowest, highest] = self
            .mipmap_range
            .unwrap_or([0.0, last])
            .map(|level| level.min(last));
        Ok(CUDA_TEXTURE_DESC_st {
            addressMode: self.address_modes.map(|mode| match mode {
                AddressMode::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
                AddressMode::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
                AddressMode::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
                AddressMode::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            }),
            filterMode: filter(self.filter),
            flags: flags
                .into_iter()
                .map(|(is_set, flag)| u32::from(is_set) * flag)
                .sum(),
            maxAnisotropy: self.max_anisotropy.unwrap_or(1),
            mipmapFilterMode: filter(self.mipmap_filter),
            mipmapLevelBias: self.mipmap_bias,
            minMipmapLevelClamp: lowest,
            maxMipmapLevelClamp: highest,
            borderColor: self.border_color,
            reserved: [0; 12],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::texture::Texel;

    fn fault<T: Texel>(options: TextureOptions, shape: ArrayShape) -> String {
        options
            .fault(T::FORMAT, Ground::Array(shape))
            .unwrap_or_default()
    }

    #[test]
    fn mipmaps_need_normalised_coordinates_and_only_a_cube_is_seamless() {
        let (plain, plane) = (TextureOptions::default(), ArrayShape::plane(4, 4));
        assert!(fault::<f32>(plain, plane.levels(2)).contains("normalized_coordinates"));
        assert_eq!(
            fault::<f32>(plain.normalized_coordinates(true), plane.levels(2)),
            ""
        );
        assert!(fault::<f32>(plain.seamless(true), plane).contains("needs a cube"));
        assert_eq!(fault::<f32>(plain.seamless(true), ArrayShape::cube(4)), "");
    }
}
