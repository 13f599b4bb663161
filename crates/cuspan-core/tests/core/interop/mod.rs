//! Working with other libraries.

mod adopting;
#[cfg(feature = "dlpack")]
mod dlpack;
mod joining;
mod libraries;
mod loans;
#[cfg(feature = "nvtx")]
mod profiling;
mod scope;
mod support;
