//! What ordering costs, in driver calls and in memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use cuspan_core::{Device, PinnedBuffer, Result, Stream};
use cuspan_sim::{call_count, total_calls};

use crate::fixture::{Rig, calls_during, event_calls, heap, waits_during};
use crate::harness::{Outcome, sim};

tests! {
    launches_and_copies_on_one_stream_need_no_event_and_no_heap: sim("nvlink:1"),
    a_launch_is_one_driver_call_with_no_context_current: sim("nvlink:1"),
    a_temporary_on_one_stream_needs_no_event: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", "0"),
    explicit_waits_and_syncs_count_as_ordering: sim("nvlink:1"),
    a_buffer_that_settles_costs_nothing_again: sim("nvlink:1"),
    ten_times_the_operations_take_ten_times_the_calls_and_no_more_memory: sim("nvlink:1"),
    a_thread_that_keeps_reading_does_not_keep_a_writer_out: sim("nvlink:1"),
}

fn launches_and_copies_on_one_stream_need_no_event_and_no_heap() -> Outcome {
    let rig = Rig::new()?;
    let (stream, mut pinned) = (&rig.a, PinnedBuffer::<u32>::zeros(rig.gpu, 64)?);
    let (mut x, mut y) = (stream.upload(&[1u32; 64])?, stream.zeros::<u32>(64)?);
    let (events, launches) = (event_calls(), call_count("cuLaunchKernel"));
    let (outcome, usage) = heap::used_by(|| {
        (0..500).try_for_each(|step| {
            let at = step * 7 % 64;
            rig.scale(stream, &mut y, &x, 1)?;
            rig.add(stream, &mut y.slice_mut(at..=at)?, 1)?;
            stream.copy(&mut x.slice_mut(at..=at)?, &y.slice(at..=at)?)?;
            stream.copy(&mut pinned, &x)?;
            stream.copy(&mut y, &[0; 64])?;
            stream.fill(&mut y, 3)
        })
    });
    outcome?;
    assert_eq!(
        (
            usage.allocations,
            event_calls() - events,
            call_count("cuLaunchKernel") - launches
        ),
        (0, 0, 1000)
    );
    assert_eq!(pinned.read()?.iter().sum::<u32>(), 564);
    Ok(())
}

fn a_launch_is_one_driver_call_with_no_context_current() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(1)?;
    let before = total_calls();
    assert_eq!(
        calls_during("cuLaunchKernel", || rig.add(&rig.a, &mut numbers, 1)),
        1
    );
    assert_eq!(total_calls() - before, 1);
    Ok(())
}

fn a_temporary_on_one_stream_needs_no_event() -> Outcome {
    let rig = Rig::new()?;
    (0..100).try_for_each(|_| rig.add(&rig.a, &mut rig.a.zeros(16)?, 1))?;
    assert_eq!((event_calls(), call_count("cuMemFreeAsync")), (0, 100));
    Ok(())
}

fn explicit_waits_and_syncs_count_as_ordering() -> Outcome {
    let rig = Rig::new()?;
    let event = rig.gpu.create_event()?;
    let ways: [&dyn Fn() -> Result<()>; 5] = [
        &|| rig.b.wait(&rig.a),
        &|| rig.a.record(&event).and_then(|()| rig.b.wait(&event)),
        &|| rig.a.record(&event).and_then(|()| event.sync()),
        &|| rig.a.sync(),
        &|| rig.gpu.sync(),
    ];
    for order in ways {
        let mut numbers = rig.a.zeros::<u32>(1)?;
        order()?;
        assert_eq!(
            calls_during("cuStreamWaitEvent", || rig.add(&rig.b, &mut numbers, 1)),
            0
        );
    }
    Ok(())
}

fn a_buffer_that_settles_costs_nothing_again() -> Outcome {
    let rig = Rig::new()?;
    let (mut weights, mut one, mut two) =
        (rig.a.zeros::<u32>(1)?, rig.a.zeros(1)?, rig.b.zeros(1)?);
    (0..10).try_for_each(|step| rig.add([&rig.a, &rig.b][step % 2], &mut weights, 1))?;
    let mut infer = |_| {
        rig.scale(&rig.a, &mut one, &weights, 1)
            .and(rig.scale(&rig.b, &mut two, &weights, 2))
    };
    (0..10).try_for_each(&mut infer)?;
    let before = event_calls();
    (0..100).try_for_each(&mut infer)?;
    assert_eq!(event_calls(), before);
    assert_eq!(rig.a.download(&two)?, [20]);
    Ok(())
}

fn ten_times_the_operations_take_ten_times_the_calls_and_no_more_memory() -> Outcome {
    // Unoptimised, a million operations take a minute.
    const MANY: usize = if cfg!(debug_assertions) {
        100_000
    } else {
        1_000_000
    };
    const VIEWS: usize = 1000;
    let gpu = Device::new(0)?;
    let streams: Vec<Stream> = (0..10)
        .map(|_| gpu.create_stream())
        .collect::<Result<_>>()?;
    gpu.set_current(None)?;
    let cost = |operations: usize| -> Result<(u64, isize)> {
        let (mut numbers, before) = (streams[0].zeros::<u32>(10 * VIEWS)?, total_calls());
        let (outcome, usage) = heap::used_by(|| {
            (0..operations).try_for_each(|step| {
                let at = step % 10 * VIEWS + step / 10 % VIEWS;
                streams[step % 10].fill(&mut numbers.slice_mut(at..=at)?, operations as u32)
            })
        });
        let calls = outcome.map(|()| total_calls() - before)?;
        assert_eq!(
            streams[0].download(&numbers)?,
            [operations as u32; 10 * VIEWS]
        );
        Ok((calls, usage.peak))
    };
    // The first round has nothing left over from one before it, so it is no fair match.
    cost(MANY / 10)?;
    let (few, many) = (cost(MANY / 10)?, cost(MANY)?);
    assert!(
        many.0 <= 10 * few.0 && many.1 <= few.1,
        "calls and bytes: {few:?}, then {many:?}"
    );
    assert!(
        event_calls() < 300,
        "the streams wait for each other: {} event calls",
        event_calls()
    );
    Ok(())
}

fn a_thread_that_keeps_reading_does_not_keep_a_writer_out() -> Outcome {
    let rig = Rig::new()?;
    let (mut weights, mut output) = (rig.a.zeros::<u32>(4)?, rig.a.zeros::<u32>(4)?);
    let (graph, ()) = rig
        .a
        .create_graph_builder()
        .capture(|| rig.a.copy(&mut output, &weights))?;
    let is_done = AtomicBool::new(false);
    let most_waits = thread::scope(|scope| {
        let reader = scope.spawn(|| {
            std::iter::repeat(())
                .take_while(|()| !is_done.load(Ordering::SeqCst))
                .try_for_each(|()| rig.a.launch_graph(&graph))
        });
        let waits: Result<Vec<usize>> = (0..500)
            .map(|step| Ok(waits_during(|| rig.b.fill(&mut weights, step))?.len()))
            .collect();
        is_done.store(true, Ordering::SeqCst);
        reader
            .join()
            .expect("it does not panic")
            .and(waits)
            .map(|waits| waits.into_iter().max())
    })?;
    assert!(most_waits <= Some(3), "{most_waits:?}");
    Ok(())
}
