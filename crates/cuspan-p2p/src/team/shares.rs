//! Reducing. A *share* is the part of a reduction that one worker does.
//!
//! If all of a share's buffers are near, it is one kernel. Otherwise it goes in rounds, each for as many
//! bytes as a cell of an [outbox](super::outboxes) holds:
//!
//! 1. Each far rank copies its source down to its outbox.
//! 2. The worker's kernel reads those cells over the bus, and the near sources in place. It writes the
//!    near targets, and one cell of its own outbox for all the far ones.
//! 3. Each far rank copies that cell up to its target.
//!
//! All shares of a call take each of these steps together, so that all GPUs work at once.

use std::ops::Range;

use cuspan_core::interop::{PeerAccess, Scope};
use cuspan_core::{ErrorKind, Result, Stream, internal};

use super::kernel::{Addresses, Arithmetic};
use super::operands::{Sources, Targets};
use super::outboxes::{Cells, largest_cell};
use super::{RankSet, Team};
use crate::kernels::Bound;

/// Up to this size one worker is faster than all together, which need a launch each and more events.
const LARGEST_FOR_ONE_WORKER: usize = 256 << 10;

pub(super) struct Share<'a> {
    worker: usize,
    /// One for each rank. They and the targets are equally long.
    sources: Sources<'a>,
    targets: Targets<'a>,
    /// The ranks whose source or target is far.
    far: RankSet,
    /// How many bytes have been reduced.
    done: usize,
    /// The bytes of the current round.
    round: Range<usize>,
}

impl<'a> Share<'a> {
    pub(super) fn new(
        team: &Team,
        worker: usize,
        targets: Targets<'a>,
        sources: Sources<'a>,
    ) -> Result<Self> {
        // A kernel that also writes a buffer counts as overwriting it, so it would hide a failed NCCL collective.
        for source in &sources {
            internal::check_not_spoiled(&source.bytes)?;
        }
        let mut far = RankSet::default();
        let written = targets.iter().map(|target| target.as_source());
        for memory in sources.iter().copied().chain(written) {
            if !team.is_near(worker, memory)? {
                far.insert(memory.rank);
            }
        }
        Ok(Self {
            worker,
            sources,
            targets,
            far,
            done: 0,
            round: 0..0,
        })
    }

    /// Some of its bytes, as the share of `worker`.
    pub(super) fn slice_for(
        &self,
        team: &Team,
        worker: usize,
        range: Range<usize>,
    ) -> Result<Self> {
        let mut targets = Targets::new();
        for target in &self.targets {
            targets.push(target.slice(range.clone())?);
        }
        let mut sources = Sources::new();
        for source in &self.sources {
            sources.push(source.slice(range.clone())?);
        }
        Self::new(team, worker, targets, sources)
    }

    /// Whether one worker should do all of it. Through the host, a share for each rank takes two
    /// copies for each pair of ranks.
    pub(super) fn is_small(&self) -> bool {
        match self.far.is_empty() {
            true => self.len() <= LARGEST_FOR_ONE_WORKER,
            false => self.len() <= largest_cell(self.sources.len()),
        }
    }

    fn len(&self) -> usize {
        self.sources[0].len()
    }

    fn is_done(&self) -> bool {
        self.done == self.len()
    }

    fn send_sources(&mut self, cells: Cells<'_>, downs: &[Stream]) -> Result<()> {
        self.round = self.done..self.len().min(self.done + cells.size());
        for rank in self.far.iter() {
            let source = self.sources[rank].slice(self.round.clone())?;
            let mut cell = cells.for_writing(rank, self.worker, source.len())?;
            downs[rank].copy(&mut cell, &source.bytes)?;
        }
        Ok(())
    }

    /// Queues the kernel of the current round. `cells` is `None` if nothing is far.
    fn launch(&self, team: &Team, cells: Option<Cells<'_>>, arithmetic: Arithmetic) -> Result<()> {
        let stream = &team.streams[self.worker];
        let len = self.round.len();
        let cells_if_far = |rank: usize| cells.filter(|_| self.far.contains(rank));
        let mut scope = Scope::new(stream);
        let mut bound = Bound::Gpu;

        let mut sources = Addresses::new();
        for source in &self.sources {
            if let Some(cells) = cells_if_far(source.rank) {
                sources.push(scope.read(cells.get(source.rank, self.worker, len)?));
                bound = Bound::FromHost;
            } else {
                // A near target is on the same GPU as its rank's source, so this link serves it too.
                scope.link(stream.device(), source.bytes.device(), PeerAccess::Copies);
                sources.push(scope.read(source.bytes.slice(self.round.clone())?));
            }
        }
        let mut targets = Addresses::new();
        let mut result_cells: Option<Cells<'_>> = None;
        for target in &self.targets {
            match cells_if_far(target.rank()) {
                Some(cells) => result_cells = Some(cells),
                None => targets.push(scope.write(target.slice(self.round.clone())?.for_writing())),
            }
        }
        if let Some(cells) = result_cells {
            targets.push(scope.write(cells.for_writing(self.worker, self.worker, len)?));
        }
        let kernels = &team.kernels[self.worker];
        // SAFETY: the scope has `len` bytes at each address, and the links. A target is apart from the sources, or is one of them.
        unsafe { kernels.launch(scope, &targets, &sources, len, arithmetic, bound) }
    }

    /// Launches the current round, unless another thread has disabled a link since the share was made.
    /// The round is then left for later, with all other GPUs far.
    fn try_launch(
        &mut self,
        team: &Team,
        cells: Option<Cells<'_>>,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let error = match self.launch(team, cells, arithmetic) {
            Ok(()) => {
                self.done = self.round.end;
                return Ok(());
            }
            Err(error) => error,
        };
        let far_before = self.far;
        for (rank, stream) in team.streams.iter().enumerate() {
            if stream.device() != team.streams[self.worker].device() {
                self.far.insert(rank);
            }
        }
        if error.kind() != ErrorKind::PeerAccess || self.far == far_before {
            return Err(error);
        }
        self.round = 0..0;
        Ok(())
    }

    fn fetch_results(&mut self, team: &Team, cells: Cells<'_>) -> Result<()> {
        let round = std::mem::take(&mut self.round);
        let result = cells.get(self.worker, self.worker, round.len())?;
        for target in &self.targets {
            if self.far.contains(target.rank()) {
                let up = &team.streams[target.rank()];
                up.copy(&mut target.slice(round.clone())?.for_writing(), &result)?;
            }
        }
        Ok(())
    }
}

impl Team {
    /// Each share has a worker of its own.
    pub(super) fn reduce_shares(
        &self,
        shares: &mut [Share<'_>],
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let mut workers = RankSet::default();
        for share in shares.iter_mut().filter(|share| !share.is_done()) {
            workers.insert(share.worker);
            if share.far.is_empty() {
                share.round = 0..share.len();
                share.try_launch(self, None, arithmetic)?;
                // An empty round keeps it out of the other shares' rounds below.
                share.round = 0..0;
            }
        }
        let unfinished = shares.iter().filter(|share| !share.is_done());
        if let Some(longest) = unfinished.map(Share::len).max() {
            self.with_down_streams(longest > largest_cell(self.size()), |downs| {
                self.reduce_in_rounds(shares, longest, downs, arithmetic)
            })?;
            // The far ranks have queued copies.
            for share in shares.iter() {
                for rank in share.far.iter() {
                    workers.insert(rank);
                }
            }
        }
        self.follow(workers)
    }

    fn reduce_in_rounds(
        &self,
        shares: &mut [Share<'_>],
        longest: usize,
        downs: &[Stream],
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let outboxes = self.outboxes.lock(&self.streams, longest)?;
        let mut round: usize = 0;
        while !shares.iter().all(Share::is_done) {
            let cells = outboxes.cells(round);
            for share in shares.iter_mut().filter(|share| !share.is_done()) {
                share.send_sources(cells, downs)?;
            }
            for share in shares.iter_mut().filter(|share| !share.is_done()) {
                share.try_launch(self, Some(cells), arithmetic)?;
            }
            for share in shares.iter_mut().filter(|share| !share.round.is_empty()) {
                share.fetch_results(self, cells)?;
            }
            round += 1;
        }
        Ok(())
    }
}
