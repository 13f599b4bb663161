//! The pinned memory through which a team's data reaches far ranks.
//!
//! Each rank has an *outbox*, with a cell for each rank. In a reduction, cell `w` holds the rank's source for worker
//! `w`, and the rank's own cell holds its result as a worker. Rounds take turns with two such sets of
//! cells, so that one round's sources go down while the round before is reduced.

use cuspan_core::{PinnedBuffer, PinnedMemory, Result, Stream, View, ViewMut, internal, interop};
use parking_lot::{Mutex, MutexGuard};

/// Copying this much takes several times as long as queuing the copy.
const LARGEST_CELL: usize = 1 << 20;
const SMALLEST_CELL: usize = 16 << 10;
const SETS_OF_CELLS: usize = 2;
/// What all outboxes take together at most. Past eight ranks, this makes the cells smaller.
const MOST_BYTES: usize = 128 << 20;

/// The size that the cells of a team of `ranks` can grow to.
pub(super) fn largest_cell(ranks: usize) -> usize {
    let cells = SETS_OF_CELLS * ranks.next_power_of_two().pow(2);
    LARGEST_CELL.min(MOST_BYTES / cells)
}

#[derive(Default)]
pub(super) struct Outboxes {
    /// These stay locked for as long as a cell holds data that is still needed.
    eager: Mutex<Buffers>,
    /// Graphs need their own, since another thread may replay one in the middle of a call. They can share these,
    /// because a replay is ordered as one operation.
    captured: Mutex<Buffers>,
}

#[derive(Default)]
pub(super) struct Buffers {
    /// One for each rank, or none before the first need.
    all: Vec<PinnedBuffer<u8>>,
    cell_size: usize,
}

/// One round's cells in all outboxes.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    buffers: &'a Buffers,
    start: usize,
}

impl Outboxes {
    /// Their cells then hold `bytes`, or as much as any cell does.
    pub(super) fn lock(&self, streams: &[Stream], bytes: usize) -> Result<MutexGuard<'_, Buffers>> {
        let mut buffers = match interop::is_capturing() {
            true => self.captured.lock(),
            false => self.eager.lock(),
        };
        let cell_size = bytes
            .clamp(SMALLEST_CELL, largest_cell(streams.len()))
            .next_power_of_two();
        // Kernels are refused memory that was written after a failed NCCL collective.
        let is_spoiled = |outbox: &PinnedBuffer<u8>| internal::check_not_spoiled(outbox).is_err();
        if buffers.cell_size < cell_size || buffers.all.iter().any(is_spoiled) {
            let mut all: Vec<PinnedBuffer<u8>> = Vec::new();
            for stream in streams {
                let len = SETS_OF_CELLS * streams.len() * cell_size;
                all.push(interop::outside_capture(|| {
                    PinnedBuffer::zeros(stream.device(), len)
                })?);
            }
            for outbox in &all {
                internal::declare_relay(outbox);
            }
            *buffers = Buffers { all, cell_size };
        }
        Ok(buffers)
    }
}

impl Buffers {
    pub(super) fn cells(&self, round: usize) -> Cells<'_> {
        Cells {
            buffers: self,
            start: round % SETS_OF_CELLS * self.all.len() * self.cell_size,
        }
    }
}

impl<'a> Cells<'a> {
    /// How many bytes each holds.
    pub(super) fn size(self) -> usize {
        self.buffers.cell_size
    }

    /// The first `len` bytes of the cell for `worker` in the outbox of `rank`.
    pub(super) fn get(
        self,
        rank: usize,
        worker: usize,
        len: usize,
    ) -> Result<View<'a, u8, PinnedMemory>> {
        let start = self.start + worker * self.size();
        self.buffers.all[rank].slice(start..start + len)
    }

    pub(super) fn for_writing(
        self,
        rank: usize,
        worker: usize,
        len: usize,
    ) -> Result<ViewMut<'a, u8, PinnedMemory>> {
        // SAFETY: no guard is ever taken of an outbox, and no operation has one cell twice.
        Ok(unsafe { self.get(rank, worker, len)?.shared_mut() })
    }
}
