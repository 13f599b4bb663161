//! The host's time to allocate a temporary of any size, launch on it, and drop it.

use anyhow::Result;
use cuspan_core::{Buffer, Kernel, LaunchConfig, Stream};

use super::MIB;
use super::launch::{THREADS, raw_allocate, raw_free, raw_launch, raw_temp_launch};
use super::ordering::raw_follow;
use crate::duel::Duel;
use crate::sizes::{MOST_CALLS, Sizes};
use crate::timing::Medians;

/// What each contender has needed.
pub struct Costs {
    pub seconds: Medians,
    /// The most that its pool has taken from the GPU.
    pub reserved_bytes: Vec<f64>,
}

/// Returns a new temporary that `relay` has written, as it has `out`.
fn relay_through_new(
    stream: &Stream,
    relay: &Kernel,
    bytes: usize,
    out: &mut Buffer<u32>,
) -> Result<Buffer<u32>> {
    // SAFETY: only the words that the kernel writes are read.
    let mut temporary = unsafe { stream.uninit::<u32>(bytes / 4) }?;
    // SAFETY: every size in use has an element for each thread, as `out` has.
    unsafe { stream.launch(relay, LaunchConfig::new(1, THREADS), (&mut temporary, out)) }?;
    Ok(temporary)
}

fn verify_relayed(duel: &Duel<'_>, outputs: [&Buffer<u32>; 2]) -> Result<()> {
    let expected: Vec<u32> = (0..THREADS).collect();
    duel.verify(&expected, outputs)
}

/// Each contender has a new pool of its own, which holds nothing but the temporaries.
pub fn on_new_pools(duel: &Duel<'_>, sizes: Sizes) -> Result<Costs> {
    let (kernel, function) = duel.kernel("relay")?;
    let (mut out, raw_out) = duel.outputs::<u32>(THREADS as usize)?;
    let pool = duel.new_pool()?;
    let raw_pool = duel.new_pool()?;
    let stream = duel.stream.with_memory_resource(pool.clone());
    let ours = |call| relay_through_new(&stream, &kernel, sizes.bytes(call), &mut out).map(drop);
    let raw = |call| {
        let bytes = sizes.bytes(call);
        // SAFETY: the temporary and the output have an element for each thread.
        unsafe {
            raw_temp_launch(
                function,
                &duel.raw_stream,
                &raw_pool,
                bytes,
                raw_out.address(),
            )
        }
    };
    let seconds = duel.race_on_host(MOST_CALLS, ours, raw)?;
    verify_relayed(duel, [&out, &raw_out])?;
    let reserved_bytes = vec![
        pool.stats()?.peak_reserved as f64,
        raw_pool.stats()?.peak_reserved as f64,
    ];
    Ok(Costs {
        seconds,
        reserved_bytes,
    })
}

/// Both contenders use the default stream, which cuspan is asked for on each call.
pub fn on_default_stream(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let gpu = duel.rig.gpu;
    let (kernel, function) = duel.kernel("relay")?;
    let (mut out, raw_out) = duel.outputs::<u32>(THREADS as usize)?;
    let raw_pool = duel.new_pool()?;
    let raw_stream = gpu.default_stream()?;
    let ours = |call| {
        relay_through_new(&gpu.default_stream()?, &kernel, sizes.bytes(call), &mut out).map(drop)
    };
    let raw = |call| {
        let bytes = sizes.bytes(call);
        // SAFETY: the temporary and the output have an element for each thread.
        unsafe { raw_temp_launch(function, &raw_stream, &raw_pool, bytes, raw_out.address()) }
    };
    let medians = duel.race_on_host(MOST_CALLS, ours, raw)?;
    verify_relayed(duel, [&out, &raw_out])?;
    Ok(medians)
}

/// One stream writes each temporary, and a second reads it before it is dropped.
pub fn handed_over(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let gpu = duel.rig.gpu;
    let (relay, raw_relay) = duel.kernel("relay")?;
    let (add, raw_add) = duel.kernel("add_scaled")?;
    let (mut relayed, raw_relayed) = duel.outputs::<u32>(THREADS as usize)?;
    let (mut out, raw_out) = duel.outputs::<u32>(THREADS as usize)?;
    let reader = gpu.create_stream()?;
    let raw_reader = gpu.create_stream()?;
    let raw_pool = duel.new_pool()?;
    let event = gpu.create_event()?;
    let ours = |call| {
        let temporary = relay_through_new(&duel.stream, &relay, sizes.bytes(call), &mut relayed)?;
        let args = (&temporary, &temporary, &mut out, 0u32);
        // SAFETY: each buffer has an element for each thread.
        Ok(unsafe { reader.launch(&add, LaunchConfig::new(1, THREADS), args) }?)
    };
    let raw = |call| {
        let writer = &duel.raw_stream;
        let temporary = raw_allocate(&raw_pool, sizes.bytes(call), writer)?;
        // SAFETY: as above, and the event puts the read and the free after the write.
        unsafe {
            raw_launch(
                raw_relay,
                1,
                writer.as_raw(),
                [temporary, raw_relayed.address()],
            )?;
            raw_follow(&raw_reader, writer, &event)?;
            raw_launch(
                raw_add,
                1,
                raw_reader.as_raw(),
                [temporary, temporary, raw_out.address(), 0],
            )?;
            raw_free(temporary, &raw_reader)
        }
    };
    let medians = duel.race_on_host(sizes.calls_within(512 * MIB), ours, raw)?;
    verify_relayed(duel, [&out, &raw_out])?;
    Ok(medians)
}
