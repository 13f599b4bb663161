//! NCCL's handle for one rank, and ending it. NCCL may never return from that, or only once another rank has begun the
//! same, so each rank ends on a thread of its own, and the caller waits up to a deadline.

use std::ops::DerefMut;
use std::sync::mpsc;
use std::time::Duration;

use cuspan_core::{Context, Error, ErrorKind, Result, interop};
use cuspan_sys::nccl::{ncclComm_t, ncclResult_t};

use super::library::{check, load, poll};
use crate::invalid;

/// How long an abort is waited for. NCCL finishes one only when no graph uses the communicator any more.
pub(super) const ABORT_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct State {
    /// NCCL's handle, or why it is gone.
    raw: Result<ncclComm_t>,
    context: Context,
}

// SAFETY: any thread may use a communicator, one at a time.
unsafe impl Send for State {}

impl State {
    pub(super) fn new((raw, context): (ncclComm_t, &Context)) -> Self {
        let missing = || interop::error(ErrorKind::Collective, "NCCL made no communicator");
        Self {
            raw: if raw.is_null() {
                Err(missing())
            } else {
                Ok(raw)
            },
            context: context.clone(),
        }
    }

    pub(super) fn raw(&self) -> Result<ncclComm_t> {
        self.raw.clone()
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    /// Whether NCCL has finished the latest call.
    pub(super) fn is_settled(&self, action: &str) -> Result<bool> {
        let mut code = ncclResult_t::ncclSuccess;
        // SAFETY: the communicator is live, and `code` is a valid place.
        check(
            unsafe { load()?.ncclCommGetAsyncError()?(self.raw()?, &mut code) },
            action,
        )?;
        check(code, action)
    }

    /// Its rank, and how many there are.
    pub(super) fn place(&self, action: &str) -> Result<[usize; 2]> {
        let (nccl, mut rank, mut size): (_, i32, i32) = (load()?, 0, 0);
        // SAFETY: the communicator is live, and both are valid places.
        unsafe {
            check(nccl.ncclCommUserRank()?(self.raw()?, &mut rank), action)?;
            check(nccl.ncclCommCount()?(self.raw()?, &mut size), action)?;
        }
        Ok([rank as usize, size as usize])
    }

    fn abort(self) -> Result<()> {
        // SAFETY: nothing else has the communicator any more.
        check(
            unsafe { load()?.ncclCommAbort()?(self.raw()?) },
            "abort a communicator",
        )
        .map(drop)
    }

    fn close(self, flushes: bool, timeout: Duration) -> Result<()> {
        const ACTION: &str = "close a communicator";
        let nccl = load()?;
        let flush = || {
            // SAFETY: the communicator is live and idle.
            check(unsafe { nccl.ncclCommFinalize()?(self.raw()?) }, ACTION)?;
            poll(timeout, ACTION, || self.is_settled(ACTION))
        };
        if flushes && let Err(error) = flush() {
            return self.abort().and(Err(error));
        }
        // SAFETY: nothing else has the communicator any more.
        check(unsafe { nccl.ncclCommDestroy()?(self.raw()?) }, ACTION).map(drop)
    }
}

/// Ends the ranks' pending work, so that their streams go on.
pub(super) fn abort(
    states: impl Iterator<Item: DerefMut<Target = State>>,
    why: &Error,
    patience: Duration,
) {
    end_each(states, why, patience, State::abort);
}

/// Takes idle ranks down. With `flushes`, what is still on its way to other processes is sent first.
pub(super) fn close(
    states: impl Iterator<Item: DerefMut<Target = State>>,
    flushes: bool,
    timeout: Duration,
) {
    let (why, patience) = (
        invalid("the communicator is closed"),
        timeout.saturating_add(ABORT_PATIENCE),
    );
    end_each(states, &why, patience, move |state| {
        state.close(flushes, timeout)
    });
}

fn end_each(
    states: impl Iterator<Item: DerefMut<Target = State>>,
    why: &Error,
    patience: Duration,
    end: impl Fn(State) -> Result<()> + Copy + Send + 'static,
) {
    let (running, all_ended) = mpsc::channel::<()>();
    for mut state in states.filter(|state| state.raw.is_ok()) {
        let doomed = State {
            raw: std::mem::replace(&mut state.raw, Err(why.clone())),
            context: state.context.clone(),
        };
        let running = running.clone();
        let work = move || {
            let (_running, context) = (running, doomed.context.clone());
            let mut doomed: Option<State> = Some(doomed);
            let mut end_once = || doomed.take().map_or(Ok(()), end);
            // NCCL chooses the GPU itself, so the rank ends even without its context. The others would wait for it.
            if let Err(error) =
                interop::with_context(&context, &mut end_once).unwrap_or_else(|_| end_once())
            {
                tracing::warn!(%error, "a communicator did not end cleanly");
            }
        };
        if let Err(error) = std::thread::Builder::new()
            .name("cuspan-nccl-end".into())
            .spawn(work)
        {
            tracing::warn!(%error, "a communicator is leaked");
        }
    }
    drop(running);
    let _ = all_ended.recv_timeout(patience);
}
