//! Running clean-up once some work is complete, without waiting for it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::{self, retry_once};
use crate::error::{ErrorKind, Result};
use crate::runtime::order::{self, Recorded};
use crate::runtime::{Access, Range, Tracker};

pub(in crate::runtime) type CleanUp = Box<dyn FnOnce() -> Result<()> + Send>;

/// Events that cover the pending work between them.
pub(in crate::runtime) fn incomplete_events(trackers: &[&Tracker]) -> Result<Vec<Arc<Recorded>>> {
    let mut events: Vec<Arc<Recorded>> = Vec::new();
    for pending in trackers
        .iter()
        .flat_map(|tracker| tracker.pending(Range::ALL, Access::Write))
    {
        if let Some(event) = order::event_for(&pending.stamp)?
            && !order::query_event(&event)?
        {
            events.push(event);
        }
    }
    Ok(events)
}

/// The same for a release, which goes ahead after a fault, since the GPU then runs nothing any more.
pub(in crate::runtime) fn events_before_release(
    trackers: &[&Tracker],
) -> Result<Vec<Arc<Recorded>>> {
    unless_faulted(|| incomplete_events(trackers))
}

/// Gives `find` a second chance, and takes a fault to mean that there is no work to wait for.
pub(in crate::runtime) fn unless_faulted(
    find: impl FnMut() -> Result<Vec<Arc<Recorded>>>,
) -> Result<Vec<Arc<Recorded>>> {
    match retry_once(find) {
        Err(error) if error.kind() == ErrorKind::Fault => Ok(Vec::new()),
        events => events,
    }
}

/// Runs `clean_up` now if the work is complete, and else later. It is leaked if the work cannot be waited for.
pub(in crate::runtime) fn release_after(trackers: &[&Tracker], clean_up: CleanUp) -> Result<()> {
    let clean_up = ManuallyDrop::new(clean_up);
    let events = events_before_release(trackers)?;
    if events.is_empty() {
        return ManuallyDrop::into_inner(clean_up)();
    }
    let left = Arc::new(Mutex::new((events.len(), Some(clean_up))));
    let count_down = move |outcome: Result<()>| {
        let is_over = outcome
            .err()
            .is_none_or(|error| error.kind() == ErrorKind::Fault);
        let due = {
            let (events, clean_up) = &mut *left.lock();
            *events -= usize::from(is_over);
            clean_up.take_if(|_| *events == 0)
        };
        due.map(ManuallyDrop::into_inner)
            .into_iter()
            .for_each(driver::release);
    };
    events
        .into_iter()
        .try_for_each(|event| super::by_callback(&event, Box::new(count_down.clone())))
}
