//! The edge to NCCL: loading it, its result codes, and polling it against a deadline.

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::ptr;
use std::time::{Duration, Instant};

use cuspan_core::{ErrorKind, Result, interop};
use cuspan_sys::nccl::{Nccl, ncclResult_t};

pub(super) fn load() -> Result<&'static Nccl> {
    Ok(Nccl::load()?)
}

/// The version of the NCCL that is loaded, as major, minor and patch.
///
/// # Errors
/// [`ErrorKind::MissingLibrary`], with how to install it, if there is none.
#[doc(alias = "ncclGetVersion")]
pub fn version() -> Result<(u32, u32, u32)> {
    let mut code: i32 = 0;
    check(
        // SAFETY: `code` is a valid place.
        unsafe { load()?.ncclGetVersion()?(&mut code) },
        "read NCCL's version",
    )?;
    Ok((
        code as u32 / 10000,
        code as u32 / 100 % 100,
        code as u32 % 100,
    ))
}

/// NCCL's variable overrides our asking for a communicator that does not block.
pub(super) fn warn_if_blocking() {
    if std::env::var("NCCL_COMM_BLOCKING").is_ok_and(|value| value.trim().parse() == Ok(1)) {
        tracing::warn!(
            "with NCCL_COMM_BLOCKING=1, setting up and connecting ignore their timeouts, and may hang"
        );
    }
}

/// Whether the call is complete. Communicators are non-blocking, so it may still be in progress.
pub(super) fn check(code: ncclResult_t, action: impl Display) -> Result<bool> {
    if code == ncclResult_t::ncclSuccess || code == ncclResult_t::ncclInProgress {
        return Ok(code == ncclResult_t::ncclSuccess);
    }
    let text = |text: *const c_char| {
        if text.is_null() {
            Default::default()
        } else {
            // SAFETY: NCCL gives null, or static text that ends in a zero.
            unsafe { CStr::from_ptr(text) }.to_string_lossy()
        }
    };
    // SAFETY: both take any value. The second ignores its communicator.
    let (name, detail) = unsafe {
        (
            text(load()?.ncclGetErrorString()?(code)),
            text(load()?.ncclGetLastError()?(ptr::null_mut())),
        )
    };
    Err(interop::error(
        ErrorKind::Collective,
        format!(
            "cannot {action}: NCCL reports {name} ({}). {}",
            code.0,
            detail.trim()
        )
        .trim_end(),
    )
    .with_library_status("NCCL", code.0 as i32))
}

/// Asks until the answer is yes: eagerly at first, then about every millisecond.
pub(super) fn poll(
    timeout: Duration,
    action: impl Display,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<()> {
    let start = Instant::now();
    while !is_done()? {
        match start.elapsed() {
            waited if waited >= timeout => {
                let message = format!(
                    "cannot {action} within {timeout:?}: another rank is late, unreachable or dead"
                );
                return Err(interop::error(ErrorKind::Timeout, message));
            }
            waited if waited < Duration::from_millis(2) => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 20).min(Duration::from_millis(1))),
        }
    }
    Ok(())
}
