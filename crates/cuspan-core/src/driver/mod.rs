//! The edge to the driver: loading it, calling it, and knowing where it must not be called.

mod failure;
mod release;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cuspan_sys::driver::{CUresult, Driver};

pub(crate) use failure::{Doing, Failure, Status};
pub(crate) use release::{Owned, Release, flush_releases, twice};

use crate::error::{Error, ErrorKind, Result};

static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Calls a driver function by its versioned name, giving a [`Status`].
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match $crate::driver::table().and_then(|table| table.$name().map_err($crate::driver::Failure::Missing)) {
            Ok(function) => $crate::driver::Failure::check(function($($argument),*), stringify!($name)),
            Err(failure) => Err(failure),
        }
    };
}
pub(crate) use cu;

/// A driver handle that may cross threads.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub(crate) *mut T);

// SAFETY: driver handles are never dereferenced here, and the driver takes them from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// Fails where the driver would hang or refuse. It comes before any lock, since a fork copies held locks.
#[inline]
pub(crate) fn permitted() -> Status {
    if FORKED.load(Ordering::Relaxed) {
        return Err(Failure::Forked);
    }
    if IN_CALLBACK.get() {
        return Err(Failure::InCallback);
    }
    Ok(())
}

#[inline(always)]
pub(crate) fn table() -> Result<&'static Driver, Failure> {
    permitted()?;
    Driver::load().map_err(Failure::no_driver)
}

/// Initialises the driver, once, and says how many GPUs it sees.
pub(crate) fn init() -> Result<usize> {
    static COUNT: OnceLock<usize> = OnceLock::new();
    let table = table().doing(|| "use CUDA")?;
    if let Some(count) = COUNT.get() {
        return Ok(*count);
    }
    let mut count: i32 = 0;
    // SAFETY: the flags must be 0, and `count` is a valid place.
    match unsafe { cu!(cuInit_v2000(0)).and_then(|()| cu!(cuDeviceGetCount_v2000(&mut count))) } {
        Err(failure) if failure.is(CUresult::CUDA_ERROR_NO_DEVICE) => {}
        status => status.doing(|| format!("initialise the driver in {}", table.origin()))?,
    }
    Ok(*COUNT.get_or_init(|| {
        watch_forks();
        count as usize
    }))
}

fn watch_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, which a forked child may do.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// The newest CUDA version that the driver supports, as major and minor. This needs no GPU.
///
/// # Errors
/// [`ErrorKind::NoDriver`] if there is no driver.
pub fn driver_version() -> Result<(u32, u32)> {
    let mut version: i32 = 0;
    // SAFETY: `version` is a valid place.
    unsafe { cu!(cuDriverGetVersion_v2020(&mut version)) }.doing(|| "read the driver's version")?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

/// The error for a program that needs a GPU and has none.
pub(crate) fn no_device() -> Error {
    let hidden = std::env::var("CUDA_VISIBLE_DEVICES").map_or_else(
        |_| "check `nvidia-smi`".to_owned(),
        |value| format!("CUDA_VISIBLE_DEVICES is {value:?}"),
    );
    let origin = Driver::load().map(|table| table.origin().to_string()).unwrap_or_default();
    Error::new(ErrorKind::NoDevice, format!("the driver in {origin} sees no GPU: {hidden}"))
}

/// Runs user code on the driver's callback thread, where it may neither call the driver nor unwind.
pub(crate) fn as_callback(work: impl FnOnce()) {
    let before = IN_CALLBACK.replace(true);
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        tracing::error!("a host callback panicked");
        // Dropping the payload could panic again.
        std::mem::forget(payload);
    }
    IN_CALLBACK.set(before);
}
