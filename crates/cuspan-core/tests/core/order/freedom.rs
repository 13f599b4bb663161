//! Accesses that do not conflict do not wait: each finishes while the other is behind a gate.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use cuspan_core::{Buffer, PinnedBuffer, Result};

use crate::fixture::{Gate, Rig};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    readers_do_not_wait_for_readers: anywhere(),
    disjoint_views_do_not_wait_for_each_other: anywhere(),
    a_double_buffered_pipeline_is_not_serialised: sim("nvlink:1"),
    work_before_a_wait_for_a_gate_is_not_stuck_behind_it: anywhere(),
    a_view_between_hundreds_of_pending_ones_does_not_wait: anywhere(),
    a_replay_holds_only_the_ranges_that_its_graph_uses: anywhere(),
    a_pipeline_over_new_buffers_overlaps_from_the_second_round: anywhere(),
    so_does_reading_back_through_new_pinned_buffers: anywhere(),
    small_transfers_do_not_wait_for_another_threads_full_queue: anywhere().alone(),
}

fn readers_do_not_wait_for_readers() -> Outcome {
    let rig = Rig::new()?;
    let (weights, mut one, mut two) = (rig.a.upload(&[2u32; 4])?, rig.a.zeros(4)?, rig.b.zeros(4)?);
    let gate = Gate::close(&rig.a)?;
    rig.scale(&rig.a, &mut one, &weights, 3)?;
    rig.scale(&rig.b, &mut two, &weights, 4)?;
    rig.b.sync()?;
    gate.open();
    assert_eq!(
        (rig.b.download(&one)?, rig.b.download(&two)?),
        (vec![6; 4], vec![8; 4])
    );
    Ok(())
}

fn disjoint_views_do_not_wait_for_each_other() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(4)?;
    let (mut front, mut back) = numbers.split_at_mut(1)?;
    let gate = Gate::close(&rig.a)?;
    rig.add(&rig.a, &mut front, 1)?;
    rig.add(&rig.b, &mut back, 2)?;
    rig.b.sync()?;
    gate.open();
    assert_eq!(rig.b.download(&numbers)?, [1, 2, 2, 2]);
    Ok(())
}

fn a_double_buffered_pipeline_is_not_serialised() -> Outcome {
    let rig = Rig::new()?;
    let (loader, worker) = (&rig.a, &rig.b);
    let (mut slots, mut output) = (
        [loader.zeros::<u32>(4)?, loader.zeros(4)?],
        worker.zeros::<u32>(4)?,
    );
    let mut step = |nth: usize| {
        loader.fill(&mut slots[nth % 2], nth as u32)?;
        rig.scale(worker, &mut output, &slots[nth % 2], 1)
    };
    (0..6).try_for_each(&mut step)?;
    let gate = Gate::close_unseen(worker)?;
    step(6)?;
    step(7)?;
    // The work of step 6 is stuck. The load of step 7 needs only that of step 5.
    loader.sync()?;
    gate.open();
    assert_eq!(worker.download(&output)?, [7; 4]);
    Ok(())
}

fn work_before_a_wait_for_a_gate_is_not_stuck_behind_it() -> Outcome {
    let rig = Rig::new()?;
    let (third, mut numbers) = (rig.gpu.create_stream()?, rig.b.zeros::<u32>(4)?);
    let gate = Gate::close(&rig.a)?;
    rig.b.wait(&rig.a)?;
    rig.add(&third, &mut numbers, 1)?;
    third.sync()?;
    gate.open();
    assert_eq!(third.download(&numbers)?, [1; 4]);
    Ok(())
}

fn a_view_between_hundreds_of_pending_ones_does_not_wait() -> Outcome {
    let rig = Rig::new()?;
    let (mut cache, event) = (rig.a.zeros::<u32>(400)?, rig.gpu.create_event()?);
    rig.a.record(&event).and(rig.a.sync())?;
    let gate = Gate::close_unseen(&rig.a)?;
    for (stream, first) in [(&rig.a, 0), (&rig.b, 1)] {
        for at in (first..400).step_by(2) {
            rig.add(stream, &mut cache.slice_mut(at..=at)?, 1 + first as u32)?;
        }
    }
    rig.b.sync()?;
    gate.open();
    assert_eq!(rig.b.download(&cache)?, [1, 2].repeat(200));
    Ok(())
}

fn a_replay_holds_only_the_ranges_that_its_graph_uses() -> Outcome {
    let rig = Rig::new()?;
    let mut cache = rig.a.zeros::<u32>(100)?;
    let (graph, ()) = rig.a.create_graph_builder().capture(|| {
        (0..100)
            .step_by(2)
            .try_for_each(|at| rig.add(&rig.a, &mut cache.slice_mut(at..=at)?, 1))
    })?;
    // A real driver sets a graph up at its first launch.
    rig.a.launch_graph(&graph).and(rig.a.sync())?;
    let gate = Gate::close_unseen(&rig.a)?;
    rig.a.launch_graph(&graph)?;
    (1..100)
        .step_by(2)
        .try_for_each(|at| rig.add(&rig.b, &mut cache.slice_mut(at..=at)?, 7))?;
    rig.b.sync()?;
    gate.open();
    assert_eq!(rig.b.download(&cache)?, [2, 7].repeat(50));
    Ok(())
}

fn a_pipeline_over_new_buffers_overlaps_from_the_second_round() -> Outcome {
    let rig = Rig::new()?;
    // Every size is new, so no block brings a history out of the cache.
    for round in 0..4 {
        let produce = |value: u32| rig.a.upload(&vec![value; 1 + 2 * round + value as usize]);
        let mut first: Buffer<u32> = produce(0)?;
        let gate = (round > 0)
            .then(|| Gate::close_unseen(&rig.a))
            .transpose()?;
        let mut second = produce(1)?;
        rig.add(&rig.b, &mut first, 5)?;
        rig.b.sync()?;
        gate.into_iter().for_each(Gate::open);
        rig.add(&rig.b, &mut second, 5)?;
        assert_eq!(
            (rig.b.download(&first)?[0], rig.b.download(&second)?[0]),
            (5, 6)
        );
    }
    Ok(())
}

fn so_does_reading_back_through_new_pinned_buffers() -> Outcome {
    let rig = Rig::new()?;
    let results = rig.a.upload(&[3u32; 4])?;
    let mut rounds: Vec<[PinnedBuffer<u32>; 2]> = (0..4)
        .map(|_| {
            Ok([
                PinnedBuffer::zeros(rig.gpu, 4)?,
                PinnedBuffer::zeros(rig.gpu, 4)?,
            ])
        })
        .collect::<Result<_>>()?;
    for (round, [first, second]) in rounds.iter_mut().enumerate() {
        rig.a.copy(first, &results)?;
        let gate = (round > 0)
            .then(|| Gate::close_unseen(&rig.a))
            .transpose()?;
        rig.a.copy(second, &results)?;
        assert_eq!(*first.read()?, [3; 4]);
        gate.into_iter().for_each(Gate::open);
        assert_eq!(*second.read()?, [3; 4]);
    }
    Ok(())
}

fn small_transfers_do_not_wait_for_another_threads_full_queue() -> Outcome {
    const UPLOADS: usize = 3000;
    let rig = Rig::new()?;
    let (mut theirs, mut ours) = (rig.a.upload(&[0; 8])?, rig.b.upload(&[0; 8])?);
    let (gate, queued) = (Gate::close_unseen(&rig.a)?, AtomicUsize::new(0));
    thread::scope(|scope| -> Outcome {
        let filling = scope.spawn(|| {
            (0..UPLOADS).try_for_each(|_| {
                rig.a
                    .copy(&mut theirs, &[queued.fetch_add(1, Ordering::SeqCst); 8])
            })
        });
        // A real driver stops that thread inside a call once the queue is full.
        let mut seen = 0;
        while seen == 0 || seen != queued.load(Ordering::SeqCst) {
            seen = queued.load(Ordering::SeqCst);
            thread::sleep(Duration::from_millis(50));
        }
        for step in 0..UPLOADS {
            rig.b.copy(&mut ours, &[step; 8])?;
            assert_eq!(rig.b.download(&ours)?, [step; 8]);
        }
        gate.open();
        Ok(filling.join().expect("it does not panic")?)
    })?;
    assert_eq!(rig.b.download(&theirs)?, [UPLOADS - 1; 8]);
    Ok(())
}
