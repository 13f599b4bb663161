//! NCCL's handle for one rank, and ending it. NCCL may never return from that, or only once another rank has begun the
//! same, so each rank ends on a thread of its own, and the caller waits up to a deadline.

use std::ops::DerefMut;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use cuspan_core::{Context, Error, ErrorKind, Result, internal, interop};
use cuspan_sys::nccl::{ncclComm_t, ncclResult_t};

use super::library::{check, load, poll};
use crate::invalid;

/// How long an abort is waited for. NCCL finishes one only when no graph uses the communicator any more.
pub(super) const ABORT_PATIENCE: Duration = Duration::from_secs(3);

const CLOSE: &str = "close a communicator";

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
        check(
            // SAFETY: the communicator is live, and `code` is a valid place.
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
        let abort = load()?.ncclCommAbort()?;
        // SAFETY: nothing else has the communicator any more.
        let code = unsafe { abort(self.raw()?) };
        check(code, "abort a communicator").map(drop)
    }

    /// Sends what is still on its way to other processes. If that fails, the rank is aborted.
    fn flush(self, timeout: Duration) -> Result<Self> {
        let finalize = load()?.ncclCommFinalize()?;
        // SAFETY: the communicator is live and idle.
        let code = unsafe { finalize(self.raw()?) };
        let flushed =
            check(code, CLOSE).and_then(|_| poll(timeout, CLOSE, || self.is_settled(CLOSE)));
        match flushed {
            Ok(()) => Ok(self),
            Err(error) => self.abort().and(Err(error)),
        }
    }

    fn destroy(self) -> Result<()> {
        let destroy = load()?.ncclCommDestroy()?;
        // SAFETY: nothing else has the communicator any more.
        let code = unsafe { destroy(self.raw()?) };
        check(code, CLOSE).map(drop)
    }
}

/// Ends the ranks' pending work, so that their streams go on.
pub(super) fn abort(
    states: impl Iterator<Item: DerefMut<Target = State>>,
    why: &Error,
    patience: Duration,
) {
    on_a_thread_each(take_live(states, why), patience, State::abort);
}

/// Takes idle ranks down. With `flushes`, what is still on its way to other processes is sent first.
pub(super) fn close(
    states: impl Iterator<Item: DerefMut<Target = State>>,
    flushes: bool,
    timeout: Duration,
) {
    let patience = timeout.saturating_add(ABORT_PATIENCE);
    let mut states = take_live(states, &invalid("the communicator is closed"));
    if flushes {
        states = on_a_thread_each(states, patience, move |state| state.flush(timeout));
    }
    // NCCL frees plain and pinned memory, which waits for every stream of the ranks' contexts.
    let contexts: Vec<Context> = states.iter().map(|state| state.context.clone()).collect();
    let contexts: Vec<&Context> = contexts.iter().collect();
    internal::release_when_idle(&contexts, move || {
        // Other clean-ups wait behind this one, so a rank that takes longer ends unwatched.
        on_a_thread_each(states, ABORT_PATIENCE, State::destroy);
        Ok(())
    });
}

/// Takes the handles that are left, and leaves `why` in their place.
fn take_live(states: impl Iterator<Item: DerefMut<Target = State>>, why: &Error) -> Vec<State> {
    let mut live: Vec<State> = Vec::new();
    for mut state in states.filter(|state| state.raw.is_ok()) {
        live.push(State {
            raw: std::mem::replace(&mut state.raw, Err(why.clone())),
            context: state.context.clone(),
        });
    }
    live
}

/// Runs a step of ending for each rank, and returns the results of those that succeed in time.
fn on_a_thread_each<R: Send + 'static>(
    states: Vec<State>,
    patience: Duration,
    step: impl Fn(State) -> Result<R> + Copy + Send + 'static,
) -> Vec<R> {
    let (sender, receiver) = mpsc::channel::<R>();
    for state in states {
        let sender = sender.clone();
        let work = move || match in_its_context(state, step) {
            Ok(result) => drop(sender.send(result)),
            Err(error) => tracing::warn!(%error, "a communicator did not end cleanly"),
        };
        let thread = std::thread::Builder::new().name("cuspan-nccl-end".into());
        if let Err(error) = thread.spawn(work) {
            tracing::warn!(%error, "a communicator is leaked");
        }
    }
    drop(sender);

    let start = Instant::now();
    let mut results: Vec<R> = Vec::new();
    while let Ok(result) = receiver.recv_timeout(patience.saturating_sub(start.elapsed())) {
        results.push(result);
    }
    results
}

/// NCCL chooses the GPU itself, so the step runs even if the context cannot be made current. The
/// other ranks would wait for it.
fn in_its_context<R>(state: State, step: impl Fn(State) -> Result<R>) -> Result<R> {
    let context = state.context.clone();
    let mut state: Option<State> = Some(state);
    let outcome = interop::with_context(&context, || state.take().map(&step));
    match (outcome, state) {
        (_, Some(state)) => step(state),
        (outcome, None) => outcome?.expect("the step has run"),
    }
}
