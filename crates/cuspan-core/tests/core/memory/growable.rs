//! Buffers that grow, shrink and sleep.

use std::sync::mpsc;
use std::time::Duration;

use cuspan_core::{
    Device, ErrorKind, Graph, GrowableBuffer, LaunchConfig, Result, SleepContents, Stream,
};
use cuspan_sim::{fail_call, live_handles, take_findings, total_calls};

use crate::fixture::{Gate, Rig, assert_fails, pattern, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    growing_keeps_the_address_and_the_contents_and_adds_zeros: anywhere(),
    what_is_regrown_is_zero_again: anywhere(),
    growing_does_not_wait_for_the_gpu: anywhere(),
    shrinking_gives_memory_back_wherever_it_ends: anywhere(),
    shrinking_and_sleeping_wait_for_the_work_on_what_they_unmap: anywhere(),
    shrinking_does_not_wait_for_work_on_the_rest: anywhere(),
    sleeping_keeps_the_contents_or_wakes_with_zeros: anywhere(),
    a_graph_survives_every_change_and_is_refused_while_its_memory_is_gone: anywhere(),
    a_graph_of_the_whole_buffer_is_ordered_by_what_was_added_later: anywhere(),
    replays_on_another_thread_run_or_are_refused_but_never_fault: anywhere(),
    wrong_lengths_and_moments_are_refused_and_change_nothing: anywhere(),
    a_growth_that_runs_out_of_memory_is_rolled_back: sim("nvlink:1,memory=600M"),
    shrinking_on_a_full_gpu_keeps_the_contents: sim("nvlink:1,memory=16M"),
    any_driver_call_of_a_change_may_fail: sim("nvlink:1"),
}

const MIB: usize = 1 << 20;
/// The words in the driver's grain.
const GRAIN: usize = MIB / 2;

fn grown<T: cuspan_core::Element>(stream: &Stream, lens: &[usize]) -> Result<GrowableBuffer<T>> {
    let mut buffer = GrowableBuffer::reserve(stream.device(), 1 << 36)?;
    lens.iter()
        .try_for_each(|len| buffer.grow(*len, stream))
        .map(|()| buffer)
}

fn capture(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
    Ok(stream.create_graph_builder().capture(work)?.0)
}

fn growing_keeps_the_address_and_the_contents_and_adds_zeros() -> Outcome {
    let rig = Rig::new()?;
    let (mut buffer, mut expected) = (grown::<u8>(&rig.a, &[])?, Vec::new());
    let address = buffer.address();
    for (step, len) in [0, 1, 1000, 2 * MIB, 2 * MIB + 1, 9 * MIB + 3]
        .into_iter()
        .enumerate()
    {
        buffer.grow(len, [&rig.a, &rig.b][step % 2])?;
        expected.resize(len, 0);
        assert!(rig.a.download(&buffer)? == expected, "{len}");
        expected = pattern(len, step as u8);
        rig.b.copy(&mut buffer, &expected)?;
        assert_eq!(
            (buffer.address(), buffer.mapped_bytes()),
            (address, len.next_multiple_of(2 * MIB))
        );
    }
    Ok(())
}

fn what_is_regrown_is_zero_again() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = grown::<u32>(&rig.a, &[4])?;
    rig.a.fill(&mut buffer, 7)?;
    buffer.shrink(1)?;
    buffer.grow(3, &rig.b)?;
    assert_eq!(rig.a.download(&buffer)?, [7, 0, 0]);
    Ok(())
}

fn growing_does_not_wait_for_the_gpu() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = grown::<u32>(&rig.a, &[2])?;
    let gate = Gate::close(&rig.a)?;
    rig.add(&rig.a, &mut buffer, 5)?;
    buffer.grow(GRAIN + 1, &rig.a)?;
    buffer.grow(3 * GRAIN, &rig.b)?;
    assert_eq!(rig.b.download(&buffer.slice(3 * GRAIN - 1..)?)?, [0]);
    gate.open();
    assert_eq!(rig.b.download(&buffer.slice(..3)?)?, [5, 5, 0]);
    Ok(())
}

fn shrinking_gives_memory_back_wherever_it_ends() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (mut buffer, data) = (
        grown::<u8>(&stream, &[8 * MIB, 20 * MIB])?,
        pattern(20 * MIB, 1),
    );
    stream.copy(&mut buffer, &data)?;
    for len in [20 * MIB - 1, 13 * MIB, 8 * MIB, 2 * MIB + 1, 5, 0] {
        buffer.shrink(len)?;
        assert_eq!(buffer.mapped_bytes(), len.next_multiple_of(2 * MIB));
        assert!(stream.download(&buffer)? == data[..len], "{len}");
    }
    Ok(())
}

/// Checks that `change` ends only once the gate is open.
fn waits_for(gate: Gate, change: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let (ended, end) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || ended.send(change()));
        assert!(
            end.recv_timeout(Duration::from_millis(100)).is_err(),
            "it did not wait"
        );
        gate.open();
        end.recv().expect("the change ends")
    })
}

fn shrinking_and_sleeping_wait_for_the_work_on_what_they_unmap() -> Outcome {
    let rig = Rig::new()?;
    type Change = fn(&mut GrowableBuffer<u32>) -> Result<()>;
    let changes: [Change; 3] = [
        |it| it.shrink(GRAIN),
        |it| it.shrink(2 * GRAIN),
        |it| it.sleep(SleepContents::Discard),
    ];
    for (change, way) in changes
        .into_iter()
        .flat_map(|change| (0..3).map(move |way| (change, way)))
    {
        let (mut buffer, mut out) = (
            grown::<u32>(&rig.a, &[GRAIN, 3 * GRAIN])?,
            rig.a.zeros::<u32>(1)?,
        );
        rig.a.fill(&mut buffer, 3)?;
        rig.a.sync()?;
        let part = buffer.slice(GRAIN..GRAIN + 1)?;
        let graph = capture(&rig.b, || rig.scale(&rig.b, &mut out, &part, 2))?;
        let gate = Gate::close(&rig.b)?;
        match way {
            0 => rig.scale(&rig.b, &mut out, &part, 2)?,
            1 => rig.b.launch_graph(&graph)?,
            // SAFETY: the fill is complete, and nothing writes the buffer.
            _ => unsafe {
                rig.b.launch(
                    &rig.scale,
                    LaunchConfig::new(1, 1),
                    (part.unordered(), &mut out, 2u32, 1usize),
                )?
            },
        }
        waits_for(gate, || change(&mut buffer))?;
        assert_eq!(rig.a.download(&out)?, [6]);
    }
    Ok(())
}

fn shrinking_does_not_wait_for_work_on_the_rest() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = grown::<u32>(&rig.a, &[GRAIN, 2 * GRAIN])?;
    rig.a.sync()?;
    let gate = Gate::close(&rig.b)?;
    rig.add(&rig.b, &mut buffer.slice_mut(..1)?, 4)?;
    buffer.shrink(2)?;
    gate.open();
    assert_eq!(
        (rig.a.download(&buffer)?, buffer.mapped_bytes()),
        (vec![4, 0], 2 * MIB)
    );
    Ok(())
}

fn sleeping_keeps_the_contents_or_wakes_with_zeros() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for len in [0, 100, 11 * MIB] {
        let (mut buffer, data) = (grown::<u8>(&stream, &[len / 2, len])?, pattern(len, 2));
        stream.copy(&mut buffer, &data)?;
        for (contents, expected) in [
            (SleepContents::Keep, data.clone()),
            (SleepContents::Discard, vec![0; len]),
        ] {
            buffer.sleep(contents)?;
            buffer.sleep(SleepContents::Keep)?;
            assert_eq!(
                (buffer.is_asleep(), buffer.mapped_bytes(), buffer.len()),
                (true, 0, len)
            );
            assert_eq!(stream.download(&buffer).is_err(), len > 0);
            buffer.wake()?;
            buffer.wake()?;
            assert!(
                stream.download(&buffer)? == expected,
                "{contents:?} of {len}"
            );
        }
    }
    Ok(())
}

fn a_graph_survives_every_change_and_is_refused_while_its_memory_is_gone() -> Outcome {
    let rig = Rig::new()?;
    let (mut buffer, mut out) = (grown::<u32>(&rig.a, &[3 * GRAIN])?, rig.a.zeros::<u32>(3)?);
    buffer.set_name("cache");
    let graph = capture(&rig.a, || {
        let mut part = buffer.slice_mut(GRAIN - 1..GRAIN + 2)?;
        rig.a.fill(&mut part.slice_mut(..1)?, 10)?;
        rig.add(&rig.a, &mut part, 1)?;
        rig.a.copy(&mut out, &part)
    })?;
    let replay = || {
        rig.b
            .launch_graph(&graph)
            .and_then(|()| rig.b.download(&out))
    };
    assert_eq!(replay()?, [11, 1, 1]);
    buffer.shrink(2 * GRAIN)?;
    assert_eq!(replay()?, [11, 2, 2]);
    buffer.shrink(GRAIN + 1)?;
    assert_fails(
        replay(),
        ErrorKind::InvalidInput,
        &["\"cache\"", "has shrunk"],
    );
    buffer.grow(5 * GRAIN, &rig.a)?;
    assert_eq!(replay()?, [11, 3, 1]);
    buffer.sleep(SleepContents::Keep)?;
    refused(replay(), ErrorKind::InvalidInput, "asleep");
    buffer.wake()?;
    drop(buffer);
    assert_eq!(replay()?, [11, 4, 2]);
    Ok(())
}

fn a_graph_of_the_whole_buffer_is_ordered_by_what_was_added_later() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = grown::<u32>(&rig.a, &[2])?;
    // SAFETY: the buffer has four elements before any replay.
    let graph = capture(&rig.a, || unsafe {
        rig.a.launch(
            &rig.add,
            LaunchConfig::new(1, 4),
            (&mut buffer, 1u32, 4usize),
        )
    })?;
    let gate = Gate::close(&rig.b)?;
    buffer.grow(4, &rig.b)?;
    rig.a.launch_graph(&graph)?;
    gate.open();
    assert_eq!(rig.b.download(&buffer.slice(2..)?)?, [1, 1]);
    Ok(())
}

fn replays_on_another_thread_run_or_are_refused_but_never_fault() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = grown::<u32>(&rig.a, &[3 * GRAIN])?;
    let mut graphs: Vec<Graph> = Vec::new();
    for at in [0, 2 * GRAIN] {
        graphs.push(capture(&rig.a, || {
            rig.add(&rig.a, &mut buffer.slice_mut(at..at + 1)?, 1)
        })?);
    }
    let (changing, changes) = mpsc::channel::<()>();
    let ran = std::thread::scope(|scope| {
        let (graphs, stream) = (&graphs, &rig.b);
        let replayer = scope.spawn(move || {
            let mut ran = [0u32; 2];
            while changes.recv_timeout(Duration::from_micros(50))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                for (graph, ran) in graphs.iter().zip(&mut ran) {
                    match stream.launch_graph(graph) {
                        Ok(()) => *ran += 1,
                        refusal => refused(refusal, ErrorKind::InvalidInput, "growable"),
                    }
                }
            }
            ran
        });
        let changed = (0..10).try_for_each(|_| {
            buffer.shrink(GRAIN)?;
            buffer.grow(3 * GRAIN, &rig.a)?;
            buffer.sleep(SleepContents::Keep)?;
            buffer.wake()
        });
        drop(changing);
        changed.map(|()| replayer.join().expect("the replays end well"))
    })?;
    assert_eq!(rig.a.download(&buffer.slice(..1)?)?, [ran[0]]);
    Ok(())
}

fn wrong_lengths_and_moments_are_refused_and_change_nothing() -> Outcome {
    let (rig, invalid) = (Rig::new()?, ErrorKind::InvalidInput);
    for capacity in [usize::MAX, usize::MAX / 8, 1 << 58] {
        assert!(GrowableBuffer::<u32>::reserve(rig.gpu, capacity).is_err());
    }
    let mut buffer = GrowableBuffer::<u32>::reserve(rig.gpu, 10)?;
    // SAFETY: it touches no element.
    let empty = capture(&rig.a, || unsafe {
        rig.a.launch(
            &rig.add,
            LaunchConfig::new(1, 1),
            (&mut buffer, 1u32, 0usize),
        )
    });
    refused(empty, invalid, "empty");
    buffer.grow(4, &rig.a)?;
    refused(buffer.grow(11, &rig.a), invalid, "capacity of 10");
    refused(buffer.grow(usize::MAX, &rig.a), invalid, "capacity of 10");
    refused(buffer.grow(3, &rig.a), invalid, "it has 4");
    refused(buffer.shrink(5), invalid, "it has 4");
    capture(&rig.a, || {
        refused(buffer.grow(5, &rig.a), ErrorKind::Capture, "grow");
        refused(buffer.shrink(3), ErrorKind::Capture, "shrink");
        refused(
            buffer.sleep(SleepContents::Keep),
            ErrorKind::Capture,
            "sleep",
        );
        rig.add(&rig.a, &mut buffer, 1)
    })?;
    buffer.sleep(SleepContents::Keep)?;
    refused(buffer.grow(5, &rig.a), invalid, "asleep");
    refused(rig.add(&rig.a, &mut buffer, 1), invalid, "asleep");
    refused(
        capture(&rig.a, || rig.add(&rig.a, &mut buffer, 1)),
        invalid,
        "asleep",
    );
    buffer.wake()?;
    assert_eq!(rig.a.download(&buffer)?, [0; 4]);
    refused(
        grown::<u32>(&rig.a, &[1 << 36]),
        ErrorKind::OutOfMemory,
        "256 GiB",
    );
    Ok(())
}

fn a_growth_that_runs_out_of_memory_is_rolled_back() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    // SAFETY: it is never read.
    let (mut buffer, other) = (grown::<u8>(&stream, &[3])?, unsafe {
        stream.uninit::<u8>(300 * MIB)
    }?);
    let free = gpu.free_memory()?;
    refused(
        buffer.grow(310 * MIB, &stream),
        ErrorKind::OutOfMemory,
        "are free",
    );
    assert_eq!(
        (gpu.free_memory()?, buffer.len(), buffer.mapped_bytes()),
        (free, 3, 2 * MIB)
    );
    // What the pool only keeps is taken from it.
    drop(other);
    stream.sync()?;
    buffer.grow(310 * MIB, &stream)?;
    assert_eq!(stream.download(&buffer.slice(310 * MIB - 1..)?)?, [0]);
    Ok(())
}

fn shrinking_on_a_full_gpu_keeps_the_contents() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut buffer = grown::<u8>(&stream, &[16 * MIB])?;
    stream.fill(&mut buffer, 9)?;
    buffer.shrink(1)?;
    assert_eq!(
        (stream.download(&buffer)?, buffer.mapped_bytes()),
        (vec![9], 16 * MIB)
    );
    buffer.sleep(SleepContents::Keep)?;
    buffer.wake()?;
    assert_eq!(
        (stream.download(&buffer)?, buffer.mapped_bytes()),
        (vec![9], 2 * MIB)
    );
    Ok(())
}

fn any_driver_call_of_a_change_may_fail() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    for n in 1.. {
        let mut buffer = grown::<u32>(&stream, &[2 * GRAIN])?;
        stream.fill(&mut buffer.slice_mut(..2)?, 8)?;
        let start = total_calls();
        fail_call(n);
        let outcome = (|| {
            buffer.grow(3 * GRAIN, &stream)?;
            buffer.shrink(3)?;
            buffer.sleep(SleepContents::Keep)?;
            buffer.wake()
        })();
        fail_call(0);
        let has_failed = total_calls() - start >= n;
        buffer.wake()?;
        assert_eq!(
            stream.download(&buffer.slice(..3)?)?,
            [8, 8, 0],
            "call {n} failed, with {outcome:?}"
        );
        drop(buffer);
        gpu.sync()?;
        assert_eq!(
            (live_handles().allocations, take_findings()),
            (0, vec![]),
            "call {n} failed, with {outcome:?}"
        );
        if !has_failed {
            assert!(n > 30);
            return Ok(outcome?);
        }
    }
    Ok(())
}
