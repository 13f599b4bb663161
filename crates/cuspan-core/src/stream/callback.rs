//! Running host code in stream order.

use std::ffi::c_void;

use cuspan_sys::driver::{CUresult, CUstream};

use super::Stream;
use crate::driver::{self, Doing, Failure, cu};
use crate::error::Result;
use crate::{graph, order};

type Callback = Box<dyn FnOnce(Result<()>) + Send>;

impl Stream {
    /// Runs `callback` on a thread of the driver's once the queued work is complete, and holds back the
    /// stream's later work until it returns. After a fault it runs too, and gets the error.
    ///
    /// It may drop anything, and a panic in it is caught. Any other use of cuspan in it is an error. The driver
    /// runs callbacks one at a time, so one that blocks holds up the others, and futures too.
    ///
    /// # Errors
    /// In a capture, since the closure can run only once.
    pub fn add_callback(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        graph::refuse_in_capture("add a host callback")?;
        order::mark_before_blocking(self.queue(), self.queue().slot)?;
        order::queue_on(self, &[], || {
            let callback: *mut Callback = Box::into_raw(Box::new(Box::new(callback)));
            // Unlike `cuLaunchHostFunc`, this is called after a fault too.
            // SAFETY: the stream is live, and `run` takes the box back, once.
            let status =
                unsafe { cu!(cuStreamAddCallback_v5000(self.as_raw(), Some(run), callback.cast(), 0)) };
            if status.is_err() {
                // SAFETY: the driver did not take the box.
                drop(unsafe { Box::from_raw(callback) });
            }
            status.doing(|| format!("add a host callback to a stream of {}", self.device()))
        })
    }
}

unsafe extern "C" fn run(_: CUstream, code: CUresult, callback: *mut c_void) {
    // SAFETY: this is the box that `add_callback` made, and the driver calls here once.
    let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
    driver::as_callback(|| callback(Failure::check(code, "the stream").doing(|| "complete the queued work")));
}
