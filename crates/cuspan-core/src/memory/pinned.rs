//! Pinned host memory.

use std::ffi::c_void;

use super::guard::initialise;
use super::{Buffer, Element, PinnedMemory, byte_len, numa};
use crate::driver::{self, Doing};
use crate::error::{Bytes, Error, ErrorKind, Refused, Result};
use crate::runtime::idle::{self, Spare, WaitsFor};
use crate::runtime::usage::Account;
use crate::runtime::{Backing, Block, Context, Device, Place, capture};

/// Host memory whose copies are asynchronous, to and from any GPU. The host reaches it through
/// [`read`](Buffer::read) and [`write`](Buffer::write), which wait for the GPU.
///
/// Allocating it is slow, and a dropped one is freed only once the GPUs are idle. A [`PinnedPool`](super::PinnedPool)
/// avoids both. On Linux it lies on its GPU's NUMA node, unless the thread has a memory policy, as under `numactl`.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, PinnedBuffer};
///
/// let gpu = Device::new(0)?;
/// let stream = gpu.create_stream()?;
/// let mut host = PinnedBuffer::<u32>::zeros(gpu, 3)?;
/// stream.copy(&mut host, &stream.upload(&[4, 5, 6])?)?; // returns at once
/// assert_eq!(*host.read()?, [4, 5, 6]); // waits for the copy
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias(
    "cuMemFreeHost",
    "cudaFreeHost",
    "LegacyPinnedMemoryResource",
    "PinnedHostSlice"
))]
pub type PinnedBuffer<T> = Buffer<T, PinnedMemory>;

impl Block {
    /// Pinned memory that is not initialised.
    pub(crate) fn pinned(device: Device, bytes: usize) -> Result<Self> {
        Self::pinned_on(None, device, bytes)
    }

    /// The same on a NUMA node, or else on the GPU's own.
    pub(super) fn pinned_on(node: Option<u32>, device: Device, bytes: usize) -> Result<Self> {
        let context = Context::primary(device)?.clone();
        if bytes == 0 {
            return Ok(Self::new(0, 0, Place::Pinned, context, Backing::None));
        }
        let _current = context.enter()?;
        let action = || format!("allocate {} of pinned memory for {device}", Bytes(bytes));
        let spare = Spare {
            place: Place::Pinned,
            context: context.as_raw().addr(),
            numa_node: node,
            bytes,
        };
        let address = match idle::take_spare(spare) {
            Some(address) => address,
            None => {
                idle::make_room(bytes, action)?;
                let allocate = || driver::memory::allocate_pinned(bytes).doing(action);
                numa::allocating_on(node, device, allocate)?
            }
        };
        let backing = Backing::when_idle(WaitsFor::AllGpus, Some(spare), |address| {
            // SAFETY: the memory is ours, and all work on it is complete.
            unsafe { driver::memory::free_pinned(address) }.doing(|| "free pinned memory")
        });
        let block = Self::new(address, bytes, Place::Pinned, context, backing);
        block.count_as(Account::Pinned);
        Ok(block)
    }
}

impl<T: Element> PinnedBuffer<T> {
    /// Allocates `len` elements, all bits zero, through `device`'s primary context.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`] if the host cannot pin that much.
    #[doc(alias(
        "cuMemAllocHost",
        "cuMemHostAlloc",
        "cudaMallocHost",
        "cudaHostAlloc",
        "alloc_pinned"
    ))]
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        initialise(
            Self::new(Block::pinned(device, byte_len::<T>(len)?)?.share()),
            None,
        )
    }

    /// Like [`zeros`](Self::zeros), on a given NUMA node for as far as that has room.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if there is no such node, and [`ErrorKind::Unsupported`] where the system does not allow the
    /// choice: other than on Linux, and in a container without the capability `SYS_NICE`.
    pub fn zeros_on_numa_node(device: Device, len: usize, node: u32) -> Result<Self> {
        initialise(
            Self::new(
                Block::pinned_on(Some(numa::check_node(node)?), device, byte_len::<T>(len)?)?
                    .share(),
            ),
            None,
        )
    }

    /// The NUMA node of its first element, if it has one and the system tells.
    pub fn numa_node(&self) -> Option<u32> {
        numa::node_at(self.address()).filter(|_| !self.is_empty())
    }

    /// Allocates a copy of `data`, through `device`'s primary context.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    pub fn from_slice(device: Device, data: &[T]) -> Result<Self> {
        initialise(
            Self::new(Block::pinned(device, size_of_val(data))?.share()),
            Some(data),
        )
    }

    /// Pins memory that exists already, such as a `Vec` or a writable mapping, where it is. The owner is dropped
    /// after the buffer, once the GPUs are idle, and maybe on another thread.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`] if the GPU cannot use registered memory, and [`ErrorKind::Driver`] if the driver refuses this
    /// memory, such as when it is pinned already. The error hands the owner back.
    #[doc(alias("cuMemHostRegister", "cudaHostRegister"))]
    pub fn register<O: AsMut<[T]> + Send + 'static>(
        device: Device,
        owner: O,
    ) -> Result<Self, Refused<O>> {
        // A vector, since unlike a box it may move while its element is borrowed.
        let mut owner: Vec<O> = vec![owner];
        let memory: *mut [T] = owner[0].as_mut();
        let bytes = memory.len() * size_of::<T>();
        // SAFETY: nothing touches the owner until the memory is unregistered.
        let context = match unsafe { pin(device, memory.cast(), bytes) } {
            Ok(context) => context,
            Err(error) => {
                return Err(Refused {
                    error,
                    value: owner.remove(0),
                });
            }
        };
        let backing = Backing::when_idle(WaitsFor::AllGpus, None, move |address| {
            let status = if bytes > 0 {
                // SAFETY: the memory is registered, and all work on it is complete.
                unsafe { driver::memory::unregister(address) }
            } else {
                Ok(())
            };
            drop(owner);
            status.doing(|| "unregister host memory")
        });
        let block = Block::new(
            memory.cast::<T>() as u64,
            bytes,
            Place::Pinned,
            context,
            backing,
        );
        block.count_as(Account::Pinned);
        let allocation = block.share();
        // This fails only if the capture has failed already, which its next call reports.
        let _ = capture::note_host_buffer(&allocation);
        Ok(Self::new(allocation))
    }
}

/// # Safety
/// The memory must stay valid until it is unregistered.
unsafe fn pin(device: Device, start: *mut c_void, bytes: usize) -> Result<Context> {
    let properties = device.properties();
    if !(properties.host_register_supported()?
        && properties.can_use_host_pointer_for_registered_mem()?)
    {
        let message =
            format!("{device} cannot use registered memory: use PinnedBuffer::from_slice");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let context = Context::primary(device)?;
    let _current = context.enter()?;
    if bytes > 0 {
        let action = || format!("pin {} of host memory for {device}", Bytes(bytes));
        idle::make_room(bytes, action)?;
        // SAFETY: the caller's promise.
        unsafe { driver::memory::register(start, bytes) }.doing(action)?;
    }
    Ok(context.clone())
}
