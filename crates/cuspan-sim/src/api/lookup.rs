//! Finding a function by its exported name, or through `cuGetProcAddress`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use cuspan_sys::declare::{self, Declare};
use cuspan_sys::driver::{
    CUdriverProcAddress_flags as Flags, CUdriverProcAddressQueryResult as Status, CUresult,
};

use super::abis::{Abi, EXPORTS, Export};
use super::{declared, table};
use crate::driver::Scope;
use crate::{code, compiler, cublas, machine, nccl};

/// The exports of one function, which are in the order of their symbols.
fn family(symbol: &str) -> &'static [Export] {
    let from: &[Export] = &EXPORTS[EXPORTS.partition_point(|it| it.abi.symbol < symbol)..];
    &from[..from.partition_point(|it| it.abi.symbol == symbol)]
}

/// The newest ABI of `symbol` that is no newer than `version`.
fn find(symbol: &str, version: c_int, per_thread: bool) -> Result<usize, Status> {
    let family = Some(family(symbol))
        .filter(|it| !it.is_empty())
        .ok_or(Status::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)?;
    let usable = family
        .iter()
        .filter(|it| it.abi.version <= version && (per_thread || !it.abi.per_thread));
    let best = usable.max_by_key(|it| (it.abi.per_thread, it.abi.version));
    best.map(|it| it.address)
        .ok_or(Status::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
}

pub(super) unsafe extern "C" fn get_proc_address(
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
        let found = find(
            &CStr::from_ptr(symbol).to_string_lossy(),
            version.min(own),
            per_thread,
        );
        out.write(found.unwrap_or(0) as _);
        if let Some(status) = status.as_mut() {
            *status = found.err().unwrap_or(Status::CU_GET_PROC_ADDRESS_SUCCESS);
        }
    }
    CUresult::CUDA_SUCCESS
}

pub(super) unsafe extern "C" fn without_status(
    symbol: *const c_char,
    out: *mut *mut c_void,
    version: c_int,
    flags: u64,
) -> CUresult {
    // SAFETY: the program's promises are passed on.
    unsafe { get_proc_address(symbol, out, version, flags, ptr::null_mut()) }
}

pub(crate) fn resolve(name: &CStr) -> *const c_void {
    let _scope = Scope::enter();
    let address: Option<usize> = match name.to_str() {
        _ if name == declare::SYMBOL => Some(declared::hear as Declare as usize),
        Ok(name) => (EXPORTS
            .iter()
            .find(|it| it.name == name)
            .map(|it| it.address))
        .or_else(|| compiler::nvrtc_function(name))
        .or_else(|| cublas::function(name))
        .or_else(|| nccl::function(name)),
        Err(_) => None,
    };
    address.map_or(ptr::null(), |address| address as _)
}

pub(crate) fn call_count(symbol: &str) -> u64 {
    let _scope = Scope::enter();
    assert!(
        !family(symbol).is_empty(),
        "{symbol:?} is no driver function: name one without its version"
    );
    let named = table::entries()
        .filter(|entry| Abi::parse(entry.name).is_some_and(|abi| abi.symbol == symbol));
    named.map(|entry| entry.calls.load(Relaxed)).sum()
}
