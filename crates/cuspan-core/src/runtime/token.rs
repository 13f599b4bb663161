//! Ordering by something that is no memory, and releasing something once its work is done.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::notify::{self, CleanUp};
use super::order::Recorded;
use super::{Access, Range, Tracked, Tracker, Use};
use crate::driver::{self, Doing, Owned, Release};
use crate::error::Result;

/// Stands for something that GPU work uses and that is no buffer, such as a library's handle or a communicator. Name
/// it in a [`Scope`](crate::interop::Scope), and the work is ordered by it as by a buffer. Clones are the same token.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::Device;
/// use cuspan_core::interop::{Scope, Token};
///
/// let (released, is_released) = std::sync::mpsc::channel();
/// let token = Token::with_release(move || Ok(_ = released.send(())));
///
/// let stream = Device::new(0)?.create_stream()?;
/// let mut scope = Scope::new(&stream);
/// scope.write_token(&token);
/// scope.run(|_| { /* The library queues its work here. */ })?;
///
/// drop(token); // does not wait
/// assert!(is_released.recv().is_ok());
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Token(Arc<Owned<State>>);

struct State {
    tracker: Tracker,
    /// The lock only makes it `Sync`.
    clean_up: Mutex<Option<CleanUp>>,
}

impl Token {
    /// A token that only orders work.
    pub fn new() -> Self {
        Self::own(None)
    }

    /// A token that also runs `release`, once its last clone and the last graph that uses it are gone and its work is
    /// complete. Dropping it does not wait for the GPU.
    ///
    /// If the work is complete by then, `release` runs as [`interop::release`](crate::interop::release) runs it, and
    /// else later, on a thread of cuspan's. It runs after a fault too. It is leaked if the work cannot be waited for, or
    /// if the process ends first.
    pub fn with_release(release: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::own(Some(Box::new(release)))
    }

    fn own(clean_up: Option<CleanUp>) -> Self {
        Self(Arc::new(Owned::new(State {
            tracker: Tracker::default(),
            clean_up: Mutex::new(clean_up),
        })))
    }

    /// Whether all the queued work that names it is complete. This does not wait.
    pub fn query(&self) -> Result<bool> {
        driver::permitted().doing(|| "query a token")?;
        Ok(notify::incomplete_events(&[&self.0.tracker])?.is_empty())
    }

    /// Events that cover the pending work that names it.
    pub(crate) fn events_before_release(&self) -> Result<Vec<Arc<Recorded>>> {
        notify::events_before_release(&[&self.0.tracker])
    }

    pub(crate) fn access(&self, access: Access) -> Use<'_> {
        Use::new(&self.0, Range::ALL, access)
    }

    pub(crate) fn tracked(&self) -> Arc<dyn Tracked> {
        self.0.clone()
    }
}

impl Default for Token {
    fn default() -> Self {
        Self::new()
    }
}

impl Tracked for Owned<State> {
    fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    fn describe(&self) -> String {
        "a token".into()
    }
}

impl Release for State {
    fn release(self) -> Result<()> {
        self.clean_up.into_inner().map_or(Ok(()), |clean_up| {
            notify::release_after(&[&self.tracker], clean_up)
        })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}
