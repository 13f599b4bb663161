//! From a driver's return code to an [`Error`]. Nothing is formatted until a call has failed.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use cuspan_sys::driver::{CUresult, Driver};
use cuspan_sys::{LoadError, MissingFunction};

use super::Restriction;
use crate::error::{Error, ErrorKind, Result};

/// How a driver call ended.
pub(crate) type Status<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The code, and the function that returned it.
    Code(CUresult, &'static str),
    Missing(MissingFunction),
    NoDriver(Box<LoadError>),
    Forked,
    Restricted(Restriction),
}

impl Failure {
    #[inline]
    pub(crate) fn check(code: CUresult, function: &'static str) -> Status {
        if code == CUresult::CUDA_SUCCESS {
            Ok(())
        } else {
            Err(Self::Code(code, function))
        }
    }

    /// For a query: whether the work is complete.
    pub(super) fn is_ready(status: Status) -> Status<bool> {
        match status {
            Err(failure) if failure.is(CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
            status => status.map(|()| true),
        }
    }

    #[cold]
    pub(crate) fn no_driver(cause: LoadError) -> Self {
        Self::NoDriver(Box::new(cause))
    }

    pub(crate) fn is(&self, wanted: CUresult) -> bool {
        matches!(self, Self::Code(code, _) if *code == wanted)
    }

    /// The error for failing to do `action`, which reads on from "cannot".
    #[cold]
    pub(crate) fn into_error(self, action: &dyn Display) -> Error {
        let error = |kind: ErrorKind, why: &dyn Display| {
            Error::new(kind, format!("cannot {action}: {why}"))
        };
        match self {
            Self::Code(code, function) => {
                let (kind, cure) = classify(code);
                let function = function
                    .rsplit_once("_v")
                    .map_or(function, |(name, _)| name);
                let why = format!("{function} returned {} ({}){cure}", name(code), code.0);
                error(kind, &why).with_driver_code(code.0)
            }
            Self::Missing(missing) => error(ErrorKind::Unsupported, &missing),
            Self::NoDriver(cause) => Error::new(ErrorKind::NoDriver, cause.to_string()),
            Self::Forked => error(
                ErrorKind::NotPermitted,
                &"this process was forked after CUDA was used; fork before the first use, or start a new program",
            ),
            Self::Restricted(Restriction::BareScope) => error(
                ErrorKind::NotPermitted,
                &"a scope with `set_only_queues` may not use cuspan; make the call outside it, or leave that setting out",
            ),
            Self::Restricted(Restriction::HostCallback) => error(
                ErrorKind::NotPermitted,
                &"a host callback may not use CUDA; hand the work to another thread",
            ),
        }
    }
}

/// Names the operation that a driver call was for.
pub(crate) trait Doing<T> {
    /// `action` reads on from "cannot".
    fn doing<A: Display>(self, action: impl FnOnce() -> A) -> Result<T>;
}

impl<T> Doing<T> for Result<T, Failure> {
    #[inline]
    fn doing<A: Display>(self, action: impl FnOnce() -> A) -> Result<T> {
        self.map_err(|failure| failure.into_error(&action()))
    }
}

fn name(code: CUresult) -> String {
    let mut name: *const c_char = std::ptr::null();
    if let Some(get) = Driver::load()
        .ok()
        .and_then(|table| table.cuGetErrorName_v6000().ok())
    {
        // SAFETY: `name` is a valid place.
        unsafe { get(code, &mut name) };
    }
    if name.is_null() {
        return "an unknown code".into();
    }
    // SAFETY: the driver gave a static string that ends in a zero.
    unsafe { CStr::from_ptr(name) }
        .to_string_lossy()
        .into_owned()
}

fn classify(code: CUresult) -> (ErrorKind, &'static str) {
    match code.0 {
        2 => (ErrorKind::OutOfMemory, ""),
        34 => (
            ErrorKind::NoDriver,
            "; this is the toolkit's stub, so take it off LD_LIBRARY_PATH",
        ),
        46 => (
            ErrorKind::Driver,
            "; another process may hold the GPU in exclusive mode",
        ),
        100 => (ErrorKind::NoDevice, ""),
        200 | 218 | 300 => (ErrorKind::Compile, ""),
        209 => (
            ErrorKind::Unsupported,
            "; the code was compiled for another architecture",
        ),
        217 => (ErrorKind::PeerAccess, ""),
        222 => (
            ErrorKind::Unsupported,
            "; the PTX is newer than the driver, so compile a cubin or update the driver",
        ),
        701 => (
            ErrorKind::InvalidInput,
            "; use fewer threads per block, or fewer registers",
        ),
        711 => (
            ErrorKind::PeerAccess,
            "; without an NVSwitch a GPU has at most eight peers",
        ),
        720 => (
            ErrorKind::InvalidInput,
            "; a cooperative grid must fit on the GPU at once (see Kernel::occupancy)",
        ),
        801 => (ErrorKind::Unsupported, ""),
        802 => (
            ErrorKind::NoDriver,
            "; on an NVSwitch machine, start nvidia-fabricmanager",
        ),
        803 | 804 => (
            ErrorKind::NoDriver,
            "; the library and the kernel module differ, so reboot or reinstall the driver",
        ),
        900..=908 => (ErrorKind::Capture, ""),
        226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => (
            ErrorKind::Fault,
            "; earlier GPU work has faulted, and this process cannot use the GPU again \
             (compute-sanitizer shows where)",
        ),
        _ => (ErrorKind::Driver, ""),
    }
}
