use std::ptr::null_mut;

use cuspan_sim::FindingKind::{BadHandle, FreeRace, Unsupported, UseAfterFree};

use crate::cuda::{
    CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, Memory, arg, begin_capture,
    end_capture, enter, fill, found, named, order, stream, sync, words,
};
use crate::harness::{Outcome, sim};

tests! {
    a_copy_from_freed_memory_is_a_use_after_free: sim("nvlink:1"),
    a_kernel_on_freed_memory_is_a_use_after_free: sim("nvlink:1"),
    a_second_free_is_reported: sim("nvlink:1"),
    a_free_that_races_a_use_is_found_whichever_runs_first: sim("nvlink:1"),
    queued_work_keeps_its_own_tenant_of_a_recycled_block: sim("nvlink:1"),
    a_plain_free_waits_for_its_own_context_only: sim("nvlink:2"),
    a_module_is_unloaded_after_its_launches_but_not_those_of_a_graph: sim("nvlink:1"),
    a_destroyed_handle_is_reported: sim("nvlink:1"),
    a_call_that_is_not_modelled_is_refused_by_name: sim("nvlink:1"),
}

fn a_copy_from_freed_memory_is_a_use_after_free() -> Outcome {
    enter(0)?;
    let (stale, target) = (Memory::new(64)?.0, Memory::new(64)?);
    answers!(cuMemcpyAsync_v4000(target.0, stale + 8, 8, null_mut()) => CUDA_ERROR_INVALID_VALUE);
    found(
        UseAfterFree,
        &["cuMemcpyAsync", "bytes 8..16", "after cuMemFree"],
    );
    Ok(())
}

fn a_kernel_on_freed_memory_is_a_use_after_free() -> Outcome {
    enter(0)?;
    let stream = stream()?;
    let stale: u64 = get!(cuMemAllocAsync_v11020(64, stream))?;
    call!(cuMemFreeAsync_v11020(stale, stream))?;
    words()?.launch("count", 1, 1, stream, &[arg(&stale)])?;
    sync()?;
    found(UseAfterFree, &["kernel \"count\"", "after cuMemFreeAsync"]);
    Ok(())
}

fn a_second_free_is_reported() -> Outcome {
    enter(0)?;
    let stale = Memory::new(64)?.0;
    answers!(cuMemFree_v3020(stale) => CUDA_ERROR_INVALID_VALUE);
    found(UseAfterFree, &["again"]);
    Ok(())
}

fn a_free_that_races_a_use_is_found_whichever_runs_first() -> Outcome {
    enter(0)?;
    let (owner, user) = (stream()?, stream()?);
    for first in [owner, user] {
        let memory = get!(cuMemAllocAsync_v11020(64, owner))?;
        order(owner, user)?;
        fill(user, memory + 4, 1, 2)?;
        call!(cuMemFreeAsync_v11020(memory, owner))?;
        call!(cuStreamSynchronize_v2000(first))?;
        sync()?;
        found(
            FreeRace,
            &[
                "cuMemsetD32Async",
                "cuMemFreeAsync",
                &named(owner),
                &named(user),
                "bytes 4..12",
            ],
        );
    }
    Ok(())
}

fn queued_work_keeps_its_own_tenant_of_a_recycled_block() -> Outcome {
    enter(0)?;
    let (stream, module, mut addresses) = (stream()?, words()?, Vec::new());
    for threads in [100u32, 65, 80] {
        let memory: u64 = get!(cuMemAllocAsync_v11020(4 * threads as usize, stream))?;
        module.launch("put", 1, threads, stream, &[arg(&memory), arg(&1), arg(&1)])?;
        call!(cuMemFreeAsync_v11020(memory, stream))?;
        addresses.push(memory);
    }
    sync()?;
    assert_eq!(addresses, [addresses[0]; 3]);
    assert_eq!(cuspan_sim::take_findings(), []);
    Ok(())
}

fn a_plain_free_waits_for_its_own_context_only() -> Outcome {
    let (first, own, source) = (enter(0)?, stream()?, Memory::new(64)?);
    let (second, other, copy) = (enter(1)?, stream()?, Memory::new(64)?);
    fill(own, source.0 + 32, 1, 8)?;
    call!(cuMemcpyPeerAsync_v4000(
        copy.0, second, source.0, first, 32, other
    ))?;
    drop(source);
    sync()?;
    found(
        FreeRace,
        &["cuMemcpyPeerAsync", "before cuMemFree on the host"],
    );
    Ok(())
}

fn a_module_is_unloaded_after_its_launches_but_not_those_of_a_graph() -> Outcome {
    enter(0)?;
    let (memory, module, stream) = (Memory::from(&[0u32])?, words()?, stream()?);
    begin_capture(stream)?;
    module.launch("count", 1, 1, stream, &[arg(&memory.0)])?;
    let graph = end_capture(stream)?;
    let executable = get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?;
    module.launch("count", 1, 1, stream, &[arg(&memory.0)])?;
    call!(cuModuleUnload_v2000(module.handle))?;
    assert_eq!(
        (memory.values::<u32>(1)?, cuspan_sim::take_findings()),
        (vec![1], vec![])
    );
    call!(cuGraphLaunch_v10000(executable, stream))?;
    sync()?;
    found(UseAfterFree, &["kernel \"count\"", "after cuModuleUnload"]);
    Ok(call!(cuGraphExecDestroy_v10000(executable)).and(call!(cuGraphDestroy_v10000(graph)))?)
}

fn a_destroyed_handle_is_reported() -> Outcome {
    enter(0)?;
    let stream = stream()?;
    call!(cuStreamDestroy_v4000(stream))?;
    answers!(cuStreamSynchronize_v2000(stream) => CUDA_ERROR_INVALID_HANDLE);
    found(BadHandle, &[&named(stream)]);
    Ok(())
}

fn a_call_that_is_not_modelled_is_refused_by_name() -> Outcome {
    enter(0)?;
    answers!(cuMulticastUnbind_v12010(0, 0, 0, 0) => CUDA_ERROR_NOT_SUPPORTED);
    found(Unsupported, &["cuMulticastUnbind"]);
    answers!(cuCtxDestroy_v2000(null_mut()) => CUDA_ERROR_NOT_SUPPORTED);
    found(Unsupported, &["cuCtxDestroy_v2000"]);

    let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    let mut attribute = CUlaunchAttribute {
        id,
        ..Default::default()
    };
    let config = CUlaunchConfig {
        attrs: &mut attribute,
        numAttrs: 1,
        ..Default::default()
    };
    let function = words()?.function("count")?;
    answers!(cuLaunchKernelEx_v11060(&config, function, null_mut(), null_mut()) => CUDA_ERROR_NOT_SUPPORTED);
    found(Unsupported, &["COOPERATIVE"]);
    Ok(())
}
