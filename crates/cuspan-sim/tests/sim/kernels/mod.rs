//! Kernels give what the CPU computes.

mod cache;
mod classics;
mod compiling;
mod cooperation;
mod language;
mod libraries;
mod numbers;
mod options;
mod ordered;

use std::env;
use std::path::{Path, PathBuf};

use cuspan_sys::nvrtc::Nvrtc;

use crate::cuda::{Module, Result, compile};
use crate::harness;

fn assert_close(got: &[f32], wanted: &[f64]) {
    assert_eq!(got.len(), wanted.len());
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        let error = (f64::from(*got) - wanted).abs();
        assert!(
            error <= 1e-4 * wanted.abs().max(1.0),
            "value {index} is {got}, not {wanted}"
        );
    }
}

/// Where the real NVRTC's headers are: in its wheels, or in a toolkit.
fn include_folders() -> Result<Vec<PathBuf>> {
    let own = Nvrtc::load()?
        .origin()
        .path()
        .and_then(|file| file.ancestors().nth(2))
        .map(Path::to_owned);
    let named = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let parts = [
        "include",
        "include/cccl",
        "../cuda_runtime/include",
        "../cuda_nvcc/include",
        "../cuda_cccl/include",
    ];
    let mut installs = own
        .into_iter()
        .chain(named)
        .chain(["/usr/local/cuda".into()])
        .map(|root| parts.map(|part| root.join(part)));
    let found = installs.find(|folders| {
        folders
            .iter()
            .any(|folder| folder.join("cuda_fp16.h").is_file())
    });
    Ok(found
        .ok_or_else(|| harness::skip("CUDA's headers are not installed"))?
        .into())
}

/// Builds a source that includes CUDA's headers.
fn build_with_headers(source: &str) -> Result<Module> {
    let mut options: Vec<String> = vec![Module::arch_option()?];
    if !harness::simulated() {
        options.extend(
            include_folders()?
                .iter()
                .map(|folder| format!("-I{}", folder.display())),
        );
    }
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    Module::load(&compile(source, &[], &options, &[])?.cubin)
}
