//! Where a capture's temporaries came from.
//!
//! Which temporaries share memory decides a parallel graph's edges, and whether a result lies in
//! shared memory decides whether the graph ends with a copy. But a capture changes its scratch. So an
//! update starts from the pieces that the old capture started from, and grows as that one did. The same
//! code then gives the same graph.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::GraphScratch;
use super::pieces::{Class, Piece};
use crate::runtime::Allocation;

/// It keeps no memory alive.
pub(in crate::graph) struct Placement {
    scratch: u64,
    first_pieces: Vec<KnownPiece>,
    growth: Vec<Growth>,
}

struct KnownPiece {
    block: Weak<Allocation>,
    offset: usize,
    bytes: usize,
}

/// A block that was added because no piece was large enough.
struct Growth {
    class: Class,
    wanted: usize,
    piece: KnownPiece,
    /// Whether not all of it has gone to the scratch, because a result lies in it.
    is_private: bool,
    is_arena: bool,
}

/// What an update has yet to repeat.
pub(super) struct Replaying {
    growth: VecDeque<(Class, usize, Repeat)>,
    /// The scratch's pieces that it has not been given.
    unused: Vec<Piece>,
}

/// How to repeat a growth.
pub(super) enum Repeat {
    /// With the same memory, which the scratch has by now.
    Shared(Piece),
    /// With a new block of so many bytes.
    Private { bytes: usize, is_arena: bool },
}

impl KnownPiece {
    fn of(piece: &Piece) -> Self {
        Self {
            block: Arc::downgrade(&piece.block),
            offset: piece.offset,
            bytes: piece.bytes,
        }
    }

    /// Takes it out of the scratch's pieces, unless it has been trimmed.
    fn take_from(&self, pieces: &mut Vec<Piece>) -> Option<Piece> {
        let is_same = |piece: &Piece| {
            Arc::as_ptr(&piece.block) == self.block.as_ptr()
                && (piece.offset, piece.bytes) == (self.offset, self.bytes)
        };
        Some(pieces.swap_remove(pieces.iter().position(is_same)?))
    }
}

impl Placement {
    /// `growth` has each request that no piece could meet, and the block that it got.
    pub(super) fn new(
        scratch: &GraphScratch,
        first_pieces: &[Piece],
        growth: &[(usize, Piece)],
        is_private: impl Fn(&Piece) -> bool,
    ) -> Self {
        let describe = |(wanted, piece): &(usize, Piece)| Growth {
            class: piece.class(),
            wanted: *wanted,
            piece: KnownPiece::of(piece),
            is_private: is_private(piece),
            is_arena: piece.arena.is_some(),
        };
        Self {
            scratch: scratch.0.id,
            first_pieces: first_pieces.iter().map(KnownPiece::of).collect(),
            growth: growth.iter().map(describe).collect(),
        }
    }

    pub(super) fn is_in(&self, scratch: &GraphScratch) -> bool {
        self.scratch == scratch.0.id
    }

    /// Divides the scratch's pieces into those to start from and the rest.
    pub(super) fn replay(&self, mut pieces: Vec<Piece>) -> (Vec<Piece>, Replaying) {
        let known = self.first_pieces.iter();
        let first_pieces = known.filter_map(|it| it.take_from(&mut pieces)).collect();
        let mut growth = VecDeque::new();
        for Growth {
            class,
            wanted,
            piece,
            is_private,
            is_arena,
        } in &self.growth
        {
            let shared = if *is_private {
                None
            } else {
                piece.take_from(&mut pieces)
            };
            let private = Repeat::Private {
                bytes: piece.bytes,
                is_arena: *is_arena,
            };
            let repeat = shared.map_or(private, Repeat::Shared);
            growth.push_back((*class, *wanted, repeat));
        }
        let replaying = Replaying {
            growth,
            unused: pieces,
        };
        (first_pieces, replaying)
    }
}

impl Replaying {
    /// `None` if the old capture did not make this request next.
    pub(super) fn next(&mut self, class: Class, wanted: usize) -> Option<Repeat> {
        self.growth
            .front()
            .filter(|next| (next.0, next.1) == (class, wanted))?;
        self.growth.pop_front().map(|(.., repeat)| repeat)
    }

    pub(super) fn into_unused(mut self) -> Vec<Piece> {
        for (.., repeat) in self.growth {
            if let Repeat::Shared(piece) = repeat {
                self.unused.push(piece);
            }
        }
        self.unused
    }
}
