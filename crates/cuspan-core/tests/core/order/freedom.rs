//! Accesses that do not conflict do not wait: each finishes while the other is behind a gate.

use cuspan_core::interop::ForeignStream;
use cuspan_core::{Stream, interop};

use crate::fixture::{Gate, Rig};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    readers_do_not_wait_for_readers: anywhere(),
    disjoint_views_do_not_wait_for_each_other: anywhere(),
    a_double_buffered_pipeline_is_not_serialised: sim("nvlink:1"),
    work_before_a_wait_for_a_gate_is_not_stuck_behind_it: anywhere(),
}

fn readers_do_not_wait_for_readers() -> Outcome {
    let rig = Rig::new()?;
    let (weights, mut one, mut two) = (rig.a.upload(&[2u32; 4])?, rig.a.zeros(4)?, rig.b.zeros(4)?);
    let gate = Gate::close(&rig.a)?;
    rig.scale(&rig.a, &mut one, &weights, 3)?;
    rig.scale(&rig.b, &mut two, &weights, 4)?;
    rig.b.sync()?;
    gate.open();
    assert_eq!((rig.b.download(&one)?, rig.b.download(&two)?), (vec![6; 4], vec![8; 4]));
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

/// The other library's stream hides the gate from cuspan, as a long kernel would be hidden.
fn a_double_buffered_pipeline_is_not_serialised() -> Outcome {
    let rig = Rig::new()?;
    let (loader, worker) = (&rig.a, &rig.b);
    let (mut slots, mut output) = ([loader.zeros::<u32>(4)?, loader.zeros(4)?], worker.zeros::<u32>(4)?);
    let mut step = |nth: usize| {
        loader.fill(&mut slots[nth % 2], nth as u32)?;
        rig.scale(worker, &mut output, &slots[nth % 2], 1)
    };
    (0..6).try_for_each(&mut step)?;
    let gate = Gate::close(&rig.gpu.wrap_stream(Alias(worker.clone()))?)?;
    step(6)?;
    step(7)?;
    // The work of step 6 is stuck. The load of step 7 needs only that of step 5.
    loader.sync()?;
    gate.open();
    assert_eq!(worker.download(&output)?, [7; 4]);
    Ok(())
}

struct Alias(Stream);

// SAFETY: the stream keeps its handle and its context alive.
unsafe impl ForeignStream for Alias {
    fn as_raw(&self) -> interop::sys::driver::CUstream {
        self.0.as_raw()
    }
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
