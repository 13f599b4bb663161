//! Borrowing another library's memory for the length of a closure.

use std::fmt;
use std::sync::Arc;

use cuspan_sys::driver::CUstream;
use typed_arena::Arena;

use super::memory::{foreign_block, mark_written};
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Element, View, ViewMut};
use crate::runtime::capture::{self, Joined};
use crate::runtime::order::{self, Pending};
use crate::runtime::{Allocation, Block, Device, Kind, Region, Stream};

/// Gives views of another library's memory, which last until the closure returns. See [`Stream::borrow_from`] and
/// [`Device::join_capture`].
pub struct Loan {
    borrowed: Arena<Arc<Allocation>>,
    /// `None` once the memory has been given back.
    owner: Option<Lender>,
    stream: Stream,
}

enum Lender {
    Stream(driver::Stream),
    Capture(Joined),
}

impl Stream {
    /// Runs `work`, which can borrow memory that another library uses on its stream `owner`. The host does not wait.
    ///
    /// This stream first waits for what `owner` has queued. The borrowed memory can then be used on any stream, like any other. When
    /// `work` returns or unwinds, `owner` waits for all that work, and cuspan refuses whatever still names the memory, such as a graph.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// let gpu = cuspan_core::Device::new(0)?;
    /// let (ours, theirs) = (gpu.create_stream()?, gpu.create_stream()?);
    /// let tensor = theirs.upload(&[1u32, 2, 3])?; // stands for the other library's
    /// let (raw_stream, address) = (theirs.as_raw(), tensor.address());
    ///
    /// // SAFETY: the stream is alive, and so are the three elements, which nothing else touches meanwhile.
    /// unsafe { ours.borrow_from(raw_stream, |loan| ours.fill(&mut loan.view_mut::<u32>(address, 3)?, 7))? };
    /// assert_eq!(theirs.download(&tensor)?, [7, 7, 7]);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// The closure's, and [`ErrorKind::Capture`] if this thread is capturing or `owner` is being captured.
    ///
    /// # Safety
    /// `owner` must be a stream of this stream's context until the call returns. It may be null or the legacy or per-thread handle.
    pub unsafe fn borrow_from<R>(
        &self,
        owner: CUstream,
        work: impl FnOnce(&Loan) -> Result<R>,
    ) -> Result<R> {
        capture::refuse("borrow memory")?;
        // SAFETY: the caller's promise.
        let owner = unsafe { driver::Stream::foreign(owner) };
        order::follow_foreign(self, owner)?;
        Loan::run(self.clone(), Lender::Stream(owner), work)
    }
}

impl Device {
    /// Runs `work`, whose launches, copies and fills on the [loan's stream](Loan::stream) join the capture that another library has begun
    /// on `owner`, as `torch.cuda.graph` does.
    ///
    /// cuspan never sees the replays, so the work can use only memory that it borrows from the loan, and the modules of its kernels stay
    /// loaded until the process ends. Everything else is refused by name, which leaves the capture as it was: cuspan's own buffers,
    /// allocations, uploads, events, other streams and waits.
    ///
    /// # Errors
    /// The closure's, and [`ErrorKind::Capture`] unless `owner` is being captured, or if this thread is capturing for cuspan.
    ///
    /// # Safety
    /// `owner` must be a stream of this GPU until the call returns, and no clone of the loan's stream may live longer. What is borrowed
    /// must be valid whenever the graph is replayed. The stream's context or green context must last until the process ends, unless cuspan
    /// has made or [adopted](crate::Context::from_raw) it.
    pub unsafe fn join_capture<R>(
        self,
        owner: CUstream,
        work: impl FnOnce(&Loan) -> Result<R>,
    ) -> Result<R> {
        let refuse = |why: &str| {
            Err(Error::new(
                ErrorKind::Capture,
                format!("cannot join a capture: {why}"),
            ))
        };
        if !driver::may_begin_capture() {
            return refuse("this thread is in one already, or inside `outside_capture`");
        }
        // Making the context or the pool on first need must not ruin the capture.
        let _relaxed = driver::Relaxed::enter().doing(|| "join a capture")?;
        // SAFETY: the caller's promise.
        let stream: Stream = self.foreign_stream(
            unsafe { driver::Stream::foreign(owner) },
            Arc::new(()),
            Kind::Joined,
        )?;
        let current = stream.context().enter()?;
        if !stream.raw().is_capturing().doing(|| "join a capture")? {
            return refuse("the stream is not being captured, so use `Stream::borrow_from`");
        }
        drop(current);
        let joined: Joined = Joined::begin(&stream)?;
        Loan::run(stream, Lender::Capture(joined), work)
    }
}

impl Loan {
    fn run<R>(stream: Stream, owner: Lender, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let mut loan = Self {
            borrowed: Arena::with_capacity(8),
            owner: Some(owner),
            stream,
        };
        let (outcome, ended): (Result<R>, Result<()>) = (work(&loan), loan.end());
        outcome.and_then(|value| ended.map(|()| value))
    }

    /// The stream that borrowed, or the one whose capture was joined.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Borrows `len` elements to read.
    ///
    /// Plain allocations and those of the driver's default pool go directly between GPUs, like cuspan's own. Other memory is staged.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the address is misaligned, or the driver says that the elements are not in this GPU's memory.
    ///
    /// # Safety
    /// The elements must stay allocated until the loan ends. Any other write to them must be on the owner's stream, or ordered by it,
    /// and be queued before the loan or after it.
    pub unsafe fn view<T: Element>(&self, address: u64, len: usize) -> Result<View<'_, T>> {
        self.borrow::<T>(address, len).map(View::new)
    }

    /// Borrows `len` elements to read and write.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    ///
    /// # Safety
    /// As for [`view`](Self::view), for other reads too. No other view of a loan may overlap them.
    pub unsafe fn view_mut<T: Element>(&self, address: u64, len: usize) -> Result<ViewMut<'_, T>> {
        self.borrow::<T>(address, len).map(ViewMut::new)
    }

    fn borrow<T: Element>(&self, address: u64, len: usize) -> Result<Region<'_>> {
        // What a captured allocation gives is not memory yet, so the driver cannot be asked about it.
        let asks_driver: bool = matches!(self.owner, Some(Lender::Stream(_)));
        let block: Block = foreign_block::<T>(address, len, self.stream.context(), asks_driver)?;
        let allocation: &Arc<Allocation> = self.borrowed.alloc(
            Block {
                is_borrowed: true,
                ..block
            }
            .share(),
        );
        if let Some(Lender::Capture(joined)) = &self.owner {
            allocation.tracker.set_closed(true);
            joined.admit(&allocation.tracker);
        } else {
            capture::refuse("borrow memory")?;
            mark_written(allocation, &self.stream)?;
        }
        Ok(Region::whole(allocation))
    }

    fn end(&mut self) -> Result<()> {
        let Some(Lender::Stream(owner)) = self.owner.take() else {
            return Ok(());
        };
        driver::permitted().doing(|| "give borrowed memory back")?;
        let mut pending: Vec<Pending> = Vec::new();
        for allocation in self.borrowed.iter_mut() {
            allocation.tracker.set_closed(true);
            pending.extend(order::all_pending(&allocation.tracker)?);
        }
        if self.stream.raw() == owner {
            pending.retain(|it| !Arc::ptr_eq(&it.stamp.timeline, &self.stream.queue().timeline));
        }
        order::precede_foreign(pending, owner, self.stream.context())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!(%error, "a loan that unwound could not make its owner wait");
        }
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan")
            .field("stream", &self.stream)
            .field("views", &self.borrowed.len())
            .finish()
    }
}
