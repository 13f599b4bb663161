//! Copies between the host and the GPU, each timed until the data has arrived.

use std::cell::RefCell;

use anyhow::Result;
use cuspan_core::{PinnedBuffer, Stream};

use super::MIB;
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{CONTENDERS, Contender, Medians, race, time};

const LARGE: usize = 256 * MIB;

fn rounds(bytes: usize) -> usize {
    (2048 * MIB / bytes).clamp(3, 2000) | 1
}

/// # Safety
/// Both ranges must be valid, and free of other work.
pub unsafe fn raw_upload(to: u64, from: *const u32, bytes: usize, stream: &Stream) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        raw!(cuMemcpyHtoDAsync_v3020(
            to,
            from.cast(),
            bytes,
            stream.as_raw()
        ));
        raw!(cuStreamSynchronize_v2000(stream.as_raw()));
    }
    Ok(())
}

/// # Safety
/// As for [`raw_upload`].
pub unsafe fn raw_download(to: *mut u32, from: u64, bytes: usize, stream: &Stream) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        raw!(cuMemcpyDtoHAsync_v3020(
            to.cast(),
            from,
            bytes,
            stream.as_raw()
        ));
        raw!(cuStreamSynchronize_v2000(stream.as_raw()));
    }
    Ok(())
}

pub fn upload(rig: &Rig, bytes: usize) -> Result<Medians> {
    let data = pattern(bytes / 4);
    upload_from(rig, &data, (&data, data.as_ptr(), &data))
}

pub fn pinned(rig: &Rig) -> Result<Medians> {
    let data = pattern(LARGE / 4);
    let ours = PinnedBuffer::from_slice(rig.gpu, &data)?;
    // SAFETY: it is written at once.
    let mut theirs = unsafe { rig.cudarc.alloc_pinned::<u32>(data.len()) }?;
    theirs.as_mut_slice()?.copy_from_slice(&data);
    upload_from(rig, &data, (&ours, ours.address() as *const u32, &theirs))
}

/// `sources` are where each contender has `data`.
fn upload_from(
    rig: &Rig,
    data: &[u32],
    sources: (
        &impl cuspan_core::CopySource<u32>,
        *const u32,
        &impl cudarc::driver::HostSlice<u32>,
    ),
) -> Result<Medians> {
    let (stream, theirs, bytes) = (&rig.stream, &rig.cudarc_stream, size_of_val(data));
    let (mut out, raw_out) = (
        settled::<u32>(stream, data.len())?,
        settled::<u32>(stream, data.len())?,
    );
    let mut their_out = theirs.alloc_zeros::<u32>(data.len())?;
    let mut ours = || {
        time(|| {
            Ok(stream
                .copy(&mut out, sources.0)
                .and_then(|()| stream.sync())?)
        })
    };
    // SAFETY: both are as long as the data.
    let mut raw = || time(|| unsafe { raw_upload(raw_out.address(), sources.1, bytes, stream) });
    let mut cudarc = || {
        time(|| {
            Ok(theirs
                .memcpy_htod(sources.2, &mut their_out)
                .and_then(|()| theirs.synchronize())?)
        })
    };
    let medians = race(rounds(bytes), &mut [&mut ours, &mut raw, &mut cudarc])?;
    verify(
        data,
        &[
            &stream.download(&out)?,
            &stream.download(&raw_out)?,
            &theirs.clone_dtoh(&their_out)?,
        ],
    )?;
    Ok(medians)
}

/// Both write a slice of cudarc's, whose stream is then synced.
pub fn bridge_upload(rig: &Rig) -> Result<Medians> {
    let (stream, theirs, data) = (&rig.stream, &rig.cudarc_stream, pattern(LARGE / 4));
    let (mut out, mut their_out) = (
        theirs.alloc_zeros::<u32>(data.len())?,
        theirs.alloc_zeros::<u32>(data.len())?,
    );
    let mut ours = || {
        time(|| {
            cuspan_cudarc::borrow_mut(stream, &mut out, |mut view| stream.copy(&mut view, &data))?;
            Ok(theirs.synchronize()?)
        })
    };
    let mut cudarc = || {
        time(|| {
            Ok(theirs
                .memcpy_htod(&data, &mut their_out)
                .and_then(|()| theirs.synchronize())?)
        })
    };
    let medians = race(rounds(LARGE), &mut [&mut ours, &mut cudarc])?;
    anyhow::ensure!(
        theirs.clone_dtoh(&out)? == data && theirs.clone_dtoh(&their_out)? == data,
        "wrong data in a slice"
    );
    Ok(medians)
}

pub fn download(rig: &Rig, bytes: usize) -> Result<Medians> {
    let (stream, theirs, data) = (&rig.stream, &rig.cudarc_stream, pattern(bytes / 4));
    let (source, their_source) = (stream.upload(&data)?, theirs.clone_htod(&data)?);
    // One slice serves all, since where it lies changes the time of a short copy by up to a fifth.
    let out = RefCell::new(vec![0u32; data.len()]);
    let mut ours = || time(|| Ok(stream.copy(&mut *out.borrow_mut(), &source)?));
    let mut raw = || {
        // SAFETY: both are as long as the data, and the upload is on the same stream.
        time(|| unsafe {
            raw_download(
                out.borrow_mut().as_mut_ptr(),
                source.address(),
                bytes,
                stream,
            )
        })
    };
    let mut cudarc = || {
        time(|| {
            Ok(theirs
                .memcpy_dtoh(&their_source, &mut *out.borrow_mut())
                .and_then(|()| theirs.synchronize())?)
        })
    };
    let mut contenders: [Contender<'_>; 3] = [&mut ours, &mut raw, &mut cudarc];
    let medians = race(rounds(bytes), &mut contenders)?;
    for (contender, name) in contenders.into_iter().zip(CONTENDERS) {
        out.borrow_mut().fill(0);
        contender()?;
        anyhow::ensure!(*out.borrow() == data, "wrong data from {name}");
    }
    Ok(medians)
}

/// Each new vector is checked and freed off the clock.
pub fn download_new(rig: &Rig) -> Result<Medians> {
    let (stream, theirs, data) = (&rig.stream, &rig.cudarc_stream, pattern(LARGE / 4));
    let (source, their_source) = (stream.upload(&data)?, theirs.clone_htod(&data)?);
    let fresh = |download: &dyn Fn() -> Result<Vec<u32>>| {
        let mut out: Vec<u32> = Vec::new();
        let seconds = time(|| download().map(|new| out = new))?;
        anyhow::ensure!(out == data, "wrong data in a new vector");
        Ok(seconds)
    };
    let raw_job = || {
        let mut out: Vec<u32> = vec![0; data.len()];
        // SAFETY: both are as long as the data.
        unsafe { raw_download(out.as_mut_ptr(), source.address(), LARGE, stream) }.map(|()| out)
    };
    let mut ours = || fresh(&|| Ok(stream.download(&source)?));
    let mut cudarc = || {
        fresh(&|| {
            Ok(theirs
                .clone_dtoh(&their_source)
                .and_then(|out| theirs.synchronize().map(|()| out))?)
        })
    };
    race(5, &mut [&mut ours, &mut || fresh(&raw_job), &mut cudarc])
}
