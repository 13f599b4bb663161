//! Two ways for the host to hold a stream up.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::{CUstream, Result, pinned};

/// A word of pinned memory that a stream waits for.
pub struct Flag(&'static AtomicU32);

impl Flag {
    pub fn hold(stream: CUstream) -> Result<Self> {
        let word = &pinned(1)?[0];
        word.store(0, Ordering::Release);
        call!(cuStreamWaitValue32_v11070(
            stream,
            word.as_ptr() as u64,
            1,
            0
        ))?;
        Ok(Self(word))
    }

    pub fn open(&self) {
        self.0.store(1, Ordering::Release);
    }
}

/// A host function that blocks until this is dropped.
pub struct Blocker {
    started: Receiver<()>,
    _release: Sender<()>,
}

impl Blocker {
    pub fn hold(stream: CUstream) -> Result<Self> {
        unsafe extern "C" fn block(ends: *mut c_void) {
            // SAFETY: `hold` made this box, and the function runs once.
            let (start, released) =
                *unsafe { Box::from_raw(ends.cast::<(Sender<()>, Receiver<()>)>()) };
            let _ = (start.send(()), released.recv());
        }
        let ((start, started), (release, released)) = (channel::<()>(), channel::<()>());
        let ends = Box::into_raw(Box::new((start, released)));
        call!(cuLaunchHostFunc_v10000(stream, Some(block), ends.cast()))?;
        Ok(Self {
            started,
            _release: release,
        })
    }

    /// Waits without calling the driver.
    pub fn wait_for_start(&self) -> Result {
        Ok(self.started.recv()?)
    }
}
