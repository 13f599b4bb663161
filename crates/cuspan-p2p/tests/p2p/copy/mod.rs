//! Copies between two GPUs, or two contexts of one.

pub mod batch;
mod blocked;
mod borrowed;
pub mod fan;
mod graphs;
mod host;
mod plain;
mod staged;
mod strided;
