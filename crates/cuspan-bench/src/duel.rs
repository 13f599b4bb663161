//! A race between two contenders, each on a new stream, within a limit of time.
//!
//! The limit lets one function serve a job at any size, and keeps a very slow case from holding up
//! the run. Both contenders always run the same number of rounds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cuspan_core::{Buffer, Element, Kernel, MemoryPool, PoolOptions, Stream};
use cuspan_sys::driver::CUfunction;

use crate::rig::{Rig, verify};
use crate::timing::{Medians, race_within, time};

const MOST_ROUNDS: usize = 201;

pub struct Duel<'a> {
    pub rig: &'a Rig,
    /// cuspan's stream. Its raw handle is never taken, since that makes a capture do more.
    pub stream: Stream,
    /// The other contender's stream.
    pub raw_stream: Stream,
    limit: Duration,
}

impl<'a> Duel<'a> {
    pub fn new(rig: &'a Rig, limit: Duration) -> Result<Self> {
        Ok(Self {
            rig,
            stream: rig.gpu.create_stream()?,
            raw_stream: rig.gpu.create_stream()?,
            limit,
        })
    }

    /// A kernel, and its handle for the raw contender.
    pub fn kernel(&self, name: &str) -> Result<(Kernel, CUfunction)> {
        let kernel = self.rig.module.kernel(name)?;
        let function = kernel.as_raw(self.stream.context())?;
        Ok((kernel, function))
    }

    /// A zeroed buffer for each contender, on its stream.
    pub fn outputs<T: Element>(&self, len: usize) -> Result<(Buffer<T>, Buffer<T>)> {
        Ok((self.stream.zeros(len)?, self.raw_stream.zeros(len)?))
    }

    /// An empty pool that keeps its memory.
    pub fn new_pool(&self) -> Result<Arc<MemoryPool>> {
        Ok(MemoryPool::new(self.rig.gpu, PoolOptions::default())?)
    }

    /// Checks that both contenders' buffers begin with `expected`.
    pub fn verify<T: Element + PartialEq>(
        &self,
        expected: &[T],
        [ours, theirs]: [&Buffer<T>; 2],
    ) -> Result<()> {
        let ours = self.stream.download(&ours.slice(..expected.len())?)?;
        let theirs = self.stream.download(&theirs.slice(..expected.len())?)?;
        verify(expected, &[&ours, &theirs])
    }

    /// Each contender gets the number of the round, from 0, and returns its seconds. The GPU is
    /// idle before each turn, and after the race.
    pub fn race(
        &self,
        mut ours: impl FnMut(usize) -> Result<f64>,
        mut theirs: impl FnMut(usize) -> Result<f64>,
    ) -> Result<Medians> {
        let take_turn = |contender: &mut dyn FnMut(usize) -> Result<f64>, round: &mut usize| {
            let seconds = contender(*round);
            *round += 1;
            // After a failure too, since raw calls may still use buffers that are about to be dropped.
            self.rig.gpu.sync()?;
            seconds
        };
        let mut our_round: usize = 0;
        let mut their_round: usize = 0;
        let mut our_turn = || take_turn(&mut ours, &mut our_round);
        let mut their_turn = || take_turn(&mut theirs, &mut their_round);
        self.rig.gpu.sync()?;
        race_within(
            self.limit,
            MOST_ROUNDS,
            &mut [&mut our_turn, &mut their_turn],
        )
    }

    /// The host's seconds for one of `batch` calls in a row. Calls are numbered through all rounds.
    pub fn race_on_host(
        &self,
        batch: usize,
        mut ours: impl FnMut(usize) -> Result<()>,
        mut theirs: impl FnMut(usize) -> Result<()>,
    ) -> Result<Medians> {
        self.race(
            |round| time_batch(round, batch, &mut ours, None),
            |round| time_batch(round, batch, &mut theirs, None),
        )
    }

    /// Like [`race_on_host`](Self::race_on_host), until the contender's stream has run the batch.
    pub fn race_until_done(
        &self,
        batch: usize,
        mut ours: impl FnMut(usize) -> Result<()>,
        mut theirs: impl FnMut(usize) -> Result<()>,
    ) -> Result<Medians> {
        self.race(
            |round| time_batch(round, batch, &mut ours, Some(&self.stream)),
            |round| time_batch(round, batch, &mut theirs, Some(&self.raw_stream)),
        )
    }
}

/// The seconds for one call of a round, with its share of a sync of `awaited`.
fn time_batch(
    round: usize,
    batch: usize,
    job: &mut impl FnMut(usize) -> Result<()>,
    awaited: Option<&Stream>,
) -> Result<f64> {
    let seconds = time(|| {
        for call in round * batch..(round + 1) * batch {
            job(call)?;
        }
        if let Some(stream) = awaited {
            stream.sync()?;
        }
        Ok(())
    })?;
    Ok(seconds / batch as f64)
}
