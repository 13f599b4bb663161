//! The bytes that a kernel has touched in one allocation.

use std::ops::Range;

/// How many of the latest ranges an access may extend. A stencil works on several rows at once.
const RECENT: usize = 4;
const FIRST_TIDY: usize = 4096;

#[derive(Default)]
pub(super) struct Footprint {
    ranges: Vec<Range<usize>>,
    /// How many were left when they were last merged.
    tidy: usize,
}

impl Footprint {
    #[inline(always)]
    pub(super) fn add(&mut self, new: Range<usize>) {
        match self.ranges.last_mut() {
            Some(last) if last.start <= new.start && new.start <= last.end => {
                last.end = last.end.max(new.end);
            }
            _ => self.add_elsewhere(new),
        }
    }

    #[inline(never)]
    fn add_elsewhere(&mut self, new: Range<usize>) {
        let mut recent = self.ranges.iter_mut().rev().take(RECENT);
        if let Some(range) = recent.find(|range| range.start <= new.end && new.start <= range.end) {
            *range = range.start.min(new.start)..range.end.max(new.end);
            return;
        }
        self.ranges.push(new);
        if self.ranges.len() > FIRST_TIDY.max(2 * self.tidy) {
            self.merge();
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    fn merge(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        self.tidy = self.ranges.len();
    }

    /// Disjoint, and in order.
    pub(super) fn into_ranges(mut self) -> impl Iterator<Item = Range<usize>> {
        self.merge();
        self.ranges.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scattered_accesses_merge_into_exactly_the_bytes_touched() {
        let mut footprint = Footprint::default();
        let words = (0..100).flat_map(|thread| (0..100).map(move |turn| thread + 100 * turn));
        words
            .filter(|word| *word != 5000)
            .for_each(|word| footprint.add(4 * word..4 * word + 4));
        assert_eq!(
            footprint.into_ranges().collect::<Vec<_>>(),
            [0..20_000, 20_004..40_000]
        );
    }
}
