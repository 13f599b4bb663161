//! For code that calls CUDA by itself: cuBLAS, NCCL, libraries built with nvcc, and cuspan-p2p.
//!
//! A [`Scope`] lends streams and buffers to such code, and orders its work as cuspan's own. The other way round,
//! [`Device::wrap_stream`](crate::Device::wrap_stream), [`Context::from_raw`] and
//! [`Buffer::from_raw`](crate::Buffer::from_raw) adopt what another library owns, and a [`Loan`] borrows its memory
//! for a closure. A [`Token`] orders work by
//! something that is no buffer, and releases it once that work is done.

mod foreign;
mod loan;
pub(crate) mod memory;
mod scope;

use std::fmt::Display;
use std::sync::Arc;

pub use cuspan_sys as sys;
use cuspan_sys::driver::{CUresult, Driver};
use cuspan_sys::{LoadError, MissingFunction};

pub use crate::driver::{is_capturing, outside_capture, release, without_reclaiming};
pub use crate::memory::Rows;
pub use crate::ops::{Side, download_rows, source_bytes, target_bytes, upload_rows};
pub use crate::runtime::Token;
pub use crate::runtime::capture::is_in_joined_capture;
pub use crate::runtime::peers::{PeerAccess, peer_access, set_peer_access};
pub use foreign::ForeignStream;
pub use loan::Loan;
pub use scope::Scope;

use crate::driver::{Doing, Failure};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::AsView;
use crate::runtime::{Context, Current, Stream};

/// Makes an error, for a library that stands on cuspan. [`Error::with_source`] and [`Error::with_library_status`] add to it.
pub fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message)
}

/// Turns the code from a driver `function` into an error as cuspan's own calls do. `action` reads on from "cannot",
/// and runs only after a failure.
///
/// # Errors
/// For any code but success, the kind that it stands for, such as [`ErrorKind::OutOfMemory`] or [`ErrorKind::Fault`], and
/// otherwise [`ErrorKind::Driver`].
pub fn check<A: Display>(
    code: CUresult,
    function: &'static str,
    action: impl FnOnce() -> A,
) -> Result<()> {
    Failure::check(code, function).doing(action)
}

/// Whether [peer access](set_peer_access) maps this memory for other GPUs. See
/// [`MemoryResource::follows_peer_access`](crate::MemoryResource::follows_peer_access).
pub fn follows_peer_access(memory: &impl AsView) -> bool {
    memory.as_view().region().allocation.peer_mapped
}

/// Has `stream` go on from where `earlier` is now: for a library that moves a call's work from the caller's stream to one of its
/// own, and back.
///
/// This is [`Stream::wait`], except in a [parallel graph](crate::GraphBuilder::parallel). There the work gets only the dependencies
/// that it would have on `earlier`.
///
/// # Errors
/// As for [`Stream::wait`].
pub fn continue_from(stream: &Stream, earlier: &Stream) -> Result<()> {
    stream.continue_from(earlier)
}

/// The driver's functions.
///
/// # Errors
/// [`ErrorKind::NoDriver`] if there is none, and [`ErrorKind::NotPermitted`] where it must not be called: in a host callback, and
/// in a process that was forked after its first use.
pub fn driver() -> Result<&'static Driver> {
    crate::driver::table_for_other_code().doing(|| "use CUDA")
}

/// Runs `work` with `context` current, and puts the caller's context back, even if `work` switches it or unwinds.
///
/// This is for calls that queue nothing, such as making a library's handle. Those that do belong in a [`Scope`].
#[doc(alias("cuCtxPushCurrent", "cuCtxPopCurrent"))]
pub fn with_context<R>(context: &Context, work: impl FnOnce() -> R) -> Result<R> {
    let _current = Current::preserve(context.raw())?;
    Ok(crate::driver::as_scope(work))
}

/// The context's one value of type `T`, such as a library's handle, made on first need.
///
/// It is dropped when the context's last user is gone, while the context still works. What is made from the
/// `Context` that `make` gets does not count as a user, so the value does not keep the context alive. In a capture,
/// `make` runs [outside it](outside_capture).
pub fn attachment<T: Send + Sync + 'static>(
    context: &Context,
    make: impl FnOnce(&Context) -> Result<T>,
) -> Result<Arc<T>> {
    context.attachment(make)
}

impl From<MissingFunction> for Error {
    fn from(missing: MissingFunction) -> Self {
        Self::new(ErrorKind::Unsupported, missing.to_string())
    }
}

impl From<LoadError> for Error {
    fn from(missing: LoadError) -> Self {
        Self::new(ErrorKind::MissingLibrary, missing.to_string())
    }
}
