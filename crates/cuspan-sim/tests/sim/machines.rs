//! The four machines, and their options.

use std::ffi::CStr;
use std::ptr::null_mut;

use cuspan_sim::Machine;

use crate::cuda::{
    CUdevice_attribute as Attribute, Memory, Result, arg, compile, driver, enter, grant,
    pool_properties, sync, words,
};
use crate::harness::{self, Outcome, host, sim};

tests! {
    sixteen_linked_gpus_are_all_peers_and_all_distinct: sim("nvlink:16"),
    a_gpu_without_a_switch_has_at_most_eight_peers: sim("pcie:10"),
    isolated_gpus_copy_but_grant_nothing: sim("isolated:2"),
    a_broken_link_loses_data_only_while_it_is_enabled: sim("broken:2"),
    a_broken_link_loses_pool_memory_too: sim("broken:2"),
    a_driver_may_see_no_gpu: sim("nvlink:0"),
    a_cubin_loads_on_its_own_architecture_and_ptx_on_later_ones: sim("nvlink:3,arch=80+90"),
    an_old_driver_lacks_the_newer_functions_and_attributes: sim("nvlink:1,driver=12.0"),
    features_can_be_switched_off: sim("nvlink:1,pools=off,managed=off"),
    memory_runs_out_for_each_gpu_apart: sim("nvlink:2,memory=8M"),
    a_bad_description_says_what_is_wrong: host(),
    the_shared_library_serves_as_the_driver_and_as_nvrtc: host(),
}

fn attribute(which: Attribute, gpu: i32) -> Result<i32> {
    Ok(get!(cuDeviceGetAttribute_v2000(which, gpu))?)
}

fn can_access(accessor: i32, owner: i32) -> Result<bool> {
    Ok(get!(cuDeviceCanAccessPeer_v4000(accessor, owner)).map(|can: i32| can == 1)?)
}

fn sixteen_linked_gpus_are_all_peers_and_all_distinct() -> Outcome {
    let contexts = (0..16).map(enter).collect::<Result<Vec<_>>>()?;
    assert_eq!(get!(cuDeviceGetCount_v2000()).ok(), Some(16));
    let mut identities = std::collections::BTreeSet::new();
    for (gpu, context) in (0..15).zip(&contexts) {
        assert!(can_access(15, gpu)?);
        call!(cuCtxEnablePeerAccess_v4000(*context, 0))?;
        let uuid: crate::cuda::CUuuid = get!(cuDeviceGetUuid_v11040(gpu))?;
        assert!(identities.insert(uuid.bytes));
    }
    answers!(cuCtxEnablePeerAccess_v4000(contexts[0], 0) => CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    let mut name = [0u8; 64];
    call!(cuDeviceGetName_v2000(name.as_mut_ptr().cast(), 64, 15))?;
    assert!(
        CStr::from_bytes_until_nul(&name)?
            .to_str()?
            .starts_with("Simulated GPU")
    );
    Ok(())
}

fn a_gpu_without_a_switch_has_at_most_eight_peers() -> Outcome {
    let contexts = (0..10).map(enter).collect::<Result<Vec<_>>>()?;
    contexts[..8]
        .iter()
        .try_for_each(|context| call!(cuCtxEnablePeerAccess_v4000(*context, 0)))?;
    assert!(can_access(9, 8)?);
    answers!(cuCtxEnablePeerAccess_v4000(contexts[8], 0) => CUDA_ERROR_TOO_MANY_PEERS);
    call!(cuCtxDisablePeerAccess_v4000(contexts[0]))?;
    answers!(cuCtxEnablePeerAccess_v4000(contexts[8], 0) => CUDA_SUCCESS);
    Ok(())
}

fn isolated_gpus_copy_but_grant_nothing() -> Outcome {
    let (first, source) = (enter(0)?, Memory::from(&[7u32])?);
    let (second, copy) = (enter(1)?, Memory::new(4)?);
    assert!(!can_access(1, 0)?);
    answers!(cuCtxEnablePeerAccess_v4000(first, 0) => CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    call!(cuMemcpyPeerAsync_v4000(
        copy.0,
        second,
        source.0,
        first,
        4,
        null_mut()
    ))?;
    assert_eq!(copy.values::<u32>(1)?, [7]);

    let fresh = get!(cuMemPoolCreate_v11020(&pool_properties(1)))?;
    grant(fresh, 0)?;
    answers!(cuMemAllocFromPoolAsync_v11020(&mut 0, 4, fresh, null_mut()) => CUDA_ERROR_OUT_OF_MEMORY);
    Ok(())
}

fn a_broken_link_loses_data_only_while_it_is_enabled() -> Outcome {
    let (first, theirs) = (enter(0)?, Memory::from(&[7u32])?);
    let (second, ours, module) = (enter(1)?, Memory::new(4)?, words()?);
    let copied = || {
        call!(cuMemcpyPeerAsync_v4000(
            ours.0,
            second,
            theirs.0,
            first,
            4,
            null_mut()
        ))?;
        ours.values::<u32>(1)
    };
    assert_eq!(copied()?, [7]);
    call!(cuCtxEnablePeerAccess_v4000(first, 0))?;
    module.launch("twice", 1, 1, null_mut(), &[arg(&ours.0), arg(&theirs.0)])?;
    assert_eq!(ours.values::<u32>(1)?, [0]);
    module.launch("put", 1, 1, null_mut(), &[arg(&theirs.0), arg(&1), arg(&9)])?;
    assert_eq!(copied()?, [0]);
    call!(cuCtxDisablePeerAccess_v4000(first))?;
    assert_eq!(copied()?, [7]);
    Ok(())
}

fn a_broken_link_loses_pool_memory_too() -> Outcome {
    let (_, theirs) = (
        enter(0)?,
        Memory(get!(cuMemAllocAsync_v11020(4, null_mut()))?),
    );
    crate::cuda::fill(null_mut(), theirs.0, 7, 1)?;
    sync()?;
    grant(get!(cuDeviceGetDefaultMemPool_v11020(0))?, 1)?;
    let (_, ours) = (enter(1)?, Memory::new(4)?);
    call!(cuMemcpyAsync_v4000(ours.0, theirs.0, 4, null_mut()))?;
    assert_eq!(ours.values::<u32>(1)?, [0]);
    Ok(())
}

fn a_driver_may_see_no_gpu() -> Outcome {
    answers!(cuInit_v2000(0) => CUDA_ERROR_NO_DEVICE);
    assert_eq!(get!(cuDriverGetVersion_v2020()).ok(), Some(13000));
    Ok(())
}

fn a_cubin_loads_on_its_own_architecture_and_ptx_on_later_ones() -> Outcome {
    let [old, new] = ["-arch=sm_80", "-arch=sm_90"]
        .map(|arch| compile("__global__ void k() {}", &[], &[arch], &[]));
    let (old, new) = (old?, new?);
    for (gpu, wanted) in [
        (0, [0, 0, 209, 209]),
        (1, [209, 0, 0, 0]),
        (2, [0, 0, 209, 209]),
    ] {
        enter(gpu)?;
        let load = |image: &Vec<u8>| {
            code!(cuModuleLoadData_v2000(
                &mut null_mut(),
                image.as_ptr().cast()
            ))
            .0
        };
        assert_eq!(
            [&old.cubin, &old.ptx, &new.cubin, &new.ptx].map(load),
            wanted
        );
    }
    Ok(())
}

fn an_old_driver_lacks_the_newer_functions_and_attributes() -> Outcome {
    enter(0)?;
    assert_eq!(get!(cuDriverGetVersion_v2020()).ok(), Some(12000));
    assert!(driver().cuFuncGetParamInfo_v12040().is_err() && driver().cuCtxGetId_v12000().is_ok());
    assert!(attribute(Attribute::CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 0).is_err());
    assert_eq!(attribute(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)?, 32);
    assert!(
        compile("", &[], &["-arch=sm_50"], &[]).is_ok()
            && compile("", &[], &["-arch=sm_120"], &[]).is_err()
    );
    Ok(())
}

fn features_can_be_switched_off() -> Outcome {
    enter(0)?;
    assert_eq!(
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0)?,
        0
    );
    assert_eq!(
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0)?,
        0
    );
    answers!(cuMemAllocAsync_v11020(&mut 0, 4, null_mut()) => CUDA_ERROR_NOT_SUPPORTED);
    let managed = Memory(get!(cuMemAllocManaged_v6000(4, 1))?);
    answers!(cuMemPrefetchAsync_v8000(managed.0, 4, 0, null_mut()) => CUDA_ERROR_INVALID_DEVICE);
    Ok(())
}

fn memory_runs_out_for_each_gpu_apart() -> Outcome {
    let (_, _elsewhere) = (enter(1)?, Memory::new(8 << 20)?);
    let (_, most) = (enter(0)?, Memory::new(6 << 20)?);
    let (mut free, mut total) = (0, 0);
    call!(cuMemGetInfo_v3020(&mut free, &mut total))?;
    assert_eq!((free, total), (2 << 20, 8 << 20));
    answers!(cuMemAlloc_v3020(&mut 0, 3 << 20) => CUDA_ERROR_OUT_OF_MEMORY);
    answers!(cuMemAllocAsync_v11020(&mut 0, 3 << 20, null_mut()) => CUDA_ERROR_OUT_OF_MEMORY);
    drop(most);
    Memory::new(8 << 20).map(drop)
}

fn a_bad_description_says_what_is_wrong() -> Outcome {
    let cases = [
        ("", "KIND:N"),
        ("torus:2", "nvlink, pcie"),
        ("pcie:17", "0 to 16"),
        ("pcie:2,memory=lots", "256M"),
        ("pcie:2,driver=11.8", "12.0"),
        ("pcie:2,arch=80+", "joined by +"),
        ("pcie:2,pools", "on or off"),
        ("pcie:2,colour=red", "the options are"),
    ];
    for (spec, cure) in cases {
        let error = spec.parse::<Machine>().err().ok_or(spec)?.to_string();
        assert!(error.contains(cure), "{error}");
    }
    Ok(())
}

fn the_shared_library_serves_as_the_driver_and_as_nvrtc() -> Outcome {
    if harness::role().is_none() {
        let (mut child, library) = (harness::child("user"), harness::simulator_library());
        child
            .env("CUSPAN_LIBCUDA", &library)
            .env("CUSPAN_LIBNVRTC", &library)
            .env("CUSPAN_SIM_MACHINE", "pcie:3");
        assert!(child.status()?.success());
        return Ok(());
    }
    let (_, memory) = (enter(2)?, Memory::from(&[1u32])?);
    let module = words()?;
    module.launch("count", 2, 3, null_mut(), &[arg(&memory.0)])?;
    assert_eq!(memory.values::<u32>(1)?, [7]);
    assert_eq!(
        cuspan_sim::total_calls(),
        0,
        "the copy in this binary was used"
    );
    Ok(())
}
