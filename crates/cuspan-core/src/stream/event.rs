//! Events.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cuspan_sys::driver::{CUevent, CUevent_flags, CUevent_st, CUresult};
use parking_lot::Mutex;

use super::{Stream, Waitable, sealed};
use crate::context::Context;
use crate::device::Device;
use crate::driver::{Doing, Handle, Owned, Release, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::{self, CaptureId};
use crate::order::{self, Clock};

/// A point in a stream's work: to time it, or to wait for it. Clones are the same event.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, EventOptions};
///
/// let gpu = Device::new(0)?;
/// let stream = gpu.create_stream()?;
/// let timed = EventOptions::default().timing(true);
/// let (start, end) = (gpu.create_event_with(timed)?, gpu.create_event_with(timed)?);
/// stream.record(&start)?;
/// let _zeros = stream.zeros::<u8>(1 << 20)?;
/// stream.record(&end)?;
/// println!("{:?}", end.elapsed_since(&start)?);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(Arc<Owned<Inner>>);

struct Inner {
    raw: Handle<CUevent_st>,
    flags: u32,
    /// Locked across a record or a wait, so that it always describes what the driver has.
    recording: Mutex<Recording>,
    context: Context,
}

#[derive(Default)]
struct Recording {
    /// How often the event has been recorded.
    count: u64,
    covers: Clock,
    capture: Option<CaptureId>,
}

/// How to make an [`Event`]. The default is the cheapest: no timing, and waiters spin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct EventOptions {
    timing: bool,
    blocking_sync: bool,
    shareable: bool,
}

impl EventOptions {
    /// Whether it takes the time, for [`Event::elapsed_since`].
    pub fn timing(self, timing: bool) -> Self {
        Self { timing, ..self }
    }

    /// Whether [`Event::sync`] sleeps, which frees the processor and wakes a little later.
    pub fn blocking_sync(self, blocking_sync: bool) -> Self {
        Self { blocking_sync, ..self }
    }

    /// Whether other processes can be given it, on Linux. It then has no timing.
    pub fn shareable(self, shareable: bool) -> Self {
        Self { shareable, ..self }
    }

    pub(crate) fn flags(self) -> u32 {
        (CUevent_flags::CU_EVENT_INTERPROCESS.0 * u32::from(self.shareable))
            | (CUevent_flags::CU_EVENT_DISABLE_TIMING.0 * u32::from(!self.timing))
            | (CUevent_flags::CU_EVENT_BLOCKING_SYNC.0 * u32::from(self.blocking_sync))
    }
}

impl Event {
    pub(crate) fn create(context: &Context, options: EventOptions) -> Result<Self> {
        let (device, flags) = (context.device(), options.flags());
        if options.shareable && options.timing {
            return Err(Error::invalid("a shareable event cannot have timing"));
        }
        if options.shareable && !device.properties().ipc_event_supported()? {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} cannot share events between processes"),
            ));
        }
        let mut raw: CUevent = ptr::null_mut();
        let _current = context.enter()?;
        // SAFETY: `raw` is a valid place, and the context is current.
        unsafe { cu!(cuEventCreate_v2000(&mut raw, flags)) }
            .doing(|| format!("create an event on {device}"))?;
        Ok(Self::own(raw, context, flags))
    }

    /// Takes over a live event of `context`.
    pub(crate) fn own(raw: CUevent, context: &Context, flags: u32) -> Self {
        let inner = Inner { raw: Handle(raw), flags, recording: Mutex::default(), context: context.clone() };
        Self(Arc::new(Owned::new(inner)))
    }

    /// Its GPU.
    pub fn device(&self) -> Device {
        self.0.context.device()
    }

    /// Its context. Only streams of that context can record it.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Waits for the work before its latest record. An event that was never recorded is complete.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.watch(|| unsafe { cu!(cuEventSynchronize_v2000(self.as_raw())) }.ready(|| self.waiting()))
            .map(drop)
    }

    /// Whether the work before its latest record is complete. This does not wait.
    pub fn query(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.watch(|| unsafe { cu!(cuEventQuery_v2000(self.as_raw())) }.ready(|| self.waiting()))
    }

    /// The time from `start` to this event, after waiting for both.
    ///
    /// # Errors
    /// Unless both were made with [timing](EventOptions::timing) in one context, and recorded in that order.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        let refuse = |why: &str| Err(Error::invalid(format!("cannot time between two events: {why}")));
        if (self.0.flags | start.0.flags) & CUevent_flags::CU_EVENT_DISABLE_TIMING.0 != 0 {
            return refuse("make both with EventOptions::timing");
        }
        if self.context() != start.context() {
            return refuse("they are of different contexts");
        }
        start.sync()?;
        self.sync()?;
        let mut milliseconds: f32 = 0.0;
        let _current = self.context().enter()?;
        // SAFETY: both events are live, and `milliseconds` is a valid place.
        match unsafe { cu!(cuEventElapsedTime_v2000(&mut milliseconds, start.as_raw(), self.as_raw())) } {
            Err(failure) if failure.is(CUresult::CUDA_ERROR_INVALID_HANDLE) => {
                return refuse("one was never recorded");
            }
            status => status.doing(|| "time between two events")?,
        }
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3)
            .or_else(|_| refuse("the start came after the end"))
    }

    /// The driver's handle, valid while this event lives. Record it only through [`Stream::record`].
    pub fn as_raw(&self) -> CUevent {
        self.0.raw.0
    }

    /// Whether another process can record it.
    pub(crate) fn is_interprocess(&self) -> bool {
        self.0.flags & CUevent_flags::CU_EVENT_INTERPROCESS.0 != 0
    }

    fn watch(&self, is_complete: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let _current = self.context().enter()?;
        let count = match &*self.0.recording.lock() {
            Recording { capture: Some(_), .. } => return Err(recorded_in_capture()),
            recording => recording.count,
        };
        let complete = is_complete()?;
        let recording = self.0.recording.lock();
        if complete && recording.count == count && !self.is_interprocess() {
            order::learn(&recording.covers);
        }
        Ok(complete)
    }

    fn waiting(&self) -> String {
        format!("wait for an event of {}", self.device())
    }
}

fn recorded_in_capture() -> Error {
    Error::new(
        ErrorKind::Capture,
        "an event that was recorded in a capture can only be waited for by a stream in it",
    )
}

impl Stream {
    /// Makes `event` stand for the work that is queued now. The event must be of this stream's context.
    pub fn record(&self, event: &Event) -> Result<()> {
        if event.context() != self.context() {
            let (theirs, ours) = (event.device(), self.device());
            return Err(Error::invalid(format!(
                "cannot record an event of {theirs} on a stream of another context, on {ours}: \
                 make it with `stream.context().create_event()`"
            )));
        }
        let _current = self.context().enter()?;
        let slot = self.slot()?;
        let mut recording = event.0.recording.lock();
        // SAFETY: the event and the stream are live, and of one context.
        let record =
            || unsafe { cu!(cuEventRecord_v2000(event.as_raw(), self.as_raw())) }.doing(|| "record an event");
        let ((), covers) = order::observe(self.queue(), slot, record)?;
        *recording = Recording { count: recording.count + 1, covers, capture: graph::capture_id() };
        Ok(())
    }
}

impl Waitable for Event {}

impl sealed::Waitable for Event {
    fn precede(&self, _: crate::Private, stream: &Stream) -> Result<()> {
        stream.queue().check_usable()?;
        let slot = stream.slot()?;
        let recording = self.0.recording.lock();
        match (recording.capture, graph::capture_id()) {
            // Another process may have recorded it since, over work that we know nothing of.
            (None, None) if self.is_interprocess() => {
                order::follow_event(stream.queue(), slot, self.as_raw(), None)
            }
            (theirs, ours) if theirs == ours => {
                order::follow_event(stream.queue(), slot, self.as_raw(), Some(&recording.covers))
            }
            (Some(_), _) => Err(recorded_in_capture()),
            // A graph cannot depend on work outside it, but every replay comes after this wait.
            (None, _) => {
                drop(recording);
                self.sync()
            }
        }
    }
}

impl Release for Inner {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the event. The driver needs no current context for this.
        unsafe { cu!(cuEventDestroy_v4000(self.raw.0)) }.doing(|| "destroy an event")
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device()).field("raw", &self.as_raw()).finish()
    }
}
