//! A replay does what the captured code says, or the capture is an error.

use std::cell::OnceCell;
use std::sync::{Barrier, RwLock};
use std::{mem, thread};

use cuspan_core::texture::{Array, ArrayShape};
use cuspan_core::{Buffer, ErrorKind, GraphScratch, ManagedBuffer, PinnedBuffer, Result, Stream};

use super::{capture, capture_with, parallel, values, words};
use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, gpu, simulated};

type CapturedStep<'a> = &'a (dyn Fn(&Stream) -> Result<()> + Sync);

tests! {
    a_buffer_that_a_body_allocates_is_refused_after_that_body: anywhere(),
    a_loop_that_swaps_or_replaces_its_buffers_is_refused: anywhere(),
    a_loop_whose_rounds_use_other_parts_or_do_other_work_is_refused: anywhere(),
    checking_a_loop_leaves_no_trace_in_the_graph: anywhere(),
    a_result_cannot_be_read_until_its_graph_is_launched: anywhere(),
    a_result_can_be_read_where_it_has_been_written: anywhere(),
    captures_on_two_threads_may_not_pass_data: anywhere(),
    captures_on_two_threads_may_share_inputs_and_a_workspace: anywhere(),
    a_graph_may_not_change_host_memory_that_was_made_in_its_capture: anywhere(),
    a_graph_may_overwrite_host_memory_that_was_made_in_its_capture: anywhere(),
    a_copy_of_an_array_in_a_body_is_refused_at_the_call: gpu(),
    bodies_with_independent_work_survive_many_replays: anywhere(),
}

const LESS: u32 = u32::MAX;

fn a_buffer_that_a_body_allocates_is_refused_after_that_body() -> Outcome {
    let rig = Rig::new()?;
    let [condition, mut out] = words(&rig.a);
    let mut made: Option<Buffer<u32>> = None;
    let graph = capture(&rig.a, || {
        rig.a.if_then(&condition, || {
            made = Some(rig.a.zeros(1)?);
            Ok(())
        })?;
        let after = rig.a.copy(&mut out, made.as_ref().unwrap());
        refused(after, ErrorKind::Capture, "conditional's body");

        let lazy: OnceCell<Buffer<u32>> = OnceCell::new();
        let in_other_body = rig.a.if_else(&condition, |_| {
            let table = lazy.get_or_init(|| rig.a.upload(&[5]).unwrap());
            rig.a.copy(&mut out, table)
        });
        refused(in_other_body, ErrorKind::Capture, "conditional's body");
        Ok(())
    })?;
    rig.a.launch_graph(&graph)?;
    let mut made = made.unwrap();
    refused(
        rig.a.download(&made),
        ErrorKind::Capture,
        "conditional's body",
    );
    refused(
        rig.a.fill(&mut made, 1),
        ErrorKind::Capture,
        "conditional's body",
    );
    Ok(())
}

/// Captures a loop of three rounds, and returns how that went.
fn three_rounds(rig: &Rig, mut round: impl FnMut() -> Result<()>) -> Result<()> {
    let graph = capture(&rig.a, || {
        rig.a.while_loop(&mut rig.a.upload(&[3u32])?, |left| {
            round()?;
            rig.add(&rig.a, left, LESS)
        })
    })?;
    rig.a.launch_graph(&graph)
}

fn a_loop_that_swaps_or_replaces_its_buffers_is_refused() -> Outcome {
    let rig = Rig::new()?;
    let [mut x, mut y] = words(&rig.a);
    x.set_name("x");
    let swapping = three_rounds(&rig, || {
        rig.scale(&rig.a, &mut y, &x, 2)?;
        mem::swap(&mut x, &mut y);
        Ok(())
    });
    refused(swapping, ErrorKind::Capture, "in place of bytes 0..4 of x");

    let mut ring = words::<3>(&rig.a);
    let rotating = three_rounds(&rig, || {
        ring.rotate_left(1);
        rig.add(&rig.a, &mut ring[0], 1)
    });
    refused(rotating, ErrorKind::Capture, "second round");

    let replacing = three_rounds(&rig, || {
        let mut next = rig.a.zeros(1)?;
        rig.scale(&rig.a, &mut next, &x, 2)?;
        x = next;
        Ok(())
    });
    refused(replacing, ErrorKind::Capture, "its round");

    let [mut x, mut y, always] = words(&rig.a);
    let nested = three_rounds(&rig, || {
        rig.a.if_then(&always, || rig.a.copy(&mut y, &x))?;
        mem::swap(&mut x, &mut y);
        Ok(())
    });
    refused(nested, ErrorKind::Capture, "second round");
    Ok(())
}

fn a_loop_whose_rounds_use_other_parts_or_do_other_work_is_refused() -> Outcome {
    let rig = Rig::new()?;
    let mut history = rig.a.zeros::<u32>(4)?;
    let mut step = 0;
    let advancing = three_rounds(&rig, || {
        step += 1;
        rig.a.fill(&mut history.slice_mut(step..step + 1)?, 1)
    });
    refused(advancing, ErrorKind::Capture, "bytes 8..12");

    let mut is_first = true;
    let initialising = three_rounds(&rig, || {
        if mem::take(&mut is_first) {
            rig.a.fill(&mut history, 0)?;
        }
        rig.add(&rig.a, &mut history, 1)
    });
    refused(initialising, ErrorKind::Capture, "does other work");
    Ok(())
}

fn checking_a_loop_leaves_no_trace_in_the_graph() -> Outcome {
    let rig = Rig::new()?;
    let [mut total] = words(&rig.a);
    let scratch = GraphScratch::new();
    let mut node = None;
    let mut graph = capture_with(parallel(&rig.a).scratch(&scratch), || {
        rig.a.while_loop(&mut rig.a.upload(&[3u32])?, |outer| {
            rig.a.while_loop(&mut rig.a.upload(&[2u32])?, |inner| {
                let mut temporary = rig.a.zeros::<u8>(1 << 20)?;
                rig.a.fill(&mut temporary, 1)?;
                node = Some(rig.a.node_of(|| rig.add(&rig.a, &mut total, 1))?);
                rig.add(&rig.a, inner, LESS)
            })?;
            rig.add(&rig.a, outer, LESS)
        })
    })?;
    let launches = graph.nodes().filter(|node| node.kernel_name().is_some());
    assert_eq!(launches.count(), 3);
    assert!(scratch.size() < 2 << 20, "{scratch:?}");
    // SAFETY: `add` takes any amount.
    unsafe { graph.set_arguments(node.unwrap(), 1, (10,)) }?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.a, [&total])?, [60]);
    Ok(())
}

fn a_result_cannot_be_read_until_its_graph_is_launched() -> Outcome {
    let rig = Rig::new()?;
    let builder = rig.a.create_graph_builder();
    let (first, table) = builder.capture(|| rig.a.upload(&[1u32, 2, 3]))?;
    let mut out = rig.b.zeros::<u32>(3)?;
    let second = capture(&rig.b, || rig.b.copy(&mut out, &table))?;
    for early in [
        rig.b.download(&table).map(drop),
        rig.scale(&rig.b, &mut out, &table, 1),
        rig.b.launch_graph(&second),
    ] {
        refused(early, ErrorKind::Capture, "until that graph is launched");
    }

    let parent = capture(&rig.a, || {
        rig.a.add_child_graph(&first)?;
        rig.a.add_child_graph(&second)
    })?;
    rig.a.launch_graph(&parent)?;
    rig.b.launch_graph(&second)?;
    assert_eq!(rig.b.download(&out)?, [1, 2, 3]);
    assert_eq!(rig.b.download(&table)?, [1, 2, 3]);
    Ok(())
}

fn a_result_can_be_read_where_it_has_been_written() -> Outcome {
    let rig = Rig::new()?;
    let builder = rig.a.create_graph_builder();
    let (_, mut table) = builder.capture(|| rig.a.upload(&[1u32; 4]))?;
    rig.b.fill(&mut table.slice_mut(1..3)?, 7)?;
    assert_eq!(rig.a.download(&table.slice(1..3)?)?, [7, 7]);
    for range in [0..2, 2..4] {
        let read = rig.a.download(&table.slice(range)?);
        refused(read, ErrorKind::Capture, "no contents");
    }
    rig.b.fill(&mut table.slice_mut(..1)?, 6)?;
    rig.b.fill(&mut table.slice_mut(3..)?, 8)?;
    assert_eq!(rig.a.download(&table)?, [6, 7, 7, 8]);
    Ok(())
}

/// Has two threads capture at once, each on its own stream. They take their steps in turn, and
/// thread 0 ends its capture before thread 1's step if `is_first_done_early`.
fn capture_in_turn(
    streams: [&Stream; 2],
    is_first_done_early: bool,
    steps: [CapturedStep<'_>; 2],
) -> [Result<()>; 2] {
    let meet = Barrier::new(2);
    thread::scope(|scope| {
        let first = scope.spawn(|| {
            let captured = capture(streams[0], || {
                meet.wait();
                let step = steps[0](streams[0]);
                if !is_first_done_early {
                    meet.wait();
                    meet.wait();
                }
                step
            });
            if is_first_done_early {
                meet.wait();
                meet.wait();
            }
            captured.map(drop)
        });
        let second = capture(streams[1], || {
            meet.wait();
            meet.wait();
            let step = steps[1](streams[1]);
            meet.wait();
            step
        });
        [first.join().unwrap(), second.map(drop)]
    })
}

fn captures_on_two_threads_may_not_pass_data() -> Outcome {
    let rig = Rig::new()?;
    let shared = RwLock::new(rig.a.zeros::<u32>(1)?);
    let write = |stream: &Stream| stream.fill(&mut *shared.write().unwrap(), 1);
    let read = |stream: &Stream| stream.copy(&mut stream.zeros(1)?, &*shared.read().unwrap());
    for is_first_done_early in [false, true] {
        let [first, second] =
            capture_in_turn([&rig.a, &rig.b], is_first_done_early, [&write, &read]);
        first?;
        refused(
            second,
            ErrorKind::Capture,
            "another thread's capture writes it",
        );
        let [first, second] =
            capture_in_turn([&rig.a, &rig.b], is_first_done_early, [&read, &write]);
        first?;
        refused(
            second,
            ErrorKind::Capture,
            "another thread's capture reads it",
        );
    }
    // One after the other, the user decides the order of the replays.
    capture(&rig.a, || write(&rig.a))?;
    capture(&rig.b, || read(&rig.b))?;
    Ok(())
}

fn captures_on_two_threads_may_share_inputs_and_a_workspace() -> Outcome {
    let rig = Rig::new()?;
    let input = rig.a.upload(&[3u32])?;
    let workspace = RwLock::new(rig.a.zeros::<u32>(1)?);
    let step = |stream: &Stream| stream.copy(&mut *workspace.write().unwrap(), &input);
    let outcomes = capture_in_turn([&rig.a, &rig.b], false, [&step, &step]);
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
    Ok(())
}

fn a_graph_may_not_change_host_memory_that_was_made_in_its_capture() -> Outcome {
    let rig = Rig::new()?;
    let [mut out, condition] = words(&rig.a);
    let has_managed = rig.gpu.properties().concurrent_managed_access()?;
    let refuse = |outcome| refused(outcome, ErrorKind::Capture, "made during the capture");
    capture(&rig.a, || {
        let mut pinned = PinnedBuffer::from_slice(rig.gpu, &[2u32])?;
        refuse(rig.add(&rig.a, &mut pinned, 1));
        refuse(rig.a.if_then(&condition, || rig.a.fill(&mut pinned, 1)));
        rig.a.copy(&mut out, &pinned)?;
        refuse(rig.a.fill(&mut pinned, 1));
        refuse(rig.add(&rig.a, &mut rig.gpu.pinned_pool().zeros(1)?, 1));
        if has_managed {
            refuse(rig.add(&rig.a, &mut ManagedBuffer::zeros(rig.gpu, 1)?, 1));
        }
        Ok(())
    })?;
    Ok(())
}

fn a_graph_may_overwrite_host_memory_that_was_made_in_its_capture() -> Outcome {
    let rig = Rig::new()?;
    let input = rig.a.upload(&[2u32])?;
    let (graph, output) = rig.a.create_graph_builder().capture(|| {
        let mut output = PinnedBuffer::zeros(rig.gpu, 1)?;
        rig.a.copy(&mut output, &input)?;
        rig.add(&rig.a, &mut output, 1)?;
        Ok(output)
    })?;
    for _ in 0..3 {
        rig.a.launch_graph(&graph)?;
        assert_eq!(*output.read()?, [3]);
    }
    Ok(())
}

fn a_copy_of_an_array_in_a_body_is_refused_at_the_call() -> Outcome {
    let rig = Rig::new()?;
    let mut array = Array::<u32>::zeros(ArrayShape::plane(8, 8), &rig.a)?;
    let mut managed = ManagedBuffer::<u32>::zeros(rig.gpu, 64)?;
    let data = rig.a.upload(&[7u32; 64])?;
    let always = rig.a.upload(&[1u32])?;
    let child = capture(&rig.a, || rig.a.copy_to_array(&mut array, &data))?;
    let graph = capture(&rig.a, || {
        rig.a.if_then(&always, || {
            for copy in [
                rig.a.copy_to_array(&mut array, &data),
                rig.a.add_child_graph(&child),
            ] {
                refused(copy, ErrorKind::Capture, "a copy to or from an array");
            }
            rig.a.fill(&mut managed, 1)?;
            rig.a.copy(&mut managed, &data)
        })
    })?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(*managed.read()?, [7; 64]);
    Ok(())
}

/// The simulator reports any body with parallel branches. On a GPU it takes many replays, with
/// work of another length beside the loop, for the driver to fault on one.
fn bodies_with_independent_work_survive_many_replays() -> Outcome {
    let rig = Rig::new()?;
    let (len, replays) = if simulated() {
        (64, 3)
    } else {
        (1 << 15, 20_000)
    };
    let always = rig.a.upload(&[1u32])?;
    let mut host = PinnedBuffer::<u32>::zeros(rig.gpu, len)?;
    let mut beside = PinnedBuffer::<u32>::zeros(rig.gpu, len)?;
    let [mut w, mut x, mut y, mut z] = [(); 4].map(|()| rig.a.zeros::<u32>(len).unwrap());
    let child = capture_with(parallel(&rig.a), || {
        rig.add(&rig.a, &mut y, 1)?;
        rig.add(&rig.a, &mut z, 1)
    })?;
    let graph = capture_with(parallel(&rig.a), || {
        rig.add(&rig.a, &mut beside, 1)?;
        rig.a.while_loop(&mut rig.a.upload(&[2u32])?, |left| {
            rig.a.fill(&mut w, 9)?;
            rig.a.if_then(&always, || {
                rig.add(&rig.a, &mut host, 1)?;
                rig.add(&rig.b, &mut x, 1)
            })?;
            rig.a.if_then(&always, || rig.a.add_child_graph(&child))?;
            rig.add(&rig.a, left, LESS)
        })
    })?;
    for _ in 0..replays {
        rig.a.launch_graph(&graph)?;
    }
    assert_eq!(values(&rig.a, [&x, &y, &z])?, [2 * replays; 3]);
    assert_eq!([host.read()?[0], beside.read()?[0]], [2 * replays, replays]);
    Ok(())
}
