//! Running queued work: only what is needed, in a seeded order.

use std::time::{Duration, Instant};

use parking_lot::Condvar;
use smallvec::{SmallVec, smallvec};

use super::Work;
use crate::checker::{Mark, Point};
use crate::code::{self, Answer};
use crate::driver::{Locked, Sim};

/// Work runs unasked once this many operations have been queued after it, as on a full hardware queue.
const BACKLOG: u64 = 8192;
/// How often a closed gate is looked at.
pub(super) const POLL: Duration = Duration::from_micros(200);
/// How long an exiting process waits for callbacks, which may never return.
const GRACE: Duration = Duration::from_millis(200);

/// Signalled when a callback returns or a kernel faults.
pub(super) static CHANGED: Condvar = Condvar::new();

/// How far work got. A gate ranks highest, because it is the one obstacle that has to be polled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Done,
    BehindCallback,
    BehindGate,
}

impl Sim {
    /// Runs the work that `goals` need, as far as that goes without blocking.
    pub(crate) fn advance(&mut self, mut goals: Vec<Mark>) -> Progress {
        self.engine.shuffle(&mut goals);
        goals.into_iter().map(|goal| self.reach(goal)).max().unwrap_or(Progress::Done)
    }

    fn advance_points(&mut self, points: &[Point]) -> Progress {
        self.advance(points.iter().flat_map(Point::marks).filter(|mark| !mark.is_done()).cloned().collect())
    }

    fn advance_everything(&mut self) -> Progress {
        self.advance(self.engine.queued_up_to(u64::MAX))
    }

    fn reach(&mut self, goal: Mark) -> Progress {
        let mut goals: SmallVec<[Mark; 8]> = smallvec![goal];
        while let Some(goal) = goals.last() {
            let lane = goal.lane.id;
            let Some((queue, first)) = self.engine.first_of(&goal.lane).filter(|_| !goal.is_done()) else {
                goals.pop();
                continue;
            };
            if queue.in_callback {
                return Progress::BehindCallback;
            }
            if let Some(earlier) = first.after.iter().find(|mark| !mark.is_done()) {
                goals.push(earlier.clone());
                continue;
            }
            match &first.work {
                Work::Gate(gate) if self.is_closed(gate, &first.point) => return Progress::BehindGate,
                Work::Callback(_) => self.engine.hand_over(lane),
                _ => {
                    if let Some(operation) = self.engine.pop(lane) {
                        self.run(operation);
                    }
                }
            }
        }
        Progress::Done
    }

    /// Answers a query. Every other one makes no progress, so a program sees work that is not ready, and
    /// polling still ends.
    pub(crate) fn poll(&mut self, points: &[Point]) -> Answer {
        if let Some(waiting) = points.iter().find(|point| !point.mark.is_done()) {
            let polled = &waiting.mark.lane.polled;
            let ready = polled.replace(!polled.get()) && self.advance_points(points) == Progress::Done;
            self.healthy()?;
            code::require(ready, code::NOT_READY)?;
        }
        self.engine.see(points.iter().flat_map(Point::marks));
        Ok(())
    }

    /// Keeps the backlog bounded. The host learns nothing from this, so it hides no race.
    pub(crate) fn relieve(&mut self) {
        let now = self.engine.now;
        if now - self.engine.relieved < BACKLOG / 8 {
            return;
        }
        self.engine.relieved = now;
        self.advance(self.engine.queued_up_to(now.saturating_sub(BACKLOG)));
        let oldest = self.engine.queues.values().filter_map(|queue| queue.operations.front());
        self.engine.horizon = oldest.map(|first| first.point.mark.number).min().unwrap_or(now + 1);
    }
}

/// Blocks until `points` have run, without ordering later calls after them. Other threads call meanwhile.
pub(crate) fn finish(sim: &mut Locked, points: &[Point]) -> Answer {
    loop {
        let progress = sim.advance_points(points);
        sim.healthy()?;
        match progress {
            Progress::Done => return Ok(()),
            Progress::BehindCallback => CHANGED.wait(sim),
            Progress::BehindGate => {
                // Any queued work could be what opens the gate.
                sim.advance_everything();
                CHANGED.wait_for(sim, POLL);
            }
        }
    }
}

/// Blocks until `points` have run, and orders every later call after them.
pub(crate) fn synchronize(sim: &mut Locked, points: &[Point]) -> Answer {
    finish(sim, points)?;
    sim.engine.see(points.iter().flat_map(Point::marks));
    sim.trim_pools_to_thresholds();
    Ok(())
}

/// Runs what is still queued, so that its findings are reported.
pub(crate) fn finish_at_exit(sim: &mut Locked) {
    let mut deadline = None;
    while sim.advance_everything() == Progress::BehindCallback {
        if CHANGED.wait_until(sim, *deadline.get_or_insert_with(|| Instant::now() + GRACE)).timed_out() {
            return;
        }
    }
}
