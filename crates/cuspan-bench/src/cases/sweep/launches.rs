//! The host's time for launches on whole buffers.

use anyhow::Result;
use cuspan_core::{Buffer, LaunchConfig, Stream};
use cuspan_sys::driver::CUfunction;

use crate::cases::launch::{THREADS, raw_launch};
use crate::cases::ordering::raw_follow;
use crate::duel::Duel;
use crate::sizes::MOST_CALLS;
use crate::timing::Medians;

const LEN: usize = THREADS as usize;

/// Each launch has a tuple of 32 buffers: an output, and the next 31 of `count` inputs.
pub fn thirty_two_buffers(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    const INPUTS: usize = 31;
    let (kernel, function) = duel.kernel("add_31")?;
    let mut buffers: Vec<Buffer<u32>> = Vec::new();
    for _ in 0..count {
        buffers.push(duel.stream.upload(&[1])?);
    }
    let (groups, _) = buffers.as_chunks::<INPUTS>();
    let (mut total, raw_total) = duel.outputs::<u32>(1)?;
    let mut calls: usize = 0;
    let ours = |call: usize| {
        calls += 1;
        let x = &groups[call % groups.len()];
        let args = (
            &x[0], &x[1], &x[2], &x[3], &x[4], &x[5], &x[6], &x[7], &x[8], &x[9], &x[10], &x[11],
            &x[12], &x[13], &x[14], &x[15], &x[16], &x[17], &x[18], &x[19], &x[20], &x[21], &x[22],
            &x[23], &x[24], &x[25], &x[26], &x[27], &x[28], &x[29], &x[30], &mut total,
        );
        // SAFETY: the kernel reads one word of each input, and changes the one of `total`.
        Ok(unsafe {
            duel.stream
                .launch(&kernel, LaunchConfig::new(1, THREADS), args)
        }?)
    };
    let raw = |call: usize| {
        let mut args = [raw_total.address(); INPUTS + 1];
        for (address, input) in args.iter_mut().zip(&groups[call % groups.len()]) {
            *address = input.address();
        }
        // SAFETY: as above.
        unsafe { raw_launch(function, 1, duel.raw_stream.as_raw(), args) }
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, raw)?;
    duel.verify(&[(calls * INPUTS) as u32], [&total, &raw_total])?;
    Ok(medians)
}

/// cuspan looks up one of up to four kernels for each launch. The raw contender has the handles.
pub fn by_name(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let names = &["link_0", "link_1", "link_2", "link_3"][..count];
    let mut functions: Vec<CUfunction> = Vec::new();
    for name in names {
        functions.push(duel.kernel(name)?.1);
    }
    let ones = duel.stream.upload(&[1u32; LEN])?;
    let (mut out, raw_out) = duel.outputs::<u32>(LEN)?;
    let ours = |call: usize| {
        let kernel = duel.rig.module.kernel(names[call % count])?;
        let args = (&ones, &ones, &mut out, 0usize, LEN);
        // SAFETY: each buffer has `LEN` elements.
        Ok(unsafe {
            duel.stream
                .launch(&kernel, LaunchConfig::new(1, THREADS), args)
        }?)
    };
    let raw_args = [
        ones.address(),
        ones.address(),
        raw_out.address(),
        0,
        LEN as u64,
    ];
    // SAFETY: as above.
    let raw = |call: usize| unsafe {
        raw_launch(
            functions[call % count],
            1,
            duel.raw_stream.as_raw(),
            raw_args,
        )
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, raw)?;
    duel.verify(&[4; LEN], [&out, &raw_out])?;
    Ok(medians)
}

/// So many streams take turns to change one buffer.
pub fn ping_pong(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let gpu = duel.rig.gpu;
    let (kernel, function) = duel.kernel("count_up")?;
    let mut streams: Vec<Stream> = Vec::new();
    let mut raw_streams: Vec<Stream> = Vec::new();
    for _ in 0..count {
        streams.push(gpu.create_stream()?);
        raw_streams.push(gpu.create_stream()?);
    }
    let event = gpu.create_event()?;
    let (mut counts, raw_counts) = duel.outputs::<u32>(LEN)?;
    let mut calls: u32 = 0;
    let ours = |call: usize| {
        calls += 1;
        let stream = &streams[call % count];
        // SAFETY: the buffer has an element for each thread.
        Ok(unsafe { stream.launch(&kernel, LaunchConfig::new(1, THREADS), (&mut counts,)) }?)
    };
    let raw = |call: usize| {
        let stream = &raw_streams[(call + 1) % count];
        raw_follow(stream, &raw_streams[call % count], &event)?;
        // SAFETY: as above, and the event puts this launch after the last one.
        unsafe { raw_launch(function, 1, stream.as_raw(), [raw_counts.address()]) }
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, raw)?;
    duel.verify(&[calls; LEN], [&counts, &raw_counts])?;
    Ok(medians)
}
