//! NVRTC's entry points, served by `g++`.
//!
//! A program is preprocessed into a [`Unit`], which needs no file any more. An image (a "cubin" or "PTX")
//! carries that unit, and loading one builds it into a shared library, or finds that in the cache.

mod assembly;
mod build;
mod cache;
mod headers;
mod image;
mod inline_ptx;
mod lines;
mod nvrtc;
mod options;
mod preprocess;
mod tools;

use serde::{Deserialize, Serialize};

use crate::kernel::Allowed;

pub(crate) use image::{ELF_HEADER, Rejection, build_image, read_image};
pub(crate) use lines::{SharedVariable, shared_variables, source_line};
pub(crate) use nvrtc::function_of_this_version as nvrtc_function;

/// A preprocessed program.
#[derive(Hash, Serialize, Deserialize)]
struct Unit {
    /// With [one character for each byte](tools::from_bytes).
    text: String,
    standard: u32,
    /// What `__CUDA_ARCH__` stood for, as in 90.
    arch: u32,
    /// How many name expressions the text ends with.
    names: usize,
    /// Whether a multiplication and an addition may become one operation.
    fuses: bool,
    /// Whether `assert` checks anything.
    asserts: bool,
}

/// A unit as a shared library.
pub(crate) struct Built {
    pub(crate) contents: Contents,
    pub(crate) library: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Contents {
    pub(crate) arch: u32,
    /// In the order of the library's `__cuspan_kernels`.
    pub(crate) kernels: Vec<KernelFacts>,
    /// The symbol and size of each.
    pub(crate) variables: Vec<(String, usize)>,
    pub(crate) constant_bytes: usize,
    /// The symbol of each name expression.
    lowered: Vec<String>,
    /// The symbols of the kernels that have `griddepcontrol.wait`.
    waiting: Vec<String>,
    warnings: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KernelFacts {
    pub(crate) symbol: String,
    pub(crate) static_shared: usize,
    /// Whether its threads ever wait for each other.
    pub(crate) cooperates: bool,
    pub(crate) allowed: Allowed,
}
