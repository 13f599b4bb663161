//! Stands for another CUDA library: it has a stream of its own, and produces numbers on it.

use std::ptr;
use std::sync::Arc;

use anyhow::Result;
use cuspan_core::Stream;
use cuspan_core::interop::{self, ForeignStream, Scope};
use cuspan_sys::driver::CUstream;

pub struct Producer(CUstream);

// SAFETY: any thread may use a stream.
unsafe impl Send for Producer {}
// SAFETY: as above.
unsafe impl Sync for Producer {}

// SAFETY: the stream lives until the producer is dropped, and `main` keeps the context for longer.
unsafe impl ForeignStream for Producer {
    fn as_raw(&self) -> CUstream {
        self.0
    }
}

impl Producer {
    /// Makes its stream in the context of `beside`.
    pub fn new(beside: &Stream) -> Result<Arc<Self>> {
        let (create, mut raw) = (interop::driver()?.cuStreamCreate_v2000()?, ptr::null_mut());
        // SAFETY: `raw` is a valid place, and the scope makes the context current.
        let code = Scope::new(beside).run(|_| unsafe { create(&mut raw, 1) })?;
        interop::check(code, "cuStreamCreate", || "create the producer's stream")?;
        Ok(Arc::new(Self(raw)))
    }

    /// Queues a copy of `numbers` to `address` on its own stream, where cuspan does not see it.
    ///
    /// # Safety
    /// Its context must be current, the memory must have room, and both must be left alone until the copy has run.
    pub unsafe fn produce(&self, address: u64, numbers: &[f32]) -> Result<()> {
        // SAFETY: the caller's promise.
        let code = unsafe {
            interop::driver()?.cuMemcpyHtoDAsync_v3020()?(
                address,
                numbers.as_ptr().cast(),
                size_of_val(numbers),
                self.0,
            )
        };
        Ok(interop::check(
            code,
            "cuMemcpyHtoDAsync",
            || "produce numbers",
        )?)
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if let Ok(Ok(destroy)) = interop::driver().map(|cuda| cuda.cuStreamDestroy_v4000()) {
            // SAFETY: the stream is not used again.
            unsafe { destroy(self.0) };
        }
    }
}
