//! Copies between two GPUs or, where there is only one, between two contexts of it.

use anyhow::Result;
use cuspan_core::interop::{self, Scope};
use cuspan_core::{Buffer, Device, PinnedBuffer, Stream};
use cuspan_p2p::{CopyPlan, Piece, Route, copy_batch, copy_peer_async, enable_all_peer_access};

use super::MIB;
use super::transfer::raw_upload;
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time};

/// A stream of the other side.
pub fn far_stream(rig: &Rig) -> Result<Stream> {
    if Device::count()? == 1 {
        return Ok(rig.gpu.create_context()?.create_stream()?);
    }
    let other = Device::new(1)?;
    let _may_be_refused = enable_all_peer_access(&[rig.gpu, other])?;
    Ok(other.create_stream()?)
}

/// # Safety
/// The buffers must be equally long, and free of other work.
pub unsafe fn raw_peer_copy(to: &Buffer<u32>, from: &Buffer<u32>, stream: &Stream) -> Result<()> {
    let (target, source, len) = (to.address(), from.address(), from.len());
    // SAFETY: the caller's promise.
    unsafe {
        raw!(cuMemcpyPeerAsync_v4000(
            target,
            to.context().as_raw(),
            source,
            from.context().as_raw(),
            4 * len,
            stream.as_raw()
        ))
    };
    Ok(())
}

/// Seconds for one of 100 copies, there and back in turn.
pub fn direct(rig: &Rig) -> Result<Medians> {
    let (near, far, data) = (&rig.stream, far_stream(rig)?, pattern(64 * MIB / 4));
    let (mut here, mut there) = (near.upload(&data)?, settled::<u32>(&far, data.len())?);
    let (raw_here, raw_there) = (near.upload(&data)?, settled::<u32>(&far, data.len())?);
    let hundred = |there_and_back: &mut dyn FnMut() -> Result<()>| {
        Ok(time(|| {
            (0..50)
                .try_for_each(|_| there_and_back())
                .and_then(|()| Ok(near.sync()?))
        })? / 100.0)
    };
    let mut job = || {
        Ok(copy_peer_async(&mut there, &here, near)
            .and_then(|()| copy_peer_async(&mut here, &there, near))?)
    };
    // SAFETY: the buffers are equally long, and only this stream uses them.
    let mut raw_job = || unsafe {
        raw_peer_copy(&raw_there, &raw_here, near)?;
        raw_peer_copy(&raw_here, &raw_there, near)
    };
    let medians = race(
        21,
        &mut [&mut || hundred(&mut job), &mut || hundred(&mut raw_job)],
    )?;
    verify(&data, &[&far.download(&there)?, &far.download(&raw_there)?])?;
    Ok(medians)
}

/// The raw contender is a pinned upload of the same size. With `duplex` an unrelated download runs beside it, which
/// shows what the bus can carry both ways at once.
pub fn staged(rig: &Rig, duplex: bool) -> Result<Medians> {
    let (near, far, data) = (&rig.stream, far_stream(rig)?, pattern(256 * MIB / 4));
    let (source, mut target) = (far.upload(&data)?, settled::<u32>(near, data.len())?);
    let (pinned, raw_target) = (
        PinnedBuffer::from_slice(rig.gpu, &data)?,
        settled::<u32>(near, data.len())?,
    );
    let mut ours = || {
        time(|| {
            Ok(
                copy_peer_async(&mut target, &source, Route::Staged.on(near))
                    .and_then(|()| near.sync())?,
            )
        })
    };
    let pinned_target =
        PinnedBuffer::<u32>::zeros(far.device(), if duplex { data.len() } else { 0 })?;
    let raw_job = || {
        if duplex {
            let download = interop::driver()?.cuMemcpyDtoHAsync_v3020()?;
            // SAFETY: both are as long as the data, and the sync below comes before any other use.
            let code = Scope::new(&far).run(|raw| unsafe {
                download(
                    pinned_target.address() as _,
                    source.address(),
                    256 * MIB,
                    raw,
                )
            })?;
            interop::check(code, "cuMemcpyDtoHAsync", || "run the raw contender")?;
        }
        // SAFETY: both are as long as the data.
        unsafe {
            raw_upload(
                raw_target.address(),
                pinned.address() as *const u32,
                256 * MIB,
                near,
            )
        }?;
        Ok(far.sync()?)
    };
    let mut raw = || time(raw_job);
    let medians = race(21, &mut [&mut ours, &mut raw])?;
    verify(
        &data,
        &[&near.download(&target)?, &near.download(&raw_target)?],
    )?;
    Ok(medians)
}

/// One word out of each of 32,768 structs of 64 bytes, in a shuffled order, each to a struct of 16 bytes.
pub fn small_copies(rig: &Rig, planned: bool) -> Result<Medians> {
    const COUNT: usize = 32_768;
    let (near, far, data) = (&rig.stream, far_stream(rig)?, pattern(16 * COUNT));
    let places: Vec<(usize, usize)> = (0..COUNT)
        .map(|n| (n * 12_347 % COUNT * 4, n * 7_919 % COUNT * 16 + 3))
        .collect();
    let pieces: Vec<Piece> = places
        .iter()
        .map(|(to, from)| Piece::new(*to, *from, 1))
        .collect();
    let (sources, mut targets) = ([near.upload(&data)?], [settled::<u32>(&far, 4 * COUNT)?]);
    let (raw_target, plan) = (
        settled::<u32>(&far, 4 * COUNT)?,
        CopyPlan::new(&targets, &sources, &pieces)?,
    );
    let streams: Vec<Stream> = (0..10)
        .map(|_| rig.gpu.create_stream())
        .collect::<Result<_, _>>()?;
    near.sync()?;
    let mut job = || {
        if planned {
            plan.run(&mut targets, &sources, near)
        } else {
            copy_batch(&mut targets, &sources, &pieces, near)
        }?;
        Ok(near.sync()?)
    };
    let raw_job = || {
        for ((to, from), stream) in places.iter().zip(streams.iter().cycle()) {
            let (to, from) = (
                raw_target.address() + 4 * *to as u64,
                sources[0].address() + 4 * *from as u64,
            );
            // SAFETY: every place is in bounds, and no two copies write the same one.
            unsafe { raw!(cuMemcpyAsync_v4000(to, from, 4, stream.as_raw())) };
        }
        Ok(streams.iter().try_for_each(Stream::sync)?)
    };
    let medians = race(7, &mut [&mut || time(&mut job), &mut || time(raw_job)])?;
    let mut expected: Vec<u32> = vec![0; 4 * COUNT];
    places
        .iter()
        .for_each(|(to, from)| expected[*to] = data[*from]);
    verify(
        &expected,
        &[&far.download(&targets[0])?, &far.download(&raw_target)?],
    )?;
    Ok(medians)
}
