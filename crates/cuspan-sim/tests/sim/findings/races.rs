use std::ptr::null_mut;

use cuspan_sim::FindingKind::Race;

use crate::cuda::{
    Blocker, CUresult, CUstream, Memory, Result, arg, enter, fill, found, named, order, pinned,
    read, record, stream, sync, words,
};
use crate::harness::{Outcome, sim};

tests! {
    unordered_writes_name_both_operations_their_streams_and_the_overlap: sim("nvlink:1"),
    a_race_is_found_whichever_side_runs_first: sim("nvlink:1"),
    a_sync_after_both_calls_does_not_excuse_a_race: sim("nvlink:1"),
    a_race_between_gpus_is_found: sim("nvlink:2"),
    a_race_on_pinned_memory_is_found: sim("nvlink:1"),
    readers_and_disjoint_writers_do_not_race: sim("nvlink:1"),
    kernels_race_by_the_bytes_that_they_touch: sim("nvlink:1"),
    atomics_race_with_plain_accesses_only: sim("nvlink:1"),
    every_kind_of_wait_orders_work: sim("nvlink:1"),
    an_event_covers_only_what_was_queued_before_it: sim("nvlink:1"),
    the_legacy_stream_is_ordered_with_blocking_streams_only: sim("nvlink:1"),
    a_pageable_upload_that_has_returned_orders_nothing: sim("nvlink:1"),
    pool_memory_must_not_be_used_before_its_allocation: sim("nvlink:1"),
}

fn two_streams() -> Result<(CUstream, CUstream, Memory)> {
    enter(0)?;
    Ok((stream()?, stream()?, Memory::zeros(1 << 20)?))
}

fn unordered_writes_name_both_operations_their_streams_and_the_overlap() -> Outcome {
    let (a, b, memory) = two_streams()?;
    fill(a, memory.0, 1, 16)?;
    call!(cuMemsetD8Async_v3020(memory.0 + 40, 2, 100, b))?;
    sync()?;
    found(
        Race,
        &[
            "cuMemsetD32Async",
            "cuMemsetD8Async",
            &named(a),
            &named(b),
            "bytes 40..64",
        ],
    );
    Ok(())
}

fn a_race_is_found_whichever_side_runs_first() -> Outcome {
    let (writer, reader, memory) = two_streams()?;
    for first in [writer, reader] {
        fill(writer, memory.0, 1, 4)?;
        call!(cuMemcpyDtoDAsync_v3020(memory.0 + 64, memory.0, 16, reader))?;
        call!(cuStreamSynchronize_v2000(first))?;
        sync()?;
        found(Race, &["reads", "writes", "bytes 0..16"]);
    }
    Ok(())
}

fn a_sync_after_both_calls_does_not_excuse_a_race() -> Outcome {
    let (a, b, memory) = two_streams()?;
    fill(a, memory.0, 1, 1)?;
    fill(b, memory.0, 2, 1)?;
    for _ in 0..20_000 {
        fill(a, memory.0 + 4, 1, 1)?;
        call!(cuStreamSynchronize_v2000(a))?;
    }
    sync()?;
    found(Race, &["bytes 0..4"]);
    Ok(())
}

fn a_race_between_gpus_is_found() -> Outcome {
    let first = enter(0)?;
    let producer = stream()?;
    let source = Memory::zeros(64)?;
    let second = enter(1)?;
    let consumer = stream()?;
    let copy = Memory::new(64)?;
    fill(producer, source.0, 7, 16)?;
    call!(cuMemcpyPeerAsync_v4000(
        copy.0, second, source.0, first, 64, consumer
    ))?;
    assert_ne!(read::<u32>(consumer, copy.0, 16)?, [7; 16]);
    call!(cuStreamSynchronize_v2000(producer))?;
    found(Race, &["cuMemcpyPeerAsync", "of GPU 0", "of GPU 1"]);
    Ok(())
}

fn a_race_on_pinned_memory_is_found() -> Outcome {
    let (down, up, memory) = two_streams()?;
    let slot = pinned(4)?.as_ptr() as u64;
    call!(cuMemcpyAsync_v4000(slot, memory.0, 16, down))?;
    call!(cuMemcpyAsync_v4000(memory.0 + 16, slot, 16, up))?;
    sync()?;
    found(Race, &["pinned allocation"]);
    Ok(())
}

fn readers_and_disjoint_writers_do_not_race() -> Outcome {
    let (a, b, memory) = two_streams()?;
    call!(cuMemcpyDtoDAsync_v3020(memory.0 + 64, memory.0, 64, a))?;
    call!(cuMemcpyDtoDAsync_v3020(memory.0 + 128, memory.0, 64, b))?;
    call!(cuMemsetD2D8Async_v3020(memory.0 + 1024, 8, 1, 4, 100, a))?;
    call!(cuMemsetD2D8Async_v3020(memory.0 + 1028, 8, 2, 4, 100, b))?;
    sync()?;
    assert_eq!(cuspan_sim::take_findings(), []);
    Ok(())
}

fn kernels_race_by_the_bytes_that_they_touch() -> Outcome {
    let (a, b, memory) = two_streams()?;
    let module = words()?;
    let put = |stream, at: u64, stride: u32| {
        module.launch("put", 1, 3, stream, &[arg(&at), arg(&stride), arg(&1)])
    };
    put(a, memory.0, 2)?;
    put(b, memory.0 + 4, 2)?;
    sync()?;
    assert_eq!(cuspan_sim::take_findings(), []);
    put(a, memory.0, 2)?;
    put(b, memory.0 + 4, 3)?;
    sync()?;
    found(Race, &["kernel \"put\"", "bytes 16..20"]);
    Ok(())
}

fn atomics_race_with_plain_accesses_only() -> Outcome {
    let (a, b, memory) = two_streams()?;
    let module = words()?;
    for stream in [a, b] {
        module.launch("count", 1, 8, stream, &[arg(&memory.0)])?;
    }
    read::<u32>(a, memory.0, 1)?;
    sync()?;
    found(Race, &["atomically updates", "cuMemcpyDtoHAsync"]);
    Ok(())
}

fn every_kind_of_wait_orders_work() -> Outcome {
    let (a, b, memory) = two_streams()?;
    let poll = |query: &dyn Fn() -> CUresult| {
        while query() == CUresult::CUDA_ERROR_NOT_READY {}
        Ok(())
    };
    let waits: [&dyn Fn() -> Result; 10] = [
        &|| order(a, b),
        &|| stream().and_then(|between| order(a, between).and(order(between, b))),
        &|| Ok(call!(cuStreamSynchronize_v2000(a))?),
        &|| Ok(call!(cuEventSynchronize_v2000(record(a)?))?),
        &sync,
        &|| poll(&|| code!(cuStreamQuery_v2000(a))),
        &|| record(a).and_then(|event| poll(&|| code!(cuEventQuery_v2000(event)))),
        &|| Blocker::hold(a)?.wait_for_start(),
        &|| {
            let stream = a as usize;
            let waiter = std::thread::spawn(move || call!(cuStreamSynchronize_v2000(stream as _)));
            Ok(waiter.join().expect("it does not panic")?)
        },
        &|| {
            call!(cuStreamWriteValue32_v11070(a, memory.0 + 64, 5, 0))?;
            Ok(call!(cuStreamWaitValue32_v11070(b, memory.0 + 64, 5, 1))?)
        },
    ];
    for (round, wait) in (0..).zip(waits) {
        fill(a, memory.0, round, 4)?;
        wait()?;
        assert_eq!(read::<u32>(b, memory.0, 4)?, [round; 4]);
        sync()?;
        assert_eq!(cuspan_sim::take_findings(), [], "wait {round}");
    }
    Ok(())
}

fn an_event_covers_only_what_was_queued_before_it() -> Outcome {
    let (a, b, memory) = two_streams()?;
    fill(a, memory.0, 1, 1)?;
    order(a, b)?;
    fill(a, memory.0 + 4, 1, 1)?;
    fill(b, memory.0, 2, 2)?;
    sync()?;
    found(Race, &["bytes 4..8"]);
    Ok(())
}

fn the_legacy_stream_is_ordered_with_blocking_streams_only() -> Outcome {
    let (non_blocking, _, memory) = two_streams()?;
    let (first, second) = (
        get!(cuStreamCreate_v2000(0))?,
        get!(cuStreamCreate_v2000(0))?,
    );
    fill(first, memory.0, 1, 1)?;
    call!(cuStreamDestroy_v4000(first))?;
    fill(null_mut(), memory.0, 2, 1)?;
    assert_eq!(read::<u32>(second, memory.0, 1)?, [2]);
    assert_eq!(cuspan_sim::take_findings(), []);
    fill(null_mut(), memory.0, 3, 1)?;
    fill(non_blocking, memory.0, 4, 1)?;
    sync()?;
    found(Race, &["the legacy stream"]);
    Ok(())
}

fn a_pageable_upload_that_has_returned_orders_nothing() -> Outcome {
    let (a, b, memory) = two_streams()?;
    call!(cuMemcpyHtoDAsync_v3020(
        memory.0,
        vec![1u8; 1 << 20].as_ptr().cast(),
        1 << 20,
        a
    ))?;
    read::<u32>(b, memory.0, 1)?;
    found(Race, &["cuMemcpyHtoDAsync"]);
    Ok(())
}

fn pool_memory_must_not_be_used_before_its_allocation() -> Outcome {
    let (a, b, _) = two_streams()?;
    let memory = Memory(get!(cuMemAllocAsync_v11020(64, a))?);
    fill(b, memory.0, 1, 1)?;
    sync()?;
    found(Race, &["is not ordered after cuMemAllocAsync"]);
    Ok(())
}
