//! The ranks of one communicator that are in this process.
//!
//! Between those, NCCL may read and write the user's buffers over a peer link. It enables peer access for contexts,
//! which leaves pools unmapped, so the links are opened here. They also end together: NCCL cannot take one of them down
//! once another has been aborted, nor finish one before the others have begun.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once, OnceLock, Weak};
use std::thread::{self, ThreadId};
use std::time::Duration;

use cuspan_core::interop::{self, PeerAccess};
use cuspan_core::{Device, Error, Result};
use parking_lot::Mutex;

use super::UniqueId;
use super::state::{self, ABORT_PATIENCE, State};

/// Among more GPUs than this, opening every link could leave NCCL none of a GPU's eight peers.
const MOST_LINKED: usize = 9;

static FAMILIES: Mutex<Vec<(Name, Weak<Family>)>> = Mutex::new(Vec::new());

/// The id that the first communicator was joined by and, for each split that leads to this one, which of its parent's that was and
/// the colour.
type Name = (UniqueId, Vec<(usize, u32)>);

pub(super) struct Family {
    name: Name,
    /// How many ranks there are, in all processes.
    size: AtomicUsize,
    devices: Mutex<Vec<Device>>,
    /// Those that have joined, dropped ones too, with their timeouts.
    ranks: Mutex<Vec<(Arc<Mutex<State>>, Duration)>>,
    /// Why it was aborted. This tells a thread that holds a rank's state and waits for other ranks to give up.
    failure: OnceLock<Error>,
    /// Who last captured an operation, and for which GPU.
    captured: Mutex<Option<(ThreadId, Device)>>,
    warned: Once,
}

impl Family {
    /// Adds some of `size` ranks, and opens their links. A probe waits for its GPUs, so this comes before NCCL's
    /// set-up, while no rank can have queued a collective.
    pub(super) fn join(id: &UniqueId, size: usize, devices: &[Device]) -> Result<Arc<Self>> {
        let family = Self::of((*id, Vec::new()));
        let mut members = family.devices.lock();
        members.extend(devices);
        // Others may be yet to come.
        if size.min(Device::count()?) <= MOST_LINKED {
            for (accessor, owner) in crate::topology::ordered_pairs(&members) {
                crate::link::try_direct(&accessor.context()?, &owner.context()?, None, || Ok(()))?;
            }
        }
        drop(members);
        Ok(family)
    }

    /// Adds a rank to what this one's `nth` split gives for `color`. It has the links that are open already.
    pub(super) fn child(&self, nth: usize, color: u32, device: Device) -> Arc<Self> {
        let mut name: Name = self.name.clone();
        name.1.push((nth, color));
        let child = Self::of(name);
        child.devices.lock().push(device);
        child
    }

    fn of(name: Name) -> Arc<Self> {
        let mut families = FAMILIES.lock();
        families.retain(|(_, family)| family.strong_count() > 0);
        families
            .iter()
            .filter(|(known, _)| *known == name)
            .find_map(|(_, family)| family.upgrade())
            .unwrap_or_else(|| {
                let (size, devices, ranks, failure, captured) = Default::default();
                let family = Arc::new(Self {
                    name: name.clone(),
                    size,
                    devices,
                    ranks,
                    failure,
                    captured,
                    warned: Once::new(),
                });
                families.push((name, Arc::downgrade(&family)));
                family
            })
    }

    /// Takes over a rank that has joined, as one of `size`.
    pub(super) fn add(&self, state: State, size: usize, timeout: Duration) -> Arc<Mutex<State>> {
        self.size.store(size, Ordering::Relaxed);
        let state = Arc::new(Mutex::new(state));
        self.ranks.lock().push((state.clone(), timeout));
        self.failure.get().inspect(|why| self.abort(why));
        state
    }

    pub(super) fn check_wanted(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Aborts every rank. The caller holds none of their states.
    pub(super) fn abort(&self, why: &Error) {
        self.abort_with(Vec::new(), why, ABORT_PATIENCE);
    }

    /// The same, along with ranks that have failed to join.
    pub(super) fn abort_with(&self, joining: Vec<State>, why: &Error, patience: Duration) {
        let why = self.failure.get_or_init(|| why.clone());
        let mut states: Vec<Arc<Mutex<State>>> =
            joining.into_iter().map(Mutex::new).map(Arc::new).collect();
        states.extend(self.ranks.lock().iter().map(|(state, _)| state.clone()));
        state::abort(states.iter().map(|state| state.lock()), why, patience);
    }

    /// Warns once where one thread captures for several GPUs: NCCL's replays wait for each other on the host.
    pub(super) fn note_capture(&self, device: Device) {
        let this = thread::current().id();
        if self
            .captured
            .lock()
            .replace((this, device))
            .is_some_and(|last| last.0 == this && last.1 != device)
        {
            self.warned.call_once(|| {
                tracing::warn!("one thread captures several GPUs' collectives, whose replay can deadlock: use a thread and a graph for each GPU");
            });
        }
    }

    /// The accessor and the owner of each open link among its GPUs.
    pub(super) fn links(&self) -> Vec<(Device, Device)> {
        let mut pairs = crate::topology::ordered_pairs(&self.devices.lock());
        pairs.retain(|(accessor, owner)| {
            interop::peer_access(*accessor, *owner) != PeerAccess::None
        });
        pairs
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let ranks = std::mem::take(self.ranks.get_mut());
        let (flushes, timeout) = (
            ranks.len() < *self.size.get_mut(),
            ranks.iter().map(|(_, timeout)| *timeout).max(),
        );
        interop::release(move || {
            state::close(
                ranks.iter().map(|(state, _)| state.lock()),
                flushes,
                timeout.unwrap_or_default(),
            );
            Ok(())
        });
    }
}
