//! Device properties.

use std::collections::HashSet;
use std::mem;

use cuspan_core::{ComputeMode, Device, ErrorKind, PropertyValue, Result};
use cuspan_sim::call_count;

use crate::fixture::{calls_during, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    all_properties_can_be_listed_and_found_by_name: anywhere(),
    properties_have_their_types: anywhere(),
    properties_are_read_on_first_use_and_cached_unless_they_can_change: sim("nvlink:1"),
    a_property_that_is_newer_than_the_driver_is_absent_or_an_error: sim("nvlink:1,driver=12.0"),
}

fn all_properties_can_be_listed_and_found_by_name() -> Outcome {
    let properties = Device::new(0)?.properties();
    assert_eq!(
        properties
            .iter()
            .map(|(name, _)| name)
            .collect::<HashSet<_>>()
            .len(),
        143
    );
    for (name, value) in properties.iter() {
        match value {
            Ok(value) => assert_eq!(
                mem::discriminant(&properties.get(name)?),
                mem::discriminant(&value)
            ),
            newer => refused(newer, ErrorKind::Unsupported, name),
        }
    }
    refused(
        properties.get("wrap_size"),
        ErrorKind::InvalidInput,
        "\"wrap_size\"",
    );
    Ok(())
}

fn properties_have_their_types() -> Outcome {
    let properties = Device::new(0)?.properties();
    assert_eq!(properties.get("warp_size")?, PropertyValue::Number(32));
    assert_eq!(
        properties.get("unified_addressing")?,
        PropertyValue::Bool(true)
    );
    assert_eq!(
        properties.get("max_shared_memory_per_block")?,
        PropertyValue::Bytes(48 << 10)
    );
    assert!(matches!(
        properties.compute_mode()?,
        ComputeMode::Shared | ComputeMode::ExclusiveProcess
    ));
    Ok(())
}

fn properties_are_read_on_first_use_and_cached_unless_they_can_change() -> Outcome {
    let properties = Device::new(0)?.properties();
    assert_eq!(
        call_count("cuDeviceGetAttribute"),
        2,
        "only the compute capability is read early"
    );
    let names: Vec<&str> = properties
        .iter()
        .map(|(name, value)| value.map(|_| name))
        .collect::<Result<_>>()?;
    let is_live = |name: &&str| calls_during("cuDeviceGetAttribute", || properties.get(name)) > 0;
    let mut live: Vec<&str> = names.into_iter().filter(is_live).collect();
    live.sort_unstable();
    let ratio = "single_to_double_precision_perf_ratio";
    assert_eq!(
        live,
        [
            "clock_rate",
            "compute_mode",
            "kernel_exec_timeout",
            "memory_clock_rate",
            ratio
        ]
    );
    Ok(())
}

fn a_property_that_is_newer_than_the_driver_is_absent_or_an_error() -> Outcome {
    let properties = Device::new(0)?.properties();
    assert!(!properties.multicast_supported()?);
    refused(
        properties.numa_id(),
        ErrorKind::Unsupported,
        "numa_id needs a newer driver",
    );
    Ok(())
}
