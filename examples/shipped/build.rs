//! Compiles the kernels into a release build. A debug build needs no NVRTC, and compiles them as it runs.

fn main() -> cuspan_build::Result<()> {
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        println!("cargo::rerun-if-changed=build.rs");
        return Ok(());
    }
    cuspan_build::Shipment::new(["sm_75", "sm_80", "sm_90", "sm_100"])
        .source(false)
        .compile()
}
