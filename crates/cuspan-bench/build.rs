//! Ships the declared kernels, for `embedded_load`. Only an optimised build is timed, so no other needs NVRTC.

fn main() -> cuspan_build::Result<()> {
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        println!("cargo::rerun-if-changed=build.rs");
        return Ok(());
    }
    cuspan_build::Shipment::new(["sm_75", "sm_80", "sm_90", "sm_100"])
        .source(false)
        .compile()
}
