//! Calls about a stream.

use std::ffi::c_void;
use std::ptr;

use cuspan_sys::driver::{
    CUdevice, CUresult, CUstream, CUstream_flags, CUstream_st, CUstreamCaptureStatus,
};

use super::{Context, Doing, Event, Failure, Status, as_callback, output};
use crate::error::Result;

handle!(Stream: CUstream_st);

/// Host code that is told how the work before it has ended.
pub(crate) type Callback = Box<dyn FnOnce(Result<()>) + Send>;

impl Stream {
    /// The legacy default stream of whichever context is current.
    pub(crate) const LEGACY: Self = Self(ptr::without_provenance_mut(1));
    /// The default stream of whichever thread uses it.
    pub(crate) const PER_THREAD: Self = Self(ptr::without_provenance_mut(2));

    /// Another library's, where null means the legacy stream.
    ///
    /// # Safety
    /// The handle must stay live for as long as the result is used.
    pub(crate) unsafe fn foreign(raw: CUstream) -> Self {
        super::note_other_library();
        if raw.is_null() {
            Self::LEGACY
        } else {
            Self(raw)
        }
    }

    /// In the current context.
    pub(crate) fn create(blocking: bool, priority: i32) -> Status<Self> {
        let flags = if blocking {
            CUstream_flags::CU_STREAM_DEFAULT
        } else {
            CUstream_flags::CU_STREAM_NON_BLOCKING
        };
        // SAFETY: `raw` is a valid place.
        output(|raw| unsafe { cu!(cuStreamCreateWithPriority_v5050(raw, flags.0, priority)) })
            .map(Self)
    }

    pub(crate) fn context(self) -> Status<Context> {
        // SAFETY: the stream is live, and so is its context. `raw` is a valid place.
        unsafe {
            output(|raw| cu!(cuStreamGetCtx_v9020(self.0, raw))).map(|raw| Context::from_raw(raw))
        }
    }

    pub(crate) fn device(self) -> Status<CUdevice> {
        // SAFETY: the stream is live, and `device` is a valid place.
        output(|device| unsafe { cu!(cuStreamGetDevice_v12080(self.0, device)) })
    }

    pub(crate) fn priority(self) -> Status<i32> {
        // SAFETY: the stream is live, and `priority` is a valid place.
        output(|priority| unsafe { cu!(cuStreamGetPriority_v5050(self.0, priority)) })
    }

    pub(crate) fn is_blocking(self) -> Status<bool> {
        // SAFETY: the stream is live, and `flags` is a valid place.
        let flags: u32 = output(|flags| unsafe { cu!(cuStreamGetFlags_v5050(self.0, flags)) })?;
        Ok(flags & CUstream_flags::CU_STREAM_NON_BLOCKING.0 == 0)
    }

    pub(crate) fn is_capturing(self) -> Status<bool> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live, and `status` is a valid place.
        unsafe { cu!(cuStreamIsCapturing_v10000(self.0, &mut status)) }?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub(crate) fn sync(self) -> Status {
        // SAFETY: the stream is live.
        unsafe { cu!(cuStreamSynchronize_v2000(self.0)) }
    }

    pub(crate) fn query(self) -> Status<bool> {
        // SAFETY: the stream is live.
        Failure::is_ready(unsafe { cu!(cuStreamQuery_v2000(self.0)) })
    }

    pub(crate) fn record(self, event: Event) -> Status {
        // SAFETY: both are live.
        unsafe { cu!(cuEventRecord_v2000(event.raw(), self.0)) }
    }

    pub(crate) fn wait(self, event: Event) -> Status {
        // SAFETY: both are live.
        unsafe { cu!(cuStreamWaitEvent_v3020(self.0, event.raw(), 0)) }
    }

    /// Unlike a host function, this is called after a fault too. On failure the callback is handed back, since dropping
    /// it runs the user's code.
    pub(crate) fn add_callback(self, callback: Callback) -> Result<(), (Failure, Callback)> {
        let callback: *mut Callback = Box::into_raw(Box::new(callback));
        // SAFETY: the stream is live. `run` takes the box back, once, unless the driver refuses it.
        unsafe {
            cu!(cuStreamAddCallback_v5000(
                self.0,
                Some(run),
                callback.cast(),
                0
            ))
            .map_err(|failure| (failure, *Box::from_raw(callback)))
        }
    }

    /// The driver lets its pending work finish, and needs no current context.
    ///
    /// # Safety
    /// The stream may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuStreamDestroy_v4000(self.0)) }
    }
}

unsafe extern "C" fn run(_: CUstream, code: CUresult, callback: *mut c_void) {
    // SAFETY: this is the box that `add_callback` made, and the driver calls here once.
    let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
    as_callback(|| {
        callback(Failure::check(code, "the stream").doing(|| "complete the queued work"))
    });
}
