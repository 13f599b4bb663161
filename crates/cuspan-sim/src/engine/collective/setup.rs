//! Joining, splitting and finalizing, which every rank of a communicator has to do.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use cuspan_sys::nccl::{ncclComm_t, ncclResult_t as Code};

use super::world::{Life, Member, Step, World};
use super::{Collectives, Failure, Outcome, Rank};
use crate::driver::{Handle, Sim};
use crate::finding::Thread;

/// Where the program wants a new rank's handle. Another thread may be watching it.
#[derive(Clone, Copy)]
pub(crate) struct Place(usize);

/// A rank that is about to join.
#[derive(Clone, Copy)]
pub(crate) struct Joiner {
    pub(crate) index: usize,
    pub(crate) size: usize,
    pub(crate) gpu: usize,
    pub(crate) context: Handle,
    pub(crate) is_blocking: bool,
    /// The one that it will have.
    pub(crate) handle: Handle,
    /// `None` if the program has been given the handle already.
    pub(crate) place: Option<Place>,
}

/// A rank's part in a split. The joiner has its number in the parent.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) color: Option<i32>,
    pub(crate) key: i32,
    pub(crate) joiner: Joiner,
}

impl Place {
    /// Clears it.
    ///
    /// # Safety
    /// It must be null, or stay valid for as long as this is used.
    pub(crate) unsafe fn new(place: *mut ncclComm_t) -> Outcome<Self> {
        if place.is_null() || !place.is_aligned() {
            return Err(Failure::argument(
                "the place for the communicator is null or misaligned",
            ));
        }
        let place = Self(place as usize);
        place.set(0);
        Ok(place)
    }

    pub(crate) fn set(self, handle: Handle) {
        // SAFETY: whoever made this promised that it is valid, and its alignment was checked.
        unsafe { AtomicUsize::from_ptr(self.0 as *mut usize) }.store(handle, Ordering::Release);
    }
}

impl Collectives {
    /// Opens a communicator for ranks to join, and gives its number.
    pub(crate) fn open(&mut self) -> u64 {
        self.last_world += 1;
        let world = World {
            creator: Some(Thread::current()),
            ..World::default()
        };
        self.worlds.insert(self.last_world, world);
        self.last_world
    }

    fn complete(&mut self, world: u64, step: Step) {
        let ranks = self.ranks.values_mut().filter(|rank| rank.world == world);
        ranks.for_each(|rank| _ = rank.step.take_if(|own| *own == step));
    }
}

impl Sim {
    pub(crate) fn join(&mut self, number: u64, joiner: Joiner) -> Outcome<Handle> {
        let Joiner {
            index,
            size,
            gpu,
            context,
            is_blocking,
            handle,
            place,
        } = joiner;
        let all = &mut self.collectives;
        let is_open = |world: &&mut World| world.size == 0 || world.members.len() < world.size;
        let Some(world) = all.worlds.get_mut(&number).filter(is_open) else {
            let text =
                "the unique id has been used already: each communicator needs a new one".into();
            return Err(Failure {
                code: Code::ncclRemoteError,
                text,
            });
        };
        if let Some((failure, _)) = &world.failure {
            return Err(failure.clone());
        }
        if let Some(first) = world.members.keys().next().filter(|_| world.size != size) {
            let text = format!(
                "rank {first} joins as one of {}, and rank {index} as one of {size}",
                world.size
            );
            return Err(all.condemn(number, text, Instant::now()));
        }
        if let Some(other) = world.members.get(&index) {
            let text = format!("GPU {} and GPU {gpu} both join as rank {index}", other.gpu);
            return Err(all.condemn(number, text, Instant::now()));
        }
        if let Some((other, _)) = world.members.iter().find(|(_, member)| member.gpu == gpu)
            && !std::env::var("NCCL_MULTI_RANK_GPU_ENABLE").is_ok_and(|value| value.trim() == "1")
        {
            let failure =
                Failure::usage(format!("ranks {other} and {index} are both on GPU {gpu}"));
            return Err(all.fail(number, failure, Instant::now()));
        }
        world.size = size;
        world.members.insert(
            index,
            Member {
                gpu,
                life: Life::Active,
            },
        );
        let is_full: bool = world.members.len() == size;
        let (failure, graphs, registrations, connecting, last, given_up) = Default::default();
        let rank = Rank {
            world: number,
            index,
            size,
            gpu,
            context,
            is_blocking,
            is_in_progress: false,
            has_blocked_call: false,
            failure,
            graphs,
            registrations,
            step: Some(Step::Join),
            connecting,
            last,
            given_up,
        };
        all.ranks.insert(handle, rank);
        if is_full {
            all.complete(number, Step::Join);
        }
        all.note_change(number);
        place.inspect(|place| place.set(handle));
        Ok(handle)
    }

    pub(crate) fn split(&mut self, handle: Handle, choice: Choice) -> Outcome {
        self.collectives.active(handle)?;
        let (rank, world) = self.collectives.both(handle)?;
        rank.step = Some(Step::Split);
        world.choices.insert(rank.index, choice);
        let (number, is_full) = (rank.world, world.choices.len() == world.size);
        let choices = if is_full {
            std::mem::take(&mut world.choices)
        } else {
            BTreeMap::new()
        };
        self.collectives.note_change(number);
        let mut choices: Vec<Choice> = choices
            .into_values()
            .filter(|it| it.color.is_some())
            .collect();
        choices.sort_by_key(|it| (it.color, it.key, it.joiner.index));
        for alike in choices.chunk_by(|one, other| one.color == other.color) {
            let child: u64 = self.collectives.open();
            for (index, choice) in alike.iter().enumerate() {
                self.join(
                    child,
                    Joiner {
                        index,
                        size: alike.len(),
                        ..choice.joiner
                    },
                )?;
            }
        }
        if is_full {
            self.collectives.complete(number, Step::Split);
        }
        Ok(())
    }

    pub(crate) fn finalize(&mut self, handle: Handle) -> Outcome {
        self.collectives.active(handle)?.step = Some(Step::Finalize);
        self.collectives.retire(handle, Life::Finalized)
    }
}
