//! Stretches of a program that run inside `graphed`, several times over.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use cuspan_core::{LaunchConfig, Result, Stream};
use cuspan_p2p::{Route, copy_peer_async, enable_peer_access};

use super::memory::{Source, Target};
use super::operations::{Step, happened};
use super::thread::Thread;
use crate::fixture::Rng;

/// What the stretches of all programs have come to.
pub static HITS: AtomicU64 = AtomicU64::new(0);
pub static PATCHES: AtomicU64 = AtomicU64::new(0);

/// The choices of a stretch.
struct Choices {
    /// The same in every round: the operations, their streams and their buffers.
    fixed: Rng,
    /// New in every round: values, and now and then a length or a place.
    changing: Rng,
    /// One place in this many is new.
    steadiness: usize,
}

impl Choices {
    /// Two places of one length, in rooms of these lengths.
    fn places(&mut self, rooms: [usize; 2]) -> [Range<usize>; 2] {
        let choose = |rng: &mut Rng| {
            let len = 1 + rng.below(rooms[0].min(rooms[1]).min(256));
            rooms.map(|room| rng.place(len, room))
        };
        let usual = choose(&mut Rng::new(self.fixed.word()));
        match self.changing.one_in(self.steadiness) {
            true => choose(&mut self.changing),
            false => usual,
        }
    }
}

impl Thread<'_> {
    pub(super) fn graphed(&mut self) -> Result<()> {
        let owner = self.rng.pick(&self.streams).clone();
        let before = owner.graphed_stats();
        if self.rng.one_in(2) {
            self.repeat_any_steps(&owner)?;
        } else {
            self.repeat_plain_steps(&owner)?;
        }
        let after = owner.graphed_stats();
        HITS.fetch_add(after.hits - before.hits, Ordering::Relaxed);
        PATCHES.fetch_add(after.patches - before.patches, Ordering::Relaxed);
        Ok(())
    }

    /// Anything that a thread does, with the same random choices in each round.
    fn repeat_any_steps(&mut self, owner: &Stream) -> Result<()> {
        let seed = self.rng.word();
        let steps = 1 + self.rng.below(6);
        let mut afterwards = Rng::new(self.rng.word());
        self.is_graphed = true;
        for _ in 0..1 + afterwards.below(4) {
            self.rng = Rng::new(seed);
            owner.graphed(|| (0..steps).try_for_each(|_| self.step()))?;
        }
        self.is_graphed = false;
        self.rng = afterwards;
        Ok(())
    }

    /// Only what stays in a graph, with changing values, lengths and overlaps.
    fn repeat_plain_steps(&mut self, owner: &Stream) -> Result<()> {
        if self.owned.is_empty() {
            return self.allocate();
        }
        let seed = self.rng.word();
        let most = if self.rng.one_in(16) { 120 } else { 12 };
        let steps = 2 + self.rng.below(most);
        let steadiness = *self.rng.pick(&[1, 4, 30, 1000]);
        for _ in 0..3 + self.rng.below(3) {
            let mut choices = Choices {
                fixed: Rng::new(seed),
                changing: Rng::new(self.rng.word()),
                steadiness,
            };
            owner.graphed(|| (0..steps).try_for_each(|_| self.plain_step(&mut choices)))?;
            if self.rng.one_in(3) {
                self.operate()?;
            }
        }
        Ok(())
    }

    fn plain_step(&mut self, choices: &mut Choices) -> Result<()> {
        let mut halves: Vec<Target<'_>> = Vec::new();
        for owned in &mut self.owned {
            halves.extend(owned.split(owned.model.len() / 2)?);
        }
        choices.fixed.shuffle(&mut halves);
        if choices.fixed.one_in(12) {
            let ranks = halves.len().min(2 + choices.fixed.below(4));
            let mut step = Step {
                rng: &mut choices.fixed,
                streams: &mut self.streams,
                awaited: &mut Vec::new(),
                kernels: self.setting.kernels,
            };
            return step.collective(&mut halves[..ranks]);
        }
        let (target, rest) = halves.split_first_mut().unwrap();
        let mut sources: Vec<Source<'_>> = vec![rest[0].source()];
        sources.extend(self.shared.first());
        let source = *choices.fixed.pick(&sources);
        let [to, from] = choices.places([target.model.len(), source.model.len()]);
        let Target { mut view, model } = target.part(to)?;
        let source = source.part(from)?;

        let mut step = Step {
            rng: &mut choices.fixed,
            streams: &mut self.streams,
            awaited: &mut Vec::new(),
            kernels: self.setting.kernels,
        };
        let gpu = view.device();
        let local = step.stream_on(gpu)?;
        let any = step.stream();
        match step.rng.below(12) {
            0 => {
                model.fill(choices.changing.word() as u8);
                local.fill(&mut view, model[0])?;
            }
            1 => {
                model.copy_from_slice(&choices.changing.bytes(model.len()));
                local.copy(&mut view, &*model)?;
            }
            2 | 3 => {
                copy_peer_async(&mut view, &source.view, &any)?;
                model.copy_from_slice(source.model);
            }
            4 | 5 => {
                let mut temporary = any.zeros::<u8>(model.len())?;
                copy_peer_async(&mut temporary, &source.view, &any)?;
                copy_peer_async(&mut view, &temporary, &local)?;
                model.copy_from_slice(source.model);
            }
            6 if step.rng.one_in(2) => local.wait(&any)?,
            6 => {
                let event = any.context().create_event()?;
                any.record(&event)?;
                local.wait(&event)?;
            }
            _ => {
                let link = enable_peer_access(gpu, source.view.device());
                if !happened(link, Some(Route::Direct))? {
                    return Ok(());
                }
                let len = model.len();
                let args = (&mut view, &source.view, len);
                // SAFETY: `mix` reads both and writes the first, below `n`.
                unsafe {
                    local.launch(
                        &step.kernels[gpu.ordinal()],
                        LaunchConfig::for_len(len),
                        args,
                    )
                }?;
                for (y, x) in model.iter_mut().zip(source.model) {
                    *y = y.wrapping_mul(3).wrapping_add(*x);
                }
            }
        }
        Ok(())
    }
}
