//! Calls about an event.

use cuspan_sys::driver::CUevent_st;

use super::{Failure, Status, output};

handle!(Event: CUevent_st);

impl Event {
    /// In the current context.
    pub(crate) fn create(flags: u32) -> Status<Self> {
        // SAFETY: `raw` is a valid place.
        output(|raw| unsafe { cu!(cuEventCreate_v2000(raw, flags)) }).map(Self)
    }

    pub(crate) fn sync(self) -> Status {
        // SAFETY: the event is live.
        unsafe { cu!(cuEventSynchronize_v2000(self.0)) }
    }

    pub(crate) fn query(self) -> Status<bool> {
        // SAFETY: the event is live.
        Failure::is_ready(unsafe { cu!(cuEventQuery_v2000(self.0)) })
    }

    pub(crate) fn milliseconds_since(self, start: Self) -> Status<f32> {
        // SAFETY: both events are live, and `time` is a valid place.
        output(|time| unsafe { cu!(cuEventElapsedTime_v2000(time, start.0, self.0)) })
    }

    /// The driver needs no current context.
    ///
    /// # Safety
    /// The event may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuEventDestroy_v4000(self.0)) }
    }
}
