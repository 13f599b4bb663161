//! Just enough over the raw driver to keep tests short. It orders nothing by itself.

use std::error::Error;
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::AtomicU32;

use cuspan_sim::{Finding, FindingKind};
pub use cuspan_sys::driver::*;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Calls the driver, and gives its code.
macro_rules! code {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = crate::cuda::driver().$name().expect("the driver has the function");
        // SAFETY: tests pass valid host pointers. Bad handles and device addresses go only where a driver
        // checks them.
        unsafe { function($($argument),*) }
    }};
}

/// Calls the driver, and gives a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        crate::cuda::checked(stringify!($name), code!($name($($argument),*)))
    };
}

/// Calls a function whose first parameter is for its result, and gives that.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut out = Default::default();
        call!($name(&mut out, $($argument),*)).map(|()| out)
    }};
}

/// Asserts a call's code.
macro_rules! answers {
    ($name:ident($($argument:expr),* $(,)?) => $code:ident) => {
        assert_eq!(code!($name($($argument),*)), crate::cuda::CUresult::$code, stringify!($name))
    };
}

mod gate;
mod program;

pub use gate::{Blocker, Flag};
pub use program::{Module, compile};

#[derive(Debug)]
pub struct Failure(pub &'static str, pub CUresult);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with code {}", self.0, self.1.0)
    }
}

impl Error for Failure {}

pub fn checked(name: &'static str, code: CUresult) -> std::result::Result<(), Failure> {
    if code == CUresult::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(Failure(name, code))
    }
}

pub fn driver() -> &'static Driver {
    Driver::load().expect("the harness provides a driver")
}

/// Makes a GPU's primary context current. It stays retained.
pub fn enter(gpu: i32) -> Result<CUcontext> {
    call!(cuInit_v2000(0))?;
    let context = get!(cuDevicePrimaryCtxRetain_v7000(gpu))?;
    call!(cuCtxSetCurrent_v4000(context))?;
    Ok(context)
}

/// A non-blocking stream of the current context.
pub fn stream() -> Result<CUstream> {
    Ok(get!(cuStreamCreate_v2000(1))?)
}

/// A new event of the current context, recorded on `stream`.
pub fn record(stream: CUstream) -> Result<CUevent> {
    let event = get!(cuEventCreate_v2000(0))?;
    call!(cuEventRecord_v2000(event, stream))?;
    Ok(event)
}

/// Makes `later` wait for what is queued on `earlier`, whose context must be current.
pub fn order(earlier: CUstream, later: CUstream) -> Result {
    let event = record(earlier)?;
    call!(cuStreamWaitEvent_v3020(later, event, 0))?;
    Ok(call!(cuEventDestroy_v4000(event))?)
}

pub fn sync() -> Result {
    Ok(call!(cuCtxSynchronize_v2000())?)
}

pub fn fill(stream: CUstream, at: u64, value: u32, words: usize) -> Result {
    Ok(call!(cuMemsetD32Async_v3020(at, value, words, stream))?)
}

pub fn read<T: Copy + Default>(stream: CUstream, at: u64, count: usize) -> Result<Vec<T>> {
    let mut values = vec![T::default(); count];
    call!(cuMemcpyDtoHAsync_v3020(
        values.as_mut_ptr().cast(),
        at,
        size_of_val(&values[..]),
        stream
    ))?;
    call!(cuStreamSynchronize_v2000(stream))?;
    Ok(values)
}

/// A plain allocation of the current context.
pub struct Memory(pub u64);

impl Memory {
    pub fn new(bytes: usize) -> Result<Self> {
        Ok(Self(get!(cuMemAlloc_v3020(bytes))?))
    }

    /// Returns once the values have arrived.
    pub fn from<T: Copy>(values: &[T]) -> Result<Self> {
        let memory = Self::new(size_of_val(values))?;
        call!(cuMemcpyHtoD_v3020(
            memory.0,
            values.as_ptr().cast(),
            size_of_val(values)
        ))?;
        sync()?;
        Ok(memory)
    }

    /// Reads it once everything in the context is over.
    pub fn zeros(bytes: usize) -> Result<Self> {
        Self::from(&vec![0u8; bytes])
    }

    pub fn values<T: Copy + Default>(&self, count: usize) -> Result<Vec<T>> {
        sync()?;
        read(std::ptr::null_mut(), self.0, count)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        code!(cuMemFree_v3020(self.0));
    }
}

/// A kernel argument.
pub fn arg<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// Kernels that touch chosen words of memory.
pub fn words() -> Result<Module> {
    Module::build(include_str!("words.cu"))
}

/// Pinned host memory that stays allocated.
pub fn pinned(words: usize) -> Result<&'static [AtomicU32]> {
    let first: *mut c_void = get!(cuMemHostAlloc_v2020(4 * words, 1))?;
    // SAFETY: the memory is that long and aligned, and is never freed.
    Ok(unsafe { std::slice::from_raw_parts(first.cast(), words) })
}

pub fn on_device(gpu: i32) -> CUmemLocation {
    let mut location = CUmemLocation {
        type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        ..Default::default()
    };
    location.__bindgen_anon_1.id = gpu;
    location
}

pub fn pool_properties(gpu: i32) -> CUmemPoolProps {
    let pinned = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemPoolProps {
        allocType: pinned,
        location: on_device(gpu),
        ..Default::default()
    }
}

pub fn grant(pool: CUmemoryPool, accessor: i32) -> Result {
    let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    Ok(call!(cuMemPoolSetAccess_v11020(
        pool,
        &CUmemAccessDesc {
            location: on_device(accessor),
            flags
        },
        1
    ))?)
}

pub fn begin_capture(stream: CUstream) -> Result {
    Ok(call!(cuStreamBeginCapture_v10010(
        stream,
        CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
    ))?)
}

pub fn end_capture(stream: CUstream) -> std::result::Result<CUgraph, Failure> {
    let mut graph = std::ptr::null_mut();
    call!(cuStreamEndCapture_v10000(stream, &mut graph)).map(|()| graph)
}

/// Asserts that the simulator has found exactly one thing, of this kind and with these words in it.
#[track_caller]
pub fn found(kind: FindingKind, words: &[&str]) {
    let findings = cuspan_sim::take_findings();
    let fits = |finding: &Finding| {
        finding.kind() == kind && words.iter().all(|word| finding.to_string().contains(word))
    };
    assert!(
        findings.len() == 1 && fits(&findings[0]),
        "wanted {kind:?} with {words:?}, but got {findings:#?}"
    );
}

/// How findings name a stream.
pub fn named(stream: CUstream) -> String {
    format!("stream {stream:p}")
}

/// Whether GPU 0 has concurrent managed access, which it lacks under WSL.
pub fn has_managed_memory() -> Result<bool> {
    let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
    Ok(get!(cuDeviceGetAttribute_v2000(attribute, 0))? != 0)
}
