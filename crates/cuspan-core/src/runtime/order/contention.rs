//! Waiting for memory that another thread holds while it queues its work.
//!
//! A thread inside a scope holds the scope's memory, and may ask for more. So two such threads can
//! each wait for the other. They list whom they wait for, and the one that finds a circle gives up.

use std::time::{Duration, Instant};

use cuspan_order::{Extent, ThreadId};
use parking_lot::Mutex;

use super::{Use, this_thread};
use crate::driver;
use crate::error::{Error, ErrorKind, Result};

/// The pause between two looks doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

static WAITERS: Mutex<Vec<Waiter>> = Mutex::new(Vec::new());

/// A thread that waits inside a scope.
struct Waiter {
    thread: ThreadId,
    holder: ThreadId,
    /// When it began to wait. It has released nothing since.
    since: Instant,
    /// It has seen `holder` hold the memory after this.
    confirmed: Instant,
}

/// Returns once no other thread holds the memory of `used`.
pub(super) fn wait_for_holders(used: &Use<'_>) -> Result<()> {
    let thread = this_thread();
    let extent = Extent {
        range: used.range,
        set: used.set,
    };
    if !driver::is_in_scope() {
        used.tracker
            .wait_for_other_threads(extent, used.access, thread);
        return Ok(());
    }

    let since = Instant::now();
    let mut pause = Duration::from_micros(1);
    loop {
        let confirmed = Instant::now();
        let holder = used.tracker.other_holder(extent, used.access, thread);
        let mut waiters = WAITERS.lock();
        waiters.retain(|waiter| waiter.thread != thread);
        let Some(holder) = holder else {
            return Ok(());
        };
        let waiter = Waiter {
            thread,
            holder,
            since,
            confirmed,
        };
        if closes_a_circle(&waiter, &waiters) {
            drop(waiters);
            let message = format!(
                "cannot use {} inside this scope: another thread's scope holds it, and is waiting \
                 for memory that this scope holds; name that memory in the scope",
                used.owner.share().describe()
            );
            return Err(Error::new(ErrorKind::InUse, message));
        }
        waiters.push(waiter);
        drop(waiters);
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn closes_a_circle(first: &Waiter, others: &[Waiter]) -> bool {
    let mut waiter = first;
    for _ in 0..=others.len() {
        let next = if waiter.holder == first.thread {
            Some(first)
        } else {
            others.iter().find(|other| other.thread == waiter.holder)
        };
        // The holder may have released the memory after the look, and only then begun to wait.
        let Some(next) = next.filter(|next| next.since < waiter.confirmed) else {
            return false;
        };
        if next.thread == first.thread {
            return true;
        }
        waiter = next;
    }
    false
}
