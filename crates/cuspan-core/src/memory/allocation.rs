//! Untyped memory with its ordering record: what every buffer and view refers to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::stream_order::free_in_order;
use super::{MemoryResource, Place};
use crate::context::{Context, Current};
use crate::driver::{Owned, Release, twice};
use crate::error::Result;
use crate::order::{self, Resource, Tracked};

pub(crate) type Allocation = Owned<Block>;

pub(crate) struct Block {
    /// It changes only when a capture moves a buffer out of shared scratch memory, before any work can use it.
    pub(crate) address: AtomicU64,
    pub(crate) bytes: usize,
    pub(crate) place: Place,
    /// Whether granting peer access maps it. We cannot map what another library has allocated.
    pub(crate) peer_mapped: bool,
    pub(crate) tracked: Tracked,
    pub(crate) backing: Mutex<Backing>,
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
    #[inline(always)]
    pub(crate) fn new(address: u64, bytes: usize, place: Place, context: Context, backing: Backing) -> Self {
        Self {
            address: address.into(),
            bytes,
            place,
            peer_mapped: false,
            tracked: Tracked::default(),
            backing: backing.into(),
            context,
        }
    }

    #[inline(always)]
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
    #[inline(always)]
    fn release(mut self) -> Result<()> {
        self.tracked.clear_guards();
        match std::mem::take(self.backing.get_mut()) {
            Backing::None => Ok(()),
            // The allocation failed.
            Backing::Resource(_) if self.address() == 0 => Ok(()),
            Backing::Resource(resource) => {
                free_in_order(self.address(), self.bytes, &self.tracked, self.context, resource)
            }
            Backing::Other(free) => free(self),
        }
    }
}
