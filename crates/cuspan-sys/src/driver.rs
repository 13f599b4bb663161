//! The CUDA driver API.
//!
//! Every ABI has its versioned name and is resolved at its own version, so `cuCtxSynchronize_v2000` keeps
//! its signature on a driver that also has `cuCtxSynchronize_v13000`. One that is newer than the driver is missing.
//! Names that end in `_ptds` or `_ptsz` read the null stream as the per-thread default stream.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use crate::declare::{self, Declare};
use crate::search::Search;
use crate::table::{Origin, Resolver, Table};

generated!("driver");

/// The driver's functions.
#[derive(Debug)]
pub struct Driver(Table);

impl Driver {
    /// The function to [tell what operations touch](crate::declare), if this driver has one.
    pub fn declare(&self) -> Option<Declare> {
        self.0.declare
    }
}

const SEARCH: Search = Search {
    library: "the CUDA driver",
    variable: "CUSPAN_LIBCUDA",
    // `libcuda.so` comes last: it is often the toolkit's stub.
    names: || {
        vec![if cfg!(windows) {
            &["nvcuda.dll"]
        } else {
            &["libcuda.so.1", "libcuda.so"]
        }]
    },
    wheels: &[],
    anchors: &[c"cuGetProcAddress_v2", c"cuInit"],
    cure: "install NVIDIA's driver for CUDA 12.0 or newer (in a container, start it with `--gpus all`), \
           or set CUSPAN_LIBCUDA to its library. With no GPU, `cuspan sim -- COMMAND` from cuspan-cli runs a program on the simulator",
};

/// A versioned name, taken apart.
#[derive(Debug, PartialEq)]
pub(crate) struct Abi<'a> {
    pub(crate) symbol: &'a str,
    pub(crate) version: i32,
    per_thread: bool,
}

impl<'a> Abi<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let plain = name.strip_suffix("_ptds").or(name.strip_suffix("_ptsz"));
        let (symbol, version) = plain.unwrap_or(name).rsplit_once("_v")?;
        let version: i32 = version.parse().ok().filter(|version| *version >= 2000)?;
        Some(Self {
            symbol,
            version,
            per_thread: plain.is_some(),
        })
    }
}

/// What a driver may have beside its own functions. A resolver that gives one address for every name has none.
pub(crate) fn optional(resolver: Resolver<'_>, name: &CStr) -> *const c_void {
    Some(resolver(name))
        .filter(|address| *address != resolver(c"cuGetProcAddress_v2"))
        .unwrap_or(ptr::null())
}

fn fill(origin: Origin, resolver: Resolver<'_>) -> Result<Table, String> {
    let entry = resolver(c"cuGetProcAddress_v2");
    let declare: *const c_void = optional(resolver, declare::SYMBOL);
    if entry.is_null() {
        return Err("it is no CUDA driver, or older than 12.0".into());
    }
    // SAFETY: drivers export the 12.0 ABI of `cuGetProcAddress` under this name.
    let entry = unsafe { std::mem::transmute::<*const c_void, PFN_cuGetProcAddress_v12000>(entry) };
    let find = |name: &str| -> Result<*const c_void, CUresult> {
        let abi = Abi::parse(name).ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?;
        let symbol = CString::new(abi.symbol).map_err(|_| CUresult::CUDA_ERROR_NOT_FOUND)?;
        let flags = if abi.per_thread {
            CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
        } else {
            CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_LEGACY_STREAM
        };
        let mut address: *mut c_void = ptr::null_mut();
        // SAFETY: the name ends in a zero, `address` is a valid place, and the status is optional.
        match unsafe {
            entry(
                symbol.as_ptr(),
                &mut address,
                abi.version,
                flags.0.into(),
                ptr::null_mut(),
            )
        } {
            CUresult::CUDA_SUCCESS => Ok(address),
            code => Err(code),
        }
    };
    if find("cuInit_v2000") == Err(CUresult::CUDA_ERROR_STUB_LIBRARY) {
        return Err("it is the toolkit's stub, which only serves linking".into());
    }
    // Asked at a version above its own, a 12.x driver hands out the older function, whose signature may differ.
    let newest = find("cuDriverGetVersion_v2020")
        .ok()
        .filter(|get| !get.is_null())
        .and_then(|get| {
            // SAFETY: the address was resolved under this function's name.
            version(unsafe {
                std::mem::transmute::<*const c_void, PFN_cuDriverGetVersion_v2020>(get)
            })
        });
    let is_too_new = |name: &str| {
        Abi::parse(name)
            .zip(newest)
            .is_some_and(|(abi, newest)| abi.version > newest)
    };
    let mut table = Table::fill(origin, NAMES, |name| {
        find(name)
            .ok()
            .filter(|_| !is_too_new(name))
            .unwrap_or(ptr::null())
    });
    // SAFETY: the address is null, or was resolved under this function's name.
    table.declare = unsafe { std::mem::transmute::<*const c_void, Option<Declare>>(declare) };
    Ok(table)
}

/// The CUDA major version of the driver, where there is one. This does not initialise it.
pub(crate) fn major() -> Option<i32> {
    Some(version(Driver::load().ok()?.cuDriverGetVersion_v2020().ok()?)? / 1000)
}

fn version(get: PFN_cuDriverGetVersion_v2020) -> Option<i32> {
    let mut version: i32 = 0;
    // SAFETY: `version` is a valid place for the answer.
    (unsafe { get(&mut version) } == CUresult::CUDA_SUCCESS).then_some(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_resolved_at_the_version_in_its_name() {
        assert!(NAMES.iter().all(|name| Abi::parse(name).is_some()));
        let abi = Abi {
            symbol: "cuMemcpyAsync",
            version: 7000,
            per_thread: true,
        };
        assert_eq!(Abi::parse("cuMemcpyAsync_v7000_ptsz"), Some(abi));
    }
}
