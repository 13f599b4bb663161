//! Communicators, their ranks, and their failures.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use cuspan_sys::driver::CUresult;
use cuspan_sys::nccl::ncclResult_t as Code;

use super::call::Channel;
use super::meeting::Meeting;
use super::patience::{Waiter, Watch};
use super::{Call, Choice, Exchange};
use crate::checker::{Mark, Point};
use crate::code;
use crate::driver::Handle;
use crate::engine::schedule::CHANGED;
use crate::finding::{FindingKind, Thread, report, report_for};

/// What an NCCL call gives, or why it fails.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) code: Code,
    pub(crate) text: String,
}

#[derive(Default)]
pub(crate) struct Collectives {
    /// By a number that is never used again.
    pub(super) worlds: BTreeMap<u64, World>,
    pub(super) last_world: u64,
    pub(super) ranks: BTreeMap<Handle, Rank>,
    /// The handles that were given out in a group, and are the program's to end even if that has failed.
    pub(crate) promised: BTreeSet<Handle>,
    /// What the latest run of work left waiting for a rank's call.
    pub(in crate::engine) stalled: Vec<Rc<Exchange>>,
    /// Counts the changes that can end such a wait.
    pub(super) changes: u64,
    /// The threads that wait so, by their ids.
    pub(super) waiters: BTreeMap<u32, Waiter>,
    /// How often a wait has been told that its work failed.
    pub(in crate::engine) told: u64,
}

/// All ranks of one communicator.
#[derive(Default)]
pub(super) struct World {
    /// 0 until a rank has joined.
    pub(super) size: usize,
    /// Those that have joined, ended ones too.
    pub(super) members: BTreeMap<usize, Member>,
    /// The meetings that lack a call, oldest first.
    pub(super) open: BTreeMap<Channel, VecDeque<Rc<Meeting>>>,
    /// The seats that have used each channel.
    pub(super) connected: BTreeMap<Channel, BTreeSet<usize>>,
    /// What each rank has asked of the split that is under way.
    pub(super) choices: BTreeMap<usize, Choice>,
    /// Its first failure, and from when its work stops waiting for calls, which can no longer be made.
    pub(super) failure: Option<(Failure, Instant)>,
    pub(super) watch: Watch,
    /// It gets the communicator's findings, since the thread that comes upon one may work for another test.
    pub(super) creator: Option<Arc<Thread>>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) gpu: usize,
    pub(super) life: Life,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Life {
    Active,
    Finalized,
    Destroyed,
    Aborted,
}

/// What a rank waits for on the host.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Join,
    Split,
    Finalize,
}

/// What the program holds as an `ncclComm_t`.
pub(crate) struct Rank {
    pub(super) world: u64,
    pub(crate) index: usize,
    pub(crate) size: usize,
    pub(crate) gpu: usize,
    pub(crate) context: Handle,
    pub(crate) is_blocking: bool,
    /// A call has answered `ncclInProgress`, and the program has not been told of its end.
    pub(crate) is_in_progress: bool,
    /// A thread is waiting inside one of its calls.
    pub(super) has_blocked_call: bool,
    /// A rank that does not block keeps the failure of any call.
    pub(crate) failure: Option<Failure>,
    /// Shared with each graph node that has its calls.
    pub(crate) graphs: Rc<()>,
    pub(crate) registrations: BTreeSet<Handle>,
    pub(super) step: Option<Step>,
    /// Its latest group's calls that were the first of their channels.
    pub(super) connecting: Vec<Call>,
    /// Its latest exchange, which the next one follows.
    pub(super) last: Option<Point>,
    /// An exchange that was given up, and the count in `told` at which a wait learned of that.
    pub(super) given_up: Option<(Mark, Option<u64>)>,
}

impl Failure {
    pub(crate) fn argument(text: impl Display) -> Self {
        Self {
            code: Code::ncclInvalidArgument,
            text: text.to_string(),
        }
    }

    pub(crate) fn usage(text: impl Display) -> Self {
        Self {
            code: Code::ncclInvalidUsage,
            text: text.to_string(),
        }
    }

    pub(crate) fn reported(self, kind: FindingKind) -> Self {
        report(kind, self.text.clone());
        self
    }
}

impl From<CUresult> for Failure {
    fn from(error: CUresult) -> Self {
        let name: &str = code::ERRORS
            .iter()
            .find(|(it, _)| *it == error)
            .map_or("UNKNOWN", |(_, name)| name);
        Self {
            code: Code::ncclUnhandledCudaError,
            text: format!("a driver call failed with CUDA_ERROR_{name}"),
        }
    }
}

impl World {
    pub(super) fn life(&self, rank: usize) -> Life {
        self.members
            .get(&rank)
            .map_or(Life::Active, |member| member.life)
    }

    /// Words for the ranks that something waits for. `lack` is what those that are still active have not done.
    pub(super) fn name(&self, ranks: impl Iterator<Item = usize>, lack: &str) -> String {
        const MOST: usize = 16;
        let name = |rank: usize| match self.life(rank) {
            Life::Active => format!("rank {rank}, which {lack}"),
            Life::Finalized => format!("rank {rank}, which was finalized"),
            Life::Destroyed => format!("rank {rank}, which was destroyed"),
            Life::Aborted => format!("rank {rank}, which was aborted"),
        };
        let mut names: Vec<String> = ranks.take(MOST + 1).map(name).collect();
        names
            .iter_mut()
            .skip(MOST)
            .for_each(|last| *last = "more".into());
        names.join(", and for ")
    }
}

impl Collectives {
    /// A handle that is not null and not alive would be undefined behaviour in NCCL.
    pub(crate) fn rank(&mut self, handle: Handle) -> Outcome<&mut Rank> {
        self.ranks.get_mut(&handle).ok_or_else(|| match handle {
            0 => Failure::argument("the communicator is null"),
            _ => Failure::argument(format!(
                "communicator handle {handle:#x} was destroyed, or never created"
            ))
            .reported(FindingKind::BadHandle),
        })
    }

    /// A rank and its communicator, which lives as long as any of its ranks.
    pub(super) fn both(&mut self, handle: Handle) -> Outcome<(&mut Rank, &mut World)> {
        self.rank(handle)?;
        let found = self
            .ranks
            .get_mut(&handle)
            .and_then(|it| self.worlds.get_mut(&it.world).map(|to| (it, to)));
        found.ok_or_else(|| Failure::argument("the communicator has ended"))
    }

    pub(super) fn unfailed(&mut self, handle: Handle) -> Outcome<(&mut Rank, &mut World)> {
        let (rank, world) = self.both(handle)?;
        let failure: Option<&Failure> = world
            .failure
            .as_ref()
            .map(|(it, _)| it)
            .or(rank.failure.as_ref());
        failure.cloned().map_or(Ok((rank, world)), Err)
    }

    /// A rank that can be asked about itself.
    pub(crate) fn ready(&mut self, handle: Handle) -> Outcome<&mut Rank> {
        let (rank, _) = self.unfailed(handle)?;
        if rank.is_in_progress || rank.step.is_some() {
            return Err(Failure::argument(format!(
                "rank {} is used while its last call is in progress: ask ncclCommGetAsyncError until it gives ncclSuccess",
                rank.index
            )));
        }
        Ok(rank)
    }

    /// A rank that can be given work.
    pub(crate) fn active(&mut self, handle: Handle) -> Outcome<&mut Rank> {
        self.ready(handle)?;
        let (rank, world) = self.both(handle)?;
        match world.life(rank.index) {
            Life::Active => Ok(rank),
            _ => Err(Failure::argument(format!(
                "rank {} was finalized already",
                rank.index
            ))),
        }
    }

    /// Makes the failure of a call that of its rank, if that does not block.
    pub(crate) fn keep(&mut self, handle: Handle, failure: &Failure) {
        if let Some(rank) = self.ranks.get_mut(&handle).filter(|rank| !rank.is_blocking) {
            rank.failure.get_or_insert_with(|| failure.clone());
        }
    }

    /// Notes that a rank has done something that others may be waiting for.
    pub(super) fn note_change(&mut self, world: u64) {
        self.changes += 1;
        self.worlds
            .entry(world)
            .and_modify(|world| world.watch = Watch::default());
        CHANGED.notify_all();
    }

    /// Fails every rank of a communicator, and gives its first failure.
    pub(super) fn fail(&mut self, world: u64, failure: Failure, from: Instant) -> Failure {
        self.note_change(world);
        let Some(world) = self.worlds.get_mut(&world) else {
            return failure;
        };
        world.choices.clear();
        world.failure.get_or_insert((failure, from)).0.clone()
    }

    /// The same for a fault of the program, which is a finding unless it only follows from an earlier one.
    pub(super) fn condemn(&mut self, world: u64, text: impl Display, from: Instant) -> Failure {
        let failure = Failure::usage(format!("in communicator {world}, {text}"));
        if self
            .worlds
            .get(&world)
            .is_some_and(|world| world.failure.is_none())
        {
            self.report_in(world, &failure);
        }
        self.fail(world, failure, from)
    }

    pub(super) fn report_in(&self, world: u64, failure: &Failure) {
        let creator = self.worlds.get(&world).and_then(|it| it.creator.clone());
        let thread = creator.unwrap_or_else(Thread::current);
        report_for(FindingKind::Collective, &failure.text, &thread);
    }
}
