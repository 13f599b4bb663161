//! Pools, plain allocations, and resources of the user's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuspan_core::{
    Device, ErrorKind, MemoryPool, MemoryResource, PlainResource, PoolOptions, Result, Stream,
    interop,
};

use crate::fixture::{Rig, current_context, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_resource_of_ones_own_may_wrap_the_pooled_or_the_plain_one: anywhere(),
    a_pool_keeps_freed_memory_until_it_is_trimmed_or_capped: anywhere(),
    a_pool_keeps_to_its_limit_and_lives_as_long_as_its_buffers: anywhere(),
    out_of_memory_comes_only_after_pools_and_pending_frees_have_given_back: sim("nvlink:1,memory=256M"),
    a_pool_serves_only_its_own_gpu: sim("nvlink:2"),
}

const MIB: usize = 1 << 20;

/// Counts the bytes that it has lent, and lends no more than a mebibyte at once.
#[derive(Debug)]
struct Counting(Arc<dyn MemoryResource>, AtomicUsize);

// SAFETY: the inner resource does the allocating.
unsafe impl MemoryResource for Counting {
    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        assert_eq!(current_context(), stream.context().as_raw());
        if bytes > MIB {
            return Err(interop::error(ErrorKind::OutOfMemory, "over the budget"));
        }
        self.1.fetch_add(bytes, Ordering::SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.0.allocate(bytes, stream) }
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()> {
        self.1.fetch_sub(bytes, Ordering::SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(address, bytes, stream) }
    }
}

fn a_resource_of_ones_own_may_wrap_the_pooled_or_the_plain_one() -> Outcome {
    let rig = Rig::new()?;
    for inner in [rig.gpu.memory_resource()?, Arc::new(PlainResource::new())] {
        let counting = Arc::new(Counting(inner, AtomicUsize::new(0)));
        let stream = rig.a.with_memory_resource(counting.clone());
        let (source, mut copy) = (stream.upload(&[5u32; 10])?, rig.b.zeros(10)?);
        refused(
            stream.zeros::<u8>(MIB + 1),
            ErrorKind::OutOfMemory,
            "over the budget",
        );
        rig.scale(&rig.b, &mut copy, &source, 2)?;
        assert_eq!(counting.1.load(Ordering::SeqCst), 40);
        drop(source);
        assert_eq!(
            (counting.1.load(Ordering::SeqCst), stream.download(&copy)?),
            (0, vec![10; 10])
        );
    }
    Ok(())
}

fn a_pool_keeps_freed_memory_until_it_is_trimmed_or_capped() -> Outcome {
    let pool = MemoryPool::new(Device::new(0)?, PoolOptions::default())?;
    let stream = pool
        .device()
        .create_stream()?
        .with_memory_resource(pool.clone());
    let churn = || {
        stream
            .zeros::<u8>(8 * MIB)
            .map(drop)
            .and_then(|()| stream.sync())
    };
    churn()?;
    let stats = pool.stats()?;
    assert!(
        stats.used == 0 && stats.peak_used == 8 * MIB && stats.reserved >= 8 * MIB,
        "{stats:?}"
    );
    pool.trim_to(0)?;
    assert_eq!(pool.stats()?.reserved, 0);
    pool.set_release_threshold(0)?;
    churn()?;
    assert_eq!(pool.stats()?.reserved, 0);
    Ok(())
}

fn a_pool_keeps_to_its_limit_and_lives_as_long_as_its_buffers() -> Outcome {
    let plain = Device::new(0)?.create_stream()?;
    let stream = plain.with_memory_resource(MemoryPool::new(
        plain.device(),
        PoolOptions::default().limit(MIB),
    )?);
    let first = stream.zeros::<u8>(MIB)?;
    refused(
        stream.zeros::<u8>(1),
        ErrorKind::OutOfMemory,
        "1 MiB of the pool's limit of 1 MiB",
    );
    drop(first);
    let second = stream.upload(&[6u8])?;
    drop(stream);
    assert_eq!(plain.download(&second)?, [6]);
    Ok(())
}

fn out_of_memory_comes_only_after_pools_and_pending_frees_have_given_back() -> Outcome {
    let gpu = Device::new(0)?;
    let (pooled, plain) = (
        gpu.create_stream()?,
        gpu.create_stream()?
            .with_memory_resource(Arc::new(PlainResource::new())),
    );
    // SAFETY: these buffers are never read.
    let reserve = |stream: &Stream| unsafe { stream.uninit::<u8>(160 * MIB) };
    drop(reserve(&pooled)?);
    let _held = reserve(&plain)?;
    refused(
        reserve(&pooled),
        ErrorKind::OutOfMemory,
        "of 256 MiB are free",
    );
    Ok(())
}

fn a_pool_serves_only_its_own_gpu() -> Outcome {
    let stream = Device::new(1)?
        .create_stream()?
        .with_memory_resource(Device::new(0)?.default_pool()?);
    refused(
        stream.zeros::<u8>(1),
        ErrorKind::InvalidInput,
        "from a pool of GPU 0",
    );
    Ok(())
}
