//! Moving a slice of a few MiB.
//!
//! Such a transfer takes about 200 us, so its pieces have to be small. If each thread made the driver
//! calls for its own pieces, as a lane does, they would spend that time waiting for the driver's lock.
//! Here the whole slice has room in pinned chunks. The workers only copy between those and the slice, and
//! the caller makes a few large copies between those and the GPU.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use super::{Direction, Streams, queue};
use crate::driver::{Doing, retry_once};
use crate::error::Result;
use crate::ops::transfer::staging::{CHUNK, Chunk};
use crate::ops::transfer::{Slice, Stores, workers};
use crate::runtime::{Context, PooledEvent, Region, Stream};

/// From here on, lanes are as fast.
const MOST_BYTES: usize = 16 << 20;
/// What a thread copies at a time. It divides a chunk.
const PIECE: usize = 128 << 10;
/// Waking a worker takes the caller 3 us, and more than these gain nothing.
const MOST_THREADS: usize = 8;
/// A download goes in about this many copies. The workers can start on one only once it has arrived.
const COPIES_DOWN: usize = 8;

pub(super) struct Burst<'a> {
    region: Region<'a>,
    slice: Slice,
    streams: Arc<Streams>,
    /// The slice's bytes lie in them end to end.
    chunks: Vec<Chunk>,
    /// How many pieces can be taken. Going down, those are the ones that have arrived in the chunks.
    available: AtomicUsize,
    /// How many have been taken.
    taken: AtomicUsize,
    /// For each piece, whether the processor has copied it.
    is_copied: Vec<AtomicBool>,
    has_failed: AtomicBool,
}

impl<'a> Burst<'a> {
    /// `None` if the region is too large, or there are not enough chunks.
    pub(super) fn new(region: Region<'a>, slice: Slice, context: &Context) -> Result<Option<Self>> {
        if region.bytes > MOST_BYTES {
            return Ok(None);
        }
        let mut chunks: Vec<Chunk> = Vec::new();
        for _ in 0..region.bytes.div_ceil(CHUNK) {
            let Some(chunk) = Chunk::borrow(context.device())? else {
                return Ok(None);
            };
            chunks.push(chunk);
        }
        let pieces = 0..region.bytes.div_ceil(PIECE);
        Ok(Some(Self {
            region,
            slice,
            streams: Streams::of(context)?,
            chunks,
            available: AtomicUsize::new(0),
            taken: AtomicUsize::new(0),
            is_copied: pieces.map(|_| AtomicBool::new(false)).collect(),
            has_failed: AtomicBool::new(false),
        }))
    }

    /// Returns once the GPU has let go of the region and the chunks, also after a failure.
    ///
    /// # Safety
    /// The region's earlier work must be complete, and nothing else may use it meanwhile. The slice must be valid for as
    /// many bytes: for reading going up, for writing going down.
    pub(super) unsafe fn run(&self, direction: Direction) -> Result<()> {
        let context = self.stream().context();
        let _current = context.enter()?;
        if direction == Direction::Up {
            self.available.store(self.pieces(), Ordering::Relaxed);
        }
        let threads = workers::threads()?
            .min(MOST_THREADS)
            .min(self.pieces().div_ceil(2));
        // It is over too soon for a worker to leave for another transfer.
        let help = |_may_stay: &mut dyn FnMut() -> bool| self.copy_all_left(direction);
        let mut outcome: Result<()> = Ok(());
        workers::share(context.device(), threads, &help, || {
            outcome = match direction {
                Direction::Up => self.upload(),
                Direction::Down(_) => self.download(direction),
            };
            self.has_failed.store(outcome.is_err(), Ordering::Relaxed);
        });
        if outcome.is_err() {
            // If this fails too, the GPU runs nothing any more.
            let _ = retry_once(|| self.stream().queue().wait_idle());
        }
        outcome
    }

    fn stream(&self) -> &Stream {
        &self.streams.0[0]
    }

    fn pieces(&self) -> usize {
        self.is_copied.len()
    }

    /// The bytes of some pieces of one chunk, and where they are staged.
    fn locate(&self, pieces: Range<usize>) -> (Range<usize>, *mut u8) {
        let start = pieces.start * PIECE;
        let end = self.region.bytes.min(pieces.end * PIECE);
        let room = self.chunks[start / CHUNK]
            .start()
            .wrapping_add(start % CHUNK);
        (start..end, room)
    }

    /// Has the processor copy the next piece, and returns `false` if none is available.
    fn copy_one(&self, direction: Direction) -> bool {
        let available = self.available.load(Ordering::Acquire);
        let take = |taken: usize| (taken < available).then_some(taken + 1);
        let Ok(piece) = self
            .taken
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take)
        else {
            return false;
        };
        let (bytes, room) = self.locate(piece..piece + 1);
        // SAFETY: the promise of `run`'s caller. The piece is this thread's alone, and the GPU is not using its room.
        unsafe {
            match direction {
                Direction::Up => self.slice.gather(bytes, room, Stores::Streaming),
                Direction::Down(_) => self.slice.scatter(bytes, room, Stores::Cached),
            }
        }
        self.is_copied[piece].store(true, Ordering::Release);
        true
    }

    /// Copies pieces until all are taken. Sleeping in between would take longer than the wait.
    fn copy_all_left(&self, direction: Direction) {
        while self.taken.load(Ordering::Relaxed) < self.pieces()
            && !self.has_failed.load(Ordering::Relaxed)
        {
            if !self.copy_one(direction) {
                thread::yield_now();
            }
        }
    }

    /// Queues the GPU's copy of some pieces of one chunk.
    fn queue(&self, direction: Direction, pieces: Range<usize>) -> Result<()> {
        let (bytes, room) = self.locate(pieces);
        let part = self.region.part(bytes.start, bytes.len());
        // SAFETY: the promise of `run`'s caller. No thread uses the room until the copy is complete, which `run` waits for.
        unsafe { queue(self.stream(), direction, part, room) }
    }

    fn record_event(&self) -> Result<PooledEvent> {
        let event = PooledEvent::take(self.stream().context()).doing(|| "create an event")?;
        self.stream()
            .raw()
            .record(event.raw)
            .doing(|| "record an event")?;
        Ok(event)
    }

    fn waiting(&self) -> String {
        format!("wait for a copy on {}", self.stream().device())
    }

    fn upload(&self) -> Result<()> {
        let mut queued: usize = 0;
        while queued < self.pieces() {
            let end_of_chunk = (queued + 1)
                .next_multiple_of(CHUNK / PIECE)
                .min(self.pieces());
            let candidates = self.is_copied[queued..end_of_chunk].iter();
            let ready = candidates
                .take_while(|it| it.load(Ordering::Acquire))
                .count();
            if ready > 0 {
                self.queue(Direction::Up, queued..queued + ready)?;
                queued += ready;
            }
            if !self.copy_one(Direction::Up) && ready == 0 {
                thread::yield_now();
            }
        }
        self.record_event()?.raw.sync().doing(|| self.waiting())
    }

    fn download(&self, direction: Direction) -> Result<()> {
        // A power of two, so that no copy spans two chunks.
        let step = (self.pieces() / COPIES_DOWN)
            .next_power_of_two()
            .min(CHUNK / PIECE);
        let mut arrivals: Vec<(usize, PooledEvent)> = Vec::new();
        for first in (0..self.pieces()).step_by(step) {
            let end = self.pieces().min(first + step);
            self.queue(direction, first..end)?;
            arrivals.push((end, self.record_event()?));
        }
        for (end, event) in &arrivals {
            while !event.raw.query().doing(|| self.waiting())? {
                if !self.copy_one(direction) {
                    event.raw.sync().doing(|| self.waiting())?;
                    break;
                }
            }
            self.available.store(*end, Ordering::Release);
        }
        self.copy_all_left(direction);
        // Waiting for the workers in `share` would put this thread to sleep.
        for is_copied in &self.is_copied {
            while !is_copied.load(Ordering::Acquire) {
                thread::yield_now();
            }
        }
        Ok(())
    }
}
