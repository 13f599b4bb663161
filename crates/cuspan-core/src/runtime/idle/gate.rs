//! Keeping blocking work from being queued while a call waits for the whole context.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};

use super::streams::StreamRoom;
use crate::runtime::Context;

static BLOCKERS_SO_FAR: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// How many passes of each kind this thread holds, over all contexts.
    static OWN_BLOCKERS: Cell<usize> = const { Cell::new(0) };
    static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// Admits any number of threads that queue blocking work, or any number that make calls which
/// wait for the whole context, but never both. Other work does not go through it.
#[derive(Default)]
pub(in crate::runtime) struct Gate {
    passes: Mutex<Passes>,
    call_ended: Condvar,
    pub(super) stream_room: StreamRoom,
}

#[derive(Default)]
struct Passes {
    blockers: usize,
    calls: usize,
}

/// The right to queue work that may wait for the host or for another process.
pub(in crate::runtime) struct BlockerPass(Context);

impl BlockerPass {
    /// Waits for the calls that are under way. They end, because nothing that they wait for is
    /// blocked.
    pub(in crate::runtime) fn take(context: &Context) -> Self {
        let gate = context.gate();
        let mut passes = gate.passes.lock();
        // A clean-up may run the user's code, which must not wait for that same clean-up.
        while passes.calls > 0 && OWN_CALLS.get() == 0 {
            gate.call_ended.wait(&mut passes);
        }
        passes.blockers += 1;
        BLOCKERS_SO_FAR.fetch_add(1, Ordering::Relaxed);
        OWN_BLOCKERS.set(OWN_BLOCKERS.get() + 1);
        Self(context.unleased())
    }
}

impl Drop for BlockerPass {
    fn drop(&mut self) {
        OWN_BLOCKERS.set(OWN_BLOCKERS.get() - 1);
        self.0.gate().passes.lock().blockers -= 1;
    }
}

/// How many blocking operations the process has begun to queue, in all contexts.
pub(super) fn blockers_so_far() -> u64 {
    BLOCKERS_SO_FAR.load(Ordering::Relaxed)
}

pub(super) fn is_queuing_a_blocker() -> bool {
    OWN_BLOCKERS.get() > 0
}

/// The right to make a call that waits for a whole context.
pub(super) struct CallPass(Context);

impl CallPass {
    /// Returns `None` while a thread is queuing blocking work.
    pub(super) fn try_take(context: &Context) -> Option<Self> {
        let mut passes = context.gate().passes.lock();
        if passes.blockers > 0 {
            return None;
        }
        passes.calls += 1;
        OWN_CALLS.set(OWN_CALLS.get() + 1);
        Some(Self(context.clone()))
    }
}

impl Drop for CallPass {
    fn drop(&mut self) {
        OWN_CALLS.set(OWN_CALLS.get() - 1);
        let gate = self.0.gate();
        gate.passes.lock().calls -= 1;
        gate.call_ended.notify_all();
    }
}
