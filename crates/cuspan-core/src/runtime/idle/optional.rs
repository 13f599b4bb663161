//! Set-up that can be put off, because there is a slower way without it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Deferred, WaitsFor};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::Context;

/// Set-up that waits for whole contexts, for a fast path that has a slower substitute.
#[derive(Debug, Default)]
pub struct OptionalSetUp {
    is_scheduled: Arc<AtomicBool>,
}

impl OptionalSetUp {
    /// Runs `set_up` and returns `true`, unless it would have to wait for other work. It then runs
    /// later on a thread of cuspan's, and the caller does without meanwhile.
    ///
    /// A graph would keep the substitute for good. So in a capture this waits for work that ends
    /// by itself, and gives up only on a stream that waits for the host.
    ///
    /// If `set_up` runs now and fails, this returns its error.
    pub fn try_run(
        &self,
        contexts: &[&Context],
        set_up: impl Fn() -> Result<()> + Send + 'static,
    ) -> Result<bool> {
        driver::permitted().doing(|| "use CUDA")?;
        let waits_for = WaitsFor::contexts_of(contexts.iter().copied());
        let is_scheduled = self.is_scheduled.load(Ordering::Acquire);
        let outcome = if driver::is_capturing() {
            super::try_when_unblocked(&waits_for, is_scheduled, &set_up)
        } else if is_scheduled {
            None
        } else {
            super::try_soon(&waits_for, &set_up)
        };
        if let Some(outcome) = outcome {
            return outcome.map(|()| true);
        }
        if !self.is_scheduled.swap(true, Ordering::AcqRel) {
            let is_scheduled = self.is_scheduled.clone();
            let later = move || {
                if super::is_exiting() {
                    return Ok(());
                }
                let outcome = set_up();
                is_scheduled.store(false, Ordering::Release);
                outcome
            };
            Deferred::new(waits_for, later).submit_for_later();
        }
        Ok(false)
    }
}
