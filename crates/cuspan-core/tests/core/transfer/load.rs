//! Transfers on a GPU that is busy with others.

use std::sync::Barrier;

use cuspan_core::{Device, FileLoad, Result};
use cuspan_sim::live_handles;

use crate::fixture::{Gate, pattern};
use crate::harness::{self, Outcome, anywhere};

tests! {
    uploads_of_up_to_a_mebibyte_behind_a_gate_return_at_once: anywhere().alone(),
    transfers_of_many_threads_share_the_staging_memory: anywhere().alone(),
    transfers_go_on_while_blocked_streams_have_the_staging_memory: anywhere().alone(),
}

const MIB: usize = 1 << 20;

fn uploads_of_up_to_a_mebibyte_behind_a_gate_return_at_once() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for round in 0..3 {
        let data = [65 << 10, 3, MIB, 300_001, MIB - 1, 64 << 10]
            .repeat(8)
            .into_iter()
            .map(|len| pattern(len, round));
        let gate = Gate::close(&stream)?;
        let sent: Vec<_> = data
            .map(|data| Ok((stream.upload(&data)?, data)))
            .collect::<Result<_>>()?;
        gate.open();
        for (buffer, data) in sent {
            assert!(stream.download(&buffer)? == data);
        }
    }
    Ok(())
}

fn transfers_of_many_threads_share_the_staging_memory() -> Outcome {
    const THREADS: u8 = 20;
    let (gpu, barrier) = (Device::new(0)?, &Barrier::new(THREADS.into()));
    let round_trip = move |seed: u8| {
        let (stream, data) = (
            gpu.create_stream(),
            pattern(9 * MIB + usize::from(seed), seed),
        );
        barrier.wait();
        stream.and_then(|stream| Ok(stream.download(&stream.upload(&data)?)? == data))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|seed| scope.spawn(move || round_trip(seed)))
            .collect();
        threads.into_iter().try_for_each(|thread| {
            thread
                .join()
                .expect("no thread panics")
                .map(|same| assert!(same))
        })
    })?;
    assert!(
        gpu.memory_report()?.pinned.peak <= 64 * MIB
            && (!harness::simulated() || live_handles().pinned <= 32)
    );
    Ok(())
}

fn transfers_go_on_while_blocked_streams_have_the_staging_memory() -> Outcome {
    let (gpu, file, data) = (
        Device::new(0)?,
        tempfile::NamedTempFile::new()?,
        pattern(9 * MIB, 4),
    );
    std::fs::write(&file, &data)?;
    let (blocked, other) = (gpu.create_stream()?, gpu.create_stream()?);
    let (mut sink, mut loaded) = (blocked.zeros::<u8>(MIB)?, other.zeros::<u8>(data.len())?);
    let (gate, behind) = (Gate::close(&blocked)?, gpu.create_stream()?);
    [&blocked, &behind]
        .into_iter()
        .cycle()
        .take(62)
        .try_for_each(|stream| stream.copy(&mut sink, &data[..MIB]))?;
    (0..20).try_for_each(|_| blocked.copy(&mut sink.slice_mut(..64 << 10)?, &data[..64 << 10]))?;
    let mut load = FileLoad::new();
    load.add(&mut loaded, &file, 0);
    load.run()?;
    assert!(other.download(&loaded)? == data && other.download(&other.upload(&data)?)? == data);
    gate.open();
    Ok(blocked.sync()?)
}
