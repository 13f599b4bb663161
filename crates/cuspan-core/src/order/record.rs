//! The pending accesses to one resource, by byte range.

use smallvec::SmallVec;

use super::clock::{Slot, Stamp};

/// As many entries as fit without the heap. A record that knows one stream only never has more.
const INLINE: usize = 8;
/// The most entries that one stream has in a record that several share.
const PER_STREAM: usize = 16;

/// A range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) const ALL: Self = Self { start: 0, end: usize::MAX };

    #[inline]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    #[inline]
    fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub(crate) fn shifted(self, by: usize) -> Self {
        Self { start: self.start.saturating_add(by), end: self.end.saturating_add(by) }
    }

    fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    fn len(self) -> usize {
        self.end - self.start
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) span: Span,
    pub(super) write: bool,
    slot: Slot,
    time: u64,
}

impl Entry {
    #[inline]
    pub(super) fn new(span: Span, write: bool, stamp: Stamp) -> Self {
        Self { span, write, slot: stamp.slot, time: stamp.time }
    }

    #[inline]
    pub(super) fn stamp(&self) -> Stamp {
        Stamp { slot: self.slot, time: self.time }
    }

    #[inline]
    fn is_repeated_by(&self, new: &Self) -> bool {
        self.slot == new.slot && self.write == new.write && self.span == new.span
    }

    /// The bytes that a merge would wrongly tie to the later of two entries. Neighbours merge for free, as the
    /// pieces of one sweep. A write of the whole does not take the time of a later write of a part, which would
    /// make the users of all other parts wait for that one.
    fn cost_of_merging(&self, other: &Self) -> usize {
        let (earlier, later) =
            if self.time < other.time { (self.span, other.span) } else { (other.span, self.span) };
        earlier.hull(later).len() - later.len() - if earlier.overlaps(later) { 0 } else { earlier.len() }
    }
}

/// It is bounded: when full it merges ranges, and may then ask for too many waits, never too few.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) entries: SmallVec<[Entry; INLINE]>,
    /// The stream that all entries are of, if there is one.
    only: Option<Slot>,
}

impl Record {
    /// The accesses that a new one must follow.
    #[inline]
    pub(super) fn conflicts(&self, span: Span, write: bool) -> impl Iterator<Item = Stamp> {
        self.entries
            .iter()
            .filter(move |entry| (write || entry.write) && entry.span.overlaps(span))
            .map(Entry::stamp)
    }

    /// Whether its accesses, if it has any, are all on `slot`.
    #[inline]
    pub(super) fn knows_only(&self, slot: Slot) -> bool {
        self.only == Some(slot) || self.entries.is_empty()
    }

    /// If the access repeats the one that was added last, gives that the new time.
    #[inline]
    pub(super) fn renew(&mut self, new: Entry) -> bool {
        self.entries
            .last_mut()
            .filter(|old| old.is_repeated_by(&new))
            .map(|old| old.time = old.time.max(new.time))
            .is_some()
    }

    /// Adds an access. The same one as before only takes the new time.
    #[inline]
    pub(super) fn add(&mut self, new: Entry, done: impl Fn(Stamp) -> bool, follows: impl Fn(Stamp) -> bool) {
        if self.entries.is_empty() {
            self.only = Some(new.slot);
            return self.entries.push(new);
        }
        match self.entries.iter_mut().rfind(|old| old.is_repeated_by(&new)) {
            Some(old) => old.time = old.time.max(new.time),
            None => self.insert(new, done, follows),
        }
    }

    /// Adds an access, and drops those that are `done` or that it stands in for, because it `follows` them.
    #[inline(never)]
    fn insert(&mut self, new: Entry, done: impl Fn(Stamp) -> bool, follows: impl Fn(Stamp) -> bool) {
        let replaces =
            |old: &Entry| (new.write || !old.write) && new.span.contains(old.span) && follows(old.stamp());
        let mut index: usize = 0;
        while let Some(old) = self.entries.get(index) {
            if replaces(old) || done(old.stamp()) {
                self.entries.swap_remove(index);
            } else {
                index += 1;
            }
        }
        if self.entries.len() >= INLINE {
            self.make_room(new.slot);
        }
        self.only = self.entries.iter().all(|old| old.slot == new.slot).then_some(new.slot);
        self.entries.push(new);
    }

    /// Merges two entries of a stream that has its fill: the cheapest pair, and of those the oldest.
    #[cold]
    fn make_room(&mut self, slot: Slot) {
        let entries = &mut self.entries;
        let own: SmallVec<[usize; PER_STREAM]> =
            (0..entries.len()).filter(|&at| entries[at].slot == slot).collect();
        if own.len() < PER_STREAM && (own.len() < entries.len() || entries.spilled()) {
            return;
        }
        let pairs = own.iter().enumerate().flat_map(|(nth, &a)| own[nth + 1..].iter().map(move |&b| (a, b)));
        let cheapest = pairs.filter(|&(a, b)| entries[a].write == entries[b].write).min_by_key(|&(a, b)| {
            (entries[a].cost_of_merging(&entries[b]), entries[a].time.max(entries[b].time))
        });
        if let Some((a, b)) = cheapest {
            let gone = entries.swap_remove(b);
            let kept = &mut entries[a];
            kept.span = kept.span.hull(gone.span);
            kept.time = kept.time.max(gone.time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(record: &mut Record, slot: u32, time: u64, start: usize, end: usize, write: bool) {
        let entry = Entry::new(Span { start, end }, write, Stamp { slot: Slot(slot), time });
        record.add(entry, |_| false, |old| old.slot == Slot(slot));
    }

    fn waits(record: &Record, start: usize, end: usize, write: bool) -> Vec<u64> {
        let mut times: Vec<u64> =
            record.conflicts(Span { start, end }, write).map(|stamp| stamp.time).collect();
        times.sort_unstable();
        times
    }

    #[test]
    fn only_overlapping_accesses_with_a_write_conflict() {
        let mut record = Record::default();
        add(&mut record, 0, 1, 0, 10, true);
        add(&mut record, 1, 2, 10, 20, false);
        assert_eq!(waits(&record, 0, 20, false), [1]);
        assert_eq!(waits(&record, 0, 20, true), [1, 2]);
        assert_eq!(waits(&record, 20, 30, true), []);
    }

    #[test]
    fn a_later_read_does_not_hide_a_write() {
        let mut record = Record::default();
        add(&mut record, 0, 1, 0, 10, true);
        add(&mut record, 0, 2, 0, 10, false);
        add(&mut record, 0, 3, 0, 10, false);
        assert_eq!((waits(&record, 0, 10, false), waits(&record, 0, 10, true)), (vec![1], vec![1, 3]));
    }

    #[test]
    fn writes_to_one_part_do_not_renew_an_earlier_write_of_the_whole() {
        let mut record = Record::default();
        add(&mut record, 0, 1, 0, 1000, true);
        (0..100).for_each(|n| add(&mut record, 0, n as u64 + 2, n, n + 1, true));
        assert_eq!(waits(&record, 500, 1000, true), [1]);
    }

    #[test]
    fn one_stream_never_needs_the_heap() {
        let mut record = Record::default();
        (0..1000).for_each(|n| add(&mut record, 0, n as u64 + 1, n * 8, n * 8 + 4, n % 3 == 0));
        assert!(!record.entries.spilled());
    }

    #[test]
    fn a_full_record_still_covers_every_access() {
        let mut record = Record::default();
        let access = |n: usize| (n as u32 % 3, n as u64 + 1, n * 7919 % 5000, n.is_multiple_of(2));
        for (slot, time, start, write) in (0..2000).map(access) {
            add(&mut record, slot, time, start, start + 3, write);
        }
        assert!(record.entries.len() <= 3 * PER_STREAM);
        for (slot, time, start, write) in (0..2000).map(access) {
            let mut found = record.conflicts(Span { start, end: start + 1 }, !write);
            assert!(found.any(|stamp| stamp.slot == Slot(slot) && stamp.time >= time));
        }
    }
}
