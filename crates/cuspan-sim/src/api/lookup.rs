//! Finding a function by its exported name, or through `cuGetProcAddress`.

#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use cuspan_sys::driver::{
    CUdriverProcAddress_flags as Flags, CUdriverProcAddressQueryResult as Status, CUresult,
    PFN_cuGetErrorName_v6000, PFN_cuGetProcAddress_v12000, PFN_cuInit_v2000,
};

use super::{errors, table};
use crate::code::{self, refuse};
use crate::driver::Scope;
use crate::{compiler, cublas, machine, nccl};

type Refusal = extern "C" fn() -> CUresult;

/// Gives every ABI of the real driver a stand-in that refuses it by name. A C caller cleans up its own
/// arguments, so one signature serves for all.
macro_rules! functions {
    (Driver: $($name:ident: $pointer:ident,)*) => {
        const REAL: &[(&str, Refusal)] = &[$((stringify!($name), {
            extern "C" fn refusal() -> CUresult {
                refuse_call(stringify!($name))
            }
            refusal
        }),)*];
    };
}

include!("../generated/driver_table.rs");

#[inline(never)]
fn refuse_call(name: &str) -> CUresult {
    let _scope = Scope::enter();
    refuse(name)
}

#[derive(Clone, Copy)]
struct Abi {
    version: c_int,
    per_thread: bool,
    address: usize,
}

/// The symbol, the version, and whether null means the per-thread stream.
fn parse(name: &str) -> Option<(&str, c_int, bool)> {
    let plain = name.strip_suffix("_ptds").or(name.strip_suffix("_ptsz"));
    let (symbol, version) = plain.unwrap_or(name).rsplit_once("_v")?;
    Some((symbol, version.parse().ok()?, plain.is_some()))
}

static ABIS: LazyLock<BTreeMap<&str, Vec<Abi>>> = LazyLock::new(|| {
    let mut modelled: BTreeMap<_, _> = table::entries().map(|entry| (entry.name, entry.address)).collect();
    modelled.extend([
        ("cuGetErrorName_v6000", errors::text::<0> as PFN_cuGetErrorName_v6000 as usize),
        ("cuGetErrorString_v6000", errors::text::<1> as PFN_cuGetErrorName_v6000 as usize),
        ("cuGetProcAddress_v12000", get_proc_address as PFN_cuGetProcAddress_v12000 as usize),
    ]);
    let mut abis = BTreeMap::<_, Vec<_>>::new();
    for (name, refusal) in REAL {
        if let Some((symbol, version, per_thread)) = parse(name) {
            let address = modelled.get(name).copied().unwrap_or(*refusal as usize);
            abis.entry(symbol).or_default().push(Abi { version, per_thread, address });
        }
    }
    abis
});

/// The newest ABI of `symbol` that is no newer than `version`.
fn find(symbol: &str, version: c_int, per_thread: bool) -> Result<usize, Status> {
    let abis = ABIS.get(symbol).ok_or(Status::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)?;
    let usable = abis.iter().filter(|abi| abi.version <= version && (per_thread || !abi.per_thread));
    let best = usable.max_by_key(|abi| (abi.per_thread, abi.version));
    best.map(|abi| abi.address).ok_or(Status::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
}

unsafe extern "C" fn get_proc_address(
    symbol: *const c_char,
    out: *mut *mut c_void,
    version: c_int,
    flags: u64,
    status: *mut Status,
) -> CUresult {
    let _scope = Scope::enter();
    // A 12.x driver answers a version above its own with the newest ABI that it has.
    let own = machine::driver_version();
    if symbol.is_null() || out.is_null() || (version > own && own >= 13000) {
        return code::INVALID_VALUE;
    }
    let per_thread = flags == u64::from(Flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    // SAFETY: the program gives a text that ends in a zero, a place for the address, and null or a place
    // for the status.
    unsafe {
        let found = find(&CStr::from_ptr(symbol).to_string_lossy(), version.min(own), per_thread);
        out.write(found.unwrap_or(0) as _);
        if let Some(status) = status.as_mut() {
            *status = found.err().unwrap_or(Status::CU_GET_PROC_ADDRESS_SUCCESS);
        }
    }
    CUresult::CUDA_SUCCESS
}

// The table holds the private functions: an exported name could bind to a real driver in the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress_v2(
    symbol: *const c_char,
    out: *mut *mut c_void,
    version: c_int,
    flags: u64,
    status: *mut Status,
) -> CUresult {
    // SAFETY: the program's promises are passed on.
    unsafe { get_proc_address(symbol, out, version, flags, status) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuInit(flags: c_uint) -> CUresult {
    // SAFETY: the address is of this function's entry in the table.
    unsafe { std::mem::transmute::<*const c_void, PFN_cuInit_v2000>(resolve(c"cuInit"))(flags) }
}

pub(crate) fn resolve(name: &CStr) -> *const c_void {
    let address = match name.to_str() {
        Ok("cuGetProcAddress_v2") => Some(get_proc_address as PFN_cuGetProcAddress_v12000 as usize),
        Ok("cuInit") => find("cuInit", c_int::MAX, false).ok(),
        Ok(name) => {
            compiler::nvrtc_function(name).or_else(|| cublas::function(name)).or_else(|| nccl::function(name))
        }
        Err(_) => None,
    };
    address.map_or(ptr::null(), |address| address as _)
}

pub(crate) fn call_count(symbol: &str) -> u64 {
    let _scope = Scope::enter();
    assert!(ABIS.contains_key(symbol), "{symbol:?} is no driver function: name one without its version");
    let named = table::entries().filter(|entry| parse(entry.name).is_some_and(|(name, ..)| name == symbol));
    named.map(|entry| entry.calls.load(Relaxed)).sum()
}
