//! Upload, kernel and download on three streams, with two buffers on each side of the kernel.

use std::ffi::c_void;

use anyhow::Result;
use cudarc::driver::{PinnedHostSlice, PushKernelArg};
use cuspan_core::{Buffer, Event, LaunchConfig, PinnedBuffer, Stream};

use super::MIB;
use super::launch::{cudarc_config, raw_launch};
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time};

const CHUNKS: usize = 32;
const BYTES: usize = 4 * MIB;
const LEN: usize = BYTES / 4;
const BLOCKS: u32 = LEN as u32 / 256;

fn pair(stream: &Stream) -> Result<[Buffer<u32>; 2]> {
    Ok([settled(stream, LEN)?, settled(stream, LEN)?])
}

pub fn run(rig: &Rig) -> Result<Medians> {
    let data = pattern(CHUNKS * LEN);
    let [up, work, down] = [
        rig.gpu.create_stream()?,
        rig.gpu.create_stream()?,
        rig.gpu.create_stream()?,
    ];
    let kernel = rig.module.kernel("add_scaled")?;
    let input = PinnedBuffer::from_slice(rig.gpu, &data)?;
    let (mut output, raw_output) = (
        PinnedBuffer::<u32>::zeros(rig.gpu, data.len())?,
        PinnedBuffer::<u32>::zeros(rig.gpu, data.len())?,
    );

    let (mut before, mut after) = (pair(&work)?, pair(&work)?);
    let mut job = || {
        for (index, (from, mut to)) in input.chunks(LEN)?.zip(output.chunks_mut(LEN)?).enumerate() {
            let (x, y) = (&mut before[index % 2], &mut after[index % 2]);
            up.copy(x, &from)?;
            // SAFETY: the kernel reads `x` and writes `y`, one element for each thread.
            unsafe {
                work.launch(
                    &kernel,
                    LaunchConfig::new(BLOCKS, 256),
                    (&*x, &*x, &mut *y, 2u32),
                )?
            };
            down.copy(&mut to, y)?;
        }
        Ok(down.sync()?)
    };

    let (raw_before, raw_after, function) =
        (pair(&work)?, pair(&work)?, kernel.as_raw(work.context())?);
    let events: Vec<Event> = (0..6)
        .map(|_| rig.gpu.create_event())
        .collect::<Result<_, _>>()?;
    // SAFETY: as above, and the events order every reuse of a buffer.
    let raw_job = || unsafe {
        let (up, work, down) = (up.as_raw(), work.as_raw(), down.as_raw());
        for index in 0..CHUNKS {
            let (x, y, offset) = (
                raw_before[index % 2].address(),
                raw_after[index % 2].address(),
                (index * BYTES) as u64,
            );
            let [uploaded, worked, downloaded] =
                [0, 2, 4].map(|first| events[first + index % 2].as_raw());
            raw!(cuStreamWaitEvent_v3020(up, worked, 0));
            raw!(cuMemcpyHtoDAsync_v3020(
                x,
                (input.address() + offset) as *const c_void,
                BYTES,
                up
            ));
            raw!(cuEventRecord_v2000(uploaded, up));
            raw!(cuStreamWaitEvent_v3020(work, uploaded, 0));
            raw!(cuStreamWaitEvent_v3020(work, downloaded, 0));
            raw_launch(function, BLOCKS, work, [x, x, y, 2])?;
            raw!(cuEventRecord_v2000(worked, work));
            raw!(cuStreamWaitEvent_v3020(down, worked, 0));
            raw!(cuMemcpyDtoHAsync_v3020(
                (raw_output.address() + offset) as *mut c_void,
                y,
                BYTES,
                down
            ));
            raw!(cuEventRecord_v2000(downloaded, down));
        }
        raw!(cuStreamSynchronize_v2000(down));
        Ok(())
    };

    let (their_input, mut their_output) = (cudarc_chunks(rig, &data)?, cudarc_chunks(rig, &data)?);
    let mut their_job = cudarc_job(rig, &their_input, &mut their_output)?;
    let medians = race(
        41,
        &mut [&mut || time(&mut job), &mut || time(raw_job), &mut || {
            time(&mut their_job)
        }],
    )?;
    drop(their_job);

    let theirs = their_output
        .iter()
        .map(PinnedHostSlice::as_slice)
        .collect::<Result<Vec<&[u32]>, _>>()?;
    // cudarc's pinned memory is write-combined, so reading all of it would take seconds.
    let ends = |chunks: &[&[u32]]| {
        chunks
            .iter()
            .flat_map(|chunk| [chunk[0], chunk[LEN - 1]])
            .collect::<Vec<u32>>()
    };
    let expected: Vec<u32> = data.iter().map(|word| word.wrapping_mul(3)).collect();
    verify(&expected, &[&output.read()?, &raw_output.read()?])?;
    anyhow::ensure!(
        ends(&theirs) == ends(&expected.chunks(LEN).collect::<Vec<&[u32]>>()),
        "wrong data from cudarc"
    );
    Ok(medians)
}

/// cudarc's pinned memory cannot be sliced, so each chunk is an allocation.
fn cudarc_chunks(rig: &Rig, data: &[u32]) -> Result<Vec<PinnedHostSlice<u32>>> {
    let chunk = |words: &[u32]| {
        // SAFETY: it is written at once.
        let mut pinned = unsafe { rig.cudarc.alloc_pinned::<u32>(LEN) }?;
        pinned.as_mut_slice()?.copy_from_slice(words);
        Ok(pinned)
    };
    data.chunks(LEN).map(chunk).collect()
}

fn cudarc_job(
    rig: &Rig,
    input: &[PinnedHostSlice<u32>],
    output: &mut [PinnedHostSlice<u32>],
) -> Result<impl FnMut() -> Result<()>> {
    let [up, work, down] = [
        rig.cudarc.new_stream()?,
        rig.cudarc.new_stream()?,
        rig.cudarc.new_stream()?,
    ];
    let kernel = rig.cudarc_module.load_function("add_scaled")?;
    let mut before = [work.alloc_zeros::<u32>(LEN)?, work.alloc_zeros::<u32>(LEN)?];
    let mut after = [work.alloc_zeros::<u32>(LEN)?, work.alloc_zeros::<u32>(LEN)?];
    Ok(move || {
        for (index, (from, to)) in input.iter().zip(&mut *output).enumerate() {
            let (x, y) = (&mut before[index % 2], &mut after[index % 2]);
            up.memcpy_htod(from, x)?;
            // SAFETY: the kernel reads `x` and writes `y`, one element for each thread.
            unsafe {
                work.launch_builder(&kernel)
                    .arg(&*x)
                    .arg(&*x)
                    .arg(&mut *y)
                    .arg(&2u32)
                    .launch(cudarc_config(BLOCKS))
            }?;
            down.memcpy_dtoh(y, to)?;
        }
        Ok(down.synchronize()?)
    })
}
