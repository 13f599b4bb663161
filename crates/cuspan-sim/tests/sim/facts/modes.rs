//! The modes of capture, and the forms of calls in which null is the per-thread stream.

use std::ptr::null_mut;

use super::Side;
use crate::cuda::*;

const GLOBAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const LOCAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
const RELAXED: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

/// Makes a call from a new thread, with a context current and in a mode.
fn elsewhere(
    context: CUcontext,
    mut mode: CUstreamCaptureMode,
    call: impl FnOnce() -> CUresult + Send,
) -> CUresult {
    let context = context as usize;
    let call = move || {
        code!(cuCtxSetCurrent_v4000(context as _));
        code!(cuThreadExchangeStreamCaptureMode_v10010(&mut mode));
        call()
    };
    std::thread::scope(|scope| scope.spawn(call).join().expect("it does not panic"))
}

pub fn forbidden_calls(a: &Side, _: &Side) -> Result {
    let other = stream()?;
    let (event, pool) = (
        record(other)? as usize,
        get!(cuDeviceGetDefaultMemPool_v11020(0))? as usize,
    );
    let (other, memory) = (other as usize, a.memory.0);
    sync()?;
    let free = |address| code!(cuMemFree_v3020(address));
    let calls: [(bool, &(dyn Fn() -> CUresult + Sync)); 11] = [
        (true, &|| {
            get!(cuMemAlloc_v3020(64)).map_or_else(|failure| failure.1, free)
        }),
        (true, &|| code!(cuMemAllocHost_v3020(&mut null_mut(), 64))),
        (true, &|| {
            get!(cuMemAllocAsync_v11020(64, other as _)).map_or_else(|failure| failure.1, free)
        }),
        (true, &|| code!(cuStreamSynchronize_v2000(other as _))),
        (true, &|| code!(cuEventQuery_v2000(event as _))),
        (true, &|| code!(cuEventSynchronize_v2000(event as _))),
        (true, &|| code!(cuMemPoolTrimTo_v11020(pool as _, 0))),
        (true, &|| {
            code!(cuCtxSetLimit_v3010(CUlimit::CU_LIMIT_STACK_SIZE, 1024))
        }),
        (false, &|| {
            code!(cuEventElapsedTime_v2000(&mut 0.0, event as _, event as _))
        }),
        (false, &|| code!(cuMemsetD8_v3020(memory, 0, 8))),
        (false, &|| code!(cuMemGetInfo_v3020(&mut 0, &mut 0))),
    ];
    // The capture's mode, that of another thread which makes the call, and whether the two meet.
    let cases = [
        (GLOBAL, None, true),
        (LOCAL, None, true),
        (GLOBAL, Some(GLOBAL), true),
        (GLOBAL, Some(LOCAL), false),
        (GLOBAL, Some(RELAXED), false),
        (LOCAL, Some(GLOBAL), false),
    ];
    for (row, (is_risky, call)) in calls.into_iter().enumerate() {
        for (mode, thread, meet) in cases {
            call!(cuStreamBeginCapture_v10010(a.stream, mode))?;
            let code = thread.map_or_else(call, |thread| elsewhere(a.context, thread, call));
            let ended = end_capture(a.stream).map_or_else(
                |failure| failure.1,
                |graph| code!(cuGraphDestroy_v10000(graph)),
            );
            assert_eq!(
                [code.0, ended.0],
                if is_risky && meet { [900, 901] } else { [0, 0] },
                "row {row}, {mode:?}, {thread:?}"
            );
        }
    }
    sync()
}

pub fn ends_and_flags(a: &Side, _: &Side) -> Result {
    answers!(cuStreamBeginCapture_v10010(a.stream, CUstreamCaptureMode(3)) => CUDA_ERROR_INVALID_VALUE);
    let (stream, event) = (a.stream as usize, get!(cuEventCreate_v2000(0))?);
    call!(cuStreamBeginCapture_v10010(a.stream, LOCAL))?;
    let ended = elsewhere(a.context, GLOBAL, || {
        code!(cuStreamEndCapture_v10000(stream as _, &mut null_mut()))
    });
    assert_eq!(ended, CUresult::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    answers!(cuStreamEndCapture_v10000(a.stream, &mut null_mut()) => CUDA_ERROR_ILLEGAL_STATE);

    call!(cuStreamBeginCapture_v10010(a.stream, LOCAL))?;
    call!(cuEventRecord_v2000(event, a.stream))?;
    answers!(cuEventQuery_v2000(event) => CUDA_ERROR_CAPTURED_EVENT);
    assert!(end_capture(a.stream).is_err());

    call!(cuStreamBeginCapture_v10010(a.stream, GLOBAL))?;
    a.put(a.memory.0, 1)?;
    let (mut status, mut nodes, mut edges, mut count) = (
        CUstreamCaptureStatus(9),
        std::ptr::null(),
        std::ptr::null(),
        0,
    );
    call!(cuStreamGetCaptureInfo_v12030(
        a.stream,
        &mut status,
        &mut 0,
        &mut null_mut(),
        &mut nodes,
        &mut edges,
        &mut count
    ))?;
    assert_eq!(
        (status, count),
        (CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)
    );
    let graph = end_capture(a.stream)?;
    answers!(cuGraphInstantiateWithFlags_v11040(&mut null_mut(), graph, 1 | 4) => CUDA_ERROR_INVALID_VALUE);
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

pub fn per_thread_forms(a: &Side, _: &Side) -> Result {
    let id = |ask: &dyn Fn(&mut u64) -> CUresult| {
        let mut id = 0;
        checked("cuStreamGetId", ask(&mut id)).map(|()| id).ok()
    };
    let own = id(&|id| code!(cuStreamGetId_v12000_ptsz(null_mut(), id)));
    assert_eq!(own, id(&|id| code!(cuStreamGetId_v12000(2 as _, id))));
    assert_ne!(own, id(&|id| code!(cuStreamGetId_v12000(null_mut(), id))));
    let mut word = 0u32;
    call!(cuMemsetD32Async_v7000_ptsz(a.memory.0, 8, 1, null_mut()))?;
    call!(cuMemcpyDtoH_v7000_ptds(
        (&raw mut word).cast(),
        a.memory.0,
        4
    ))?;
    assert_eq!(word, 8);
    Ok(())
}
