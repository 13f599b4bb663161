//! Sparse vector clocks.
//!
//! Every operation of the process takes the next number of one sequence. What the host has waited for is
//! noted in the lanes themselves and drops out of every clock, so clocks hold only unsynchronised work.

use std::backtrace::Backtrace;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use crate::finding::Thread;

/// A line of operations that happen in order: a stream, a branch of a graph, or the host.
pub(crate) struct Lane {
    pub(crate) id: u64,
    name: RefCell<String>,
    /// The thread that created its stream. The host and a legacy stream, which all threads share, have none.
    pub(crate) creator: OnceCell<Arc<Thread>>,
    /// The last operation that has run.
    pub(crate) done: Cell<u64>,
    /// Whether the last query left the lane's work waiting.
    pub(crate) polled: Cell<bool>,
    /// How far a sync has covered it. A query that succeeds does not count here.
    pub(crate) synced: Cell<u64>,
    /// What the host has waited for, oldest first. Queued work needs the older entries, because it does
    /// not follow what the host learned after queuing it.
    sightings: RefCell<VecDeque<Sighting>>,
    /// The operation that it was a part of, once that part is over.
    whole: OnceCell<Mark>,
    pub(super) relays: super::relay::Relays,
}

#[derive(Clone, Copy)]
struct Sighting {
    /// Operations numbered above this one follow the sighting.
    at: u64,
    up_to: u64,
}

impl Lane {
    pub(crate) fn new(id: u64, name: String) -> Rc<Self> {
        let (done, polled, sightings, whole) = Default::default();
        Rc::new(Self {
            id,
            name: name.into(),
            creator: OnceCell::new(),
            done,
            polled,
            synced: Cell::new(0),
            sightings,
            whole,
            relays: Default::default(),
        })
    }

    pub(crate) fn rename(&self, name: String) {
        self.name.replace(name);
    }

    /// Gives a part of a graph the creator of the stream that the graph runs on.
    pub(crate) fn share_creator(&self, stream: &Self) {
        if let Some(creator) = stream.creator.get() {
            self.creator.get_or_init(|| creator.clone());
        }
    }

    /// From now on, its work counts as that of another operation.
    pub(crate) fn merge_into(&self, whole: &Mark) {
        self.whole.get_or_init(|| whole.clone());
    }
}

/// A lane, up to one operation.
#[derive(Clone)]
pub(crate) struct Mark {
    pub(crate) lane: Rc<Lane>,
    pub(crate) number: u64,
    /// The call that queued it, if backtraces are wanted.
    pub(crate) origin: Option<Rc<Backtrace>>,
    /// The thread that queued it.
    pub(crate) thread: Option<Arc<Thread>>,
}

impl Mark {
    pub(crate) fn is_done(&self) -> bool {
        self.lane.done.get() >= self.number
    }

    /// Whether the host has waited for this.
    pub(crate) fn is_seen(&self) -> bool {
        self.lane
            .sightings
            .borrow()
            .back()
            .map_or(0, |last| last.up_to)
            >= self.number
    }

    /// Whether the host had waited for this when it queued operation `number`.
    pub(crate) fn was_seen_before(&self, number: u64) -> bool {
        if let Some(whole) = self.lane.whole.get() {
            return whole.was_seen_before(number);
        }
        let sightings = self.lane.sightings.borrow();
        let earlier = sightings.partition_point(|sighting| sighting.at < number);
        earlier
            .checked_sub(1)
            .map_or(0, |last| sightings[last].up_to)
            >= self.number
    }

    /// Notes that the host has waited for this. No operation numbered below `horizon` is still queued.
    pub(crate) fn see(&self, now: u64, horizon: u64) {
        if self.is_seen() {
            return;
        }
        let mut sightings = self.lane.sightings.borrow_mut();
        sightings.push_back(Sighting {
            at: now,
            up_to: self.number,
        });
        while sightings.get(1).is_some_and(|next| next.at < horizon) {
            sightings.pop_front();
        }
    }
}

/// An operation, with all that happens before it.
#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) mark: Mark,
    /// The latest unseen operation that it follows in each other lane, by lane id.
    pub(crate) past: Rc<[Mark]>,
}

impl Point {
    /// Before the first operation of a lane.
    pub(crate) fn start(lane: Rc<Lane>) -> Self {
        Self {
            mark: Mark {
                lane,
                number: 0,
                origin: None,
                thread: None,
            },
            past: Rc::new([]),
        }
    }

    pub(crate) fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.past.iter().chain([&self.mark])
    }

    pub(crate) fn follows(&self, earlier: &Mark) -> bool {
        if let Some(whole) = earlier.lane.whole.get() {
            return self.follows(whole);
        }
        if self.mark.lane.id == earlier.lane.id {
            return self.mark.number >= earlier.number;
        }
        let found = self
            .past
            .binary_search_by_key(&earlier.lane.id, |mark| mark.lane.id);
        found.is_ok_and(|index| self.past[index].number >= earlier.number)
            || earlier.was_seen_before(self.mark.number)
            || self.was_relayed(earlier)
    }

    /// Moves on to the lane's next operation, which the calling thread queues and which also waits for `waits`.
    pub(crate) fn step(&mut self, number: u64, waits: &[Point]) {
        self.mark.number = number;
        self.mark.thread = Some(Thread::current());
        if waits.iter().all(|wait| self.follows(&wait.mark)) {
            return;
        }
        self.take_in(waits, |mark| !mark.is_seen());
    }

    /// Makes a new lane's operation a part of one that is running. It follows what that does, and `waits`.
    pub(crate) fn step_inside(&mut self, whole: &Point, mut waits: Vec<Point>) {
        self.mark.lane.share_creator(&whole.mark.lane);
        self.mark = Mark {
            lane: self.mark.lane.clone(),
            ..whole.mark.clone()
        };
        waits.push(whole.clone());
        self.take_in(&waits, |_| true);
    }

    fn take_in(&mut self, waits: &[Point], matters: impl Fn(&Mark) -> bool) {
        let all = self.past.iter().chain(waits.iter().flat_map(Point::marks));
        let mut past: Vec<&Mark> = all
            .filter(|mark| mark.lane.id != self.mark.lane.id && matters(mark))
            .collect();
        past.sort_by_key(|mark| (mark.lane.id, !mark.number));
        past.dedup_by_key(|mark| mark.lane.id);
        self.past = past.into_iter().cloned().collect();
    }
}

/// An operation as a finding names it.
#[derive(Clone)]
pub(crate) struct Stamp {
    pub(crate) mark: Mark,
    pub(crate) what: &'static str,
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.what, self.mark.lane.name.borrow())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(id: u64) -> Point {
        Point::start(Lane::new(id, String::new()))
    }

    #[test]
    fn waits_are_transitive_and_cover_nothing_later() {
        let (mut a, mut b, mut c) = (lane(1), lane(2), lane(3));
        a.step(1, &[]);
        let first = a.clone();
        a.step(2, &[]);
        b.step(3, std::slice::from_ref(&first));
        c.step(4, &[b]);
        assert!(c.follows(&first.mark));
        assert!(!c.follows(&a.mark));
    }

    #[test]
    fn a_host_wait_orders_only_what_is_queued_after_it() {
        let (mut a, mut b) = (lane(1), lane(2));
        a.step(1, &[]);
        b.step(2, &[]);
        a.mark.see(2, 2);
        assert!(!b.follows(&a.mark));
        b.step(3, &[]);
        assert!(b.follows(&a.mark));
    }

    #[test]
    fn lanes_that_the_host_has_seen_leave_the_clock() {
        let mut collector = lane(0);
        for id in 1..100 {
            let mut short_lived = lane(id);
            short_lived.step(2 * id, &[]);
            collector.step(2 * id + 1, std::slice::from_ref(&short_lived));
            short_lived.mark.see(2 * id + 1, 0);
        }
        assert_eq!(collector.past.len(), 1);
    }
}
