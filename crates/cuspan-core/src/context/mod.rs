//! Contexts.

mod attachments;
mod current;
mod registry;

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::Arc;

use cuspan_sys::driver::{CUcontext, CUctx_st, CUevent_st};
use parking_lot::Mutex;

use attachments::Attachments;
pub(crate) use current::{Current, current, set_current};

use crate::device::Device;
use crate::driver::{self, Doing, Handle, Owned, Release, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::stream::{Event, EventOptions, Stream, StreamOptions};
use crate::{order, peers};

/// Keeps a foreign object alive.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

/// A context of one GPU. Most programs use only the primary context, and never name this type.
///
/// Clones share the context. One that was created lives until its last handle, stream, buffer and module are
/// gone; the primary context lives as long as the process.
#[derive(Clone)]
pub struct Context {
    // Dropped first, so that it ends the context's attachments while the context is still there.
    lease: Option<Arc<Owned<Lease>>>,
    shared: Arc<Owned<Shared>>,
}

struct Shared {
    raw: Handle<CUctx_st>,
    device: Device,
    origin: Origin,
    spare_events: Mutex<Vec<Handle<CUevent_st>>>,
    attachments: Attachments,
}

enum Origin {
    Primary,
    Created,
    Adopted(#[expect(dead_code, reason = "held to keep the context alive")] Owner),
}

/// Counts the users of a context. What is attached to the context holds it without a lease, so that the two
/// do not keep each other alive.
struct Lease(Context);

impl Context {
    fn new(raw: CUcontext, device: Device, origin: Origin) -> Self {
        let leased = !matches!(origin, Origin::Primary);
        let shared = Shared {
            raw: Handle(raw),
            device,
            origin,
            spare_events: Mutex::default(),
            attachments: Attachments::new(),
        };
        let bare = Self { lease: None, shared: Arc::new(Owned::new(shared)) };
        Self { lease: leased.then(|| Arc::new(Owned::new(Lease(bare.clone())))), ..bare }
    }

    /// Makes the context known, and lets it reach the peers that its GPU has been granted.
    fn admit(self) -> Result<Self> {
        peers::admit_context(&self, || registry::add(&self))?;
        Ok(self)
    }

    pub(crate) fn primary(device: Device) -> Result<&'static Self> {
        device.gpu().primary.get(|| {
            let mut raw: CUcontext = ptr::null_mut();
            // SAFETY: `raw` is a valid place. The context is never released.
            unsafe { cu!(cuDevicePrimaryCtxRetain_v7000(&mut raw, device.as_raw())) }
                .doing(|| format!("open the primary context of {device}"))?;
            Self::new(raw, device, Origin::Primary).admit()
        })
    }

    pub(crate) fn create(device: Device) -> Result<Self> {
        let mut raw: CUcontext = ptr::null_mut();
        let action = || format!("create a context on {device}");
        // SAFETY: `raw` is a valid place.
        unsafe { cu!(cuCtxCreate_v3020(&mut raw, 0, device.as_raw())) }.doing(action)?;
        let context = Self::new(raw, device, Origin::Created);
        // SAFETY: `raw` is a valid place. Creating pushed the context, and this takes it off again.
        unsafe { cu!(cuCtxPopCurrent_v4000(&mut raw)) }.doing(action)?;
        context.admit()
    }

    /// Adopts another library's context. `owner` is dropped once cuspan no longer uses the context.
    ///
    /// A context that cuspan knows already, such as a primary one, gives the same `Context` again.
    ///
    /// # Safety
    /// `raw` must be a context that stays valid for as long as `owner` lives.
    pub unsafe fn from_raw(raw: CUcontext, owner: impl Send + Sync + 'static) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(raw, Arc::new(owner)) }
    }

    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    pub(crate) unsafe fn adopt(raw: CUcontext, owner: Owner) -> Result<Self> {
        if raw.is_null() {
            return Err(Error::invalid("cannot adopt a null context"));
        }
        if let Some(known) = Self::known(raw)? {
            return Ok(known);
        }
        let device = Current::enter(raw).and_then(|_current| Device::current())?;
        Self::new(raw, device, Origin::Adopted(owner)).admit()
    }

    /// The context with this handle, if it is one of ours, an adopted one or a primary one.
    pub(crate) fn known(raw: CUcontext) -> Result<Option<Self>> {
        driver::init()?;
        if raw.is_null() {
            return Ok(None);
        }
        if let Some(known) = registry::all().into_iter().find(|context| context.as_raw() == raw) {
            return Ok(Some(known));
        }
        let device = Current::enter(raw).and_then(|_current| Device::current())?;
        let (mut flags, mut active): (u32, i32) = (0, 0);
        // SAFETY: both are valid places.
        unsafe { cu!(cuDevicePrimaryCtxGetState_v7000(device.as_raw(), &mut flags, &mut active)) }
            .doing(|| format!("look at the primary context of {device}"))?;
        let primary = (active != 0).then(|| Self::primary(device)).transpose()?;
        Ok(primary.filter(|primary| primary.as_raw() == raw).cloned())
    }

    /// The live contexts that cuspan knows.
    pub(crate) fn all() -> Vec<Self> {
        registry::all()
    }

    /// The live contexts of a GPU that cuspan knows.
    pub(crate) fn all_of(device: Device) -> Result<Vec<Self>> {
        driver::permitted().doing(|| format!("use {device}"))?;
        Ok(registry::all().into_iter().filter(|context| context.device() == device).collect())
    }

    /// Its GPU.
    #[inline]
    pub fn device(&self) -> Device {
        self.shared.device
    }

    /// Whether it is its GPU's primary context.
    pub fn is_primary(&self) -> bool {
        matches!(self.shared.origin, Origin::Primary)
    }

    /// Makes a non-blocking stream that allocates from this thread's memory resource.
    pub fn create_stream(&self) -> Result<Stream> {
        self.create_stream_with(StreamOptions::default())
    }

    /// Makes a stream with a priority, or a blocking one.
    pub fn create_stream_with(&self, options: StreamOptions) -> Result<Stream> {
        Stream::create(self, options, self.device().memory_resource()?)
    }

    /// Makes an event without timing.
    pub fn create_event(&self) -> Result<Event> {
        self.create_event_with(EventOptions::default())
    }

    /// Makes an event for timing, or one whose waiters sleep.
    pub fn create_event_with(&self, options: EventOptions) -> Result<Event> {
        Event::create(self, options)
    }

    /// Waits for all work in this context. It is refused while one of its streams is being captured.
    pub fn sync(&self) -> Result<()> {
        self.wait_idle()?;
        // Host callbacks have run by now, and what they dropped has yet to be freed.
        if driver::flush_releases() { self.wait_idle() } else { Ok(()) }
    }

    fn wait_idle(&self) -> Result<()> {
        let _current = self.enter()?;
        order::sync_context(self, || {
            // SAFETY: the context is current.
            unsafe { cu!(cuCtxSynchronize_v2000()) }.doing(|| format!("sync {}", self.device()))
        })
    }

    /// The driver's handle, valid while this context lives.
    #[inline]
    pub fn as_raw(&self) -> CUcontext {
        self.shared.raw.0
    }

    /// Makes this context current until the guard is dropped.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Current> {
        Current::enter(self.as_raw())
    }

    /// A handle that does not count as a user, for what the context itself keeps.
    pub(crate) fn unleased(&self) -> Self {
        Self { lease: None, shared: self.shared.clone() }
    }

    /// Events that the ordering record has finished with.
    pub(crate) fn spare_events(&self) -> &Mutex<Vec<Handle<CUevent_st>>> {
        &self.shared.spare_events
    }
}

impl Release for Lease {
    fn release(self) -> Result<()> {
        self.0.shared.attachments.end();
        // This also lets go of the events that stand for its closed streams.
        driver::twice(|| self.0.wait_idle()).inspect_err(|error| {
            if error.kind() == ErrorKind::Fault {
                order::forget_context(&self.0);
            }
        })
    }
}

impl Release for Shared {
    fn release(self) -> Result<()> {
        peers::forget_context(self.raw.0);
        let mut status = Ok(());
        for event in self.spare_events.into_inner() {
            // SAFETY: nothing else has the event.
            status = status.and(unsafe { cu!(cuEventDestroy_v4000(event.0)) });
        }
        if let Origin::Created = self.origin {
            // SAFETY: everything that belongs to the context held a handle to it, and so is gone.
            status = status.and(unsafe { cu!(cuCtxDestroy_v4000(self.raw.0)) });
        }
        status.doing(|| format!("destroy a context of {}", self.device))
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw()
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_raw().hash(state);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("device", &self.device()).field("raw", &self.as_raw()).finish()
    }
}
