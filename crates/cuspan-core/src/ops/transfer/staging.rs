//! A GPU's pinned chunks. Large transfers borrow whole ones, and streams take pages of them for their small copies.
//!
//! A stream fills its own pages and uses them again, so it meets other streams only when it needs another page, and
//! never waits for them or queues anything on them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuspan_order::sync::Mutex;

use crate::error::Result;
use crate::runtime::order::{self, Stamp, Timeline};
use crate::runtime::{Allocation, Block, Device, Stream};

pub(super) const CHUNK: usize = 2 << 20;
/// A chunk has one page for each bit of a `u32`.
const PAGE: usize = CHUNK / u32::BITS as usize;
const WHOLE: u32 = u32::MAX;
/// 64 MiB in all.
const MOST_CHUNKS: usize = 32;
/// Large transfers leave the rest to small uploads, which must not wait for them.
const MOST_LENT: usize = 28;
/// With this many pages pending, a stream asks the driver about the oldest before it takes another.
const ASK_FROM: usize = 8;
/// A stream with this much pending gets only single pages, so that it leaves room for the others.
const MOST_PER_STREAM: usize = 48 << 20;
const CACHE_LINE: usize = 64;

/// Pages of one chunk, in a row.
struct Lease {
    /// The chunk's address.
    chunk: u64,
    pages: u32,
}

impl Lease {
    fn start(&self) -> usize {
        self.chunk as usize + self.pages.trailing_zeros() as usize * PAGE
    }

    fn bytes(&self) -> usize {
        self.pages.count_ones() as usize * PAGE
    }
}

#[derive(Default)]
struct Chunks {
    /// By address, each with its free pages.
    all: BTreeMap<u64, (Arc<Allocation>, u32)>,
    /// Counts those that are being allocated too.
    count: usize,
    /// How many large transfers have.
    lent: usize,
    /// The streams that have pages, by their ids.
    holders: BTreeMap<u64, Arc<Pages>>,
}

fn chunks(device: Device) -> &'static Mutex<Chunks> {
    device.attachment(Mutex::default)
}

impl Chunks {
    /// Pages of the fullest chunk that has enough in a row. The last chunk's worth is kept for copies of one page.
    fn lease(&mut self, bytes: usize) -> Option<Lease> {
        let count = bytes.div_ceil(PAGE) as u32;
        if count > 1
            && self.count == MOST_CHUNKS
            && self.free_pages() < (count + u32::BITS) as usize
        {
            return None;
        }
        let fit = |free: u32| {
            (0..=u32::BITS - count)
                .map(|first| WHOLE >> (u32::BITS - count) << first)
                .find(|pages| free & pages == *pages)
        };
        let fitting = self
            .all
            .iter_mut()
            .filter_map(|(chunk, (_, free))| Some((*chunk, fit(*free)?, free)));
        let (chunk, pages, free) = fitting.min_by_key(|(.., free)| free.count_ones())?;
        *free &= !pages;
        Some(Lease { chunk, pages })
    }

    fn give_back(&mut self, lease: &Lease) {
        self.all
            .entry(lease.chunk)
            .and_modify(|(_, free)| *free |= lease.pages);
    }

    /// Whether a search through the holders has found so few pages that the next would come too soon.
    fn is_tight(&self) -> bool {
        self.free_pages() < self.holders.len() / 8
    }

    fn free_pages(&self) -> usize {
        self.all
            .values()
            .map(|(_, free)| free.count_ones() as usize)
            .sum()
    }
}

fn collect_idle(chunks: &Mutex<Chunks>) {
    let holders: Vec<Arc<Pages>> = chunks.lock().holders.values().cloned().collect();
    holders
        .iter()
        .for_each(|holder| holder.give_back_idle(chunks));
}

/// Frees the chunks that nothing is using.
pub(crate) fn trim_staging(device: Device) {
    collect_idle(chunks(device));
    let mut chunks = chunks(device).lock();
    let (idle, used): (BTreeMap<_, _>, _) = std::mem::take(&mut chunks.all)
        .into_iter()
        .partition(|(_, (_, free))| *free == WHOLE);
    (chunks.all, chunks.count) = (used, chunks.count - idle.len());
    drop(chunks);
}

/// Pinned memory with no work pending. `None` if all that there may be is in use.
fn lease(device: Device, bytes: usize) -> Result<Option<Lease>> {
    let chunks = chunks(device);
    if let Some(lease) = chunks.lock().lease(bytes) {
        return Ok(Some(lease));
    }
    collect_idle(chunks);
    {
        let mut chunks = chunks.lock();
        let is_full = chunks.count == MOST_CHUNKS;
        let found = (is_full || !chunks.is_tight())
            .then(|| chunks.lease(bytes))
            .flatten();
        if is_full || found.is_some() {
            return Ok(found);
        }
        chunks.count += 1;
    }
    let block = Block::pinned(device, CHUNK)
        .inspect_err(|_| chunks.lock().count -= 1)?
        .share();
    let mut chunks = chunks.lock();
    chunks.all.insert(block.address(), (block, WHOLE));
    Ok(chunks.lease(bytes))
}

/// A chunk that a large transfer has. It must have no work pending when it is dropped.
pub(super) struct Chunk(Device, Lease);

impl Chunk {
    pub(super) fn borrow(device: Device) -> Result<Option<Self>> {
        {
            let mut chunks = chunks(device).lock();
            if chunks.lent == MOST_LENT {
                return Ok(None);
            }
            chunks.lent += 1;
        }
        let leased = lease(device, CHUNK);
        if !matches!(leased, Ok(Some(_))) {
            chunks(device).lock().lent -= 1;
        }
        Ok(leased?.map(|lease| Self(device, lease)))
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.1.start() as *mut u8
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let mut chunks = chunks(self.0).lock();
        chunks.lent -= 1;
        chunks.give_back(&self.1);
    }
}

/// One page, or several in a row for a copy that needs them.
struct Page {
    lease: Lease,
    used: usize,
    /// No copy that uses it is later than this, on its stream.
    time: u64,
}

/// The pages of one stream.
struct Pages {
    stream: Arc<Timeline>,
    /// Oldest first. A page is taken out while a thread is using it.
    list: Mutex<VecDeque<Page>>,
    /// Whether it is among its GPU's holders. It changes under the list's lock.
    is_holder: AtomicBool,
}

impl Pages {
    fn at(&self, time: u64) -> Stamp {
        Stamp {
            timeline: self.stream.clone(),
            time,
        }
    }

    /// The newest page if it has room, or else the oldest that has, of those whose copies are known to be complete.
    fn take_own(&self, bytes: usize) -> Option<Page> {
        let mut list = self.list.lock();
        let is_idle = |page: &Page| self.stream.is_complete(page.time);
        let has_room =
            |page: &Page| bytes + if is_idle(page) { 0 } else { page.used } <= page.lease.bytes();
        let page = if list.back().is_some_and(has_room) {
            list.pop_back()
        } else {
            let at = list
                .iter()
                .take_while(|page| is_idle(page))
                .position(has_room)?;
            list.remove(at)
        };
        // Starting over keeps a caller that waits for each copy on memory that is in the processor's cache.
        page.map(|page| Page {
            used: if is_idle(&page) { 0 } else { page.used },
            ..page
        })
    }

    fn take_another(&self, device: Device, bytes: usize) -> Result<Option<Page>> {
        let oldest = {
            let list = self.list.lock();
            list.front()
                .filter(|_| list.len() >= ASK_FROM)
                .map(|page| page.time)
        };
        if let Some(oldest) = oldest.map(|time| self.at(time)) {
            if !order::poll(&oldest)? {
                // A stream that is never idle needs an event to show how far it is.
                order::event_for(&oldest)?;
            } else if let Some(page) = self.take_own(bytes) {
                return Ok(Some(page));
            }
        }
        let has_too_much = || {
            bytes > PAGE
                && self
                    .list
                    .lock()
                    .iter()
                    .map(|page| page.lease.bytes())
                    .sum::<usize>()
                    >= MOST_PER_STREAM
        };
        if has_too_much() {
            self.give_back_idle(chunks(device));
        }
        if has_too_much() {
            return Ok(None);
        }
        Ok(lease(device, bytes)?.map(|lease| Page {
            lease,
            used: 0,
            time: 0,
        }))
    }

    fn give_back_idle(&self, chunks: &Mutex<Chunks>) {
        let ends = {
            let list = self.list.lock();
            [list.front(), list.back()].map(|page| page.map_or(0, |page| page.time))
        };
        // A failure belongs to that stream's work, and shows wherever that is waited for.
        let _ = ends
            .into_iter()
            .all(|time| order::poll(&self.at(time)).unwrap_or(false));
        let idle: Vec<Page> = {
            let mut list = self.list.lock();
            let count = list
                .iter()
                .take_while(|page| self.stream.is_complete(page.time))
                .count();
            self.is_holder
                .fetch_and(count < list.len(), Ordering::Relaxed);
            list.drain(..count).collect()
        };
        let mut chunks = chunks.lock();
        idle.iter().for_each(|page| chunks.give_back(&page.lease));
        if !self.is_holder.load(Ordering::Relaxed) {
            // The caller has another handle, so this drops nothing under the lock.
            chunks.holders.remove(&self.stream.id());
        }
    }
}

/// Pinned room for one small copy on a stream. The copy must be queued, if at all, before this is dropped.
pub(super) struct Room<'a> {
    stream: &'a Stream,
    pages: &'a Arc<Pages>,
    /// `None` only in the drop.
    page: Option<Page>,
    pub(super) start: *mut u8,
}

impl<'a> Room<'a> {
    /// At most a [`CHUNK`]. `None` if all pages are waiting for the GPU.
    pub(super) fn reserve(stream: &'a Stream, bytes: usize) -> Result<Option<Self>> {
        let (queue, bytes) = (stream.queue(), bytes.next_multiple_of(CACHE_LINE));
        let pages = queue.attachments.get(|| {
            let list = Mutex::<VecDeque<Page>>::default();
            list.lock().reserve(ASK_FROM);
            Arc::new(Pages {
                stream: queue.timeline.clone(),
                list,
                is_holder: AtomicBool::new(false),
            })
        });
        let page = pages.take_own(bytes).map_or_else(
            || pages.take_another(stream.device(), bytes),
            |it| Ok(Some(it)),
        )?;
        Ok(page.map(|page| {
            let start = (page.lease.start() + page.used) as *mut u8;
            Self {
                stream,
                pages,
                page: Some(Page {
                    used: page.used + bytes,
                    ..page
                }),
                start,
            }
        }))
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        let Pages {
            stream,
            list,
            is_holder,
        } = &**self.pages;
        let mut list = list.lock();
        list.extend(self.page.take().map(|page| Page {
            time: stream.latest_time(),
            ..page
        }));
        if !is_holder.load(Ordering::Relaxed) {
            is_holder.store(true, Ordering::Relaxed);
            drop(list);
            chunks(self.stream.device())
                .lock()
                .holders
                .insert(stream.id(), self.pages.clone());
        }
    }
}
