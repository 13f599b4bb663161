//! Host callbacks.

use std::sync::{Arc, mpsc};

use cuspan_core::{Device, ErrorKind, MemoryPool, PinnedBuffer, PoolOptions};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    callbacks_run_in_stream_order: anywhere(),
    a_callback_may_drop_anything: anywhere(),
    a_callback_may_drop_a_buffer_and_then_the_stream_that_wrote_it: anywhere(),
    a_panic_in_a_callback_stays_there: anywhere(),
    a_callback_that_uses_the_gpu_gets_errors: anywhere(),
}

fn callbacks_run_in_stream_order() -> Outcome {
    let (stream, (sender, seen)) = (Device::new(0)?.create_stream()?, mpsc::channel());
    for turn in 0..5 {
        let sender = sender.clone();
        stream.add_callback(move |outcome| sender.send((turn, outcome.is_ok())).unwrap())?;
    }
    stream.sync()?;
    assert!(seen.try_iter().eq((0..5).map(|turn| (turn, true))));
    Ok(())
}

fn a_callback_may_drop_anything() -> Outcome {
    let rig = Rig::new()?;
    let (gpu, stream, pool) = (
        rig.gpu,
        rig.a.clone(),
        MemoryPool::new(rig.gpu, PoolOptions::default())?,
    );
    let mut pooled = rig
        .b
        .with_memory_resource(pool.clone())
        .zeros::<u32>(1 << 10)?;
    let mut pinned = PinnedBuffer::<u32>::zeros(gpu, 1 << 10)?;
    let (graph, ()) = stream
        .create_graph_builder()
        .capture(|| rig.add(&stream, &mut pooled, 1))?;
    stream.launch_graph(&graph)?;
    stream.copy(&mut pinned, &pooled)?;
    let everything = (pooled, pinned, graph, gpu.create_event()?, rig);
    stream.add_callback(move |_| drop(everything))?;
    gpu.sync()?;
    assert_eq!(pool.stats()?.used, 0);
    Ok(())
}

fn a_panic_in_a_callback_stays_there() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let held = stream.zeros::<u8>(4)?;
    stream.add_callback(move |_| panic!("this panic is on purpose, and drops {held:?}"))?;
    assert_eq!(stream.download(&stream.upload(&[3u8])?)?, [3]);
    Ok(stream.device().sync()?)
}

fn a_callback_that_uses_the_gpu_gets_errors() -> Outcome {
    let (stream, (sender, outcomes)) = (Device::new(0)?.create_stream()?, mpsc::channel());
    let (own, pinned) = (
        stream.clone(),
        stream.device().pinned_pool().zeros::<u8>(1)?,
    );
    stream.add_callback(move |_| {
        let tried = [
            own.sync(),
            own.upload(&[1u8]).map(drop),
            pinned.read().map(drop),
            own.device().sync(),
        ];
        sender.send(tried).unwrap();
    })?;
    for outcome in outcomes.recv()? {
        refused(
            outcome,
            ErrorKind::NotPermitted,
            "a host callback may not use CUDA",
        );
    }
    Ok(stream.device().sync()?)
}

fn a_callback_may_drop_a_buffer_and_then_the_stream_that_wrote_it() -> Outcome {
    let (gpu, pool) = (
        Device::new(0)?,
        MemoryPool::new(Device::new(0)?, PoolOptions::default())?,
    );
    let (stream, writer) = (
        gpu.create_stream()?,
        gpu.create_stream()?.with_memory_resource(pool.clone()),
    );
    let buffer = writer.zeros::<u8>(4)?;
    stream.add_callback(move |_| drop((buffer, writer)))?;
    stream.sync()?;
    // A sync of the GPU now would complete the writer's work, and so hide a free that waits for it for ever.
    while Arc::strong_count(&pool) > 1 {
        std::thread::yield_now();
    }
    gpu.sync()?;
    assert_eq!(pool.stats()?.used, 0);
    Ok(())
}
