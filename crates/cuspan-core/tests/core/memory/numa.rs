//! The NUMA node of pinned memory.
#![cfg(target_os = "linux")]

use cuspan_core::{Device, ErrorKind, PinnedBuffer, PinnedPool};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, skip};

tests! {
    pinned_memory_lies_on_the_chosen_node_and_the_threads_policy_stays: anywhere(),
    a_node_that_the_machine_lacks_is_refused: anywhere(),
}

fn policy() -> i32 {
    let mut mode = -1;
    // SAFETY: `mode` is a valid place, and there is no list.
    unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut mode,
            0usize,
            0usize,
            0usize,
            0usize,
        )
    };
    mode
}

fn pinned_memory_lies_on_the_chosen_node_and_the_threads_policy_stays() -> Outcome {
    let (gpu, before) = (Device::new(0)?, policy());
    let nodes = (0..64).filter(|node| {
        std::fs::exists(format!("/sys/devices/system/node/node{node}/meminfo")).unwrap_or(false)
    });
    for node in nodes.take(2).chain([0]) {
        let chosen = match PinnedBuffer::<u8>::zeros_on_numa_node(gpu, 1 << 20, node) {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(skip(error)),
            chosen => chosen?,
        };
        let pooled = PinnedPool::on_numa_node(gpu, 1 << 20, node).zeros::<u8>(100)?;
        assert_eq!(
            (chosen.numa_node(), pooled.numa_node(), policy()),
            (Some(node), Some(node), before)
        );
    }
    if let (Some(own), 0) = (gpu.properties().host_numa_id()?, before) {
        assert_eq!(
            (
                PinnedBuffer::<u8>::zeros(gpu, 1 << 20)?.numa_node(),
                policy()
            ),
            (Some(own), before)
        );
    }
    Ok(())
}

fn a_node_that_the_machine_lacks_is_refused() -> Outcome {
    let gpu = Device::new(0)?;
    refused(
        PinnedBuffer::<u8>::zeros_on_numa_node(gpu, 1, u32::MAX),
        ErrorKind::InvalidInput,
        "no NUMA node 4294967295",
    );
    refused(
        PinnedPool::on_numa_node(gpu, 0, 5000).zeros::<u8>(1),
        ErrorKind::InvalidInput,
        "no NUMA node 5000",
    );
    Ok(())
}
