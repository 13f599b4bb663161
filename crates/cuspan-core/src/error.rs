//! The one error type.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// The result of a cuspan call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The message names the operation, the objects, the driver's code and, where one is known,
/// the cure; [`kind`](Error::kind) is for programs.
#[doc(alias(
    "CUresult",
    "cuGetErrorName",
    "cuGetErrorString",
    "cudaError_t",
    "cudaGetErrorString"
))]
#[doc(alias("CUDAError", "NVRTCError", "DriverError", "CompileError"))]
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    driver_code: Option<u32>,
    library_status: Option<(&'static str, i32)>,
    log: Option<String>,
    source: Option<Arc<Source>>,
}

/// It is only ever read, so an [`Error`] can cross `catch_unwind` whatever its source.
type Source = AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>;

/// The classes of [`Error`] that a caller can act on.
///
/// A function's docs list the kinds that are its own. Besides those:
///
/// - Any call that reaches the driver can give [`NoDriver`](Self::NoDriver), [`Fault`](Self::Fault),
///   [`NotPermitted`](Self::NotPermitted), [`OutOfMemory`](Self::OutOfMemory) and [`Driver`](Self::Driver), or
///   [`Unsupported`](Self::Unsupported) if the driver is too old for it.
/// - Any work on memory can give [`InUse`](Self::InUse) if that is held, [`InvalidInput`](Self::InvalidInput) if it is a growable
///   buffer that is asleep or has shrunk, and [`Capture`](Self::Capture) if it was allocated in a capture that has not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No usable CUDA driver is installed.
    NoDriver,
    /// The driver sees no GPU.
    #[doc(alias("CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice"))]
    NoDevice,
    /// NVRTC, nvJitLink, NCCL or cuBLASLt is not installed.
    MissingLibrary,
    /// The GPU, the driver or a library cannot do this.
    Unsupported,
    /// Device or pinned memory has run out.
    #[doc(alias(
        "CUDA_ERROR_OUT_OF_MEMORY",
        "cudaErrorMemoryAllocation",
        "CUDAOutOfMemoryError"
    ))]
    OutOfMemory,
    /// Compiling, linking or loading device code failed. See [`Error::log`].
    Compile,
    /// A kernel faulted or the GPU failed. All GPU work of this process fails from now on.
    Fault,
    /// An argument was wrong. Nothing was changed.
    InvalidInput,
    /// The memory is held by a host guard or an interop scope, or its loan has ended.
    InUse,
    /// The call does not go with a graph capture that is under way. The capture goes on.
    Capture,
    /// One GPU may not, or cannot, reach another's memory.
    PeerAccess,
    /// A file could not be read or written.
    Io,
    /// A wait ran out of time, or a call needs an idle GPU and a stream stays blocked.
    Timeout,
    /// A collective failed, such as when another rank died.
    Collective,
    /// CUDA cannot be used here: in a host callback, in a scope that only queues, or in a process forked after its first use.
    NotPermitted,
    /// Any other failure that the driver reported. See [`Error::driver_code`].
    Driver,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (driver_code, library_status, log, source) = Default::default();
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            driver_code,
            library_status,
            log,
            source,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn with_driver_code(mut self, code: u32) -> Self {
        Arc::make_mut(&mut self.0).driver_code = Some(code);
        self
    }

    /// Attaches a compiler's log, which also ends the message.
    pub(crate) fn with_log(mut self, log: impl Into<String>) -> Self {
        let (details, log) = (Arc::make_mut(&mut self.0), log.into());
        if !log.trim().is_empty() {
            details.message = format!("{}\n{}", details.message, log.trim_end());
        }
        details.log = Some(log);
        self
    }

    /// Gives it a cause, for [`source`](std::error::Error::source). The message stays as it is.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Arc::make_mut(&mut self.0).source = Some(Arc::new(AssertUnwindSafe(source.into())));
        self
    }

    /// Gives it the status that a library returned, for [`library_status`](Self::library_status). The message stays as
    /// it is.
    #[must_use]
    pub fn with_library_status(mut self, library: &'static str, status: i32) -> Self {
        Arc::make_mut(&mut self.0).library_status = Some((library, status));
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver's `CUresult`, if the error came from the driver.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.driver_code
    }

    /// The library other than the driver that failed, such as `"NCCL"` or `"NVRTC"`, and the status that it returned.
    pub fn library_status(&self) -> Option<(&'static str, i32)> {
        self.0.library_status
    }

    /// The log of the compiler, linker or loader that failed.
    #[doc(alias("nvrtcGetProgramLog", "nvJitLinkGetErrorLog", "get_error_log"))]
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| &*source.0 as _)
    }
}

// `main` and `unwrap` print this form, so it has to read as well as the message does.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{:?}]", self.0.message, self.0.kind)
    }
}

/// The error of a call that took a value, which it hands back. `?` turns it into an [`Error`].
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    pub(crate) error: Error,
    pub(crate) value: T,
}

impl<T> Refused<T> {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// What went wrong, and the value, unchanged.
    pub fn into_parts(self) -> (Error, T) {
        (self.error, self.value)
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

/// Shows a number of bytes in binary units.
pub(crate) struct Bytes(pub(crate) usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let power = self.0.max(1).ilog2() / 10;
        let scaled = format!("{:.1}", self.0 as f64 / 1024f64.powi(power as i32));
        write!(
            f,
            "{} {}",
            scaled.trim_end_matches(".0"),
            UNITS[power as usize]
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_shown_in_the_largest_unit_that_fits() {
        let shown = [0, 1023, 1536, 96 << 30].map(|bytes| Bytes(bytes).to_string());
        assert_eq!(shown, ["0 bytes", "1023 bytes", "1.5 KiB", "96 GiB"]);
    }
}
