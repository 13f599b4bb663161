//! Moving pageable memory and files at the bus's speed.
//!
//! The driver moves pageable memory through one buffer on one thread. Here the work is cut into pieces, which several
//! lanes take in turn: each is a thread with two pinned chunks, one being filled or emptied by the processor while the GPU
//! has the other. A slice of a few MiB is over before the lanes reach their speed, and goes as a [`burst`].

mod burst;
mod file;
mod lane;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use burst::Burst;
pub(super) use file::{CheckedFile, OpenFile, file_id, range_error};
use lane::Lane;

use super::staging::CHUNK;
use super::{Slice, Stores, on_host, queue_copy, workers};
use crate::error::{Error, Result};
use crate::runtime::{Access, Context, Region, Stream};

/// Each lane needs this much to be worth waking.
const BYTES_PER_LANE: usize = 1 << 20;
/// A copy engine stays with one stream for as long as that has copies, so another stream's would wait for a whole
/// transfer. Pieces that take turns on several streams let it in after about a millisecond.
const STREAMS: usize = 4;
/// How many pieces in a row go to one stream. With fewer, pieces overtake each other while lanes wait for the older
/// ones. With as many as all lanes have under way, other streams wait longer and nothing is gained.
const PIECES_PER_TURN: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down(Stores),
}

impl Direction {
    /// What it does to the GPU's side.
    pub(super) fn access(self) -> Access {
        if self == Self::Up {
            Access::Write
        } else {
            Access::Read
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Host<'a> {
    Slice(Slice),
    /// From this offset on.
    File(&'a CheckedFile, u64),
}

/// A region that is not empty, the host's side of it, and the context that copies it.
pub(super) struct Segment<'a> {
    pub(super) region: Region<'a>,
    pub(super) host: Host<'a>,
    pub(super) context: &'a Context,
}

/// A context's streams for pieces, which all transfers share: nothing on them ever waits.
struct Streams(Vec<Stream>);

impl Streams {
    fn of(context: &Context) -> Result<Arc<Self>> {
        context.attachment(|context| {
            let streams = (0..STREAMS).map(|_| context.create_side_stream());
            streams.collect::<Result<_>>().map(Self)
        })
    }
}

/// Some bytes of a segment, and the stream for their copy.
struct Piece<'a> {
    segment: &'a Segment<'a>,
    bytes: Range<usize>,
    stream: &'a Stream,
}

struct Job<'a> {
    direction: Direction,
    segments: &'a [Segment<'a>],
    /// For each segment.
    streams: Vec<Arc<Streams>>,
    /// The largest piece.
    step: usize,
    cursor: Mutex<Cursor>,
    /// The bytes that have arrived.
    done: &'a AtomicUsize,
}

#[derive(Default)]
struct Cursor {
    segment: usize,
    offset: usize,
    pieces: usize,
    failure: Option<Error>,
}

/// Moves one slice. Returns once the GPU has let go of it and of the region, also after a failure.
///
/// # Safety
/// The region must not be empty, its earlier work must be complete, and nothing else may use it meanwhile. The slice must be
/// valid for as many bytes: for reading going up, for writing going down.
pub(super) unsafe fn run_slice(
    direction: Direction,
    region: Region<'_>,
    slice: Slice,
    context: &Context,
) -> Result<()> {
    if let Some(burst) = Burst::new(region, slice, context)? {
        // SAFETY: the caller's promise.
        return unsafe { burst.run(direction) };
    }
    let segment = Segment {
        region,
        host: Host::Slice(slice),
        context,
    };
    // SAFETY: the caller's promise.
    unsafe { run(direction, &[segment], &AtomicUsize::new(0), &mut || {}) }
}

/// Returns once the GPU has let go of every region and slice, also after a failure. The bytes that have arrived are added
/// to `done`, and `between_pieces` runs on this thread.
///
/// # Safety
/// The caller's operation must hold the regions, and their earlier work must be complete. Each slice must be valid for as
/// many bytes as its region has: for reading going up, for writing going down.
pub(super) unsafe fn run(
    direction: Direction,
    segments: &[Segment<'_>],
    done: &AtomicUsize,
    between_pieces: &mut dyn FnMut(),
) -> Result<()> {
    let Some(first) = segments.first() else {
        return Ok(());
    };
    let bytes: usize = segments.iter().map(|segment| segment.region.bytes).sum();
    let lanes = workers::threads()?.min(bytes / BYTES_PER_LANE).max(1);
    let job = Job {
        direction,
        segments,
        streams: segments
            .iter()
            .map(|segment| Streams::of(segment.context))
            .collect::<Result<_>>()?,
        step: (bytes / (2 * lanes))
            .next_power_of_two()
            .clamp(CHUNK / 8, CHUNK),
        cursor: Mutex::default(),
        done,
    };
    let device = first.context.device();
    let help = |may_stay: &mut dyn FnMut() -> bool| job.note(Lane::new(&job, device).run(may_stay));
    workers::share(device, lanes, &help, || {
        job.note(Lane::new(&job, device).run(&mut || {
            between_pieces();
            true
        }));
    });
    job.cursor.into_inner().failure.map_or(Ok(()), Err)
}

impl Job<'_> {
    fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.cursor.lock().failure.get_or_insert(error);
        }
    }

    /// Pieces of a slice are aligned in its address space, so that two lanes never fault in one huge page.
    fn take_piece(&self) -> Option<Piece<'_>> {
        let mut cursor = self.cursor.lock();
        let (index, start) = (cursor.segment, cursor.offset);
        let segment = self
            .segments
            .get(index)
            .filter(|_| cursor.failure.is_none())?;
        let skew = if let Host::Slice(slice) = segment.host {
            slice.start % self.step
        } else {
            0
        };
        let end = ((start + skew + 1).next_multiple_of(self.step) - skew).min(segment.region.bytes);
        (cursor.segment, cursor.offset) = if end < segment.region.bytes {
            (index, end)
        } else {
            (index + 1, 0)
        };
        let stream = &self.streams[index].0[cursor.pieces / PIECES_PER_TURN % STREAMS];
        cursor.pieces += 1;
        Some(Piece {
            segment,
            bytes: start..end,
            stream,
        })
    }
}

/// # Safety
/// As for [`queue_copy`].
pub(super) unsafe fn queue(
    stream: &Stream,
    direction: Direction,
    region: Region<'_>,
    host: *mut u8,
) -> Result<()> {
    let (device, host) = (region.pointer(), on_host(host));
    let (target, source) = if direction == Direction::Up {
        (device, host)
    } else {
        (host, device)
    };
    // SAFETY: the caller's promise.
    unsafe { queue_copy(stream, target, source, region.bytes) }
}
