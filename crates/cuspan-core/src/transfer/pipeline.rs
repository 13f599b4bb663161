//! Transfers between host slices and the GPU that are complete on return.
//!
//! The driver moves pageable memory through one buffer on one thread, at a fraction of the bus's speed. Large
//! transfers go through several lanes instead: each is a thread with two pinned chunks, one being copied by the
//! processor while the GPU has the other.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuspan_sys::driver::CUpointer_attribute;
use parking_lot::Mutex;

use super::staging::CHUNK;
use super::{Pointer, Stores, queue_copy, workers};
use crate::device::Device;
use crate::driver::{Doing, cu};
use crate::error::{Error, Result};
use crate::memory::{Allocation, Place, Region};
use crate::order;
use crate::stream::{Event, Stream};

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
    let busy = order::Busy::start(stream.queue(), stream.queue().slot)?;
    let mut lanes = Lanes { device: stream.device(), chunks: Vec::new() };
    let mut started = false;
    let queued = order::queue_on(stream, &[region.access(direction == Direction::Up)], || {
        started = true;
        if region.bytes >= LARGE && region.allocation.place != Place::Pinned && is_pageable(host)? {
            // Earlier work may take long or block, and must not keep chunks and workers from other streams.
            stream.queue().wait_idle()?;
            lanes.fill(workers::threads()?.min(region.bytes / BYTES_PER_LANE))?;
        }
        if lanes.chunks.len() >= 4 {
            return Job::new(stream, direction, region, host, &lanes.chunks).run();
        }
        // SAFETY: the caller's promise, and the sync below comes before the slice is given back.
        unsafe { queue(stream, direction, region, host) }
    });
    if !started {
        return queued;
    }
    // Whatever has failed, the GPU must have let go of the slice and the chunks.
    let synced = busy.sync(stream.queue()).inspect_err(|_| drop(stream.queue().wait_idle()));
    queued.and(synced)
}

/// # Safety
/// As for [`queue_copy`].
unsafe fn queue(stream: &Stream, direction: Direction, region: Region<'_>, host: *mut u8) -> Result<()> {
    let (device, host) = (Pointer::of(region), Pointer::host(host));
    let (target, source) = if direction == Direction::Up { (device, host) } else { (host, device) };
    // SAFETY: the caller's promise.
    unsafe { queue_copy(stream, target, source, region.bytes) }
}

/// A slice may point into pinned memory, which the GPU copies best by itself.
fn is_pageable(host: *const u8) -> Result<bool> {
    let (mut attribute, mut memory_type) = (CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0u32);
    let mut place: *mut c_void = (&raw mut memory_type).cast();
    // SAFETY: one attribute is asked for, which is a 32-bit number. Memory that the driver does not know gives 0.
    unsafe { cu!(cuPointerGetAttributes_v7000(1, &mut attribute, &mut place, host as u64)) }
        .doing(|| "look at a slice")?;
    Ok(memory_type == 0)
}

/// Borrowed chunks, two for each lane.
struct Lanes {
    device: Device,
    chunks: Vec<Arc<Allocation>>,
}

impl Lanes {
    fn fill(&mut self, lanes: usize) -> Result<()> {
        while lanes > 1 && self.chunks.len() < 2 * lanes {
            let Some(chunk) = self.device.gpu().staging.lend(self.device)? else { break };
            self.chunks.push(chunk);
        }
        Ok(())
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.chunks.drain(..).for_each(|chunk| self.device.gpu().staging.put_back(chunk));
    }
}

struct Job<'a> {
    stream: &'a Stream,
    direction: Direction,
    region: Region<'a>,
    /// The slice's address.
    host: usize,
    chunks: &'a [Arc<Allocation>],
    /// The size of the pieces that lanes take.
    step: usize,
    next_piece: AtomicUsize,
    next_lane: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

/// A chunk, the event behind the GPU's latest copy of it, and the piece that this copy is for.
struct Slot {
    start: *mut u8,
    copied: Event,
    piece: Option<Range<usize>>,
}

impl<'a> Job<'a> {
    fn new(
        stream: &'a Stream,
        direction: Direction,
        region: Region<'a>,
        host: *mut u8,
        chunks: &'a [Arc<Allocation>],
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
        let slot = |chunk: &Allocation| {
            Ok::<Slot, Error>(Slot {
                start: chunk.address() as *mut u8,
                copied: self.stream.context().create_event()?,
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
        // GPU has finished with the chunk, and the event and the stream are of the current context.
        unsafe {
            if self.direction == Direction::Up {
                slot.start.copy_from_nonoverlapping((self.host + piece.start) as *const u8, piece.len());
            }
            queue(self.stream, self.direction, self.region.part(piece.start, piece.len()), slot.start)?;
            cu!(cuEventRecord_v2000(slot.copied.as_raw(), self.stream.as_raw()))
                .doing(|| "record an event")?;
        }
        slot.piece = Some(piece);
        Ok(())
    }

    fn finish(&self, slot: &mut Slot) -> Result<()> {
        let Some(piece) = slot.piece.take() else { return Ok(()) };
        slot.copied.sync()?;
        if let Direction::Down(stores) = self.direction {
            // With smaller pieces, the cache is faster.
            let stores = if self.step == CHUNK { stores } else { Stores::Cached };
            // SAFETY: the piece has arrived in the chunk, and its part of the slice is this lane's alone.
            unsafe { stores.copy((self.host + piece.start) as *mut u8, slot.start, piece.len()) };
        }
        Ok(())
    }
}
