//! Ten times the size costs about ten times as much, counted in driver calls and in heap.

use cuspan_core::interop::Scope;
use cuspan_core::{Buffer, Result, Stream};
use cuspan_sim::{live_handles, total_calls};

use crate::fixture::{Rig, heap};
use crate::futures::block_on;
use crate::harness::{Outcome, sim};

tests! {
    rewriting_what_many_streams_have_read: sim("nvlink:1"),
    launching_one_kernel_on_many_streams: sim("nvlink:1"),
    // The cache would take all the frees of the smaller job, and few of the larger.
    naming_many_buffers_and_views_on_two_streams_by_turns: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", "0"),
    capturing_many_temporaries: sim("nvlink:1"),
    downloading_after_a_burst_of_downloads: sim("nvlink:1"),
    a_stream_for_each_request_leaves_nothing_behind_without_a_sync: sim("nvlink:1"),
}

/// Runs `job` at `size` and at ten times that, each on a new rig.
fn assert_linear(size: usize, job: impl Fn(&Rig, usize) -> Result<()>) -> Outcome {
    let cost = |size: usize| -> Result<[u64; 3]> {
        let (rig, before) = (Rig::new()?, total_calls());
        let (outcome, usage) = heap::used_by(|| job(&rig, size));
        let cost = [
            total_calls() - before,
            usage.allocations as u64,
            usage.bytes as u64,
        ];
        outcome.and(rig.gpu.sync()).map(|()| cost)
    };
    let (few, many) = (cost(size)?, cost(10 * size)?);
    // The smaller job finds more of its events among the spare ones, and vectors grow by doubling.
    let within = many[0] <= 12 * few[0] && many[1] <= 12 * few[1] && many[2] <= 17 * few[2];
    assert!(
        within,
        "driver calls, allocations and bytes: {few:?}, then {many:?}"
    );
    Ok(())
}

fn streams(rig: &Rig, count: usize) -> Result<Vec<Stream>> {
    (0..count).map(|_| rig.gpu.create_stream()).collect()
}

fn read(stream: &Stream, buffer: &Buffer<u32>) -> Result<()> {
    let mut scope = Scope::new(stream);
    scope.read(buffer);
    scope.run(drop)
}

fn rewriting_what_many_streams_have_read() -> Outcome {
    assert_linear(100, |rig, count| {
        let (readers, mut weights) = (streams(rig, count)?, rig.a.zeros::<u32>(1)?);
        for _ in 0..2 {
            rig.add(&rig.a, &mut weights, 1)?;
            readers
                .iter()
                .try_for_each(|reader| read(reader, &weights))?;
        }
        Ok(())
    })
}

fn launching_one_kernel_on_many_streams() -> Outcome {
    assert_linear(100, |rig, count| {
        let (streams, mut numbers) = (streams(rig, count)?, rig.a.zeros::<u32>(count)?);
        let turns = streams.iter().enumerate().cycle().take(3 * count);
        turns
            .into_iter()
            .try_for_each(|(at, stream)| rig.add(stream, &mut numbers.slice_mut(at..=at)?, 1))?;
        rig.gpu.sync()
    })
}

fn naming_many_buffers_and_views_on_two_streams_by_turns() -> Outcome {
    assert_linear(200, |rig, count| {
        let mut buffers: Vec<Buffer<u32>> =
            (0..count).map(|_| rig.a.zeros(1)).collect::<Result<_>>()?;
        let mut cache = rig.a.zeros::<u32>(2 * count)?;
        for stream in [&rig.a, &rig.b, &rig.a, &rig.b] {
            let mut scope = Scope::new(stream);
            buffers
                .iter_mut()
                .for_each(|buffer| _ = scope.write(buffer));
            cache
                .chunks_mut(1)?
                .step_by(2)
                .for_each(|view| _ = scope.write(view));
            scope.run(drop)?;
        }
        Ok(())
    })
}

fn capturing_many_temporaries() -> Outcome {
    assert_linear(100, |rig, count| {
        rig.a.create_graph_builder().capture(|| {
            let kept: Vec<Buffer<u32>> =
                (0..count).map(|_| rig.a.zeros(1)).collect::<Result<_>>()?;
            (0..count).try_for_each(|_| rig.a.zeros::<u32>(1).map(drop))?;
            drop(kept);
            Ok(())
        })?;
        Ok(())
    })
}

fn downloading_after_a_burst_of_downloads() -> Outcome {
    assert_linear(100, |rig, count| {
        let numbers = rig.a.zeros::<u32>(1)?;
        let burst: Vec<_> = (0..count)
            .map(|_| rig.a.download_async(&numbers))
            .collect::<Result<_>>()?;
        burst
            .into_iter()
            .try_for_each(|download| block_on(download).map(drop))?;
        (0..count).try_for_each(|_| block_on(rig.a.download_async(&numbers)?).map(drop))?;
        rig.gpu.pinned_pool().trim_to(0)
    })
}

fn a_stream_for_each_request_leaves_nothing_behind_without_a_sync() -> Outcome {
    let rig = Rig::new()?;
    let weights = rig.a.upload(&[1u32])?;
    let serve = |requests: usize| {
        let request = |_| {
            let (stream, done) = (rig.gpu.create_stream()?, rig.gpu.create_event()?);
            rig.scale(&stream, &mut stream.upload(&[0])?, &weights, 2)?;
            stream.record(&done).map(|()| done)
        };
        let (outcome, usage) = heap::used_by(|| {
            (0..requests / 20).try_for_each(|_| {
                (0..20)
                    .map(request)
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .try_for_each(|done| done.sync())
            })
        });
        outcome.map(|()| (usage.peak, live_handles()))
    };
    let ((few, _), (many, handles)) = (serve(200)?, serve(2000)?);
    assert!(
        many <= few && handles.events < 400 && handles.streams < 30,
        "{few}, {many}, {handles:?}"
    );
    Ok(())
}
