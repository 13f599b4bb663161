//! Giving things back to the driver from `Drop`, which can run anywhere.
//!
//! In a host callback the work moves to another thread. In a forked child it is leaked. In a capture it
//! happens for real, outside the graph. A failure is logged, except after a fault, which has been reported.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, ReentrantMutex};

use super::{Failure, permitted};
use crate::error::{ErrorKind, Result};
use crate::graph;

type Work = Box<dyn FnOnce() -> Result<()> + Send>;

static DEFERRED: Mutex<VecDeque<Work>> = Mutex::new(VecDeque::new());
static AWAITED: Mutex<VecDeque<Work>> = Mutex::new(VecDeque::new());
static EVER_DEFERRED: AtomicBool = AtomicBool::new(false);
static FLUSHING: ReentrantMutex<()> = ReentrantMutex::new(());

#[inline(always)]
fn release<T: Release>(value: T) {
    match permitted() {
        Ok(()) => run(|| value.release()),
        Err(Failure::InCallback) => defer(Box::new(|| value.release()), T::AWAITED),
        Err(_) => std::mem::forget(value),
    }
}

#[inline(always)]
fn run(work: impl FnOnce() -> Result<()>) {
    match graph::outside_capture(work) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::Fault => {
            tracing::debug!(%error, "a drop failed after a fault")
        }
        Err(error) => tracing::warn!(%error, "a drop failed, and may have leaked"),
    }
}

#[cold]
fn defer(work: Work, awaited: bool) {
    EVER_DEFERRED.store(true, Ordering::Relaxed);
    let mut deferred = if awaited { &AWAITED } else { &DEFERRED }.lock();
    deferred.push_back(work);
    let flush = move || if awaited { run_all(&AWAITED) } else { _ = flush_releases() };
    // An awaited release gets a thread of its own, since the one before it may be waiting for it.
    if (awaited || deferred.len() == 1)
        && let Err(error) = std::thread::Builder::new().name("cuspan-release".into()).spawn(flush)
    {
        tracing::warn!(%error, "a drop in a host callback waits for the next device sync");
    }
}

fn run_all(list: &Mutex<VecDeque<Work>>) {
    std::iter::from_fn(|| list.lock().pop_front()).for_each(run);
}

/// Finishes the releases that host callbacks have put off, and says whether there have been any.
pub(crate) fn flush_releases() -> bool {
    run_all(&AWAITED);
    let _flushing = FLUSHING.lock();
    run_all(&DEFERRED);
    EVER_DEFERRED.load(Ordering::Relaxed)
}

/// Something that the driver must be told to let go of.
pub(crate) trait Release: Send + Sized + 'static {
    /// Whether other releases may wait for this one, which must then never be put off behind them.
    const AWAITED: bool = false;

    fn release(self) -> Result<()>;
}

/// Hands its value to [`release`] when dropped.
pub(crate) struct Owned<T: Release>(ManuallyDrop<T>);

impl<T: Release> Owned<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T: Release> Deref for Owned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Release> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the value is never used again.
        release(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}

/// Gives a step that must come before a release a second chance: a passing failure, such as no memory for an
/// event, should not cost a leak.
pub(crate) fn twice<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    step().or_else(|_| step())
}
