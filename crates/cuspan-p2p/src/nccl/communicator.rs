//! One rank's end of a communicator, as the user sees it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cuspan_core::{Device, ErrorKind, Result, Stream, interop};
use cuspan_sys::nccl::ncclComm_t;

use super::handle::ABORT_PATIENCE;
use super::rank::{Rank, Settings};
use super::{UniqueId, setup};
use crate::invalid;

/// One rank of a set of GPUs that run collectives together. Clones are the same rank.
///
/// Its operations take streams of its GPU's primary context, and run in the order that they were queued, whatever the
/// stream.
///
/// # Failures
/// The communicator is aborted, in all its processes, when NCCL fails, when ranks disagree about
/// a call, or when an operation has been running for longer than the timeout. A graph's replay counts as one
/// operation. Time that an operation spends behind other work on its stream does not count. Another communicator of
/// the process is aborted too if it has work queued behind the failed work.
///
/// Its pending work then ends, and every later call or replay gives the error. So does the next wait on each stream
/// that came after that work, be it a sync, a download, an event, a future or a callback. A buffer that was written by
/// or after that work cannot be read until it has been overwritten. Streams and other buffers stay usable, so a program
/// can go on with a new communicator.
///
/// Dropping it waits for its work. NCCL lets go of a process's ranks together, once the last of them is dropped.
#[doc(alias("ncclComm_t", "Comm"))]
#[derive(Clone)]
pub struct Communicator(pub(super) Arc<Rank>);

impl Communicator {
    /// Joins `size` ranks in any processes and hosts, each with a GPU of its own. Every rank calls this with one `id`.
    ///
    /// `timeout` limits this call, each operation, and the drop. Where ranks share a process, links that are new are
    /// probed first, which waits until their GPUs are idle. Ranks in different processes exchange a test pattern, and
    /// each process listens on a TCP port for news of an abort.
    ///
    /// # Errors
    /// - [`ErrorKind::InvalidInput`] if there is no such rank, or this thread's context of the GPU is not the primary one.
    /// - [`ErrorKind::Timeout`] if a rank does not come.
    /// - [`ErrorKind::MissingLibrary`], with how to install it, if there is no NCCL.
    /// - [`ErrorKind::PeerAccess`], with the variable to set, if NCCL would use a link that loses data or is not mapped.
    /// - [`ErrorKind::Io`] if the port cannot be opened, or another process's cannot be reached.
    /// - [`ErrorKind::Unsupported`] if this NCCL's id holds no address that cuspan can read.
    /// - [`ErrorKind::Collective`] if NCCL fails, or the pattern arrives changed.
    #[doc(alias("ncclCommInitRank", "ncclCommInitRankConfig", "from_rank"))]
    pub fn join(
        id: &UniqueId,
        rank: usize,
        size: usize,
        device: Device,
        timeout: Duration,
    ) -> Result<Self> {
        let settings = Settings {
            timeout,
            checks_other_processes: true,
        };
        Self::join_one(id, rank, size, device, settings)
    }

    /// Like [`join`](Self::join), but it sends other processes nothing beyond the program's own calls. That saves a small
    /// collective with each call, and lets ranks take part that do not use cuspan. Ranks within this process are still
    /// checked, and the timeout still holds. Splits are unchecked too.
    ///
    /// # Errors
    /// As for [`join`](Self::join).
    ///
    /// # Safety
    /// No rank may use [`join`](Self::join). Ranks in different processes must make the same calls in the same order,
    /// with the same lengths, types, reductions and roots, and the links between their GPUs must carry data. Otherwise a
    /// result may hold an earlier message's data, and NCCL may write past the end of a buffer. Other processes are not
    /// told of an abort either: a call that is half done there may end with stale data, and only the next one fails.
    pub unsafe fn join_unchecked(
        id: &UniqueId,
        rank: usize,
        size: usize,
        device: Device,
        timeout: Duration,
    ) -> Result<Self> {
        let settings = Settings {
            timeout,
            checks_other_processes: false,
        };
        Self::join_one(id, rank, size, device, settings)
    }

    fn join_one(
        id: &UniqueId,
        rank: usize,
        size: usize,
        device: Device,
        settings: Settings,
    ) -> Result<Self> {
        if rank >= size || i32::try_from(size).is_err() {
            return Err(invalid(format!("there is no rank {rank} among {size}")));
        }
        let mut ranks =
            interop::outside_capture(|| setup::join(*id, rank, size, &[device], settings))?;
        Ok(ranks.remove(0))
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
        let id = UniqueId::generate()?;
        let settings = Settings {
            timeout,
            checks_other_processes: true,
        };
        interop::outside_capture(|| setup::join(id, 0, devices.len(), devices, settings))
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
        self.0.device()
    }

    /// Waits for the work on `stream`, as [`Stream::sync`] does, but with a timeout of its own for all of that work. The
    /// communicator's timeout does not apply meanwhile, so this can also wait longer for a rank that is known to be slow.
    ///
    /// # Errors
    /// [`ErrorKind::Timeout`] if time runs out, and [`ErrorKind::Collective`] if a rank has failed or was aborted. Either
    /// [aborts](Self::abort) the communicator.
    #[doc(alias = "ncclCommGetAsyncError")]
    pub fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        self.0.wait(stream, timeout)
    }

    /// Ends the pending work of all ranks, from any thread, such as a watchdog's, and
    /// refuses more.
    #[doc(alias = "ncclCommAbort")]
    pub fn abort(&self) {
        let reason = interop::error(ErrorKind::Collective, "the communicator was aborted");
        self.0.family.members.abort(&reason, ABORT_PATIENCE);
    }

    /// NCCL's handle, which is valid until this rank is aborted or dropped. It is blocking from NCCL 2.22 on. Calls that
    /// are made through it are neither checked nor timed.
    ///
    /// # Errors
    /// Once it is aborted, the error that led to that: [`ErrorKind::Collective`] or [`ErrorKind::Timeout`].
    #[doc(alias = "handle")]
    pub fn as_raw(&self) -> Result<ncclComm_t> {
        self.0.check_not_failed()?;
        Ok(self.0.handle.raw())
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
