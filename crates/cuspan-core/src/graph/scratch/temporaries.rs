//! One capture's buffers, and where in the scratch memory they lie.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::GraphScratch;
use super::blocks::{Arena, SideStreams};
use super::pieces::{Class, FreeList, Piece};
use super::placement::{Placement, Repeat, Replaying};
use crate::driver;
use crate::error::Result;
use crate::ops;
use crate::runtime::capture::{GraphUse, Location, Scratch, key_of};
use crate::runtime::{Allocation, Backing, Block, Place, Stream, Tracker};

/// That of a pool's buffers, which a texture needs.
const ALIGNMENT: usize = 512;
/// The scratch memory doubles only while it stays below this many times what a capture has needed.
const MOST_GROWTH: usize = 4;
/// Wasting less than this is not worth an arena, which maps at least 2 MiB.
const SMALL: usize = 4 << 20;
/// The largest block that is allocated for several temporaries at once.
const LARGEST_SLAB: usize = 16 << 20;

struct Temporary {
    buffer: Weak<Allocation>,
    piece: Piece,
    stream: Stream,
    /// How many were allocated before it.
    number: usize,
    first_node: usize,
    is_moved: bool,
}

/// A buffer that has outlived its capture.
pub(in crate::graph) struct Output {
    /// What each replay does to it.
    pub(in crate::graph) written: GraphUse,
    pub(in crate::graph) location: Location,
    /// The nodes before this one may use its place for a temporary.
    pub(in crate::graph) first_node: usize,
    /// Whether the graph works on it elsewhere, and ends by copying it there.
    pub(in crate::graph) is_moved: bool,
}

/// What a capture knows of the memory of one class.
#[derive(Default)]
struct Tally {
    /// The bytes that temporaries have, or that are held back.
    taken: usize,
    /// The size of the scratch memory, with the blocks that the capture has added.
    size: usize,
    /// Whether earlier captures have left memory, and this one has added none yet.
    has_only_earlier: bool,
}

/// One capture's view of the scratch memory.
pub(in crate::graph) struct Temporaries {
    scratch: GraphScratch,
    free: FreeList,
    sides: SideStreams,
    /// By the address of the buffer's tracker.
    live: FxHashMap<usize, Temporary>,
    /// The keys of those that have been dropped since the last look, on whatever thread.
    dropped: Arc<Mutex<Vec<usize>>>,
    /// Ranges that are not reused yet, since that would chain work in a parallel graph. The oldest comes first.
    held_back: VecDeque<Piece>,
    /// How many bytes those have, and may have.
    held_bytes: usize,
    most_held: usize,
    tallies: FxHashMap<Class, Tally>,
    count: usize,
    /// Whether any dropped temporary's range has become free again.
    has_freed: bool,
    /// The scratch's pieces as the capture began, and what it has added to them for each request.
    first_pieces: Vec<Piece>,
    growth: Vec<(usize, Piece)>,
    /// While it asks for what the capture that it replaces has asked for.
    replaying: Option<Replaying>,
    /// The addresses of the blocks that are this graph's alone, even where no temporary is left in them.
    private_blocks: Vec<usize>,
    /// For each body that the capture is in: the count as it began, and the keys of earlier buffers that were dropped in it.
    bodies: Vec<(usize, Vec<usize>)>,
}

/// A buffer that has been given memory of its own, to which the graph must copy it.
pub(in crate::graph) struct Move {
    stream: Stream,
    from: Piece,
    to: Piece,
}

impl Move {
    pub(in crate::graph) fn capture_copy(&self) -> Result<()> {
        ops::copy_regions(&self.stream, self.to.region(), self.from.region())
    }
}

impl Scratch for Temporaries {
    fn allocate(&mut self, stream: &Stream, bytes: usize, nodes: usize) -> Result<Arc<Allocation>> {
        self.collect();
        let class = (
            stream.context().as_raw().addr(),
            stream.memory_resource().follows_peer_access(),
        );
        let wanted = bytes.next_multiple_of(ALIGNMENT);
        let piece = self
            .free
            .take(class, wanted)
            .map_or_else(|| self.grow(stream, class, wanted), Ok)?;
        if let Err(error) = piece.map() {
            self.free.put(piece);
            return Err(error);
        }
        self.note_taken(class, wanted);
        let buffer = Block::new(
            piece.region().address(),
            bytes,
            Place::Device,
            stream.context().clone(),
            Backing::None,
        );
        let buffer = Block {
            peer_mapped: piece.block.peer_mapped,
            has_own_grant: piece.block.has_own_grant,
            ..buffer
        }
        .share();
        let (key, dropped) = (key_of(&buffer.tracker), self.dropped.clone());
        buffer.tracker.set_closed(true);
        buffer.set_backing(Backing::Other(Box::new(move |_| {
            dropped.lock().push(key);
            Ok(())
        })));
        let (weak, stream) = (Arc::downgrade(&buffer), stream.clone());
        self.live.insert(
            key,
            Temporary {
                buffer: weak,
                piece,
                stream,
                number: self.count,
                first_node: if self.has_freed { nodes } else { 0 },
                is_moved: false,
            },
        );
        self.count += 1;
        Ok(buffer)
    }

    fn locate(&self, tracker: &Tracker) -> Option<Location> {
        let piece = &self.live.get(&key_of(tracker))?.piece;
        Some((piece.block.clone(), piece.offset))
    }

    fn id(&self) -> u64 {
        self.scratch.0.id
    }

    fn enter_body(&mut self) {
        self.collect();
        self.bodies.push((self.count, Vec::new()));
    }

    fn leave_body(&mut self) {
        let Some((first, dropped_in_body)) = self.bodies.pop() else {
            return;
        };
        self.dropped.lock().extend(dropped_in_body);
        let mut survivors: Vec<(usize, Arc<Allocation>)> = Vec::new();
        for temporary in self.live.values().filter(|it| it.number >= first) {
            survivors.extend(temporary.buffer.upgrade().map(|it| (temporary.number, it)));
        }
        // So that the same capture always gets the same memory.
        survivors.sort_by_key(|(number, _)| *number);
        for (_, buffer) in survivors {
            buffer.leave_body();
            buffer.set_backing(Backing::None);
            if let Some(temporary) = self.live.remove(&key_of(&buffer.tracker)) {
                self.hold_back(temporary.piece);
            }
        }
    }

    fn release_held_back(&mut self) {
        self.collect();
        self.hold_at_most(0);
    }
}

impl Temporaries {
    /// Up to `most_held` bytes of dropped temporaries are not reused.
    pub(in crate::graph) fn new(
        scratch: GraphScratch,
        most_held: usize,
        earlier: Option<&Placement>,
    ) -> Self {
        let all: Vec<Piece> = scratch.0.state.lock().pieces.clone();
        let mut tallies = FxHashMap::<Class, Tally>::default();
        for piece in &all {
            let tally = tallies.entry(piece.class()).or_default();
            tally.size += piece.mapped_bytes();
            tally.has_only_earlier = true;
        }
        let (first_pieces, replaying) = match earlier {
            Some(earlier) if earlier.is_in(&scratch) => {
                let (first_pieces, replaying) = earlier.replay(all);
                (first_pieces, Some(replaying))
            }
            _ => (all, None),
        };
        let mut free = FreeList::default();
        for piece in &first_pieces {
            free.put(piece.clone());
        }
        Self {
            scratch,
            free,
            sides: SideStreams::default(),
            live: FxHashMap::default(),
            dropped: Arc::default(),
            held_back: VecDeque::new(),
            held_bytes: 0,
            most_held,
            tallies,
            count: 0,
            has_freed: false,
            first_pieces,
            growth: Vec::new(),
            replaying,
            private_blocks: Vec::new(),
            bodies: Vec::new(),
        }
    }

    /// Finds a range of `bytes` for which the free list has no piece.
    fn grow(&mut self, stream: &Stream, class: Class, bytes: usize) -> Result<Piece> {
        let repeated = self.replaying.as_mut().and_then(|it| it.next(class, bytes));
        let whole = match repeated {
            Some(Repeat::Shared(piece)) => piece,
            Some(Repeat::Private { bytes, is_arena }) => {
                let piece = match is_arena {
                    true => Arena::of_size(stream, bytes)?,
                    false => self.sides.allocate(stream, bytes)?,
                };
                self.private_blocks.push(piece.key().0);
                piece
            }
            None => {
                if let Some(replaying) = self.replaying.take() {
                    // The capture differs from the one that it replaces, so it may as well use it all.
                    for piece in replaying.into_unused() {
                        self.first_pieces.push(piece.clone());
                        self.free.put(piece);
                    }
                    if let Some(piece) = self.free.take(class, bytes) {
                        return Ok(piece);
                    }
                }
                self.allocate_block(stream, class, bytes)?
            }
        };
        self.growth.push((bytes, whole.clone()));
        if whole.bytes > bytes {
            self.free.put(Piece {
                offset: whole.offset + bytes,
                bytes: whole.bytes - bytes,
                ..whole.clone()
            });
        }
        Ok(Piece { bytes, ..whole })
    }

    /// What an update needs to place its temporaries as this capture has.
    pub(in crate::graph) fn placement(&self) -> Placement {
        let results = self.blocks_with_results();
        let is_private = |piece: &Piece| {
            results.contains(&piece.key().0) || self.private_blocks.contains(&piece.key().0)
        };
        Placement::new(&self.scratch, &self.first_pieces, &self.growth, is_private)
    }

    /// Allocates a block of at least `bytes`. It has more where more of the same is likely to come: if the capture
    /// has taken many small blocks, if memory is going to waste, or if it has outgrown that of earlier captures.
    fn allocate_block(&mut self, stream: &Stream, class: Class, bytes: usize) -> Result<Piece> {
        let tally = self.tallies.entry(class).or_default();
        let known_peak = self.scratch.0.state.lock().peaks.get(&class).copied();
        let peak = known_peak
            .unwrap_or(0)
            .max(tally.taken.saturating_add(bytes));
        let size = tally.size;
        let has_outgrown_earlier = std::mem::take(&mut tally.has_only_earlier);
        let is_wasteful = size.saturating_add(bytes) > peak.saturating_add(SMALL);

        let mut roomy: Option<Piece> = None;
        if has_outgrown_earlier || is_wasteful {
            roomy = self.allocate_roomy_block(stream, bytes, size, peak);
        } else if stream.has_plain_pool() && size.min(LARGEST_SLAB) / 2 >= bytes {
            // On a busy GPU an allocation costs several times what capturing a launch does.
            let slab = size.min(LARGEST_SLAB) / bytes * bytes;
            roomy = driver::without_reclaiming(|| self.sides.allocate(stream, slab)).ok();
        }
        let piece = match roomy {
            Some(piece) if has_outgrown_earlier => {
                // Shared at once, so that no result of this capture stays in it and cuts it in two.
                self.scratch.add([piece.clone()]);
                Piece {
                    shared: true,
                    ..piece
                }
            }
            Some(piece) => piece,
            None => self.sides.allocate(stream, bytes)?,
        };
        self.tallies.entry(class).or_default().size += piece.mapped_bytes();
        Ok(piece)
    }

    /// A block of more than `bytes`, if there can be one: an arena, or else as much again as the scratch's `size`.
    fn allocate_roomy_block(
        &mut self,
        stream: &Stream,
        bytes: usize,
        size: usize,
        peak: usize,
    ) -> Option<Piece> {
        if size.saturating_add(bytes) > SMALL
            && peak <= stream.device().total_memory()
            && stream.has_plain_pool()
            && let Ok(arena) = Arena::for_need(stream, peak)
        {
            return Some(arena);
        }
        let allowed = peak
            .saturating_mul(MOST_GROWTH)
            .saturating_sub(size + ALIGNMENT);
        let generous = size.min(allowed);
        if generous <= bytes {
            return None;
        }
        driver::without_reclaiming(|| self.sides.allocate(stream, generous)).ok()
    }

    fn note_taken(&mut self, class: Class, bytes: usize) {
        let tally = self.tallies.entry(class).or_default();
        tally.taken += bytes;
        let peaks = &mut self.scratch.0.state.lock().peaks;
        let peak = peaks.entry(class).or_default();
        *peak = tally.taken.max(*peak);
    }

    /// Takes back the ranges of dropped temporaries.
    fn collect(&mut self) {
        let dropped = std::mem::take(&mut *self.dropped.lock());
        for key in dropped {
            match self.bodies.last_mut() {
                Some((first, kept)) if self.live.get(&key).is_some_and(|it| it.number < *first) => {
                    kept.push(key)
                }
                _ => self
                    .live
                    .remove(&key)
                    .into_iter()
                    .for_each(|temporary| self.hold_back(temporary.piece)),
            }
        }
    }

    fn hold_back(&mut self, piece: Piece) {
        self.held_bytes += piece.bytes;
        if piece.bytes > self.most_held {
            self.held_back.push_front(piece)
        } else {
            self.held_back.push_back(piece)
        }
        self.hold_at_most(self.most_held);
    }

    fn hold_at_most(&mut self, bytes: usize) {
        while self.held_bytes > bytes
            && let Some(oldest) = self.held_back.pop_front()
        {
            self.held_bytes -= oldest.bytes;
            self.tallies
                .entry(oldest.class())
                .and_modify(|tally| tally.taken -= oldest.bytes);
            self.free.put(oldest);
            self.has_freed = true;
        }
    }

    /// Gives memory of their own to the buffers that outlive the capture in memory that other graphs use.
    pub(in crate::graph) fn move_out_of_shared(&mut self) -> Result<Vec<Move>> {
        self.collect();
        let mut moves: Vec<Move> = Vec::new();
        let mut moving: Vec<&mut Temporary> = self
            .live
            .values_mut()
            .filter(|it| it.piece.shared)
            .collect();
        // So that the same capture always gets the same graph.
        moving.sort_by_key(|temporary| temporary.number);
        for temporary in moving {
            let to = self
                .sides
                .allocate(&temporary.stream, temporary.piece.bytes)?;
            let from = std::mem::replace(&mut temporary.piece, to.clone());
            temporary.is_moved = true;
            moves.push(Move {
                stream: temporary.stream.clone(),
                from,
                to,
            });
        }
        Ok(moves)
    }

    /// Queues the zeroing of the buffers that outlive the capture.
    pub(in crate::graph) fn zero_results(&mut self) -> Result<()> {
        for temporary in self.live.values() {
            if let Some(result) = temporary.buffer.upgrade() {
                self.sides
                    .zero(&temporary.stream, &temporary.piece, &result)?;
            }
        }
        Ok(())
    }

    /// The buffers that outlive the capture, by the keys of their trackers.
    pub(in crate::graph) fn outputs(&self) -> HashMap<usize, Output> {
        let output = |Temporary {
                          buffer,
                          piece,
                          first_node,
                          is_moved,
                          ..
                      }: &Temporary| {
            let location: Location = (piece.block.clone(), piece.offset);
            Some(Output {
                written: GraphUse::write_all(buffer.upgrade()?),
                location,
                first_node: *first_node,
                is_moved: *is_moved,
            })
        };
        self.live
            .iter()
            .filter_map(|(key, temporary)| Some((*key, output(temporary)?)))
            .collect()
    }

    /// Adds the ranges that no buffer has any more to the scratch memory.
    pub(in crate::graph) fn share_unused(&mut self) {
        self.collect();
        self.held_bytes = 0;
        self.first_pieces.clear();
        self.growth.clear();
        self.replaying = None;
        for piece in self.held_back.drain(..) {
            self.free.put(piece);
        }
        let with_results = self.blocks_with_results();
        for mut piece in std::mem::take(&mut self.free).into_pieces() {
            let block = piece.key().0;
            // A result would keep all that later captures map in its arena.
            if with_results.contains(&block) {
                piece.bytes = piece.mapped_bytes();
            }
            if piece.bytes > 0 && !piece.shared && !self.private_blocks.contains(&block) {
                self.scratch.add([piece]);
            }
        }
    }

    /// Their addresses.
    fn blocks_with_results(&self) -> BTreeSet<usize> {
        self.live.values().map(|it| it.piece.key().0).collect()
    }

    /// Lets the buffers that outlive the capture keep their ranges.
    pub(in crate::graph) fn settle(&mut self) {
        self.share_unused();
        for (_, Temporary { buffer, piece, .. }) in self.live.drain() {
            if let Some(buffer) = buffer.upgrade().filter(|_| !piece.shared) {
                buffer.settle(
                    piece.region().address(),
                    Backing::part_of(piece.block, piece.offset),
                );
            }
        }
    }
}
