//! Collectives among the streams of one process, with no NCCL.
//!
//! # The idea
//!
//! A collective is a few kernels and copies that name their buffers, so cuspan orders them with
//! events as it orders any work. No kernel waits for another, and no rank can be late.
//!
//! A rank that queues a kernel is a *worker*. Another rank's buffer is *near* if the worker's kernels
//! can reach it, and else *far*. Far data goes through pinned host memory.
//!
//! | Module | Job |
//! | --- | --- |
//! | `reductions`, `exchanges` | The public calls. Each checks its buffers, and describes the work as shares or as moves |
//! | `operands` | Those checks |
//! | `shares` | Reducing: one worker combines a range of all sources, and writes it to the targets |
//! | `moves` | Copying: one source goes to some targets |
//! | `outboxes` | The pinned memory for far data |
//! | `kernel` | Loading and launching reduce.cu |
//!
//! # Invariants
//!
//! - Each element of a result is computed once, by one kernel that takes the sources in the order of
//!   the ranks. So its bits depend on neither the rank, the route nor the size.
//! - A byte goes down to the host at most once as a source, and once as a result.
//! - When a call returns, each rank's stream follows the work of the whole call.

mod exchanges;
mod kernel;
mod moves;
mod operands;
mod outboxes;
mod reductions;
mod shares;

use std::fmt;
use std::sync::Arc;

use cuspan_core::{Result, Stream, interop};

use crate::copy::sides;
use crate::{invalid, kernels, link};
use kernel::ReduceKernels;
use operands::Source;
use outboxes::Outboxes;

/// A kernel takes the addresses of this many ranks' buffers as arguments.
const MOST_RANKS: usize = 16;

/// Streams that reduce and exchange their buffers. Each stream is a *rank*, and one call does the part of every rank.
///
/// A call takes one buffer or view for each rank, on that rank's GPU, and only queues its work. That comes after
/// the work that conflicts with its buffers, and every rank's stream then waits for all of it. A call can be captured, and stays in
/// the graphs of [`graphed`](Stream::graphed). Those that take one list of buffers work in place.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, Result};
/// use cuspan_p2p::{Reduction, Team};
///
/// let mut streams = Vec::new();
/// let mut parts = Vec::new();
/// for gpu in Device::all()? {
///     let stream = gpu.create_stream()?;
///     parts.push(stream.upload(&[1.0f32, 2.0])?);
///     streams.push(stream);
/// }
/// let team = Team::new(&streams)?;
/// team.all_reduce(&mut parts, Reduction::Sum)?;
///
/// let ranks = team.size() as f32;
/// assert_eq!(streams[0].download(&parts[0])?, [ranks, 2.0 * ranks]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
///
/// A reduction gives every rank the same bits, on every run and route: it combines the ranks in their order.
/// 16-bit floats are combined as `f32` and rounded once.
///
/// # Errors
/// A call returns [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput), and queues nothing, if a list does not have one
/// buffer for each rank, a buffer is not on its rank's GPU, the lengths do not suit the call, or there is no such root.
pub struct Team {
    streams: Vec<Stream>,
    /// Those of each stream's context.
    kernels: Vec<Arc<ReduceKernels>>,
    /// The rank with the most direct links, which does a small all-reduce alone.
    hub: usize,
    is_always_staged: bool,
    outboxes: Outboxes,
}

/// Some ranks of a team.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct RankSet(u32);

impl RankSet {
    fn insert(&mut self, rank: usize) {
        self.0 |= 1 << rank;
    }

    fn contains(self, rank: usize) -> bool {
        self.0 & 1 << rank != 0
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn iter(self) -> impl Iterator<Item = usize> {
        (0..MOST_RANKS).filter(move |rank| self.contains(*rank))
    }
}

impl Team {
    /// Makes a team with a rank for each of 1 to 16 streams, in their order. Ranks may share a GPU.
    ///
    /// It loads kernels and probes the links between the GPUs, which waits for the work that they have. You do not
    /// have to enable peer access.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) for too few or too many streams, and
    /// [`ErrorKind::Timeout`](cuspan_core::ErrorKind::Timeout) if a stream of those GPUs keeps waiting for a flag, a callback or
    /// an NCCL collective.
    pub fn new<'a>(streams: impl IntoIterator<Item = &'a Stream>) -> Result<Self> {
        let streams: Vec<Stream> = streams.into_iter().cloned().collect();
        if !(1..=MOST_RANKS).contains(&streams.len()) {
            return Err(invalid(format!(
                "cannot make a team of {} streams: it takes 1 to {MOST_RANKS}",
                streams.len()
            )));
        }
        let mut all_kernels: Vec<Arc<ReduceKernels>> = Vec::new();
        let mut hub: usize = 0;
        let mut most_links: usize = 0;
        for (rank, stream) in streams.iter().enumerate() {
            all_kernels.push(ReduceKernels::load(stream)?);
            kernels::load_when_unblocked(stream)?;
            let mut links: usize = 0;
            for other in &streams {
                let reason = link::open_now(stream.context(), other.context())?;
                links += usize::from(reason.route() == link::Route::Direct);
            }
            if links > most_links {
                hub = rank;
                most_links = links;
            }
        }
        Ok(Self {
            streams,
            kernels: all_kernels,
            hub,
            is_always_staged: false,
            outboxes: Outboxes::default(),
        })
    }

    /// Sends all data between ranks through the host, as on a machine without peer links. This is for testing and
    /// measuring that route.
    #[must_use]
    pub fn always_staged(mut self) -> Self {
        self.is_always_staged = true;
        self
    }

    /// How many ranks it has.
    pub fn size(&self) -> usize {
        self.streams.len()
    }

    /// The ranks' streams.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// Whether a kernel of `worker` can reach a rank's memory now.
    fn is_near(&self, worker: usize, memory: Source<'_>) -> Result<bool> {
        if worker == memory.rank {
            return Ok(true);
        }
        let accessor = self.streams[worker].context();
        let owner = self.streams[memory.rank].context();
        let is_mapped =
            accessor.device() == owner.device() || interop::follows_peer_access(&memory.bytes);
        Ok(!self.is_always_staged && is_mapped && link::is_direct(accessor, owner)?)
    }

    /// Runs `work` with a stream for each rank on which to copy down to the host. With `overlaps` those
    /// are side streams, so that a GPU sends and receives at the same time.
    fn with_down_streams(
        &self,
        overlaps: bool,
        work: impl FnOnce(&[Stream]) -> Result<()>,
    ) -> Result<()> {
        if !overlaps {
            return work(&self.streams);
        }
        let mut downs: Vec<Stream> = Vec::new();
        for stream in &self.streams {
            downs.push(sides::fork(stream, stream.context())?);
        }
        let mut outcome = work(&downs);
        for (stream, down) in self.streams.iter().zip(&downs) {
            outcome = outcome.and(interop::continue_from(stream, down));
        }
        outcome
    }

    /// Makes every rank's stream follow those of `workers`. Going through one of them takes two
    /// waits for each rank, and not one for each pair.
    fn follow(&self, workers: RankSet) -> Result<()> {
        let mut workers = workers.iter().map(|rank| &self.streams[rank]);
        let Some(first) = workers.next() else {
            return Ok(());
        };
        for other in workers {
            interop::continue_from(first, other)?;
        }
        for stream in &self.streams {
            if stream != first {
                interop::continue_from(stream, first)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Team")
            .field("streams", &self.streams)
            .finish_non_exhaustive()
    }
}
