//! Copying among ranks. A *move* takes one source to some targets.
//!
//! A copy costs the host microseconds, so each rank writes all its small pieces to their near targets
//! with one kernel. Every other piece goes the way of [`broadcast`](crate::broadcast), with the team's outboxes as its slots.

use cuspan_core::interop::{PeerAccess, Scope};
use cuspan_core::{ErrorKind, Result, Stream};
use smallvec::SmallVec;

use super::operands::{Source, Target, Targets};
use super::{MOST_RANKS, RankSet, Team};
use crate::copy::engine::Span;
use crate::copy::{Via, fan, staged};
use crate::kernels;
use crate::link::Route;

/// Larger pieces go to the copy engine, which leaves the multiprocessors to other work.
const LARGEST_FOR_A_KERNEL: usize = 256 << 10;

/// The source and the targets are equally long, and do not overlap.
pub(super) struct Move<'a> {
    pub(super) source: Source<'a>,
    pub(super) targets: Targets<'a>,
}

impl<'a> Move<'a> {
    pub(super) fn to_one(target: Target<'a>, source: Source<'a>) -> Self {
        Self {
            source,
            targets: Targets::from_slice(&[target]),
        }
    }
}

/// The small pieces that one rank writes itself.
type Pieces<'a> = SmallVec<[(Target<'a>, Source<'a>); 8]>;

impl Team {
    /// No move writes what another reads or writes, and all the moves from one rank have at most 16 targets together, as one kernel takes.
    pub(super) fn run_moves(&self, mut moves: Vec<Move<'_>>) -> Result<()> {
        let mut pieces_by_rank: Vec<Pieces<'_>> = vec![Pieces::new(); self.size()];
        let mut has_large_far_piece = false;
        moves.retain(|it| it.source.len() > 0);
        for Move { source, targets } in &mut moves {
            let is_small = source.len() <= LARGEST_FOR_A_KERNEL;
            for target in std::mem::take(targets) {
                let is_near = self.is_near(source.rank, target.as_source())?;
                if is_small && is_near {
                    pieces_by_rank[source.rank].push((target, *source));
                } else {
                    targets.push(target);
                    has_large_far_piece |= !is_small && !is_near;
                }
            }
        }

        let mut workers = RankSet::default();
        for (rank, pieces) in pieces_by_rank.iter().enumerate() {
            if pieces.is_empty() {
                continue;
            }
            match self.write_pieces(rank, pieces) {
                // Another thread has disabled a link since.
                Err(error) if error.kind() == ErrorKind::PeerAccess => {
                    for &(target, source) in pieces {
                        moves.push(Move::to_one(target, source));
                    }
                }
                outcome => outcome?,
            }
            workers.insert(rank);
        }
        self.with_down_streams(has_large_far_piece, |downs| {
            for it in &moves {
                self.send(it, downs)?;
                for target in &it.targets {
                    workers.insert(target.rank());
                }
            }
            Ok(())
        })?;
        self.follow(workers)
    }

    fn write_pieces(&self, rank: usize, pieces: &Pieces<'_>) -> Result<()> {
        let stream = &self.streams[rank];
        let mut scope = Scope::new(stream);
        let mut spans: SmallVec<[Span; MOST_RANKS]> = SmallVec::new();
        for (target, source) in pieces {
            let owner = self.streams[target.rank()].device();
            scope.link(stream.device(), owner, PeerAccess::Copies);
            spans.push(Span {
                to: scope.write(target.for_writing()),
                from: scope.read(source.bytes),
                bytes: source.len(),
            });
        }
        // SAFETY: the scope has the spans and the links, and no span writes what another reads or writes.
        unsafe { kernels::copy_spans(scope, stream, &spans) }
    }

    fn send(&self, Move { source, targets }: &Move<'_>, downs: &[Stream]) -> Result<()> {
        let destinations = targets.iter().map(|target| {
            let stream = &self.streams[target.rank()];
            let via = match self.is_always_staged && target.rank() != source.rank {
                true => Route::Staged.on(stream),
                false => Via::from(stream),
            };
            (target.for_writing(), via)
        });
        fan::send(destinations, source.bytes, |far| {
            let outboxes = self.outboxes.lock(&self.streams, source.len())?;
            // Any cell would do. With that of a target's rank, the moves from one rank need not take turns.
            let cell = targets[0].rank();
            let slot = |round: usize| {
                let cells = outboxes.cells(round);
                cells.for_writing(source.rank, cell, cells.size())
            };
            staged::copy_through(
                far,
                source.bytes,
                &downs[source.rank],
                &mut [slot(0)?, slot(1)?],
            )
        })
    }
}
