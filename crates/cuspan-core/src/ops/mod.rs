//! The operations that a stream queues.

mod callback;
mod fill;
mod flag;
mod launch;
mod prefetch;
mod resize;
mod transfer;

pub(crate) use fill::CapturedFill;
pub(crate) use launch::CapturedLaunch;
pub use launch::{ArgList, ByValue, KernelArg, KernelArgs, Len, MemoryArg, Unpassed};
pub use transfer::{
    CopySource, CopyTarget, Download, FileLoad, FileProgress, FileSave, FileUpdate, Side,
    download_rows, set_transfer_threads, source_bytes, target_bytes, upload_rows,
};
pub(crate) use transfer::{copy_regions, copy_using, trim_staging};
