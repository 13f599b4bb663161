//! All-reduces with the driver's launches and events. Their buffers have no other work pending.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use cuspan_core::{Buffer, Event, Module, Stream};
use cuspan_sys::driver::{CUcontext, CUfunction, CUstream};

use super::{ALL_REDUCES_PER_STEP, Parts, RANKS, SMALL};
use crate::cases::launch::{THREADS, raw_launch};

/// How many words a block of the summing kernels takes.
const WORDS_PER_BLOCK: usize = 4 * THREADS as usize;
const ALL: Range<usize> = 0..RANKS;
const FIRST: Range<usize> = 0..1;

struct Rank {
    context: CUcontext,
    stream: CUstream,
    event: Event,
    link: CUfunction,
    sum_to_one: CUfunction,
    sum_to_all: CUfunction,
    sum_words_to_all: CUfunction,
    copy_three: CUfunction,
}

/// Each method leaves the first rank's context current.
pub struct RawRanks {
    ranks: Vec<Rank>,
    /// They keep the handles valid.
    _streams: Vec<Stream>,
}

fn addresses(parts: &Parts, first_word: usize) -> [u64; RANKS] {
    std::array::from_fn(|rank| parts[rank].address() + 4 * first_word as u64)
}

impl RawRanks {
    pub fn new(streams: &[Stream], module: &Module) -> Result<Self> {
        let mut ranks: Vec<Rank> = Vec::new();
        for stream in streams {
            let context = stream.context();
            let function = |name: &str| module.kernel(name)?.as_raw(context);
            ranks.push(Rank {
                context: context.as_raw(),
                stream: stream.as_raw(),
                event: context.create_event()?,
                link: function("link_0")?,
                sum_to_one: function("sum_to_one")?,
                sum_to_all: function("sum_to_all")?,
                sum_words_to_all: function("sum_words_to_all")?,
                copy_three: function("copy_three")?,
            });
        }
        Ok(Self {
            ranks,
            _streams: streams.to_vec(),
        })
    }

    /// Runs `work` for some ranks, each with its context current.
    fn on(&self, ranks: Range<usize>, work: impl Fn(usize, &Rank) -> Result<()>) -> Result<()> {
        for index in ranks {
            // SAFETY: the streams keep their contexts alive.
            unsafe { raw!(cuCtxSetCurrent_v4000(self.ranks[index].context)) };
            work(index, &self.ranks[index])?;
        }
        // SAFETY: as above.
        unsafe { raw!(cuCtxSetCurrent_v4000(self.ranks[0].context)) };
        Ok(())
    }

    /// Makes each of `waiters` follow each of `awaited`.
    fn order(&self, waiters: Range<usize>, awaited: Range<usize>) -> Result<()> {
        self.on(awaited.clone(), |_, rank| {
            // SAFETY: both are live.
            unsafe { raw!(cuEventRecord_v2000(rank.event.as_raw(), rank.stream)) };
            Ok(())
        })?;
        self.on(waiters, |index, rank| {
            for other in awaited.clone().filter(|other| *other != index) {
                let event = self.ranks[other].event.as_raw();
                // SAFETY: both are live.
                unsafe { raw!(cuStreamWaitEvent_v3020(rank.stream, event, 0)) };
            }
            Ok(())
        })
    }

    /// The small kernel before each all-reduce.
    fn compute(&self, parts: &Parts, sums: &Parts, ones: &Parts) -> Result<()> {
        self.on(ALL, |index, rank| {
            let [x, weights, y] = [sums, ones, parts].map(|all| Buffer::address(&all[index]));
            let args = [x, weights, y, index as u64, SMALL as u64];
            // SAFETY: each buffer has `SMALL` elements, and the events have ordered its other uses.
            unsafe { raw_launch(rank.link, SMALL as u32 / THREADS, rank.stream, args) }
        })
    }

    /// A step in which every rank adds up all parts. It takes turns with two sets of parts, so that a rank never
    /// overwrites one that another is reading. Returns the host's seconds in the all-reduces.
    pub fn step_on_every_rank(
        &self,
        sums: &Parts,
        both_parts: [&Parts; 2],
        ones: &Parts,
    ) -> Result<f64> {
        let blocks = (SMALL / WORDS_PER_BLOCK) as u32;
        let mut seconds: f64 = 0.0;
        for round in 0..ALL_REDUCES_PER_STEP {
            let parts = both_parts[round % 2];
            self.compute(parts, sums, ones)?;
            let start = Instant::now();
            self.order(ALL, ALL)?;
            let [a, b, c, d] = addresses(parts, 0);
            self.on(ALL, |index, rank| {
                let args = [a, b, c, d, sums[index].address()];
                // SAFETY: each buffer has `SMALL` elements, and all parts are complete.
                unsafe { raw_launch(rank.sum_to_one, blocks, rank.stream, args) }
            })?;
            seconds += start.elapsed().as_secs_f64();
        }
        Ok(seconds)
    }

    /// The same step, in which the first rank adds the parts up in place. The result is in the first buffers.
    pub fn step_on_one_rank(&self, buffers: [&Parts; 2], ones: &Parts) -> Result<f64> {
        let blocks = (SMALL / WORDS_PER_BLOCK) as u32;
        let mut seconds: f64 = 0.0;
        for round in 0..ALL_REDUCES_PER_STEP {
            let parts = buffers[1 - round % 2];
            self.compute(parts, buffers[round % 2], ones)?;
            let start = Instant::now();
            self.order(FIRST, 1..RANKS)?;
            self.on(FIRST, |_, rank| {
                // SAFETY: each buffer has `SMALL` elements, and all parts are complete.
                unsafe { raw_launch(rank.sum_to_all, blocks, rank.stream, addresses(parts, 0)) }
            })?;
            self.order(ALL, FIRST)?;
            seconds += start.elapsed().as_secs_f64();
        }
        Ok(seconds)
    }

    /// The first rank adds up parts of any length in place.
    pub fn on_one_rank(&self, parts: &Parts) -> Result<()> {
        let len = parts[0].len();
        let blocks = len.div_ceil(THREADS as usize) as u32;
        let [a, b, c, d] = addresses(parts, 0);
        self.order(FIRST, 1..RANKS)?;
        self.on(FIRST, |_, rank| {
            // SAFETY: each buffer has `len` elements, and all parts are complete.
            unsafe {
                raw_launch(
                    rank.sum_words_to_all,
                    blocks,
                    rank.stream,
                    [a, b, c, d, len as u64],
                )
            }
        })?;
        self.order(ALL, FIRST)
    }

    /// Each rank adds up one slice, and then fetches the other three.
    pub fn in_two_steps(&self, parts: &Parts) -> Result<()> {
        let slice_len = parts[0].len() / RANKS;
        let blocks = (slice_len / WORDS_PER_BLOCK) as u32;
        self.order(ALL, ALL)?;
        self.on(ALL, |index, rank| {
            let slices @ [a, b, c, d] = addresses(parts, index * slice_len);
            // SAFETY: only this rank touches these slices.
            unsafe {
                raw_launch(
                    rank.sum_to_one,
                    blocks,
                    rank.stream,
                    [a, b, c, d, slices[index]],
                )
            }
        })?;
        self.order(ALL, ALL)?;
        self.on(ALL, |index, rank| {
            let others = [1, 2, 3].map(|ahead| (index + ahead) % RANKS);
            let [to_a, to_b, to_c] = others.map(|other| addresses(parts, other * slice_len)[index]);
            let [a, b, c] = others.map(|other| addresses(parts, other * slice_len)[other]);
            // SAFETY: the sums are complete, and only this rank writes these slices.
            unsafe {
                raw_launch(
                    rank.copy_three,
                    blocks,
                    rank.stream,
                    [to_a, to_b, to_c, a, b, c],
                )
            }
        })
    }

    /// Each rank adds up one slice, and writes it to all ranks.
    pub fn in_slices(&self, parts: &Parts) -> Result<()> {
        let slice_len = parts[0].len() / RANKS;
        let blocks = (slice_len / WORDS_PER_BLOCK) as u32;
        self.order(ALL, ALL)?;
        self.on(ALL, |index, rank| {
            let slices = addresses(parts, index * slice_len);
            // SAFETY: only this rank touches these slices.
            unsafe { raw_launch(rank.sum_to_all, blocks, rank.stream, slices) }
        })?;
        self.order(FIRST, 1..RANKS)?;
        self.order(ALL, FIRST)
    }
}
