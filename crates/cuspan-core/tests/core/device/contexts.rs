//! Contexts, and which one is current.

use cuspan_core::{Device, ErrorKind, Stream};
use cuspan_sim::live_handles;

use crate::fixture::{Rig, current_context, far_context, refused, second_context};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    objects_act_on_their_own_context_and_leave_the_current_one: anywhere(),
    another_gpu_makes_its_own_streams_and_events_while_gpu_0_stays_current: sim("nvlink:2"),
    set_current_chooses_the_context_and_hands_back_the_one_before: anywhere(),
    a_created_context_lives_until_its_last_object_is_gone: sim("nvlink:1"),
    a_device_sync_covers_every_context: anywhere(),
}

/// Uses most kinds of object on a stream, checking after each step that `current` still is.
fn work_leaves_current(rig: &Rig, stream: &Stream) -> Outcome {
    let current = current_context();
    let mut numbers = stream.upload(&[1u32, 2])?;
    rig.add(stream, &mut numbers, 1)?;
    let event = stream.context().create_event()?;
    stream.record(&event)?;
    event.sync()?;
    assert_eq!(
        (event.device(), numbers.device()),
        (stream.device(), stream.device())
    );
    assert_eq!(
        (stream.download(&numbers)?, current_context()),
        (vec![2, 3], current)
    );
    drop((numbers, event));
    assert_eq!(current_context(), current);
    Ok(())
}

fn objects_act_on_their_own_context_and_leave_the_current_one() -> Outcome {
    let (rig, far) = (Rig::new()?, far_context()?);
    let stream = far.create_stream()?;
    assert!(current_context().is_null());
    work_leaves_current(&rig, &stream)?;
    rig.gpu.set_current(None)?;
    work_leaves_current(&rig, &stream)?;
    assert_eq!(current_context(), rig.gpu.context()?.as_raw());
    Ok(())
}

fn another_gpu_makes_its_own_streams_and_events_while_gpu_0_stays_current() -> Outcome {
    let (zero, one) = (Device::new(0)?, Device::new(1)?);
    zero.set_current(None)?;
    assert_eq!(
        (one.create_stream()?.device(), one.create_event()?.device()),
        (one, one)
    );
    assert_eq!(
        (one.allocate::<u8>(1)?.device(), Device::current()?),
        (one, zero)
    );
    refused(
        one.set_current(Some(&zero.context()?)),
        ErrorKind::InvalidInput,
        "a context of GPU 0",
    );
    assert_eq!(
        (one.set_current(None)?, Device::current()?),
        (Some(zero.context()?), one)
    );
    Ok(())
}

fn set_current_chooses_the_context_and_hands_back_the_one_before() -> Outcome {
    let (gpu, second) = (Device::new(0)?, second_context()?);
    let primary = gpu.context()?;
    assert!(primary.is_primary() && !second.is_primary() && current_context().is_null());
    assert_eq!(gpu.set_current(Some(&second))?, None);
    assert_eq!(
        (current_context(), gpu.create_stream()?.context()),
        (second.as_raw(), &second)
    );
    assert_eq!(gpu.set_current(None)?, Some(second));
    assert_eq!(
        (current_context(), gpu.context()?),
        (primary.as_raw(), primary)
    );
    Ok(())
}

fn a_created_context_lives_until_its_last_object_is_gone() -> Outcome {
    let rig = Rig::new()?;
    let stream = rig.gpu.create_context()?.create_stream()?;
    let mut numbers = stream.upload(&[5u32; 4])?;
    rig.add(&stream, &mut numbers, 1)?;
    let reader = rig.a.clone();
    drop((stream, rig));
    assert_eq!(
        (reader.download(&numbers)?, live_handles().contexts),
        (vec![6; 4], 1)
    );
    drop(numbers);
    assert_eq!(
        (live_handles().contexts, live_handles().allocations),
        (0, 0)
    );
    Ok(())
}

fn a_device_sync_covers_every_context() -> Outcome {
    let gpu = Device::new(0)?;
    let streams = [gpu.create_stream()?, second_context()?.create_stream()?];
    let _pending = [
        streams[0].zeros::<u8>(1 << 20)?,
        streams[1].zeros::<u8>(1 << 20)?,
    ];
    gpu.sync()?;
    assert!(streams[0].query()? && streams[1].query()?);
    Ok(())
}
