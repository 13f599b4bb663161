//! Counting calls, failing them, and finding functions.

use std::ffi::CStr;
use std::panic::catch_unwind;
use std::ptr::{null, null_mut};

use crate::cuda::{CUresult, Memory, begin_capture, end_capture, enter, record, stream};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    calls_are_counted_by_name_and_in_total: sim("nvlink:1"),
    the_chosen_call_fails_once_and_without_effect: sim("nvlink:1"),
    the_machine_can_choose_the_call_that_fails: sim("nvlink:1,fail=2"),
    only_the_same_machine_can_be_chosen_again: sim("pcie:3"),
    a_failed_release_still_releases: sim("nvlink:1"),
    lookups_answer_as_the_real_driver_does: anywhere().faults(),
    each_thread_has_its_own_stack_of_contexts: anywhere(),
}

fn calls_are_counted_by_name_and_in_total() -> Outcome {
    enter(0)?;
    let (stream, before) = (stream()?, cuspan_sim::total_calls());
    record(stream)?;
    record(stream)?;
    call!(cuGetErrorName_v6000(CUresult::CUDA_SUCCESS, &mut null()))?;
    assert_eq!(
        ["cuEventRecord", "cuLaunchKernel"].map(cuspan_sim::call_count),
        [2, 0]
    );
    for misspelt in ["cuEvent", "cuEventRecord_v2000"] {
        assert!(
            catch_unwind(|| cuspan_sim::call_count(misspelt)).is_err(),
            "{misspelt}"
        );
    }
    assert_eq!(cuspan_sim::total_calls() - before, 4);
    Ok(())
}

fn the_chosen_call_fails_once_and_without_effect() -> Outcome {
    enter(0)?;
    let before = cuspan_sim::live_handles();
    cuspan_sim::fail_call(2);
    answers!(cuCtxSynchronize_v2000() => CUDA_SUCCESS);
    answers!(cuGetErrorString_v6000(CUresult::CUDA_SUCCESS, &mut null()) => CUDA_SUCCESS);
    answers!(cuMemAlloc_v3020(&mut 0, 4) => CUDA_ERROR_OUT_OF_MEMORY);
    cuspan_sim::fail_call(1);
    answers!(cuStreamCreate_v2000(&mut null_mut(), 0) => CUDA_ERROR_UNKNOWN);
    assert_eq!(cuspan_sim::live_handles(), before);
    cuspan_sim::fail_call(1);
    cuspan_sim::fail_call(0);
    Memory::new(4).map(drop)
}

fn the_machine_can_choose_the_call_that_fails() -> Outcome {
    assert_eq!(
        [(); 3].map(|()| code!(cuInit_v2000(0)).0),
        [0, CUresult::CUDA_ERROR_UNKNOWN.0, 0]
    );
    Ok(())
}

fn only_the_same_machine_can_be_chosen_again() -> Outcome {
    enter(2)?;
    cuspan_sim::set_machine("pcie:3".parse()?);
    let other: cuspan_sim::Machine = "pcie:4".parse()?;
    assert!(catch_unwind(|| cuspan_sim::set_machine(other)).is_err());
    Ok(())
}

fn a_failed_release_still_releases() -> Outcome {
    enter(0)?;
    let (before, stream) = (cuspan_sim::live_handles(), stream()?);
    begin_capture(stream)?;
    cuspan_sim::fail_call(1);
    assert!(end_capture(stream).is_err());
    answers!(cuStreamSynchronize_v2000(stream) => CUDA_SUCCESS);
    cuspan_sim::fail_call(1);
    answers!(cuStreamDestroy_v4000(stream) => CUDA_ERROR_UNKNOWN);
    assert_eq!(cuspan_sim::live_handles(), before);
    Ok(())
}

fn lookups_answer_as_the_real_driver_does() -> Outcome {
    enter(0)?;
    let look_up = |name: &CStr, version| {
        let mut address = null_mut();
        (
            code!(cuGetProcAddress_v12000(
                name.as_ptr(),
                &mut address,
                version,
                0,
                null_mut()
            )),
            address,
        )
    };
    assert_eq!(
        look_up(c"cuNoSuchFunction", 12000),
        (CUresult::CUDA_SUCCESS, null_mut())
    );
    assert_eq!(
        look_up(c"cuInit", 99000).0,
        CUresult::CUDA_ERROR_INVALID_VALUE
    );
    assert_eq!(look_up(c"cuMemAlloc", 12000), look_up(c"cuMemAlloc", 3020));

    let mut name = null();
    call!(cuGetErrorName_v6000(
        CUresult::CUDA_ERROR_TOO_MANY_PEERS,
        &mut name
    ))?;
    assert_eq!(
        // SAFETY: the driver's texts end in a zero, and last for good.
        unsafe { CStr::from_ptr(name) },
        c"CUDA_ERROR_TOO_MANY_PEERS"
    );
    Ok(())
}

fn each_thread_has_its_own_stack_of_contexts() -> Outcome {
    let current =
        || get!(cuCtxGetCurrent_v4000()).map(|context: crate::cuda::CUcontext| context as usize);
    let (primary, created) = (enter(0)?, get!(cuCtxCreate_v3020(0, 0))?);
    assert_eq!(current()?, created as usize);
    assert_eq!(
        std::thread::spawn(current)
            .join()
            .expect("it does not panic")?,
        0
    );
    call!(cuCtxPushCurrent_v4000(primary))?;
    assert_eq!(get!(cuCtxPopCurrent_v4000()).ok(), Some(primary));
    call!(cuCtxDestroy_v4000(created))?;
    assert_eq!(current()?, primary as usize);
    Ok(())
}
