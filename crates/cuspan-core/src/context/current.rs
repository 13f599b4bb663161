//! The thread's current context: the one place that switches it and switches it back.

use std::ptr;

use cuspan_sys::driver::CUcontext;

use crate::driver::{Doing, cu};
use crate::error::Result;

/// The current context, or null.
#[inline(always)]
pub(crate) fn current() -> Result<CUcontext> {
    let mut raw: CUcontext = ptr::null_mut();
    // SAFETY: `raw` is a valid place.
    unsafe { cu!(cuCtxGetCurrent_v4000(&mut raw)) }.doing(|| "use CUDA")?;
    Ok(raw)
}

pub(crate) fn set_current(raw: CUcontext) -> Result<()> {
    // SAFETY: callers pass null, a context that they hold, or the one that was current before.
    unsafe { cu!(cuCtxSetCurrent_v4000(raw)) }.doing(|| "switch the current context")
}

/// Puts the caller's context back when dropped.
#[must_use]
pub(crate) struct Current {
    restore: Option<CUcontext>,
}

impl Current {
    #[inline(always)]
    pub(crate) fn enter(wanted: CUcontext) -> Result<Self> {
        let before = current()?;
        let guard = Self { restore: (before != wanted).then_some(before) };
        if guard.restore.is_some() {
            set_current(wanted)?;
        }
        Ok(guard)
    }

    /// For foreign code, which may switch contexts itself: the caller's is put back even if it was `wanted`.
    pub(crate) fn preserve(wanted: CUcontext) -> Result<Self> {
        let mut guard = Self::enter(wanted)?;
        guard.restore.get_or_insert(wanted);
        Ok(guard)
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(context) = self.restore {
            put_back(context);
        }
    }
}

fn put_back(context: CUcontext) {
    if let Err(error) = set_current(context) {
        tracing::warn!(%error, "the caller's context was not put back");
    }
}
