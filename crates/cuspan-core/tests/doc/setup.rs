// Included by doc examples that need a GPU: where there is none, they run on the simulator.
{
    mod probe {
        include!(concat!(env!("CARGO_MANIFEST_DIR"), "/../cuspan-sim/tests/harness/probe.rs"));
    }
    if !probe::real_gpu() {
        use cuspan_core::interop::sys::{driver::Driver, nvrtc::Nvrtc};
        // SAFETY: the simulator's functions match their names.
        unsafe { Driver::install(cuspan_sim::resolve).and(Nvrtc::install(cuspan_sim::resolve)) }.unwrap();
    }
}
