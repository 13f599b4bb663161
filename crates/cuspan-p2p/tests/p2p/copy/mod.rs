//! Copies between two GPUs, or two contexts of one.

mod batch;
mod fan;
mod graphs;
mod plain;
mod strided;
