//! Memory: the calls without a stream, the current pool, and managed memory.

use std::ptr::null_mut;

use super::Side;
use crate::cuda::*;

pub fn plain_forms(a: &Side, _: &Side) -> Result {
    answers!(cuMemAllocPitch_v3020(&mut 0, &mut 0, 100, 3, 3) => CUDA_ERROR_INVALID_VALUE);
    answers!(cuMemAllocPitch_v3020(&mut 0, &mut 0, 0, 3, 4) => CUDA_ERROR_INVALID_VALUE);
    let (mut pitch, mut rows) = (0, [0u16; 4]);
    let pitched = Memory(get!(cuMemAllocPitch_v3020(&mut pitch, 513, 2, 4))?);
    assert_eq!(pitch, 1024);
    call!(cuMemsetD8_v3020(pitched.0, 1, 2048))?;
    call!(cuMemsetD2D16_v3020(pitched.0, pitch, 7, 1, 2))?;
    call!(cuMemcpy2D_v3020(&CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcDevice: pitched.0,
        srcPitch: pitch,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: rows.as_mut_ptr().cast(),
        dstPitch: 4,
        WidthInBytes: 4,
        Height: 2,
        ..Default::default()
    }))?;
    assert_eq!(rows, [7, 257, 7, 257]);
    answers!(cuMemsetD32_v3020(a.memory.0 + 2, 0, 1) => CUDA_ERROR_INVALID_VALUE);

    assert_eq!(get!(cuMemAllocHost_v3020(0)).ok(), Some(null_mut()));
    let pinned: *mut std::ffi::c_void = get!(cuMemAllocHost_v3020(4))?;
    call!(cuMemsetD32_v3020(pinned as u64, 9, 1))?;
    // SAFETY: it has a word, and the fill has waited.
    assert_eq!(unsafe { pinned.cast::<u32>().read_volatile() }, 9);
    Ok(call!(cuMemFreeHost_v2000(pinned))?)
}

pub fn current_pools(a: &Side, _: &Side) -> Result {
    let (default, created) = (
        get!(cuDeviceGetDefaultMemPool_v11020(0))?,
        get!(cuMemPoolCreate_v11020(&pool_properties(0)))?,
    );
    let pinned = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    answers!(cuDeviceSetMemPool_v11020(0, null_mut()) => CUDA_ERROR_INVALID_VALUE);
    call!(cuDeviceSetMemPool_v11020(0, created))?;
    assert_eq!(
        [
            get!(cuDeviceGetMemPool_v11020(0))?,
            get!(cuMemGetMemPool_v13000(&mut on_device(0), pinned))?
        ],
        [created; 2]
    );
    assert_eq!(
        get!(cuMemGetDefaultMemPool_v13000(&mut on_device(0), pinned)).ok(),
        Some(default)
    );
    let (memory, mut used) = (get!(cuMemAllocAsync_v11020(512, a.stream))?, 0u64);
    call!(cuMemPoolGetAttribute_v11020(
        created,
        CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        (&raw mut used).cast()
    ))?;
    assert_eq!(used, 512);
    call!(cuMemFreeAsync_v11020(memory, a.stream))?;
    call!(cuMemPoolDestroy_v11020(created))?;
    assert_eq!(get!(cuDeviceGetMemPool_v11020(0)).ok(), Some(default));
    Ok(())
}

pub fn managed_locations(a: &Side, _: &Side) -> Result {
    let memory = Memory(get!(cuMemAllocManaged_v6000(8192, 1))?);
    let read = |attribute| {
        let mut value = i32::MIN;
        code!(cuMemRangeGetAttribute_v8000(
            (&raw mut value).cast(),
            4,
            CUmem_range_attribute(attribute),
            memory.0,
            8192
        ));
        value
    };
    // A location's type and id; the codes of a prefetch, of preferring it and of its access; the last prefetch's ordinal, type and id.
    let rows = [
        ((0, 0), [1, 1, 1], [-2, 0, -2]),
        ((1, 0), [0, 0, 0], [0, 1, 0]),
        ((1, 99), [101, 1, 1], [0, 1, 0]),
        ((2, 0), [0, 0, 0], [-1, 2, -1]),
        ((3, 0), [0, 0, 1], [-1, 3, 0]),
        ((3, 77), [1, 1, 1], [-1, 3, 0]),
    ];
    for ((kind, id), codes, last) in rows {
        let location = CUmemLocation {
            type_: CUmemLocationType(kind),
            ..on_device(id)
        };
        let advise = |advice| {
            code!(cuMemAdvise_v12020(
                memory.0,
                8192,
                CUmem_advise(advice),
                location
            ))
            .0
        };
        let prefetched = code!(cuMemPrefetchAsync_v12020(
            memory.0, 8192, location, 0, a.stream
        ))
        .0;
        sync()?;
        assert_eq!(
            ([prefetched, advise(3), advise(5)], [4, 7, 8].map(read)),
            (codes, last),
            "{kind} {id}"
        );
    }
    answers!(cuMemPrefetchAsync_v12020(memory.0, 8192, on_device(0), 1, a.stream) => CUDA_ERROR_INVALID_VALUE);
    Ok(())
}

pub fn attachments(a: &Side, _: &Side) -> Result {
    let allocate = |flags| get!(cuMemAllocManaged_v6000(8192, flags)).map(Memory);
    assert_eq!(
        [0, 1, 2, 3, 4].map(|flags| allocate(flags).is_ok()),
        [false, true, true, false, false]
    );
    let memory = allocate(2)?;
    let attach = |(address, len, flags)| {
        code!(cuStreamAttachMemAsync_v6000(a.stream, address, len, flags)).0
    };
    assert_eq!(
        [(memory.0, 0, 4), (memory.0, 0, 2), (memory.0, 8192, 1)].map(attach),
        [0; 3]
    );
    assert_eq!(
        [
            (memory.0, 4096, 1),
            (memory.0, 9000, 1),
            (memory.0 + 4096, 0, 1),
            (a.memory.0, 0, 1)
        ]
        .map(attach),
        [1; 4]
    );
    sync()
}
