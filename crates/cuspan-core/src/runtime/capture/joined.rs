//! A capture that another library has begun, and whose replays we never see.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{key_of, refused};
use crate::driver::{self, Doing, Relaxed};
use crate::error::Result;
use crate::runtime::{Owner, Stream, Tracker, Use};

thread_local! {
    static JOINED: RefCell<Option<State>> = const { RefCell::new(None) };
}

/// What such graphs refer to, by address. We never learn that a graph is gone.
static KEPT: Mutex<BTreeMap<usize, Owner>> = Mutex::new(BTreeMap::new());

struct State {
    /// The id of the stream's timeline.
    stream: u64,
    /// The keys of the trackers of the memory that its work may use.
    borrowed: BTreeSet<usize>,
}

fn with<R>(visit: impl FnOnce(&mut State) -> R) -> Option<R> {
    JOINED
        .try_with(|joined| joined.borrow_mut().as_mut().map(visit))
        .ok()
        .flatten()
}

/// While it lives, this thread counts as capturing.
pub(crate) struct Joined {
    _relaxed: Relaxed,
}

impl Joined {
    pub(crate) fn begin(stream: &Stream) -> Result<Self> {
        let (timeline, relaxed) = (
            &stream.queue().timeline,
            Relaxed::enter().doing(|| "join a capture")?,
        );
        timeline
            .begin_capture(false, false)
            .map_err(|_| refused("cannot join a capture twice"))?;
        JOINED
            .try_with(|joined| {
                joined.replace(Some(State {
                    stream: timeline.id(),
                    borrowed: BTreeSet::new(),
                }))
            })
            .map_err(|_| refused("cannot join a capture on a thread that is ending"))?;
        driver::set_has_capture(true);
        Ok(Self { _relaxed: relaxed })
    }

    /// Lets the capture's work use this memory.
    pub(crate) fn admit(&self, tracker: &Tracker) {
        with(|state| state.borrowed.insert(key_of(tracker)));
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        driver::set_has_capture(false);
        let _ = JOINED.try_with(RefCell::take);
    }
}

/// Whether what this thread queues goes into another library's graph: see [`Device::join_capture`](crate::Device::join_capture).
#[inline]
pub fn is_in_joined_capture() -> bool {
    driver::is_capturing() && with(|_| ()).is_some()
}

/// Fails in such a capture. `action` reads on from "cannot".
pub(crate) fn refuse_if_joined(action: &str) -> Result<()> {
    if is_in_joined_capture() {
        return Err(refused(format!(
            "cannot {action} in a capture that another library has begun"
        )));
    }
    Ok(())
}

/// Fails unless the work is on the joined stream, and uses only what was borrowed for it.
pub(super) fn check(streams: &[&Stream], uses: &[Use<'_>]) -> Result<()> {
    let is_joined =
        |stream: &Stream| with(|state| state.stream) == Some(stream.queue().timeline.id());
    if let Some(other) = streams.iter().find(|stream| !is_joined(stream)) {
        refuse_if_joined(&format!(
            "use {}, which is not the loan's,",
            other.queue().label()
        ))?;
    }
    let is_borrowed =
        |used: &Use<'_>| with(|state| state.borrowed.contains(&key_of(used.tracker))) == Some(true);
    uses.iter()
        .find(|used| !is_borrowed(used))
        .map_or(Ok(()), |used| {
            refuse_if_joined(&format!(
                "use {}, which is not borrowed from the loan,",
                used.owner.share().describe()
            ))
        })
}

/// Keeps these until the process ends.
pub(super) fn keep(values: impl IntoIterator<Item = Owner>) {
    KEPT.lock().extend(
        values
            .into_iter()
            .map(|value| (Arc::as_ptr(&value).addr(), value)),
    );
}
