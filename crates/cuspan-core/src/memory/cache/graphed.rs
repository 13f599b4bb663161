//! The cache inside `graphed`, where the choice of a temporary's block shapes the graph.
//!
//! - A block that is dropped in the open part is held back until that part is submitted. Reusing it
//!   would make the new work wait for the old, although the two share no data.
//! - Of the other blocks, the one with the lowest address is taken. A step then gets the addresses
//!   that the step before it had, and its graph needs no patches.

use std::cmp::Reverse;
use std::collections::VecDeque;

use smallvec::SmallVec;

use super::{Blocks, Cached};

/// Past either of these, the blocks that were held back first are reused after all.
const MOST_BYTES_HELD_BACK: usize = 64 << 20;
const MOST_BLOCKS_HELD_BACK: usize = 96;

/// The blocks that were dropped in one part, oldest first.
#[derive(Default)]
pub(super) struct HeldBack {
    pub(super) blocks: VecDeque<Cached>,
    bytes: usize,
    /// The time up to which the stream's work had been submitted when they were dropped.
    pub(super) part: u64,
}

impl Blocks {
    /// Adds a block that is dropped in the open part, which is that of the other held blocks.
    pub(super) fn hold_back(&mut self, cached: Cached, part: u64) {
        self.bytes += cached.bytes;
        let held = &mut self.held_back;
        held.part = part;
        held.bytes += cached.bytes;
        held.blocks.push_back(cached);
        while (held.bytes > MOST_BYTES_HELD_BACK || held.blocks.len() > MOST_BLOCKS_HELD_BACK)
            && let Some(oldest) = held.blocks.pop_front()
        {
            held.bytes -= oldest.bytes;
            // The list is searched from its back, so any other block is taken first.
            self.list.push_front(oldest);
        }
    }

    /// Makes the held blocks available. All blocks of their sizes go to the back of the list, the lowest
    /// address last.
    #[inline(never)]
    pub(super) fn release_held_back(&mut self) {
        let mut sizes: SmallVec<[usize; MOST_BLOCKS_HELD_BACK]> = SmallVec::new();
        for cached in self.held_back.blocks.drain(..) {
            if !sizes.contains(&cached.bytes) {
                sizes.push(cached.bytes);
            }
            self.list.push_back(cached);
        }
        self.held_back.bytes = 0;
        self.substitute = None;

        let list = self.list.make_contiguous();
        let mut others: usize = 0;
        for at in 0..list.len() {
            if !sizes.contains(&list[at].bytes) {
                list.swap(others, at);
                others += 1;
            }
        }
        list[others..].sort_unstable_by_key(|cached| Reverse(cached.address));
    }
}
