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
//! | hold data | [`Buffer`], [`View`], [`PinnedBuffer`], [`ManagedBuffer`], [`GrowableBuffer`], [`MemoryPool`] |
//! | sample images, or move tiles | [`texture`], [`tensor_map`] |
//! | share a GPU's multiprocessors out | [`Partition`] |
//! | load and save files | [`FileLoad`], [`FileSave`], [`FileUpdate`] |
//! | see where memory has gone | [`MemoryReport`] |
//! | call kernels safely | `kernels`, with the feature `macros` |
//! | compile and launch | [`Program`], [`Module`], [`Stream::launch`] |
//! | replay work | [`Graph`] |
//! | work with other libraries | [`interop`], and `dlpack` with that feature |
//! | mark work for Nsight | [`ProfileRange`], [`Stream::set_name`] |
//! | share with other processes, on Linux | `ipc` |
//!
//! Every object acts on its own context, from any thread, and leaves the caller's current context as it was. Any call
//! that reaches the driver can fail with an [`Error`]; a method lists only the errors that are its own, and [`ErrorKind`] has the
//! rest. Search these docs for a name from CUDA, cuda.core or cudarc, such as `cuLaunchKernel`, to find its counterpart.
//!
//! # Finding out why work waits
//!
//! Each wait that cuspan inserts for an operation or a guard is a `tracing` event at the `DEBUG` level, with the target
//! `cuspan::wait`. It has the `buffer` and its `range` of bytes, the `stream` that waits and the one that it `waits_for`,
//! by the names from [`Buffer::set_name`] and [`Stream::set_name`].

// The layers, lowest first: error, variable, profile and driver; runtime; memory and code; ops; declared, graph, ipc and interop;
// accounting and dlpack.
mod accounting;
mod code;
mod declared;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod driver;
mod error;
#[cfg(feature = "fp8")]
mod fp8;
mod graph;
#[doc(hidden)]
pub mod internal;
pub mod interop;
#[cfg(target_os = "linux")]
pub mod ipc;
mod memory;
mod ops;
mod profile;
mod runtime;
mod variable;

#[cfg(feature = "fp8")]
pub use fp8::{F8E4M3, F8E5M2};
pub use {bytemuck, half};

#[cfg(feature = "macros")]
#[doc = include_str!("declared/kernels.md")]
pub use cuspan_macros::kernels;

pub use accounting::{MemoryReport, NamedBuffer, PoolReport};
pub use code::{
    ClusterPolicy, CppStandard, Dim3, Kernel, KernelAttributes, KernelParameter, LaunchConfig,
    Linker, Module, ObjectCode, ObjectKind, PrecompiledHeaders, Program,
};
pub use driver::driver_version;
pub use error::{Error, ErrorKind, Refused, Result};
pub use graph::{Graph, GraphBuilder, GraphChanges, GraphNode, GraphScratch, NodeId, Update};
pub use memory::{
    Advice, Advised, AnyMemory, AsView, AsViewMut, Buffer, DeviceMemory, Element, Flag,
    GrowableBuffer, HostKind, Location, ManagedBuffer, ManagedMemory, ManagedPool,
    ManagedPoolOptions, MemoryKind, MemoryPool, PinnedBuffer, PinnedMemory, PinnedPool,
    PoolOptions, PoolReuse, PoolStats, Ranges, ReadGuard, SleepContents, Unordered, Until, View,
    ViewMut, WriteGuard, tensor_map, texture,
};
pub use ops::{
    ArgList, ByValue, CopySource, CopyTarget, Download, FileLoad, FileProgress, FileSave,
    FileUpdate, KernelArg, KernelArgs, Len, MemoryArg, Unpassed, set_transfer_threads,
};
pub use profile::ProfileRange;
pub use runtime::usage::MemoryUsage;
pub use runtime::{
    Arch, Completion, ComputeMode, Context, Device, DeviceProperties, Event, EventOptions,
    GraphedStats, Limit, MemoryResource, NodeKind, NumaConfig, Partition, PlainResource,
    PropertyValue, RdmaWriteOrdering, Stream, StreamOptions, Uuid, Waitable,
};

use private::Private;

mod private {
    /// An argument that only this crate can give, so that nothing else can call the methods of sealed traits.
    #[derive(Clone, Copy, Debug)]
    pub struct Private;
}
