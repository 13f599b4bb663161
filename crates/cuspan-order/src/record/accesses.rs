//! A record's reads, or its writes, of plain ranges.

use smallvec::SmallVec;

use super::MOST_RANGES;
use crate::Backend;
use crate::range::Range;
use crate::timeline::Stamp;
use crate::tree::{Entry, Tree};

/// What a tree knows of an access besides its range.
pub(super) struct Value<B: Backend> {
    pub(super) stamp: Stamp<B>,
    /// Where it stands for several operations with no event between them, the time of the first. Either time leads to
    /// the same event, but only this one shows that a wait for a part of the range comes late.
    pub(super) first: u64,
    /// For a read: its stream follows every write of its range up to this version. The same read then checks only the
    /// writes that have come since, however many ranges the resource has.
    pub(super) checked: u64,
    /// Its time before the latest [repeat](super::Record::repeat), unless it has been merged with another since.
    pub(super) before: u64,
}

impl<B: Backend> Value<B> {
    pub(super) fn new(stamp: Stamp<B>, checked: u64) -> Self {
        Self {
            first: stamp.time,
            before: stamp.time,
            stamp,
            checked,
        }
    }

    /// Makes it stand for the same access by the operation at `time` too.
    #[inline(always)]
    pub(super) fn repeat_at(&mut self, time: u64) {
        if time < self.stamp.time {
            // A read's claim may be recalled after a later repeat, which may yet be undone.
            self.before = self.before.max(time);
            return;
        }
        // An operation may name one range twice.
        if time > self.stamp.time {
            self.before = self.stamp.time;
            self.stamp.time = time;
        }
        self.first = time;
    }

    /// Makes it stand for one operation at `time`.
    #[inline]
    pub(super) fn set_time(&mut self, time: u64) {
        (self.stamp.time, self.first, self.before) = (time, time, time);
    }
}

/// An entry's range and the id of its stream.
type Key = (Range, u64);
pub(super) type Keys = SmallVec<[Key; 8]>;

/// The reads or the writes.
pub(super) struct Accesses<B: Backend> {
    pub(super) tree: Tree<u64, Value<B>>,
    /// The id of the stream that all entries are of, or 0.
    pub(super) only: u64,
}

impl<B: Backend> Default for Accesses<B> {
    #[inline]
    fn default() -> Self {
        Self {
            tree: Tree::default(),
            only: 0,
        }
    }
}

impl<B: Backend> Accesses<B> {
    #[inline]
    pub(super) fn are_all_of(&self, stream: u64) -> bool {
        self.only == stream || self.tree.len() == 0
    }

    /// Of two entries with one range and stream, the later stays.
    pub(super) fn put(&mut self, range: Range, version: u64, mut value: Value<B>) {
        let tag = value.stamp.timeline.id;
        let old = self.tree.remove(range, tag);
        let version = old.as_ref().map_or(version, |old| version.max(old.version));
        old.inspect(|old| value.set_time(old.value.stamp.time.max(value.stamp.time)));
        self.only = if self.are_all_of(tag) { tag } else { 0 };
        self.tree.insert(Entry {
            range,
            tag,
            version,
            value,
        });
    }

    /// Visits the entries that overlap `range` and are newer than `version`, and drops those that are complete.
    pub(super) fn visit(
        &mut self,
        range: Range,
        version: u64,
        mut visit: impl FnMut(Range, &Value<B>),
    ) {
        let mut complete = Keys::new();
        self.tree.for_each(range, version, |found, stream, value| {
            match value.stamp.is_complete_and_intact() {
                true => complete.push((found, stream)),
                false => visit(found, value),
            }
        });
        self.remove(complete);
    }

    pub(super) fn remove(&mut self, keys: Keys) {
        for (range, stream) in keys {
            self.tree.remove(range, stream);
        }
    }

    /// Drops what is complete. If too much is left, each stream's ranges are merged in pairs, at this version.
    pub(super) fn sweep(&mut self, version: u64) {
        let entries = std::mem::take(&mut self.tree).into_entries();
        let mut pending: Vec<Entry<u64, Value<B>>> = entries
            .filter(|it| !it.value.stamp.is_complete_and_intact())
            .collect();
        if pending.len() > MOST_RANGES {
            pending.sort_unstable_by_key(|it| (it.tag, it.range));
            let mut is_merged = false;
            pending.dedup_by(|next, first| {
                is_merged = !is_merged
                    && first.tag == next.tag
                    && first.range.is_kept() == next.range.is_kept();
                if is_merged {
                    (first.range, first.version, first.value.checked) =
                        (first.range.hull(next.range), version, 0);
                    first
                        .value
                        .set_time(first.value.stamp.time.max(next.value.stamp.time));
                }
                is_merged
            });
        }
        for entry in pending {
            self.put(entry.range, entry.version, entry.value);
        }
    }
}
