//! Copies in a row between GPU buffers, until the GPU has finished them.

use anyhow::Result;
use cuspan_p2p::{Piece, Strided, copy_batch, copy_peer, copy_peer_async, copy_strided, prepare};

use crate::cases::MIB;
use crate::cases::columns::{RawRows, raw_copy_rows};
use crate::cases::peer::{far_stream, raw_peer_copy};
use crate::duel::Duel;
use crate::rig::pattern;
use crate::sizes::Sizes;
use crate::timing::Medians;

const BATCH: usize = 50;

/// # Safety
/// Both sides must have `words` words, and the target no work on other streams.
unsafe fn raw_copy(duel: &Duel<'_>, target: u64, source: u64, words: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        raw!(cuMemcpyAsync_v4000(
            target,
            source,
            4 * words,
            duel.raw_stream.as_raw()
        ))
    };
    Ok(())
}

/// The first `width` words of every `2 * width`.
fn first_halves(data: &[u32], width: usize) -> Vec<u32> {
    data.chunks(width).step_by(2).flatten().copied().collect()
}

pub fn on_device(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let data = pattern(sizes.most() / 4);
    let source = duel.stream.upload(&data)?;
    let (mut out, raw_out) = duel.outputs::<u32>(data.len())?;
    let ours = |call| {
        let len = sizes.words(call);
        Ok(duel
            .stream
            .copy(&mut out.slice_mut(..len)?, &source.slice(..len)?)?)
    };
    // SAFETY: both sides have the largest size.
    let raw =
        |call| unsafe { raw_copy(duel, raw_out.address(), source.address(), sizes.words(call)) };
    let medians = duel.race_until_done(sizes.calls_within(512 * MIB), ours, raw)?;
    duel.verify(&data[..sizes.words(0)], [&out, &raw_out])?;
    Ok(medians)
}

/// From another GPU or, where there is only one, from another context.
pub fn from_peer(duel: &Duel<'_>, bytes: usize, is_blocking: bool) -> Result<Medians> {
    let far = far_stream(duel.rig)?;
    prepare([&duel.stream, &far])?;
    let data = pattern(bytes / 4);
    let source = far.upload(&data)?;
    far.sync()?;
    let (mut out, raw_out) = duel.outputs::<u32>(data.len())?;
    let ours = |_| match is_blocking {
        true => Ok(copy_peer(&mut out, &source)?),
        false => Ok(copy_peer_async(&mut out, &source, &duel.stream)?),
    };
    let raw = |_| {
        // SAFETY: the buffers are equally long, and only this stream writes the target.
        unsafe { raw_peer_copy(&raw_out, &source, &duel.raw_stream) }?;
        if is_blocking {
            duel.raw_stream.sync()?;
        }
        Ok(())
    };
    let medians = duel.race_until_done(BATCH, ours, raw)?;
    duel.verify(&data, [&out, &raw_out])?;
    Ok(medians)
}

/// The left half of a matrix, in rows of 1 KiB.
pub fn strided(duel: &Duel<'_>, rows: usize) -> Result<Medians> {
    const WIDTH: usize = 256;
    prepare([&duel.stream])?;
    let data = pattern(2 * WIDTH * rows);
    let source = duel.stream.upload(&data)?;
    let (mut out, raw_out) = duel.outputs::<u32>(WIDTH * rows)?;
    let shape = Strided::new(WIDTH, rows).source_row_pitch(2 * WIDTH);
    let ours = |_| Ok(copy_strided(&mut out, &source, shape, &duel.stream)?);
    let raw_target = RawRows {
        address: raw_out.address(),
        pitch: WIDTH,
    };
    let raw_source = RawRows {
        address: source.address(),
        pitch: 2 * WIDTH,
    };
    // SAFETY: the rows lie in their buffers, and only this stream writes the target.
    let raw = |_| unsafe { raw_copy_rows(raw_target, raw_source, [WIDTH, rows], &duel.raw_stream) };
    let medians = duel.race_until_done(BATCH, ours, raw)?;
    duel.verify(&first_halves(&data, WIDTH), [&out, &raw_out])?;
    Ok(medians)
}

/// Gathers every other piece of 4 KiB. The raw contender copies the pieces one by one.
pub fn batch(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    const LEN: usize = 1024;
    prepare([&duel.stream])?;
    let data = pattern(2 * LEN * count);
    let source = duel.stream.upload(&data)?;
    let (mut out, raw_out) = duel.outputs::<u32>(LEN * count)?;
    let starts = (0..count * LEN).step_by(LEN);
    let pieces: Vec<Piece> = starts
        .clone()
        .map(|start| Piece::new(start, 2 * start, LEN))
        .collect();
    let ours = |_| {
        Ok(copy_batch(
            &mut [&mut out],
            &[&source],
            &pieces,
            &duel.stream,
        )?)
    };
    let raw = |_| {
        for start in starts.clone() {
            let offset = 4 * start as u64;
            // SAFETY: each piece lies in both buffers.
            unsafe {
                raw_copy(
                    duel,
                    raw_out.address() + offset,
                    source.address() + 2 * offset,
                    LEN,
                )
            }?;
        }
        Ok(())
    };
    let medians = duel.race_until_done(BATCH.div_ceil(count), ours, raw)?;
    duel.verify(&first_halves(&data, LEN), [&out, &raw_out])?;
    Ok(medians)
}
