//! Running queued work: only what is needed, in a seeded order.

use std::time::{Duration, Instant};

use parking_lot::Condvar;
use smallvec::{SmallVec, smallvec};

use super::Work;
use super::collective::{Manner, Obstacle, TICK, Wait};
use crate::checker::{Mark, Point};
use crate::code::{self, Answer};
use crate::driver::{Locked, Sim};

/// Work runs unasked once this many operations have been queued after it, as on a full hardware queue.
const BACKLOG: u64 = 8192;
/// How often a closed gate is looked at.
pub(super) const POLL: Duration = Duration::from_micros(200);
/// How long an exiting process waits for callbacks, which may never return.
const GRACE: Duration = Duration::from_millis(200);

/// Signalled when a callback returns, a kernel faults, or a rank does what others may be waiting for.
pub(super) static CHANGED: Condvar = Condvar::new();

/// How far work got. An obstacle ranks by how often it has to be looked at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Done,
    BehindCallback,
    /// A collective lacks the call of a rank.
    BehindRank,
    BehindGate,
}

impl Sim {
    /// Runs the work that `goals` need, as far as that goes without blocking.
    pub(crate) fn advance(&mut self, mut goals: Vec<Mark>) -> Progress {
        self.collectives.stalled.clear();
        self.engine.shuffle(&mut goals);
        goals
            .into_iter()
            .map(|goal| self.reach(goal))
            .max()
            .unwrap_or(Progress::Done)
    }

    fn advance_points(&mut self, points: &[Point]) -> Progress {
        self.advance(
            points
                .iter()
                .flat_map(Point::marks)
                .filter(|mark| !mark.is_done())
                .cloned()
                .collect(),
        )
    }

    fn advance_everything(&mut self) -> Progress {
        self.advance(self.engine.queued_up_to(u64::MAX))
    }

    /// Whether `points` have run, after running what can be. A caller that finds that they have not waits for them in this manner.
    pub(super) fn try_finish(&mut self, points: &[Point], manner: Manner) -> bool {
        let progress = self.advance_points(points);
        self.watch_stalled(manner);
        progress == Progress::Done
    }

    fn reach(&mut self, goal: Mark) -> Progress {
        // Each is what the one before it needs next. A goal that a counterpart waits for only has to start.
        let mut goals: SmallVec<[(Mark, Option<Wait>); 8]> = smallvec![(goal, None)];
        while let Some((goal, wait)) = goals.last() {
            let lane = goal.lane.id;
            let Some((queue, first)) = self.engine.first_of(&goal.lane).filter(|_| !goal.is_done())
            else {
                goals.pop();
                continue;
            };
            // With more goals than queues, they have begun to go round in a circle.
            if goals.len() > self.engine.queues.len() + 1 {
                let round = goals
                    .iter()
                    .rev()
                    .skip(1)
                    .position(|(earlier, _)| earlier.lane.id == lane);
                let circle = goals
                    .drain(goals.len() - 1 - round.unwrap_or(0)..)
                    .filter_map(|(_, wait)| wait);
                self.collectives
                    .break_circle(&circle.collect::<Vec<Wait>>());
                goals.truncate(1);
                continue;
            }
            if queue.in_callback {
                return Progress::BehindCallback;
            }
            if let Some(earlier) = first.after.iter().find(|mark| !mark.is_done()) {
                goals.push((earlier.clone(), None));
                continue;
            }
            if let Work::Collective(exchange) = &first.work
                && self.fault.is_none()
            {
                self.start_exchange(exchange, &first.point);
                if wait.is_some() && first.point.mark.number == goal.number {
                    goals.pop();
                    continue;
                }
                match self.collectives.obstacle(exchange) {
                    Some(Obstacle::Queued(counterpart, wait)) => {
                        goals.push((counterpart, Some(wait)));
                        continue;
                    }
                    Some(Obstacle::Absent) => {
                        self.collectives.stalled.push(exchange.clone());
                        return Progress::BehindRank;
                    }
                    None => {}
                }
            }
            match &first.work {
                Work::Gate(gate) if self.is_closed(gate, &first.point) => {
                    return Progress::BehindGate;
                }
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
            let ready = polled.replace(!polled.get()) && self.try_finish(points, Manner::Polling);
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
        let oldest = self
            .engine
            .queues
            .values()
            .filter_map(|queue| queue.operations.front());
        self.engine.horizon = oldest
            .map(|first| first.point.mark.number)
            .min()
            .unwrap_or(now + 1);
    }
}

/// Blocks until `points` have run, without ordering later calls after them. Other threads call meanwhile.
pub(crate) fn finish(sim: &mut Locked, points: &[Point]) -> Answer {
    let told: u64 = sim.collectives.told;
    loop {
        let progress = sim.advance_points(points);
        sim.healthy()?;
        sim.watch_stalled(Manner::Blocked);
        match progress {
            Progress::Done => return sim.collectives.tell(points, told),
            Progress::BehindCallback => CHANGED.wait(sim),
            Progress::BehindRank => drop(CHANGED.wait_for(sim, TICK)),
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
    for mark in points.iter().flat_map(Point::marks) {
        let synced = &mark.lane.synced;
        synced.set(synced.get().max(mark.number));
    }
    sim.trim_pools_to_thresholds();
    Ok(())
}

/// Runs what is still queued, so that its findings are reported.
pub(crate) fn finish_at_exit(sim: &mut Locked) {
    if sim.fault.is_none() {
        sim.collectives.give_up_at_exit();
        if sim.machine.leaks {
            sim.collectives.report_leaks();
        }
    }
    let mut deadline = None;
    while sim.advance_everything() == Progress::BehindCallback {
        if CHANGED
            .wait_until(sim, *deadline.get_or_insert_with(|| Instant::now() + GRACE))
            .timed_out()
        {
            return;
        }
    }
}
