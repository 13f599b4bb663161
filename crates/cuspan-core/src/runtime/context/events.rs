//! A context's spare events.
//!
//! The driver creates and destroys an event only while no thread of the context is held up by a full queue, however
//! unrelated that thread is. So events are made several at a time, and used again.

use cuspan_sys::driver::CUevent_flags;

use super::Context;
use crate::driver::{self, Doing, Status};

const MADE_AT_ONCE: usize = 8;
const MOST_SPARE: usize = 256;

/// An event without timing, which goes back to its context when dropped.
pub(crate) struct PooledEvent {
    pub(crate) raw: driver::Event,
    /// Without a lease.
    pub(crate) context: Context,
}

impl PooledEvent {
    /// `context` is current.
    pub(crate) fn take(context: &Context) -> Status<Self> {
        let own = |raw: driver::Event| Self {
            raw,
            context: context.unleased(),
        };
        let spare = context.shared.spare_events.lock().pop();
        if let Some(raw) = spare {
            return Ok(own(raw));
        }
        let create = || driver::Event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING.0).map(own);
        (1..MADE_AT_ONCE).try_for_each(|_| create().map(drop))?;
        create()
    }
}

impl Drop for PooledEvent {
    fn drop(&mut self) {
        if driver::is_forked() {
            return;
        }
        // A wait that is queued already is not affected by the event's next record.
        let mut spare = self.context.shared.spare_events.lock();
        if spare.len() < MOST_SPARE {
            return spare.push(self.raw);
        }
        drop(spare);
        let (raw, context) = (self.raw, self.context.clone());
        let destroy = move || {
            // SAFETY: nothing else has the event, and its context is kept until now.
            unsafe { raw.destroy() }.doing(|| format!("destroy an event of {}", context.device()))
        };
        driver::release(destroy);
    }
}
