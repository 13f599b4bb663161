//! Reusing pinned memory.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::guard::initialise;
use super::{Allocation, Backing, Block, Element, PinnedBuffer, Place, byte_len};
use crate::device::Device;
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::order;
use crate::stream::Stream;

const DEFAULT_CAPACITY: usize = 256 << 20;

/// Keeps the memory of dropped [`PinnedBuffer`]s for the next one. Clones are the same pool.
///
/// A buffer goes back at once, pending copies and all. The pool prefers memory that the GPU has finished with,
/// and grows to find some; at its capacity it hands out busy memory, whose next use waits as any would. A
/// drop that takes it past its capacity frees memory, which waits for the GPU.
///
/// It never hands out memory that is held up behind a callback, a collective or a foreign stream, which might be waiting
/// for the new buffer's user. If it has no other, its capacity grows until the next [`trim_to`](Self::trim_to).
#[derive(Clone)]
pub struct PinnedPool(Arc<Shelf>);

struct Shelf {
    device: Device,
    capacity: usize,
    /// What it keeps beyond that, because its blocks were held up. Freeing would wait for the same work.
    stretch: AtomicUsize,
    /// Oldest first.
    blocks: Mutex<VecDeque<Arc<Allocation>>>,
}

impl Device {
    /// The pool that asynchronous downloads and captured uploads use, one per GPU and process. It keeps up to
    /// 256 MiB.
    pub fn pinned_pool(self) -> &'static PinnedPool {
        self.gpu().pinned_pool.get_or_init(|| PinnedPool::new(self, DEFAULT_CAPACITY))
    }
}

/// Rounds a size up so that similar ones share blocks, wasting at most a quarter.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(4096))
}

fn total(blocks: &VecDeque<Arc<Allocation>>) -> usize {
    blocks.iter().map(|block| block.bytes).sum()
}

impl PinnedPool {
    /// Makes an empty pool that keeps up to `capacity` bytes of dropped buffers.
    pub fn new(device: Device, capacity: usize) -> Self {
        Self(Arc::new(Shelf { device, capacity, stretch: AtomicUsize::new(0), blocks: Mutex::default() }))
    }

    /// A buffer of `len` elements, all bits zero.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        initialise(PinnedBuffer::new(self.take(byte_len::<T>(len)?, None)?), None)
    }

    /// A buffer with a copy of `data`.
    pub fn from_slice<T: Element>(&self, data: &[T]) -> Result<PinnedBuffer<T>> {
        initialise(PinnedBuffer::new(self.take(size_of_val(data), None)?), Some(data))
    }

    /// A buffer of `len` elements that are not initialised, which `stream` will write first. This never waits for the
    /// GPU, and prefers memory that `stream` need not wait for either.
    ///
    /// # Safety
    /// Each element must be written by a copy or a kernel before it is read or a guard covers it.
    pub unsafe fn uninit<T: Element>(&self, len: usize, stream: &Stream) -> Result<PinnedBuffer<T>> {
        self.take(byte_len::<T>(len)?, Some(stream)).map(PinnedBuffer::new)
    }

    /// The bytes that it keeps for reuse now.
    pub fn kept(&self) -> usize {
        total(&self.0.blocks.lock())
    }

    /// Frees what it keeps until at most `bytes` are left. This waits for the GPU.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        driver::permitted().doing(|| "trim a pinned pool")?;
        self.0.stretch.store(0, Ordering::Relaxed);
        self.0.trim_to(bytes);
        Ok(())
    }

    fn take(&self, bytes: usize, first_user: Option<&Stream>) -> Result<Arc<Allocation>> {
        driver::permitted().doing(|| "allocate pinned memory")?;
        if bytes == 0 {
            return Ok(Block::pinned(self.0.device, 0)?.share());
        }
        let block = self.0.reuse(size_class(bytes), first_user)?;
        let block =
            block.map_or_else(|| Block::pinned(self.0.device, size_class(bytes)).map(Block::share), Ok)?;
        let (shelf, whole): (Weak<Shelf>, Arc<Allocation>) = (Arc::downgrade(&self.0), block.clone());
        let put_back = move |lent: Block| {
            whole.tracked.swap(&lent.tracked);
            if let Some(shelf) = shelf.upgrade() {
                shelf.blocks.lock().push_back(whole);
                shelf.trim_to(shelf.room());
            }
            Ok(())
        };
        let lent = Block::new(
            block.address(),
            bytes,
            Place::Pinned,
            block.context.clone(),
            Backing::Other(Box::new(put_back)),
        );
        lent.tracked.swap(&block.tracked);
        Ok(lent.share())
    }
}

impl Shelf {
    fn room(&self) -> usize {
        self.capacity.saturating_add(self.stretch.load(Ordering::Relaxed))
    }

    /// `None` if a new block is to be made.
    fn reuse(&self, bytes: usize, first_user: Option<&Stream>) -> Result<Option<Arc<Allocation>>> {
        let remove = |wanted: &Arc<Allocation>| {
            let mut blocks = self.blocks.lock();
            blocks.iter().position(|block| Arc::ptr_eq(block, wanted)).and_then(|at| blocks.remove(at))
        };
        let fitting: Vec<Arc<Allocation>> =
            self.blocks.lock().iter().filter(|block| block.bytes == bytes).cloned().collect();
        for block in &fitting {
            let is_behind = |stream: &Stream| order::is_followed(&block.tracked, stream.queue().slot);
            if (first_user.is_some_and(is_behind) || order::is_idle(&block.tracked)?)
                && let Some(block) = remove(block)
            {
                return Ok(Some(block));
            }
        }
        if fitting.is_empty() || total(&self.blocks.lock()) + bytes <= self.room() {
            return Ok(None);
        }
        let busy = fitting.iter().filter(|block| !order::may_be_held_up(&block.tracked)).find_map(remove);
        if busy.is_none() && fitting.iter().all(|block| order::may_be_held_up(&block.tracked)) {
            self.stretch.fetch_add(bytes, Ordering::Relaxed);
        }
        Ok(busy)
    }

    fn trim_to(&self, bytes: usize) {
        let surplus = || {
            let mut blocks = self.blocks.lock();
            (total(&blocks) > bytes).then(|| blocks.pop_front())?
        };
        std::iter::from_fn(surplus).for_each(drop);
    }
}

impl fmt::Debug for PinnedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedPool")
            .field("device", &self.0.device)
            .field("capacity", &self.0.capacity)
            .finish()
    }
}
