//! The ranks of one communicator in this process, which fail together. NCCL cannot take one of them
//! down once another has been aborted.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use cuspan_core::internal::{Series, WeakList};
use cuspan_core::{Error, ErrorKind, Result, interop};
use parking_lot::Mutex;

use super::exchange::Exchange;
use super::handle::{self, Handle};
use super::library::too_late;
use super::messenger::Channel;

/// The members of every communicator of this process.
static ALL: LazyLock<WeakList<Members>> = LazyLock::new(WeakList::default);
/// Whether any of them has ever failed.
static HAS_ANY_FAILED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(super) struct Members {
    /// Those that NCCL has given a handle, dropped ones too.
    list: Mutex<Vec<Member>>,
    /// How many have begun to join. NCCL finishes no join before all have, so this is final by then.
    expected: AtomicUsize,
    failure: OnceLock<Error>,
    /// Whether the communicators with work behind the failure have been failed too.
    has_failed_followers: AtomicBool,
    /// Only if there are ranks in other processes, and they are checked.
    channel: OnceLock<Arc<Channel>>,
    /// The same: one for each rank.
    exchanges: Mutex<Vec<Arc<Exchange>>>,
    /// How many threads are waiting with a timeout of their own.
    pauses: AtomicUsize,
}

/// While it lives, the communicator's timeout applies to none of the members.
pub(super) struct Pause<'a>(&'a Members);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.pauses.fetch_sub(1, Ordering::AcqRel);
    }
}

#[derive(Clone)]
struct Member {
    handle: Arc<Handle>,
    series: Series,
}

impl Members {
    pub(super) fn new() -> Arc<Self> {
        let members = Arc::new(Self::default());
        ALL.add(&members);
        members
    }

    pub(super) fn expect(&self, count: usize) {
        self.expected.fetch_add(count, Ordering::AcqRel);
    }

    pub(super) fn count(&self) -> usize {
        self.expected.load(Ordering::Acquire)
    }

    /// Adds what checks a rank against other processes. The first rank's `channel` serves all.
    pub(super) fn add_exchange(&self, exchange: &Arc<Exchange>, channel: impl FnOnce() -> Channel) {
        self.channel.get_or_init(|| Arc::new(channel()));
        self.exchanges.lock().push(exchange.clone());
    }

    pub(super) fn channel(&self) -> Option<&Arc<Channel>> {
        self.channel.get()
    }

    pub(super) fn pause(&self) -> Pause<'_> {
        self.pauses.fetch_add(1, Ordering::AcqRel);
        Pause(self)
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pauses.load(Ordering::Acquire) > 0
    }

    /// Takes over a rank's handle, and returns the series for its operations.
    pub(super) fn add(&self, handle: &Arc<Handle>) -> Series {
        let series = Series::default();
        self.list.lock().push(Member {
            handle: handle.clone(),
            series: series.clone(),
        });
        if let Some(reason) = self.failure.get() {
            self.fail(reason);
        }
        series
    }

    pub(super) fn handles(&self) -> Vec<Arc<Handle>> {
        let list = self.list.lock();
        list.iter().map(|member| member.handle.clone()).collect()
    }

    #[inline]
    pub(super) fn check_not_failed(&self) -> Result<()> {
        match self.failure.get() {
            Some(reason) => Err(reason.clone()),
            None => Ok(()),
        }
    }

    /// Marks the pending work of all ranks as failed, and begins to abort them. Returns the first
    /// reason that was given, which may have led to this one.
    pub(super) fn fail(&self, reason: &Error) -> Error {
        // Aborting one rank can let another's work end, with garbage. So all are marked first.
        let reason = self.mark_as_failed(reason);
        if !self.has_failed_followers.load(Ordering::Acquire) {
            let followers = mark_followers();
            self.has_failed_followers.store(true, Ordering::Release);
            for (follower, its_reason) in followers {
                follower.begin_abort(&its_reason);
            }
        }
        self.begin_abort(&reason);
        reason
    }

    /// Returns the first reason.
    fn mark_as_failed(&self, reason: &Error) -> Error {
        HAS_ANY_FAILED.store(true, Ordering::SeqCst);
        let reason = self.failure.get_or_init(|| reason.clone());
        let list = self.list.lock().clone();
        for Member { series, .. } in &list {
            if series.latest() > 0 {
                // This spares the operations that are complete.
                let _ = series.progress();
                series.fail(reason);
            }
        }
        for exchange in self.exchanges.lock().iter() {
            exchange.spoil();
        }
        reason.clone()
    }

    fn begin_abort(&self, reason: &Error) {
        for handle in self.handles() {
            handle.begin_abort(reason, self.channel());
        }
    }

    /// For a call that has been admitted and is about to be queued. Work ahead of it may have failed
    /// while it was being admitted, when [`fail`](Self::fail) could not see it yet.
    #[inline]
    pub(super) fn check_no_failure_ahead(&self) -> Result<()> {
        if !HAS_ANY_FAILED.load(Ordering::SeqCst) {
            return Ok(());
        }
        self.failure_ahead().map_or(Ok(()), Err)
    }

    /// Why they have to fail, if some of their pending work comes after work that has failed.
    fn failure_ahead(&self) -> Option<Error> {
        let list = self.list.lock().clone();
        for Member { series, .. } in &list {
            let Some(cause) = series.failure_ahead() else {
                continue;
            };
            if let Some(own) = series.failure() {
                return Some(own.clone());
            }
            let message = format!(
                "a call was queued behind another communicator's, which has failed: {cause}"
            );
            return Some(interop::error(cause.kind(), message));
        }
        None
    }

    /// [Fails](Self::fail) them, and waits up to `patience` for NCCL to let go. The caller has no handle locked.
    pub(super) fn abort(&self, reason: &Error, patience: Duration) -> Error {
        let reason = self.fail(reason);
        handle::wait_until_ended(&self.handles(), patience);
        reason
    }

    /// The error for other ranks that have not done their part. `action` reads on from "cannot".
    pub(super) fn timeout(&self, action: impl Display, timeout: Duration) -> Error {
        let mut message = format!(
            "{}, or has made a different call",
            too_late(action, timeout)
        );
        if self.count() > 1 {
            message.push_str(". If one thread drives several ranks, put their calls in a `Group`");
        }
        interop::error(ErrorKind::Timeout, message)
    }
}

/// Marks each communicator that has pending work behind failed work, and returns them with their
/// reasons. That work would send garbage to ranks which know nothing of the failure.
fn mark_followers() -> Vec<(Arc<Members>, Error)> {
    let mut unmarked: Vec<Arc<Members>> = ALL.all();
    let mut marked: Vec<(Arc<Members>, Error)> = Vec::new();
    // Marking one can put others behind a failure, so this repeats until it finds no more.
    loop {
        let before = marked.len();
        for members in std::mem::take(&mut unmarked) {
            match members.failure_ahead() {
                Some(reason) => {
                    let reason = members.mark_as_failed(&reason);
                    marked.push((members, reason));
                }
                None => unmarked.push(members),
            }
        }
        if marked.len() == before {
            return marked;
        }
    }
}
