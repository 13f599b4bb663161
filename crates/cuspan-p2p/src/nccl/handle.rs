//! NCCL's handle for one rank, and ending it.
//!
//! A blocking communicator queues a call in a fifth of the time that a non-blocking one takes. But
//! a thread can then be stuck inside NCCL, and aborting frees the communicator under that thread.
//! So an abort has two steps. Inside a group, `ncclCommAbort` only raises the flag that makes the
//! stuck call return, and it is `ncclGroupEnd` that frees. In between we wait for the thread.
//!
//! NCCL may never return from ending a rank, or only once another rank has begun to end too. So
//! each rank ends on a thread of its own, and the caller waits up to a deadline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use cuspan_core::{Context, Error, Result, internal, interop};
use cuspan_sys::nccl::{ncclComm_t, ncclResult_t};
use parking_lot::{Mutex, MutexGuard};

use super::library::{can_abort_blocked_calls, check, load, poll};
use super::messenger::Channel;
use crate::invalid;

/// How long an abort is waited for. NCCL finishes one only when no graph uses the communicator any more.
pub(super) const ABORT_PATIENCE: Duration = Duration::from_secs(3);
/// A thread that has not left NCCL after this long counts as stuck there.
const STUCK_AFTER: Duration = Duration::from_millis(50);

const CLOSE: &str = "close a communicator";
const ABORT: &str = "abort a communicator";

pub(super) struct Handle {
    raw: ncclComm_t,
    context: Context,
    /// Locked by the thread that is calling NCCL. It has the reason once the handle is invalid.
    calls: Mutex<Option<Error>>,
    is_ending: AtomicBool,
    has_ended: AtomicBool,
}

// SAFETY: any thread may use a communicator, and `calls` admits one at a time.
unsafe impl Send for Handle {}
// SAFETY: the same.
unsafe impl Sync for Handle {}

/// The right to call NCCL with a live handle.
pub(super) struct Locked<'a> {
    raw: ncclComm_t,
    _calls: MutexGuard<'a, Option<Error>>,
}

impl Handle {
    /// Takes over a handle that NCCL has just made. `None` if that is null.
    pub(super) fn new(raw: ncclComm_t, context: &Context) -> Option<Arc<Self>> {
        if raw.is_null() {
            return None;
        }
        Some(Arc::new(Self {
            raw,
            context: context.clone(),
            calls: Mutex::new(None),
            is_ending: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
        }))
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    /// NCCL's handle, which may have been ended.
    pub(super) fn raw(&self) -> ncclComm_t {
        self.raw
    }

    /// Waits until no other thread is calling NCCL with it. Returns an error once it has been ended.
    pub(super) fn lock(&self) -> Result<Locked<'_>> {
        self.check_live(self.calls.lock())
    }

    fn check_live<'a>(&self, calls: MutexGuard<'a, Option<Error>>) -> Result<Locked<'a>> {
        match &*calls {
            Some(reason) => Err(reason.clone()),
            None => Ok(Locked {
                raw: self.raw,
                _calls: calls,
            }),
        }
    }

    /// Returns the error that NCCL's own threads have met, such as a closed connection. This does
    /// not wait: a thread that is calling NCCL learns of that error itself.
    pub(super) fn check_in_background(&self) -> Result<()> {
        let locked = self.calls.try_lock().map(|calls| self.check_live(calls));
        match locked {
            Some(Ok(locked)) => locked.is_settled("complete a collective").map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    /// Begins to abort the rank, unless it is ending already. That releases its streams. The other
    /// processes are told through `channel` first.
    pub(super) fn begin_abort(self: &Arc<Self>, reason: &Error, channel: Option<&Arc<Channel>>) {
        if self.is_ending.swap(true, Ordering::AcqRel) {
            return;
        }
        let reason = reason.clone();
        let channel = channel.cloned();
        self.end_on_a_thread(move |handle| {
            if let Some(channel) = channel {
                channel.tell(&reason);
            }
            handle.abort(reason)
        });
    }

    fn abort(&self, reason: Error) -> Result<()> {
        let nccl = load()?;
        let abort = nccl.ncclCommAbort()?;
        let calls = match can_abort_blocked_calls()? {
            true => self.calls.try_lock_for(STUCK_AFTER),
            // The communicator is non-blocking, and its callers give up when they see the failure.
            false => Some(self.calls.lock()),
        };
        if let Some(mut calls) = calls {
            *calls = Some(reason);
            drop(calls);
            // SAFETY: no thread is using the handle, and none can any more.
            return check(unsafe { abort(self.raw) }, ABORT).map(drop);
        }
        let start_group = nccl.ncclGroupStart()?;
        let end_group = nccl.ncclGroupEnd()?;
        // SAFETY: the group is ended below.
        check(unsafe { start_group() }, ABORT)?;
        // SAFETY: in a group this frees nothing, and only raises flags that NCCL's calls poll.
        let raised = check(unsafe { abort(self.raw) }, ABORT);
        *self.calls.lock() = Some(reason);
        // SAFETY: the stuck thread has left NCCL, and no other can use the handle any more.
        let freed = check(unsafe { end_group() }, ABORT);
        raised.and(freed).map(drop)
    }

    /// Sends what is still on its way to other processes. This blocks until their ranks do the same.
    fn flush(&self) -> Result<()> {
        let finalize = load()?.ncclCommFinalize()?;
        let locked = self.lock()?;
        // SAFETY: the communicator is live, idle and locked.
        let mut is_done = check(unsafe { finalize(locked.raw) }, CLOSE)?;
        while !is_done && !self.is_ending.load(Ordering::Acquire) {
            thread::sleep(Duration::from_millis(1));
            is_done = locked.is_settled(CLOSE)?;
        }
        Ok(())
    }

    fn destroy(&self) -> Result<()> {
        let destroy = load()?.ncclCommDestroy()?;
        *self.calls.lock() = Some(invalid("the communicator is closed"));
        // SAFETY: no thread is using the handle, and none can any more.
        check(unsafe { destroy(self.raw) }, CLOSE).map(drop)
    }

    fn end_on_a_thread(self: &Arc<Self>, end: impl FnOnce(&Self) -> Result<()> + Send + 'static) {
        let handle = self.clone();
        let spawned = spawn("cuspan-nccl-end", move || {
            if let Err(error) = handle.in_its_context(end) {
                tracing::warn!(%error, "a communicator did not end cleanly");
            }
            handle.has_ended.store(true, Ordering::Release);
        });
        if let Err(error) = spawned {
            tracing::warn!(%error, "a communicator is leaked");
        }
    }

    /// NCCL chooses the GPU itself, so the step runs even if the context cannot be made current. The
    /// other ranks would wait for it.
    fn in_its_context(&self, step: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let mut step = Some(step);
        let mut run = || step.take().map_or(Ok(()), |step| step(self));
        match interop::with_context(&self.context, &mut run) {
            Ok(outcome) => outcome,
            Err(_) => run(),
        }
    }
}

impl Locked<'_> {
    pub(super) fn raw(&self) -> ncclComm_t {
        self.raw
    }

    /// Whether NCCL has finished the latest call. A blocking communicator always has.
    pub(super) fn is_settled(&self, action: &str) -> Result<bool> {
        let mut code = ncclResult_t::ncclSuccess;
        // SAFETY: the communicator is live, and `code` is a valid place.
        let asked = unsafe { load()?.ncclCommGetAsyncError()?(self.raw, &mut code) };
        check(asked, action)?;
        check(code, action)
    }

    /// Its rank, and how many there are.
    pub(super) fn place(&self, action: &str) -> Result<(usize, usize)> {
        let nccl = load()?;
        let mut rank: i32 = 0;
        let mut size: i32 = 0;
        // SAFETY: the communicator is live, and both are valid places.
        unsafe {
            check(nccl.ncclCommUserRank()?(self.raw, &mut rank), action)?;
            check(nccl.ncclCommCount()?(self.raw, &mut size), action)?;
        }
        Ok((rank as usize, size as usize))
    }
}

pub(super) fn spawn<R: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> R + Send + 'static,
) -> Result<thread::JoinHandle<R>> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map_err(|cause| {
        let message = format!("cannot start a thread for a communicator: {cause}");
        interop::error(cuspan_core::ErrorKind::Io, message)
    })
}

/// A rank that takes longer ends unwatched.
pub(super) fn wait_until_ended(handles: &[Arc<Handle>], patience: Duration) {
    let _ = poll(patience, CLOSE, || {
        Ok(handles.iter().all(|it| it.has_ended()))
    });
}

/// Takes idle ranks down. With `flushes`, what is still on its way to other processes is sent first.
pub(super) fn close(mut handles: Vec<Arc<Handle>>, flushes: bool, timeout: Duration) {
    handles.retain(|handle| !handle.is_ending.load(Ordering::Acquire));
    if handles.is_empty() {
        return;
    }
    if flushes && let Err(error) = flush_all(&handles, timeout) {
        tracing::warn!(%error, "a communicator is aborted instead");
        for handle in &handles {
            // An idle rank has no kernel that could send stale data, so no process needs to be told.
            handle.begin_abort(&error, None);
        }
        wait_until_ended(&handles, ABORT_PATIENCE);
        return;
    }
    // NCCL frees plain and pinned memory, which waits for every stream of the ranks' contexts.
    let contexts: Vec<Context> = handles.iter().map(|it| it.context.clone()).collect();
    let contexts: Vec<&Context> = contexts.iter().collect();
    internal::release_when_idle(&contexts, move || {
        for handle in &handles {
            handle.is_ending.store(true, Ordering::Release);
            handle.end_on_a_thread(Handle::destroy);
        }
        // Other clean-ups wait behind this one.
        wait_until_ended(&handles, ABORT_PATIENCE);
        Ok(())
    });
}

fn flush_all(handles: &[Arc<Handle>], timeout: Duration) -> Result<()> {
    let mut threads: Vec<thread::JoinHandle<Result<()>>> = Vec::new();
    for handle in handles {
        let handle = handle.clone();
        threads.push(spawn("cuspan-nccl-end", move || {
            handle.in_its_context(Handle::flush)
        })?);
    }
    poll(timeout, CLOSE, || {
        Ok(threads.iter().all(|it| it.is_finished()))
    })?;
    for thread in threads {
        thread.join().unwrap_or(Ok(()))?;
    }
    Ok(())
}
