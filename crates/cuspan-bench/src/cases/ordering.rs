//! Waits that cuspan inserts, beside the same waits written by hand.

use anyhow::Result;
use cuspan_core::{Buffer, Event, Kernel, LaunchConfig, Stream, Unpassed};

use super::launch::{THREADS, raw_launch};
use crate::rig::{Rig, settled, verify};
use crate::timing::{Medians, race, time};

/// Makes `waiter` follow the work that `awaited` has now, with the driver's calls.
pub fn raw_follow(waiter: &Stream, awaited: &Stream, event: &Event) -> Result<()> {
    // SAFETY: the event and the streams are live.
    unsafe {
        raw!(cuEventRecord_v2000(event.as_raw(), awaited.as_raw()));
        raw!(cuStreamWaitEvent_v3020(waiter.as_raw(), event.as_raw(), 0));
    }
    Ok(())
}

/// Keeps the GPU busy for a while, then adds 1 to `count`.
fn spin(kernel: &Kernel, stream: &Stream, count: &mut Buffer<u32>, micros: u64) -> Result<()> {
    // SAFETY: the kernel changes the first element.
    Ok(unsafe { stream.launch(kernel, LaunchConfig::new(1, THREADS), (count, micros)) }?)
}

/// Eight producers on one stream, then their eight consumers on another, on buffers that are new in each round.
pub fn stages(rig: &Rig) -> Result<Medians> {
    const MICROS: u64 = 5000;
    let (kernel, first, second) = (
        rig.module.kernel("spin")?,
        rig.gpu.create_stream()?,
        rig.gpu.create_stream()?,
    );
    let function = kernel.as_raw(first.context())?;
    let events: Vec<Event> = (0..8)
        .map(|_| rig.gpu.create_event())
        .collect::<Result<_, _>>()?;
    let round = |job: &dyn Fn(&mut [Buffer<u32>]) -> Result<()>| {
        let mut buffers: Vec<Buffer<u32>> =
            (0..8).map(|_| first.zeros(1)).collect::<Result<_, _>>()?;
        let seconds = time(|| job(&mut buffers).and_then(|()| Ok(second.sync()?)))?;
        first.sync()?;
        buffers
            .iter()
            .try_for_each(|buffer| verify(&[2], &[&second.download(buffer)?]))
            .map(|()| seconds)
    };
    let job = |buffers: &mut [Buffer<u32>]| {
        let stage = |stream| {
            buffers
                .iter_mut()
                .try_for_each(|buffer| spin(&kernel, stream, buffer, MICROS))
        };
        [&first, &second].into_iter().try_for_each(stage)
    };
    // SAFETY: as in `spin`, and each event orders a buffer's two kernels.
    let raw_job = |buffers: &mut [Buffer<u32>]| unsafe {
        for (buffer, event) in buffers.iter().zip(&events) {
            raw_launch(function, 1, first.as_raw(), [buffer.address(), MICROS])?;
            raw!(cuEventRecord_v2000(event.as_raw(), first.as_raw()));
        }
        for (buffer, event) in buffers.iter().zip(&events) {
            raw!(cuStreamWaitEvent_v3020(second.as_raw(), event.as_raw(), 0));
            raw_launch(function, 1, second.as_raw(), [buffer.address(), MICROS])?;
        }
        Ok(())
    };
    race(7, &mut [&mut || round(&job), &mut || round(&raw_job)])
}

/// The host's time for writing a buffer that a thousand streams have read.
pub fn readers(rig: &Rig) -> Result<Medians> {
    const ROUNDS: usize = 21;
    let (kernel, writer, event) = (
        rig.module.kernel("spin")?,
        &rig.stream,
        rig.gpu.create_event()?,
    );
    let mut readers: Vec<(Stream, Buffer<u32>)> = Vec::new();
    for _ in 0..1000 {
        let stream = rig.gpu.create_stream()?;
        readers.push((stream.clone(), settled(&stream, 1)?));
    }
    let (function, mut weights, raw_weights) = (
        kernel.as_raw(writer.context())?,
        settled::<u32>(writer, 1)?,
        settled::<u32>(writer, 1)?,
    );
    let (config, mut writes) = (LaunchConfig::new(1, THREADS), 0u32);
    let mut ours = || {
        for (stream, count) in &readers {
            // SAFETY: as in `spin`, and nothing else uses this count meanwhile.
            unsafe {
                stream.launch(
                    &kernel,
                    config,
                    (count.shared_mut(), 0u64, Unpassed(&weights)),
                )
            }?;
        }
        writes += 1;
        let seconds = time(|| spin(&kernel, writer, &mut weights, 0))?;
        Ok(rig.gpu.sync().map(|()| seconds)?)
    };
    // SAFETY: as in `spin`, and the GPU is idle before and after.
    let mut raw = || unsafe {
        readers.iter().try_for_each(|(stream, count)| {
            raw_launch(function, 1, stream.as_raw(), [count.address(), 0])
        })?;
        let seconds = time(|| {
            for (stream, _) in &readers {
                raw_follow(writer, stream, &event)?;
            }
            raw_launch(function, 1, writer.as_raw(), [raw_weights.address(), 0])
        })?;
        Ok(rig.gpu.sync().map(|()| seconds)?)
    };
    let medians = race(ROUNDS, &mut [&mut ours, &mut raw])?;
    verify(
        &[writes],
        &[&writer.download(&weights)?, &writer.download(&raw_weights)?],
    )?;
    Ok(medians)
}

/// A kernel of a millisecond, until a task that awaits it goes on, or until a sync returns.
pub fn await_step(rig: &Rig) -> Result<Medians> {
    const MICROS: u64 = 1000;
    let (kernel, stream) = (rig.module.kernel("spin")?, rig.gpu.create_stream()?);
    let (function, mut count, raw_count) = (
        kernel.as_raw(stream.context())?,
        settled::<u32>(&stream, 1)?,
        settled::<u32>(&stream, 1)?,
    );
    let (runtime, mut steps) = (tokio::runtime::Builder::new_current_thread().build()?, 0u32);
    let mut ours = || {
        steps += 1;
        time(|| {
            runtime.block_on(async {
                spin(&kernel, &stream, &mut count, MICROS)?;
                Ok((&stream).await?)
            })
        })
    };
    // SAFETY: as in `spin`.
    let raw_job = || unsafe {
        raw_launch(function, 1, stream.as_raw(), [raw_count.address(), MICROS])?;
        raw!(cuStreamSynchronize_v2000(stream.as_raw()));
        Ok(())
    };
    let medians = race(201, &mut [&mut ours, &mut || time(raw_job)])?;
    verify(
        &[steps],
        &[&stream.download(&count)?, &stream.download(&raw_count)?],
    )?;
    Ok(medians)
}
