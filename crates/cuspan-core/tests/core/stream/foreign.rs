//! Streams that another library owns.

use std::ptr;
use std::sync::Arc;

use cuspan_core::interop::ForeignStream;
use cuspan_core::interop::sys::driver::{CUstream, CUstreamCaptureMode};
use cuspan_core::{Device, ErrorKind};

use crate::fixture::{Gate, RawStream, Rig, Witness, raw, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_foreign_stream_keeps_its_owner_and_is_ordered_like_any_other: anywhere(),
    waiting_for_a_foreign_stream_covers_what_its_owner_queued: anywhere(),
    our_work_on_a_foreign_stream_is_not_stuck_behind_its_owners_later_work: anywhere(),
    the_null_handle_is_the_legacy_stream_and_the_per_thread_one_is_refused: anywhere(),
    a_stream_of_another_gpu_is_not_wrapped: sim("nvlink:2"),
    a_foreign_stream_takes_no_work_while_its_owner_captures_it: anywhere(),
}

/// One of the driver's built-in handles.
struct BuiltIn(usize);

// SAFETY: the built-in streams are always valid.
unsafe impl ForeignStream for BuiltIn {
    fn as_raw(&self) -> CUstream {
        ptr::without_provenance_mut(self.0)
    }
}

fn a_foreign_stream_keeps_its_owner_and_is_ordered_like_any_other() -> Outcome {
    let (rig, witness) = (Rig::new()?, Witness::default());
    let foreign = rig
        .gpu
        .wrap_stream(witness.watch(RawStream::new(rig.a.context())?))?;
    let mut numbers = rig.a.upload(&[1u32, 2])?;
    rig.add(&foreign, &mut numbers, 10)?;
    assert!(foreign.context().is_primary() && !witness.saw_drop());
    drop(foreign);
    assert!(witness.saw_drop());
    assert_eq!(rig.b.download(&numbers)?, [11, 12]);
    Ok(())
}

fn waiting_for_a_foreign_stream_covers_what_its_owner_queued() -> Outcome {
    let rig = Rig::new()?;
    let (owner, numbers) = (
        Arc::new(RawStream::new(rig.a.context())?),
        rig.a.zeros::<u32>(4)?,
    );
    let foreign = rig.gpu.wrap_stream(owner.clone())?;
    rig.a.sync()?;
    rig.gpu.set_current(None)?;
    // SAFETY: the buffer has four elements, and no work pending.
    unsafe {
        raw::call!(cuMemsetD32Async_v3020(
            numbers.address(),
            9,
            4,
            owner.handle
        ))
    };
    rig.a.wait(&foreign)?;
    assert_eq!(rig.a.download(&numbers)?, [9; 4]);
    Ok(())
}

fn our_work_on_a_foreign_stream_is_not_stuck_behind_its_owners_later_work() -> Outcome {
    let rig = Rig::new()?;
    let owner = Arc::new(RawStream::new(rig.a.context())?);
    let (foreign, unseen) = (
        rig.gpu.wrap_stream(owner.clone())?,
        rig.gpu.wrap_stream(owner)?,
    );
    let mut numbers = foreign.zeros::<u32>(4)?;
    let gate = Gate::close(&unseen)?;
    rig.add(&rig.a, &mut numbers, 1)?;
    rig.a.sync()?;
    gate.open();
    assert_eq!(rig.a.download(&numbers)?, [1; 4]);
    Ok(())
}

fn the_null_handle_is_the_legacy_stream_and_the_per_thread_one_is_refused() -> Outcome {
    let gpu = Device::new(0)?;
    let legacy = gpu.wrap_stream(BuiltIn(0))?;
    assert_eq!(legacy.as_raw(), gpu.default_stream()?.as_raw());
    assert_eq!(gpu.create_stream()?.download(&legacy.upload(&[4u8])?)?, [4]);
    refused(
        gpu.wrap_stream(BuiltIn(2)),
        ErrorKind::InvalidInput,
        "per-thread default stream",
    );
    Ok(())
}

fn a_stream_of_another_gpu_is_not_wrapped() -> Outcome {
    let owner = RawStream::new(&Device::new(1)?.context()?)?;
    refused(
        Device::new(0)?.wrap_stream(owner),
        ErrorKind::InvalidInput,
        "a stream of GPU 1",
    );
    Ok(())
}

fn a_foreign_stream_takes_no_work_while_its_owner_captures_it() -> Outcome {
    let gpu = Device::new(0)?;
    let foreign = gpu.wrap_stream(RawStream::new(&gpu.context()?)?)?;
    let (mut numbers, mut graph) = (foreign.zeros::<u8>(4)?, ptr::null_mut());
    gpu.set_current(None)?;
    // SAFETY: the stream is live.
    unsafe {
        raw::call!(cuStreamBeginCapture_v10010(
            foreign.as_raw(),
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
        ))
    };
    refused(
        foreign.fill(&mut numbers, 1),
        ErrorKind::Capture,
        "its owner is capturing",
    );
    refused(foreign.sync(), ErrorKind::Capture, "its owner is capturing");
    drop(numbers);
    // SAFETY: the stream is being captured, and the graph that comes of it is ours.
    unsafe {
        raw::call!(cuStreamEndCapture_v10000(foreign.as_raw(), &mut graph));
        raw::call!(cuGraphDestroy_v10000(graph));
    }
    Ok(foreign.sync()?)
}
