//! Finding GPUs, and telling them apart.

use std::collections::HashSet;

use cuspan_core::{Arch, Device, ErrorKind, driver_version};
use cuspan_sim::call_count;

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, host, sim};

tests! {
    every_gpu_is_listed_by_its_ordinal: anywhere(),
    a_bad_ordinal_names_the_valid_range: anywhere(),
    a_gpu_describes_itself: anywhere(),
    gpus_of_one_machine_may_differ_and_be_no_peers: sim("isolated:2,arch=80+90"),
    looking_at_a_gpu_creates_no_context: sim("nvlink:2"),
    text_that_is_no_architecture_is_refused: host(),
}

fn every_gpu_is_listed_by_its_ordinal() -> Outcome {
    let all = Device::all()?;
    assert_eq!(all.len(), Device::count()?);
    for (ordinal, gpu) in all.iter().enumerate() {
        assert_eq!((gpu.ordinal(), *gpu), (ordinal, Device::new(ordinal)?));
        assert_eq!(gpu.to_string(), format!("GPU {ordinal} ({})", gpu.name()));
    }
    assert_eq!(
        all.iter().chain(&all).collect::<HashSet<_>>().len(),
        all.len()
    );
    assert_eq!(
        all.iter()
            .map(|gpu| gpu.uuid())
            .collect::<HashSet<_>>()
            .len(),
        all.len()
    );
    Ok(())
}

fn a_bad_ordinal_names_the_valid_range() -> Outcome {
    let count = Device::count()?;
    for ordinal in [count, 1 << 32, usize::MAX] {
        refused(
            Device::new(ordinal),
            ErrorKind::InvalidInput,
            &format!("0..={}", count - 1),
        );
    }
    Ok(())
}

fn a_gpu_describes_itself() -> Outcome {
    let gpu = Device::new(0)?;
    let (major, minor) = gpu.compute_capability();
    assert_eq!(gpu.arch().to_string(), format!("sm_{major}{minor}"));
    assert_eq!(
        gpu.uuid()
            .to_string()
            .split('-')
            .map(str::len)
            .collect::<Vec<_>>(),
        [8, 4, 4, 4, 12]
    );
    let bus = gpu
        .pci_bus_id()
        .split(':')
        .nth(1)
        .ok_or("the id has no bus")?;
    assert_eq!(
        u32::from_str_radix(bus, 16)?,
        gpu.properties().pci_bus_id()?
    );
    assert!((1..=gpu.total_memory()).contains(&gpu.free_memory()?));
    assert!(gpu.can_access_peer(gpu)? && driver_version()? >= (12, 0));
    Ok(())
}

fn gpus_of_one_machine_may_differ_and_be_no_peers() -> Outcome {
    let (old, new) = (Device::new(0)?, Device::new(1)?);
    assert_eq!((old.arch(), new.arch()), (Arch::new(8, 0), Arch::new(9, 0)));
    assert!(old < new && !old.can_access_peer(new)?);
    Ok(())
}

fn looking_at_a_gpu_creates_no_context() -> Outcome {
    assert_eq!(Device::current()?, Device::new(0)?);
    assert_eq!(Device::new(1)?.properties().warp_size()?, 32);
    Device::new(1)?.sync()?;
    assert_eq!(
        call_count("cuDevicePrimaryCtxRetain") + call_count("cuCtxCreate"),
        0
    );
    Ok(())
}

fn text_that_is_no_architecture_is_refused() -> Outcome {
    for text in [
        "", "sm_", "sm_9", "90", "sm_9x", "sm_a", "sm_90aa", "sm_+90", "sm_é",
    ] {
        refused(
            text.parse::<Arch>(),
            ErrorKind::InvalidInput,
            "is no architecture",
        );
    }
    assert_eq!("sm_100f".parse::<Arch>()?, Arch::new(10, 0).family());
    Ok(())
}
