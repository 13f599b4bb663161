//! What a buffer holds, and where it lies.

use std::any::type_name;

use crate::error::{Error, ErrorKind, Result};

/// What buffers can hold: numbers, `half::f16` and `half::bf16`, arrays of them, and any [`bytemuck::Pod`] struct
/// that is not empty and is aligned to at most 256 bytes. The feature `fp8` adds `F8E4M3` and `F8E5M2`.
///
/// A struct needs no dependency on bytemuck, since cuspan re-exports it with its derives:
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::bytemuck::{Pod, Zeroable};
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "cuspan_core::bytemuck")]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     cell: u32,
/// }
///
/// let particles = cuspan_core::Device::new(0)?.create_stream()?.zeros::<Particle>(100)?;
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias("DeviceRepr", "ValidAsZeroBits"))]
pub trait Element: bytemuck::Pod + Send + Sync {}

impl<T: bytemuck::Pod + Send + Sync> Element for T {}

/// The size of one element. A type that cannot be one is refused at compile time.
pub(crate) const fn size<T>() -> usize {
    const {
        assert!(
            size_of::<T>() > 0 && align_of::<T>() <= 256,
            "an element is not empty, and is aligned to at most 256"
        )
    };
    size_of::<T>()
}

pub(crate) fn byte_len<T>(len: usize) -> Result<usize> {
    len.checked_mul(size::<T>())
        .filter(|bytes| isize::try_from(*bytes).is_ok())
        .ok_or_else(|| {
            let message = format!(
                "cannot allocate {len} elements of {}: no memory is that large",
                type_name::<T>()
            );
            Error::new(ErrorKind::OutOfMemory, message)
        })
}

mod sealed {
    pub trait Sealed {}
}

/// Where a buffer lies: [`DeviceMemory`], [`PinnedMemory`], [`ManagedMemory`] or, for a view, [`AnyMemory`].
pub trait MemoryKind: sealed::Sealed + Send + Sync + 'static {}

/// The kinds of memory that the host can read and write, through a guard.
pub trait HostKind: MemoryKind {}

/// One GPU's own memory.
#[derive(Debug)]
pub enum DeviceMemory {}

/// Host memory that every GPU can copy asynchronously, and that kernels can reach over the bus.
#[derive(Debug)]
pub enum PinnedMemory {}

/// Memory that moves to whichever processor touches it.
#[derive(Debug)]
pub enum ManagedMemory {}

/// Any of the other kinds: see [`View::erase_kind`](super::View::erase_kind).
#[derive(Debug)]
pub enum AnyMemory {}

impl sealed::Sealed for AnyMemory {}
impl sealed::Sealed for DeviceMemory {}
impl sealed::Sealed for PinnedMemory {}
impl sealed::Sealed for ManagedMemory {}
impl MemoryKind for AnyMemory {}
impl MemoryKind for DeviceMemory {}
impl MemoryKind for PinnedMemory {}
impl MemoryKind for ManagedMemory {}
impl HostKind for PinnedMemory {}
impl HostKind for ManagedMemory {}
