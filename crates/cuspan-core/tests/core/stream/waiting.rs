//! Making streams, and waiting for them.

use std::collections::HashSet;

use cuspan_core::{Device, StreamOptions};
use cuspan_sim::live_handles;

use crate::fixture::{Gate, Rig, far_context};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_stream_has_its_priority_and_its_kind: anywhere(),
    a_query_does_not_wait_and_a_sync_does: anywhere(),
    a_stream_waits_for_a_stream_or_an_event_of_another_context: anywhere(),
    dropping_a_stream_does_not_wait_and_its_work_is_still_waited_for: anywhere(),
    streams_that_come_and_go_leave_few_events_behind: sim("nvlink:1"),
}

fn a_stream_has_its_priority_and_its_kind() -> Outcome {
    let gpu = Device::new(0)?;
    let usual = gpu.create_stream()?;
    let urgent = gpu.create_stream_with(StreamOptions::default().priority(-1000).blocking(true))?;
    assert_eq!((usual.priority()?, usual.is_blocking()?), (0, false));
    assert!((-999..0).contains(&urgent.priority()?) && urgent.is_blocking()?);
    assert_eq!(HashSet::from([usual.clone(), usual, urgent]).len(), 2);
    Ok(())
}

fn a_query_does_not_wait_and_a_sync_does() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    assert!(stream.query()?);
    let gate = Gate::close(&stream)?;
    assert!(!stream.query()? && !stream.query()?);
    gate.open();
    stream.sync()?;
    assert!(stream.query()?);
    Ok(())
}

fn a_stream_waits_for_a_stream_or_an_event_of_another_context() -> Outcome {
    let (near, far) = (Device::new(0)?.create_stream()?, far_context()?);
    let (by_stream, by_event, event) = (
        far.create_stream()?,
        far.create_stream()?,
        near.device().create_event()?,
    );
    let gate = Gate::close(&near)?;
    near.record(&event)?;
    near.wait(&near)?;
    by_stream.wait(&near)?;
    by_event.wait(&event)?;
    for waiter in [&by_stream, &by_stream, &by_event, &by_event] {
        assert!(!waiter.query()?);
    }
    gate.open();
    by_stream.sync()?;
    assert!(event.query()?);
    Ok(by_event.sync()?)
}

fn dropping_a_stream_does_not_wait_and_its_work_is_still_waited_for() -> Outcome {
    let rig = Rig::new()?;
    let (stream, mut numbers) = (rig.gpu.create_stream()?, rig.a.zeros::<u32>(4)?);
    let gate = Gate::close(&stream)?;
    stream.fill(&mut numbers, 7)?;
    drop(stream);
    gate.open();
    assert_eq!(rig.a.download(&numbers)?, [7; 4]);
    Ok(())
}

fn streams_that_come_and_go_leave_few_events_behind() -> Outcome {
    let rig = Rig::new()?;
    let mut total = rig.a.zeros::<u32>(1)?;
    for _ in 0..2000 {
        rig.add(&rig.gpu.create_stream()?, &mut total, 1)?;
    }
    assert!(live_handles().events < 100, "{:?}", live_handles());
    assert_eq!(rig.a.download(&total)?, [2000]);
    Ok(())
}
