//! What an engine does with its memory: loading it, growing it, and transfers from several threads.

use std::io::Write;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use cuspan_core::{Buffer, FileLoad, GrowableBuffer, Stream, bytemuck};
use cuspan_sys::driver::{
    CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationProp, CUmemAllocationType, CUmemLocation,
    CUmemLocationType,
};
use memmap2::Mmap;

use super::MIB;
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time};

/// The contenders are a load, one upload of as many bytes, and cudarc from a new mapping of the file.
pub fn load_file(rig: &Rig) -> Result<Medians> {
    const TENSORS: usize = 160;
    let (stream, theirs, data) = (&rig.stream, &rig.cudarc_stream, pattern(2048 * MIB / 4));
    let (mut file, len) = (
        tempfile::NamedTempFile::new()?,
        data.len().div_ceil(TENSORS),
    );
    file.write_all(bytemuck::cast_slice(&data))?;
    // Else the system would be writing it back meanwhile.
    file.as_file().sync_all()?;
    let mut tensors: Vec<Buffer<u32>> = data
        .chunks(len)
        .map(|it| settled(stream, it.len()))
        .collect::<Result<_>>()?;
    let mut their_tensors = data
        .chunks(len)
        .map(|it| theirs.alloc_zeros::<u32>(it.len()))
        .collect::<Result<Vec<_>, _>>()?;
    let mut whole = settled::<u32>(stream, data.len())?;
    let mut job = || {
        let mut load = FileLoad::new();
        tensors
            .iter_mut()
            .enumerate()
            .for_each(|(index, tensor)| _ = load.add(tensor, &file, (4 * len * index) as u64));
        Ok(load.run()?)
    };
    let mut their_job = || {
        // SAFETY: nothing changes the file.
        let mapped = unsafe { Mmap::map(file.as_file()) }?;
        let mut pairs = bytemuck::cast_slice::<u8, u32>(&mapped)
            .chunks(len)
            .zip(&mut their_tensors);
        time(|| {
            Ok(pairs
                .try_for_each(|(from, to)| theirs.memcpy_htod(from, to))
                .and_then(|()| theirs.synchronize())?)
        })
    };
    let medians = race(
        7,
        &mut [
            &mut || time(&mut job),
            &mut || time(|| Ok(stream.copy(&mut whole, &data)?)),
            &mut their_job,
        ],
    )?;
    for (index, expected) in data.chunks(len).enumerate() {
        let part = whole.slice(index * len..index * len + expected.len())?;
        verify(
            expected,
            &[
                &stream.download(&tensors[index])?,
                &stream.download(&part)?,
                &theirs.clone_dtoh(&their_tensors[index])?,
            ],
        )?;
    }
    Ok(medians)
}

/// Four threads upload 32 MiB each, or one thread does all four.
pub fn upload_threads(rig: &Rig) -> Result<Medians> {
    const THREADS: usize = 4;
    let data = pattern(THREADS * 32 * MIB / 4);
    let (mut shared, mut alone) = (
        settled::<u32>(&rig.stream, data.len())?,
        settled::<u32>(&rig.stream, data.len())?,
    );
    let (len, barrier, is_over) = (
        data.len() / THREADS,
        &Barrier::new(THREADS + 1),
        &AtomicBool::new(false),
    );
    let streams: Vec<Stream> = (0..THREADS)
        .map(|_| rig.gpu.create_stream())
        .collect::<Result<_, _>>()?;
    let medians = thread::scope(|scope| {
        let uploaders = shared
            .chunks_mut(len)?
            .zip(data.chunks(len))
            .zip(&streams)
            .map(|((mut to, from), stream)| {
                scope.spawn(move || {
                    let mut outcome = Ok(());
                    while (barrier.wait(), !is_over.load(Ordering::SeqCst)).1 {
                        outcome = outcome.and(stream.copy(&mut to, from));
                        barrier.wait();
                    }
                    outcome
                })
            });
        let uploaders: Vec<_> = uploaders.collect();
        let mut together = || time(|| Ok((0..2).for_each(|_| _ = barrier.wait())));
        let mut in_turn = || {
            time(|| {
                Ok(alone
                    .chunks_mut(len)?
                    .zip(data.chunks(len))
                    .try_for_each(|(mut to, from)| rig.stream.copy(&mut to, from))?)
            })
        };
        let medians = race(41, &mut [&mut together, &mut in_turn]);
        is_over.store(true, Ordering::SeqCst);
        barrier.wait();
        uploaders
            .into_iter()
            .try_for_each(|uploader| {
                Ok(uploader
                    .join()
                    .map_err(|_| anyhow!("an uploader panicked"))??)
            })
            .and(medians)
    })?;
    verify(
        &data,
        &[
            &rig.stream.download(&shared)?,
            &rig.stream.download(&alone)?,
        ],
    )?;
    Ok(medians)
}

/// A download of 4 bytes that begins 5 ms into one of 1 GiB on another thread, and that large one.
pub fn small_beside_large(rig: &Rig) -> Result<Medians> {
    const ROUNDS: usize = 21;
    let (stream, other, data) = (
        &rig.stream,
        rig.gpu.create_stream()?,
        pattern(1024 * MIB / 4),
    );
    let (small, large, mut out) = (
        other.upload(&[7u32])?,
        stream.upload(&data)?,
        vec![0u32; data.len()],
    );
    let mut large_times: Vec<f64> = Vec::new();
    let mut round = || {
        thread::scope(|scope| {
            let beside = scope.spawn(|| {
                thread::sleep(Duration::from_millis(5));
                time(|| verify(&[7], &[&other.download(&small)?]))
            });
            large_times.push(time(|| Ok(stream.copy(&mut out, &large)?))?);
            beside
                .join()
                .map_err(|_| anyhow!("the small download panicked"))?
        })
    };
    let mut medians = race(ROUNDS, &mut [&mut round])?;
    medians.extend(race(ROUNDS, &mut [&mut || Ok(large_times.remove(0))])?);
    verify(&data, &[&out])?;
    Ok(medians)
}

/// From 256 MiB to 4 GiB in 16 steps, until the new memory is zero.
pub fn grow(rig: &Rig) -> Result<Medians> {
    const FIRST: usize = 256 * MIB;
    const LAST: usize = 4096 * MIB;
    const STEP: usize = (LAST - FIRST) / 16;
    let stream = &rig.stream;
    let mut ours = || {
        let mut buffer = GrowableBuffer::<u8>::reserve(rig.gpu, LAST)?;
        buffer.grow(FIRST, stream).and_then(|()| stream.sync())?;
        let seconds = time(|| {
            Ok((1..=16)
                .try_for_each(|step| buffer.grow(FIRST + step * STEP, stream))
                .and_then(|()| stream.sync())?)
        })?;
        verify(
            &[0; 4096],
            &[&stream.download(&buffer.slice(LAST - 4096..)?)?],
        )?;
        stream.fill(&mut buffer, 1)?;
        // So that the buffer is released at once, and not while the other side is timed.
        stream.sync()?;
        Ok(seconds)
    };
    let mut location = CUmemLocation {
        type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        ..Default::default()
    };
    location.__bindgen_anon_1.id = rig.gpu.as_raw();
    let properties = CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location,
        ..Default::default()
    };
    let access = CUmemAccessDesc {
        location,
        flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    // SAFETY: each range lies in the reservation, is mapped before it is filled, and is unmapped after a sync.
    let mut raw = || unsafe {
        let (mut start, mut handles): (u64, Vec<u64>) = (0, Vec::new());
        raw!(cuMemAddressReserve_v10020(&mut start, LAST, 0, 0, 0));
        let mut add = |offset: usize, bytes: usize| -> Result<()> {
            let (address, mut handle): (u64, u64) = (start + offset as u64, 0);
            raw!(cuMemCreate_v10020(&mut handle, bytes, &properties, 0));
            handles.push(handle);
            raw!(cuMemMap_v10020(address, bytes, 0, handle, 0));
            raw!(cuMemSetAccess_v10020(address, bytes, &access, 1));
            raw!(cuMemsetD8Async_v3020(address, 0, bytes, stream.as_raw()));
            Ok(())
        };
        add(0, FIRST).and_then(|()| Ok(stream.sync()?))?;
        let seconds = time(|| {
            (0..16)
                .try_for_each(|step| add(FIRST + step * STEP, STEP))
                .and_then(|()| Ok(stream.sync()?))
        })?;
        raw!(cuMemsetD8Async_v3020(start, 1, LAST, stream.as_raw()));
        stream.sync()?;
        raw!(cuMemUnmap_v10020(start, LAST));
        for handle in handles {
            raw!(cuMemRelease_v10020(handle));
        }
        raw!(cuMemAddressFree_v10020(start, LAST));
        Ok(seconds)
    };
    race(21, &mut [&mut ours, &mut raw])
}
