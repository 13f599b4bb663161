//! Copies between the host and the GPU, each timed until the data has arrived.

use anyhow::Result;
use cuspan_core::PinnedBuffer;

use crate::cases::MIB;
use crate::cases::launch::{raw_allocate, raw_free};
use crate::cases::transfer::{raw_download, raw_upload};
use crate::duel::Duel;
use crate::rig::{pattern, verify};
use crate::sizes::{MOST_CALLS, Sizes};
use crate::timing::Medians;

const BYTES_PER_ROUND: usize = 32 * MIB;

pub fn upload(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let data = pattern(sizes.most() / 4);
    let (mut out, raw_out) = duel.outputs::<u32>(data.len())?;
    let ours = |call| {
        let len = sizes.words(call);
        duel.stream.copy(&mut out.slice_mut(..len)?, &data[..len])?;
        Ok(duel.stream.sync()?)
    };
    let raw = |call| {
        let bytes = 4 * sizes.words(call);
        // SAFETY: both sides have the largest size.
        unsafe { raw_upload(raw_out.address(), data.as_ptr(), bytes, &duel.raw_stream) }
    };
    let medians = duel.race_on_host(sizes.calls_within(BYTES_PER_ROUND), ours, raw)?;
    duel.verify(&data[..sizes.words(0)], [&out, &raw_out])?;
    Ok(medians)
}

/// Into a new buffer, which is then dropped.
pub fn upload_new(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let data = pattern(sizes.most() / 4);
    let pool = duel.new_pool()?;
    let ours = |call| {
        let _buffer = duel.stream.upload(&data[..sizes.words(call)])?;
        Ok(duel.stream.sync()?)
    };
    let raw = |call| {
        let bytes = 4 * sizes.words(call);
        let address = raw_allocate(&pool, bytes, &duel.raw_stream)?;
        // SAFETY: both sides have so many bytes, and only this stream uses the allocation.
        unsafe {
            raw_upload(address, data.as_ptr(), bytes, &duel.raw_stream)?;
            raw_free(address, &duel.raw_stream)
        }
    };
    let medians = duel.race_on_host(sizes.calls_within(BYTES_PER_ROUND), ours, raw)?;
    verify(
        &data,
        &[&duel.stream.download(&duel.stream.upload(&data)?)?],
    )?;
    Ok(medians)
}

/// Into an existing slice.
pub fn download(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let data = pattern(sizes.most() / 4);
    let source = duel.stream.upload(&data)?;
    let mut out: Vec<u32> = vec![1; data.len()];
    let mut raw_out = out.clone();
    let ours = |call| {
        let len = sizes.words(call);
        Ok(duel.stream.copy(&mut out[..len], &source.slice(..len)?)?)
    };
    let raw = |call| {
        let bytes = 4 * sizes.words(call);
        // SAFETY: both sides have the largest size, and the source is only read.
        unsafe {
            raw_download(
                raw_out.as_mut_ptr(),
                source.address(),
                bytes,
                &duel.raw_stream,
            )
        }
    };
    let medians = duel.race_on_host(sizes.calls_within(BYTES_PER_ROUND), ours, raw)?;
    let len = sizes.words(0);
    verify(&data[..len], &[&out[..len], &raw_out[..len]])?;
    Ok(medians)
}

/// The host changes a word of pinned memory and uploads the memory. The guard of the next change
/// waits for that upload, where the raw contender syncs.
pub fn host_guard(duel: &Duel<'_>, bytes: usize) -> Result<Medians> {
    let len = bytes / 4;
    let mut pinned = PinnedBuffer::<u32>::zeros(duel.rig.gpu, len)?;
    let raw_pinned = PinnedBuffer::<u32>::zeros(duel.rig.gpu, len)?;
    let (mut out, raw_out) = duel.outputs::<u32>(len)?;
    let mut last_call: usize = 0;
    let ours = |call| {
        last_call = call;
        pinned.write()?[0] = call as u32;
        Ok(duel.stream.copy(&mut out, &pinned)?)
    };
    let raw = |call| {
        let memory = raw_pinned.address() as *mut u32;
        // SAFETY: both sides have `len` words, and each upload ends before the next write.
        unsafe {
            memory.write(call as u32);
            raw_upload(raw_out.address(), memory, 4 * len, &duel.raw_stream)
        }
    };
    let medians = duel.race_until_done(MOST_CALLS, ours, raw)?;
    duel.verify(&[last_call as u32], [&out, &raw_out])?;
    Ok(medians)
}
