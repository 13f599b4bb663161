//! Kernels that are declared with `#[kernels]`.

mod calls;
mod foreign_files;
mod handles;
mod mismatches;
