//! When work runs.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{Sender, channel};

use crate::cuda::{
    Blocker, CUresult, CUstream, Flag, Memory, Result, arg, enter, fill, pinned, read, record,
    stream, sync, words,
};
use crate::harness::{self, Outcome, anywhere, sim};

tests! {
    work_waits_until_something_needs_it: sim("nvlink:1"),
    the_seed_decides_the_order_among_streams: sim("nvlink:1"),
    a_query_is_not_ready_at_first_and_succeeds_in_the_end: sim("nvlink:1"),
    a_flag_holds_a_stream_until_the_host_stores_to_it: anywhere(),
    a_written_value_arrives_without_a_further_call: anywhere(),
    blocked_host_functions_hold_up_their_own_streams_only: sim("nvlink:1"),
    a_host_function_behind_a_flag_starts_without_a_further_call: anywhere(),
    a_callback_cannot_call_the_driver: sim("nvlink:1"),
    after_a_fault_callbacks_get_the_error_and_host_functions_never_run: sim("nvlink:1"),
    a_small_pageable_upload_is_read_at_once_and_pinned_memory_late: sim("nvlink:1"),
    elapsed_time_is_positive: anywhere(),
}

fn work_waits_until_something_needs_it() -> Outcome {
    enter(0)?;
    let (needed, idle, host) = (stream()?, stream()?, pinned(2)?);
    fill(needed, host[0].as_ptr() as u64, 1, 1)?;
    fill(idle, host[1].as_ptr() as u64, 1, 1)?;
    assert_ne!(host[0].load(Acquire), 1);
    call!(cuStreamSynchronize_v2000(needed))?;
    assert_eq!(host[0].load(Acquire), 1);
    assert_ne!(host[1].load(Acquire), 1);
    Ok(())
}

fn the_seed_decides_the_order_among_streams() -> Outcome {
    if harness::role().is_some() {
        enter(0)?;
        let memory = Memory::new(4)?;
        (0..4).try_for_each(|value| fill(stream()?, memory.0, value, 1))?;
        println!("last: {:?}", memory.values::<u32>(1)?);
        return Ok(());
    }
    let last_writer = |seed: u32| -> Result<String> {
        let mut child = harness::child("racer");
        let output = child
            .env("CUSPAN_SIM_SEED", seed.to_string())
            .env_remove("CUSPAN_SIM_REPORT")
            .output()?;
        assert!(String::from_utf8(output.stderr)?.contains("cuspan-sim: race"));
        Ok(String::from_utf8(output.stdout)?)
    };
    assert_eq!(last_writer(3)?, last_writer(3)?);
    assert_eq!(
        (0..24)
            .map(last_writer)
            .collect::<Result<BTreeSet<_>>>()?
            .len(),
        4
    );
    Ok(())
}

fn a_query_is_not_ready_at_first_and_succeeds_in_the_end() -> Outcome {
    enter(0)?;
    let (stream, word) = (stream()?, &pinned(1)?[0]);
    fill(stream, word.as_ptr() as u64, 9, 1)?;
    answers!(cuStreamQuery_v2000(stream) => CUDA_ERROR_NOT_READY);
    assert!((0..10).any(|_| code!(cuStreamQuery_v2000(stream)) == CUresult::CUDA_SUCCESS));
    assert_eq!(word.load(Acquire), 9);
    Ok(())
}

fn a_flag_holds_a_stream_until_the_host_stores_to_it() -> Outcome {
    enter(0)?;
    let (stream, memory) = (stream()?, Memory::new(4)?);
    fill(stream, memory.0, 1, 1)?;
    let flag = Flag::hold(stream)?;
    fill(stream, memory.0, 2, 1)?;
    let held =
        (0..10).all(|_| code!(cuStreamQuery_v2000(stream)) == CUresult::CUDA_ERROR_NOT_READY);
    let opener = std::thread::spawn(move || flag.open());
    assert_eq!(read::<u32>(stream, memory.0, 1)?, [2]);
    assert!(opener.join().is_ok() && held);
    Ok(())
}

fn a_written_value_arrives_without_a_further_call() -> Outcome {
    enter(0)?;
    let (stream, host) = (stream()?, pinned(2)?);
    host[1].store(0, Release);
    fill(stream, host[0].as_ptr() as u64, 6, 1)?;
    call!(cuStreamWriteValue32_v11070(
        stream,
        host[1].as_ptr() as u64,
        1,
        0
    ))?;
    while host[1].load(Acquire) != 1 {
        std::thread::yield_now();
    }
    assert_eq!(host[0].load(Acquire), 6);
    Ok(())
}

fn blocked_host_functions_hold_up_their_own_streams_only() -> Outcome {
    enter(0)?;
    let (streams, memory) = ([stream()?, stream()?, stream()?], Memory::new(8)?);
    let blockers = [Blocker::hold(streams[0])?, Blocker::hold(streams[1])?];
    blockers.iter().try_for_each(Blocker::wait_for_start)?;
    fill(streams[0], memory.0, 1, 1)?;
    let (held, at) = (streams[0] as usize, memory.0);
    let reader = std::thread::spawn(move || read::<u32>(held as _, at, 1));
    fill(streams[2], memory.0 + 4, 2, 1)?;
    assert_eq!(read::<u32>(streams[2], memory.0 + 4, 1)?, [2]);
    assert!(!reader.is_finished());
    drop(blockers);
    assert_eq!(reader.join().expect("it does not panic")?, [1]);
    Ok(())
}

fn a_host_function_behind_a_flag_starts_without_a_further_call() -> Outcome {
    enter(0)?;
    let (stream, word) = (stream()?, &pinned(1)?[0]);
    let flag = Flag::hold(stream)?;
    call!(cuStreamWriteValue32_v11070(
        stream,
        word.as_ptr() as u64,
        4,
        0
    ))?;
    let blocker = Blocker::hold(stream)?;
    flag.open();
    blocker.wait_for_start()?;
    assert_eq!(word.load(Acquire), 4);
    Ok(())
}

/// Queues a callback, and gives the status that it was told and the code of a driver call from inside it.
fn callback_codes(stream: CUstream, release: impl FnOnce()) -> Result<[CUresult; 2]> {
    unsafe extern "C" fn tell(_: CUstream, status: CUresult, sender: *mut c_void) {
        // SAFETY: `callback_codes` made this box, and the callback runs once.
        let sender = unsafe { Box::from_raw(sender.cast::<Sender<[CUresult; 2]>>()) };
        let _ = sender.send([status, code!(cuDeviceGetCount_v2000(&mut 0))]);
    }
    let (sender, receiver) = channel::<[CUresult; 2]>();
    call!(cuStreamAddCallback_v5000(
        stream,
        Some(tell),
        Box::into_raw(Box::new(sender)).cast(),
        0
    ))?;
    release();
    Ok(receiver.recv()?)
}

fn a_callback_cannot_call_the_driver() -> Outcome {
    enter(0)?;
    assert_eq!(
        callback_codes(stream()?, || ())?,
        [CUresult::CUDA_SUCCESS, CUresult::CUDA_ERROR_NOT_PERMITTED]
    );
    Ok(())
}

fn after_a_fault_callbacks_get_the_error_and_host_functions_never_run() -> Outcome {
    enter(0)?;
    let (stream, module) = (stream()?, words()?);
    let flag = Flag::hold(stream)?;
    module.launch("count", 1, 1, stream, &[arg(&0u64)])?;
    // If this ran, it would block the callback for ever.
    let _blocker = Blocker::hold(stream)?;
    assert_eq!(
        callback_codes(stream, || flag.open())?[0],
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
    );
    crate::cuda::found(
        cuspan_sim::FindingKind::OutOfBounds,
        &["0x0, in no allocation"],
    );
    Ok(())
}

fn a_small_pageable_upload_is_read_at_once_and_pinned_memory_late() -> Outcome {
    enter(0)?;
    let (stream, memory, locked) = (stream()?, Memory::new(128 << 10)?, &pinned(1)?[0]);
    let flag = Flag::hold(stream)?;
    let mut pageable = vec![1u8; 64 << 10];
    locked.store(1, Release);
    call!(cuMemcpyHtoDAsync_v3020(
        memory.0 + 4,
        pageable.as_ptr().cast(),
        pageable.len(),
        stream
    ))?;
    call!(cuMemcpyHtoDAsync_v3020(
        memory.0,
        locked.as_ptr().cast(),
        4,
        stream
    ))?;
    pageable.fill(2);
    locked.store(2, Release);
    flag.open();
    assert_eq!(read::<u32>(stream, memory.0, 2)?, [2, 0x0101_0101]);
    Ok(())
}

fn elapsed_time_is_positive() -> Outcome {
    enter(0)?;
    let (stream, memory) = (stream()?, Memory::new(1 << 20)?);
    let start = record(stream)?;
    fill(stream, memory.0, 0, 1 << 18)?;
    let end = record(stream)?;
    sync()?;
    let milliseconds: f32 = get!(cuEventElapsedTime_v2000(start, end))?;
    assert!(milliseconds > 0.0);
    Ok(())
}
