//! Calls about arrays, textures and surfaces. Their context is current.

use std::ffi::c_void;
use std::ptr;

use cuspan_sys::driver::{
    CUDA_ARRAY3D_DESCRIPTOR_st, CUDA_MEMCPY3D_st, CUDA_RESOURCE_DESC_st, CUDA_TEXTURE_DESC_st,
    CUarray_format, CUarray_st, CUmemorytype, CUmipmappedArray_st, CUresourcetype,
};

use super::{Pointer, Status, Stream, output};

handle!(Array: CUarray_st);
handle!(Mipmaps: CUmipmappedArray_st);

/// An array with all its levels.
#[derive(Clone, Copy)]
pub(crate) enum Whole {
    Single(Array),
    Mipmaps(Mipmaps),
}

/// What a texture or a surface lies over. The sizes of memory are in bytes, and the format comes with its channels.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Array(Whole),
    Line {
        address: u64,
        format: (CUarray_format, u32),
        bytes: usize,
    },
    Rows {
        address: u64,
        format: (CUarray_format, u32),
        texels: [usize; 2],
        pitch: usize,
    },
}

/// One side of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Corner {
    /// Its place along x is in bytes.
    Array(Array, [usize; 3]),
    /// The start of memory without gaps.
    Memory(Pointer),
}

impl Whole {
    pub(crate) fn create(descriptor: &CUDA_ARRAY3D_DESCRIPTOR_st, levels: u32) -> Status<Self> {
        // SAFETY: both are valid places.
        unsafe {
            match levels {
                1 => output(|raw| cu!(cuArray3DCreate_v3020(raw, descriptor)))
                    .map(Array)
                    .map(Self::Single),
                _ => output(|raw| cu!(cuMipmappedArrayCreate_v5000(raw, descriptor, levels)))
                    .map(Mipmaps)
                    .map(Self::Mipmaps),
            }
        }
    }

    /// One of its levels, which lives as long.
    pub(crate) fn level(self, level: u32) -> Status<Array> {
        match self {
            Self::Single(array) => Ok(array),
            Self::Mipmaps(all) => {
                // SAFETY: it is live, and `raw` is a valid place.
                output(|raw| unsafe { cu!(cuMipmappedArrayGetLevel_v5000(raw, all.0, level)) })
                    .map(Array)
            }
        }
    }

    /// # Safety
    /// All work on it must be complete, and it may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Single(array) => cu!(cuArrayDestroy_v2000(array.0)),
                Self::Mipmaps(all) => cu!(cuMipmappedArrayDestroy_v5000(all.0)),
            }
        }
    }
}

impl Resource {
    fn describe(self) -> CUDA_RESOURCE_DESC_st {
        let mut all = CUDA_RESOURCE_DESC_st::default();
        let it = &mut all.res;
        all.resType = match self {
            Self::Array(Whole::Single(array)) => {
                it.array.hArray = array.0;
                CUresourcetype::CU_RESOURCE_TYPE_ARRAY
            }
            Self::Array(Whole::Mipmaps(mipmaps)) => {
                it.mipmap.hMipmappedArray = mipmaps.0;
                CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
            }
            Self::Line {
                address,
                format,
                bytes,
            } => {
                (it.linear.devPtr, it.linear.sizeInBytes) = (address, bytes);
                (it.linear.format, it.linear.numChannels) = format;
                CUresourcetype::CU_RESOURCE_TYPE_LINEAR
            }
            Self::Rows {
                address,
                format,
                texels,
                pitch,
            } => {
                (it.pitch2D.devPtr, it.pitch2D.pitchInBytes) = (address, pitch);
                (it.pitch2D.format, it.pitch2D.numChannels) = format;
                [it.pitch2D.width, it.pitch2D.height] = texels;
                CUresourcetype::CU_RESOURCE_TYPE_PITCH2D
            }
        };
        all
    }

    pub(crate) fn create_texture(self, sampling: &CUDA_TEXTURE_DESC_st) -> Status<u64> {
        // SAFETY: the handles are live, and all three are valid places.
        output(|raw| unsafe {
            cu!(cuTexObjectCreate_v5000(
                raw,
                &self.describe(),
                sampling,
                ptr::null()
            ))
        })
    }

    pub(crate) fn create_surface(self) -> Status<u64> {
        // SAFETY: the handles are live, and both are valid places.
        output(|raw| unsafe { cu!(cuSurfObjectCreate_v5000(raw, &self.describe())) })
    }
}

/// # Safety
/// All work with it must be complete, and it may not be used afterwards.
pub(crate) unsafe fn destroy_texture(texture: u64) -> Status {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuTexObjectDestroy_v5000(texture)) }
}

/// # Safety
/// As for [`destroy_texture`].
pub(crate) unsafe fn destroy_surface(surface: u64) -> Status {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuSurfObjectDestroy_v5000(surface)) }
}

impl Corner {
    fn parts(self) -> (CUmemorytype, u64, *mut CUarray_st, [usize; 3]) {
        match self {
            Self::Array(array, at) => (CUmemorytype::CU_MEMORYTYPE_ARRAY, 0, array.0, at),
            Self::Memory(Pointer {
                address,
                on_host: true,
            }) => (
                CUmemorytype::CU_MEMORYTYPE_HOST,
                address,
                ptr::null_mut(),
                [0; 3],
            ),
            Self::Memory(Pointer { address, .. }) => (
                CUmemorytype::CU_MEMORYTYPE_DEVICE,
                address,
                ptr::null_mut(),
                [0; 3],
            ),
        }
    }
}

impl Stream {
    /// The box's width is in bytes.
    ///
    /// # Safety
    /// The box must lie in both sides, which must stay valid until the copy has run, and it must be ordered against their other uses.
    pub(crate) unsafe fn copy_box(
        self,
        target: Corner,
        source: Corner,
        [width, height, depth]: [usize; 3],
    ) -> Status {
        let mut it = CUDA_MEMCPY3D_st {
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            ..Default::default()
        };
        (
            it.dstMemoryType,
            it.dstDevice,
            it.dstArray,
            [it.dstXInBytes, it.dstY, it.dstZ],
        ) = target.parts();
        (
            it.srcMemoryType,
            it.srcDevice,
            it.srcArray,
            [it.srcXInBytes, it.srcY, it.srcZ],
        ) = source.parts();
        (it.dstHost, it.dstPitch, it.dstHeight) = (it.dstDevice as *mut c_void, width, height);
        (it.srcHost, it.srcPitch, it.srcHeight) = (it.srcDevice as *const c_void, width, height);
        // SAFETY: the caller's promise. The driver reads only the fields that go with each side's type.
        unsafe { cu!(cuMemcpy3DAsync_v3020(&it, self.raw())) }
    }
}
