//! Keeping the memory of dropped buffers in front of the driver's pool, which is slow and does not scale over threads.
//!
//! Each stream has a cache of its own, so threads do not meet here. A block keeps its pending accesses, and is handed
//! out again only where the stream need not wait for them.

mod evict;
mod fit;
mod graphed;

use std::any::Any;
use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuspan_order::sync::{Guard, Mutex};
pub(super) use fit::Fit;
use graphed::HeldBack;

use super::MemoryPool;
use crate::driver::{self, Owned, Release};
use crate::error::Result;
use crate::runtime::order::{self, Pending, Timeline};
use crate::runtime::{Access, Allocation, Device, Kind, Range, Recycler, Stream, WeakList};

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
    held_back: HeldBack,
    /// A size of which the list had no block, and the size that served in its place.
    substitute: Option<(usize, usize)>,
    /// Those of the list and those that are held back.
    bytes: usize,
    /// Whether the stream is gone.
    closed: bool,
}

struct Cached {
    bytes: usize,
    /// Whether all its pending work is on the cache's stream.
    is_own: bool,
    address: u64,
    allocation: Arc<Allocation>,
}

impl Cached {
    /// Whether its work can be seen to be complete. This may ask the driver, and does not wait.
    fn is_idle(&self) -> bool {
        are_complete(&self.pending())
    }

    fn pending(&self) -> Vec<Pending> {
        self.allocation.tracker.pending(Range::ALL, Access::Write)
    }
}

fn are_complete(pending: &[Pending]) -> bool {
    // A failure belongs to that work, and shows wherever that is waited for.
    pending
        .iter()
        .all(|pending| order::poll(&pending.stamp).unwrap_or(false))
}

impl Blocks {
    #[inline]
    fn push(&mut self, cached: Cached) {
        self.bytes += cached.bytes;
        self.substitute = None;
        self.list.push_back(cached);
    }

    #[inline]
    fn remove(&mut self, at: usize) -> Option<Cached> {
        self.list
            .remove(at)
            .inspect(|cached| self.bytes -= cached.bytes)
    }

    fn remove_all(&mut self) -> VecDeque<Cached> {
        self.release_held_back();
        self.bytes = 0;
        std::mem::take(&mut self.list)
    }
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
        for cached in blocks {
            // Asking lets a later trim have the blocks that another library has waited for.
            let is_idle = cached.is_idle();
            self.0.evict(cached, is_idle);
        }
        Ok(())
    }
}

impl Cache {
    /// A stream's cache, if it allocates from a pool of ours.
    #[inline]
    pub(super) fn of(stream: &Stream) -> Option<&Arc<Self>> {
        stream
            .attachment(|| Self::open(stream))
            .as_ref()
            .map(|open| &open.0)
    }

    #[cold]
    fn open(stream: &Stream) -> Option<Owned<Open>> {
        let resource: Arc<dyn Any + Send + Sync> = stream.memory_resource().clone();
        let pool = resource.downcast::<MemoryPool>().ok()?;
        // The handles of the legacy stream are short-lived, and a foreign stream must be asked before each use.
        if !matches!(stream.queue().kind, Kind::Created { .. }) || pool.device() != stream.device()
        {
            return None;
        }
        let cache = Arc::new(Self {
            pool,
            stream: stream.queue().timeline.clone(),
            blocks: Mutex::default(),
        });
        WeakList::of(stream.device()).add(&cache);
        Some(Owned::new(Open(cache)))
    }

    /// The time up to which the stream's work has been submitted, while `graphed` is collecting more.
    #[inline]
    fn open_part(&self) -> Option<u64> {
        let submitted_until = self.stream.label().submitted_until.load(Ordering::Relaxed);
        (submitted_until != u64::MAX).then_some(submitted_until)
    }

    /// Locks the blocks, of which only the open part's stay held back.
    #[inline]
    fn lock(&self) -> Guard<'_, Blocks> {
        let mut blocks = self.blocks.lock();
        let held = &blocks.held_back;
        if !held.blocks.is_empty() && self.open_part() != Some(held.part) {
            blocks.release_held_back();
        }
        blocks
    }

    pub(super) fn pool(&self) -> &MemoryPool {
        &self.pool
    }

    /// A block that the stream can use without a wait. The pool has counted its padding.
    #[inline]
    pub(super) fn take(&self, fit: Fit, stream: &Stream) -> Result<Option<Arc<Allocation>>> {
        // The ordinary way refuses a captured stream.
        if self.stream.is_captured() {
            return Ok(None);
        }
        let own = {
            let mut blocks = self.lock();
            blocks.best_fit(fit).and_then(|at| blocks.remove(at))
        };
        let Some(cached) = own.or_else(|| self.take_shared(fit)) else {
            return Ok(None);
        };
        // A pool that can refuse the loan has a limit, and so no padding.
        self.pool.add_padding(cached.bytes - fit.bytes);
        match self.pool.lend(cached.bytes, stream, || Ok(())) {
            Ok(()) => {
                order::forget_failures(&cached.allocation.tracker);
                Ok(Some(cached.allocation))
            }
            Err(over_the_limit) => {
                self.put_back(cached);
                Err(over_the_limit)
            }
        }
    }

    /// Looks among the blocks that other streams have used. One that is still busy goes to the end of the line.
    #[inline(never)]
    fn take_shared(&self, fit: Fit) -> Option<Cached> {
        let mut busy: Vec<Cached> = Vec::new();
        let oldest = || {
            let mut blocks = self.lock();
            blocks
                .list
                .iter()
                .position(|cached| fit.allows(cached.bytes))
                .and_then(|at| blocks.remove(at))
        };
        let found = std::iter::from_fn(oldest).take(TRIES).find_map(|cached| {
            let mut pending = cached.pending();
            let turn = self.stream.turn_keeping_group();
            pending.retain(|pending| !turn.follows(&pending.stamp));
            drop(turn);
            if are_complete(&pending) {
                return Some(cached);
            }
            busy.push(cached);
            None
        });
        busy.into_iter().for_each(|cached| self.put_back(cached));
        found
    }

    /// Keeps a block, or frees it. The pool counts it as cached already.
    #[inline]
    fn put(&self, cached: Cached) {
        if let Err(cached) = self.put_if_it_fits(cached) {
            self.make_room_for(cached);
        }
    }

    #[inline]
    fn put_if_it_fits(&self, cached: Cached) -> Result<(), Cached> {
        let mut blocks = self.lock();
        let count = blocks.list.len() + blocks.held_back.blocks.len();
        let is_full = count >= MOST_BLOCKS || blocks.bytes + cached.bytes > MOST_BYTES;
        if blocks.closed || is_full || self.pool.caches_too_much() {
            return Err(cached);
        }
        match self.open_part() {
            Some(part) => blocks.hold_back(cached, part),
            None => blocks.push(cached),
        }
        Ok(())
    }

    /// Frees the oldest blocks. One that another stream is still using stays, since freeing it could mean waiting for that
    /// stream's full queue, and the new block is freed instead.
    #[cold]
    fn make_room_for(&self, mut cached: Cached) {
        if self.pool.caches_too_much() {
            self.shrink_a_larger_cache(cached.bytes);
        }
        while let Err(again) = self.put_if_it_fits(cached) {
            let oldest = self.lock().remove(0);
            match oldest {
                Some(oldest) if oldest.is_own => {
                    let is_idle = oldest.pending().is_empty();
                    self.evict(oldest, is_idle);
                }
                Some(oldest) if oldest.is_idle() => self.evict(oldest, true),
                busy => {
                    self.pool.disown(&again.allocation);
                    return busy.into_iter().for_each(|busy| self.put_back(busy));
                }
            }
            cached = again;
        }
    }

    /// Keeps streams that have gone quiet from holding all that the pool may cache. It looks at one cache, in turn.
    fn shrink_a_larger_cache(&self, wanted: usize) {
        let Some(other) = WeakList::<Self>::of(self.pool.device())
            .next()
            .filter(|it| Arc::ptr_eq(&it.pool, &self.pool))
        else {
            return;
        };
        let own_bytes = self.lock().bytes + wanted;
        let oldest = Some(other.lock())
            .filter(|it| it.bytes > own_bytes)
            .and_then(|mut it| it.remove(0));
        let Some(oldest) = oldest else { return };
        if oldest.is_idle() {
            other.evict(oldest, true)
        } else {
            other.put_back(oldest)
        }
    }

    /// Returns a block that was taken out to be looked at.
    fn put_back(&self, cached: Cached) {
        let mut blocks = self.lock();
        if blocks.closed {
            drop(blocks);
            let is_idle = cached.pending().is_empty();
            self.evict(cached, is_idle);
        } else {
            blocks.push(cached);
        }
    }

    fn evict(&self, cached: Cached, is_idle: bool) {
        evict::evict(&self.pool, cached.allocation, is_idle);
    }
}

/// Which of the cached blocks to free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flush {
    Idle,
    All,
}

/// Gives the driver what the streams of a GPU have cached, of one pool or of all. The driver can then give back to the
/// GPU every block that has been evicted with its work complete.
pub(super) fn flush(device: Device, only: Option<&MemoryPool>, which: Flush) -> Result<()> {
    for cache in WeakList::<Cache>::of(device)
        .all()
        .iter()
        .filter(|it| only.is_none_or(|pool| ptr::eq(pool, &*it.pool)))
    {
        let blocks = cache.blocks.lock().remove_all();
        for cached in blocks {
            let is_idle = cached.is_idle();
            if is_idle || which == Flush::All {
                cache.evict(cached, is_idle)
            } else {
                cache.put_back(cached)
            }
        }
    }
    evict::sync(device)
}

impl Recycler for Cache {
    fn end_padding(&self, bytes: usize) {
        self.pool.remove_padding(bytes);
    }

    fn recycle(&self, allocation: Arc<Allocation>, only_user: Option<u64>) {
        let bytes = allocation.bytes;
        if driver::permitted().is_ok() && bytes <= MOST_BYTES.min(self.pool.most_cached()) {
            self.pool.take_back(bytes);
            self.put(Cached {
                bytes,
                is_own: only_user == Some(self.stream.id()),
                address: allocation.address(),
                allocation,
            });
        }
    }
}
