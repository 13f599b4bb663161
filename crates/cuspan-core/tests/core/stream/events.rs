//! Events.

use cuspan_core::{Device, ErrorKind, EventOptions};

use crate::fixture::{Gate, far_context, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    an_event_stands_for_the_work_before_its_latest_record: anywhere(),
    timing_takes_two_timed_events_of_one_context_in_order: anywhere(),
    only_a_stream_of_its_context_records_an_event: anywhere(),
}

fn an_event_stands_for_the_work_before_its_latest_record() -> Outcome {
    let gpu = Device::new(0)?;
    let (stream, event) = (
        gpu.create_stream()?,
        gpu.create_event_with(EventOptions::default().blocking_sync(true))?,
    );
    assert!(
        event.query()?,
        "an event that was never recorded is complete"
    );
    stream.record(&event)?;
    let gate = Gate::close(&stream)?;
    event.sync()?;
    stream.record(&event)?;
    assert!(!event.query()? && !event.clone().query()?);
    gate.open();
    event.sync()?;
    assert!(event.query()?);
    Ok(())
}

fn timing_takes_two_timed_events_of_one_context_in_order() -> Outcome {
    let (gpu, timed) = (Device::new(0)?, EventOptions::default().timing(true));
    let (stream, start, end) = (
        gpu.create_stream()?,
        gpu.create_event_with(timed)?,
        gpu.create_event_with(timed)?,
    );
    stream.record(&start)?;
    refused(
        end.elapsed_since(&start),
        ErrorKind::InvalidInput,
        "never recorded",
    );
    let _work = stream.zeros::<u8>(1 << 20)?;
    stream.record(&end)?;
    assert!(!end.elapsed_since(&start)?.is_zero());
    refused(
        start.elapsed_since(&end),
        ErrorKind::InvalidInput,
        "came after",
    );
    refused(
        end.elapsed_since(&gpu.create_event()?),
        ErrorKind::InvalidInput,
        "EventOptions::timing",
    );
    refused(
        end.elapsed_since(&far_context()?.create_event_with(timed)?),
        ErrorKind::InvalidInput,
        "contexts",
    );
    Ok(())
}

fn only_a_stream_of_its_context_records_an_event() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    refused(
        stream.record(&far_context()?.create_event()?),
        ErrorKind::InvalidInput,
        "another context",
    );
    Ok(())
}
