//! The sizes of an array, and the GPU's limits for them.

use cuspan_sys::driver::{
    CUDA_ARRAY3D_CUBEMAP, CUDA_ARRAY3D_DESCRIPTOR_st, CUDA_ARRAY3D_LAYERED,
    CUDA_ARRAY3D_SURFACE_LDST,
};

use super::texel::Format;
use crate::error::Result;
use crate::runtime::DeviceProperties;

const FACES: usize = 6;

/// The sizes of an [`Array`](super::Array), in texels.
///
/// ```
/// use cuspan_core::texture::ArrayShape;
///
/// let skies = ArrayShape::cube(64).layers(2).levels(3);
/// assert_eq!((skies.size(0), skies.size(2), skies.size(3)), (Some([64, 64, 12]), Some([16, 16, 12]), None));
/// ```
#[doc(alias(
    "CUDA_ARRAY3D_DESCRIPTOR",
    "OpaqueArrayOptions",
    "MipmappedArrayOptions"
))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct ArrayShape {
    form: Form,
    sides: [usize; 3],
    layers: Option<usize>,
    levels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    Line,
    Plane,
    Volume,
    Cube,
}

impl ArrayShape {
    const fn new(form: Form, sides: [usize; 3]) -> Self {
        Self {
            form,
            sides,
            layers: None,
            levels: 1,
        }
    }

    /// One dimension, for `tex1D`.
    pub const fn line(width: usize) -> Self {
        Self::new(Form::Line, [width, 1, 1])
    }

    /// Two dimensions, for `tex2D`.
    pub const fn plane(width: usize, height: usize) -> Self {
        Self::new(Form::Plane, [width, height, 1])
    }

    /// Three dimensions, for `tex3D`.
    pub const fn volume(width: usize, height: usize, depth: usize) -> Self {
        Self::new(Form::Volume, [width, height, depth])
    }

    /// Six square faces, in the order +x, -x, +y, -y, +z, -z, for `texCubemap`.
    pub const fn cube(side: usize) -> Self {
        Self::new(Form::Cube, [side, side, FACES])
    }

    /// Makes it a stack of so many lines, planes or cubes, for `tex2DLayered` and its kin.
    pub const fn layers(self, layers: usize) -> Self {
        Self {
            layers: Some(layers),
            ..self
        }
    }

    /// Gives it so many mipmap levels, each half as large as the one before along every side, rounded down.
    pub const fn levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// How many levels it has.
    pub const fn level_count(self) -> u32 {
        self.levels
    }

    /// The width, height and depth of a level, if it has that. Layers and faces count as depth.
    pub fn size(self, level: u32) -> Option<[usize; 3]> {
        (level < self.levels).then(|| self.size_of(level))
    }

    pub(super) fn size_of(self, level: u32) -> [usize; 3] {
        let [width, height, depth] = self
            .sides
            .map(|side| side.checked_shr(level).unwrap_or(0).max(side.min(1)));
        match self.form {
            Form::Volume => [width, height, depth],
            _ => [
                width,
                height,
                self.sides[2].saturating_mul(self.layers.unwrap_or(1)),
            ],
        }
    }

    /// How many texels the levels before this one have.
    pub(super) fn texels_before(self, level: u32) -> usize {
        (0..level)
            .map(|level| self.size_of(level).iter().product::<usize>())
            .sum()
    }

    pub(super) fn is_cube(self) -> bool {
        self.form == Form::Cube
    }

    /// Why no array can have it, or none with this GPU's `limits`.
    pub(super) fn fault(self, limits: &DeviceProperties) -> Result<Option<String>> {
        if self.form == Form::Volume && self.layers.is_some() {
            return Ok(Some("a volume cannot have layers".into()));
        }
        let alternatives = self.texture_limits(limits)?;
        if alternatives
            .iter()
            .all(|most| self.fault_within(*most).is_some())
        {
            return Ok(self.fault_within(alternatives[0]));
        }
        let sides: &[usize] = if self.form == Form::Volume {
            &self.sides
        } else {
            &self.sides[..2]
        };
        let most: u32 = sides.iter().map(|side| side.ilog2() + 1).max().unwrap_or(1);
        Ok((!(1..=most).contains(&self.levels))
            .then(|| format!("its levels are 1 to {most}, not {}", self.levels)))
    }

    /// Why an array of this shape can have no surface.
    pub(super) fn surface_fault(self, it: &DeviceProperties) -> Result<Option<String>> {
        Ok(self.fault_within(match (self.form, self.layers) {
            (Form::Line, None) => [it.maximum_surface1d_width()?, 1, 1],
            (Form::Line, _) => [
                it.maximum_surface1d_layered_width()?,
                1,
                it.maximum_surface1d_layered_layers()?,
            ],
            (Form::Plane, None) => [
                it.maximum_surface2d_width()?,
                it.maximum_surface2d_height()?,
                1,
            ],
            (Form::Plane, _) => [
                it.maximum_surface2d_layered_width()?,
                it.maximum_surface2d_layered_height()?,
                it.maximum_surface2d_layered_layers()?,
            ],
            (Form::Volume, _) => [
                it.maximum_surface3d_width()?,
                it.maximum_surface3d_height()?,
                it.maximum_surface3d_depth()?,
            ],
            (Form::Cube, None) => cubes(it.maximum_surfacecubemap_width()?, FACES as u32),
            (Form::Cube, _) => cubes(
                it.maximum_surfacecubemap_layered_width()?,
                it.maximum_surfacecubemap_layered_layers()?,
            ),
        }))
    }

    /// It must keep within one of these.
    fn texture_limits(self, it: &DeviceProperties) -> Result<Vec<[u32; 3]>> {
        let mut all: Vec<[u32; 3]> = vec![match (self.form, self.layers, self.levels) {
            (Form::Line, None, ..=1) => [it.maximum_texture1d_width()?, 1, 1],
            (Form::Line, None, _) => [it.maximum_texture1d_mipmapped_width()?, 1, 1],
            (Form::Line, ..) => [
                it.maximum_texture1d_layered_width()?,
                1,
                it.maximum_texture1d_layered_layers()?,
            ],
            (Form::Plane, None, ..=1) => [
                it.maximum_texture2d_width()?,
                it.maximum_texture2d_height()?,
                1,
            ],
            (Form::Plane, None, _) => [
                it.maximum_texture2d_mipmapped_width()?,
                it.maximum_texture2d_mipmapped_height()?,
                1,
            ],
            (Form::Plane, ..) => [
                it.maximum_texture2d_layered_width()?,
                it.maximum_texture2d_layered_height()?,
                it.maximum_texture2d_layered_layers()?,
            ],
            (Form::Volume, ..) => [
                it.maximum_texture3d_width()?,
                it.maximum_texture3d_height()?,
                it.maximum_texture3d_depth()?,
            ],
            (Form::Cube, None, _) => cubes(it.maximum_texturecubemap_width()?, FACES as u32),
            (Form::Cube, ..) => cubes(
                it.maximum_texturecubemap_layered_width()?,
                it.maximum_texturecubemap_layered_layers()?,
            ),
        }];
        if self.form == Form::Volume {
            all.push([
                it.maximum_texture3d_width_alternate()?,
                it.maximum_texture3d_height_alternate()?,
                it.maximum_texture3d_depth_alternate()?,
            ]);
        }
        Ok(all)
    }

    fn fault_within(self, [width, height, depth]: [u32; 3]) -> Option<String> {
        let third = match self.layers {
            Some(layers) => ("layers are", layers, depth as usize / self.sides[2].max(1)),
            None => ("depth is", self.sides[2], depth as usize),
        };
        [
            ("width is", self.sides[0], width as usize),
            ("height is", self.sides[1], height as usize),
            third,
        ]
        .into_iter()
        .find(|(_, size, most)| !(1..=*most).contains(size))
        .map(|(field, size, most)| format!("its {field} 1 to {most}, not {size}"))
    }

    pub(super) fn describe(self, format: Format, has_surfaces: bool) -> CUDA_ARRAY3D_DESCRIPTOR_st {
        let ([width, height, depth], is_layered) = (self.size_of(0), self.layers.is_some());
        let flags = [
            (is_layered, CUDA_ARRAY3D_LAYERED),
            (self.is_cube(), CUDA_ARRAY3D_CUBEMAP),
            (has_surfaces, CUDA_ARRAY3D_SURFACE_LDST),
        ];
        CUDA_ARRAY3D_DESCRIPTOR_st {
            Width: width,
            Height: if self.form == Form::Line { 0 } else { height },
            Depth: if is_layered || matches!(self.form, Form::Volume | Form::Cube) {
                depth
            } else {
                0
            },
            Format: format.raw,
            NumChannels: format.channels,
            Flags: flags
                .into_iter()
                .map(|(is_set, flag)| u32::from(is_set) * flag)
                .sum(),
        }
    }
}

fn cubes(side: u32, faces: u32) -> [u32; 3] {
    [side, side, faces]
}
