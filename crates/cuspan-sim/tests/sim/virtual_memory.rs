//! Reserving, mapping and unmapping.

use std::ptr::null_mut;

use cuspan_sim::FindingKind::{FreeRace, NoPeerAccess, OutOfBounds, Uninitialised, UseAfterFree};

use crate::cuda::*;
use crate::harness::{Outcome, anywhere, sim};

tests! {
    mappings_are_made_and_unmade_whole_and_keep_their_bytes_at_any_address: anywhere(),
    memory_is_usable_only_where_it_is_mapped_and_access_is_set: sim("nvlink:2"),
    an_unmap_that_does_not_follow_the_work_is_found_whichever_runs_first: sim("nvlink:1"),
}

const GRAIN: usize = 2 << 20;

fn properties() -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location: on_device(0),
        ..Default::default()
    }
}

fn access(gpu: i32) -> CUmemAccessDesc {
    CUmemAccessDesc {
        location: on_device(gpu),
        flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    }
}

/// Maps a grain for GPU 0, which is freed once it is unmapped.
fn map(address: u64) -> Result {
    let handle = get!(cuMemCreate_v10020(GRAIN, &properties(), 0))?;
    call!(cuMemMap_v10020(address, GRAIN, 0, handle, 0))?;
    call!(cuMemSetAccess_v10020(address, GRAIN, &access(0), 1))?;
    Ok(call!(cuMemRelease_v10020(handle))?)
}

fn free(address: u64) -> Result {
    call!(cuMemUnmap_v10020(address, GRAIN))?;
    Ok(call!(cuMemAddressFree_v10020(address, 4 * GRAIN))?)
}

fn mappings_are_made_and_unmade_whole_and_keep_their_bytes_at_any_address() -> Outcome {
    enter(0)?;
    answers!(cuMemAddressReserve_v10020(&mut 0, 100, 0, 0, 0) => CUDA_ERROR_INVALID_VALUE);
    answers!(cuMemAddressReserve_v10020(&mut 0, 1 << 50, 0, 0, 0) => CUDA_ERROR_OUT_OF_MEMORY);
    answers!(cuMemCreate_v10020(&mut 0, 100, &properties(), 0) => CUDA_ERROR_INVALID_VALUE);
    answers!(cuMemCreate_v10020(&mut 0, 1 << 40, &properties(), 0) => CUDA_ERROR_OUT_OF_MEMORY);
    let (start, handle) = (
        get!(cuMemAddressReserve_v10020(4 * GRAIN, 0, 0, 0))?,
        get!(cuMemCreate_v10020(2 * GRAIN, &properties(), 0))?,
    );
    answers!(cuMemMap_v10020(start, GRAIN, 0, handle, 0) => CUDA_ERROR_NOT_SUPPORTED);
    for (at, is_first) in [(start, true), (start + 2 * GRAIN as u64, false)] {
        call!(cuMemMap_v10020(at, 2 * GRAIN, 0, handle, 0))?;
        answers!(cuMemMap_v10020(at, 2 * GRAIN, 0, handle, 0) => CUDA_ERROR_INVALID_VALUE);
        answers!(cuMemSetAccess_v10020(at, GRAIN, &access(0), 1) => CUDA_ERROR_INVALID_VALUE);
        call!(cuMemSetAccess_v10020(at, 2 * GRAIN, &access(0), 1))?;
        if is_first {
            fill(null_mut(), at, 7, 2)?;
        }
        assert_eq!(read::<u32>(null_mut(), at, 2)?, [7, 7]);
        answers!(cuMemUnmap_v10020(at, GRAIN) => CUDA_ERROR_INVALID_VALUE);
        answers!(cuMemAddressFree_v10020(start, 4 * GRAIN) => CUDA_ERROR_INVALID_VALUE);
        call!(cuMemUnmap_v10020(at, 2 * GRAIN))?;
    }
    call!(cuMemRelease_v10020(handle))?;
    answers!(cuMemAddressFree_v10020(start, GRAIN) => CUDA_ERROR_INVALID_VALUE);
    Ok(call!(cuMemAddressFree_v10020(start, 4 * GRAIN))?)
}

fn memory_is_usable_only_where_it_is_mapped_and_access_is_set() -> Outcome {
    enter(0)?;
    let start = get!(cuMemAddressReserve_v10020(4 * GRAIN, 0, 0, 0))?;
    map(start)?;
    assert_eq!(read::<u8>(null_mut(), start, 1)?, [0xDB]);
    found(Uninitialised, &["downloads"]);
    assert!(fill(null_mut(), start + GRAIN as u64 - 4, 1, 2).is_err());
    found(OutOfBounds, &["reservation", "not all mapped"]);
    enter(1)?;
    assert!(fill(null_mut(), start, 1, 1).is_err());
    found(NoPeerAccess, &["reservation"]);
    call!(cuMemSetAccess_v10020(start, GRAIN, &access(1), 1))?;
    fill(null_mut(), start, 1, 1)?;
    sync()?;
    words()?.launch("count", 1, 1, null_mut(), &[arg(&(start + GRAIN as u64))])?;
    assert!(sync().is_err());
    found(OutOfBounds, &["kernel \"count\"", "not all mapped"]);
    Ok(())
}

fn an_unmap_that_does_not_follow_the_work_is_found_whichever_runs_first() -> Outcome {
    enter(0)?;
    let (start, stream) = (
        get!(cuMemAddressReserve_v10020(4 * GRAIN, 0, 0, 0))?,
        stream()?,
    );
    map(start)?;
    fill(stream, start, 1, 1)?;
    call!(cuMemUnmap_v10020(start, GRAIN))?;
    map(start)?;
    sync()?;
    found(UseAfterFree, &["cuMemsetD32Async", "gone by then"]);
    // A full queue runs the fill without telling the host.
    fill(stream, start, 1, 1)?;
    (0..20_000).try_for_each(|_| {
        record(stream).and_then(|event| Ok(call!(cuEventDestroy_v4000(event))?))
    })?;
    free(start)?;
    found(FreeRace, &["cuMemsetD32Async", "before cuMemUnmap"]);
    Ok(())
}
