//! A team's calls that combine the ranks' elements.

use cuspan_core::{AsView, AsViewMut, DeviceMemory, Result};

use super::Team;
use super::kernel::Arithmetic;
use super::operands::{Checker, Source, Sources, Target, Targets, as_sources};
use super::shares::Share;
use crate::reduction::{Reducible, Reduction};

impl Team {
    /// Replaces every rank's buffer by the reduction of them all. See [`Team`] for an example.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must be equally long.
    pub fn all_reduce<T: Reducible>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-reduce");
        let targets = check.targets(buffers)?;
        let sources = as_sources(&targets);
        check.common_len(&sources)?;
        self.reduce_whole(targets, sources, self.hub, Arithmetic::of::<T>(reduction))
    }

    /// Gives every rank's target the reduction of all sources.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). All buffers must be equally long.
    pub fn all_reduce_into<T: Reducible>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-reduce");
        let targets = check.targets(targets)?;
        let sources = check.sources(sources)?;
        check.targets_have_len(&targets, check.common_len(&sources)?)?;
        self.reduce_whole(targets, sources, self.hub, Arithmetic::of::<T>(reduction))
    }

    /// Replaces the buffer of the rank `root` by the reduction of all ranks' buffers. The others stay as they are.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must be equally long.
    pub fn reduce<T: Reducible>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "reduce");
        check.root(root)?;
        let buffers = check.targets(buffers)?;
        let sources = as_sources(&buffers);
        check.common_len(&sources)?;
        let targets = Targets::from_slice(&[buffers[root]]);
        self.reduce_whole(targets, sources, root, Arithmetic::of::<T>(reduction))
    }

    /// Gives `target`, which is on the GPU of the rank `root`, the reduction of all sources.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). All buffers must be equally long.
    pub fn reduce_into<T: Reducible>(
        &self,
        target: &mut impl AsViewMut<Element = T, Kind = DeviceMemory>,
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "reduce");
        check.root(root)?;
        let targets = Targets::from_slice(&[check.target(root, target)?]);
        let sources = check.sources(sources)?;
        check.targets_have_len(&targets, check.common_len(&sources)?)?;
        self.reduce_whole(targets, sources, root, Arithmetic::of::<T>(reduction))
    }

    /// Cuts the buffers into one equal part for each rank, and replaces part `r` of rank `r` by the reduction of
    /// all ranks' parts `r`. The other parts stay as they are.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must have one length, which the number of ranks divides.
    pub fn reduce_scatter<T: Reducible>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "reduce-scatter");
        let mut targets = check.targets(buffers)?;
        let sources = as_sources(&targets);
        let part_len = check.part_len(check.common_len(&sources)?)?;
        for target in &mut targets {
            *target = target.part(target.rank(), part_len)?;
        }
        self.reduce_parts(&targets, &sources, Arithmetic::of::<T>(reduction))
    }

    /// Cuts the sources into one equal part for each rank, and gives the target of rank `r` the reduction of all
    /// parts `r`.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). Each source must be as long as all the targets together, and those equally long.
    pub fn reduce_scatter_into<T: Reducible>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        reduction: Reduction,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "reduce-scatter");
        let targets = check.targets(targets)?;
        let sources = check.sources(sources)?;
        let part_len = check.part_len(check.common_len(&sources)?)?;
        check.targets_have_len(&targets, part_len)?;
        self.reduce_parts(&targets, &sources, Arithmetic::of::<T>(reduction))
    }

    /// Gives each target the whole reduction. `lone_worker` does all of a small one.
    fn reduce_whole<'a>(
        &self,
        targets: Targets<'a>,
        sources: Sources<'a>,
        lone_worker: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        /// Shares start at multiples of this, which keeps the buffers' alignment.
        const GRAIN: usize = 256;

        let len = sources[0].len();
        let whole = Share::new(self, lone_worker, targets, sources)?;
        if whole.is_small() {
            return self.reduce_shares(&mut [whole], arithmetic);
        }
        // Each rank reduces a slice and writes it to the targets: a reduce-scatter and an all-gather in one kernel.
        let slice_len = len.div_ceil(self.size()).next_multiple_of(GRAIN);
        let mut shares: Vec<Share<'_>> = Vec::new();
        for (worker, start) in (0..len).step_by(slice_len).enumerate() {
            let end = len.min(start + slice_len);
            shares.push(whole.slice_for(self, worker, start..end)?);
        }
        self.reduce_shares(&mut shares, arithmetic)
    }

    /// Each rank reduces its own part of the sources.
    fn reduce_parts(
        &self,
        targets: &[Target<'_>],
        sources: &[Source<'_>],
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let mut shares: Vec<Share<'_>> = Vec::new();
        for (rank, target) in targets.iter().enumerate() {
            let mut parts = Sources::new();
            for source in sources {
                parts.push(source.part(rank, target.as_source().len())?);
            }
            shares.push(Share::new(
                self,
                rank,
                Targets::from_slice(&[*target]),
                parts,
            )?);
        }
        self.reduce_shares(&mut shares, arithmetic)
    }
}
