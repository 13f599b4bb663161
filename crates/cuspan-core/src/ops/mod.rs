//! The operations that a stream queues.

mod callback;
mod fill;
mod launch;
mod prefetch;
mod transfer;

pub use launch::{ArgList, ByValue, KernelArg, KernelArgs, MemoryArg, Unpassed};
pub(crate) use transfer::copy_regions;
pub use transfer::{CopySource, CopyTarget, Download, set_transfer_threads};
