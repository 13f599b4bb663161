//! The calls that a capture forbids outside its own streams, unless it or the calling thread is relaxed.

use std::cell::Cell;

use cuspan_sys::driver::CUstreamCaptureMode as Mode;

use super::Sim;
use super::stream::this_thread;
use crate::code::{self, Answer, require};

const GLOBAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const RELAXED: Mode = Mode::CU_STREAM_CAPTURE_MODE_RELAXED;

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(GLOBAL) };
}

pub(super) fn check(mode: Mode) -> Answer {
    require(mode.0 <= RELAXED.0, code::INVALID_VALUE)
}

impl Sim {
    /// For a call that allocates, frees or waits. It invalidates the captures that forbid it.
    pub(crate) fn require_no_strict_capture(&mut self) -> Answer {
        let (own, mut answer): (Mode, Answer) = (MODE.get(), Ok(()));
        for capture in self
            .captures
            .values_mut()
            .filter(|it| it.mode != RELAXED && own != RELAXED)
        {
            if capture.thread == this_thread() || [capture.mode, own] == [GLOBAL; 2] {
                (capture.spoiled, answer) = (true, Err(code::STREAM_CAPTURE_UNSUPPORTED));
            }
        }
        answer
    }
}

/// # Safety
/// `mode` must be null or a valid place.
pub(crate) unsafe fn exchange(_: &mut Sim, mode: *mut Mode) -> Answer {
    // SAFETY: the caller's promise.
    let mode: &mut Mode = unsafe { mode.as_mut() }.ok_or(code::INVALID_VALUE)?;
    check(*mode).map(|()| *mode = MODE.replace(*mode))
}
