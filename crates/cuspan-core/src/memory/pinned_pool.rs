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
/// Work behind a callback, a collective or a foreign stream may be waiting for the pool's own user. So
/// [`uninit`](Self::uninit) never makes a stream wait for such work, and a drop frees nothing while the pool has memory
/// that such work uses. The capacity grows instead, until the next [`trim_to`](Self::trim_to).
#[derive(Clone)]
pub struct PinnedPool(Arc<Shelf>);

struct Shelf {
    device: Device,
    capacity: usize,
    /// The capacity, or the most that it has had to keep because a block was held up.
    room: AtomicUsize,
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

/// Takes off the oldest blocks until at most `bytes` are left. Dropping them waits, so it comes after the lock is gone.
fn take_surplus(blocks: &mut VecDeque<Arc<Allocation>>, bytes: usize) -> Vec<Arc<Allocation>> {
    std::iter::from_fn(|| (total(blocks) > bytes).then(|| blocks.pop_front())?).collect()
}

impl PinnedPool {
    /// Makes an empty pool that keeps up to `capacity` bytes of dropped buffers.
    pub fn new(device: Device, capacity: usize) -> Self {
        Self(Arc::new(Shelf { device, capacity, room: capacity.into(), blocks: Mutex::default() }))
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
        self.0.room.store(self.0.capacity, Ordering::Relaxed);
        let surplus = take_surplus(&mut self.0.blocks.lock(), bytes);
        drop(surplus);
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
                shelf.put_back(whole);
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
    fn put_back(&self, block: Arc<Allocation>) {
        let mut blocks = self.blocks.lock();
        blocks.push_back(block);
        let kept = total(&blocks);
        if kept <= self.room.load(Ordering::Relaxed) {
            return;
        }
        if blocks.iter().any(|block| order::may_be_held_up(&block.tracked)) {
            self.room.store(kept, Ordering::Relaxed);
            return;
        }
        let surplus = take_surplus(&mut blocks, self.room.load(Ordering::Relaxed));
        drop(blocks);
        drop(surplus);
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
        let can_grow = total(&self.blocks.lock()) + bytes <= self.room.load(Ordering::Relaxed);
        let may_wait_for =
            |block: &&Arc<Allocation>| first_user.is_none() || !order::may_be_held_up(&block.tracked);
        Ok(if can_grow { None } else { fitting.iter().filter(may_wait_for).find_map(remove) })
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
