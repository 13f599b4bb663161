//! Accesses that conflict are ordered. The first of each pair is held up, so that a missing wait shows.

use std::{mem, thread};

use cuspan_core::{AsViewMut, Device, MemoryPool, PinnedBuffer, PoolOptions, Stream};

use crate::fixture::{Gate, Rig, far_context, second_context};
use crate::harness::{Outcome, anywhere};

tests! {
    conflicts_between_streams_are_ordered: anywhere(),
    conflicts_between_contexts_are_ordered: anywhere(),
    conflicts_between_gpus_over_pinned_memory_are_ordered: anywhere(),
    a_use_of_the_whole_follows_the_writes_to_many_parts: anywhere(),
    a_free_waits_for_the_readers_on_other_streams: anywhere(),
    a_buffer_is_freed_on_another_thread_and_after_its_stream: anywhere(),
    forgetting_a_view_loses_no_ordering: anywhere(),
    threads_that_share_streams_and_a_buffer_lose_no_update: anywhere(),
}

/// Has a read follow a write, a write a read, and a write a write, from one stream to the other.
fn conflicts_are_ordered(
    rig: &Rig,
    first: &Stream,
    second: &Stream,
    data: &mut impl AsViewMut<Element = u32>,
) -> Outcome {
    let (mut early, mut late) = (first.zeros::<u32>(4)?, second.zeros::<u32>(4)?);
    // This loads the kernels in both contexts before any gate closes.
    rig.scale(first, &mut early, data, 0)?;
    rig.scale(second, &mut late, data, 0)?;

    let gate = Gate::close(first)?;
    first.fill(data, 3)?;
    rig.scale(second, &mut late, data, 2)?;
    gate.open();
    assert_eq!(second.download(&late)?, [6; 4]);

    let gate = Gate::close(first)?;
    rig.scale(first, &mut early, data, 5)?;
    second.fill(data, 1)?;
    gate.open();
    second.sync()?;
    assert_eq!(first.download(&early)?, [15; 4]);

    let gate = Gate::close(first)?;
    first.fill(data, 8)?;
    second.fill(data, 9)?;
    gate.open();
    second.sync()?;
    assert_eq!(first.download(data)?, [9; 4]);
    Ok(())
}

fn conflicts_between_streams_are_ordered() -> Outcome {
    let rig = Rig::new()?;
    conflicts_are_ordered(&rig, &rig.a, &rig.b, &mut rig.a.zeros(4)?)
}

fn conflicts_between_contexts_are_ordered() -> Outcome {
    let rig = Rig::new()?;
    conflicts_are_ordered(
        &rig,
        &second_context()?.create_stream()?,
        &rig.b,
        &mut rig.a.zeros(4)?,
    )
}

fn conflicts_between_gpus_over_pinned_memory_are_ordered() -> Outcome {
    let rig = Rig::new()?;
    conflicts_are_ordered(
        &rig,
        &rig.a,
        &far_context()?.create_stream()?,
        &mut PinnedBuffer::zeros(rig.gpu, 4)?,
    )
}

fn a_use_of_the_whole_follows_the_writes_to_many_parts() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(400)?;
    let gate = Gate::close(&rig.a)?;
    for step in 0..200 {
        let at = step * 77 % 200 * 2;
        [&rig.a, &rig.b][step % 2].fill(&mut numbers.slice_mut(at..=at)?, at as u32)?;
    }
    gate.open();
    let expected: Vec<u32> = (0..200).flat_map(|half| [2 * half, 0]).collect();
    assert_eq!(rig.gpu.create_stream()?.download(&numbers)?, expected);
    Ok(())
}

fn a_free_waits_for_the_readers_on_other_streams() -> Outcome {
    let rig = Rig::new()?;
    let third = rig.gpu.create_stream()?;
    let (source, mut one, mut two) = (
        rig.a.upload(&[7u32; 256])?,
        rig.b.zeros(256)?,
        third.zeros(256)?,
    );
    let gate = Gate::close(&rig.b)?;
    rig.scale(&rig.b, &mut one, &source, 1)?;
    rig.scale(&third, &mut two, &source, 2)?;
    drop(source);
    rig.a.sync()?;
    gate.open();
    let _reused = rig.a.upload(&[0u32; 256])?;
    assert_eq!(
        (rig.a.download(&one)?, rig.a.download(&two)?),
        (vec![7; 256], vec![14; 256])
    );
    Ok(())
}

fn a_buffer_is_freed_on_another_thread_and_after_its_stream() -> Outcome {
    let gpu = Device::new(0)?;
    let pool = MemoryPool::new(gpu, PoolOptions::default())?;
    let buffer = gpu
        .create_stream()?
        .with_memory_resource(pool.clone())
        .zeros::<u8>(1 << 20)?;
    assert_eq!(pool.stats()?.used, 1 << 20);
    thread::spawn(move || drop(buffer)).join().unwrap();
    gpu.sync()?;
    assert_eq!(pool.stats()?.used, 0);
    Ok(())
}

fn forgetting_a_view_loses_no_ordering() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(4)?;
    let mut view = mem::ManuallyDrop::new(numbers.slice_mut(2..)?);
    rig.a.fill(&mut *view, 5)?;
    assert_eq!(rig.b.download(&numbers)?, [0, 0, 5, 5]);
    Ok(())
}

fn threads_that_share_streams_and_a_buffer_lose_no_update() -> Outcome {
    let rig = Rig::new()?;
    let total = rig.a.zeros::<u32>(64)?;
    let count = |thread: usize| {
        (0..200).try_for_each(|step| {
            // SAFETY: the view is used by launches alone.
            rig.add(
                [&rig.a, &rig.b][(thread + step / 3) % 2],
                &mut unsafe { total.shared_mut() },
                1,
            )
        })
    };
    thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|nth| scope.spawn(move || count(nth)))
            .into_iter()
            .try_for_each(|it| it.join().unwrap())
    })?;
    assert_eq!(rig.a.download(&total)?, [800; 64]);
    Ok(())
}
