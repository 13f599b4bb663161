//! The pending accesses to one resource, by byte range.
//!
//! The accesses are in three interval trees: the writes, the reads, and the accesses to sets of ranges.
//! An entry is dropped only when it is complete and [not spoiled](crate::exposure), or when a later
//! access that follows it stands in for it.
//!
//! Most accesses are complete before another stream or the host asks about them, so putting them into
//! a tree would be wasted work. They wait in the [`backlog`], and go into the trees only on need.

mod accesses;
mod backlog;
mod insert;
mod sets;

use std::cmp::Reverse;
use std::sync::Arc;

use accesses::{Accesses, Value};
use backlog::Backlog;
use insert::Author;
use sets::Sets;

use crate::Backend;
use crate::exposure::Exposure;
use crate::range::{Access, Range};
use crate::set::{Extent, RangeSet};
use crate::timeline::Stamp;
use crate::turn::Turn;

/// A resource keeps at least this many pending ranges exactly.
pub const EXACT_RANGES: usize = 65_536;
/// Past this it merges ranges, and may then ask for too many waits, never too few. The room in between is for ranges
/// that are complete, though the host has not yet seen that.
const MOST_RANGES: usize = 3 * EXACT_RANGES;
/// Past [`EXACT_RANGES`] it asks for an event whenever it has grown by this much, to find out what is complete.
const RANGES_PER_EVENT: usize = 1024;
const FIRST_SWEEP: usize = 16;
/// A list of ranges may be large. So with more sets pending than this, each new list asks for an event.
const MOST_SETS_WITHOUT_EVENTS: usize = 8;
/// No stream has this id.
const HOST: u64 = 0;

/// An access that may not be complete.
pub struct Pending<B: Backend> {
    /// The bytes.
    pub range: Range,
    /// Which of those, unless all.
    pub set: Option<Arc<RangeSet>>,
    /// What it does to them.
    pub access: Access,
    /// The operation.
    pub stamp: Stamp<B>,
}

/// Keeps the latest access of each stream, and puts the latest first. Waiting for that one may serve for the others.
pub(crate) fn keep_latest<B: Backend>(pending: &mut Vec<Pending<B>>) {
    pending.sort_unstable_by_key(|it| (it.stamp.timeline.id, Reverse(it.stamp.time)));
    pending.dedup_by_key(|it| it.stamp.timeline.id);
    pending.sort_by_key(|it| Reverse(it.stamp.time));
}

pub(crate) struct Record<B: Backend> {
    writes: Accesses<B>,
    reads: Accesses<B>,
    sets: Sets<B>,
    /// No entry of `writes` has a higher one.
    version: u64,
    sweep_at: usize,
    /// Most resources never have one.
    backlog: Option<Box<Backlog<B>>>,
}

impl<B: Backend> Default for Record<B> {
    #[inline]
    fn default() -> Self {
        let (writes, reads) = Default::default();
        Self {
            writes,
            reads,
            sets: Sets::NONE,
            version: 0,
            sweep_at: FIRST_SWEEP,
            backlog: None,
        }
    }
}

impl<B: Backend> Record<B> {
    #[inline]
    pub(crate) fn only_user(&mut self) -> Option<u64> {
        self.catch_up();
        let stream = if self.writes.tree.len() > 0 {
            self.writes.only
        } else {
            self.reads.only
        };
        let is_only = stream != 0 && self.reads.are_all_of(stream) && self.sets.are_all_of(stream);
        is_only.then_some(stream)
    }

    /// Whether an access by this stream can conflict with another stream's at all.
    #[inline(always)]
    pub(crate) fn may_conflict(&mut self, access: Access, stream: u64) -> bool {
        self.catch_up_for(access, stream);
        !(self.writes.are_all_of(stream)
            && (access == Access::Read || self.reads.are_all_of(stream))
            && self.sets.are_all_of(stream))
    }

    /// Adds to `found` the pending accesses that conflict with a new one, apart from those that `turn`'s stream follows.
    pub(crate) fn conflicts(
        &mut self,
        extent: Extent<'_>,
        access: Access,
        turn: Option<&Turn<'_, B>>,
        found: &mut Vec<Pending<B>>,
    ) {
        self.catch_up_for(access, turn.map_or(HOST, |turn| turn.timeline.id));
        let mut add = |access: Access, theirs: Extent<'_>, stamp: &Stamp<B>, time: u64| {
            if !turn.is_some_and(|turn| turn.follows(stamp))
                && let Some(range) = extent.first_common(theirs)
            {
                found.push(Pending {
                    range,
                    set: None,
                    access,
                    stamp: Stamp {
                        time,
                        ..stamp.clone()
                    },
                });
            }
        };
        self.sets.visit(extent.range, |it| {
            if [access, it.access].contains(&Access::Write) {
                add(it.access, it.extent(), &it.stamp, it.stamp.time);
            }
        });
        let Extent { range, set } = extent;
        let same_read = turn.and_then(|turn| self.reads.tree.get_mut(range, turn.timeline.id));
        let checked = same_read.map_or(0, |read| read.checked);
        let mut look_at = |accesses: &mut Accesses<B>, theirs: Access, version: u64| {
            let mut visit = |found: Range, Value { stamp, first, .. }: &Value<B>| {
                let is_whole = set.is_none() && range.contains(found);
                add(
                    theirs,
                    found.into(),
                    stamp,
                    if is_whole { stamp.time } else { *first },
                );
            };
            match set.is_some_and(|set| set.count() < accesses.tree.len()) {
                true => extent
                    .ranges()
                    .for_each(|part| accesses.visit(part, version, &mut visit)),
                false => accesses.visit(range, version, visit),
            }
        };
        look_at(&mut self.writes, Access::Write, checked);
        if access == Access::Write {
            look_at(&mut self.reads, Access::Read, 0);
        }
    }

    /// A failure that has spoiled the latest write of some of these bytes.
    pub(crate) fn spoiled_write(&mut self, extent: Extent<'_>) -> Option<Arc<Exposure>> {
        self.catch_up_for(Access::Read, HOST);
        let mut found: Option<Arc<Exposure>> = None;
        let mut look_at = |theirs: Extent<'_>, stamp: &Stamp<B>| {
            if found.is_none()
                && let Some(failure) = stamp.failure()
                && extent.first_common(theirs).is_some()
            {
                found = Some(failure);
            }
        };
        let writes = &self.writes.tree;
        writes.for_each(extent.range, 0, |range, _, write| {
            look_at(range.into(), &write.stamp)
        });
        self.sets.for_each(|set| {
            if set.access == Access::Write {
                look_at(set.extent(), &set.stamp);
            }
        });
        found
    }

    /// Every access that it has, complete or not: the writes in order, then the reads in order, then the sets.
    pub(crate) fn all(&mut self) -> Vec<Pending<B>> {
        self.catch_up();
        let mut all: Vec<Pending<B>> = Vec::new();
        for (accesses, access) in [(&self.writes, Access::Write), (&self.reads, Access::Read)] {
            accesses.tree.for_each(Range::ALL, 0, |range, _, value| {
                all.push(Pending {
                    range,
                    set: None,
                    access,
                    stamp: value.stamp.clone(),
                });
            });
        }
        self.sets.for_each(|it| {
            all.push(Pending {
                set: it.set.clone(),
                stamp: it.stamp.clone(),
                ..*it
            })
        });
        all
    }

    /// If `stream` has made this very access before, and need not wait for anything, gives that the new time, and
    /// returns the one that it had.
    #[inline(always)]
    pub(crate) fn repeat(
        &mut self,
        range: Range,
        access: Access,
        stream: u64,
        time: u64,
    ) -> Option<u64> {
        if self.has_backlog_for(access) {
            return None;
        }
        self.repeat_in_trees(range, access, stream, time)
    }

    #[inline(always)]
    fn repeat_in_trees(
        &mut self,
        range: Range,
        access: Access,
        stream: u64,
        time: u64,
    ) -> Option<u64> {
        if self.sets.may_conflict(range, access, stream) {
            return None;
        }
        let has_only_own_writes = self.writes.are_all_of(stream);
        let same = match access {
            Access::Read => {
                let same = self.reads.tree.get_mut(range, stream);
                same.filter(|same| has_only_own_writes || same.checked == self.version)
            }
            // No other stream has a read that would have to be told by a new version.
            Access::Write if has_only_own_writes && self.reads.are_all_of(stream) => {
                self.writes.tree.get_mut(range, stream)
            }
            Access::Write => None,
        };
        let same = same?;
        same.repeat_at(time);
        Some(same.before)
    }

    /// Takes back a repeat of the same turn. Nothing can have waited for it, since that takes an event.
    pub(crate) fn undo_repeat(&mut self, range: Range, access: Access, turn: &Turn<'_, B>) {
        let accesses = if access == Access::Read {
            &mut self.reads
        } else {
            &mut self.writes
        };
        if let Some(same) = accesses.tree.get_mut(range, turn.timeline.id)
            && same.stamp.time == turn.state.time
        {
            same.set_time(same.before);
        }
    }

    /// Adds accesses of the operation that has just been given its time, and says whether an event should follow it.
    /// `strongest` is a write if any of them is.
    ///
    /// `follows_all` says that the stream follows every access that conflicts. It may not where the operation has other
    /// streams too.
    #[inline(always)]
    pub(crate) fn add<'a>(
        &mut self,
        accesses: impl Iterator<Item = (Extent<'a>, Access)> + Clone,
        strongest: Access,
        turn: &Turn<'_, B>,
        follows_all: bool,
    ) -> bool {
        self.catch_up_for(strongest, turn.timeline.id);
        let author = Author {
            timeline: turn.timeline,
            time: turn.state.time,
            observed: turn.state.observed,
            turn: (!follows_all).then_some(turn),
        };
        let before = self.len_of_trees() + self.len_of_log();
        self.log_or_insert(accesses.clone(), &author);
        let after = self.len_of_trees() + self.len_of_log();
        let mut wants_event =
            after > EXACT_RANGES && after / RANGES_PER_EVENT > before / RANGES_PER_EVENT;
        if self.sets.len() + self.logged_sets() > 0 {
            for (extent, _) in accesses {
                wants_event |= extent.set.is_some_and(|set| set.is_new_list())
                    && self.has_many_sets(extent.range);
            }
        }
        wants_event
    }

    /// Whether many sets are left, after dropping the complete ones around `range`.
    #[inline(never)]
    fn has_many_sets(&mut self, range: Range) -> bool {
        self.sets.drop_complete(range);
        self.sets.len() + self.logged_sets() > MOST_SETS_WITHOUT_EVENTS
    }

    /// Takes over an access from another record, which replaces nothing here.
    pub(crate) fn adopt(
        &mut self,
        Pending {
            range,
            set,
            access,
            stamp,
        }: Pending<B>,
    ) {
        self.catch_up();
        // What was only kept alive must be waited for once its memory goes to another use.
        let (range, access) = if range.is_kept() {
            (range.memory(), Access::Write)
        } else {
            (range, access)
        };
        match access {
            _ if set.is_some() => self.sets.push(Pending {
                range,
                set,
                access,
                stamp,
            }),
            Access::Read => self.reads.put(range, 1, Value::new(stamp, 0)),
            Access::Write => self.put_write(range, Value::new(stamp, 0)),
        }
        self.sweep_if_due();
    }

    /// Makes the accesses that only keep memory alive count as writes of it.
    #[inline]
    pub(crate) fn order_kept(&mut self) {
        self.catch_up();
        if self.reads.tree.reaches_past(Range::ALL.kept().start) {
            self.move_kept();
        }
    }

    #[cold]
    fn move_kept(&mut self) {
        let mut kept: Vec<Pending<B>> = Vec::new();
        self.reads
            .tree
            .for_each_inside(Range::ALL.kept(), |range, _, read| {
                kept.push(Pending {
                    range,
                    set: None,
                    access: Access::Read,
                    stamp: read.stamp.clone(),
                });
            });
        self.reads.remove(
            kept.iter()
                .map(|it| (it.range, it.stamp.timeline.id))
                .collect(),
        );
        for pending in kept {
            self.adopt(pending);
        }
    }

    #[inline]
    fn len_of_trees(&self) -> usize {
        self.writes.tree.len() + self.reads.tree.len() + self.sets.len()
    }

    fn put_write(&mut self, range: Range, value: Value<B>) {
        self.version += 1;
        self.writes.put(range, self.version, value);
    }

    /// Sweeps whenever the record has doubled, which costs each access a constant share.
    fn sweep_if_due(&mut self) {
        if self.len_of_trees() >= self.sweep_at {
            self.version += u64::from(self.writes.tree.len() > MOST_RANGES);
            self.writes.sweep(self.version);
            self.reads.sweep(1);
            self.sets.drop_complete(Range::ALL);
            let len = self.len_of_trees();
            self.sweep_at = FIRST_SWEEP.max(len + len.min(EXACT_RANGES));
        }
        self.sweep_at = self.sweep_at.min(FIRST_SWEEP.max(4 * self.len_of_trees()));
    }
}
