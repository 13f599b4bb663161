//! Machines without a driver, a GPU, newer functions or pools.

use cuspan_core::{Device, ErrorKind, driver_version};
use cuspan_sim::call_count;

use super::failing_calls::{graph_program, typical_program};
use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, host, sim};

tests! {
    without_a_driver_the_error_says_so_and_names_the_file: host().env("CUSPAN_LIBCUDA", "/nonexistent/libcuda.so.1"),
    without_a_gpu_the_count_is_0_and_the_error_says_so: anywhere().or_sim("nvlink:0").env("CUDA_VISIBLE_DEVICES", "-1"),
    programs_run_on_the_oldest_driver: sim("nvlink:1,driver=12.0"),
    a_gpu_without_pools_gets_plain_allocations: sim("nvlink:1,pools=off"),
}

fn without_a_driver_the_error_says_so_and_names_the_file() -> Outcome {
    for outcome in [
        Device::count().map(drop),
        Device::new(0).map(drop),
        Device::current().map(drop),
        driver_version().map(drop),
    ] {
        refused(outcome, ErrorKind::NoDriver, "/nonexistent/libcuda.so.1");
    }
    Ok(())
}

fn without_a_gpu_the_count_is_0_and_the_error_says_so() -> Outcome {
    assert_eq!((Device::count()?, Device::all()?), (0, vec![]));
    for outcome in [Device::new(0), Device::current()] {
        refused(
            outcome,
            ErrorKind::NoDevice,
            "sees no GPU: CUDA_VISIBLE_DEVICES is \"-1\"",
        );
    }
    Ok(())
}

fn programs_run_on_the_oldest_driver() -> Outcome {
    assert_eq!(driver_version()?, (12, 0));
    typical_program()?;
    graph_program()?;
    assert_eq!(call_count("cuFuncGetParamInfo"), 0);
    Ok(())
}

fn a_gpu_without_pools_gets_plain_allocations() -> Outcome {
    refused(
        Device::new(0)?.default_pool(),
        ErrorKind::Unsupported,
        "has no memory pools",
    );
    typical_program()?;
    graph_program()?;
    assert!(call_count("cuMemAlloc") > 0 && call_count("cuMemAllocFromPoolAsync") == 0);
    Ok(())
}
