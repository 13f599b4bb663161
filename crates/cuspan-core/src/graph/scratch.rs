//! Memory for buffers that are allocated in a capture.
//!
//! Each gets a range of an ordinary allocation, which the graph keeps. Ordering is by range, so reusing one orders
//! the work before and after, within a graph and between graphs.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::Result;
use crate::memory::{Allocation, Backing, Block, Place, Region};
use crate::order::{Resource, Tracked};
use crate::stream::{Stream, StreamOptions};
use crate::transfer;

const ALIGNMENT: usize = 256;

/// Memory that several graphs use for their temporaries, so that together they need about as much as the largest.
/// Capture that one first. Clones are the same memory.
///
/// Replays of graphs that share it take turns, in any order. A buffer that outlives its capture is never left where
/// another graph would overwrite it: if it lies in memory that earlier graphs use, the graph ends by copying it out,
/// and its [address](crate::Buffer::address) changes once, as the capture ends.
#[derive(Clone, Default)]
pub struct GraphScratch(Arc<Mutex<Vec<Piece>>>);

impl GraphScratch {
    /// Scratch memory that is empty, and grows as captures need it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The bytes that it has for temporaries.
    pub fn size(&self) -> usize {
        self.0.lock().iter().map(|piece| piece.bytes).sum()
    }
}

impl fmt::Debug for GraphScratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphScratch").field("size", &self.size()).finish()
    }
}

#[derive(Clone)]
struct Piece {
    block: Arc<Allocation>,
    offset: usize,
    bytes: usize,
    /// Whether graphs other than the one that is being captured may use it.
    shared: bool,
}

struct Temporary {
    buffer: Weak<Allocation>,
    piece: Piece,
    stream: Stream,
}

/// One capture's view of the scratch memory.
pub(super) struct Temporaries {
    scratch: GraphScratch,
    free: Vec<Piece>,
    live: HashMap<*const Tracked, Temporary>,
}

/// A buffer that has been given memory of its own, to which the graph must copy it.
pub(super) struct Move {
    stream: Stream,
    from: Piece,
    to: Piece,
}

impl Piece {
    fn region(&self) -> Region<'_> {
        Region::whole(&self.block).part(self.offset, self.bytes)
    }

    /// Zeroed, since a buffer that outlives the capture can be read before the first replay.
    fn allocate(stream: &Stream, bytes: usize) -> Result<Self> {
        let side = Stream::create(stream.context(), StreamOptions::default(), stream.resource.clone())?;
        let block = side.zeros::<u8>(bytes)?.allocation;
        // Such a buffer has a record of its own, which knows nothing of this fill.
        side.sync()?;
        Ok(Self { block, offset: 0, bytes, shared: false })
    }
}

impl Move {
    pub(super) fn capture_copy(&self) -> Result<()> {
        transfer::copy_regions(&self.stream, self.to.region(), self.from.region())
    }
}

impl Temporaries {
    pub(super) fn new(scratch: GraphScratch) -> Self {
        let free = scratch.0.lock().clone();
        Self { scratch, free, live: HashMap::new() }
    }

    pub(super) fn allocate(&mut self, stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
        self.collect();
        let wanted = bytes.next_multiple_of(ALIGNMENT);
        let fits = |piece: &Piece| {
            piece.bytes >= wanted
                && piece.block.context == *stream.context()
                && piece.block.peer_mapped == stream.resource.follows_peer_access()
        };
        let best = self.free.iter_mut().filter(|piece| fits(piece)).min_by_key(|piece| piece.bytes);
        let piece = match best {
            Some(rest) => {
                let piece = Piece { bytes: wanted, ..rest.clone() };
                (rest.offset, rest.bytes) = (rest.offset + wanted, rest.bytes - wanted);
                self.free.retain(|piece| piece.bytes > 0);
                piece
            }
            None => Piece::allocate(stream, wanted)?,
        };
        let buffer = Block::new(
            piece.region().address(),
            bytes,
            Place::Device,
            stream.context().clone(),
            Backing::None,
        );
        let buffer = Block { peer_mapped: piece.block.peer_mapped, ..buffer }.share();
        buffer.tracked.set_closed(true);
        self.live.insert(
            buffer.tracked(),
            Temporary { buffer: Arc::downgrade(&buffer), piece, stream: stream.clone() },
        );
        Ok(buffer)
    }

    /// Where one of this capture's temporaries lies.
    pub(super) fn locate(&self, tracked: &Tracked) -> Option<(Arc<dyn Resource>, usize)> {
        let piece = &self.live.get(&std::ptr::from_ref(tracked))?.piece;
        Some((piece.block.clone(), piece.offset))
    }

    /// Takes back the ranges of dropped temporaries, joined with their free neighbours.
    fn collect(&mut self) {
        let dropped = self.live.extract_if(|_, temporary| temporary.buffer.strong_count() == 0);
        self.free.extend(dropped.map(|(_, temporary)| temporary.piece));
        self.free.sort_by_key(|piece| (piece.block.address(), piece.offset));
        self.free.dedup_by(|next, piece| {
            let touches = Arc::ptr_eq(&piece.block, &next.block) && piece.offset + piece.bytes == next.offset;
            piece.bytes += if touches { next.bytes } else { 0 };
            touches
        });
    }

    /// Gives memory of their own to the buffers that outlive the capture in memory that other graphs use.
    pub(super) fn move_out_of_shared(&mut self) -> Result<Vec<Move>> {
        self.collect();
        let mut moves: Vec<Move> = Vec::new();
        for temporary in self.live.values_mut().filter(|temporary| temporary.piece.shared) {
            let to = Piece::allocate(&temporary.stream, temporary.piece.bytes)?;
            let from = std::mem::replace(&mut temporary.piece, to.clone());
            moves.push(Move { stream: temporary.stream.clone(), from, to });
        }
        Ok(moves)
    }

    /// The buffers that outlive the capture.
    pub(super) fn results(&self) -> impl Iterator<Item = Arc<dyn Resource>> {
        self.live.values().filter_map(|temporary| Some(temporary.buffer.upgrade()? as Arc<dyn Resource>))
    }

    /// Adds the ranges that no buffer has any more to the scratch memory.
    pub(super) fn share_unused(&mut self) {
        self.collect();
        let own = self.free.drain(..).filter(|piece| !piece.shared);
        let own: Vec<Piece> = own.map(|piece| Piece { shared: true, ..piece }).collect();
        self.scratch.0.lock().extend(own);
    }

    /// Lets the buffers that outlive the capture keep their ranges, and opens them to work.
    pub(super) fn settle(&mut self) {
        self.share_unused();
        for (_, Temporary { buffer, piece, .. }) in self.live.drain() {
            if let Some(buffer) = buffer.upgrade().filter(|_| !piece.shared) {
                buffer.settle(piece.region().address(), Backing::part_of(piece.block, piece.offset));
            }
        }
    }
}
