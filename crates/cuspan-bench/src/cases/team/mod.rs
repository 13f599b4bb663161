//! All-reduces among four ranks, which take turns with the GPUs that have links among them.
//!
//! `raw` is the usual way to write one, and `by_hand` makes the very calls that cuspan makes. With several GPUs, `nccl`
//! has one rank for each, since its ranks cannot share one.

mod raw;

use std::time::Instant;

use anyhow::{Result, ensure};
use cuspan_core::{Buffer, Device, Kernel, LaunchConfig, Stream};
use cuspan_p2p::nccl::{Communicator, Group};
use cuspan_p2p::{Reduction, Team, enable_all_peer_access};

use super::MIB;
use crate::duel::Duel;
use crate::rig::{Rig, settled};
use crate::timing::{Contender, Medians, race, time};
use raw::RawRanks;

pub const CONTENDERS: &[&str] = &["cuspan", "raw", "by_hand", "nccl"];

const RANKS: usize = 4;
/// In words.
const SMALL: usize = 4096;
const LARGE: usize = 256 * MIB / 4;
const ALL_REDUCES_PER_STEP: usize = 80;

/// One buffer for each rank.
type Parts = Vec<Buffer<u32>>;

struct Setting {
    gpu_count: usize,
    team: Team,
    raw: RawRanks,
    /// Empty without NCCL, or with one GPU.
    communicators: Vec<Communicator>,
    link: Kernel,
    ones: Parts,
}

/// The first GPU, and up to three more whose kernels can all reach each other's memory.
fn linked_gpus(first: Device) -> Result<Vec<Device>> {
    let mut gpus = vec![first];
    for gpu in Device::all()? {
        if gpu != first && gpus.len() < RANKS {
            gpus.push(gpu);
            if !enable_all_peer_access(&gpus)?.refused.is_empty() {
                gpus.pop();
            }
        }
    }
    Ok(gpus)
}

impl Setting {
    fn new(rig: &Rig) -> Result<Self> {
        let gpus = linked_gpus(rig.gpu)?;
        let mut streams: Vec<Stream> = Vec::new();
        let mut ones = Parts::new();
        for rank in 0..RANKS {
            let stream = gpus[rank % gpus.len()].create_stream()?;
            ones.push(stream.upload(&[1; SMALL])?);
            stream.sync()?;
            streams.push(stream);
        }
        let mut communicators: Vec<Communicator> = Vec::new();
        if gpus.len() > 1 && super::nccl::is_installed() {
            communicators = Communicator::for_devices(&gpus, super::nccl::TIMEOUT)?;
        }
        Ok(Self {
            gpu_count: gpus.len(),
            team: Team::new(&streams)?,
            raw: RawRanks::new(&streams, &rig.module)?,
            communicators,
            link: rig.module.kernel("link_0")?,
            ones,
        })
    }

    fn parts(&self, ranks: usize, len: usize) -> Result<Parts> {
        let streams = &self.team.streams()[..ranks];
        streams.iter().map(|stream| settled(stream, len)).collect()
    }

    fn sync(&self) -> Result<()> {
        for stream in self.team.streams() {
            stream.sync()?;
        }
        Ok(())
    }

    fn all_reduce(&self, parts: &mut Parts, is_nccl: bool) -> cuspan_core::Result<()> {
        if !is_nccl {
            return self.team.all_reduce(parts, Reduction::Sum);
        }
        let mut group = Group::new();
        for (rank, part) in parts.iter_mut().enumerate() {
            let stream = &self.team.streams()[rank];
            group.all_reduce_in_place(&self.communicators[rank], part, Reduction::Sum, stream)?;
        }
        group.submit()
    }

    /// Queues a step, which leaves its result in `sums`. Returns the host's seconds in the all-reduces.
    fn step(&self, [sums, parts]: &mut [Parts; 2], is_nccl: bool) -> cuspan_core::Result<f64> {
        let mut seconds: f64 = 0.0;
        for _ in 0..ALL_REDUCES_PER_STEP {
            for (rank, part) in parts.iter_mut().enumerate() {
                let args = (&sums[rank], &self.ones[rank], part, rank, SMALL);
                let config = LaunchConfig::for_len(SMALL);
                // SAFETY: each buffer has `SMALL` elements.
                unsafe { self.team.streams()[rank].launch(&self.link, config, args) }?;
            }
            let start = Instant::now();
            self.all_reduce(parts, is_nccl)?;
            seconds += start.elapsed().as_secs_f64();
            std::mem::swap(sums, parts);
        }
        Ok(seconds)
    }

    /// Makes a contender of what queues a step on two sets of buffers.
    fn stepping(
        &self,
        ranks: usize,
        times_host: bool,
        mut queue: impl FnMut(&mut [Parts; 2]) -> Result<f64>,
    ) -> Result<impl FnMut() -> Result<f64>> {
        let mut buffers = [self.parts(ranks, SMALL)?, self.parts(ranks, SMALL)?];
        let mut expected: u32 = 0;
        Ok(move || {
            let start = Instant::now();
            let in_all_reduces = queue(&mut buffers)?;
            self.sync()?;
            let whole = start.elapsed().as_secs_f64();
            for _ in 0..ALL_REDUCES_PER_STEP {
                let part = |rank: u32| expected.wrapping_mul(3).wrapping_add(1 + rank);
                expected = (0..ranks as u32).map(part).fold(0, u32::wrapping_add);
            }
            self.check(&buffers[0], expected)?;
            Ok(match times_host {
                true => in_all_reduces / ALL_REDUCES_PER_STEP as f64,
                false => whole,
            })
        })
    }

    fn check(&self, parts: &Parts, expected: u32) -> Result<()> {
        for (stream, part) in self.team.streams().iter().zip(parts) {
            let found = stream.download(part)?;
            ensure!(
                found.iter().all(|word| *word == expected),
                "an all-reduce has wrong data"
            );
        }
        Ok(())
    }

    /// Makes a contender of what queues one all-reduce of `len` words. It times `batch` of them in a row, until their
    /// sync. Its first results are checked.
    fn repeating(
        &self,
        ranks: usize,
        len: usize,
        batch: usize,
        mut queue: impl FnMut(&mut Parts) -> Result<()>,
    ) -> Result<impl FnMut() -> Result<f64>> {
        let mut parts = self.parts(ranks, len)?;
        for (rank, part) in parts.iter_mut().enumerate() {
            self.team.streams()[rank].fill(part, 1 << rank)?;
        }
        self.sync()?;
        queue(&mut parts)?;
        self.sync()?;
        self.check(&parts, (1 << ranks) - 1)?;
        Ok(move || {
            let seconds = time(|| {
                for _ in 0..batch {
                    queue(&mut parts)?;
                }
                self.sync()
            })?;
            Ok(seconds / batch as f64)
        })
    }

    fn race(&self, rounds: usize, all: &mut [Contender<'_>; 4]) -> Result<Medians> {
        let count = if self.communicators.is_empty() { 3 } else { 4 };
        race(rounds, &mut all[..count])
    }
}

/// A step of small all-reduces in `graphed`, or with `is_eager` the host's time for one of them outside it.
pub fn small(rig: &Rig, is_eager: bool) -> Result<Medians> {
    let setting = &Setting::new(rig)?;
    let spare = setting.parts(RANKS, SMALL)?;
    let mut ours = setting.stepping(RANKS, is_eager, |buffers| {
        if is_eager {
            return Ok(setting.step(buffers, false)?);
        }
        Ok(setting.team.streams()[0].graphed(|| setting.step(buffers, false))?)
    })?;
    let mut usual = setting.stepping(RANKS, is_eager, |[sums, parts]| {
        setting
            .raw
            .step_on_every_rank(sums, [parts, &spare], &setting.ones)
    })?;
    let mut by_hand = setting.stepping(RANKS, is_eager, |[sums, parts]| {
        setting.raw.step_on_one_rank([sums, parts], &setting.ones)
    })?;
    let mut nccl = setting.stepping(setting.gpu_count, is_eager, |buffers| {
        Ok(setting.step(buffers, true)?)
    })?;
    setting.race(101, &mut [&mut ours, &mut usual, &mut by_hand, &mut nccl])
}

pub fn large(rig: &Rig) -> Result<Medians> {
    let setting = &Setting::new(rig)?;
    let mut ours = setting.repeating(RANKS, LARGE, 1, |parts| {
        Ok(setting.all_reduce(parts, false)?)
    })?;
    let mut usual = setting.repeating(RANKS, LARGE, 1, |parts| setting.raw.in_two_steps(parts))?;
    let mut by_hand = setting.repeating(RANKS, LARGE, 1, |parts| setting.raw.in_slices(parts))?;
    let mut nccl = setting.repeating(setting.communicators.len(), LARGE, 1, |parts| {
        Ok(setting.all_reduce(parts, true)?)
    })?;
    setting.race(31, &mut [&mut ours, &mut usual, &mut by_hand, &mut nccl])
}

/// All-reduces in a row outside `graphed`, until their sync, beside one kernel on the first rank.
pub fn of_size(duel: &Duel<'_>, bytes: usize) -> Result<Medians> {
    const BATCH: usize = 20;
    let setting = &Setting::new(duel.rig)?;
    let len = bytes / 4;
    let mut ours = setting.repeating(RANKS, len, BATCH, |parts| {
        Ok(setting.all_reduce(parts, false)?)
    })?;
    let mut raw = setting.repeating(RANKS, len, BATCH, |parts| setting.raw.on_one_rank(parts))?;
    duel.race(|_| ours(), |_| raw())
}
