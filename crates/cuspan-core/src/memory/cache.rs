//! Keeping the memory of dropped buffers in front of the driver's pool, which is slow and does not scale over threads.
//!
//! Each stream has a cache of its own, so threads do not meet here. A block keeps its pending accesses, and is handed
//! out again only where the stream need not wait for them.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use cuspan_order::sync::Mutex;

use super::MemoryPool;
use crate::driver::{self, Owned, Release};
use crate::error::Result;
use crate::runtime::order::{self, Timeline};
use crate::runtime::{
    Access, Allocation, Backing, Context, Device, Kind, MemoryResource, Operation, Range, Recycler, Stream,
    StreamOptions,
};

/// What one stream keeps at most.
const MOST_BYTES: usize = 256 << 20;
const MOST_BLOCKS: usize = 256;
/// How many blocks that other streams have used an allocation asks about.
const TRIES: usize = 2;

pub(super) struct Cache {
    pool: Arc<MemoryPool>,
    stream: Arc<Timeline>,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// Oldest first.
    list: VecDeque<Cached>,
    bytes: usize,
    /// Whether the stream is gone.
    closed: bool,
}

struct Cached {
    bytes: usize,
    /// Whether all its pending work is on the cache's stream.
    is_own: bool,
    allocation: Arc<Allocation>,
}

impl Blocks {
    #[inline]
    fn push(&mut self, cached: Cached) {
        self.bytes += cached.bytes;
        self.list.push_back(cached);
    }

    #[inline]
    fn remove(&mut self, at: usize) -> Option<Cached> {
        self.list.remove(at).inspect(|cached| self.bytes -= cached.bytes)
    }

    fn remove_all(&mut self) -> VecDeque<Cached> {
        self.bytes = 0;
        std::mem::take(&mut self.list)
    }
}

/// The caches of a GPU's streams.
#[derive(Default)]
struct Caches {
    all: Vec<Weak<Cache>>,
    /// The length at which those that are gone are dropped from `all`.
    prune_at: usize,
}

fn caches_of(device: Device) -> &'static Mutex<Caches> {
    device.attachment(Mutex::default)
}

/// A stream's hold on its cache. The blocks refer to the cache, so it has to be emptied when the stream goes.
struct Open(Arc<Cache>);

impl Release for Open {
    fn release(self) -> Result<()> {
        let blocks = {
            let mut blocks = self.0.blocks.lock();
            blocks.closed = true;
            blocks.remove_all()
        };
        blocks.into_iter().for_each(|cached| self.0.pool.evict(cached.allocation));
        Ok(())
    }
}

impl Cache {
    /// A stream's cache, if it allocates from a pool of ours.
    #[inline]
    pub(super) fn of(stream: &Stream) -> Option<&Arc<Self>> {
        stream.attachment(|| Self::open(stream)).as_ref().map(|open| &open.0)
    }

    #[cold]
    fn open(stream: &Stream) -> Option<Owned<Open>> {
        let resource: Arc<dyn Any + Send + Sync> = stream.memory_resource().clone();
        let pool = resource.downcast::<MemoryPool>().ok()?;
        // The handles of the legacy stream are short-lived, and a foreign stream must be asked before each use.
        if !matches!(stream.queue().kind, Kind::Created { .. }) || pool.device() != stream.device() {
            return None;
        }
        let cache =
            Arc::new(Self { pool, stream: stream.queue().timeline.clone(), blocks: Mutex::default() });
        let mut caches = caches_of(stream.device()).lock();
        if caches.all.len() >= caches.prune_at {
            caches.all.retain(|cache| cache.strong_count() > 0);
            caches.prune_at = 2 * caches.all.len() + 8;
        }
        caches.all.push(Arc::downgrade(&cache));
        Some(Owned::new(Open(cache)))
    }

    /// A block of this size that the stream can use without a wait.
    #[inline]
    pub(super) fn take(&self, bytes: usize, stream: &Stream) -> Result<Option<Arc<Allocation>>> {
        // The ordinary way refuses a captured stream.
        if self.stream.is_captured() {
            return Ok(None);
        }
        let own = {
            let mut blocks = self.blocks.lock();
            let at = blocks.list.iter().rposition(|cached| cached.bytes == bytes && cached.is_own);
            at.and_then(|at| blocks.remove(at))
        };
        let Some(cached) = own.or_else(|| self.take_shared(bytes)) else { return Ok(None) };
        match self.pool.lend(bytes, stream, || Ok(())) {
            Ok(()) => Ok(Some(cached.allocation)),
            Err(over_the_limit) => {
                self.put(cached);
                Err(over_the_limit)
            }
        }
    }

    /// Looks among the blocks that other streams have used. One that is still busy goes to the end of the line.
    #[inline(never)]
    fn take_shared(&self, bytes: usize) -> Option<Cached> {
        let mut busy: Vec<Cached> = Vec::new();
        let oldest = || {
            let mut blocks = self.blocks.lock();
            blocks.list.iter().position(|cached| cached.bytes == bytes).and_then(|at| blocks.remove(at))
        };
        let found = std::iter::from_fn(oldest).take(TRIES).find_map(|cached| {
            let mut pending = cached.allocation.tracker.pending(Range::ALL, Access::Write);
            let turn = self.stream.turn();
            pending.retain(|pending| !turn.follows(&pending.stamp));
            drop(turn);
            // A failure belongs to that other work, and shows wherever that is waited for.
            if pending.iter().all(|pending| order::poll(&pending.stamp).unwrap_or(false)) {
                return Some(cached);
            }
            busy.push(cached);
            None
        });
        busy.into_iter().for_each(|cached| self.put(cached));
        found
    }

    /// Adds a block, and frees the oldest while there are too many.
    #[inline]
    fn put(&self, cached: Cached) {
        let mut blocks = self.blocks.lock();
        blocks.push(cached);
        while (blocks.closed
            || blocks.list.len() > MOST_BLOCKS
            || blocks.bytes > MOST_BYTES
            || self.pool.caches_too_much())
            && let Some(oldest) = blocks.remove(0)
        {
            drop(blocks);
            self.pool.evict(oldest.allocation);
            blocks = self.blocks.lock();
        }
    }
}

impl Recycler for Cache {
    fn recycle(&self, allocation: Arc<Allocation>, only_user: Option<u64>) {
        let bytes = allocation.bytes;
        if driver::permitted().is_ok() && bytes <= MOST_BYTES.min(self.pool.most_cached()) {
            self.pool.take_back(bytes);
            self.put(Cached { bytes, is_own: only_user == Some(self.stream.id()), allocation });
        }
    }
}

/// Gives the driver what the streams of a GPU have cached, of one pool or of all. A block whose work a sync has covered
/// is freed in such a way that the driver knows that too, and can give the memory back.
pub(super) fn flush(device: Device, only: Option<&MemoryPool>) -> Result<()> {
    let caches: Vec<Arc<Cache>> = caches_of(device).lock().all.iter().filter_map(Weak::upgrade).collect();
    let (mut side, mut outcome): (Option<Stream>, Result<()>) = (None, Ok(()));
    for cache in caches.iter().filter(|cache| only.is_none_or(|pool| std::ptr::eq(pool, &*cache.pool))) {
        let blocks = cache.blocks.lock().remove_all();
        for Cached { allocation, .. } in blocks {
            cache.pool.disown(&allocation);
            // Any other is freed in order as it is dropped.
            if outcome.is_ok() && allocation.tracker.pending(Range::ALL, Access::Write).is_empty() {
                outcome = driver::outside_capture(|| free_idle(&allocation, &cache.pool, &mut side));
            }
        }
    }
    outcome.and(side.map_or(Ok(()), |side| side.sync()))
}

fn free_idle(allocation: &Allocation, pool: &MemoryPool, side: &mut Option<Stream>) -> Result<()> {
    let side = match side {
        Some(side) => side,
        None => side.insert(Stream::create(
            Context::primary(pool.device())?,
            StreamOptions::default(),
            pool.raw.clone(),
        )?),
    };
    let mut is_freed = false;
    let outcome = Operation::new(side, &mut []).submit(|| {
        is_freed = true;
        // SAFETY: the memory is the pool's, all work on it is complete, and the allocation is not used again.
        unsafe { pool.raw.deallocate(allocation.address(), allocation.bytes, side) }
    });
    if is_freed {
        allocation.set_backing(Backing::None);
    }
    outcome
}
