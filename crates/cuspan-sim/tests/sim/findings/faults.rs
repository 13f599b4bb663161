use std::ptr::null_mut;

use cuspan_sim::FindingKind::{self, KernelFault, NoPeerAccess, OutOfBounds};

use crate::cuda::{CUresult, Memory, Module, arg, enter, fill, found, grant, stream, sync, words};
use crate::harness::{Outcome, sim};

const ILLEGAL_ADDRESS: CUresult = CUresult::CUDA_ERROR_ILLEGAL_ADDRESS;

tests! {
    a_copy_past_the_end_is_out_of_bounds: sim("nvlink:1"),
    a_kernel_one_word_past_the_end_is_out_of_bounds: sim("nvlink:1"),
    a_kernel_past_its_dynamic_shared_memory_is_out_of_bounds: sim("nvlink:1"),
    an_index_past_a_local_array_is_out_of_bounds: sim("nvlink:1"),
    a_memset_in_a_kernel_is_checked: sim("nvlink:1"),
    a_write_to_a_literal_faults: sim("nvlink:1"),
    a_misaligned_access_faults: sim("nvlink:1"),
    a_trap_faults_while_other_threads_wait: sim("nvlink:1"),
    a_failed_assertion_faults: sim("nvlink:1"),
    a_warp_that_can_never_meet_faults: sim("nvlink:1"),
    peer_access_is_one_way: sim("nvlink:2"),
    context_access_does_not_open_a_pool: sim("nvlink:2"),
    access_that_was_enabled_after_the_launch_does_not_count: sim("nvlink:2"),
    access_that_is_disabled_under_a_pending_launch_does_not_count: sim("nvlink:2"),
}

/// The fault is reported once, and its code sticks.
fn commit(kernel: &str, offset: i32, code: CUresult, kind: FindingKind, words: &[&str]) -> Outcome {
    enter(0)?;
    let module = Module::build(include_str!("faults.cu"))?;
    let memory = Memory::zeros(100)?;
    module.try_launch(
        kernel,
        ([2, 1, 1], [8, 1, 1], 16),
        null_mut(),
        &[arg(&memory.0), arg(&offset)],
    )?;
    assert_eq!(
        [
            code!(cuCtxSynchronize_v2000()),
            code!(cuMemAlloc_v3020(&mut 0, 4))
        ],
        [code; 2]
    );
    found(kind, words);
    Ok(())
}

fn a_copy_past_the_end_is_out_of_bounds() -> Outcome {
    enter(0)?;
    let (small, large) = (Memory::new(100)?, Memory::new(200)?);
    answers!(cuMemcpyDtoDAsync_v3020(small.0, large.0, 101, null_mut()) => CUDA_ERROR_INVALID_VALUE);
    found(OutOfBounds, &["bytes 0..101 of the 100-byte allocation"]);
    Ok(())
}

fn a_kernel_one_word_past_the_end_is_out_of_bounds() -> Outcome {
    commit(
        "overrun",
        100,
        ILLEGAL_ADDRESS,
        OutOfBounds,
        &["\"overrun\"", "writes bytes 100..104", "at test.cu(3)"],
    )
}

fn a_kernel_past_its_dynamic_shared_memory_is_out_of_bounds() -> Outcome {
    commit(
        "overrun_shared",
        16,
        ILLEGAL_ADDRESS,
        OutOfBounds,
        &["offset 16 of 16 bytes of dynamic shared"],
    )
}

fn an_index_past_a_local_array_is_out_of_bounds() -> Outcome {
    commit(
        "overrun_array",
        4,
        ILLEGAL_ADDRESS,
        OutOfBounds,
        &["test.cu(14)"],
    )
}

fn a_memset_in_a_kernel_is_checked() -> Outcome {
    commit(
        "overrun_memset",
        101,
        ILLEGAL_ADDRESS,
        OutOfBounds,
        &["writes bytes 0..101", "at test.cu(17)"],
    )
}

fn a_write_to_a_literal_faults() -> Outcome {
    commit(
        "overwrite_literal",
        1,
        ILLEGAL_ADDRESS,
        OutOfBounds,
        &["writes 1 bytes", "in no allocation"],
    )
}

fn a_misaligned_access_faults() -> Outcome {
    commit(
        "overrun",
        2,
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
        KernelFault,
        &["misaligned", "test.cu(3)"],
    )
}

fn a_trap_faults_while_other_threads_wait() -> Outcome {
    commit(
        "trap",
        5,
        CUresult::CUDA_ERROR_LAUNCH_FAILED,
        KernelFault,
        &["traps", "thread [5, 0, 0]"],
    )
}

fn a_failed_assertion_faults() -> Outcome {
    commit(
        "check",
        1,
        CUresult::CUDA_ERROR_ASSERT,
        KernelFault,
        &["assert(offset < 0)"],
    )
}

fn a_warp_that_can_never_meet_faults() -> Outcome {
    commit(
        "diverge",
        4,
        CUresult::CUDA_ERROR_LAUNCH_FAILED,
        KernelFault,
        &["never come"],
    )
}

fn count(at: u64) -> Outcome {
    words()?.launch("count", 1, 1, null_mut(), &[arg(&at)])
}

fn assert_denied(words: &[&str]) -> Outcome {
    answers!(cuCtxSynchronize_v2000() => CUDA_ERROR_ILLEGAL_ADDRESS);
    found(NoPeerAccess, words);
    Ok(())
}

fn peer_access_is_one_way() -> Outcome {
    let (owner, theirs) = (enter(1)?, Memory::from(&[4u32])?);
    let (_, ours) = (enter(0)?, Memory::new(4)?);
    call!(cuCtxEnablePeerAccess_v4000(owner, 0))?;
    count(theirs.0)?;
    assert_eq!(theirs.values::<u32>(1)?, [5]);
    enter(1)?;
    count(ours.0)?;
    assert_denied(&["kernel \"count\"", "of GPU 1", "on GPU 0"])
}

fn context_access_does_not_open_a_pool() -> Outcome {
    let (owner, stream) = (enter(1)?, stream()?);
    let pool = get!(cuMemPoolCreate_v11020(&crate::cuda::pool_properties(1)))?;
    let open = Memory(get!(cuMemAllocFromPoolAsync_v11020(4, pool, stream))?);
    let closed = Memory(get!(cuMemAllocAsync_v11020(4, stream))?);
    fill(stream, open.0, 0, 1)?;
    sync()?;
    enter(0)?;
    call!(cuCtxEnablePeerAccess_v4000(owner, 0))?;
    grant(pool, 0)?;
    count(open.0)?;
    sync()?;
    answers!(cuMemcpyAsync_v4000(open.0, closed.0, 4, null_mut()) => CUDA_ERROR_INVALID_VALUE);
    found(NoPeerAccess, &["cuMemcpyAsync"]);
    count(closed.0)?;
    assert_denied(&["pool allocation"])
}

fn access_that_was_enabled_after_the_launch_does_not_count() -> Outcome {
    let (owner, memory, _) = (enter(1)?, Memory::new(4)?, enter(0)?);
    count(memory.0)?;
    call!(cuCtxEnablePeerAccess_v4000(owner, 0))?;
    assert_denied(&[])
}

fn access_that_is_disabled_under_a_pending_launch_does_not_count() -> Outcome {
    let (owner, memory, _) = (enter(1)?, Memory::new(4)?, enter(0)?);
    call!(cuCtxEnablePeerAccess_v4000(owner, 0))?;
    count(memory.0)?;
    call!(cuCtxDisablePeerAccess_v4000(owner))?;
    assert_denied(&[])
}
