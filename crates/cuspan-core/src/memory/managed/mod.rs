//! Managed memory.

mod advice;
mod pool;

pub use advice::{Advice, Advised, Location};
pub use pool::{ManagedPool, ManagedPoolOptions};

use super::guard::initialise;
use super::{Buffer, Element, ManagedMemory, byte_len};
use crate::driver::{self, Doing};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::idle::{self, WaitsFor};
use crate::runtime::usage::Account;
use crate::runtime::{Backing, Block, Context, Device, Place};

/// Memory whose pages move to whichever GPU or CPU touches them. The host reaches it through
/// [`read`](Buffer::read) and [`write`](Buffer::write), which wait for the GPU. A dropped one is freed once the GPUs are idle,
/// unless it is from a [`ManagedPool`].
#[doc(alias = "UnifiedSlice")]
pub type ManagedBuffer<T> = Buffer<T, ManagedMemory>;

impl<T: Element> ManagedBuffer<T> {
    /// Allocates `len` elements, all bits zero. They start out on the host.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`] if there is no room. [`ErrorKind::Unsupported`] where the host may not touch managed memory
    /// while kernels run, as on Windows and WSL: there, a guard could not be made safe.
    #[doc(alias("cuMemAllocManaged", "cudaMallocManaged", "alloc_unified"))]
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        initialise(Self::allocate(device, len)?, None)
    }

    /// Allocates a copy of `data`.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    pub fn from_slice(device: Device, data: &[T]) -> Result<Self> {
        initialise(Self::allocate(device, data.len())?, Some(data))
    }

    fn allocate(device: Device, len: usize) -> Result<Self> {
        require_concurrent_access(device)?;
        let (context, bytes) = (Context::primary(device)?.clone(), byte_len::<T>(len)?);
        let (mut address, mut backing): (u64, Backing) = (0, Backing::None);
        if bytes > 0 {
            let _current = context.enter()?;
            let action = || format!("allocate {} of managed memory for {device}", Bytes(bytes));
            idle::make_room(bytes, action)?;
            address = driver::memory::allocate_managed(bytes).doing(action)?;
            backing = Backing::when_idle(WaitsFor::AllGpus, None, |address| {
                // SAFETY: the memory is ours, and all work on it is complete by then.
                unsafe { driver::memory::free(address) }.doing(|| "free managed memory")
            });
        }
        let block = Block::new(address, bytes, Place::Managed, context, backing);
        block.count_as(Account::Managed);
        Ok(Self::new(block.share()))
    }
}

fn require_concurrent_access(device: Device) -> Result<()> {
    if device.properties().concurrent_managed_access()? {
        return Ok(());
    }
    let message =
        format!("{device} lacks concurrent managed access: use a PinnedBuffer, or copies");
    Err(Error::new(ErrorKind::Unsupported, message))
}
