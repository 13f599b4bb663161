//! One rank's end of a communicator: setting it up, waiting on it, and taking it down, each within a time limit.

use std::fmt;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cuspan_core::interop::{self, Token};
use cuspan_core::{Context, Device, Error, ErrorKind, Result, Stream};
use cuspan_sys::nccl::{NCCL_API_MAGIC, ncclComm_t, ncclConfig_t, ncclResult_t};
use parking_lot::Mutex;

use super::UniqueId;
use super::family::Family;
use super::library::{check, load, poll};
use crate::invalid;

/// How long an abort is waited for. NCCL finishes one only when no graph uses the communicator any more.
const ABORT_PATIENCE: Duration = Duration::from_secs(3);
/// The same during set-up, when there is no graph. NCCL crashes if the process exits while it is still starting.
const SET_UP_ABORT_PATIENCE: Duration = Duration::from_secs(60);

/// One rank of a set of GPUs that run collectives together. Clones are the same rank.
///
/// Its operations take streams of its GPU's primary context, and run in the order that they were queued, whatever the
/// stream. After a failure or a timeout it is aborted: its pending work ends with undefined results, and every later
/// call gives that error. A graph that holds its operations still replays, with undefined results, so follow a replay
/// with [`wait`](Self::wait) too.
#[derive(Clone)]
pub struct Communicator(pub(super) Arc<Rank>);

pub(super) struct Rank {
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) timeout: Duration,
    pub(super) family: Arc<Family>,
    /// The family's links as it joined, over which NCCL may reach buffers.
    pub(super) links: Vec<(Device, Device)>,
    /// Every operation counts as writing it, which orders them.
    pub(super) turn: Token,
    context: Context,
    pub(super) state: Mutex<State>,
    /// Tells a thread that holds the state and is waiting for other ranks to give up.
    aborting: AtomicBool,
    /// Whether the other ranks are in this process.
    local: bool,
}

/// NCCL's handle, or why it is gone.
pub(super) struct State(Result<ncclComm_t>);

// SAFETY: any thread may use a communicator, one at a time.
unsafe impl Send for State {}

impl State {
    pub(super) fn raw(&self) -> Result<ncclComm_t> {
        self.0.clone()
    }

    /// Whether NCCL has finished the latest call.
    pub(super) fn is_settled(&self, action: &str) -> Result<bool> {
        let mut code = ncclResult_t::ncclSuccess;
        // SAFETY: the communicator is live, and `code` is a valid place.
        check(unsafe { load()?.ncclCommGetAsyncError()?(self.raw()?, &mut code) }, action)?;
        check(code, action)
    }

    /// Ends the pending work, so that its streams go on.
    pub(super) fn abort(&mut self, why: &Error) {
        self.abort_within(ABORT_PATIENCE, why);
    }

    fn abort_within(&mut self, patience: Duration, why: &Error) {
        if self.0.is_err() {
            return;
        }
        let doomed = Self(std::mem::replace(&mut self.0, Err(why.clone())));
        let (done, is_done) = mpsc::channel::<()>();
        let abort = move || -> Result<()> {
            let _done = done;
            // SAFETY: nothing else has the communicator any more.
            check(unsafe { load()?.ncclCommAbort()?(doomed.raw()?) }, "abort a communicator").map(drop)
        };
        if std::thread::Builder::new().name("cuspan-nccl-abort".into()).spawn(abort).is_ok() {
            let _ = is_done.recv_timeout(patience);
        }
    }
}

/// The settings that NCCL 2.17 knows. A newer one fills in the rest.
fn non_blocking() -> ncclConfig_t {
    let (size, unset) = (offset_of!(ncclConfig_t, splitShare), i32::MIN);
    ncclConfig_t {
        size,
        magic: NCCL_API_MAGIC,
        version: 21700,
        blocking: 0,
        cgaClusterSize: unset,
        minCTAs: unset,
        maxCTAs: unset,
        ..Default::default()
    }
}

impl Communicator {
    /// Joins `size` ranks in any processes and hosts, each with a GPU of its own. Every rank calls this with one `id`.
    ///
    /// `timeout` limits this call, the connecting that first operations do, and the drop. Where ranks share a process,
    /// links that are new are probed first, which waits until their GPUs are idle.
    ///
    /// # Errors
    /// [`Timeout`](ErrorKind::Timeout) if a rank does not come; [`MissingLibrary`](ErrorKind::MissingLibrary), with how
    /// to install it, if there is no NCCL.
    pub fn join(id: &UniqueId, rank: usize, size: usize, device: Device, timeout: Duration) -> Result<Self> {
        if rank >= size || i32::try_from(size).is_err() {
            return Err(invalid(format!("there is no rank {rank} among {size}")));
        }
        Ok(Self::connect(id, rank, size, &[device], timeout)?.remove(0))
    }

    /// A rank for each of `devices`, in that order, all in this process. Queue their operations together in a
    /// [`Group`](super::Group), or from a thread each. The timeout and the errors are as for [`join`](Self::join).
    pub fn for_devices(devices: &[Device], timeout: Duration) -> Result<Vec<Self>> {
        if devices.is_empty() || (1..devices.len()).any(|at| devices[..at].contains(&devices[at])) {
            return Err(invalid(format!("a communicator needs one or more different GPUs, not {devices:?}")));
        }
        Self::connect(&UniqueId::generate()?, 0, devices.len(), devices, timeout)
    }

    fn connect(
        id: &UniqueId,
        first: usize,
        size: usize,
        devices: &[Device],
        timeout: Duration,
    ) -> Result<Vec<Self>> {
        const ACTION: &str = "set up a communicator";
        let nccl = load()?;
        let (start, init, end) =
            (nccl.ncclGroupStart()?, nccl.ncclCommInitRankConfig()?, nccl.ncclGroupEnd()?);
        interop::outside_capture(|| {
            let contexts: Vec<Context> =
                devices.iter().map(|device| device.context()).collect::<Result<_>>()?;
            contexts.iter().try_for_each(check_context)?;
            let family = Family::join(id, size, devices)?;
            let (mut config, mut raws) = (non_blocking(), vec![ptr::null_mut(); devices.len()]);
            let begun = interop::with_context(&contexts[0], || {
                // SAFETY: the group is ended below.
                check(unsafe { start() }, ACTION)?;
                let begun =
                    contexts.iter().zip(&mut raws).zip(first..).try_for_each(|((context, raw), rank)| {
                        // SAFETY: the rank's context is current, and the places outlive the group.
                        let code = interop::with_context(context, || unsafe {
                            init(raw, size as i32, id.raw(), rank as i32, &mut config)
                        })?;
                        check(code, ACTION).map(drop)
                    });
                // SAFETY: the group was started above.
                begun.and(check(unsafe { end() }, ACTION))
            });
            let missing = || interop::error(ErrorKind::Collective, "NCCL made no communicator");
            let mut states: Vec<State> = raws
                .into_iter()
                .map(|raw| State(if raw.is_null() { Err(missing()) } else { Ok(raw) }))
                .collect();
            let settled = || states.iter().try_fold(true, |all, state| Ok(state.is_settled(ACTION)? && all));
            if let Err(error) = begun.and_then(|begun| begun).and_then(|_| poll(timeout, ACTION, settled)) {
                states.iter_mut().for_each(|state| state.abort_within(SET_UP_ABORT_PATIENCE, &error));
                return Err(error);
            }
            let local = devices.len() == size;
            let ranks = states.into_iter().zip(contexts).zip(first..);
            let rank = |((state, context), rank)| Rank {
                rank,
                size,
                timeout,
                family: family.clone(),
                links: family.links(),
                turn: Token::new(),
                context,
                state: Mutex::new(state),
                aborting: AtomicBool::new(false),
                local,
            };
            Ok(ranks.map(rank).map(Arc::new).map(Self).collect())
        })
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// This rank's GPU.
    pub fn device(&self) -> Device {
        self.0.context.device()
    }

    /// Waits for the work on `stream`, as [`Stream::sync`] does, but gives up when a rank fails or time runs out.
    ///
    /// Call it before any other wait for a collective's result: a plain sync or download would wait for a dead rank for
    /// ever.
    pub fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        self.0.wait(stream, timeout)
    }

    /// Ends this rank's pending work from any thread, such as a watchdog's, and refuses more.
    pub fn abort(&self) {
        self.0.abort(&aborted());
    }

    /// NCCL's handle, which is non-blocking, and valid until this rank is aborted or dropped.
    pub fn as_raw(&self) -> Result<ncclComm_t> {
        self.0.state.lock().raw()
    }
}

pub(super) fn check_context(context: &Context) -> Result<()> {
    if context.is_primary() {
        return Ok(());
    }
    Err(invalid(format!(
        "NCCL works in the primary context, and this is another context of {}",
        context.device()
    )))
}

fn aborted() -> Error {
    interop::error(ErrorKind::Collective, "the communicator was aborted")
}

impl Rank {
    pub(super) fn check_wanted(&self) -> Result<()> {
        if self.aborting.load(Ordering::Relaxed) { Err(aborted()) } else { Ok(()) }
    }

    fn abort(&self, why: &Error) {
        self.aborting.store(true, Ordering::Relaxed);
        self.state.lock().abort(why);
    }

    fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        const ACTION: &str = "complete a collective";
        let waited = poll(timeout, ACTION, || {
            let complete = stream.query()?;
            // An abort completes the stream too, so the state is read second, and for certain at the end.
            let state = if complete { Some(self.state.lock()) } else { self.state.try_lock() };
            state.map(|state| state.is_settled(ACTION)).transpose().map(|_| complete)
        });
        waited.inspect_err(|error| {
            if matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Collective) {
                self.abort(error);
            }
        })
    }
}

impl State {
    /// Waits for a rank's work, and takes the rank down.
    fn close(&mut self, turn: &Token, context: &Context, timeout: Duration, local: bool) -> Result<()> {
        const ACTION: &str = "close a communicator";
        poll(timeout, ACTION, || {
            turn.query().and_then(|complete| self.is_settled(ACTION).map(|_| complete))
        })?;
        let nccl = load()?;
        interop::with_context(context, || {
            // This flushes what is still on its way to other hosts. Local ranks would wait for each other in it.
            if !local {
                // SAFETY: the communicator is live and idle.
                check(unsafe { nccl.ncclCommFinalize()?(self.raw()?) }, ACTION)?;
                poll(timeout, ACTION, || self.is_settled(ACTION))?;
            }
            let raw = self.take().0?;
            // SAFETY: nothing else has the communicator any more.
            check(unsafe { nccl.ncclCommDestroy()?(raw) }, ACTION).map(drop)
        })?
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self(Err(invalid("the communicator is closed"))))
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        let (mut state, timeout, local) = (self.state.get_mut().take(), self.timeout, self.local);
        let (turn, context) = (self.turn.clone(), self.context.clone());
        if state.0.is_ok() {
            interop::release(move || {
                if let Err(error) = state.close(&turn, &context, timeout, local) {
                    tracing::warn!(%error, "a communicator is aborted instead");
                    state.abort(&error);
                }
                Ok(())
            });
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Communicator")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .field("device", &self.device())
            .finish()
    }
}
