//! Running out of memory: dropped memory is found again, and unrelated work is not waited for.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use cuspan_core::{
    Buffer, ErrorKind, GrowableBuffer, MemoryPool, PlainResource, PoolOptions, Result,
    SleepContents, Stream,
};

use crate::fixture::{Gate, Rig, refused};
use crate::harness::{Needs, Outcome, anywhere};

tests! {
    memory_that_was_dropped_in_any_form_serves_any_other: small_gpu(),
    it_serves_while_another_thread_captures_or_another_stream_is_blocked: small_gpu(),
    an_allocation_waits_for_a_free_that_is_still_pending: small_gpu(),
    a_shortage_is_reported_without_waiting_for_a_blocked_stream: small_gpu(),
}

fn small_gpu() -> Needs {
    anywhere().or_sim("nvlink:1,memory=64M").alone()
}

/// More than half of what is free.
fn most(rig: &Rig) -> Result<usize> {
    Ok(rig.gpu.free_memory()? / 10 * 6)
}

fn allocate(stream: &Stream, bytes: usize) -> Result<Buffer<u8>> {
    // SAFETY: no test here reads the buffer.
    unsafe { stream.uninit(bytes) }
}

/// Allocates `bytes` in one of four forms, and drops them.
fn allocate_and_drop(stream: &Stream, form: usize, bytes: usize) -> Result<()> {
    let gpu = stream.device();
    match form {
        0 => allocate(stream, bytes).map(drop),
        1 => allocate(
            &stream.with_memory_resource(MemoryPool::new(gpu, PoolOptions::default())?),
            bytes,
        )
        .map(drop),
        2 => allocate(
            &stream.with_memory_resource(Arc::new(PlainResource::new())),
            bytes,
        )
        .map(drop),
        _ => GrowableBuffer::<u8>::reserve(gpu, bytes)?.grow(bytes, stream),
    }
}

fn memory_that_was_dropped_in_any_form_serves_any_other() -> Outcome {
    let rig = Rig::new()?;
    let bytes = most(&rig)?;
    for first in 0..4 {
        for second in 0..4 {
            allocate_and_drop(&rig.a, first, bytes)?;
            allocate_and_drop(&rig.b, second, bytes)?;
        }
    }
    let mut sleeper = GrowableBuffer::<u8>::reserve(rig.gpu, bytes)?;
    sleeper.grow(bytes, &rig.b)?;
    sleeper.sleep(SleepContents::Discard)?;
    drop(allocate(&rig.gpu.create_stream()?, bytes)?);
    sleeper.wake()?;
    assert_eq!(rig.a.download(&sleeper.slice(bytes - 1..)?)?, [0]);
    Ok(())
}

fn it_serves_while_another_thread_captures_or_another_stream_is_blocked() -> Outcome {
    let rig = Rig::new()?;
    let bytes = most(&rig)?;
    allocate_and_drop(&rig.a, 0, bytes)?;
    rig.a.create_graph_builder().capture(|| {
        thread::scope(|scope| {
            scope
                .spawn(|| allocate_and_drop(&rig.b, 1, bytes))
                .join()
                .unwrap()
        })
    })?;

    // The free is queued on the stream that is then blocked.
    allocate_and_drop(&rig.a, 0, bytes)?;
    let gate = Gate::close(&rig.a)?;
    allocate_and_drop(&rig.b, 3, bytes)?;
    gate.open();
    Ok(())
}

fn an_allocation_waits_for_a_free_that_is_still_pending() -> Outcome {
    let rig = Rig::new()?;
    let bytes = most(&rig)?;
    let mut first = allocate(&rig.a, bytes)?;
    let (ended, has_ended) = mpsc::channel();
    rig.a.add_callback(move |_| {
        thread::sleep(Duration::from_millis(200));
        let _ = ended.send(());
    })?;
    rig.a.fill(&mut first.slice_mut(..1)?, 1)?;
    drop(first);
    allocate_and_drop(&rig.b, 3, bytes)?;
    assert!(has_ended.try_recv().is_ok());
    Ok(())
}

fn a_shortage_is_reported_without_waiting_for_a_blocked_stream() -> Outcome {
    let rig = Rig::new()?;
    let bytes = most(&rig)?;
    let mut held = allocate(&rig.b, bytes)?;
    for close in [Gate::close, Gate::close_unseen] {
        let gate = close(&rig.a)?;
        for form in 0..4 {
            let failure = allocate_and_drop(&rig.b, form, bytes);
            refused(failure, ErrorKind::OutOfMemory, "are free");
        }
        gate.open();
    }

    // Now the memory is dropped, but its free is behind the gate.
    let gate = Gate::close(&rig.a)?;
    rig.a.fill(&mut held.slice_mut(..1)?, 1)?;
    drop(held);
    refused(
        allocate_and_drop(&rig.b, 3, bytes),
        ErrorKind::OutOfMemory,
        "are free",
    );
    gate.open();
    allocate_and_drop(&rig.b, 3, bytes)?;
    Ok(())
}
