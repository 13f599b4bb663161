//! Which sizes of block can serve for a buffer.
//!
//! Sizes that never repeat would never find a block of their own size. So a buffer may take a larger
//! block, and a block that is too small gives way to the one that replaces it. The cache then settles on
//! a few blocks in place of one for each size that it has seen: each serves the sizes down to an eighth of
//! its own.

use super::{Blocks, Cache, MOST_BYTES};

/// A block may be this many times as large as its buffer.
const MOST_OVERSIZE: usize = 8;
/// In `graphed`, sizes up to this are rounded up. The work on a larger buffer takes far longer than allocating it.
const LARGEST_ROUNDED: usize = 4 << 20;
/// The driver's pools round to this anyway.
const GRAIN: usize = 512;

/// The size of a buffer, and the sizes of the blocks that it may get.
#[derive(Clone, Copy)]
pub(in crate::memory) struct Fit {
    pub(in crate::memory) bytes: usize,
    least: usize,
    most: usize,
    is_graphed: bool,
}

impl Fit {
    #[inline]
    pub(super) fn allows(self, block: usize) -> bool {
        (self.least..=self.most).contains(&block)
    }
}

impl Cache {
    #[inline]
    pub(in crate::memory) fn fit(&self, bytes: usize, is_graphed: bool) -> Fit {
        let affordable = bytes.saturating_add(self.pool.room_for_padding());
        let mut least = bytes;
        // A part needs dozens of blocks at once, and they must serve for the next step's lengths too.
        if is_graphed && bytes <= LARGEST_ROUNDED {
            let step = GRAIN.max(bytes.next_power_of_two() / 8);
            least = affordable.min((bytes + step - 1) & !(step - 1));
        }
        Fit {
            bytes,
            least,
            most: affordable.min(least.max(GRAIN).saturating_mul(MOST_OVERSIZE)),
            is_graphed,
        }
    }

    /// For a buffer that has found no block: frees one that its new block can stand in for, and returns the
    /// size for the new block.
    pub(in crate::memory) fn make_way_for(&self, fit: Fit) -> usize {
        // In `graphed`, a free would cut the part short.
        if fit.is_graphed
            || fit.bytes > MOST_BYTES.min(self.pool.most_cached())
            || self.stream.is_captured()
        {
            return fit.least;
        }
        let outgrown = {
            let mut blocks = self.lock();
            let at = blocks.largest_own_within(fit.bytes / MOST_OVERSIZE..fit.bytes);
            at.and_then(|at| blocks.remove(at))
        };
        let Some(outgrown) = outgrown else {
            return fit.least;
        };
        // It is freed on this stream, so the pool can use it for the new block at once.
        self.evict(outgrown, false);
        // The size has risen, and is likely to rise further.
        (fit.bytes + fit.bytes / 8).min(fit.most).min(MOST_BYTES)
    }
}

impl Blocks {
    /// The place of the last block of this size that only the cache's stream has used.
    #[inline]
    fn newest_own(&self, bytes: usize) -> Option<usize> {
        self.list
            .iter()
            .rposition(|it| it.bytes == bytes && it.is_own)
    }

    /// The place of the smallest block that fits and that only the cache's stream has used, and the last of its size.
    #[inline]
    pub(super) fn best_fit(&mut self, fit: Fit) -> Option<usize> {
        let likeliest = match self.substitute {
            Some((missing, substitute)) if missing == fit.least && fit.allows(substitute) => {
                substitute
            }
            _ => fit.least,
        };
        if let Some(at) = self.newest_own(likeliest) {
            return Some(at);
        }
        let own_sizes = self.list.iter().filter(|it| it.is_own).map(|it| it.bytes);
        let smallest = own_sizes.filter(|size| fit.allows(*size)).min()?;
        self.substitute = Some((fit.least, smallest));
        self.newest_own(smallest)
    }

    fn largest_own_within(&self, sizes: std::ops::Range<usize>) -> Option<usize> {
        let own_sizes = self.list.iter().filter(|it| it.is_own).map(|it| it.bytes);
        self.newest_own(own_sizes.filter(|size| sizes.contains(size)).max()?)
    }
}
