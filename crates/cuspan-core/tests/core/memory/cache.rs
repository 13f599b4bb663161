//! The cache of freed blocks in front of a pool.

use std::sync::Arc;

use cuspan_core::{Buffer, Device, ErrorKind, MemoryPool, PoolOptions, Result, Stream, interop};
use cuspan_sim::{call_count, live_handles, total_calls};

use crate::fixture::raw::call;
use crate::fixture::{Gate, Rig, calls_during, event_calls, heap, refused};
use crate::harness::{Needs, Outcome, anywhere, sim};

tests! {
    a_temporary_costs_no_driver_call_and_no_heap: cached(sim("nvlink:1")),
    a_block_that_another_stream_used_is_reused_only_once_that_adds_no_wait: cached(anywhere()),
    a_reused_block_still_orders_its_earlier_work: cached(anywhere()),
    a_stream_caches_a_bounded_number_of_blocks_until_it_is_dropped: cached(sim("nvlink:1")),
    all_streams_together_cache_a_bounded_share_of_the_gpu: cached(sim("nvlink:1,memory=256M")),
    sizes_that_never_repeat_are_served_by_a_few_blocks: cached(sim("nvlink:1")),
    padding_is_bounded_and_does_not_count_as_used: cached(sim("nvlink:1,memory=256M")),
    cached_memory_counts_as_freed: cached(anywhere()),
    a_trim_gives_back_what_was_synced_before_it_left_the_cache: cached(anywhere()),
    streams_that_have_gone_quiet_give_way_to_a_busy_one: cached(sim("nvlink:1,memory=256M")),
    making_room_spares_a_block_that_another_stream_is_using: cached(sim("nvlink:1")),
    what_any_stream_caches_is_given_up_before_memory_runs_out: cached(sim("nvlink:1,memory=256M")),
    a_pool_with_a_release_threshold_has_no_cache: cached(sim("nvlink:1")),
    the_cache_is_off_by_default_on_the_simulator: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", ""),
    the_cache_is_on_by_default_on_a_gpu_unless_it_is_under_the_sanitizer: crate::harness::gpu().env("CUSPAN_MEMORY_CACHE", ""),
    a_bad_value_of_the_variable_is_an_error: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", "perhaps"),
}

const MIB: usize = 1 << 20;

fn cached(needs: Needs) -> Needs {
    needs.env("CUSPAN_MEMORY_CACHE", "1")
}

fn reserve(stream: &Stream, bytes: usize) -> Result<Buffer<u8>> {
    // SAFETY: these buffers are never read.
    unsafe { stream.uninit(bytes) }
}

fn stream_of_new_pool(options: PoolOptions) -> Result<(Stream, Arc<MemoryPool>)> {
    let pool = MemoryPool::new(Device::new(0)?, options)?;
    Ok((
        pool.device()
            .create_stream()?
            .with_memory_resource(pool.clone()),
        pool,
    ))
}

fn a_temporary_costs_no_driver_call_and_no_heap() -> Outcome {
    let rig = Rig::new()?;
    let step = |_| rig.add(&rig.a, &mut rig.a.zeros(16)?, 1);
    step(0)?;
    let (outcome, usage) = heap::used_by(|| (0..100).try_for_each(step));
    outcome?;
    let pool_calls = call_count("cuMemAllocFromPoolAsync") + call_count("cuMemFreeAsync");
    assert_eq!((usage.allocations, event_calls(), pool_calls), (0, 0, 1));
    let before = total_calls();
    drop(reserve(&rig.a, 64)?);
    assert_eq!(total_calls(), before);
    Ok(())
}

fn a_block_that_another_stream_used_is_reused_only_once_that_adds_no_wait() -> Outcome {
    let rig = Rig::new()?;
    let (shared, mut copy) = (rig.a.upload(&[4u32; 8])?, rig.b.zeros(8)?);
    let (address, gate) = (shared.address(), Gate::close_unseen(&rig.b)?);
    rig.scale(&rig.b, &mut copy, &shared, 2)?;
    drop(shared);
    let meanwhile = rig.a.upload(&[5u32; 8])?;
    assert_eq!(rig.a.download(&meanwhile)?, [5; 8]);
    gate.open();
    assert_eq!(rig.b.download(&copy)?, [8; 8]);
    assert!(meanwhile.address() != address && rig.a.zeros::<u32>(8)?.address() == address);
    Ok(())
}

fn a_reused_block_still_orders_its_earlier_work() -> Outcome {
    let rig = Rig::new()?;
    let (old, mut copy) = (rig.a.upload(&[4u32; 8])?, rig.a.zeros(8)?);
    rig.a.sync()?;
    let (address, gate) = (old.address(), Gate::close_unseen(&rig.a)?);
    rig.scale(&rig.a, &mut copy, &old, 2)?;
    drop(old);
    let mut new = reserve(&rig.a, 32)?;
    rig.b.fill(&mut new, 1)?;
    assert!(new.address() == address && !rig.b.query()?);
    gate.open();
    assert_eq!(
        (rig.b.download(&new)?, rig.b.download(&copy)?),
        (vec![1; 32], vec![8; 8])
    );
    Ok(())
}

fn a_stream_caches_a_bounded_number_of_blocks_until_it_is_dropped() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let late = reserve(&stream, 1)?;
    let all = (1..=1000).map(|bytes| reserve(&stream, bytes));
    drop(all.collect::<Result<Vec<_>>>()?);
    stream.sync()?;
    assert_eq!(live_handles().allocations, 1 + 256);
    drop((stream, late));
    Device::new(0)?.sync()?;
    assert_eq!(live_handles().allocations, 0);
    Ok(())
}

fn all_streams_together_cache_a_bounded_share_of_the_gpu() -> Outcome {
    let gpu = Device::new(0)?;
    let streams: Vec<Stream> = (0..10)
        .map(|_| gpu.create_stream())
        .collect::<Result<_>>()?;
    streams
        .iter()
        .try_for_each(|stream| reserve(stream, 4 * MIB).map(drop))?;
    drop(reserve(&streams[0], 17 * MIB)?);
    gpu.sync()?;
    assert_eq!(
        live_handles().allocations * 4 * MIB,
        gpu.total_memory() / 16
    );
    Ok(())
}

fn sizes_that_never_repeat_are_served_by_a_few_blocks() -> Outcome {
    const LARGEST: usize = 4 * MIB;
    // The first gives rising sizes, and the second scatters them.
    for factor in [1, 617] {
        let (stream, pool) = stream_of_new_pool(PoolOptions::default())?;
        let before = call_count("cuMemAllocFromPoolAsync");
        for nth in 0..1024 {
            reserve(&stream, (nth * factor % 1024 + 1) * (LARGEST / 1024))?;
        }
        let stats = pool.stats()?;
        assert!(call_count("cuMemAllocFromPoolAsync") - before < 64);
        assert!(stats.cached < LARGEST * 3 / 2, "{stats:?}");
        assert_eq!((stats.used, stats.peak_used), (0, LARGEST));
    }
    Ok(())
}

fn padding_is_bounded_and_does_not_count_as_used() -> Outcome {
    let (stream, pool) = stream_of_new_pool(PoolOptions::default())?;
    let free_before = stream.device().free_memory()?;
    let mut kept: Vec<Buffer<u8>> = Vec::new();
    for _ in 0..100 {
        // Each of the kept buffers would like the block of this temporary.
        drop(reserve(&stream, 2 * MIB)?);
        kept.push(reserve(&stream, MIB / 4)?);
    }
    assert_eq!(pool.stats()?.used, 25 * MIB);
    stream.sync()?;
    pool.trim_to(0)?;
    assert!(free_before - stream.device().free_memory()? <= 32 * MIB);
    drop(kept);
    assert_eq!(pool.stats()?.used, 0);
    Ok(())
}

fn cached_memory_counts_as_freed() -> Outcome {
    let (stream, pool) = stream_of_new_pool(PoolOptions::default().limit(3 * MIB))?;
    drop(reserve(&stream, 2 * MIB)?);
    let other_size = reserve(&stream, 3 * MIB)?;
    refused(
        reserve(&stream, 2 * MIB),
        ErrorKind::OutOfMemory,
        "3 MiB of the pool's limit of 3 MiB",
    );
    let stats = pool.stats()?;
    assert_eq!((stats.used, stats.peak_used), (3 * MIB, 3 * MIB));
    drop(other_size);
    stream.sync()?;
    assert_eq!(pool.stats()?.used, 0);
    pool.trim_to(0)?;
    assert_eq!(pool.stats()?.reserved, 0);
    Ok(())
}

fn a_trim_gives_back_what_was_synced_before_it_left_the_cache() -> Outcome {
    let sync_unseen = |stream: &Stream| {
        // SAFETY: the stream is live.
        interop::with_context(stream.context(), || unsafe {
            call!(cuStreamSynchronize_v2000(stream.as_raw()))
        })
    };
    for (sync, keeps_stream) in [
        (Stream::sync as fn(&Stream) -> _, false),
        (sync_unseen, false),
        (sync_unseen, true),
    ] {
        let (stream, pool) = stream_of_new_pool(PoolOptions::default())?;
        (1..300).try_for_each(|size| stream.zeros::<u8>(size << 10).map(drop))?;
        sync(&stream)?;
        let _stream = Some(stream).filter(|_| keeps_stream);
        pool.trim_to(0)?;
        assert_eq!(pool.stats()?.reserved, 0);
    }
    Ok(())
}

fn streams_that_have_gone_quiet_give_way_to_a_busy_one() -> Outcome {
    let gpu = Device::new(0)?;
    let streams: Vec<Stream> = (0..5).map(|_| gpu.create_stream()).collect::<Result<_>>()?;
    streams[1..]
        .iter()
        .try_for_each(|quiet| reserve(quiet, 4 * MIB).map(drop))?;
    gpu.sync()?;
    let churn = || (0..100).try_for_each(|_| reserve(&streams[0], MIB).map(drop));
    assert!(calls_during("cuMemAllocFromPoolAsync", churn) <= 5);
    Ok(())
}

fn making_room_spares_a_block_that_another_stream_is_using() -> Outcome {
    let rig = Rig::new()?;
    let (mut shared, gate) = (reserve(&rig.a, MIB)?, Gate::close_unseen(&rig.b)?);
    rig.b.fill(&mut shared, 0)?;
    let address = shared.address();
    drop(shared);
    (1..300).try_for_each(|bytes| reserve(&rig.a, bytes).map(drop))?;
    gate.open();
    rig.b.sync()?;
    assert_eq!(
        calls_during("cuMemAllocFromPoolAsync", || reserve(&rig.a, MIB)
            .map(|it| assert_eq!(it.address(), address))),
        0
    );
    Ok(())
}

fn what_any_stream_caches_is_given_up_before_memory_runs_out() -> Outcome {
    let rig = Rig::new()?;
    let (other_pools, _) = stream_of_new_pool(PoolOptions::default())?;
    let all = rig.gpu.free_memory()?;
    drop((reserve(&rig.a, 8 * MIB)?, reserve(&other_pools, 8 * MIB)?));
    assert_eq!(call_count("cuMemFreeAsync"), 0);
    assert_eq!(reserve(&rig.b, all)?.len(), all);
    Ok(())
}

fn a_pool_with_a_release_threshold_has_no_cache() -> Outcome {
    let (stream, pool) = stream_of_new_pool(PoolOptions::default())?;
    let frees = || calls_during("cuMemFreeAsync", || reserve(&stream, MIB).map(drop));
    assert_eq!(
        (
            frees(),
            calls_during("cuMemFreeAsync", || pool.set_release_threshold(MIB)),
            frees()
        ),
        (0, 1, 1)
    );
    pool.set_release_threshold(usize::MAX)?;
    assert_eq!(frees(), 0);
    Ok(())
}

fn a_bad_value_of_the_variable_is_an_error() -> Outcome {
    refused(
        Device::new(0)?.create_stream(),
        ErrorKind::InvalidInput,
        "CUSPAN_MEMORY_CACHE",
    );
    Ok(())
}

fn is_a_dropped_buffer_cached() -> cuspan_core::Result<bool> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    drop(stream.zeros::<u8>(256)?);
    Ok(gpu.default_pool()?.stats()?.cached > 0)
}

fn the_cache_is_off_by_default_on_the_simulator() -> Outcome {
    assert!(!is_a_dropped_buffer_cached()?);
    Ok(())
}

fn the_cache_is_on_by_default_on_a_gpu_unless_it_is_under_the_sanitizer() -> Outcome {
    assert_eq!(is_a_dropped_buffer_cached()?, !crate::harness::sanitized());
    Ok(())
}
