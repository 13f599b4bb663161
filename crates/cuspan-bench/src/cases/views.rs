//! Launches on views at pseudo-random offsets, which both contenders compute on the clock.

use anyhow::Result;
use cuspan_core::{ArgList, LaunchConfig};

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
