//! A stream that both libraries see.

use std::mem::ManuallyDrop;
use std::panic::catch_unwind;
use std::sync::{Arc, Weak};

use cudarc::driver::{CudaContext, CudaStream};
use cuspan_core::interop::{self, Scope};
use cuspan_core::{Context, ErrorKind, Result, Stream};
use parking_lot::Mutex;

use crate::check;
use crate::lent::{Lend, Private};

/// cudarc's streams own nothing and can be cloned, so ours are kept here for as long as a clone lives.
static WRAPPED: Mutex<Vec<(Weak<CudaStream>, Stream)>> = Mutex::new(Vec::new());

fn drop_unused_streams() {
    let unused: Vec<_> = WRAPPED
        .lock()
        .extract_if(.., |(theirs, _)| theirs.strong_count() == 0)
        .collect();
    drop(unused);
}

/// One of cuspan's streams, which cudarc sees too. Make the handles of cudarc's libraries on [`cudarc`](Self::cudarc), and call them in
/// [`lend`](Self::lend).
///
/// ```no_run
/// use cudarc::cublas::{Asum, AsumConfig, CudaBlas};
///
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// // SAFETY: cudarc captures nothing, and uses only what is lent.
/// let bridge = unsafe { cuspan_cudarc::Bridge::new(&stream) }?;
/// let blas = CudaBlas::new(bridge.cudarc().clone())?;
///
/// let (x, mut sum) = (stream.upload(&[1.0f32, -2.0])?, 0.0);
/// // SAFETY: `x` has two elements.
/// bridge.lend(&x, |x| unsafe { blas.asum(AsumConfig { n: 2, incx: 1 }, &x, &mut sum) })??;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Bridge {
    ours: Stream,
    theirs: ManuallyDrop<Arc<CudaStream>>,
}

impl Bridge {
    /// Shows a stream of a primary context to cudarc.
    ///
    /// # Errors
    /// [`ErrorKind::MissingLibrary`] if cudarc finds no driver, as on the simulator, and [`ErrorKind::Unsupported`] for another context.
    ///
    /// # Safety
    /// cudarc's safe calls on the stream can reach memory that neither library tracks, so:
    /// - cudarc must not begin a capture on it.
    /// - When cuspan captures it, whatever cudarc's calls use and is not [lent](Self::lend) must outlive the graph.
    /// - A slice of cudarc's that is used both on this stream and on another must be ordered by the caller.
    pub unsafe fn new(stream: &Stream) -> Result<Self> {
        let ordinal: usize = stream.device().ordinal();
        let theirs: Arc<CudaStream> = interop::with_context(stream.context(), || {
            // cudarc panics without a library.
            let made = catch_unwind(|| CudaContext::new(ordinal)).map_err(|_| {
                interop::error(
                    ErrorKind::MissingLibrary,
                    "cudarc finds no CUDA driver, or not one of its version",
                )
            })?;
            let context: Arc<CudaContext> = check(made, "make a context of cudarc's")?;
            if context.cu_ctx() != stream.context().as_raw().cast() {
                return Err(interop::error(
                    ErrorKind::Unsupported,
                    "only a stream of a primary context can be shown to cudarc",
                ));
            }
            // SAFETY: the stream is of this context, and `WRAPPED` keeps it.
            Ok(unsafe { context.wrap_borrowed_stream(stream.as_raw().cast()) })
        })??;
        drop_unused_streams();
        WRAPPED
            .lock()
            .push((Arc::downgrade(&theirs), stream.clone()));
        Ok(Self {
            ours: stream.clone(),
            theirs: ManuallyDrop::new(theirs),
        })
    }

    /// The stream, as cuspan's.
    pub fn stream(&self) -> &Stream {
        &self.ours
    }

    /// The stream, as cudarc's.
    pub fn cudarc(&self) -> &Arc<CudaStream> {
        &self.theirs
    }

    /// Runs `work` with a buffer or a view, or a tuple of up to 12, as what cudarc takes: `&` to read, and `&mut` to write. The work is
    /// ordered by them as in a [`Scope`], and can be captured.
    ///
    /// A handle that was made on another stream works too, outside captures, but then the host waits for its work.
    ///
    /// # Errors
    /// Those of [`Scope::run`], and [`ErrorKind::InvalidInput`] for another GPU's memory.
    pub fn lend<'a, L: Lend<'a>, R>(
        &'a self,
        memory: L,
        work: impl for<'s> FnOnce(L::Lent<'s>) -> R,
    ) -> Result<R> {
        let mut scope = Scope::new(&self.ours);
        let lent: L::Lent<'_> = memory.name(Private, &mut scope, self)?;
        scope.run(|_| work(lent))
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        // SAFETY: the field is never used again.
        let (theirs, context): (Arc<CudaStream>, Context) = (
            unsafe { ManuallyDrop::take(&mut self.theirs) },
            self.ours.context().clone(),
        );
        // Dropping cudarc's context makes it current.
        interop::release(move || {
            interop::with_context(&context, || drop(theirs)).map(|()| drop_unused_streams())
        });
    }
}
