//! Where device memory comes from.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use crate::driver::{self, Doing, retry_once};
use crate::error::{Bytes, Result};
use crate::runtime::idle::{self, Deferred, Spare, WaitsFor};
use crate::runtime::order::{self, Recorded};
use crate::runtime::usage::{Account, Charge, Gauge};
use crate::runtime::{Context, Place, Stream, notify};

/// A source of device memory: [`MemoryPool`](crate::MemoryPool), [`PlainResource`], or one of your own, which may
/// wrap those. Errors are made with [`interop::error`](crate::interop::error).
///
/// # Safety
/// [`allocate`](Self::allocate) must give memory on the stream's GPU that is aligned to 256 bytes, that work
/// queued on the stream from then on may use, and that nothing else uses until it is deallocated.
/// [`follows_peer_access`](Self::follows_peer_access) must be true only if it holds for all of that memory.
pub unsafe trait MemoryResource: Any + Debug + Send + Sync {
    /// Allocates in the order of `stream`, and gives the address.
    ///
    /// # Safety
    /// `bytes` is not 0, the stream's context is current, and the stream is not being captured.
    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64>;

    /// Frees in the order of `stream`, whose queued work may still use the memory.
    ///
    /// # Safety
    /// The memory came from `allocate` with this size and in this stream's context, and the stream follows every
    /// use of it. The context is current, and the stream is not being captured.
    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()>;

    /// Whether peer access maps its memory for other GPUs, as it does that of a [`MemoryPool`](crate::MemoryPool) and
    /// of `cuMemAlloc`. If not, copies to other GPUs are staged, and their kernels are refused.
    fn follows_peer_access(&self) -> bool {
        false
    }
}

/// One driver allocation for each buffer. It works on every GPU, but is slow.
///
/// The driver frees such memory only while the GPU is idle, so a dropped buffer is freed then.
#[doc(alias("cuMemAlloc", "cudaMalloc"))]
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PlainResource;

impl PlainResource {
    /// The resource. It has no state.
    pub const fn new() -> Self {
        Self
    }
}

// SAFETY: the driver's allocations are aligned to 256 bytes, and usable at once.
unsafe impl MemoryResource for PlainResource {
    fn follows_peer_access(&self) -> bool {
        true
    }

    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        let address = match idle::take_spare(spare(bytes, stream.context())) {
            Some(address) => address,
            None => {
                let action = || stream.allocating(bytes);
                idle::allocate_unpooled(stream.device(), bytes, action, || {
                    driver::memory::allocate(bytes)
                })?
            }
        };
        Gauge::of(stream.device(), Account::Plain).add(bytes);
        Ok(address)
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()> {
        let timeline = &stream.queue().timeline;
        let own_work =
            notify::unless_faulted(|| Ok(vec![order::record_event(&mut timeline.turn())?]))?;
        // SAFETY: the memory is ours, and the stream follows every use of it.
        unsafe { free_plain(address, bytes, stream.context(), own_work) };
        Ok(())
    }
}

fn spare(bytes: usize, context: &Context) -> Spare {
    Spare {
        place: Place::Device,
        context: context.as_raw().addr(),
        numa_node: None,
        bytes,
    }
}

/// Frees plain memory once its GPU is idle.
///
/// # Safety
/// The memory must be a [`PlainResource`]'s, of `context`, and may not be used afterwards.
/// `own_work` must cover all work on it.
pub(super) unsafe fn free_plain(
    address: u64,
    bytes: usize,
    context: &Context,
    own_work: Vec<Arc<Recorded>>,
) {
    let device = context.device();
    let spare = spare(bytes, context);
    let context = context.unleased();
    let charge = Charge::take_over(device, Account::Plain, bytes);
    let free = move || {
        let _counted_until_now = charge;
        let _current = retry_once(|| context.enter())?;
        // SAFETY: the caller's promise, and the work is complete by now.
        unsafe { driver::memory::free(address) }.doing(|| format!("free memory of {device}"))
    };
    Deferred::new(WaitsFor::Gpu(device), free)
        .after(own_work)
        .freeing(bytes, Place::Device, device)
        .offering(spare, address)
        .submit();
}

impl Stream {
    /// What an error calls an allocation. It reads on from "cannot".
    pub(crate) fn allocating(&self, bytes: usize) -> String {
        format!("allocate {} on {}", Bytes(bytes), self.place())
    }
}
