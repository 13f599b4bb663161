//! Owned, typed memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{DeviceMemory, Element, MemoryKind, byte_len};
use crate::error::{Error, Refused, Result};
use crate::runtime::{
    Access, Allocation, Backing, Block, BufferMemory, Operation, Place, Region, Stream, capture,
};

/// An array of `T` in GPU memory or, as [`PinnedBuffer`](super::PinnedBuffer) and
/// [`ManagedBuffer`](super::ManagedBuffer), in memory that the host can reach too.
///
/// A buffer knows which streams have work pending on which of its bytes. Passing `&buffer` to an operation is a
/// read and `&mut buffer` a write, and the operation waits for what conflicts with it on any stream of any GPU.
/// The free waits for everything, so a buffer can be dropped at any time, on any thread.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let mut buffer = stream.upload(&[1u16, 2, 3, 4])?;
/// let (front, mut back) = buffer.split_at_mut(2)?;
/// stream.copy(&mut back, &front)?;
/// assert_eq!(stream.download(&buffer)?, [1, 2, 1, 2]);
/// assert_eq!(buffer.cast::<u8>()?.len(), 8);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias(
    "CUdeviceptr",
    "cuMemFree",
    "cuMemFreeAsync",
    "cudaFree",
    "cudaFreeAsync",
    "CudaSlice"
))]
pub struct Buffer<T, K = DeviceMemory> {
    allocation: BufferMemory,
    types: PhantomData<fn() -> (T, K)>,
}

impl<T: Element, K: MemoryKind> Buffer<T, K> {
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>) -> Self {
        Self {
            allocation: BufferMemory::new(allocation),
            types: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::whole(&self.allocation)
    }

    /// Gives it a name, which errors, [traces of waits](crate#finding-out-why-work-waits) and
    /// [memory reports](crate::Device::memory_report) use, for its views too.
    pub fn set_name(&self, name: impl Into<String>) {
        self.allocation.set_name(name.into(), self.allocation.bytes);
    }

    /// Its name, if it has been given one.
    pub fn name(&self) -> Option<String> {
        self.allocation.name()
    }

    /// Like [`cast`](Self::cast), for good: the same memory as a buffer of another type.
    ///
    /// # Errors
    /// As for [`cast`](Self::cast). The error hands the buffer back.
    pub fn into_cast<U: Element>(self) -> Result<Buffer<U, K>, Refused<Self>> {
        match self.cast::<U>() {
            Ok(_) => Ok(Buffer {
                allocation: self.allocation,
                types: PhantomData,
            }),
            Err(error) => Err(Refused { error, value: self }),
        }
    }
}

impl<T: Element> Buffer<T> {
    /// Adopts device memory that another library allocated. It counts as written by the work that is queued on
    /// `stream` now. Dropping the buffer waits on the host for cuspan's work on it, then drops `owner`.
    ///
    /// Peer access does not map such memory, so copies to other GPUs are staged, and their kernels are refused.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the address is null or misaligned, and
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    ///
    /// # Safety
    /// `address` must point to `len` initialised elements on `stream`'s GPU, which stay allocated while `owner`
    /// lives. Other code may touch them only where it is ordered against cuspan's work, such as in an
    /// [`interop::Scope`](crate::interop::Scope).
    #[doc(alias("from_handle", "upgrade_device_ptr"))]
    pub unsafe fn from_raw(
        address: u64,
        len: usize,
        stream: &Stream,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        capture::refuse("adopt memory")?;
        let bytes = byte_len::<T>(len)?;
        if (address == 0 && len > 0) || !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(Error::invalid(format!(
                "cannot adopt memory at {address:#x}: it is null or misaligned"
            )));
        }
        let backing = Backing::when_unused(|_| {
            drop(owner);
            Ok(())
        });
        let buffer = Self::new(
            Block::new(
                address,
                bytes,
                Place::Device,
                stream.context().clone(),
                backing,
            )
            .share(),
        );
        let written = (bytes > 0).then(|| buffer.region().access(Access::Write));
        Operation::new(stream, written.as_slice()).submit(|| Ok(()))?;
        Ok(buffer)
    }
}

impl Stream {
    /// Allocates `len` elements without initialising them.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) if the GPU or the pool has no room, and
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the stream's pool is another GPU's.
    ///
    /// # Safety
    /// Each element must be written before it is read.
    #[doc(alias(
        "cuMemAlloc",
        "cuMemAllocAsync",
        "cudaMalloc",
        "cudaMallocAsync",
        "allocate",
        "alloc"
    ))]
    #[inline]
    pub unsafe fn uninit<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(byte_len::<T>(len)?).map(Buffer::new)
    }
}
