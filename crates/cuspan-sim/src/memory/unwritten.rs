//! The bytes of an allocation that nothing has written.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges of addresses that neither overlap nor touch: the end of each, by its start.
#[derive(Default)]
pub(crate) struct Unwritten(BTreeMap<usize, usize>);

impl Unwritten {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, mut bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        while let Some((&start, &end)) = self.0.range(..=bytes.end).next_back()
            && end >= bytes.start
        {
            self.0.remove(&start);
            bytes = start.min(bytes.start)..end.max(bytes.end);
        }
        self.0.insert(bytes.start, bytes.end);
    }

    pub(crate) fn remove(&mut self, written: &Range<usize>) {
        while let Some((&start, &end)) = self.0.range(..written.end).next_back()
            && end > written.start
            && !written.is_empty()
        {
            self.0.remove(&start);
            if start < written.start {
                self.0.insert(start, written.start);
            }
            if written.end < end {
                self.0.insert(written.end, end);
            }
        }
    }

    /// Its parts of `bytes`, in order.
    pub(crate) fn within(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let before = self.0.range(..=bytes.start).next_back();
        let first = before.map_or(bytes.start, |(start, _)| *start);
        self.0
            .range(first..bytes.end)
            .map(move |(start, end)| bytes.start.max(*start)..bytes.end.min(*end))
            .filter(|part| !part.is_empty())
    }

    /// The run of written bytes that `address` is in, which is empty if that byte is not written.
    pub(crate) fn written_around(&self, address: usize) -> Range<usize> {
        let before = self.0.range(..=address).next_back();
        let start = before.map_or(0, |(_, end)| *end);
        if start > address {
            return address..address;
        }
        let after = self.0.range(address..).next();
        start..after.map_or(usize::MAX, |(start, _)| *start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_joined_where_they_touch_and_cut_by_writes() {
        let mut unwritten = Unwritten::default();
        for range in [10..20, 30..40, 20..30, 50..60] {
            unwritten.add(range);
        }
        unwritten.remove(&(15..16));
        unwritten.remove(&(35..55));
        let parts: Vec<_> = unwritten.within(12..58).collect();
        assert_eq!(parts, [12..15, 16..35, 55..58]);
        assert_eq!(unwritten.written_around(40), 35..55);
        assert!(unwritten.written_around(16).is_empty());
    }
}
