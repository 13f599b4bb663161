//! Holding a stream back while work is queued, so that the time to queue it is not measured.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{ptr, thread};

use anyhow::{Context, Result};
use cuspan_core::interop::sys::driver::CUstreamWaitValue_flags;
use cuspan_core::interop::{self, Scope};
use cuspan_core::{Device, ErrorKind, PinnedBuffer, Stream};

/// Queuing takes milliseconds. Any longer and the driver is waiting for the very work that is held, as it does
/// under a debugger or when a stream is full.
const PATIENCE: Duration = Duration::from_secs(2);

/// A word of pinned memory, which a stream waits for to reach its ticket.
pub struct Gate {
    word: PinnedBuffer<u32>,
    ticket: u32,
}

impl Gate {
    pub fn new(gpu: Device) -> Result<Self> {
        Ok(Self {
            word: PinnedBuffer::zeros(gpu, 1)?,
            ticket: 0,
        })
    }

    /// Runs `queue`, and says whether `stream` was held all the while. The gate is open afterwards, come what may.
    pub fn hold(&mut self, stream: &Stream, queue: impl FnOnce() -> Result<()>) -> Result<bool> {
        self.ticket = self.ticket.wrapping_add(1);
        // SAFETY: the word is aligned host memory that outlives this call. It is never lent out by a guard, and
        // the GPU only reads it.
        let word = unsafe {
            AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(
                self.word.address() as usize
            ))
        };
        let (ticket, (queuing, queued)) = (self.ticket, mpsc::channel::<()>());
        thread::scope(|threads| {
            let keeper = move || {
                let in_time = queued.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected);
                word.store(ticket, Ordering::Release);
                in_time
            };
            let keeper = thread::Builder::new()
                .spawn_scoped(threads, keeper)
                .context("cannot start a thread")?;
            // Dropped on every way out, which wakes the keeper.
            let queuing = queuing;
            let closed = match self.close(stream) {
                Err(error) if error.kind() == ErrorKind::Unsupported => false,
                closed => closed.map(|()| true)?,
            };
            queue()?;
            drop(queuing);
            Ok(keeper.join().is_ok_and(|in_time| in_time && closed))
        })
    }

    fn close(&self, stream: &Stream) -> cuspan_core::Result<()> {
        let wait = interop::driver()?.cuStreamWaitValue32_v11070()?;
        let at_least = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ.0;
        let mut scope = Scope::new(stream);
        scope.set_may_block();
        let address = scope.read(&self.word);
        // SAFETY: the scope has the word for reading, on this stream.
        let code = scope.run(|raw| unsafe { wait(raw, address, self.ticket, at_least) })?;
        interop::check(code, "cuStreamWaitValue32", || {
            format!("hold a stream of {}", stream.device())
        })
    }
}
