//! One rank's end of a communicator: setting it up, waiting on it, and taking it down, each within a time limit.

use std::fmt;
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use cuspan_core::interop::{self, Token};
use cuspan_core::{Context, Device, ErrorKind, Result, Stream};
use cuspan_sys::nccl::{NCCL_API_MAGIC, ncclComm_t, ncclConfig_t};
use parking_lot::Mutex;

use super::UniqueId;
use super::family::Family;
use super::library::{check, load, poll, warn_if_blocking};
use super::state::State;
use crate::invalid;

/// How long an abort is waited for during set-up. NCCL crashes if the process exits while it is still starting.
pub(super) const SET_UP_ABORT_PATIENCE: Duration = Duration::from_secs(60);

/// One rank of a set of GPUs that run collectives together. Clones are the same rank.
///
/// Its operations take streams of its GPU's primary context, and run in the order that they were queued, whatever the
/// stream. After a failure or a timeout it is aborted, along with the other ranks of its process: its pending work ends
/// with undefined results, and every later call gives that error. A graph that holds its operations still replays, with
/// undefined results, so follow a replay with [`wait`](Self::wait) too.
///
/// Dropping it waits for its work. NCCL lets go of a process's ranks together, once the last of them is dropped.
#[doc(alias("ncclComm_t", "Comm"))]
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
    device: Device,
    pub(super) state: Arc<Mutex<State>>,
    /// How often it has been split.
    pub(super) splits: AtomicUsize,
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
    /// - [`ErrorKind::InvalidInput`] if there is no such rank, or this thread's context of the GPU is not the primary one.
    /// - [`ErrorKind::Timeout`] if a rank does not come.
    /// - [`ErrorKind::MissingLibrary`], with how to install it, if there is no NCCL.
    /// - [`ErrorKind::Collective`] if NCCL fails.
    #[doc(alias("ncclCommInitRank", "ncclCommInitRankConfig", "from_rank"))]
    pub fn join(
        id: &UniqueId,
        rank: usize,
        size: usize,
        device: Device,
        timeout: Duration,
    ) -> Result<Self> {
        if rank >= size || i32::try_from(size).is_err() {
            return Err(invalid(format!("there is no rank {rank} among {size}")));
        }
        Ok(Self::connect(id, rank, size, &[device], timeout)?.remove(0))
    }

    /// A rank for each of `devices`, in that order, all in this process. Queue their operations together in a
    /// [`Group`](super::Group), or from a thread each. The timeout is as for [`join`](Self::join).
    ///
    /// # Errors
    /// As for [`join`](Self::join), and [`ErrorKind::InvalidInput`] if there is no GPU in the list, or one is in it twice.
    #[doc(alias("ncclCommInitAll", "from_devices"))]
    pub fn for_devices(devices: &[Device], timeout: Duration) -> Result<Vec<Self>> {
        if devices.is_empty() || (1..devices.len()).any(|at| devices[..at].contains(&devices[at])) {
            return Err(invalid(format!(
                "a communicator needs one or more different GPUs, not {devices:?}"
            )));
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
        warn_if_blocking();
        let (start, init, end) = (
            nccl.ncclGroupStart()?,
            nccl.ncclCommInitRankConfig()?,
            nccl.ncclGroupEnd()?,
        );
        interop::outside_capture(|| {
            let contexts: Vec<Context> = devices
                .iter()
                .map(|device| device.context())
                .collect::<Result<_>>()?;
            contexts.iter().try_for_each(check_context)?;
            let family = Family::join(id, size, devices)?;
            let (mut config, mut raws) = (non_blocking(), vec![ptr::null_mut(); devices.len()]);
            let begun = interop::with_context(&contexts[0], || {
                // SAFETY: the group is ended below.
                check(unsafe { start() }, ACTION)?;
                let begun = contexts.iter().zip(&mut raws).zip(first..).try_for_each(
                    |((context, raw), rank)| {
                        // SAFETY: the rank's context is current, and the places outlive the group.
                        let code = interop::with_context(context, || unsafe {
                            init(raw, size as i32, id.raw(), rank as i32, &mut config)
                        })?;
                        check(code, ACTION).map(drop)
                    },
                );
                // SAFETY: the group was started above.
                begun.and(check(unsafe { end() }, ACTION))
            });
            let states: Vec<State> = raws.into_iter().zip(&contexts).map(State::new).collect();
            let settled = || {
                family.check_wanted()?;
                states
                    .iter()
                    .try_fold(true, |all, state| Ok(state.is_settled(ACTION)? && all))
            };
            if let Err(error) = begun
                .and_then(|begun| begun)
                .and_then(|_| poll(timeout, ACTION, settled))
            {
                family.abort_with(states, &error, SET_UP_ABORT_PATIENCE);
                return Err(error);
            }
            let ranks = states.into_iter().zip(devices).zip(first..);
            Ok(ranks
                .map(|((state, device), rank)| {
                    Self::new(&family, state, *device, [rank, size], timeout)
                })
                .collect())
        })
    }

    /// A rank that NCCL has set up.
    pub(super) fn new(
        family: &Arc<Family>,
        state: State,
        device: Device,
        [rank, size]: [usize; 2],
        timeout: Duration,
    ) -> Self {
        let (links, state) = (family.links(), family.add(state, size, timeout));
        Self(Arc::new(Rank {
            rank,
            size,
            timeout,
            family: family.clone(),
            links,
            turn: Token::new(),
            device,
            state,
            splits: AtomicUsize::new(0),
        }))
    }

    /// This rank's number.
    #[doc(alias = "ncclCommUserRank")]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// How many ranks there are.
    #[doc(alias("ncclCommCount", "world_size"))]
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// This rank's GPU.
    #[doc(alias = "ncclCommCuDevice")]
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Waits for the work on `stream`, as [`Stream::sync`] does, but gives up when a rank fails or time runs out.
    ///
    /// Call it before any other wait for a collective's result: a plain sync or download would wait for a dead rank for
    /// ever.
    ///
    /// # Errors
    /// [`ErrorKind::Timeout`] if time runs out, and [`ErrorKind::Collective`] if a rank has failed or was aborted. Either
    /// [aborts](Self::abort) the communicator.
    #[doc(alias = "ncclCommGetAsyncError")]
    pub fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        self.0.wait(stream, timeout)
    }

    /// Ends the pending work of this rank and of the others in this process, from any thread, such as a watchdog's, and
    /// refuses more.
    #[doc(alias = "ncclCommAbort")]
    pub fn abort(&self) {
        self.0.family.abort(&interop::error(
            ErrorKind::Collective,
            "the communicator was aborted",
        ));
    }

    /// NCCL's handle, which is non-blocking, and valid until this rank is aborted or dropped.
    ///
    /// # Errors
    /// Once it is aborted, the error that led to that: [`ErrorKind::Collective`] or [`ErrorKind::Timeout`].
    #[doc(alias = "handle")]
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

impl Rank {
    fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        const ACTION: &str = "complete a collective";
        let waited = poll(timeout, ACTION, || {
            let complete = stream.query()?;
            // An abort of any rank can complete the stream too, so that is asked about second, and for certain at the end.
            self.family.check_wanted()?;
            let state = if complete {
                Some(self.state.lock())
            } else {
                self.state.try_lock()
            };
            state
                .map(|state| state.is_settled(ACTION))
                .transpose()
                .map(|_| complete)
        });
        waited.inspect_err(|error| {
            if matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Collective) {
                self.family.abort(error);
            }
        })
    }
}

/// Waits for the rank's work. Its family takes it down along with the others.
impl Drop for Rank {
    fn drop(&mut self) {
        const ACTION: &str = "close a communicator";
        let (family, state, turn, timeout) = (
            self.family.clone(),
            self.state.clone(),
            self.turn.clone(),
            self.timeout,
        );
        interop::release(move || {
            let is_idle = || {
                turn.query()
                    .and_then(|complete| state.lock().is_settled(ACTION).map(|_| complete))
            };
            if family.check_wanted().is_ok()
                && let Err(error) = poll(timeout, ACTION, is_idle)
            {
                tracing::warn!(%error, "a communicator is aborted instead");
                family.abort(&error);
            }
            Ok(())
        });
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
