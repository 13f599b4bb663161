//! Which work is complete, and which work a stream follows.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::exposure::{Exposure, Risks};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// An event tells its waiters of at most this many other streams that it comes after: those that its own stream
/// learned of last. Telling of all would make a wait cost as much as there are streams. A stream that is not told may
/// wait again for work that it follows already, which delays nothing.
const MOST_PASSED_ON: usize = 32;

/// How far a stream is known to be complete. It refers to nothing, so streams that follow each other form no cycle.
pub(crate) struct Progress {
    pub(crate) stream: u64,
    complete: AtomicU64,
    /// Whether the stream is gone and no resource remembers it, so that nobody will ask about it again.
    forgotten: AtomicBool,
}

impl Progress {
    pub(crate) fn new() -> Self {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        let stream = NEXT.fetch_add(1, Ordering::Relaxed);
        Self {
            stream,
            complete: AtomicU64::new(0),
            forgotten: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn complete(&self) -> u64 {
        self.complete.load(Ordering::Acquire)
    }

    pub(crate) fn forget(&self) {
        self.forgotten.store(true, Ordering::Relaxed);
    }
}

/// All that a stream has queued up to a time. It does not keep the stream's events alive.
#[derive(Clone)]
pub struct Point {
    pub(crate) progress: Arc<Progress>,
    pub(crate) time: u64,
}

impl Point {
    /// A number that no other stream of the process has.
    pub fn stream(&self) -> u64 {
        self.progress.stream
    }

    /// Whether the host has seen this work complete.
    pub fn is_complete(&self) -> bool {
        self.time <= self.progress.complete()
    }

    /// Whether this is `other`, or a later point of the same stream.
    pub fn covers(&self, other: &Self) -> bool {
        self.stream() == other.stream() && self.time >= other.time
    }

    fn set_complete(&self) {
        if !self.is_complete() {
            self.progress
                .complete
                .fetch_max(self.time, Ordering::AcqRel);
        }
    }

    fn matters(&self) -> bool {
        !self.is_complete() && !self.progress.forgotten.load(Ordering::Relaxed)
    }
}

/// The work that an event or a sync covers.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) end: Point,
    /// Work of other streams that `end` comes after.
    pub(crate) earlier: SmallVec<[Point; 2]>,
    pub(crate) may_block: bool,
    pub(crate) risks: Risks,
}

impl Snapshot {
    /// The point of its own stream.
    pub fn end(&self) -> &Point {
        &self.end
    }

    /// Whether some of this work may be waiting for the host or for another process.
    pub fn may_block(&self) -> bool {
        self.may_block && !self.end.is_complete()
    }

    /// The failures that have spoiled some of this work. The answer is final once the work has
    /// been [inspected](Self::inspect).
    pub fn failures(&self) -> impl Iterator<Item = &Arc<Exposure>> {
        self.risks.iter().filter_map(|risk| risk.failure())
    }

    /// Those of them that the program had not been told of through any stream when this was taken.
    pub fn new_failures(&self) -> impl Iterator<Item = &Arc<Exposure>> {
        let new = self.risks.iter().filter(|risk| !risk.was_reported);
        new.filter_map(|risk| risk.failure())
    }

    /// Finds out whether this work, which is complete, has been spoiled.
    pub fn inspect(&self) {
        for risk in &self.risks {
            risk.inspect();
        }
    }

    /// Notes that the host has seen this work complete. This takes no lock of the engine's.
    pub fn set_complete(&self) {
        // Nobody waits for work that is complete, so a failure must be known first.
        self.inspect();
        self.earlier
            .iter()
            .chain([&self.end])
            .for_each(Point::set_complete);
    }
}

/// The pending work of other streams that a stream's next operation comes after.
#[derive(Default)]
pub(crate) struct Clock {
    points: FxHashMap<u64, Point>,
    /// The streams that it learned of last, oldest first.
    recent: VecDeque<u64>,
    /// The size at which the points that no longer matter are dropped.
    prune_at: usize,
}

impl Clock {
    #[inline]
    pub(crate) fn covers(&self, stream: u64, time: u64) -> bool {
        self.points
            .get(&stream)
            .is_some_and(|point| point.time >= time)
    }

    pub(crate) fn add(&mut self, point: &Point) {
        if !point.matters() || self.covers(point.stream(), point.time) {
            return;
        }
        if self.points.len() >= self.prune_at {
            self.points.retain(|_, point| point.matters());
            self.prune_at = 2 * self.points.len() + MOST_PASSED_ON;
            self.points.shrink_to(self.prune_at);
        }
        let known = self
            .points
            .entry(point.stream())
            .or_insert_with(|| point.clone());
        known.time = point.time;
        // In a ring of streams, the one that is learned of again is the oldest.
        if let Some(at) = self
            .recent
            .iter()
            .position(|stream| *stream == point.stream())
        {
            self.recent.remove(at);
        }
        if self.recent.len() == MOST_PASSED_ON {
            self.recent.pop_front();
        }
        self.recent.push_back(point.stream());
    }

    /// What an event that is recorded now tells its waiters.
    pub(crate) fn passed_on(&mut self) -> SmallVec<[Point; 2]> {
        let mut points: SmallVec<[Point; 2]> = SmallVec::with_capacity(self.recent.len());
        self.recent.retain(|stream| {
            let point = self.points.get(stream).filter(|point| point.matters());
            points.extend(point.cloned());
            point.is_some()
        });
        points
    }
}
