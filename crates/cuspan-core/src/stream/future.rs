//! Waiting with `.await`, on any executor.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use parking_lot::Mutex;

use super::{Event, Stream, StreamOptions, Waitable};
use crate::context::Context;
use crate::error::Result;
use crate::graph;

/// The future of `(&stream).await` and `(&event).await`: the work that was queued when it was made.
///
/// The driver wakes it, so nothing polls meanwhile. After a fault it gives the error. It is safe to drop or
/// forget, which cancels nothing.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion(Arc<Mutex<Progress>>);

#[derive(Debug)]
enum Progress {
    Pending(Option<Waker>),
    Complete(Result<()>),
}

impl Completion {
    pub(crate) fn of(
        work: &impl Waitable,
        context: &Context,
        is_complete: impl FnOnce() -> Result<bool>,
    ) -> Self {
        let progress = Arc::new(Mutex::new(Progress::Pending(None)));
        let shared = progress.clone();
        let complete = move |result: Result<()>| {
            let before = std::mem::replace(&mut *shared.lock(), Progress::Complete(result));
            if let Progress::Pending(Some(waker)) = before {
                waker.wake();
            }
        };
        // A callback holds up its stream, so it gets one of its own.
        let watch = || {
            let side =
                Stream::create(context, StreamOptions::default(), context.device().default_resource()?)?;
            side.wait(work)?;
            side.add_callback(complete.clone())
        };
        match graph::refuse_in_capture("await GPU work").and_then(|()| is_complete()) {
            Ok(false) => watch().unwrap_or_else(|error| complete(Err(error))),
            known => complete(known.map(drop)),
        }
        Self(progress)
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        // Cloned and dropped outside the lock: both run the executor's code.
        let mut waker = Some(task.waker().clone());
        match &mut *self.0.lock() {
            Progress::Complete(result) => return Poll::Ready(result.clone()),
            Progress::Pending(stored) => std::mem::swap(stored, &mut waker),
        }
        Poll::Pending
    }
}

impl IntoFuture for &Stream {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::of(self, self.context(), || self.query())
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::of(self, self.context(), || self.query())
    }
}
