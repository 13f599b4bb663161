//! What the subcommands share about the machine.

use cuspan_core::interop::sys::driver::Driver;
use cuspan_core::{Context, Device, Result};
use cuspan_p2p::Route;

/// Every visible GPU. Having none is an error, which says why.
pub fn gpus() -> Result<Vec<Device>> {
    Device::new(0)?;
    Device::all()
}

/// A simulator without GPUs shows only by its file's name.
pub fn is_simulated(gpus: &[Device]) -> bool {
    let is_simulator = |driver: &Driver| driver.origin().to_string().contains("libcuspan_sim");
    Driver::load().is_ok_and(is_simulator)
        || gpus
            .iter()
            .any(|gpu| gpu.name().starts_with("Simulated GPU"))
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
