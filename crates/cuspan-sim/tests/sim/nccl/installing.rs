//! Whose NCCL a process gets once it has installed the simulator.

use std::ffi::{CStr, c_void};

use cuspan_sys::nccl::{NCCL_VERSION_CODE, Nccl};

use super::ranks::{Code, OK, library};
use crate::harness::{self, Outcome, host};

tests! {
    installing_the_simulator_installs_its_nccl: host().env("CUSPAN_LIBNCCL", ""),
    a_resolver_that_is_installed_before_it_comes_first: host(),
    so_does_one_that_is_installed_after_it: host(),
    so_does_another_file: host().env("CUSPAN_LIBNCCL", "/nonexistent"),
    the_file_of_the_driver_that_it_replaces_does_not: host(),
}

fn version() -> i32 {
    let mut version: i32 = 0;
    assert_eq!(nccl!(ncclGetVersion(&mut version)), OK);
    version
}

fn install_own() -> Outcome {
    extern "C" fn own_version(out: &mut i32) -> Code {
        *out = 7;
        OK
    }
    let resolve = |name: &CStr| {
        if name == c"ncclGetVersion" {
            own_version as *const c_void
        } else {
            std::ptr::null()
        }
    };
    // SAFETY: the one function has the signature of its name.
    Ok(unsafe { Nccl::install(resolve) }?)
}

fn installing_the_simulator_installs_its_nccl() -> Outcome {
    cuspan_sim::install()?;
    assert_eq!(
        (version(), library().origin().path()),
        (NCCL_VERSION_CODE as i32, None)
    );
    Ok(())
}

fn a_resolver_that_is_installed_before_it_comes_first() -> Outcome {
    install_own()?;
    cuspan_sim::install()?;
    assert_eq!(version(), 7);
    Ok(())
}

fn so_does_one_that_is_installed_after_it() -> Outcome {
    cuspan_sim::install()?;
    install_own()?;
    assert_eq!(version(), 7);
    Ok(())
}

fn so_does_another_file() -> Outcome {
    cuspan_sim::install()?;
    assert!(Nccl::load().is_err_and(|error| error.to_string().contains("/nonexistent")));
    Ok(())
}

fn the_file_of_the_driver_that_it_replaces_does_not() -> Outcome {
    if harness::role().is_some() {
        return installing_the_simulator_installs_its_nccl();
    }
    let variables =
        ["CUSPAN_LIBCUDA", "CUSPAN_LIBNCCL"].map(|name| (name, harness::simulator_library()));
    assert!(
        harness::child("installs")
            .envs(variables)
            .status()?
            .success()
    );
    Ok(())
}
