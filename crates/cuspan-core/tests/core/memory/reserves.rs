//! What cuspan keeps of the GPU's memory and of the address space.

use cuspan_core::{Device, ErrorKind, MemoryPool, PoolOptions, Result};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, gpu, sim, simulated};

tests! {
    a_failed_allocation_keeps_nothing_and_tells_what_is_free: gpu().faults(),
    #[cfg(target_os = "linux")]
    a_pool_with_a_limit_reserves_little_address_space: gpu().alone(),
    nothing_within_a_pools_limit_fails_however_it_is_scattered: anywhere(),
    a_module_lets_go_of_a_context_that_it_was_only_launched_in: anywhere().alone(),
    a_bare_uuid_in_cuda_visible_devices_is_told_its_prefix:
        sim("nvlink:0").env("CUDA_VISIBLE_DEVICES", "0c1f8a5e-91b2-4c3d-8e7f-0123456789ab"),
}

const MIB: usize = 1 << 20;

fn a_failed_allocation_keeps_nothing_and_tells_what_is_free() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let free = gpu.free_memory()?;
    // The context alone takes more than this leaves.
    for bytes in [gpu.total_memory() - 64 * MIB, gpu.total_memory() + MIB] {
        // SAFETY: it is never read.
        refused(
            unsafe { stream.uninit::<u8>(bytes) },
            ErrorKind::OutOfMemory,
            "GiB of",
        );
        assert_eq!(gpu.default_pool()?.stats()?.reserved, 0);
        assert!(gpu.free_memory()? > free - 64 * MIB);
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn a_pool_with_a_limit_reserves_little_address_space() -> Outcome {
    let mapped = || -> std::io::Result<usize> {
        let pages = std::fs::read_to_string("/proc/self/statm")?;
        Ok(pages
            .split(' ')
            .next()
            .and_then(|it| it.parse::<usize>().ok())
            .expect("it starts with a number")
            << 12)
    };
    let stream = Device::new(0)?.create_stream()?;
    let before = mapped()?;
    let pool = MemoryPool::new(stream.device(), PoolOptions::default().limit(64 * MIB))?;
    let _all = stream.with_memory_resource(pool).zeros::<u8>(64 * MIB)?;
    assert!(
        mapped()? - before < 8192 * MIB,
        "{} MiB",
        (mapped()? - before) / MIB
    );
    Ok(())
}

fn nothing_within_a_pools_limit_fails_however_it_is_scattered() -> Outcome {
    const LIMIT: usize = 256 * MIB;
    let gpu = Device::new(0)?;
    let stream = gpu
        .create_stream()?
        .with_memory_resource(MemoryPool::new(gpu, PoolOptions::default().limit(LIMIT))?);
    let (mut kept, mut room) = (Vec::new(), LIMIT);
    // Each round fills the limit, and leaves gaps that are too small for the next.
    for size in [MIB / 4, MIB, 4 * MIB, 16 * MIB, 64 * MIB] {
        // SAFETY: they are never read.
        let all: Vec<_> = (0..room / size)
            .map(|_| unsafe { stream.uninit::<u8>(size) })
            .collect::<Result<_>>()?;
        kept.extend(
            all.into_iter()
                .step_by(4)
                .inspect(|buffer| room -= buffer.len()),
        );
    }
    assert_eq!(
        kept.iter().map(|buffer| buffer.len()).sum::<usize>(),
        LIMIT - room
    );
    Ok(())
}

fn a_module_lets_go_of_a_context_that_it_was_only_launched_in() -> Outcome {
    let rig = Rig::new()?;
    let (free, mut growth) = (rig.gpu.free_memory()?, 0);
    for _ in 0..3 {
        let stream = rig.gpu.create_context()?.create_stream()?;
        let mut numbers = stream.upload(&[1u32])?;
        rig.add(&stream, &mut numbers, 2)
            .and(rig.add(&stream, &mut numbers, 3))?;
        assert_eq!(stream.download(&numbers)?, [6]);
        drop((numbers, stream));
        growth = free.saturating_sub(rig.gpu.free_memory()?);
    }
    // A real context takes hundreds of mebibytes.
    assert!(
        growth < 128 * MIB && (!simulated() || cuspan_sim::live_handles().contexts == 0),
        "{growth}"
    );
    Ok(())
}

fn a_bare_uuid_in_cuda_visible_devices_is_told_its_prefix() -> Outcome {
    refused(
        Device::new(0),
        ErrorKind::NoDevice,
        "needs the prefix `GPU-`",
    );
    Ok(())
}
