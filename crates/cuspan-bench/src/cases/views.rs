//! Launches on views at pseudo-random offsets, which both contenders compute on the clock.

use std::ops::Range;

use anyhow::Result;
use cuspan_core::{ArgList, Buffer, Kernel, LaunchConfig};
use cuspan_sys::driver::CUfunction;

use super::launch::{THREADS, raw_launch};
use crate::duel::Duel;
use crate::rig::pattern;
use crate::sizes::{MOST_CALLS, random_below};
use crate::timing::Medians;

/// The usual words in a buffer that views are taken from.
pub const BUFFER_LEN: usize = 4 << 20;

/// The host's time for a launch through `ArgList` that reads 31 views of one buffer, and writes one
/// of another.
pub fn thirty_two(duel: &Duel<'_>, buffer_len: usize) -> Result<Medians> {
    const INPUTS: usize = 31;
    const VIEW_LEN: usize = 16;
    let (kernel, function) = duel.kernel("add_31")?;
    let data = pattern(buffer_len);
    let input = duel.stream.upload(&data)?;
    let (mut totals, raw_totals) = duel.outputs::<u32>(buffer_len)?;
    let offset =
        |call: usize, view: usize| random_below(buffer_len - VIEW_LEN, call * (INPUTS + 1) + view);
    let mut calls: usize = 0;

    let ours = |call| {
        calls += 1;
        let mut args = ArgList::new();
        for view in 0..INPUTS {
            let start = offset(call, view);
            args.push(input.slice(start..start + VIEW_LEN)?);
        }
        let start = offset(call, INPUTS);
        args.push(totals.slice_mut(start..start + VIEW_LEN)?);
        // SAFETY: the kernel reads the first word of each view, and changes that of the last.
        Ok(unsafe {
            duel.stream
                .launch(&kernel, LaunchConfig::new(1, THREADS), &args)
        }?)
    };
    let input_address = input.address();
    let raw = |call| {
        let mut args = [input_address; INPUTS + 1];
        args[INPUTS] = raw_totals.address();
        for (view, address) in args.iter_mut().enumerate() {
            *address += 4 * offset(call, view) as u64;
        }
        // SAFETY: as above.
        unsafe { raw_launch(function, 1, duel.raw_stream.as_raw(), args) }
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, raw)?;

    let mut expected: Vec<u32> = vec![0; buffer_len];
    for call in 0..calls {
        let total = &mut expected[offset(call, INPUTS)];
        for view in 0..INPUTS {
            *total = total.wrapping_add(data[offset(call, view)]);
        }
    }
    duel.verify(&expected, [&totals, &raw_totals])?;
    Ok(medians)
}

/// Launches of `out = a + 2 * b` on the same range of three buffers. A number chooses the range.
struct Triples<'a> {
    duel: &'a Duel<'a>,
    kernel: Kernel,
    function: CUfunction,
    data: Vec<u32>,
    inputs: [Buffer<u32>; 2],
}

impl<'a> Triples<'a> {
    /// The kernel touches only so many words at the start of each view.
    const TOUCHED: usize = THREADS as usize;
    const MOST_LEN: usize = 4096;

    fn new(duel: &'a Duel<'a>, buffer_len: usize) -> Result<Self> {
        let (kernel, function) = duel.kernel("add_scaled")?;
        let data = pattern(buffer_len);
        let inputs = [duel.stream.upload(&data)?, duel.stream.upload(&data)?];
        Ok(Self {
            duel,
            kernel,
            function,
            data,
            inputs,
        })
    }

    fn range(&self, number: usize) -> Range<usize> {
        let start = random_below(self.data.len() - Self::MOST_LEN, 2 * number);
        let len = Self::TOUCHED + random_below(Self::MOST_LEN - Self::TOUCHED, 2 * number + 1);
        start..start + len
    }

    fn launch(&self, number: usize, out: &mut Buffer<u32>) -> cuspan_core::Result<()> {
        let range = self.range(number);
        let [a, b] = &self.inputs;
        let args = (
            a.slice(range.clone())?,
            b.slice(range.clone())?,
            out.slice_mut(range)?,
            2u32,
        );
        // SAFETY: each view has an element for each thread.
        unsafe {
            self.duel
                .stream
                .launch(&self.kernel, LaunchConfig::new(1, THREADS), args)
        }
    }

    fn launch_raw(&self, number: usize, out: &Buffer<u32>) -> Result<()> {
        let offset = 4 * self.range(number).start as u64;
        let [a, b] = &self.inputs;
        let args = [
            a.address() + offset,
            b.address() + offset,
            out.address() + offset,
            2,
        ];
        // SAFETY: each range has an element for each thread, and only this stream writes `out`.
        unsafe { raw_launch(self.function, 1, self.duel.raw_stream.as_raw(), args) }
    }

    /// Checks the outputs after launches with all numbers below `count`.
    fn verify(&self, count: usize, outputs: [&Buffer<u32>; 2]) -> Result<()> {
        let mut expected: Vec<u32> = vec![0; self.data.len()];
        for number in 0..count {
            let start = self.range(number).start;
            let words = expected[start..].iter_mut().zip(&self.data[start..]);
            for (word, input) in words.take(Self::TOUCHED) {
                *word = input.wrapping_mul(3);
            }
        }
        self.duel.verify(&expected, outputs)
    }
}

/// The host's time for a launch with three views, whose offset and length are always new.
pub fn three(duel: &Duel<'_>, buffer_len: usize) -> Result<Medians> {
    let triples = Triples::new(duel, buffer_len)?;
    let (mut out, raw_out) = duel.outputs::<u32>(buffer_len)?;
    let mut calls: usize = 0;
    let ours = |call| {
        calls += 1;
        Ok(triples.launch(call, &mut out)?)
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, |call| triples.launch_raw(call, &raw_out))?;
    triples.verify(calls, [&out, &raw_out])?;
    Ok(medians)
}

/// A step of such launches in `graphed`, until its sync. Each step has the same views, or new ones.
pub fn graphed_step(duel: &Duel<'_>, launches: usize, has_new_views: bool) -> Result<Medians> {
    let triples = Triples::new(duel, BUFFER_LEN)?;
    let (mut out, raw_out) = duel.outputs::<u32>(BUFFER_LEN)?;
    let numbers = |step: usize| {
        let first = if has_new_views { step * launches } else { 0 };
        first..first + launches
    };
    let mut last_step: usize = 0;
    let ours = |step| {
        last_step = step;
        Ok(duel.stream.graphed(|| {
            for number in numbers(step) {
                triples.launch(number, &mut out)?;
            }
            Ok(())
        })?)
    };
    let raw = |step| {
        for number in numbers(step) {
            triples.launch_raw(number, &raw_out)?;
        }
        Ok(())
    };
    let medians = duel.race_until_done(1, ours, raw)?;
    triples.verify(numbers(last_step).end, [&out, &raw_out])?;
    Ok(medians)
}
