//! Allocations, pools and copies.

use std::ptr::null_mut;

use cuspan_sim::FindingKind::Uninitialised;

use crate::cuda::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUmem_advise, CUmem_range_attribute, CUmemAccess_flags,
    CUmemPool_attribute as Attribute, CUmemPoolProps, CUmemoryPool, CUmemorytype as Type,
    CUpointer_attribute, Memory, Result, arg, enter, fill, found, grant, on_device, pinned,
    pool_properties, read, stream, sync, words,
};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    fresh_memory_holds_junk_and_recycled_memory_its_old_bytes: sim("nvlink:1"),
    a_buffer_can_be_larger_than_4_gib: anywhere(),
    a_pool_keeps_freed_memory_up_to_its_threshold: anywhere(),
    a_pool_at_its_limit_regroups_what_was_freed: sim("nvlink:1"),
    a_new_pool_gets_an_old_handle_and_none_of_its_grants: sim("nvlink:2"),
    strided_copies_and_fills_leave_the_gaps_alone: anywhere(),
    an_address_tells_where_it_is_from: anywhere(),
    advice_about_managed_memory_reads_back: anywhere(),
}

fn fresh_memory_holds_junk_and_recycled_memory_its_old_bytes() -> Outcome {
    enter(0)?;
    for bytes in [1, 20 << 20] {
        assert!(!Memory::new(bytes)?.values::<u8>(bytes)?.contains(&0));
        found(Uninitialised, &["downloads"]);
    }
    let first = get!(cuMemAllocAsync_v11020(64, null_mut()))?;
    fill(null_mut(), first, 5, 16)?;
    call!(cuMemFreeAsync_v11020(first, null_mut()))?;
    assert_eq!(
        Memory(get!(cuMemAllocAsync_v11020(64, null_mut()))?).values::<u32>(16)?,
        [5; 16]
    );
    found(Uninitialised, &["downloads"]);
    Ok(())
}

fn a_buffer_can_be_larger_than_4_gib() -> Outcome {
    enter(0)?;
    let memory = Memory::new(5 << 30)?;
    let end = memory.0 + (5 << 30) - 16;
    fill(null_mut(), memory.0, 21, 4)?;
    words()?.launch("twice", 1, 4, null_mut(), &[arg(&end), arg(&memory.0)])?;
    assert_eq!(read::<u32>(null_mut(), end, 4)?, [42; 4]);
    Ok(())
}

fn counter(pool: CUmemoryPool, which: Attribute) -> Result<u64> {
    let mut value = 0u64;
    call!(cuMemPoolGetAttribute_v11020(
        pool,
        which,
        (&raw mut value).cast()
    ))?;
    Ok(value)
}

fn a_pool_keeps_freed_memory_up_to_its_threshold() -> Outcome {
    const SIZE: u64 = 64 << 20;
    enter(0)?;
    let (pool, stream) = (
        get!(cuMemPoolCreate_v11020(&pool_properties(0)))?,
        stream()?,
    );
    let reserved = || counter(pool, Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    for (threshold, kept) in [(0, 0), (u64::MAX, SIZE)] {
        call!(cuMemPoolSetAttribute_v11020(
            pool,
            Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            arg(&threshold)
        ))?;
        let memory = get!(cuMemAllocFromPoolAsync_v11020(SIZE as usize, pool, stream))?;
        assert_eq!(
            counter(pool, Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            SIZE
        );
        call!(cuMemFreeAsync_v11020(memory, stream))?;
        call!(cuStreamSynchronize_v2000(stream))?;
        assert_eq!(
            (
                reserved()?,
                counter(pool, Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH)?
            ),
            (kept, SIZE)
        );
    }
    call!(cuMemPoolTrimTo_v11020(pool, 0))?;
    assert_eq!(reserved()?, 0);
    Ok(call!(cuMemPoolDestroy_v11020(pool))?)
}

fn a_pool_at_its_limit_regroups_what_was_freed() -> Outcome {
    enter(0)?;
    let pool = get!(cuMemPoolCreate_v11020(&CUmemPoolProps {
        maxSize: 4096,
        ..pool_properties(0)
    }))?;
    let allocate = |bytes| get!(cuMemAllocFromPoolAsync_v11020(bytes, pool, null_mut()));
    let halves = [allocate(2048)?, allocate(2048)?];
    assert!(allocate(1).is_err());
    halves
        .into_iter()
        .try_for_each(|half| call!(cuMemFreeAsync_v11020(half, null_mut())))?;
    let _whole = Memory(allocate(4096)?);
    sync()
}

fn a_new_pool_gets_an_old_handle_and_none_of_its_grants() -> Outcome {
    enter(0)?;
    let access = |pool| {
        let mut flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ;
        call!(cuMemPoolGetAccess_v11020(
            &mut flags,
            pool,
            &mut on_device(1)
        ))
        .map(|()| flags)
    };
    let old = get!(cuMemPoolCreate_v11020(&pool_properties(0)))?;
    grant(old, 1)?;
    assert_eq!(
        access(old).ok(),
        Some(CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    );
    call!(cuMemPoolDestroy_v11020(old))?;
    assert_eq!(
        get!(cuMemPoolCreate_v11020(&pool_properties(0))).ok(),
        Some(old)
    );
    assert_eq!(
        access(old).ok(),
        Some(CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE)
    );
    Ok(())
}

fn strided_copies_and_fills_leave_the_gaps_alone() -> Outcome {
    enter(0)?;
    let (source, cube) = ((1..=16).collect::<Vec<u8>>(), Memory::from(&[0u8; 64])?);
    // Rows 1 and 2 of a 4 x 4 source, from column 2, go to the corner of a 4 x 4 x 4 cube.
    let plane = CUDA_MEMCPY2D {
        srcMemoryType: Type::CU_MEMORYTYPE_HOST,
        srcHost: source.as_ptr().cast(),
        srcXInBytes: 2,
        srcY: 1,
        srcPitch: 4,
        dstMemoryType: Type::CU_MEMORYTYPE_DEVICE,
        dstDevice: cube.0,
        dstPitch: 4,
        WidthInBytes: 2,
        Height: 2,
        ..Default::default()
    };
    call!(cuMemcpy2DAsync_v3020(&plane, null_mut()))?;
    call!(cuMemsetD2D16Async_v3020(
        cube.0 + 16,
        4,
        0x6463,
        1,
        2,
        null_mut()
    ))?;
    let volume = CUDA_MEMCPY3D {
        srcMemoryType: Type::CU_MEMORYTYPE_DEVICE,
        srcDevice: cube.0,
        srcPitch: 4,
        srcHeight: 4,
        dstMemoryType: Type::CU_MEMORYTYPE_DEVICE,
        dstDevice: cube.0,
        dstXInBytes: 1,
        dstY: 2,
        dstZ: 2,
        dstPitch: 4,
        dstHeight: 4,
        WidthInBytes: 2,
        Height: 2,
        Depth: 2,
        ..Default::default()
    };
    call!(cuMemcpy3DAsync_v3020(&volume, null_mut()))?;
    let mut wanted = [0u8; 64];
    for (at, pair) in [(0, [7, 8]), (4, [11, 12]), (16, [99, 100]), (20, [99, 100])] {
        wanted[at..at + 2].copy_from_slice(&pair);
        wanted[at + 41..at + 43].copy_from_slice(&pair);
    }
    assert_eq!(cube.values::<u8>(64)?, wanted);
    Ok(())
}

fn an_address_tells_where_it_is_from() -> Outcome {
    let (context, memory) = (enter(0)?, Memory::new(1000)?);
    let ask = |which, address| {
        let mut value = 0u64;
        call!(cuPointerGetAttribute_v4000(
            (&raw mut value).cast(),
            which,
            address
        ))
        .map(|()| value)
    };
    let (inside, kind) = (
        memory.0 + 10,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    );
    assert_eq!(
        ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT, inside)?,
        context as u64
    );
    assert_eq!(
        ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED, inside)?,
        0
    );
    assert_eq!(ask(kind, inside)?, u64::from(Type::CU_MEMORYTYPE_DEVICE.0));
    assert_eq!(
        ask(kind, pinned(1)?.as_ptr() as u64)?,
        u64::from(Type::CU_MEMORYTYPE_HOST.0)
    );
    let mut size = 0;
    assert_eq!(
        (
            get!(cuMemGetAddressRange_v3020(&mut size, inside)).ok(),
            size
        ),
        (Some(memory.0), 1000)
    );
    Ok(())
}

fn advice_about_managed_memory_reads_back() -> Outcome {
    const HALF: usize = 2 << 20;
    enter(0)?;
    if !crate::cuda::has_managed_memory()? {
        return Err(crate::harness::skip("needs concurrent managed access"));
    }
    let memory = Memory(get!(cuMemAllocManaged_v6000(2 * HALF, 1))?);
    let ask = |which, len| {
        let mut value = 9i32;
        call!(cuMemRangeGetAttribute_v8000(
            (&raw mut value).cast(),
            4,
            which,
            memory.0,
            len
        ))
        .map(|()| value)
    };
    call!(cuMemAdvise_v8000(
        memory.0,
        HALF,
        CUmem_advise::CU_MEM_ADVISE_SET_READ_MOSTLY,
        0
    ))?;
    call!(cuMemPrefetchAsync_v8000(memory.0, HALF, 0, null_mut()))?;
    sync()?;
    let mostly = CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY;
    assert_eq!([ask(mostly, HALF)?, ask(mostly, 2 * HALF)?], [1, 0]);
    assert_eq!(
        ask(
            CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION,
            HALF
        )?,
        0
    );
    Ok(())
}
