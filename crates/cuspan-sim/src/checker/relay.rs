//! Order that is known only once an operation has run.
//!
//! A rank that has received data follows all that its senders did before they started. They may call after it has queued later
//! work, whose clocks are fixed by then, so that order is kept in the receiver's lane.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Mark, Point};

/// Beyond this many in a lane, its oldest operations are taken to know what later ones do, which can hide a race but never
/// invents one.
const MAX_RELAYS: usize = 1 << 14;

/// Spares a program without collectives the search.
static IS_USED: AtomicBool = AtomicBool::new(false);

/// What an operation passes on along with its data.
#[derive(Default)]
pub(crate) struct Relay {
    /// The latest operation of each lane, by lane id. It includes what was relayed to those.
    marks: Vec<Mark>,
    /// It also covers what the host had waited for when it queued this operation.
    host: u64,
}

/// What a lane's operations follow from each number on, oldest first. Each entry includes the one before it.
#[derive(Default)]
pub(super) struct Relays(RefCell<VecDeque<(u64, Rc<Relay>)>>);

impl Relay {
    /// All that comes before an operation that is starting, without that operation.
    pub(crate) fn before(point: &Point) -> Self {
        let previous = Mark {
            number: point.mark.lane.done.get(),
            ..point.mark.clone()
        };
        let own = Self {
            marks: point.past.iter().cloned().chain([previous]).collect(),
            host: point.mark.number,
        };
        let received: Vec<Rc<Self>> = own.marks.iter().filter_map(Mark::relay).collect();
        Self::union(received.iter().map(|relay| &**relay).chain([&own]))
    }

    fn union<'a>(relays: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for relay in relays {
            all.marks.extend_from_slice(&relay.marks);
            all.host = all.host.max(relay.host);
        }
        all.marks.sort_by_key(|mark| (mark.lane.id, !mark.number));
        all.marks.dedup_by_key(|mark| mark.lane.id);
        all
    }

    fn covers(&self, earlier: &Mark) -> bool {
        let found = self
            .marks
            .binary_search_by_key(&earlier.lane.id, |mark| mark.lane.id);
        found.is_ok_and(|index| self.marks[index].number >= earlier.number)
            || earlier.was_seen_before(self.host)
    }
}

impl Mark {
    fn relay(&self) -> Option<Rc<Relay>> {
        let relays = self.lane.relays.0.borrow();
        let count = relays.partition_point(|(from, _)| *from <= self.number);
        Some(relays[count.checked_sub(1)?].1.clone())
    }

    /// Makes what follows this operation, which has just run, follow `relays` too. No operation numbered below `horizon` is
    /// still queued.
    pub(crate) fn receive(&self, relays: &[Rc<Relay>], horizon: u64) {
        if relays.is_empty() {
            return;
        }
        IS_USED.store(true, Relaxed);
        let mut all = Relay::union(relays.iter().chain(&self.relay()).map(|relay| &**relay));
        all.marks.retain(|mark| !mark.was_seen_before(horizon));
        let mut kept = self.lane.relays.0.borrow_mut();
        kept.push_back((self.number, Rc::new(all)));
        if kept.len() > MAX_RELAYS
            && let Some((from, _)) = kept.pop_front()
        {
            kept[0].0 = from;
        }
    }

    /// Like [`see`](Self::see), and also for what was relayed to it.
    pub(crate) fn see_with_relays(&self, now: u64, horizon: u64) {
        self.see(now, horizon);
        let Some(relay) = self.relay() else { return };
        relay.marks.iter().for_each(|mark| mark.see(now, horizon));
        let mut kept = self.lane.relays.0.borrow_mut();
        let is_known = |number: u64| {
            Self {
                number,
                ..self.clone()
            }
            .was_seen_before(horizon)
        };
        while kept.front().is_some_and(|(from, _)| is_known(*from)) {
            kept.pop_front();
        }
    }
}

impl Point {
    pub(super) fn was_relayed(&self, earlier: &Mark) -> bool {
        IS_USED.load(Relaxed)
            && self
                .marks()
                .filter_map(Mark::relay)
                .any(|relay| relay.covers(earlier))
    }
}
