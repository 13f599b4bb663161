//! CUDA devices, streams, memory, kernels and graphs, ordered across streams and GPUs by construction.
//!
//! Use this crate for all work on one GPU, or on several that do not exchange data. `cuspan-p2p` adds copies between
//! GPUs and collectives. Building needs no CUDA toolkit: the driver and NVRTC are loaded at run time.
//!
//! ```
//! # cuspan_sim::install().unwrap();
//! use cuspan_core::{Device, LaunchConfig, Program};
//!
//! const SOURCE: &str = r#"
//! extern "C" __global__ void scale(const float* x, float* y, float by, size_t n) {
//!     size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
//!     if (i < n) y[i] = x[i] * by;
//! }"#;
//!
//! let gpu = Device::new(0)?;
//! let (loader, worker) = (gpu.create_stream()?, gpu.create_stream()?);
//! let scale = Program::new(SOURCE).build(gpu)?.kernel("scale")?;
//!
//! let x = loader.upload(&[1.0f32, 2.0, 3.0])?;
//! let mut y = worker.zeros::<f32>(x.len())?;
//! // SAFETY: `scale` reads `x` and writes `y`, both below `n`.
//! unsafe { worker.launch(&scale, LaunchConfig::for_len(x.len()), (&x, &mut y, 2.0f32, x.len()))? };
//! assert_eq!(loader.download(&y)?, [2.0, 4.0, 6.0]); // no events: the buffers order the streams
//! # Ok::<(), cuspan_core::Error>(())
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | find GPUs | [`Device`], [`DeviceProperties`] |
//! | queue work | [`Stream`], [`Event`] |
//! | hold data | [`Buffer`], [`View`], [`PinnedBuffer`], [`ManagedBuffer`], [`MemoryPool`] |
//! | compile and launch | [`Program`], [`Module`], [`Stream::launch`] |
//! | replay work | [`Graph`] |
//! | work with other libraries | [`interop`] |
//! | share with other processes, on Linux | `ipc` |
//!
//! Every object acts on its own context, from any thread, and leaves the caller's current context as it was. Any call
//! that reaches the driver can fail with an [`Error`]; a method lists only the errors that are its own.

mod context;
mod device;
mod driver;
mod error;
mod graph;
pub mod interop;
#[cfg(target_os = "linux")]
pub mod ipc;
mod launch;
mod memory;
mod module;
mod order;
mod peers;
mod program;
mod stream;
mod transfer;
mod variable;

pub use {bytemuck, half};

pub use context::Context;
pub use device::{
    Arch, ComputeMode, Device, DeviceProperties, NumaConfig, PropertyValue, RdmaWriteOrdering, Uuid,
};
pub use driver::driver_version;
pub use error::{Error, ErrorKind, Refused, Result};
pub use graph::{Graph, GraphBuilder, GraphOptions, GraphScratch};
pub use launch::{ArgList, ByValue, Dim3, KernelArg, KernelArgs, LaunchConfig, MemoryArg, Unpassed};
pub use memory::{
    Advice, AsView, AsViewMut, Buffer, DeviceMemory, Element, HostKind, Location, ManagedBuffer,
    ManagedMemory, MemoryKind, MemoryPool, MemoryResource, PinnedBuffer, PinnedMemory, PinnedPool,
    PlainResource, PoolOptions, PoolStats, ReadGuard, View, ViewMut, WriteGuard,
};
pub use module::{Kernel, KernelAttributes, Module};
pub use program::{CppStandard, Linker, ObjectCode, ObjectKind, Program};
pub use stream::{Completion, Event, EventOptions, Stream, StreamOptions, Waitable};
pub use transfer::{CopySource, CopyTarget, Download, set_transfer_threads};

use private::Private;

mod private {
    /// An argument that only this crate can give, so that nothing else can call the methods of sealed traits.
    #[derive(Clone, Copy, Debug)]
    pub struct Private;
}
