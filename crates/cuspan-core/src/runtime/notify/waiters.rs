//! The threads that wait for events on behalf of futures. They start on first need, and sleep when there is no work.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::thread;

use cuspan_order::Point;
use parking_lot::{Condvar, Mutex};

use crate::driver::{self, Callback, Relaxed};
use crate::runtime::order::{self, Recorded};

const MOST_WAITERS: usize = 4;

/// The driver spins as it waits, so they leave at least half of the processors to the program.
static ALLOWED: LazyLock<usize> = LazyLock::new(|| {
    (thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, MOST_WAITERS)
});

static WAITERS: Mutex<Vec<Waiter>> = Mutex::new(Vec::new());
static HAS_WORK: [Condvar; MOST_WAITERS] = [const { Condvar::new() }; MOST_WAITERS];

/// One thread's work. It is all of one stream and in order, so none of it waits behind anything that it does not follow.
#[derive(Default)]
struct Waiter {
    work: VecDeque<(Arc<Recorded>, Callback)>,
    /// The last point that it has been given. `None` while it is idle.
    last: Option<Point>,
}

/// Has a thread wait for an event and then run `callback`, or hands that back if no thread is right for it.
pub(super) fn offer(recorded: &Arc<Recorded>, callback: Callback) -> Result<(), Callback> {
    // Blocked work would keep a thread spinning for good. And a thread would keep any context but the primary one alive
    // after its last user has dropped it.
    if recorded.snapshot.may_block() || !recorded.event.context.is_primary() {
        return Err(callback);
    }
    let (end, mut waiters) = (recorded.snapshot.end(), WAITERS.lock());
    let following = waiters
        .iter()
        .position(|waiter| waiter.last.as_ref().is_some_and(|last| end.covers(last)));
    let idle = || waiters.iter().position(|waiter| waiter.last.is_none());
    let Some(index) = following.or_else(idle).or_else(|| start(&mut waiters)) else {
        return Err(callback);
    };
    waiters[index].work.push_back((recorded.clone(), callback));
    waiters[index].last = Some(end.clone());
    drop(waiters);
    HAS_WORK[index].notify_one();
    Ok(())
}

fn start(waiters: &mut Vec<Waiter>) -> Option<usize> {
    let index = Some(waiters.len()).filter(|index| index < &*ALLOWED)?;
    thread::Builder::new()
        .name("cuspan-wait".into())
        .spawn(move || serve(index))
        .ok()?;
    waiters.push(Waiter::default());
    Some(index)
}

fn serve(index: usize) {
    loop {
        let mut waiters = WAITERS.lock();
        HAS_WORK[index].wait_while(&mut waiters, |waiters| waiters[index].work.is_empty());
        let next = waiters[index].work.pop_front();
        drop(waiters);
        let Some((recorded, callback)) = next else {
            continue;
        };
        let relaxed = Relaxed::if_guest();
        let outcome = order::sync_event(&recorded);
        drop((recorded, relaxed));
        // Before the wake, so that the task's next future finds this thread idle.
        {
            let waiter = &mut WAITERS.lock()[index];
            waiter.last.take_if(|_| waiter.work.is_empty());
        }
        driver::as_callback(|| callback(outcome));
    }
}
