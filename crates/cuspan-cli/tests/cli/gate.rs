//! The gate by itself, since no command line makes the driver block behind it.

#[path = "../../src/bandwidth/measure/gate.rs"]
mod source;

use cuspan_core::Device;

use crate::harness::{Outcome, anywhere, sim};
use source::Gate;

tests! {
    work_behind_the_gate_runs_only_once_it_is_all_queued: sim("nvlink:1"),
    an_error_opens_the_gate: anywhere(),
    a_wait_behind_the_gate_opens_it_and_is_reported: anywhere(),
}

fn work_behind_the_gate_runs_only_once_it_is_all_queued() -> Outcome {
    let gpu = Device::new(0)?;
    let (stream, mut gate) = (gpu.create_stream()?, Gate::new(gpu)?);
    let mut buffer = stream.zeros::<u8>(1)?;
    for value in 1..=3 {
        let held = gate.hold(&stream, || {
            stream.fill(&mut buffer, value)?;
            (0..10).try_for_each(|_| stream.query().map(|done| assert!(!done)))?;
            Ok(())
        })?;
        assert_eq!((held, stream.download(&buffer)?), (true, vec![value]));
    }
    Ok(())
}

fn an_error_opens_the_gate() -> Outcome {
    let gpu = Device::new(0)?;
    let (stream, mut gate) = (gpu.create_stream()?, Gate::new(gpu)?);
    let outcome = gate.hold(&stream, || anyhow::bail!("cannot queue"));
    assert_eq!(
        outcome.map_err(|error| error.to_string()),
        Err("cannot queue".into())
    );
    Ok(stream.sync()?)
}

fn a_wait_behind_the_gate_opens_it_and_is_reported() -> Outcome {
    let gpu = Device::new(0)?;
    let (stream, mut gate) = (gpu.create_stream()?, Gate::new(gpu)?);
    assert!(!gate.hold(&stream, || Ok(stream.sync()?))?);
    Ok(())
}
