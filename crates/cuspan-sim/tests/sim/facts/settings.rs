//! What can be set and read back, and the newer forms of old questions.

use std::ptr::null_mut;

use super::Side;
use crate::cuda::*;

pub fn flags(_: &Side, _: &Side) -> Result {
    let set = |flags| {
        (
            code!(cuCtxSetFlags_v12010(flags)).0,
            get!(cuCtxGetFlags_v7000()).ok(),
        )
    };
    assert_eq!(
        [1, 3, 16, 256, 0].map(set),
        [
            (0, Some(9)),
            (1, Some(9)),
            (0, Some(24)),
            (1, Some(24)),
            (0, Some(8))
        ]
    );
    assert_eq!(
        [3, 8, 256, 4].map(|flags| code!(cuDevicePrimaryCtxSetFlags_v11000(0, flags)).0),
        [1, 1, 1, 0]
    );
    let mut of_primary = 0;
    call!(cuDevicePrimaryCtxGetState_v7000(0, &mut of_primary, &mut 0))?;
    assert_eq!(of_primary, 4);
    call!(cuDevicePrimaryCtxSetFlags_v11000(0, 0))?;

    answers!(cuCtxCreate_v12050(&mut null_mut(), null_mut(), 3, 0) => CUDA_ERROR_INVALID_VALUE);
    let created = get!(cuCtxCreate_v12050(null_mut(), 4, 0))?;
    assert_eq!(get!(cuCtxGetFlags_v7000())?, 4);
    Ok(call!(cuCtxDestroy_v4000(created))?)
}

pub fn caches(a: &Side, _: &Side) -> Result {
    let set = |cache| {
        let (code, mut now) = (
            code!(cuCtxSetCacheConfig_v3020(CUfunc_cache(cache))),
            CUfunc_cache(9),
        );
        code!(cuCtxGetCacheConfig_v3020(&mut now));
        (code.0, now.0)
    };
    assert_eq!([2, 4, 0].map(set), [(0, 2), (1, 2), (0, 0)]);
    let count = a.module.function("count")?;
    assert_eq!(
        [1, 4].map(|cache| code!(cuFuncSetCacheConfig_v3000(count, CUfunc_cache(cache))).0),
        [0, 1]
    );
    Ok(())
}

pub fn newer_forms(a: &Side, b: &Side) -> Result {
    let (mut version, mut context, mut green, mut id) = (0, null_mut(), null_mut(), [0; 16]);
    call!(cuCtxGetApiVersion_v3020(a.context, &mut version))?;
    call!(cuStreamGetCtx_v12050(b.stream, &mut context, &mut green))?;
    assert_eq!((version, context, green), (3020, b.context, null_mut()));
    assert_eq!(get!(cuCtxGetDevice_v13000(b.context))?, 0);
    call!(cuDeviceGetPCIBusId_v4010(id.as_mut_ptr(), 16, 0))?;
    assert_eq!(get!(cuDeviceGetByPCIBusId_v4010(id.as_ptr()))?, 0);
    call!(cuProfilerStart_v4000()).and(call!(cuProfilerStop_v4000()))?;

    let (start, end) = (record(a.stream)?, record(a.stream)?);
    b.enter()?;
    call!(cuCtxSynchronize_v13000(a.context))?;
    assert!(get!(cuEventElapsedTime_v12080(start, end))? >= 0.0f32);
    Ok(())
}
