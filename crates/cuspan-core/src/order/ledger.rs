//! The lock over all ordering state.
//!
//! One lock, not one for each buffer: an operation claims all its buffers at once, which leaves no lock order
//! to get wrong, and takes one or two lock rounds however many buffers it has.

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::timelines::Timelines;

/// Proof of holding the ledger's lock. There is only one.
pub(super) struct Key(());

pub(super) struct Ledger {
    pub(super) key: Key,
    pub(super) timelines: Timelines,
    claims: u64,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { key: Key(()), timelines: Timelines::new(), claims: 0 });
static CHANGED: Condvar = Condvar::new();

impl Ledger {
    #[inline]
    pub(super) fn new_claim_id(&mut self) -> u64 {
        self.claims += 1;
        self.claims
    }
}

/// Runs `visit` under the lock. It must not drop a stream, a context or a mark.
#[inline(always)]
pub(super) fn with<R>(visit: impl FnOnce(&mut Ledger) -> R) -> R {
    let mut ledger = LEDGER.lock();
    let result = visit(&mut ledger);
    unlock(ledger);
    result
}

/// Like [`with`], but sleeps until `visit` has an answer.
#[inline]
pub(super) fn until<R>(mut visit: impl FnMut(&mut Ledger) -> Option<R>) -> R {
    let mut ledger = LEDGER.lock();
    loop {
        if let Some(result) = visit(&mut ledger) {
            unlock(ledger);
            return result;
        }
        CHANGED.wait(&mut ledger);
    }
}

#[inline(always)]
fn unlock(ledger: MutexGuard<'_, Ledger>) {
    if !ledger.timelines.spent.is_empty() {
        return unlock_and_drop_spent(ledger);
    }
    drop(ledger);
    CHANGED.notify_all();
}

#[inline(never)]
fn unlock_and_drop_spent(mut ledger: MutexGuard<'_, Ledger>) {
    let _spent = std::mem::take(&mut ledger.timelines.spent);
    drop(ledger);
    CHANGED.notify_all();
}

/// Tells the calling thread from the others.
#[inline]
pub(super) fn this_thread() -> usize {
    thread_local! {
        static PLACE: u8 = const { 0 };
    }
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}
