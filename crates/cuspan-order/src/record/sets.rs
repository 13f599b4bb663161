//! A record's accesses to sets of ranges. Each is one entry, whatever its size, which is found by its hull.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::accesses::{Keys, Value};
use super::insert::Author;
use super::{Pending, Record};
use crate::Backend;
use crate::range::{Access, Range};
use crate::set::{Extent, RangeSet};
use crate::tree::{Entry, Tree};

/// Most resources never have one.
pub(super) struct Sets<B: Backend>(Option<Box<Entries<B>>>);

struct Entries<B: Backend> {
    /// The tags count up.
    tree: Tree<u64, Pending<B>>,
    latest_tag: u64,
    /// The id of the stream that all entries are of, or 0.
    only: u64,
}

impl<B: Backend> Pending<B> {
    pub(crate) fn extent(&self) -> Extent<'_> {
        Extent {
            range: self.range,
            set: self.set.as_ref(),
        }
    }
}

impl<B: Backend> Entries<B> {
    #[inline]
    fn are_all_of(&self, stream: u64) -> bool {
        self.only == stream || self.tree.len() == 0
    }

    #[inline(never)]
    fn may_conflict(&self, range: Range, access: Access, stream: u64) -> bool {
        let found = self.tree.search(range, 0, |_, _, it| {
            if it.stamp.timeline.id != stream && [access, it.access].contains(&Access::Write) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        found.is_some()
    }

    fn remove(&mut self, keys: Keys) {
        for (hull, tag) in keys {
            self.tree.remove(hull, tag);
        }
    }
}

impl<B: Backend> Sets<B> {
    pub(super) const NONE: Self = Self(None);

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |sets| sets.tree.len())
    }

    #[inline]
    pub(super) fn are_all_of(&self, stream: u64) -> bool {
        self.0.as_ref().is_none_or(|sets| sets.are_all_of(stream))
    }

    /// Whether another stream has one whose hull conflicts with this access.
    #[inline]
    pub(super) fn may_conflict(&self, range: Range, access: Access, stream: u64) -> bool {
        self.0.as_ref().is_some_and(|sets| {
            !sets.are_all_of(stream) && sets.may_conflict(range, access, stream)
        })
    }

    pub(super) fn for_each(&self, mut visit: impl FnMut(&Pending<B>)) {
        if let Some(sets) = &self.0 {
            sets.tree.for_each(Range::ALL, 0, |_, _, it| visit(it));
        }
    }

    /// Visits the sets whose hulls overlap `range`, and drops those that are complete.
    #[inline]
    pub(super) fn visit(&mut self, range: Range, mut visit: impl FnMut(&Pending<B>)) {
        let Some(sets) = &mut self.0 else { return };
        let mut complete = Keys::new();
        sets.tree.for_each(range, 0, |hull, tag, it| {
            if it.stamp.is_complete_and_intact() {
                complete.push((hull, tag));
            } else {
                visit(it);
            }
        });
        sets.remove(complete);
    }

    pub(super) fn drop_complete(&mut self, range: Range) {
        self.visit(range, |_| {});
    }

    /// Drops the sets that a write of `range` stands in for.
    #[inline]
    pub(super) fn remove_inside(&mut self, range: Range, writer: &Author<'_, B>) {
        let Some(sets) = &mut self.0 else { return };
        let mut replaced = Keys::new();
        sets.tree.for_each_inside(range, |hull, tag, it| {
            if writer.follows(&it.stamp) {
                replaced.push((hull, tag));
            }
        });
        sets.remove(replaced);
    }

    /// Drops the earlier accesses to the same set that a new one stands in for.
    fn remove_same(&mut self, hull: Range, set: &RangeSet, access: Access, author: &Author<'_, B>) {
        let Some(sets) = &mut self.0 else { return };
        let mut replaced = Keys::new();
        sets.tree.for_each_at(hull, |tag, it| {
            let stands_in = match access {
                Access::Write => author.follows(&it.stamp),
                Access::Read => {
                    it.access == Access::Read
                        && it.stamp.timeline.id == author.timeline.id
                        && it.stamp.time <= author.time
                }
            };
            if stands_in && it.set.as_ref().is_some_and(|theirs| theirs.is(set)) {
                replaced.push((hull, tag));
            }
        });
        sets.remove(replaced);
    }

    pub(super) fn push(&mut self, pending: Pending<B>) {
        let sets = self.0.get_or_insert_with(|| {
            Box::new(Entries {
                tree: Tree::default(),
                latest_tag: 0,
                only: 0,
            })
        });
        let stream = pending.stamp.timeline.id;
        sets.only = if sets.are_all_of(stream) { stream } else { 0 };
        sets.latest_tag += 1;
        sets.tree.insert(Entry {
            range: pending.range,
            tag: sets.latest_tag,
            version: 1,
            value: pending,
        });
    }
}

impl<B: Backend> Record<B> {
    pub(super) fn add_set(
        &mut self,
        hull: Range,
        set: &Arc<RangeSet>,
        access: Access,
        author: &Author<'_, B>,
    ) {
        let stands_in = |theirs: Range, _: u64, write: &Value<B>| {
            if theirs.contains(hull) && author.is_unobserved(&write.stamp) {
                ControlFlow::Break(theirs)
            } else {
                ControlFlow::Continue(())
            }
        };
        let first_byte = Range::new(hull.start, hull.start + 1);
        if let Some(covering) = self.writes.tree.search(first_byte, 0, stands_in)
            && let Some(write) = self.writes.tree.get_mut(covering, author.timeline.id)
        {
            write.stamp.time = author.time;
            return;
        }
        self.sets.remove_same(hull, set, access, author);
        self.sets.push(Pending {
            range: hull,
            set: Some(set.clone()),
            access,
            stamp: author.stamp(),
        });
    }
}
