//! Running an exchange: starting it, what holds it up, and completing it or giving it up.

use std::ops::Range;
use std::ptr;
use std::rc::Rc;
use std::time::Instant;

use super::meeting::{Meeting, Start};
use super::{Call, Collectives, Exchange, Failure, Wait};
use crate::checker::{Mark, Mode, Point, Relay, Stamp};
use crate::code::{self, Answer, require};
use crate::driver::Sim;
use crate::engine::{Grid, Turn};
use crate::memory::Kind;

/// What a call that was given up leaves in its target.
const JUNK: u8 = 0xA5;

pub(crate) enum Obstacle {
    /// A counterpart that is queued there, and has to start.
    Queued(Mark, Wait),
    /// A counterpart that is not queued.
    Absent,
}

impl Collectives {
    /// Whether the meeting lacks a call, or has one that will never start because its rank was aborted.
    pub(super) fn lacks_a_rank(&self, meeting: &Meeting) -> bool {
        meeting.unseated().next().is_some()
            || meeting
                .seated()
                .any(|seat| seat.start.get().is_none() && !self.ranks.contains_key(&seat.rank))
    }

    /// What keeps an exchange that has started from ending. Nothing holds up a rank that was aborted.
    pub(in crate::engine) fn obstacle(&self, exchange: &Exchange) -> Option<Obstacle> {
        let world = self.worlds.get(&self.ranks.get(&exchange.rank)?.world)?;
        let still_waits: bool = world
            .failure
            .as_ref()
            .is_none_or(|(_, from)| Instant::now() < *from);
        let mut absent: Option<Obstacle> = None;
        for (call, meeting) in exchange.calls.iter().zip(exchange.all_meetings()) {
            if meeting.is_broken.get() {
                continue;
            }
            if self.lacks_a_rank(meeting) {
                absent = still_waits.then_some(Obstacle::Absent);
            } else if let Some(late) = meeting.seated().find(|seat| seat.start.get().is_none()) {
                let wait = Wait {
                    meeting: meeting.clone(),
                    seats: [call.seat(), late.call.seat()],
                };
                return Some(Obstacle::Queued(late.mark.clone(), wait));
            }
        }
        absent
    }

    /// Reports waits of which each awaits a call that is queued behind the next, and gives them all up.
    pub(in crate::engine) fn break_circle(&mut self, circle: &[Wait]) {
        let links: Vec<String> = circle.iter().map(Wait::to_string).collect();
        let text = format!(
            "deadlock at {}, which is queued behind the first",
            links.join(", which is queued behind ")
        );
        let failure: Failure = Failure::usage(text);
        if let Some(first) = circle.first() {
            self.report_in(first.meeting.world, &failure);
        }
        for Wait { meeting, .. } in circle {
            meeting.is_broken.set(true);
            self.fail(meeting.world, failure.clone(), Instant::now());
        }
    }

    /// Fails a wait for `points` that covers an exchange which was given up, unless another wait had been told of that before this
    /// one began, at the count `began`.
    pub(in crate::engine) fn tell(&mut self, points: &[Point], began: u64) -> Answer {
        let mut is_clean: bool = true;
        for (failed, told) in self
            .ranks
            .values_mut()
            .filter_map(|rank| rank.given_up.as_mut())
        {
            let covers =
                |mark: &Mark| mark.lane.id == failed.lane.id && mark.number >= failed.number;
            if told.is_none_or(|at| at > began) && points.iter().flat_map(Point::marks).any(covers)
            {
                self.told += 1;
                told.get_or_insert(self.told);
                is_clean = false;
            }
        }
        require(is_clean, code::TIMEOUT)
    }
}

impl Sim {
    /// Checks and records a call's access, and says whether there are bytes to touch.
    fn touch_for(&self, call: &Call, bytes: &Range<usize>, mode: Mode, point: &Point) -> bool {
        let stamp = Stamp {
            mark: point.mark.clone(),
            what: call.name,
        };
        let turn = Turn {
            stamp,
            point,
            horizon: self.engine.horizon,
        };
        !bytes.is_empty()
            && self
                .touch(Grid::line(bytes.start, bytes.len()), mode, &turn)
                .is_some()
    }

    /// Reads the sources, the first time that the exchange is at the head of its lane.
    pub(in crate::engine) fn start_exchange(&self, exchange: &Exchange, point: &Point) {
        if exchange.is_started.replace(true) {
            return;
        }
        let is_live: bool = self.collectives.ranks.contains_key(&exchange.rank);
        let relay: Rc<Relay> = Rc::new(Relay::before(point));
        for (index, call) in exchange.calls.iter().enumerate() {
            let from: Range<usize> = call.sources();
            let data: Vec<u8> = match self.touch_for(call, &from, Mode::Read, point) {
                // SAFETY: the bytes are in an allocation.
                true => unsafe { Grid::line(from.start, from.len()).snapshot() },
                false => vec![JUNK; from.len()],
            };
            let seat = exchange
                .meeting(index)
                .and_then(|meeting| meeting.seat(call.seat()));
            if let Some(seat) = seat.filter(|_| is_live || call.size == 1) {
                seat.start.get_or_init(|| Start {
                    data,
                    relay: relay.clone(),
                });
            }
        }
    }

    /// Writes the targets. Later work follows the start of each rank that sent data here, and nothing else of other ranks.
    pub(in crate::engine) fn complete_exchange(&mut self, exchange: &Exchange, point: &Point) {
        let (mut relays, mut is_whole): (Vec<Rc<Relay>>, bool) = (Vec::new(), true);
        for (index, call) in exchange.calls.iter().enumerate() {
            match exchange
                .meeting(index)
                .and_then(|meeting| Some((meeting, meeting.starts()?)))
            {
                Some((meeting, starts)) => self.deliver(call, meeting, &starts, point, &mut relays),
                None => {
                    is_whole = false;
                    for to in call
                        .writes()
                        .filter(|to| self.touch_for(call, to, Mode::Write, point))
                    {
                        // SAFETY: the bytes are in an allocation.
                        unsafe { ptr::write_bytes(to.start as *mut u8, JUNK, to.len()) };
                    }
                }
            }
        }
        point.mark.receive(&relays, self.engine.horizon);
        if let Some(rank) = self
            .collectives
            .ranks
            .get_mut(&exchange.rank)
            .filter(|_| !is_whole)
            && rank
                .given_up
                .as_ref()
                .is_none_or(|(_, told)| told.is_some())
        {
            rank.given_up = Some((point.mark.clone(), None));
        }
    }

    /// NCCL enables and trusts the links that the driver reports, unless it is told not to.
    fn has_lossy_nccl_links(&self) -> bool {
        let is = |name: &str, value: &str| {
            std::env::var(name).is_ok_and(|it| it.trim().eq_ignore_ascii_case(value))
        };
        let is_off = || {
            is("NCCL_P2P_DISABLE", "1") || is("NCCL_P2P_LEVEL", "LOC") || is("NCCL_P2P_LEVEL", "0")
        };
        // Its own buffers are virtual memory or plain memory, by its version.
        (self.machine.loses(Kind::Reserved) || self.machine.loses(Kind::Plain)) && !is_off()
    }

    fn deliver(
        &self,
        call: &Call,
        meeting: &Meeting,
        starts: &[&Start],
        point: &Point,
        relays: &mut Vec<Rc<Relay>>,
    ) {
        for piece in call.pieces() {
            let senders: &[&Start] = piece.from.map_or(starts, |seat| &starts[seat..=seat]);
            relays.extend(senders.iter().map(|start| start.relay.clone()));
            let data: &[u8] = match call.kind.reduction() {
                Some(by) => meeting.reduced.get_or_init(|| {
                    call.element.reduce(
                        by,
                        &senders
                            .iter()
                            .map(|start| &start.data[..])
                            .collect::<Vec<_>>(),
                    )
                }),
                None => &senders[0].data,
            };
            let crosses_a_link = call.size > 1 && piece.from != Some(call.seat());
            if !self.touch_for(call, &piece.to, Mode::Write, point) {
                continue;
            }
            if crosses_a_link && self.has_lossy_nccl_links() {
                // SAFETY: the piece is in an allocation.
                unsafe { ptr::write_bytes(piece.to.start as *mut u8, 0, piece.to.len()) };
            } else {
                let data: &[u8] = &data[piece.offset..][..piece.to.len()];
                // SAFETY: the piece is in an allocation, and the data is a copy of ours.
                unsafe {
                    ptr::copy_nonoverlapping(data.as_ptr(), piece.to.start as *mut u8, data.len())
                };
            }
        }
    }
}
