//! Textures and surfaces.

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use super::options::Ground;
use super::{Array, Texel, TextureOptions};
use crate::driver::array::{self as raw, Resource, Whole};
use crate::driver::{Doing, Status};
use crate::error::{Error, Result};
use crate::memory::{AsView, Binding, DeviceMemory};
use crate::runtime::{Allocation, Context, Device, Region, Token};

/// A way to sample an [`Array`] or a buffer. Pass `&texture` for a `cudaTextureObject_t`, which is a read of that memory.
///
/// It keeps the memory alive, sees later writes to it, and works in the memory's context alone. Dropping it does not wait for its work,
/// unless it is the last to hold memory whose own drop does.
#[doc(alias("CUtexObject", "cudaTextureObject_t", "TextureObject"))]
pub struct Texture {
    pub(crate) raw: u64,
    pub(crate) binding: Binding,
    options: TextureOptions,
}

/// A way to read and write one level of an [`Array`]. Pass `&mut surface` for a `cudaSurfaceObject_t`, which is a write of that level.
///
/// It lives as a [`Texture`] does. A kernel gives its x coordinates in bytes.
#[doc(alias("CUsurfObject", "cudaSurfaceObject_t", "SurfaceObject"))]
pub struct Surface {
    pub(crate) raw: u64,
    pub(crate) binding: Binding,
}

impl Texture {
    /// A texture over all levels of an array.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput), with the option's name, if that does not go with the texel or
    /// the array.
    #[doc(alias("cuTexObjectCreate", "cudaCreateTextureObject", "ResourceDescriptor"))]
    pub fn new<T: Texel>(array: &Array<T>, options: TextureOptions) -> Result<Self> {
        Self::create::<T>(
            Region::whole(&array.allocation),
            Ground::Array(array.shape()),
            Resource::Array(array.whole),
            options,
        )
    }

    /// A texture over a buffer or a view, for `tex1Dfetch`.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if it is empty or too long, or
    /// its start is not aligned as a buffer's is.
    #[doc(alias("CU_RESOURCE_TYPE_LINEAR", "cudaResourceTypeLinear"))]
    pub fn over_buffer<V>(memory: &V, options: TextureOptions) -> Result<Self>
    where
        V: AsView<Kind = DeviceMemory, Element: Texel>,
    {
        let view = memory.as_view();
        check_size(
            "length",
            view.len(),
            view.device()
                .properties()
                .maximum_texture1d_linear_width()? as usize,
        )?;
        let resource = Resource::Line {
            address: aligned_start(view.region())?,
            format: format_of::<V::Element>(),
            bytes: view.region().bytes,
        };
        Self::create::<V::Element>(view.region(), Ground::Line, resource, options)
    }

    /// A texture over `height` rows of `width` elements in a buffer or a view, which start `pitch` elements apart, for `tex2D`.
    ///
    /// # Errors
    /// As for [`over_buffer`](Self::over_buffer), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the rows do
    /// not lie in the memory, or the pitch is not [aligned](crate::DeviceProperties::texture_pitch_alignment).
    #[doc(alias("CU_RESOURCE_TYPE_PITCH2D", "cudaResourceTypePitch2D"))]
    pub fn over_rows<V>(
        memory: &V,
        [width, height]: [usize; 2],
        pitch: usize,
        options: TextureOptions,
    ) -> Result<Self>
    where
        V: AsView<Kind = DeviceMemory, Element: Texel>,
    {
        let (view, size) = (memory.as_view(), size_of::<V::Element>());
        let limits = view.device().properties();
        check_size(
            "width",
            width,
            limits.maximum_texture2d_linear_width()? as usize,
        )?;
        check_size(
            "height",
            height,
            limits.maximum_texture2d_linear_height()? as usize,
        )?;
        let (most, step) = (
            limits.maximum_texture2d_linear_pitch()? / size,
            limits.texture_pitch_alignment()?.div_ceil(size),
        );
        if !(width..=most).contains(&pitch) || !pitch.is_multiple_of(step) {
            return Err(refusal(format!(
                "its pitch is a multiple of {step} elements from {width} to {most}, not {pitch}"
            )));
        }
        let len: usize = (height - 1) * pitch + width;
        if len > view.len() {
            return Err(refusal(format!(
                "its rows span {len} elements, and the memory has {}",
                view.len()
            )));
        }
        let (address, format) = (aligned_start(view.region())?, format_of::<V::Element>());
        let resource = Resource::Rows {
            address,
            format,
            texels: [width, height],
            pitch: pitch * size,
        };
        Self::create::<V::Element>(
            view.region().part(0, len * size),
            Ground::Rows,
            resource,
            options,
        )
    }

    fn create<T: Texel>(
        region: Region<'_>,
        ground: Ground,
        resource: Resource,
        options: TextureOptions,
    ) -> Result<Self> {
        let sampling = options
            .describe(T::FORMAT, ground)
            .map_err(|why| refusal(format!("with texels of {}, {why}", type_name::<T>())))?;
        let (raw, binding) = bind(
            "a texture",
            region,
            resource,
            |it| it.create_texture(&sampling),
            raw::destroy_texture,
        )?;
        Ok(Self {
            raw,
            binding,
            options,
        })
    }

    /// How it is sampled.
    #[doc(alias("cuTexObjectGetTextureDesc", "cudaGetTextureObjectTextureDesc"))]
    pub fn options(&self) -> TextureOptions {
        self.options
    }

    /// Its GPU.
    pub fn device(&self) -> Device {
        self.binding.region().allocation.context.device()
    }

    /// The driver's handle, for a table of textures. Work that gets it so must still name it, with [`Unpassed`](crate::Unpassed) or in a
    /// [scope](crate::interop::Scope::read_texture).
    #[doc(alias = "handle")]
    pub fn as_raw(&self) -> u64 {
        self.raw
    }
}

impl Surface {
    /// A surface over one level of an array.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if there is no such level, or the array is larger than the
    /// GPU's surfaces.
    #[doc(alias("cuSurfObjectCreate", "cudaCreateSurfaceObject"))]
    pub fn new<T: Texel>(array: &mut Array<T>, level: u32) -> Result<Self> {
        if let Some(why) = array.shape().surface_fault(array.device().properties())? {
            return Err(Error::invalid(format!(
                "cannot make a surface over this array: {why}"
            )));
        }
        let view = array.level(level)?;
        let resource = Resource::Array(Whole::Single(view.raw()));
        bind(
            "a surface",
            view.region(),
            resource,
            Resource::create_surface,
            raw::destroy_surface,
        )
        .map(|(raw, binding)| Self { raw, binding })
    }

    /// Its GPU.
    pub fn device(&self) -> Device {
        self.binding.region().allocation.context.device()
    }

    /// The driver's handle: see [`Texture::as_raw`].
    #[doc(alias = "handle")]
    pub fn as_raw(&self) -> u64 {
        self.raw
    }
}

/// Makes the driver's object, which is destroyed once its work is complete.
fn bind(
    what: &'static str,
    region: Region<'_>,
    resource: Resource,
    create: impl FnOnce(Resource) -> Status<u64>,
    destroy: unsafe fn(u64) -> Status,
) -> Result<(u64, Binding)> {
    let context: Context = region.allocation.context.clone();
    let _current = context.enter()?;
    let raw: u64 = create(resource).doing(|| format!("make {what} on {}", context.device()))?;
    // The driver's object refers to an array's. It must not hold a buffer, which may be a graph's temporary.
    let array: Option<Arc<Allocation>> =
        matches!(resource, Resource::Array(_)).then(|| region.allocation.clone());
    let mut binding = Binding::new(what, region);
    binding.object = Some(Token::with_release(move || {
        let (_array, _current) = (array, context.enter()?);
        // SAFETY: all work with it has named the token, and is complete.
        unsafe { destroy(raw) }.doing(|| format!("destroy {what}"))
    }));
    Ok((raw, binding))
}

fn format_of<T: Texel>() -> (cuspan_sys::driver::CUarray_format, u32) {
    (T::FORMAT.raw, T::FORMAT.channels)
}

fn refusal(why: String) -> Error {
    Error::invalid(format!("cannot make a texture: {why}"))
}

fn check_size(field: &str, size: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&size) {
        Ok(())
    } else {
        Err(refusal(format!("its {field} is 1 to {most}, not {size}")))
    }
}

fn aligned_start(region: Region<'_>) -> Result<u64> {
    let alignment = region
        .allocation
        .context
        .device()
        .properties()
        .texture_alignment()? as u64;
    match region.address() % alignment {
        0 => Ok(region.address()),
        past => Err(refusal(format!(
            "its memory must start at a multiple of {alignment} bytes, and starts {past} past one"
        ))),
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture")
            .field("device", &self.device())
            .field("options", &self.options)
            .finish()
    }
}

impl fmt::Debug for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Surface")
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
