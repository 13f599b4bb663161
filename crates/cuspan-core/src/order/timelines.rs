//! What is known about each stream.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::{Arc, Weak};

use super::clock::{Clock, Slot, Stamp};
use super::flight::Flight;
use super::marks::Mark;
use crate::driver::Owned;
use crate::stream::Queue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Life {
    /// The slot is free.
    #[default]
    Vacant,
    Open,
    /// The stand-in for a stream while it is captured. Its marks are edges of the graph, and never complete.
    Shadow,
    /// The stream is gone, and its last mark covers its work.
    Closed,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub(super) life: Life,
    pub(super) queue: Weak<Owned<Queue>>,
    /// The address of the stream's context.
    pub(super) context: usize,
    /// Others queue work on it that we cannot see.
    pub(super) foreign: bool,
    /// The time of its latest operation.
    pub(super) last: u64,
    /// Its work up to this time is known to be complete. This survives the reuse of the slot.
    pub(super) done: u64,
    /// The time of its latest work that may wait for the host or for another process.
    pub(super) blocker: u64,
    /// The work of other streams that its next operation comes after.
    pub(super) follows: Clock,
    /// Recorded events, oldest first.
    pub(super) marks: VecDeque<Arc<Mark>>,
    /// The driver calls on it that are under way. A capture starts only once there are none.
    pub(super) busy: u32,
    /// The captures that keep other work off it.
    pub(super) holds: u32,
}

impl Timeline {
    /// Whether it has pending work that no mark covers.
    pub(super) fn is_unmarked(&self) -> bool {
        self.last > self.marks.back().map_or(self.done, |mark| mark.time)
    }
}

pub(super) struct Timelines {
    all: Vec<Timeline>,
    flights: Vec<&'static Flight>,
    vacant: Vec<Slot>,
    pub(super) now: u64,
    /// Marks to drop once the lock is released.
    pub(super) spent: Vec<Arc<Mark>>,
}

impl Timelines {
    pub(super) const fn new() -> Self {
        Self { all: Vec::new(), flights: Vec::new(), vacant: Vec::new(), now: 0, spent: Vec::new() }
    }

    pub(super) fn insert(&mut self, timeline: Timeline) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(Timeline::default());
            self.flights.push(Box::leak(Box::default()));
            Slot(self.all.len() as u32 - 1)
        });
        self[slot] = Timeline { done: self.now, busy: self[slot].busy, ..timeline };
        slot
    }

    #[inline]
    pub(super) fn flight(&self, slot: Slot) -> &'static Flight {
        self.flights[slot.0 as usize]
    }

    pub(super) fn is_full(&self) -> bool {
        self.vacant.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Timeline)> {
        (0..).map(Slot).zip(&self.all).filter(|(_, timeline)| timeline.life != Life::Vacant)
    }

    #[inline]
    pub(super) fn is_done(&self, stamp: Stamp) -> bool {
        stamp.time <= self[stamp.slot].done
    }

    /// Whether work that is queued on `slot` now comes after `stamp`.
    #[inline]
    pub(super) fn follows(&self, slot: Slot, stamp: Stamp) -> bool {
        stamp.slot == slot || self.is_done(stamp) || self[slot].follows.covers(stamp)
    }

    /// What an event that is recorded on `slot` now will cover.
    pub(super) fn snapshot(&self, slot: Slot) -> Clock {
        let mut clock = self[slot].follows.clone();
        clock.add(Stamp { slot, time: self.now });
        clock
    }

    /// Notes that `slot` has waited for `clock`.
    pub(super) fn join(&mut self, slot: Slot, clock: &Clock) {
        let mut follows = std::mem::take(&mut self[slot].follows);
        clock.0.iter().for_each(|stamp| follows.add(*stamp));
        follows.0.retain(|stamp| !self.is_done(*stamp));
        self[slot].follows = follows;
    }

    /// Whether some of this work may wait for something that we cannot see.
    pub(super) fn may_block(&self, clock: &Clock) -> bool {
        let blocks = |timeline: &Timeline| timeline.foreign || timeline.blocker > timeline.done;
        clock.0.iter().any(|stamp| !self.is_done(*stamp) && blocks(&self[stamp.slot]))
    }

    /// Notes that the host has seen this work complete.
    pub(super) fn complete(&mut self, stamp: Stamp) {
        let timeline = &mut self.all[stamp.slot.0 as usize];
        timeline.done = timeline.done.max(stamp.time);
        let closed = timeline.life == Life::Closed && timeline.last <= timeline.done;
        let spent = timeline.marks.partition_point(|mark| closed || mark.time <= timeline.done);
        self.spent.extend(timeline.marks.drain(..spent));
        if closed {
            *timeline = Timeline { done: self.now, busy: timeline.busy, ..Timeline::default() };
            self.vacant.push(stamp.slot);
        }
    }
}

impl Index<Slot> for Timelines {
    type Output = Timeline;

    #[inline]
    fn index(&self, slot: Slot) -> &Timeline {
        &self.all[slot.0 as usize]
    }
}

impl IndexMut<Slot> for Timelines {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Timeline {
        &mut self.all[slot.0 as usize]
    }
}
