//! The default streams by name, and reading options back.

use cuspan_core::{Device, EventOptions, LaunchConfig, MemoryPool, PoolOptions, PoolReuse};

use crate::harness::{Outcome, anywhere, gpu};

tests! {
    both_default_streams_can_be_had_whatever_the_variable_says: anywhere(),
    events_launches_and_pools_tell_their_options: anywhere(),
    each_way_of_reusing_a_pools_memory_is_switched_by_itself: gpu(),
}

fn both_default_streams_can_be_had_whatever_the_variable_says() -> Outcome {
    let gpu = Device::new(0)?;
    let (legacy, own) = (gpu.legacy_stream()?, gpu.per_thread_stream()?);
    let others = std::thread::spawn(move || {
        Ok::<_, cuspan_core::Error>((gpu.legacy_stream()?, gpu.per_thread_stream()?))
    })
    .join()
    .unwrap()?;
    assert!(legacy == gpu.default_stream()? && legacy == others.0 && legacy.as_raw().addr() == 1);
    assert!(
        own == gpu.per_thread_stream()? && own != others.1 && own != legacy && own.is_blocking()?
    );
    assert_eq!(legacy.download(&others.1.upload(&[3u8])?)?, [3]);
    Ok(())
}

fn events_launches_and_pools_tell_their_options() -> Outcome {
    let (gpu, plain) = (Device::new(0)?, EventOptions::default());
    for (options, expected) in [
        (plain, [false; 3]),
        (plain.timing(true), [true, false, false]),
        (plain.blocking_sync(true), [false, true, false]),
    ] {
        let event = gpu.create_event_with(options)?;
        assert_eq!(
            [
                event.has_timing(),
                event.has_blocking_sync(),
                event.is_shareable()
            ],
            expected
        );
    }
    let it = LaunchConfig::new(4, 32)
        .shared_memory(8)
        .cluster(2)
        .cooperative(true)
        .priority(-1);
    assert_eq!(
        (
            it.shared_memory_size(),
            it.cluster_size(),
            it.own_priority()
        ),
        (8, Some([2, 1, 1]), Some(-1))
    );
    assert!(it.is_cooperative() && !it.is_dependent());
    assert_eq!(
        LaunchConfig::new(4, 32).dependent(true).dependent(false),
        LaunchConfig::new(4, 32)
    );
    let pool = MemoryPool::new(
        gpu,
        PoolOptions::default().limit(5000).release_threshold(70),
    )?;
    assert_eq!(
        (pool.limit(), pool.release_threshold()?, pool.is_shareable()),
        (Some(5000), 70, false)
    );
    Ok(())
}

fn each_way_of_reusing_a_pools_memory_is_switched_by_itself() -> Outcome {
    let (pool, ways) = (
        MemoryPool::new(Device::new(0)?, PoolOptions::default())?,
        [
            PoolReuse::AfterWaits,
            PoolReuse::Opportunistic,
            PoolReuse::ByWaiting,
        ],
    );
    assert_eq!(
        ways.map(|way| pool.allows_reuse(way).unwrap()),
        [true, true, false]
    );
    pool.set_reuse(PoolReuse::ByWaiting, true)?;
    for off in ways {
        pool.set_reuse(off, false)?;
        assert_eq!(
            ways.map(|way| pool.allows_reuse(way).unwrap()),
            ways.map(|way| way != off)
        );
        pool.set_reuse(off, true)?;
    }
    Ok(())
}
