//! The thread's current context: the one place that switches it and switches it back.

use crate::driver::{Context, Doing};
use crate::error::Result;

/// The current context, which may be null.
#[inline(always)]
pub(crate) fn current() -> Result<Context> {
    Context::current().doing(|| "use CUDA")
}

#[inline]
pub(crate) fn set_current(context: Context) -> Result<()> {
    context.set_current().doing(|| "switch the current context")
}

/// Puts the caller's context back when dropped.
#[must_use]
pub(crate) struct Current {
    restore: Option<Context>,
}

impl Current {
    #[inline(always)]
    pub(crate) fn enter(wanted: Context) -> Result<Self> {
        let before = current()?;
        let guard = Self {
            restore: (before != wanted).then_some(before),
        };
        if guard.restore.is_some() {
            set_current(wanted)?;
        }
        Ok(guard)
    }

    /// For foreign code, which may switch contexts itself: the caller's is put back even if it was `wanted`.
    pub(crate) fn preserve(wanted: Context) -> Result<Self> {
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

fn put_back(context: Context) {
    if let Err(error) = set_current(context) {
        tracing::warn!(%error, "the caller's context was not put back");
    }
}
