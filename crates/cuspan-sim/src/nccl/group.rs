//! Each thread's group of calls, which take effect at its end. A call outside one is a group of its own.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use cuspan_sys::nccl::ncclResult_t as Code;

use super::answer::{answer, answer_with, release, with_driver};
use crate::driver::{Handle, Locked, Sim};
use crate::engine::collective::{Call, Choice, Failure, Joiner, Outcome};

pub(super) enum Task {
    /// With the communicator's number.
    Join(u64, Joiner),
    Split(Handle, Choice),
    Finalize(Handle),
    Destroy(Handle),
    /// With the rank and the stream.
    Call(Handle, Call, Handle),
}

struct Group {
    depth: usize,
    tasks: Vec<Task>,
    /// That of its first call to fail, after which none of its calls takes effect.
    failure: Option<Failure>,
}

thread_local! {
    // It has no destructor, so the destructors of other thread-locals can still call NCCL. It holds no memory between groups.
    static GROUP: RefCell<ManuallyDrop<Group>> =
        const { RefCell::new(ManuallyDrop::new(Group { depth: 0, tasks: Vec::new(), failure: None })) };
}

pub(super) fn start() -> Code {
    GROUP.with_borrow_mut(|group| group.depth += 1);
    Code::ncclSuccess
}

pub(super) fn end() -> Code {
    answer_with(close)
}

fn close() -> Outcome<Code> {
    let tasks: Vec<Task> = GROUP.with_borrow_mut(|group| {
        group.depth = group
            .depth
            .checked_sub(1)
            .ok_or_else(|| Failure::usage("no group was started"))?;
        if group.depth > 0 {
            return Ok(Vec::new());
        }
        let tasks: Vec<Task> = std::mem::take(&mut group.tasks);
        group.failure.take().map_or(Ok(tasks), Err)
    })?;
    if tasks.is_empty() {
        Ok(Code::ncclSuccess)
    } else {
        with_driver(|sim| run(sim, &tasks))
    }
}

pub(super) fn is_open() -> bool {
    GROUP.with_borrow(|group| group.depth > 0)
}

/// Fails the group that is open, if one is.
pub(super) fn spoil(failure: Failure) -> Failure {
    GROUP.with_borrow_mut(|group| {
        if group.depth > 0 {
            group.failure.get_or_insert_with(|| failure.clone());
        }
    });
    failure
}

/// Adds the tasks that `make` gives. `rank` is the one that the call is about, or null.
pub(super) fn add<T: IntoIterator<Item = Task>>(
    rank: Handle,
    make: impl FnOnce(&mut Locked) -> Outcome<T>,
) -> Code {
    answer_with(|| {
        let made: Outcome<T> =
            with_driver(|sim| make(sim).inspect_err(|why| sim.collectives.keep(rank, why)));
        let tasks: T = made.map_err(spoil)?;
        start();
        GROUP.with_borrow_mut(|group| group.tasks.extend(tasks));
        close()
    })
}

pub(super) fn destroy(rank: Handle) -> Code {
    match rank {
        0 => Code::ncclSuccess,
        _ if is_open() => add(rank, |_| Ok([Task::Destroy(rank)])),
        _ => answer(|| release(|sim| Sim::destroy(sim, rank))),
    }
}

fn is_blocking(sim: &mut Sim, tasks: &[Task]) -> Outcome<bool> {
    let mut all: Option<bool> = None;
    for task in tasks {
        let own: bool = match task {
            Task::Join(_, joiner) => joiner.is_blocking,
            Task::Split(rank, _) | Task::Finalize(rank) | Task::Call(rank, ..) => {
                sim.collectives.rank(*rank)?.is_blocking
            }
            Task::Destroy(_) => continue,
        };
        if *all.get_or_insert(own) != own {
            return Err(Failure::argument(
                "a group cannot have both blocking and non-blocking communicators",
            ));
        }
    }
    Ok(all.unwrap_or(true))
}

/// Queues each rank's calls, in the order in which the ranks first appear, and gives those ranks.
fn queue(sim: &mut Sim, tasks: &[Task]) -> Vec<Outcome<Handle>> {
    let mut exchanges: Vec<(Handle, Vec<(Call, Handle)>)> = Vec::new();
    for task in tasks {
        let Task::Call(rank, call, stream) = *task else {
            continue;
        };
        match exchanges.iter_mut().find(|(known, _)| *known == rank) {
            Some((_, calls)) => calls.push((call, stream)),
            None => exchanges.push((rank, vec![(call, stream)])),
        }
    }
    let queue_one = |(rank, calls): (Handle, Vec<(Call, Handle)>)| {
        sim.queue_exchange(rank, &calls)
            .inspect_err(|why| sim.collectives.keep(rank, why))
            .map(|()| rank)
    };
    exchanges.into_iter().map(queue_one).collect()
}

/// Begins every task before it waits for any, which is what lets one thread drive several ranks.
fn run(sim: &mut Locked, tasks: &[Task]) -> Outcome<Code> {
    let is_blocking: bool = is_blocking(sim, tasks)?;
    let queued: Vec<Outcome<Handle>> = queue(sim, tasks);
    let begin = |task| match task {
        &Task::Join(world, joiner) => Some((task, sim.join(world, joiner))),
        &Task::Split(rank, choice) => Some((task, sim.split(rank, choice).map(|()| rank))),
        &Task::Finalize(rank) => Some((task, sim.finalize(rank).map(|()| rank))),
        Task::Destroy(_) | Task::Call(..) => None,
    };
    let begun: Vec<(&Task, Outcome<Handle>)> = tasks.iter().filter_map(begin).collect();
    let ranks: Vec<Outcome<Handle>> = queued
        .iter()
        .chain(begun.iter().map(|it| &it.1))
        .cloned()
        .collect();
    let mut outcome: Outcome = ranks.iter().try_for_each(|rank| rank.clone().map(drop));
    if is_blocking {
        outcome = outcome.and_then(|()| {
            queued
                .into_iter()
                .try_for_each(|rank| Sim::settle(sim, rank?))
        });
        for (task, rank) in begun {
            let Ok(rank) = rank else { continue };
            let settled: Outcome = Sim::settle(sim, rank);
            // A call that has failed gives the program no handle to end.
            if let (Task::Join(_, joiner), Err(_)) = (task, &settled) {
                joiner.place.inspect(|place| place.set(0));
                sim.collectives.discard(rank);
            }
            outcome = outcome.and(settled);
        }
    } else {
        for rank in ranks.into_iter().flatten() {
            sim.collectives.rank(rank)?.is_in_progress = true;
        }
    }
    for task in tasks {
        if let Task::Destroy(rank) = task {
            outcome = outcome.and(Sim::destroy(sim, *rank));
        }
    }
    outcome.map(|()| {
        if is_blocking {
            Code::ncclSuccess
        } else {
            Code::ncclInProgress
        }
    })
}
