//! Ranges of scratch memory, and the list of those that are free.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::blocks::Arena;
use crate::runtime::{Allocation, Region};

#[derive(Clone)]
pub(super) struct Piece {
    pub(super) block: Arc<Allocation>,
    /// What maps the block's memory, if the block is only address space.
    pub(super) arena: Option<Arc<Arena>>,
    pub(super) offset: usize,
    pub(super) bytes: usize,
    /// Whether graphs other than the one that is being captured may use it.
    pub(super) shared: bool,
}

impl Piece {
    pub(super) fn region(&self) -> Region<'_> {
        Region::whole(&self.block).part(self.offset, self.bytes)
    }

    pub(super) fn key(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.block).addr(), self.offset)
    }

    pub(super) fn class(&self) -> Class {
        (self.block.context.as_raw().addr(), self.block.peer_mapped)
    }

    /// How many of its bytes have memory.
    pub(super) fn mapped_bytes(&self) -> usize {
        let limit = self.block.tracker.limit();
        self.bytes.min(limit.saturating_sub(self.offset))
    }

    /// All of a new block. It is not initialised.
    pub(super) fn whole(block: Arc<Allocation>, arena: Option<Arc<Arena>>) -> Self {
        Self {
            offset: 0,
            bytes: block.bytes,
            block,
            arena,
            shared: false,
        }
    }
}

/// The ranges that no temporary has, found by size and by neighbour.
#[derive(Default)]
pub(super) struct FreeList {
    /// A number for each block, by its address. They count up in the order in which the blocks are met,
    /// so that the choice among equal pieces does not depend on the heap.
    numbers: FxHashMap<usize, usize>,
    /// By the number of their `block`, and their offset.
    pieces: BTreeMap<(usize, usize), Piece>,
    /// The same keys, after what a temporary needs of a piece.
    by_size: BTreeSet<(Class, usize, (usize, usize))>,
}

/// The address of a piece's context, and whether peer access maps it.
pub(super) type Class = (usize, bool);

impl FreeList {
    fn key_of(&mut self, piece: &Piece) -> (usize, usize) {
        let next = self.numbers.len();
        let (block, offset) = piece.key();
        (*self.numbers.entry(block).or_insert(next), offset)
    }

    fn insert(&mut self, piece: Piece) {
        let key = self.key_of(&piece);
        self.by_size.insert((piece.class(), piece.bytes, key));
        self.pieces.insert(key, piece);
    }

    fn remove(&mut self, key: (usize, usize)) -> Option<Piece> {
        self.pieces
            .remove(&key)
            .inspect(|piece| _ = self.by_size.remove(&(piece.class(), piece.bytes, key)))
    }

    /// Adds a piece, joined with its neighbours.
    pub(super) fn put(&mut self, mut piece: Piece) {
        let (block, offset) = self.key_of(&piece);
        let before = self.pieces.range((block, 0)..(block, offset)).next_back();
        let before = before
            .filter(|(_, it)| it.offset + it.bytes == offset)
            .map(|(key, _)| *key);
        for neighbour in before.into_iter().chain([(block, offset + piece.bytes)]) {
            if let Some(other) = self.remove(neighbour) {
                (piece.offset, piece.bytes) =
                    (piece.offset.min(other.offset), piece.bytes + other.bytes);
            }
        }
        self.insert(piece);
    }

    pub(super) fn into_pieces(self) -> impl Iterator<Item = Piece> {
        self.pieces.into_values()
    }

    /// Cuts `bytes` off the smallest piece that has as many.
    pub(super) fn take(&mut self, class: Class, bytes: usize) -> Option<Piece> {
        let (.., key) = *self
            .by_size
            .range((class, bytes, (0, 0))..)
            .next()
            .filter(|found| found.0 == class)?;
        let whole = self.remove(key)?;
        if whole.bytes > bytes {
            self.insert(Piece {
                offset: whole.offset + bytes,
                bytes: whole.bytes - bytes,
                ..whole.clone()
            });
        }
        Some(Piece { bytes, ..whole })
    }
}
