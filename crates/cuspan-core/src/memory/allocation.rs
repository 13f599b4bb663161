//! Untyped memory with its ordering record: what every buffer and view refers to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{MemoryResource, Place};
use crate::context::{Context, Current};
use crate::device::Device;
use crate::driver::{Owned, Release, twice};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::order::{self, Resource, Span, Tracked, Use};
use crate::stream::{Queue, Stream, StreamOptions};
use crate::{graph, peers};

pub(crate) type Allocation = Owned<Block>;

pub(crate) struct Block {
    /// It changes only when a capture moves a buffer out of shared scratch memory, before any work can use it.
    address: AtomicU64,
    pub(crate) bytes: usize,
    pub(crate) place: Place,
    pub(crate) tracked: Tracked,
    backing: Mutex<Backing>,
    pub(crate) context: Context,
}

/// How the memory is given back.
#[derive(Default)]
pub(crate) enum Backing {
    #[default]
    None,
    /// In stream order.
    Resource(Arc<dyn MemoryResource>),
    /// By a function, which has to see to the pending work.
    Other(Box<dyn FnOnce(Block) -> Result<()> + Send>),
}

impl Backing {
    /// Waits on the host for the pending work, then calls `free` with the address and the context current.
    pub(crate) fn when_unused(free: impl FnOnce(u64) -> Result<()> + Send + 'static) -> Self {
        Self::Other(Box::new(|block| match block.wait_and_enter() {
            Ok(_current) => free(block.address()),
            Err(error) => {
                // What `free` holds may be the memory itself.
                std::mem::forget(free);
                Err(error)
            }
        }))
    }

    /// The memory lies in `whole` at `offset`, which takes over the pending work.
    pub(crate) fn part_of(whole: Arc<dyn Resource>, offset: usize) -> Self {
        Self::Other(Box::new(move |block| {
            whole.tracked().absorb(block.tracked, offset);
            Ok(())
        }))
    }
}

impl Block {
    #[inline]
    pub(crate) fn new(address: u64, bytes: usize, place: Place, context: Context, backing: Backing) -> Self {
        Self {
            address: address.into(),
            bytes,
            place,
            tracked: Tracked::default(),
            backing: backing.into(),
            context,
        }
    }

    #[inline]
    pub(crate) fn share(self) -> Arc<Allocation> {
        Arc::new(Owned::new(self))
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address.load(Ordering::Relaxed)
    }

    /// Gives a capture's temporary its lasting memory, and opens it to work.
    pub(crate) fn settle(&self, address: u64, backing: Backing) {
        self.address.store(address, Ordering::Relaxed);
        *self.backing.lock() = backing;
        self.tracked.set_closed(false);
    }

    pub(crate) fn wait_and_enter(&self) -> Result<Current> {
        twice(|| order::wait_unused(&self.tracked).and_then(|()| self.context.enter()))
    }
}

impl Resource for Allocation {
    #[inline]
    fn tracked(&self) -> &Tracked {
        &self.tracked
    }
}

impl Release for Block {
    fn release(mut self) -> Result<()> {
        self.tracked.clear_guards();
        match std::mem::take(self.backing.get_mut()) {
            Backing::None => Ok(()),
            Backing::Resource(resource) => free_in_order(self, resource),
            Backing::Other(free) => free(self),
        }
    }
}

/// Frees on the stream that used the memory last if that follows every other use. Else a stream of the context's
/// own does the waiting, so that none of the user's is held up.
fn free_in_order(block: Block, resource: Arc<dyn MemoryResource>) -> Result<()> {
    let (address, Block { bytes, tracked, context, .. }) = (block.address(), &block);
    let spare = || {
        struct Spare(Arc<Owned<Queue>>);
        let make = |context: &Context| Stream::create_queue(context, StreamOptions::default()).map(Spare);
        twice(|| context.attachment(make)).map(|spare| spare.0.clone())
    };
    let queue = order::last_user(tracked, context).map_or_else(spare, Ok)?;
    let mut stream = Stream { queue, resource, context: context.clone() };
    let free_on = |stream: &Stream| {
        let mut called = false;
        let result = order::queue_on(stream, &[Use::exclusive(tracked, *bytes)], || {
            called = true;
            // SAFETY: the memory came from this resource, and the stream follows every use of it.
            unsafe { stream.resource.deallocate(address, *bytes, stream) }
        });
        (called, result)
    };
    match free_on(&stream) {
        (true, result) => result,
        // A capture may have taken the stream meanwhile.
        (false, _) => {
            stream.queue = spare()?;
            free_on(&stream).1
        }
    }
}

impl Stream {
    /// Device memory that is not initialised.
    #[inline]
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Arc<Allocation>> {
        if bytes == 0 {
            return Ok(Block::new(0, 0, Place::Device, self.context.clone(), Backing::None).share());
        }
        if graph::is_capturing() {
            return graph::temporary(self, bytes);
        }
        self.allocate_once(bytes).or_else(|error| self.allocate_again(bytes, error))
    }

    #[inline]
    fn allocate_once(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let mut block = Block::new(0, bytes, Place::Device, self.context.clone(), Backing::None);
        let Block { address, backing, tracked, .. } = &mut block;
        let result = order::queue_on(self, &[Use::exclusive(tracked, bytes)], || {
            // SAFETY: the size is not 0, the context is current, and the stream is not being captured.
            *address.get_mut() = unsafe { self.resource.allocate(bytes, self) }?;
            *backing.get_mut() = Backing::Resource(self.resource.clone());
            Ok(())
        });
        let allocation = block.share();
        result.map(|()| allocation)
    }

    /// Out of memory is reported only after the pools have given back what they keep, and pending frees have run.
    #[cold]
    fn allocate_again(&self, bytes: usize, mut error: Error) -> Result<Arc<Allocation>> {
        let device = self.device();
        for wait in [false, true] {
            if error.kind() != ErrorKind::OutOfMemory || bytes > device.total_memory() {
                break;
            }
            // A sync is refused during a capture, and then the second try is as good as the first.
            if wait
                && let Err(fault) = device.sync()
                && fault.kind() != ErrorKind::Capture
            {
                return Err(fault);
            }
            tracing::debug!(%device, bytes, wait, "out of memory: trimming the pools");
            peers::pools_of(device).iter().try_for_each(|pool| pool.trim_to(0))?;
            match self.allocate_once(bytes) {
                Ok(allocation) => return Ok(allocation),
                Err(again) => error = again,
            }
        }
        Err(explain_shortage(error, bytes, device))
    }
}

fn explain_shortage(error: Error, bytes: usize, device: Device) -> Error {
    let (ErrorKind::OutOfMemory, Some(code)) = (error.kind(), error.driver_code()) else { return error };
    let Ok(free) = device.free_memory() else { return error };
    let (bytes, free, total) = (Bytes(bytes), Bytes(free), Bytes(device.total_memory()));
    let message =
        format!("cannot allocate {bytes} on {device}: {free} of {total} are free (CUDA_ERROR_OUT_OF_MEMORY)");
    Error::new(ErrorKind::OutOfMemory, message).with_driver_code(code)
}

/// A range of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn whole(allocation: &'a Arc<Allocation>) -> Self {
        Self { allocation, offset: 0, bytes: allocation.bytes }
    }

    /// The caller has checked that the part lies inside.
    #[inline]
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        debug_assert!(offset + bytes <= self.bytes);
        Self { offset: self.offset + offset, bytes, ..self }
    }

    #[inline]
    pub(crate) fn address(self) -> u64 {
        self.allocation.address() + self.offset as u64
    }

    #[inline]
    pub(crate) fn span(self) -> Span {
        Span { start: self.offset, end: self.offset + self.bytes }
    }

    #[inline]
    pub(crate) fn access(self, write: bool) -> Use<'a> {
        Use::new(self.allocation, self.span(), write)
    }

    /// The GPU that owns the memory, if that is not `accessor`. Pinned and managed memory are every GPU's.
    #[inline]
    pub(crate) fn remote_owner(self, accessor: Device) -> Option<Device> {
        let owner = self.allocation.context.device();
        (owner != accessor && self.allocation.place == Place::Device).then_some(owner)
    }

    /// Core's copies and fills stay within one GPU.
    #[inline]
    pub(crate) fn check_local(self, stream: &Stream, verb: &str) -> Result<()> {
        self.remote_owner(stream.device()).map_or(Ok(()), |owner| {
            Err(Error::invalid(format!(
                "cannot {verb} memory of {owner} on a stream of {}: use a stream of the owner, or \
                 `cuspan_p2p::copy_peer_async` to copy between GPUs",
                stream.device()
            )))
        })
    }
}
