//! GPUs.

mod arch;
mod gpu;
mod properties;
mod property_table;
mod singleton;
mod uuid;

use std::fmt;
use std::hash::{Hash, Hasher};

use cuspan_sys::driver::CUdevice;

pub use arch::Arch;
use gpu::Gpu;
pub use properties::{ComputeMode, DeviceProperties, NumaConfig, PropertyValue, RdmaWriteOrdering};
use singleton::Singleton;
pub use uuid::Uuid;

use super::{Context, Event, EventOptions, context};
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};

/// A GPU, and the place to start.
///
/// Making one creates no context. The chosen context and the memory resource belong to the calling thread:
/// on another thread the same handle names that thread's choices. Everything else is one per process.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::Device;
///
/// for gpu in Device::all()? {
///     println!("{gpu}: {}, {} multiprocessors", gpu.arch(), gpu.properties().multiprocessor_count()?);
/// }
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias("CUdevice", "CudaContext"))]
#[derive(Clone, Copy)]
pub struct Device(&'static Gpu);

impl Device {
    /// How many GPUs are visible, which may be 0.
    ///
    /// # Errors
    /// [`ErrorKind::NoDriver`] if there is no driver to ask.
    #[doc(alias(
        "cuDeviceGetCount",
        "cudaGetDeviceCount",
        "get_num_devices",
        "device_count"
    ))]
    pub fn count() -> Result<usize> {
        driver::init()
    }

    /// Every visible GPU, by ordinal.
    ///
    /// # Errors
    /// As for [`count`](Self::count).
    #[doc(alias = "get_all_devices")]
    pub fn all() -> Result<Vec<Self>> {
        (0..Self::count()?).map(Self::new).collect()
    }

    /// The GPU with this ordinal.
    ///
    /// # Errors
    /// [`ErrorKind::NoDriver`] if there is no driver, [`ErrorKind::NoDevice`] if there is no GPU at all, and
    /// [`ErrorKind::InvalidInput`], with the valid range, for a bad ordinal.
    #[doc(alias("cuInit", "cuDeviceGet", "cudaSetDevice"))]
    pub fn new(ordinal: usize) -> Result<Self> {
        Gpu::get(ordinal).map(Self)
    }

    /// The GPU of the thread's current context, or GPU 0 if none is current.
    ///
    /// # Errors
    /// [`ErrorKind::NoDriver`] if there is no driver, and [`ErrorKind::NoDevice`] if there is no GPU.
    #[doc(alias("cuCtxGetDevice", "cudaGetDevice"))]
    pub fn current() -> Result<Self> {
        let has_context = driver::init()? > 0 && !context::current()?.raw().is_null();
        let raw = if has_context {
            driver::device::current().doing(|| "find the current GPU")?
        } else {
            0
        };
        // The driver's handle for a GPU is its ordinal.
        Self::new(raw as usize)
    }

    /// Its place among the visible GPUs.
    #[doc(alias = "device_id")]
    #[inline]
    pub fn ordinal(self) -> usize {
        self.0.ordinal
    }

    /// Its product name.
    #[doc(alias = "cuDeviceGetName")]
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Its identity across processes.
    #[doc(alias("cuDeviceGetUuid", "to_system_device"))]
    pub fn uuid(self) -> Uuid {
        self.0.uuid
    }

    /// Its address on the bus, as `domain:bus:device.function`.
    #[doc(alias("cuDeviceGetPCIBusId", "cudaDeviceGetPCIBusId"))]
    pub fn pci_bus_id(self) -> &'static str {
        &self.0.pci_bus_id
    }

    /// Its compute capability, as major and minor.
    pub fn compute_capability(self) -> (u32, u32) {
        (self.0.arch.major(), self.0.arch.minor())
    }

    /// The architecture to compile for.
    pub fn arch(self) -> Arch {
        self.0.arch
    }

    /// Its limits and features.
    #[doc(alias(
        "cuDeviceGetAttribute",
        "cudaDeviceGetAttribute",
        "cudaGetDeviceProperties",
        "attribute"
    ))]
    pub fn properties(self) -> &'static DeviceProperties {
        &self.0.properties
    }

    /// Its memory in bytes.
    #[doc(alias("cuDeviceTotalMem", "total_mem"))]
    pub fn total_memory(self) -> usize {
        self.0.total_memory
    }

    /// The bytes that no process is using. What a pool keeps for reuse counts as used.
    #[doc(alias("cuMemGetInfo", "cudaMemGetInfo", "mem_get_info"))]
    pub fn free_memory(self) -> Result<usize> {
        let context = self.context()?;
        let _current = context.enter()?;
        driver::device::free_memory().doing(|| format!("read the free memory of {self}"))
    }

    /// Whether the driver says that this GPU can reach `owner`'s memory. A GPU can always reach its own.
    #[doc(alias("cuDeviceCanAccessPeer", "cudaDeviceCanAccessPeer"))]
    pub fn can_access_peer(self, owner: Self) -> Result<bool> {
        if self == owner {
            return Ok(true);
        }
        driver::device::can_access_peer(self.0.raw, owner.0.raw)
            .doing(|| format!("ask whether {self} can reach {owner}"))
    }

    /// The context that this thread's new streams and events go to: the one chosen with
    /// [`set_current`](Self::set_current), or else the primary context, which other CUDA libraries share.
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    pub fn context(self) -> Result<Context> {
        singleton::with(self, |own| own.context.clone())
            .map_or_else(|| Context::primary(self).cloned(), Ok)
    }

    /// Makes a further context on this GPU. The current context stays as it is.
    #[doc(alias("cuCtxCreate", "new_non_primary"))]
    pub fn create_context(self) -> Result<Context> {
        Context::create(self)
    }

    /// Makes `context`, or with `None` the primary context, current on this thread, and hands back the one that
    /// was current before. A foreign context is handed back only if it was adopted.
    ///
    /// cuspan itself never needs a current context. This is for other libraries, and for choosing the context
    /// that [`context`](Self::context) answers with.
    ///
    /// # Errors
    /// [`ErrorKind::InUse`] inside an [interop scope](crate::interop::Scope), which puts the caller's context back as it ends,
    /// and [`ErrorKind::InvalidInput`] if the context is another GPU's.
    #[doc(alias("cuCtxSetCurrent", "cudaSetDevice", "bind_to_thread"))]
    pub fn set_current(self, context: Option<&Context>) -> Result<Option<Context>> {
        if driver::is_in_scope() {
            let message = "cannot set the current context inside an interop scope: run a nested scope instead";
            return Err(Error::new(ErrorKind::InUse, message));
        }
        let context = context.map_or_else(|| Context::primary(self), Ok)?;
        if context.device() != self {
            return Err(Error::invalid(format!(
                "cannot make a context of {} current for {self}",
                context.device()
            )));
        }
        let before = Context::known(context::current()?)?;
        context::set_current(context.raw())?;
        let _replaced = singleton::with(self, |own| {
            let stream = own.stream.take_if(|stream| stream.context() != context);
            (stream, own.context.replace(context.clone()))
        });
        Ok(before)
    }

    /// Makes an event without timing.
    #[doc(alias("cuEventCreate", "cudaEventCreate", "new_event"))]
    pub fn create_event(self) -> Result<Event> {
        self.create_event_with(EventOptions::default())
    }

    /// Makes an event for timing, or one whose waiters sleep.
    ///
    /// # Errors
    /// As for [`Context::create_event_with`].
    #[doc(alias = "cudaEventCreateWithFlags")]
    pub fn create_event_with(self, options: EventOptions) -> Result<Event> {
        self.context()?.create_event_with(options)
    }

    /// Waits for all work on this GPU, in every context that cuspan knows.
    ///
    /// # Errors
    /// As for [`Context::sync`].
    #[doc(alias("cuCtxSynchronize", "cudaDeviceSynchronize", "synchronize"))]
    pub fn sync(self) -> Result<()> {
        Context::all_of(self)?.iter().try_for_each(Context::sync)
    }

    /// The driver's handle.
    #[doc(alias("handle", "cu_device"))]
    pub fn as_raw(self) -> CUdevice {
        self.0.raw
    }

    /// The process's one value of type `T` for this GPU.
    #[inline]
    pub(crate) fn attachment<T: Send + Sync + 'static>(self, make: impl Fn() -> T) -> &'static T {
        self.0.attachments.get(make)
    }

    /// Looks at or changes what the calling thread has for this GPU. See [`singleton::with`].
    pub(crate) fn with_singleton<R>(self, visit: impl FnOnce(&mut Singleton) -> R) -> R {
        singleton::with(self, visit)
    }

    pub(super) fn gpu(self) -> &'static Gpu {
        self.0
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl PartialOrd for Device {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Device {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.ordinal().cmp(&other.ordinal())
    }
}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal().hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.ordinal(), self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.ordinal()).finish()
    }
}
