//! Matching each call with its counterparts, when it is queued.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Instant;

use super::meeting::{Meeting, Seat};
use super::world::{Life, World};
use super::{Call, Collectives, Exchange, Outcome};
use crate::checker::{Mark, Point};
use crate::driver::Handle;

impl World {
    /// Gives the call the first meeting of its channel that lacks it.
    fn seat(&mut self, number: u64, rank: Handle, call: Call, mark: Mark) -> Rc<Meeting> {
        let open = self.open.entry(call.channel()).or_default();
        let index: usize = open.partition_point(|meeting| meeting.seat(call.seat()).is_some());
        if index == open.len() {
            open.push_back(Meeting::new(number, &call));
        }
        let meeting: Rc<Meeting> = open[index].clone();
        meeting.seats[call.seat()].1.get_or_init(|| Seat {
            rank,
            call,
            mark,
            start: OnceCell::new(),
        });
        if meeting.unseated().next().is_none() {
            open.remove(index);
        }
        meeting
    }

    /// Whether a meeting lacks the call of a rank that can make no more.
    pub(super) fn is_deserted(&self, meeting: &Meeting) -> bool {
        meeting
            .unseated()
            .any(|rank| self.life(rank) != Life::Active)
    }

    /// Words for who waits for whom in a meeting.
    pub(super) fn describe(&self, meeting: &Meeting) -> String {
        let waiter: String = meeting
            .seated()
            .next()
            .map(Seat::to_string)
            .unwrap_or_default();
        let has_left =
            |seat: &&Seat| seat.start.get().is_none() && self.life(seat.call.rank) == Life::Aborted;
        let absent = meeting
            .unseated()
            .chain(meeting.seated().filter(has_left).map(|seat| seat.call.rank));
        format!(
            "{waiter} waits for {}",
            self.name(absent, "has not made the matching call")
        )
    }
}

/// Words for how a call differs from the counterparts that came before it, which agree with each other.
fn disagreement(meeting: &Meeting, call: &Call) -> Option<String> {
    let own: &Seat = meeting.seat(call.seat())?;
    let other: &Seat = meeting
        .seated()
        .find(|seat| seat.call.seat() != call.seat())?;
    other
        .call
        .difference(call)
        .map(|what| format!("{other} and {own} disagree in the {what}"))
}

impl Collectives {
    /// NCCL runs a rank's exchanges in the order that they were queued, whatever their streams.
    pub(crate) fn last_before(&self, exchange: &Exchange) -> Option<Point> {
        self.ranks.get(&exchange.rank)?.last.clone()
    }

    /// Matches the calls of an exchange that has just been queued at `point`.
    pub(crate) fn post(&mut self, exchange: &Exchange, point: &Point) -> Outcome {
        // A graph outlives a rank that was aborted, and still replays.
        if !self.ranks.contains_key(&exchange.rank) {
            return Ok(());
        }
        let (rank, world) = self.unfailed(exchange.rank)?;
        // A lone rank's operations are plain copies on their streams.
        rank.last = (rank.size > 1).then(|| point.clone());
        let (number, mut fault): (u64, Option<String>) = (rank.world, None);
        let mut meetings: Vec<Rc<Meeting>> = Vec::new();
        for call in exchange.calls.iter() {
            let meeting: Rc<Meeting> = world.seat(number, exchange.rank, *call, point.mark.clone());
            let found: Option<String> = disagreement(&meeting, call).or_else(|| {
                world
                    .is_deserted(&meeting)
                    .then(|| world.describe(&meeting))
            });
            meeting
                .is_broken
                .set(meeting.is_broken.get() || found.is_some());
            fault = fault.or(found);
            meetings.push(meeting);
        }
        exchange.meetings.get_or_init(|| meetings);
        self.note_change(number);
        fault.map_or(Ok(()), |text| {
            Err(self.condemn(number, text, Instant::now()))
        })
    }
}
