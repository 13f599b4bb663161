//! Memory for buffers that are allocated in a capture.
//!
//! Each gets a range of an ordinary allocation, which the graph keeps. Ordering is by range, so reusing one orders
//! the work before and after, within a graph and between graphs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::{fmt, ptr};

use parking_lot::Mutex;

use crate::error::Result;
use crate::ops;
use crate::runtime::capture::Scratch;
use crate::runtime::usage::Account;
use crate::runtime::{
    Allocation, Backing, Block, Device, Place, Region, Stream, StreamOptions, Tracked, Tracker, WeakList,
};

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

/// Frees the scratch memory of a GPU that no graph, capture or buffer uses.
pub(crate) fn trim_scratch(device: Device) {
    for scratch in WeakList::<Mutex<Vec<Piece>>>::of(device).all() {
        let (mut pieces, mut counts) = (scratch.lock(), HashMap::<usize, usize>::new());
        pieces.iter().for_each(|piece| *counts.entry(piece.key().0).or_default() += 1);
        let is_unused = |piece: &mut Piece| {
            piece.block.context.device() == device
                && Arc::strong_count(&piece.block) == counts[&piece.key().0]
        };
        let unused: Vec<Piece> = pieces.extract_if(.., is_unused).collect();
        drop(pieces);
        drop(unused);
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

/// The ranges that no temporary has, found by size and by neighbour.
#[derive(Default)]
struct FreeList {
    /// By the address of their `block`, and their offset.
    pieces: BTreeMap<(usize, usize), Piece>,
    /// The same keys, after what a temporary needs of a piece.
    by_size: BTreeSet<(Class, usize, (usize, usize))>,
}

/// The address of a piece's context, and whether peer access maps it.
type Class = (usize, bool);

impl FreeList {
    fn insert(&mut self, piece: Piece) {
        self.by_size.insert((piece.class(), piece.bytes, piece.key()));
        self.pieces.insert(piece.key(), piece);
    }

    fn remove(&mut self, key: (usize, usize)) -> Option<Piece> {
        self.pieces.remove(&key).inspect(|piece| _ = self.by_size.remove(&(piece.class(), piece.bytes, key)))
    }

    /// Adds a piece, joined with its neighbours.
    fn put(&mut self, mut piece: Piece) {
        let (block, offset) = piece.key();
        let before = self.pieces.range((block, 0)..(block, offset)).next_back();
        let before = before.filter(|(_, it)| it.offset + it.bytes == offset).map(|(key, _)| *key);
        for neighbour in before.into_iter().chain([(block, offset + piece.bytes)]) {
            if let Some(other) = self.remove(neighbour) {
                (piece.offset, piece.bytes) = (piece.offset.min(other.offset), piece.bytes + other.bytes);
            }
        }
        self.insert(piece);
    }

    /// Cuts `bytes` off the smallest piece that has as many.
    fn take(&mut self, class: Class, bytes: usize) -> Option<Piece> {
        let (.., key) =
            *self.by_size.range((class, bytes, (0, 0))..).next().filter(|found| found.0 == class)?;
        let whole = self.remove(key)?;
        if whole.bytes > bytes {
            self.insert(Piece { offset: whole.offset + bytes, bytes: whole.bytes - bytes, ..whole.clone() });
        }
        Some(Piece { bytes, ..whole })
    }
}

struct Temporary {
    buffer: Weak<Allocation>,
    piece: Piece,
    stream: Stream,
}

/// One capture's view of the scratch memory.
pub(super) struct Temporaries {
    scratch: GraphScratch,
    free: FreeList,
    /// By the address of the buffer's tracker.
    live: HashMap<usize, Temporary>,
    /// The keys of those that have been dropped since the last look, on whatever thread.
    dropped: Arc<Mutex<Vec<usize>>>,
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

    fn key(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.block).addr(), self.offset)
    }

    fn class(&self) -> Class {
        (self.block.context.as_raw().addr(), self.block.peer_mapped)
    }

    /// Zeroed, since a buffer that outlives the capture can be read before the first replay.
    fn allocate(stream: &Stream, bytes: usize) -> Result<Self> {
        let side =
            Stream::create(stream.context(), StreamOptions::default(), stream.memory_resource().clone())?;
        let block = side.zeros::<u8>(bytes)?.region().allocation.clone();
        // Such a buffer has a tracker of its own, which knows nothing of this fill.
        side.sync()?;
        block.count_as(Account::GraphScratch);
        Ok(Self { block, offset: 0, bytes, shared: false })
    }
}

impl Move {
    pub(super) fn capture_copy(&self) -> Result<()> {
        ops::copy_regions(&self.stream, self.to.region(), self.from.region())
    }
}

impl Scratch for Temporaries {
    fn allocate(&mut self, stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
        self.collect();
        let class = (stream.context().as_raw().addr(), stream.memory_resource().follows_peer_access());
        let wanted = bytes.next_multiple_of(ALIGNMENT);
        let piece = self.free.take(class, wanted).map_or_else(|| Piece::allocate(stream, wanted), Ok)?;
        let buffer = Block::new(
            piece.region().address(),
            bytes,
            Place::Device,
            stream.context().clone(),
            Backing::None,
        );
        let buffer = Block { peer_mapped: piece.block.peer_mapped, ..buffer }.share();
        let (key, dropped) = (ptr::from_ref(&buffer.tracker).addr(), self.dropped.clone());
        buffer.tracker.set_closed(true);
        buffer.set_backing(Backing::Other(Box::new(move |_| {
            dropped.lock().push(key);
            Ok(())
        })));
        self.live.insert(key, Temporary { buffer: Arc::downgrade(&buffer), piece, stream: stream.clone() });
        Ok(buffer)
    }

    fn locate(&self, tracker: &Tracker) -> Option<(Arc<dyn Tracked>, usize)> {
        let piece = &self.live.get(&ptr::from_ref(tracker).addr())?.piece;
        Some((piece.block.clone(), piece.offset))
    }
}

impl Temporaries {
    pub(super) fn new(scratch: GraphScratch) -> Self {
        let mut free = FreeList::default();
        scratch.0.lock().iter().for_each(|piece| free.put(piece.clone()));
        Self { scratch, free, live: HashMap::new(), dropped: Arc::default() }
    }

    /// Takes back the ranges of dropped temporaries.
    fn collect(&mut self) {
        let dropped = std::mem::take(&mut *self.dropped.lock());
        dropped
            .iter()
            .filter_map(|key| self.live.remove(key))
            .for_each(|temporary| self.free.put(temporary.piece));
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
    pub(super) fn results(&self) -> impl Iterator<Item = Arc<dyn Tracked>> {
        self.live.values().filter_map(|temporary| Some(temporary.buffer.upgrade()? as Arc<dyn Tracked>))
    }

    /// Adds the ranges that no buffer has any more to the scratch memory.
    pub(super) fn share_unused(&mut self) {
        self.collect();
        let own = std::mem::take(&mut self.free).pieces.into_values().filter(|piece| !piece.shared);
        let own: Vec<Piece> = own.map(|piece| Piece { shared: true, ..piece }).collect();
        let mut pieces = self.scratch.0.lock();
        for piece in own {
            let device = piece.block.context.device();
            if !pieces.iter().rev().any(|other| other.block.context.device() == device) {
                WeakList::of(device).add(&self.scratch.0);
            }
            pieces.push(piece);
        }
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
