//! The queues, and the sequence that numbers every operation.

use std::backtrace::Backtrace;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use smallvec::SmallVec;

use super::Work;
use super::callback::Workers;
use crate::checker::{Lane, Mark, Point, Stamp};
use crate::finding::wants_backtraces;

pub(super) struct Operation {
    pub(super) what: &'static str,
    pub(super) point: Point,
    /// What has to run first, besides the lane's earlier operations.
    pub(super) after: SmallVec<[Mark; 1]>,
    pub(super) work: Work,
}

/// A lane's operations that have not run. Never empty.
#[derive(Default)]
pub(super) struct Queue {
    pub(super) operations: VecDeque<Operation>,
    /// The first operation is a callback, and has been handed to a worker.
    pub(super) in_callback: bool,
    /// The last operation that has to run without a further driver call.
    pub(super) urgent: Option<Mark>,
}

pub(crate) struct Engine {
    /// By lane id.
    pub(super) queues: BTreeMap<u64, Queue>,
    pub(super) workers: Workers,
    /// The number of the latest operation.
    pub(crate) now: u64,
    /// No operation numbered below this is still queued.
    pub(crate) horizon: u64,
    /// When the backlog was last looked at.
    pub(super) relieved: u64,
    /// A made-up time for events, in milliseconds.
    pub(super) time: f64,
    host: Point,
    /// The backtrace of the driver call under way, once an operation has needed it.
    origin: Option<Rc<Backtrace>>,
    lanes: u64,
    random: u64,
}

impl Engine {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            queues: BTreeMap::new(),
            workers: Workers::default(),
            now: 0,
            horizon: 0,
            relieved: 0,
            time: 0.0,
            host: Point::start(Lane::new(0, "the host".into())),
            origin: None,
            lanes: 0,
            random: seed,
        }
    }

    pub(crate) fn new_lane(&mut self, name: String) -> Point {
        self.lanes += 1;
        Point::start(Lane::new(self.lanes, name))
    }

    /// Starts a driver call.
    pub(crate) fn note_call(&mut self) {
        self.origin = None;
    }

    fn origin(&mut self) -> Option<Rc<Backtrace>> {
        wants_backtraces().then(|| {
            self.origin
                .get_or_insert_with(|| Backtrace::force_capture().into())
                .clone()
        })
    }

    /// Numbers something that the calling thread does itself, at once.
    pub(crate) fn on_host(&mut self, what: &'static str) -> (Stamp, Point) {
        self.now += 1;
        self.host.step(self.now, &[]);
        self.host.mark.origin = self.origin();
        self.host.mark.lane.done.set(self.now);
        self.host.mark.see(self.now, self.horizon);
        (
            Stamp {
                mark: self.host.mark.clone(),
                what,
            },
            self.host.clone(),
        )
    }

    /// Queues `work` behind `tail` and `waits`, and moves `tail` on to it.
    pub(crate) fn push(
        &mut self,
        tail: &mut Point,
        what: &'static str,
        work: Work,
        waits: &[Point],
    ) {
        // An operation that holds data takes several numbers, so that the backlog is bounded in bytes too.
        self.now += 1 + work.held_bytes() as u64 / 4096;
        tail.step(self.now, waits);
        tail.mark.origin = self.origin();
        let queue = self.queues.entry(tail.mark.lane.id).or_default();
        if work.is_urgent() {
            queue.urgent = Some(tail.mark.clone());
            self.workers.wake();
        }
        let after = waits
            .iter()
            .map(|wait| &wait.mark)
            .filter(|mark| !mark.is_done())
            .cloned()
            .collect();
        queue.operations.push_back(Operation {
            what,
            point: tail.clone(),
            after,
            work,
        });
    }

    /// Has an operation run without a further driver call.
    pub(crate) fn hasten(&mut self, mark: &Mark) {
        if let Some(queue) = self.queues.get_mut(&mark.lane.id) {
            queue.urgent = queue
                .urgent
                .take()
                .into_iter()
                .chain([mark.clone()])
                .max_by_key(|it| it.number);
            self.workers.wake();
        }
    }

    /// Takes a lane's first operation off its queue, as done.
    pub(super) fn pop(&mut self, lane: u64) -> Option<Operation> {
        let queue = self.queues.get_mut(&lane)?;
        let operation = queue.operations.pop_front()?;
        queue.in_callback = false;
        if queue.operations.is_empty() {
            self.queues.remove(&lane);
        }
        operation
            .point
            .mark
            .lane
            .done
            .set(operation.point.mark.number);
        Some(operation)
    }

    /// Notes that the host has waited for these, so that every later call follows them.
    pub(crate) fn see<'a>(&mut self, marks: impl IntoIterator<Item = &'a Mark>) {
        if self.queues.is_empty() {
            self.horizon = self.now + 1;
        }
        marks
            .into_iter()
            .for_each(|mark| mark.see_with_relays(self.now, self.horizon));
    }

    /// The last operation of each lane among those numbered up to `number`.
    pub(super) fn queued_up_to(&self, number: u64) -> Vec<Mark> {
        let last = |queue: &Queue| {
            let count = queue
                .operations
                .partition_point(|queued| queued.point.mark.number <= number);
            Some(queue.operations[count.checked_sub(1)?].point.mark.clone())
        };
        self.queues.values().filter_map(last).collect()
    }

    pub(super) fn first_of(&self, lane: &Rc<Lane>) -> Option<(&Queue, &Operation)> {
        let queue = self.queues.get(&lane.id)?;
        Some((queue, queue.operations.front()?))
    }

    pub(super) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            // SplitMix64, which gives unrelated orders for neighbouring seeds.
            self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
            let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
            items.swap(last, (mixed >> 33) as usize % (last + 1));
        }
    }
}
