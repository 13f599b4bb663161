//! Gives each sample of the README and the manual the variables that it takes for granted. Nothing here runs.

#![allow(
    dead_code,
    unused_variables,
    unreachable_code,
    reason = "a sample shows only a part of a program"
)]
#![allow(
    clippy::too_many_arguments,
    clippy::undocumented_unsafe_blocks,
    clippy::ptr_arg
)]

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cudarc::curand::CudaRng;
use cudarc::driver::CudaStream;
use cuspan_blas::*;
use cuspan_core::interop::sys::driver::CUstream;
use cuspan_core::tensor_map::*;
use cuspan_core::texture::*;
use cuspan_core::*;
use cuspan_cudarc::{Bridge, borrow};
use cuspan_p2p::*;

/// The variables of the function around it are the sample's own.
macro_rules! sample {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"))
    };
}

type Floats = Buffer<f32>;

const SOURCE: &str = "";
const BLOCK: usize = 4096;

fn readme() -> Result<()> {
    sample!("README-1");
    Ok(())
}

fn guide(
    [up, work, down, stream, prefill, decode]: [Stream; 6],
    [mut x, mut y, cache]: [Floats; 3],
    [input, mut output]: [Vec<f32>; 2],
    (kernel, config, n): (Kernel, LaunchConfig, usize),
    ([go, done], step, timeout): ([Flag; 2], u32, Duration),
) -> Result<()> {
    sample!("guide-1");
    sample!("guide-2");
    sample!("guide-3");
    Ok(())
}

fn declared(device: Device, stream: Stream, [x, weights]: [Floats; 2]) -> Result<()> {
    sample!("kernels-1");
    sample!("kernels-2");
    Ok(())
}

struct Model;

impl Model {
    fn forward(&self, stream: &Stream, tokens: &Buffer<u32>) -> cuspan_core::Result<Floats> {
        stream.zeros(tokens.len())
    }
}

fn graphed(stream: Stream, model: Model, tokens: Buffer<u32>) -> Result<()> {
    sample!("graphed-1")
}

fn graphs(
    stream: Stream,
    ([mut input, mut x], mut more, mut token): ([Floats; 2], Buffer<u32>, Vec<f32>),
    forward: fn(&Stream, &Floats) -> cuspan_core::Result<Floats>,
    sample: fn(Vec<f32>) -> Vec<f32>,
    iterate: fn(&Stream, &mut Floats) -> cuspan_core::Result<Floats>,
    test: fn(&Stream, &Floats, &mut Buffer<u32>) -> cuspan_core::Result<()>,
) -> Result<()> {
    sample!("graphs-2");
    sample!("graphs-3");
    sample!("graphs-1");
}

struct Move {
    to: usize,
    from: usize,
    layer: usize,
}

fn multi_gpu(
    stream: Stream,
    [mut on_gpu1, on_gpu0]: [Floats; 2],
    [mut far_layers, near_layers]: [Vec<Floats>; 2],
    moves: &[Move],
) -> Result<()> {
    sample!("multi-gpu-1");
    sample!("multi-gpu-2");
    Ok(())
}

fn teams(streams: Vec<Stream>, mut parts: Vec<Floats>) -> Result<()> {
    sample!("teams-1");
    Ok(())
}

fn compiling(gpu: Device, sources: [&str; 2]) -> Result<()> {
    sample!("compiling-1");
    sample!("compiling-2");
    sample!("compiling-3");
    sample!("compiling-4");
    Ok(())
}

struct Stored {
    file: PathBuf,
    offset: u64,
}

struct Evicted {
    slot: usize,
    block: usize,
}

fn engine_memory(
    [stream, swap, compute]: [Stream; 3],
    (mut buffers, tensors, bar): (Vec<Floats>, Vec<Stored>, indicatif::ProgressBar),
    ([cache, table, mut shard], mut host, evicted): ([Floats; 3], PinnedBuffer<f32>, &[Evicted]),
    (matrix, [first_column, columns, rows, width]): (&[f32], [usize; 4]),
    (attention, config, [live_blocks, new_blocks]): (Kernel, LaunchConfig, [Vec<Range<usize>>; 2]),
) -> Result<()> {
    sample!("engine-memory-1");
    sample!("engine-memory-2");
    sample!("engine-memory-3");
    sample!("engine-memory-4");
    Ok(())
}

fn products(
    stream: Stream,
    [input, weights, bias, mut output]: [Floats; 4],
    [tokens, inputs, outputs]: [usize; 3],
) -> Result<()> {
    sample!("matmul-1");
    Ok(())
}

fn borrowing(stream: Stream, their_stream: CUstream, address: u64, len: usize) -> Result<()> {
    sample!("other-libraries-1");
    Ok(())
}

fn bridging(
    stream: Stream,
    their_stream: std::sync::Arc<CudaStream>,
    [mut buffer, mut far]: [Floats; 2],
    data: Vec<f32>,
) -> Result<()> {
    sample!("other-libraries-2");
    Ok(())
}

fn textures(
    stream: Stream,
    [pixels, mut corner]: [Vec<[u8; 4]>; 2],
    matrix: Floats,
    [width, height, columns, rows]: [usize; 4],
) -> Result<()> {
    sample!("textures-1");
    sample!("textures-2");
    Ok(())
}

#[cfg(target_os = "linux")]
#[allow(unnameable_test_items)]
fn testing() {
    sample!("testing-1");
}
