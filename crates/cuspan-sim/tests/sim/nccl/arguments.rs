//! Bad arguments, NCCL's own memory, and what is not modelled.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cuspan_sim::FindingKind::{
    BadHandle, KernelFault, NoPeerAccess, OutOfBounds, Race, Unsupported, UseAfterFree,
};
use cuspan_sys::nccl::ncclComm_t;

use super::ranks::{
    ARGUMENT, Code, INT, LEN, OK, Op, Rank, SUM, Type, USAGE, connected, fresh, group, last_error,
    non_blocking, together, unique_id,
};
use crate::cuda::{Memory, begin_capture, end_capture, enter, found, named, read, stream};
use crate::harness::{Outcome, sim};

tests! {
    bad_numbers_are_errors_that_say_why: sim("nvlink:2,arch=80"),
    bad_set_up_is_an_error_that_says_why: sim("nvlink:2"),
    bad_buffers_are_findings: sim("nvlink:2"),
    a_stream_must_be_of_the_ranks_gpu: sim("nvlink:2"),
    the_default_stream_is_that_of_the_ranks_gpu: sim("nvlink:2"),
    a_ranks_streams_in_a_group_are_captured_together_or_not_at_all: sim("nvlink:2"),
    a_call_in_the_body_of_a_conditional_is_refused: sim("nvlink:2"),
    nccls_memory_can_be_registered_and_reduced: sim("nvlink:1"),
    every_function_is_there_and_those_not_modelled_refuse_by_name: sim("nvlink:1"),
}

#[track_caller]
fn refused(code: Code, words: &str) {
    assert!(
        code == ARGUMENT && last_error().contains(words),
        "{code:?}: {}",
        last_error()
    );
}

fn bad_numbers_are_errors_that_say_why() -> Outcome {
    let [a, _b] = fresh()?;
    refused(
        on!(a, ncclBcast(a.from(), 1, INT, 2)),
        "there is no rank 2 among 2",
    );
    refused(
        on!(a, ncclSend(a.from(), 1, INT, -1)),
        "there is no rank -1",
    );
    refused(
        on!(a, ncclAllReduce(a.from(), a.to(), 1, Type(12), SUM)),
        "no data type 12",
    );
    refused(
        on!(a, ncclAllReduce(a.from(), a.to(), 1, INT, Op(5))),
        "no reduction 5",
    );
    refused(
        on!(
            a,
            ncclAllReduce(a.from(), a.to(), 1, Type::ncclFloat8e4m3, SUM)
        ),
        "sm_90",
    );
    refused(
        nccl!(ncclAllReduce(
            a.from(),
            a.to(),
            1,
            INT,
            SUM,
            null_mut(),
            a.stream
        )),
        "null",
    );
    refused(nccl!(ncclCommCount(a.comm, null_mut())), "null");
    refused(
        nccl!(ncclCommSplit(a.comm, -2, 0, &mut null_mut(), null_mut())),
        "colour",
    );
    refused(
        group(|| {
            assert_eq!(
                [a.sum(1), on!(a, ncclBcast(a.from(), 1, INT, 9))],
                [OK, ARGUMENT]
            )
        }),
        "rank 9",
    );
    assert_eq!(
        (a.sum(0), a.result(1)?, nccl!(ncclGroupEnd())),
        (OK, vec![0], USAGE)
    );
    let name = nccl!(ncclGetErrorString(USAGE));
    // SAFETY: the text ends in a zero.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"invalid usage");
    Ok(())
}

fn bad_set_up_is_an_error_that_says_why() -> Outcome {
    let (id, mut comms): (_, [ncclComm_t; 3]) = (unique_id(), [null_mut(); 3]);
    let out: *mut ncclComm_t = comms.as_mut_ptr();
    refused(nccl!(ncclCommInitRank(out, 2, id, 2)), "no rank 2 among 2");
    refused(nccl!(ncclCommInitRank(null_mut(), 1, id, 0)), "null");
    refused(
        nccl!(ncclCommInitRank(out, 1, Default::default(), 0)),
        "ncclGetUniqueId",
    );
    refused(
        nccl!(ncclCommInitRankConfig(
            out,
            1,
            id,
            0,
            &mut Default::default()
        )),
        "NCCL_CONFIG_INITIALIZER",
    );
    refused(nccl!(ncclCommInitAll(out, 3, null_mut())), "no GPU 2");
    refused(nccl!(ncclCommInitAll(out, 0, null_mut())), "0 ranks");
    let mixed = || {
        assert_eq!(nccl!(ncclCommInitRank(out, 2, id, 0)), OK);
        assert_eq!(
            nccl!(ncclCommInitRankConfig(out, 2, id, 1, &mut non_blocking())),
            OK
        );
    };
    refused(group(mixed), "blocking and non-blocking");
    Ok(())
}

fn bad_buffers_are_findings() -> Outcome {
    let [a, b] = fresh()?;
    let (mut on_host, freed) = ([0i32; 4], Memory::new(64)?.0 as *mut c_void);
    for (to, count, kind, words) in [
        (null_mut(), 1, OutOfBounds, "0x0, in no allocation"),
        (
            on_host.as_mut_ptr().cast(),
            1,
            OutOfBounds,
            "in no allocation",
        ),
        (a.to().wrapping_byte_add(4), LEN, OutOfBounds, "bytes 4..68"),
        (a.to(), usize::MAX / 4, OutOfBounds, "no memory holds"),
        (freed, 1, UseAfterFree, "after cuMemFree"),
        (b.to(), 1, NoPeerAccess, "on GPU 1, for a rank on GPU 0"),
        (
            a.to().wrapping_byte_add(1),
            1,
            KernelFault,
            "misaligned for int32",
        ),
        (a.from().wrapping_byte_add(4), 2, Race, "not in place"),
    ] {
        assert_eq!(
            on!(a, ncclAllReduce(a.from(), to, count, INT, SUM)),
            ARGUMENT
        );
        found(kind, &["ncclAllReduce", words]);
    }
    assert_eq!(on!(a, ncclAllGather(a.from(), a.to(), LEN, INT)), ARGUMENT);
    found(OutOfBounds, &["ncclAllGather", "bytes 0..128"]);
    assert_eq!(on!(b, ncclAllGather(b.from(), b.from(), 1, INT)), ARGUMENT);
    found(Race, &["rank 1's ncclAllGather", "not in place"]);
    Ok(())
}

fn a_stream_must_be_of_the_ranks_gpu() -> Outcome {
    let [a, b] = fresh()?;
    assert_eq!(
        nccl!(ncclAllReduce(
            a.from(),
            a.to(),
            1,
            INT,
            SUM,
            a.comm,
            b.stream
        )),
        ARGUMENT
    );
    found(
        BadHandle,
        &[&named(b.stream), "of GPU 1", "rank 0 needs one of GPU 0"],
    );
    Ok(())
}

fn the_default_stream_is_that_of_the_ranks_gpu() -> Outcome {
    let ranks: [Rank; 2] = fresh()?;
    assert_eq!(
        together(&ranks, |it| nccl!(ncclAllReduce(
            it.from(),
            it.to(),
            1,
            INT,
            SUM,
            it.comm,
            null_mut()
        ))),
        OK
    );
    assert_eq!(get!(cuCtxGetDevice_v2000())?, 1);
    enter(0)?;
    assert_eq!(read::<i32>(null_mut(), ranks[0].target.0, 1)?, [102]);
    Ok(())
}

fn a_ranks_streams_in_a_group_are_captured_together_or_not_at_all() -> Outcome {
    let ([_a, b], other) = (connected()?, stream()?);
    begin_capture(other)?;
    let calls = || {
        assert_eq!(
            [
                b.sum(1),
                nccl!(ncclSend(b.from(), 1, INT, 0, b.comm, other))
            ],
            [OK; 2]
        )
    };
    assert_eq!(group(calls), USAGE);
    assert!(last_error().contains("in one capture"), "{}", last_error());
    let graph = end_capture(other)?;
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

fn a_call_in_the_body_of_a_conditional_is_refused() -> Outcome {
    let ([_a, b], main) = (connected()?, stream()?);
    let body = || {
        (b.sum(1) == OK)
            .then_some(())
            .ok_or_else(|| last_error().into())
    };
    let graph = crate::graphs::with_body(main, b.stream, b.target.0, body)?;
    answers!(cuGraphInstantiateWithFlags_v11040(&mut null_mut(), graph, 0) => CUDA_ERROR_NOT_SUPPORTED);
    found(Unsupported, &["an NCCL call in the body of a conditional"]);
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

fn nccls_memory_can_be_registered_and_reduced() -> Outcome {
    let ([rank], mut memory, mut handle) = (fresh()?, null_mut(), null_mut());
    assert_eq!(nccl!(ncclMemAlloc(&mut memory, 8)), OK);
    assert_eq!(
        nccl!(ncclCommRegister(rank.comm, memory, 9, &mut handle)),
        ARGUMENT
    );
    found(OutOfBounds, &["ncclCommRegister", "bytes 0..9"]);
    assert_eq!(
        nccl!(ncclCommRegister(rank.comm, memory, 8, &mut handle)),
        OK
    );
    assert_eq!(
        on!(rank, ncclAllReduce(rank.from(), memory, 2, INT, SUM)),
        OK
    );
    assert_eq!(read::<i32>(rank.stream, memory as u64, 2)?, [1, 2]);
    assert_eq!(
        [(); 2].map(|()| nccl!(ncclCommDeregister(rank.comm, handle))),
        [OK, USAGE]
    );
    found(BadHandle, &["ncclCommDeregister"]);
    assert_eq!(nccl!(ncclMemFree(memory)), OK);
    Ok(())
}

macro_rules! functions {
    (Nccl: $($name:ident: $pointer:ident,)*) => { const NAMES: &[&str] = &[$(stringify!($name),)*]; };
}

include!("../../../../cuspan-sys/src/generated/nccl_table.rs");

fn every_function_is_there_and_those_not_modelled_refuse_by_name() -> Outcome {
    let file = CString::new(
        crate::harness::simulator_library()
            .into_os_string()
            .into_encoded_bytes(),
    )?;
    // SAFETY: the library is the simulator, and stays loaded.
    let library: *mut c_void = unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null());
    for name in NAMES {
        let symbol = CString::new(*name)?;
        // SAFETY: the library is loaded, and the name ends in a zero.
        let exported: *mut c_void = unsafe { libc::dlsym(library, symbol.as_ptr()) };
        assert!(
            !exported.is_null() && !cuspan_sim::resolve(&symbol).is_null(),
            "{name}"
        );
    }
    let [rank] = fresh()?;
    assert_eq!(
        group(|| assert_eq!(
            [rank.sum(1), nccl!(ncclCommRevoke(rank.comm, 0))],
            [OK, USAGE]
        )),
        USAGE
    );
    found(Unsupported, &["ncclCommRevoke"]);
    assert_eq!(rank.result(1)?, [0]);
    Ok(())
}
