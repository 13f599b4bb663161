//! A rank's queued calls, and where each meets its counterparts.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::rc::Rc;

use super::Call;
use crate::checker::{Mark, Relay, Stamp};
use crate::driver::Handle;

/// The calls that one rank made in one group. They make progress together, as in NCCL's one kernel.
pub(crate) struct Exchange {
    pub(super) rank: Handle,
    pub(super) calls: Rc<[Call]>,
    /// One for each call, once it is queued. None if the communicator had failed by then.
    pub(super) meetings: OnceCell<Vec<Rc<Meeting>>>,
    pub(super) is_started: Cell<bool>,
    /// Tells the rank that a graph still has this.
    _graph: Option<Rc<()>>,
}

/// The counterparts of one collective, or a send and its receive.
pub(super) struct Meeting {
    /// The communicator's number.
    pub(super) world: u64,
    /// The rank that belongs in each seat, and its call once that is queued.
    pub(super) seats: Vec<(usize, OnceCell<Seat>)>,
    /// Its ranks disagree, or wait for each other.
    pub(super) is_broken: Cell<bool>,
    pub(super) reduced: OnceCell<Vec<u8>>,
}

pub(super) struct Seat {
    pub(super) rank: Handle,
    pub(super) call: Call,
    pub(super) mark: Mark,
    pub(super) start: OnceCell<Start>,
}

/// What a rank brings when its stream gets to the call.
pub(super) struct Start {
    pub(super) data: Vec<u8>,
    pub(super) relay: Rc<Relay>,
}

/// One seat's wait for another, which is queued and has not started.
#[derive(Clone)]
pub(crate) struct Wait {
    pub(super) meeting: Rc<Meeting>,
    pub(super) seats: [usize; 2],
}

impl Exchange {
    pub(crate) fn new(rank: Handle, calls: Rc<[Call]>, graph: Option<Rc<()>>) -> Rc<Self> {
        Rc::new(Self {
            rank,
            calls,
            meetings: OnceCell::new(),
            is_started: false.into(),
            _graph: graph,
        })
    }

    /// The same calls, for one launch of the graph that has them.
    pub(crate) fn again(&self) -> Rc<Self> {
        Self::new(self.rank, self.calls.clone(), None)
    }

    pub(super) fn meeting(&self, index: usize) -> Option<&Rc<Meeting>> {
        self.meetings.get()?.get(index)
    }

    pub(super) fn all_meetings(&self) -> &[Rc<Meeting>] {
        self.meetings.get().map_or(&[], Vec::as_slice)
    }
}

impl Meeting {
    pub(super) fn new(world: u64, call: &Call) -> Rc<Self> {
        let seats = call
            .ranks()
            .into_iter()
            .map(|rank| (rank, OnceCell::new()))
            .collect();
        Rc::new(Self {
            world,
            seats,
            is_broken: false.into(),
            reduced: OnceCell::new(),
        })
    }

    pub(super) fn seat(&self, index: usize) -> Option<&Seat> {
        self.seats[index].1.get()
    }

    pub(super) fn seated(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter_map(|(_, seat)| seat.get())
    }

    /// The ranks that have not made their call.
    pub(super) fn unseated(&self) -> impl Iterator<Item = usize> {
        self.seats
            .iter()
            .filter(|(_, seat)| seat.get().is_none())
            .map(|(rank, _)| *rank)
    }

    /// What each seat has brought, once the meeting can take place.
    pub(super) fn starts(&self) -> Option<Vec<&Start>> {
        let all: Option<Vec<&Start>> = self
            .seats
            .iter()
            .map(|(_, seat)| seat.get()?.start.get())
            .collect();
        all.filter(|_| !self.is_broken.get())
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stamp = Stamp {
            mark: self.mark.clone(),
            what: self.call.name,
        };
        write!(
            f,
            "rank {}'s {stamp} ({})",
            self.call.rank,
            self.call.arguments()
        )
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [Some(waiter), Some(awaited)] = self.seats.map(|index| self.meeting.seat(index)) else {
            return Ok(());
        };
        write!(
            f,
            "{waiter} in communicator {}, which waits for {awaited}",
            self.meeting.world
        )
    }
}
