//! What the subcommands share about the machine.

use cuspan_core::interop::sys::driver::Driver;
use cuspan_core::{Context, Device, Result};
use cuspan_p2p::Route;

/// Every visible GPU. Having none is an error, which says why.
pub fn gpus() -> Result<Vec<Device>> {
    Device::new(0)?;
    Device::all()
}

/// Whether the driver is the simulator. Only the simulator accepts declarations of what an operation accesses.
pub fn is_simulated() -> bool {
    Driver::load().is_ok_and(|driver| driver.declare().is_some())
}

/// What stands in for two GPUs on a machine with one. Copies between them run the same code.
pub fn two_contexts(gpu: Device) -> Result<[Context; 2]> {
    Ok([gpu.context()?, gpu.create_context()?])
}

/// The name in text and in JSON.
pub fn route_name(route: Route) -> &'static str {
    if route == Route::Direct {
        "direct"
    } else {
        "staged"
    }
}
