//! What does not go with a capture, and how the capture and its streams survive it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use cuspan_core::{
    Device, ErrorKind, MemoryPool, PinnedBuffer, PlainResource, PoolOptions, StreamOptions, interop,
};

use super::capture;
use crate::fixture::{RawStream, Rig, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    what_would_wait_for_captured_work_is_refused_and_the_capture_goes_on: anywhere(),
    only_created_streams_are_captured: anywhere(),
    an_error_or_a_panic_in_a_capture_leaves_the_streams_usable: anywhere(),
    other_threads_are_refused_on_captured_streams_and_work_on_others: anywhere(),
    a_capture_that_begins_during_another_threads_download_spoils_neither: anywhere(),
    two_threads_capture_blocking_streams_at_once: anywhere().alone(),
    drops_and_a_first_use_of_a_pool_do_not_end_a_capture: anywhere(),
    a_replay_that_conflicts_with_a_live_guard_is_refused: anywhere(),
}

fn what_would_wait_for_captured_work_is_refused_and_the_capture_goes_on() -> Outcome {
    let rig = Rig::new()?;
    let (mut total, mut pinned) = (
        rig.a.zeros::<u32>(1)?,
        PinnedBuffer::<u32>::zeros(rig.gpu, 1)?,
    );
    let earlier = capture(&rig.a, || Ok(()))?;
    let graph = capture(&rig.a, || {
        rig.add(&rig.a, &mut total, 1)?;
        rig.a.copy(&mut pinned, &total)?;
        for outcome in [
            rig.a.download(&total).map(drop),
            rig.b.copy(&mut [0], &total),
            rig.a.download_async(&total).map(drop),
            rig.a.sync(),
            rig.a.query().map(drop),
            rig.gpu.sync(),
            pinned.read().map(drop),
            rig.a.add_callback(drop),
            rig.a.launch_graph(&earlier),
            rig.b.create_graph_builder().capture(|| Ok(())).map(drop),
            rig.gpu.default_stream()?.fill(&mut total, 0),
        ] {
            refused(outcome, ErrorKind::Capture, "captur");
        }
        rig.add(&rig.a, &mut total, 2)
    })?;
    rig.a.launch_graph(&graph)?;
    assert_eq!((rig.a.download(&total)?, pinned.read()?[0]), (vec![3], 1));
    Ok(())
}

fn only_created_streams_are_captured() -> Outcome {
    let rig = Rig::new()?;
    let foreign = rig.gpu.wrap_stream(RawStream::new(rig.a.context())?)?;
    for stream in [rig.gpu.default_stream()?, foreign] {
        refused(
            stream.create_graph_builder().capture(|| Ok(())),
            ErrorKind::Capture,
            "use a created stream",
        );
        assert_eq!(stream.download(&stream.upload(&[1u8])?)?, [1]);
    }
    Ok(())
}

fn an_error_or_a_panic_in_a_capture_leaves_the_streams_usable() -> Outcome {
    let rig = Rig::new()?;
    let mut total = rig.a.zeros::<u32>(1)?;
    let mut fork = || {
        rig.add(&rig.a, &mut total, 10)
            .and(rig.add(&rig.b, &mut total, 10))
    };
    let failed = capture(&rig.a, || {
        fork().and_then(|()| rig.b.zeros::<u8>(1)?.slice(2..).map(drop))
    });
    refused(failed, ErrorKind::InvalidInput, "does not lie within");
    let unwinding = || {
        capture(&rig.a, || {
            fork().map(|()| panic!("this panic is on purpose"))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(unwinding)).is_err() && !interop::is_capturing());
    rig.add(&rig.a, &mut total, 1)?;
    rig.add(&rig.b, &mut total, 1)?;
    assert_eq!(rig.b.download(&total)?, [2]);
    Ok(())
}

fn other_threads_are_refused_on_captured_streams_and_work_on_others() -> Outcome {
    let rig = Rig::new()?;
    let blocking = rig
        .gpu
        .create_stream_with(StreamOptions::default().blocking(true))?;
    let (mut total, mut earlier) = (rig.a.zeros::<u32>(1)?, blocking.upload(&[5u32])?);
    let (graph, ()) = blocking.create_graph_builder().capture(|| {
        rig.add(&blocking, &mut total, 1)?;
        let mut temporary = blocking.zeros::<u32>(1)?;
        let elsewhere = || {
            refused(
                rig.add(&blocking, &mut earlier, 1),
                ErrorKind::Capture,
                "being captured",
            );
            refused(
                blocking.create_graph_builder().capture(|| Ok(())),
                ErrorKind::Capture,
                "being captured",
            );
            refused(rig.b.wait(&blocking), ErrorKind::Capture, "being captured");
            refused(
                rig.gpu.allocate::<u8>(1),
                ErrorKind::Capture,
                "being captured",
            );
            refused(
                rig.add(&rig.b, &mut temporary, 1),
                ErrorKind::Capture,
                "allocated in a capture",
            );
            rig.add(&rig.b, &mut earlier, 2)?;
            rig.b.download(&earlier)
        };
        assert_eq!(
            thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?,
            [7]
        );
        Ok(())
    })?;
    blocking.launch_graph(&graph)?;
    assert_eq!(rig.b.download(&total)?, [1]);
    Ok(())
}

fn a_capture_that_begins_during_another_threads_download_spoils_neither() -> Outcome {
    let rig = Rig::new()?;
    let (source, mut total, done) = (
        rig.a.upload(&[8u8; 1 << 16])?,
        rig.a.zeros::<u32>(1)?,
        AtomicBool::new(false),
    );
    let download = || {
        while !done.load(Ordering::SeqCst) {
            match rig.a.download(&source) {
                Ok(bytes) => assert!(bytes == [8; 1 << 16]),
                held => refused(held, ErrorKind::Capture, "being captured"),
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(download);
        let replay = |_| {
            rig.b
                .launch_graph(&capture(&rig.a, || rig.add(&rig.a, &mut total, 1))?)
                .and(rig.b.sync())
        };
        let replayed = (0..1000).try_for_each(replay);
        done.store(true, Ordering::SeqCst);
        replayed
    })?;
    assert_eq!(rig.b.download(&total)?, [1000]);
    Ok(())
}

fn drops_and_a_first_use_of_a_pool_do_not_end_a_capture() -> Outcome {
    if crate::harness::sanitized() {
        return Err(crate::harness::skip(
            "under compute-sanitizer, these drops do end a capture",
        ));
    }
    let rig = Rig::new()?;
    let plain = rig.a.with_memory_resource(Arc::new(PlainResource::new()));
    let earlier = (
        rig.a.zeros::<u8>(9)?,
        plain.zeros::<u8>(9)?,
        PinnedBuffer::<u8>::zeros(rig.gpu, 9)?,
        Rig::new()?,
    );
    let mut total = rig.a.zeros::<u32>(1)?;
    let graph = capture(&rig.a, || {
        rig.add(&rig.a, &mut total, 1)?;
        drop(earlier);
        let fresh = rig
            .a
            .with_memory_resource(MemoryPool::new(rig.gpu, PoolOptions::default())?);
        rig.scale(&rig.a, &mut total, &fresh.upload(&[4u32])?, 2)
    })?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.a.download(&total)?, [8]);
    Ok(())
}

fn a_replay_that_conflicts_with_a_live_guard_is_refused() -> Outcome {
    let rig = Rig::new()?;
    let (mut input, mut output) = (
        PinnedBuffer::zeros(rig.gpu, 1)?,
        PinnedBuffer::zeros(rig.gpu, 1)?,
    );
    let graph = capture(&rig.a, || rig.scale(&rig.a, &mut output, &input, 2))?;
    let mut writing = input.write()?;
    refused(rig.a.launch_graph(&graph), ErrorKind::InUse, "host guard");
    writing[0] = 21;
    drop(writing);
    let (_reading, watching) = (input.read()?, output.read()?);
    refused(rig.a.launch_graph(&graph), ErrorKind::InUse, "host guard");
    drop(watching);
    rig.a.launch_graph(&graph)?;
    assert_eq!(*output.read()?, [42]);
    Ok(())
}

/// Each capture first records a mark on the legacy stream, which would ruin the other's if that had begun.
fn two_threads_capture_blocking_streams_at_once() -> Outcome {
    let (gpu, start) = (Device::new(0)?, Barrier::new(2));
    let (legacy, blocking) = (
        gpu.default_stream()?,
        StreamOptions::default().blocking(true),
    );
    let streams = [
        gpu.create_stream_with(blocking)?,
        gpu.create_stream_with(blocking)?,
    ];
    let (mut unrelated, mut values) = (legacy.zeros::<u32>(1)?, legacy.zeros::<u32>(2)?);
    for round in 0..200 {
        legacy.fill(&mut unrelated, round)?;
        let parts = values.chunks_mut(1)?;
        let graphs = thread::scope(|scope| {
            let start = &start;
            let spawn = |(stream, mut part)| {
                scope.spawn(move || {
                    start.wait();
                    capture(stream, || stream.fill(&mut part, round))
                })
            };
            let threads: Vec<_> = streams.iter().zip(parts).map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect::<Result<Vec<_>, _>>()
        })?;
        graphs
            .iter()
            .try_for_each(|graph| streams[0].launch_graph(graph))?;
        assert_eq!(legacy.download(&values)?, [round; 2]);
    }
    Ok(())
}
