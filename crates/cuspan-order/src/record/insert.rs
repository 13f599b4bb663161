//! Putting an access into a record's trees, where it replaces or joins the entries that it can stand for.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::Record;
use super::accesses::{Keys, Value};
use crate::Backend;
use crate::range::{Access, Range};
use crate::set::Extent;
use crate::timeline::{Stamp, Timeline};
use crate::tree::Entry;
use crate::turn::Turn;

/// A new read looks at this many that it touches for one to join, since there may be one for each of many streams.
const JOIN_LOOKS: usize = 8;

/// The operation that makes an access. It may have been queued long ago.
pub(super) struct Author<'a, B: Backend> {
    pub(super) timeline: &'a Arc<Timeline<B>>,
    pub(super) time: u64,
    /// The time of the stream's latest event or sync before the operation.
    pub(super) observed: u64,
    /// The stream's turn, which says what the stream follows. `None` if it follows every access
    /// that conflicts, as the only stream of an operation does.
    pub(super) turn: Option<&'a Turn<'a, B>>,
}

impl<B: Backend> Author<'_, B> {
    pub(super) fn stamp(&self) -> Stamp<B> {
        Stamp {
            timeline: self.timeline.clone(),
            time: self.time,
        }
    }

    /// Whether the operation comes after an access that it conflicts with.
    pub(super) fn follows(&self, stamp: &Stamp<B>) -> bool {
        self.turn.is_none_or(|turn| turn.follows(stamp))
    }

    /// Whether `stamp` is of the same stream, with no event or sync between it and the operation.
    /// Any event that covers one then covers both.
    #[inline]
    pub(super) fn is_unobserved(&self, stamp: &Stamp<B>) -> bool {
        Arc::ptr_eq(&stamp.timeline, self.timeline)
            && (self.observed + 1..=self.time).contains(&stamp.time)
    }
}

impl<B: Backend> Record<B> {
    /// Returns whether the trees have gained an entry.
    #[inline(never)]
    pub(super) fn insert(
        &mut self,
        Extent { range, set }: Extent<'_>,
        access: Access,
        author: &Author<'_, B>,
    ) -> bool {
        let before = self.len_of_trees();
        if let Some(set) = set {
            self.add_set(range, set, access, author);
        } else if self
            .repeat_in_trees(range, access, author.timeline.id, author.time)
            .is_some()
        {
            return false;
        } else if access == Access::Write {
            self.add_write(range, author);
        } else {
            let checked = match author.turn {
                None => self.version,
                Some(_) => 0,
            };
            self.add_read(range, author, checked);
        }
        let has_gained = self.len_of_trees() > before;
        self.sweep_if_due();
        has_gained
    }

    fn add_read(&mut self, mut range: Range, author: &Author<'_, B>, checked: u64) {
        if let Some(same) = self.reads.tree.get_mut(range, author.timeline.id) {
            if same.stamp.time <= author.time {
                *same = Value::new(author.stamp(), checked);
            } else {
                same.repeat_at(author.time);
            }
            return;
        }
        let in_own_write = |theirs: Range, _: u64, write: &Value<B>| {
            let stands_in =
                theirs != range && theirs.contains(range) && author.is_unobserved(&write.stamp);
            if stands_in {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        if self
            .writes
            .tree
            .search(Range::new(range.start, range.start + 1), 0, in_own_write)
            .is_some()
        {
            return;
        }
        let (mut joinable, mut looks): (Keys, usize) = (Keys::new(), 0);
        self.reads
            .tree
            .search(range.widened(), 0, |theirs, stream, read| {
                joinable.extend(
                    author
                        .is_unobserved(&read.stamp)
                        .then_some((theirs, stream)),
                );
                looks += 1;
                if looks < JOIN_LOOKS {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        let (own, mut value) = (range, Value::new(author.stamp(), checked));
        for (theirs, stream) in joinable {
            if let Some(joined) = self.reads.tree.remove(theirs, stream)
                && !own.contains(theirs)
            {
                range = range.hull(theirs);
                value.first = value.first.min(joined.value.first);
                value.checked = value.checked.min(joined.value.checked);
            }
        }
        self.reads.put(range, 1, value);
    }

    fn add_write(&mut self, range: Range, author: &Author<'_, B>) {
        let mut replaced = Keys::new();
        self.reads
            .tree
            .for_each_inside(range, |theirs, stream, read| {
                replaced.extend(author.follows(&read.stamp).then_some((theirs, stream)));
            });
        self.reads.remove(replaced);
        self.sets.remove_inside(range, author);

        let (mut covering, mut changed): (Option<Range>, Keys) = (None, Keys::new());
        self.writes
            .visit(range.widened(), 0, |theirs, Value { stamp, .. }| {
                if author.is_unobserved(stamp) && theirs != range && theirs.contains(range) {
                    covering = Some(theirs);
                } else if author.is_unobserved(stamp)
                    || (theirs.overlaps(range) && author.follows(stamp))
                {
                    changed.push((theirs, stamp.timeline.id));
                }
            });
        let (mut joined, mut new) = (range, Value::new(author.stamp(), 0));
        for (theirs, stream) in changed {
            let Some(Entry { version, value, .. }) = self.writes.tree.remove(theirs, stream) else {
                continue;
            };
            if author.is_unobserved(&value.stamp) && covering.is_none() && !range.contains(theirs) {
                (joined, new.first) = (joined.hull(theirs), new.first.min(value.first));
                continue;
            }
            let before = Range::new(theirs.start, theirs.end.min(range.start));
            let after = Range::new(theirs.start.max(range.end), theirs.end);
            for rest in [before, after]
                .into_iter()
                .filter(|rest| rest.start < rest.end)
            {
                self.writes.put(
                    rest,
                    version,
                    Value {
                        stamp: value.stamp.clone(),
                        ..value
                    },
                );
            }
        }
        match covering.and_then(|covering| self.writes.tree.get_mut(covering, author.timeline.id)) {
            Some(covering) => covering.stamp.time = new.stamp.time,
            None => self.put_write(joined, new),
        }
    }
}
