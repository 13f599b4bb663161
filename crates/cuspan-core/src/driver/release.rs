//! Giving things back to the driver from `Drop`, which can run anywhere.
//!
//! In a host callback the work moves to another thread. In a forked child it is leaked. In a capture it
//! happens for real, outside the graph. A failure is logged, except after a fault, which has been reported.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, ReentrantMutex};

use super::{Failure, Relaxed, outside_capture, permitted};
use crate::error::{ErrorKind, Result};

struct Deferred {
    work: VecDeque<Box<dyn FnOnce() -> Result<()> + Send>>,
    has_thread: bool,
}

static DEFERRED: Mutex<Deferred> = Mutex::new(Deferred {
    work: VecDeque::new(),
    has_thread: false,
});
static EVER_DEFERRED: AtomicBool = AtomicBool::new(false);
static FLUSHING: ReentrantMutex<()> = ReentrantMutex::new(());

/// Runs clean-up that calls CUDA, from a `Drop` or anywhere else.
///
/// It runs at once, and outside any capture. In a host callback or a scope that only queues, where cuspan cannot be used, it runs on a thread of
/// cuspan's instead, and the next sync of a GPU or a context waits for it. In a forked child it is leaked. An error is
/// logged through `tracing`.
#[inline(always)]
pub fn release(work: impl FnOnce() -> Result<()> + Send + 'static) {
    match permitted() {
        Ok(()) => run(work),
        Err(Failure::Restricted(_)) => defer(Box::new(work)),
        Err(_) => std::mem::forget(work),
    }
}

#[inline(always)]
fn run(work: impl FnOnce() -> Result<()>) {
    let _relaxed = Relaxed::if_guest();
    match outside_capture(work) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::Fault => {
            tracing::debug!(%error, "a drop failed after a fault")
        }
        Err(error) => tracing::warn!(%error, "a drop failed, and may have leaked"),
    }
}

#[cold]
fn defer(work: Box<dyn FnOnce() -> Result<()> + Send>) {
    EVER_DEFERRED.store(true, Ordering::Relaxed);
    let mut deferred = DEFERRED.lock();
    deferred.work.push_back(work);
    if !deferred.has_thread {
        let spawned = std::thread::Builder::new()
            .name("cuspan-release".into())
            .spawn(serve);
        deferred.has_thread = spawned.is_ok();
        if let Err(error) = spawned {
            tracing::warn!(%error, "a drop in a host callback waits for the next device sync");
        }
    }
}

fn serve() {
    loop {
        flush_releases();
        let mut deferred = DEFERRED.lock();
        if deferred.work.is_empty() {
            deferred.has_thread = false;
            return;
        }
    }
}

/// Finishes the releases that host callbacks have put off, and says whether there have been any.
pub(crate) fn flush_releases() -> bool {
    let _flushing = FLUSHING.lock();
    for work in std::iter::from_fn(|| DEFERRED.lock().work.pop_front()) {
        // A panic in the user's clean-up has nobody to go to, and must not stop the rest.
        if catch_unwind(AssertUnwindSafe(|| run(work))).is_err() {
            tracing::error!("a release that a host callback put off has panicked");
        }
    }
    EVER_DEFERRED.load(Ordering::Relaxed)
}

/// Something that the driver must be told to let go of.
pub(crate) trait Release: Send + Sized + 'static {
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

impl<T: Release> DerefMut for Owned<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Release> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the value is never used again.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        release(|| value.release());
    }
}

/// Gives a step that must come before a release a second chance: a passing failure, such as no memory for an
/// event, should not cost a leak.
pub(crate) fn retry_once<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    step().or_else(|_| step())
}
