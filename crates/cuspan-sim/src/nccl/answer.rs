//! What every NCCL call goes through: the driver's lock, injected failures, and the text of its error.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use cuspan_sys::driver::CUresult;
use cuspan_sys::nccl::ncclResult_t as Code;

use crate::api::{as_driver_call, write_text};
use crate::code::{self, require};
use crate::driver::{self, Locked, Scope, device};
use crate::engine::collective::{Failure, Outcome};
use crate::engine::in_callback;

const ROOM: usize = 2048;

thread_local! {
    // It has no destructor, so the destructors of other thread-locals can still call NCCL.
    static LAST_ERROR: Cell<[c_char; ROOM]> = const { Cell::new([0; ROOM]) };
}

pub(super) fn last_error() -> *const c_char {
    LAST_ERROR.with(|text| text.as_ptr().cast_const().cast())
}

/// Keeps the failure's text, and gives its code.
pub(super) fn note(failure: &Failure) -> Code {
    // SAFETY: the thread's own buffer has that much room.
    let _ =
        LAST_ERROR.with(|text| unsafe { write_text(text.as_ptr().cast(), ROOM, &failure.text) });
    failure.code
}

pub(super) fn answer_with(body: impl FnOnce() -> Outcome<Code>) -> Code {
    let _scope = Scope::enter();
    body().unwrap_or_else(|failure| note(&failure))
}

pub(super) fn answer(body: impl FnOnce() -> Outcome) -> Code {
    answer_with(|| body().map(|()| Code::ncclSuccess))
}

fn lock() -> Outcome<Locked> {
    require(!in_callback(), code::NOT_PERMITTED)?;
    Ok(driver::lock().ok_or(code::NOT_INITIALIZED)?)
}

/// Runs `body` as one driver call, which can be made to fail. NCCL starts the driver by itself.
pub(super) fn with_driver<T>(body: impl FnOnce(&mut Locked) -> Outcome<T>) -> Outcome<T> {
    device::init(&mut *lock()?, 0)?;
    let mut outcome: Option<Outcome<T>> = None;
    let code: CUresult = as_driver_call(|sim| {
        outcome = Some(body(sim));
        Ok(())
    });
    outcome.unwrap_or_else(|| Err(code.into()))
}

/// The same for a call that releases something, and takes effect even when it fails.
pub(super) fn release(body: impl FnOnce(&mut Locked) -> Outcome) -> Outcome {
    let admitted: Outcome = with_driver(|_| Ok(()));
    body(&mut lock()?).and(admitted)
}

/// # Safety
/// `out` must be null or a valid place.
pub(super) unsafe fn give<T>(out: *mut T, make: impl FnOnce() -> Outcome<T>) -> Code {
    answer(|| {
        if out.is_null() {
            return Err(Failure::argument("the place for the result is null"));
        }
        // SAFETY: the caller's promise.
        make().map(|value| unsafe { out.write_unaligned(value) })
    })
}

pub(super) fn name(code: Code) -> &'static CStr {
    match code {
        Code::ncclSuccess => c"no error",
        Code::ncclUnhandledCudaError => c"unhandled cuda error",
        Code::ncclSystemError => c"unhandled system error",
        Code::ncclInternalError => c"internal error",
        Code::ncclInvalidArgument => c"invalid argument",
        Code::ncclInvalidUsage => c"invalid usage",
        Code::ncclRemoteError => c"remote error",
        Code::ncclInProgress => c"operation in progress",
        Code::ncclTimeout => c"timeout",
        _ => c"unknown result code",
    }
}
