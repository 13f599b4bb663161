//! Getting the blocks that scratch memory is made of.
//!
//! A graph keeps its addresses, so a block that has become too small can be neither freed nor moved. With
//! temporaries of rising size, each would need a block of its own. An [`Arena`] avoids that: it is a
//! block of address space, whose memory is mapped only as far as temporaries reach.

use std::sync::Arc;

use parking_lot::Mutex;

use super::pieces::Piece;
use crate::driver::{self, Doing, Word};
use crate::error::{Bytes, Result};
use crate::memory::with_reclaiming;
use crate::runtime::usage::Account;
use crate::runtime::{Access, Allocation, Operation, Region, Reservation, Stream, StreamOptions};

/// An arena has address space for this many times what its capture has needed so far. Reserving all of the GPU's
/// size for each graph would exhaust the process's address space after about a thousand graphs.
const HEADROOM: usize = 256;

/// Address space whose front is mapped. Its block's limit says how far.
pub(super) struct Arena {
    reservation: Arc<Reservation>,
    /// Captures that share a scratch may be on several threads, and the limit must never fall.
    raising_limit: Mutex<()>,
}

impl Arena {
    /// All of a new one, for captures that need about `needed` bytes.
    pub(super) fn for_need(stream: &Stream, needed: usize) -> Result<Piece> {
        let total = stream.device().total_memory();
        let bytes = needed
            .saturating_mul(HEADROOM)
            .min(total.next_power_of_two());
        Self::of_size(stream, bytes)
    }

    /// All of a new one.
    pub(super) fn of_size(stream: &Stream, bytes: usize) -> Result<Piece> {
        let reservation = Reservation::reserve(stream.device(), bytes, Account::GraphScratch)?;
        let block = reservation.as_block(bytes, stream.context().clone());
        let arena = Self {
            reservation,
            raising_limit: Mutex::new(()),
        };
        Ok(Piece::whole(block.share(), Some(Arc::new(arena))))
    }
}

impl Piece {
    /// Gives all of it memory, if it lies in an arena.
    pub(super) fn map(&self) -> Result<()> {
        let missing = self.bytes - self.mapped_bytes();
        let Some(arena) = self.arena.as_ref().filter(|_| missing > 0) else {
            return Ok(());
        };
        let device = arena.reservation.device();
        let action = || format!("allocate {} in a capture on {device}", Bytes(self.bytes));
        let map = || arena.reservation.map_up_to(self.offset + self.bytes);
        with_reclaiming(device, missing, action, map)?;
        let _raising = arena.raising_limit.lock();
        self.block.tracker.set_limit(arena.reservation.mapped());
        Ok(())
    }
}

/// Streams outside the capture, one for each context and resource of the captured ones. Nothing waits for them
/// but the first replay.
#[derive(Default)]
pub(super) struct SideStreams(Vec<Stream>);

impl SideStreams {
    fn beside(&mut self, stream: &Stream) -> Result<&Stream> {
        let is_like = |side: &Stream| {
            side.context() == stream.context()
                && Arc::ptr_eq(side.memory_resource(), stream.memory_resource())
        };
        if let Some(at) = self.0.iter().position(is_like) {
            return Ok(&self.0[at]);
        }
        let resource = stream.memory_resource().clone();
        let side = Stream::create(stream.context(), StreamOptions::default(), resource)?;
        self.0.push(side);
        Ok(&self.0[self.0.len() - 1])
    }

    /// All of a new block from the stream's resource.
    pub(super) fn allocate(&mut self, stream: &Stream, bytes: usize) -> Result<Piece> {
        let block = self.beside(stream)?.allocate(bytes)?;
        block.count_as(Account::GraphScratch);
        Ok(Piece::whole(block, None))
    }

    /// Zeroes a buffer that has outlived its capture in `piece`. A kernel that has it for writing can read
    /// it before the first replay, and must not find another buffer's old contents.
    pub(super) fn zero(
        &mut self,
        stream: &Stream,
        piece: &Piece,
        result: &Arc<Allocation>,
    ) -> Result<()> {
        driver::outside_capture(|| {
            let side = self.beside(stream)?;
            let memory = piece.region();
            // The result has a tracker of its own, which is still closed.
            let uses = [
                memory.access(Access::Write),
                Region::whole(result)
                    .access(Access::Write)
                    .ignoring_limit(true),
            ];
            Operation::new(side, &uses).submit(|| {
                // SAFETY: this operation has the piece for writing.
                unsafe {
                    side.raw()
                        .fill(memory.address(), memory.bytes, Word::One(0))
                }
                .doing(|| format!("zero a graph's result on {}", side.device()))
            })
        })
    }
}
