//! Transfers between host slices and the GPU that are complete on return.
//!
//! The driver moves pageable memory through one buffer on one thread, at a fraction of the bus's speed. Large
//! transfers go through several lanes instead: each is a thread with two pinned chunks, one being copied by the
//! processor while the GPU has the other.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::staging::{CHUNK, Chunk};
use super::{Stores, on_host, queue_copy, workers};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::{Access, Device, Operation, Place, PooledEvent, Region, Stream, Work};

/// Below this, waking the workers takes longer than they save.
const LARGE: usize = 8 << 20;
/// Each lane needs this much to be worth waking.
const BYTES_PER_LANE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down(Stores),
}

/// # Safety
/// `host` must be valid for as many bytes as `region` has: for reading going up, for writing going down.
pub(super) unsafe fn transfer(
    stream: &Stream,
    direction: Direction,
    region: Region<'_>,
    host: *mut u8,
) -> Result<()> {
    // A capture that began before the sync below would leave the transfer unfinished.
    let busy = stream.queue().busy()?;
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut started = false;
    let access = if direction == Direction::Up { Access::Write } else { Access::Read };
    let queued = Operation::new(stream, &mut [region.access(access)]).work(Work::Compound).submit(|| {
        started = true;
        if region.bytes >= LARGE && region.allocation.place != Place::Pinned && is_pageable(host)? {
            // Earlier work may take long or block, and must not keep chunks and workers from other streams.
            stream.queue().wait_idle()?;
            chunks = borrow_chunks(stream.device(), workers::threads()?.min(region.bytes / BYTES_PER_LANE))?;
        }
        if chunks.len() >= 4 {
            return Job::new(stream, direction, region, host, &chunks).run();
        }
        // SAFETY: the caller's promise, and the sync below comes before the slice is given back.
        unsafe { queue(stream, direction, region, host) }
    });
    if !started {
        return queued;
    }
    // Whatever has failed, the GPU must have let go of the slice and the chunks.
    let synced = stream.queue().sync(&busy).inspect_err(|_| drop(stream.queue().wait_idle()));
    queued.and(synced)
}

/// # Safety
/// As for [`queue_copy`].
unsafe fn queue(stream: &Stream, direction: Direction, region: Region<'_>, host: *mut u8) -> Result<()> {
    let (device, host) = (region.pointer(), on_host(host));
    let (target, source) = if direction == Direction::Up { (device, host) } else { (host, device) };
    // SAFETY: the caller's promise.
    unsafe { queue_copy(stream, target, source, region.bytes) }
}

/// A slice may point into pinned memory, which the GPU copies best by itself.
fn is_pageable(host: *const u8) -> Result<bool> {
    driver::memory::is_pageable(host as u64).doing(|| "look at a slice")
}

/// Two chunks for each lane, or as many as there are.
fn borrow_chunks(device: Device, lanes: usize) -> Result<Vec<Chunk>> {
    let wanted = if lanes > 1 { 2 * lanes } else { 0 };
    std::iter::from_fn(|| Chunk::borrow(device).transpose()).take(wanted).collect()
}

struct Job<'a> {
    stream: &'a Stream,
    direction: Direction,
    region: Region<'a>,
    /// The slice's address.
    host: usize,
    chunks: &'a [Chunk],
    /// The size of the pieces that lanes take.
    step: usize,
    next_piece: AtomicUsize,
    next_lane: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

/// A chunk, the event behind the GPU's latest copy of it, and the piece that this copy is for.
struct Slot {
    start: *mut u8,
    copied: PooledEvent,
    piece: Option<Range<usize>>,
}

impl<'a> Job<'a> {
    fn new(
        stream: &'a Stream,
        direction: Direction,
        region: Region<'a>,
        host: *mut u8,
        chunks: &'a [Chunk],
    ) -> Self {
        let step = (region.bytes / chunks.len()).next_power_of_two().min(CHUNK);
        let (next_piece, next_lane, failure) = Default::default();
        Self { stream, direction, region, host: host as usize, chunks, step, next_piece, next_lane, failure }
    }

    fn run(self) -> Result<()> {
        workers::share(self.chunks.len() / 2, &|| {
            if let Err(error) = self.lane() {
                self.failure.lock().get_or_insert(error);
            }
        });
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    /// Pieces are aligned in the slice's address space, so that two lanes never fault in one huge page.
    fn take_piece(&self) -> Option<Range<usize>> {
        let (index, skew) = (self.next_piece.fetch_add(1, Ordering::Relaxed), self.host % self.step);
        let piece =
            (index * self.step).saturating_sub(skew)..((index + 1) * self.step - skew).min(self.region.bytes);
        (!piece.is_empty() && self.failure.lock().is_none()).then_some(piece)
    }

    fn lane(&self) -> Result<()> {
        let _current = self.stream.context().enter()?;
        let first = 2 * self.next_lane.fetch_add(1, Ordering::Relaxed);
        let slot = |chunk: &Chunk| {
            Ok::<Slot, Error>(Slot {
                start: chunk.start(),
                copied: PooledEvent::take(self.stream.context()).doing(|| "create an event")?,
                piece: None,
            })
        };
        let (mut this, mut other) = (slot(&self.chunks[first])?, slot(&self.chunks[first + 1])?);
        while let Some(piece) = self.take_piece() {
            self.start(&mut this, piece)?;
            self.finish(&mut other)?;
            std::mem::swap(&mut this, &mut other);
        }
        if self.direction == Direction::Up { Ok(()) } else { self.finish(&mut other) }
    }

    fn start(&self, slot: &mut Slot, piece: Range<usize>) -> Result<()> {
        // SAFETY: the piece lies in the slice and in the region, fits in the chunk, and is this lane's alone. The
        // GPU has finished with the chunk.
        unsafe {
            if self.direction == Direction::Up {
                slot.start.copy_from_nonoverlapping((self.host + piece.start) as *const u8, piece.len());
            }
            queue(self.stream, self.direction, self.region.part(piece.start, piece.len()), slot.start)?;
        }
        self.stream.raw().record(slot.copied.raw).doing(|| "record an event")?;
        slot.piece = Some(piece);
        Ok(())
    }

    fn finish(&self, slot: &mut Slot) -> Result<()> {
        let Some(piece) = slot.piece.take() else { return Ok(()) };
        slot.copied.raw.sync().doing(|| format!("wait for a copy on {}", self.stream.place()))?;
        if let Direction::Down(stores) = self.direction {
            // With smaller pieces, the cache is faster.
            let stores = if self.step == CHUNK { stores } else { Stores::Cached };
            // SAFETY: the piece has arrived in the chunk, and its part of the slice is this lane's alone.
            unsafe { stores.copy((self.host + piece.start) as *mut u8, slot.start, piece.len()) };
        }
        Ok(())
    }
}
