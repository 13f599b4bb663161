//! Downloads that are awaited.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{self, Poll, ready};
use std::{fmt, mem};

use super::download::room_for;
use super::pipeline::{self, Direction};
use super::{Slice, Stores, blocking, copy_regions};
use crate::driver::{self, Doing};
use crate::error::{ErrorKind, Result};
use crate::memory::{AsView, Buffer, Element, PinnedBuffer};
use crate::runtime::{Completion, Device, Place, Region, Stream, capture};

/// The snapshots of a GPU take at most this share of its memory.
const SNAPSHOT_SHARE: usize = 64;
/// A poll moves at most this much, so that the executor's other tasks get their turn.
const BYTES_PER_POLL: usize = 64 << 20;

impl Stream {
    /// Queues a download now, and gives a future of the elements. The buffer is free to be used again at once.
    ///
    /// From 1 MiB on, the data first goes to a copy on the GPU, which frees the stream sooner. Polling the future
    /// then moves it to the host, for about 3 ms at a time. Such copies take at most a 64th of the GPU's memory.
    /// Where there is no room for one, the data goes through pinned memory, which is slower.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// use cuspan_core::{Result, Stream};
    ///
    /// async fn round_trip(stream: &Stream) -> Result<Vec<u8>> {
    ///     let buffer = stream.upload(&[1, 2, 3])?;
    ///     stream.download_async(&buffer)?.await
    /// }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the buffer is on another GPU, [`ErrorKind::OutOfMemory`] if the host has no room, and
    /// [`ErrorKind::Capture`] in a capture.
    #[doc(alias = "cuMemcpyDtoHAsync")]
    pub fn download_async<V: AsView>(&self, source: &V) -> Result<Download<V::Element>> {
        capture::refuse("download")?;
        let view = source.as_view();
        let stopover = match Snapshot::take(self, view.region())? {
            Some(snapshot) => Stopover::Gpu(snapshot),
            None => {
                // SAFETY: the copy writes it before it is read.
                let mut pinned = unsafe { self.device().pinned_pool().uninit(view.len(), self) }?;
                self.copy(&mut pinned, source)?;
                Stopover::Pinned(pinned)
            }
        };
        Ok(Download {
            stopover,
            arrival: self.into_future(),
            elements: Vec::new(),
        })
    }
}

/// The future of [`Stream::download_async`]. The data waits in memory that the future owns, so it is safe to
/// drop or forget.
#[must_use = "a future does nothing unless it is awaited"]
pub struct Download<T: Element> {
    stopover: Stopover<T>,
    /// Of the data in the stopover.
    arrival: Completion,
    /// Those that have been moved from a snapshot so far.
    elements: Vec<T>,
}

/// Where the data waits for the future to be polled.
enum Stopover<T: Element> {
    Pinned(PinnedBuffer<T>),
    /// Pinning memory for a large download would take ten times as long as the download.
    Gpu(Snapshot),
}

/// A copy on the GPU that nothing else uses.
struct Snapshot {
    buffer: Buffer<u8>,
    _counted: Counted,
}

/// Bytes that count towards what a GPU's snapshots take.
struct Counted {
    total: &'static AtomicUsize,
    bytes: usize,
}

impl Counted {
    /// `None` if that would be more than their share.
    fn new(device: Device, bytes: usize) -> Option<Self> {
        #[derive(Default)]
        struct Total(AtomicUsize);
        let total = &device.attachment(Total::default).0;
        let before = total.fetch_add(bytes, Ordering::Relaxed);
        let counted = Self { total, bytes };
        (before + bytes <= device.total_memory() / SNAPSHOT_SHARE).then_some(counted)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Snapshot {
    /// Queues a copy of `source`, unless pinned memory serves as well or the GPU has no room.
    fn take(stream: &Stream, source: Region<'_>) -> Result<Option<Self>> {
        source.check_local(stream, "copy from")?;
        let gains = source.allocation.place == Place::Device && blocking::gains_by_threads(source)?;
        if !gains || !stream.has_plain_pool() {
            return Ok(None);
        }
        let Some(counted) = Counted::new(stream.device(), source.bytes) else {
            return Ok(None);
        };
        // SAFETY: the copy writes it before it is read.
        let buffer =
            match driver::without_reclaiming(|| unsafe { stream.uninit::<u8>(source.bytes) }) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
                buffer => buffer?,
            };
        copy_regions(stream, buffer.region(), source)?;
        Ok(Some(Self {
            buffer,
            _counted: counted,
        }))
    }

    /// Appends the next part of its elements, and returns whether that was the last.
    ///
    /// # Safety
    /// Its copy must be complete.
    unsafe fn move_some<T: Element>(&self, elements: &mut Vec<T>) -> Result<bool> {
        let region = self.buffer.region();
        let len = region.bytes / size_of::<T>();
        if elements.is_empty() {
            driver::permitted().doing(|| "download")?;
            region.check_not_spoiled()?;
            *elements = room_for(len)?;
        }
        let count = BYTES_PER_POLL
            .div_ceil(size_of::<T>())
            .min(len - elements.len());
        let part = region.part(size_of_val(&elements[..]), count * size_of::<T>());
        let room = Slice::new(elements.spare_capacity_mut().as_mut_ptr().cast(), None);
        let direction = Direction::Down(Stores::Cached);
        // SAFETY: the caller's promise, and nothing else has the snapshot. The vector has room for all
        // elements, and a transfer that succeeds has written the next `count`.
        unsafe {
            driver::outside_capture(|| {
                pipeline::run_slice(direction, part, room, &region.allocation.context)
            })?;
            elements.set_len(elements.len() + count);
        }
        Ok(elements.len() == len)
    }
}

// Nothing points into it.
impl<T: Element> Unpin for Download<T> {}

impl<T: Element> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        ready!(Pin::new(&mut this.arrival).poll(task))?;
        match &this.stopover {
            Stopover::Pinned(pinned) => {
                let arrived = pinned.read()?;
                this.elements = room_for(arrived.len())?;
                this.elements.extend_from_slice(&arrived);
            }
            Stopover::Gpu(snapshot) => {
                // SAFETY: the copy has arrived.
                if !unsafe { snapshot.move_some(&mut this.elements) }? {
                    task.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        Poll::Ready(Ok(mem::take(&mut this.elements)))
    }
}

impl<T: Element> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("arrival", &self.arrival)
            .finish_non_exhaustive()
    }
}
