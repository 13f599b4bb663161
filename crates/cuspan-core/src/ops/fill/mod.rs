//! Setting every element to one value, and so allocating zeros.

mod wide;

use wide::WideFill;

use super::transfer;
use crate::driver::{self, Doing, NodeWork, Word};
use crate::error::Result;
use crate::memory::{AsViewMut, Buffer, Element, ManagedBuffer, ManagedPool};
use crate::runtime::capture::{NodeKind, NodeSpec};
use crate::runtime::graphed::{self, Deferral};
use crate::runtime::{Access, Context, Device, Operation, Place, Region, Stream, Work};

/// How much of a pattern is uploaded where the kernel cannot write it. Copies on the GPU then double it until the memory is full.
const SEED_BYTES: usize = 4096;

/// What a graph needs to change a fill's node.
#[derive(Clone)]
pub(crate) struct CapturedFill {
    pub(crate) context: Context,
    pub(crate) graph_context: driver::Context,
    pub(crate) place: Place,
}

impl Device {
    /// Allocates `len` zeroed elements on the [default stream](Self::default_stream).
    ///
    /// # Errors
    /// As for [`Stream::zeros`].
    pub fn allocate<T: Element>(self, len: usize) -> Result<Buffer<T>> {
        self.default_stream()?.zeros(len)
    }
}

impl ManagedPool {
    /// Allocates `len` elements in the order of `stream`, which sets all their bits to zero.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room, and
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    pub fn zeros<T: Element>(&self, len: usize, stream: &Stream) -> Result<ManagedBuffer<T>> {
        // SAFETY: it is filled before anything can read it.
        let mut buffer = unsafe { self.uninit::<T>(len, stream) }?;
        stream.fill(&mut buffer.cast_mut::<u8>()?, 0)?;
        Ok(buffer)
    }
}

impl Stream {
    /// Allocates `len` elements, all bits zero.
    ///
    /// # Errors
    /// As for [`uninit`](Self::uninit).
    #[doc(alias("cudaMalloc", "cudaMallocAsync", "alloc_zeros"))]
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: it is filled before anything can read it.
        let mut buffer = unsafe { self.uninit::<T>(len) }?;
        self.fill(&mut buffer.cast_mut::<u8>()?, 0)?;
        Ok(buffer)
    }

    /// Sets every element of a buffer or view to `value`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the memory is another GPU's, and
    /// [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a host guard holds it.
    #[doc(alias(
        "cuMemsetD8Async",
        "cuMemsetD16Async",
        "cuMemsetD32Async",
        "cudaMemset"
    ))]
    #[doc(alias("cudaMemsetAsync", "memset_zeros"))]
    pub fn fill<V: AsViewMut>(&self, target: &mut V, value: V::Element) -> Result<()> {
        self.fill_region(target.as_view_mut().region(), bytemuck::bytes_of(&value))
    }

    fn fill_region(&self, region: Region<'_>, pattern: &[u8]) -> Result<()> {
        region.check_local(self, "fill")?;
        if region.bytes == 0 {
            return Ok(());
        }
        let word = repeated_word(region.address(), pattern);
        let uses = [region.access(Access::Write)];
        let node = || NodeSpec {
            detail: Some(Box::new(CapturedFill {
                context: self.context().clone(),
                graph_context: self.graph_context(),
                place: region.allocation.place,
            })),
            ..NodeSpec::of(NodeKind::Fill)
        };
        let Some(word) = word else {
            let wide = WideFill::new(self, region, pattern)?;
            if let Some(wide) = &wide
                && !driver::is_capturing()
            {
                return wide.submit(self, &uses, &node);
            }
            // Each of its copies can be put off, but not an operation around them.
            if graphed::may_defer(self) {
                return self.fill_by_doubling(region, pattern);
            }
            // A graph shows this as one fill, whatever it is made of.
            return Operation::new(self, &uses)
                .work(Work::Compound)
                .node(&node)
                .submit(|| match wide {
                    Some(wide) => wide.submit(self, &uses, &node),
                    None => self.fill_by_doubling(region, pattern),
                });
        };
        let fill = || NodeWork::Fill {
            address: region.address(),
            bytes: region.bytes,
            word,
        };
        if graphed::may_defer(self) && Deferral::overwrite(self, &uses, fill())? {
            return Ok(());
        }
        Operation::new(self, &uses).node(&node).submit_call(
            Some(&|calls| calls.add(fill())),
            || {
                // SAFETY: this operation has the region for writing. It is aligned for the word wherever a capture moves it.
                unsafe { self.raw().fill(region.address(), region.bytes, word) }.doing(|| {
                    let memory = region.allocation.called("memory");
                    format!("fill {memory} of {}", self.device())
                })
            },
        )
    }

    fn fill_by_doubling(&self, region: Region<'_>, pattern: &[u8]) -> Result<()> {
        let seed = pattern.repeat((region.bytes.min(SEED_BYTES) / pattern.len()).max(1));
        transfer::upload(self, region.part(0, seed.len()), &seed)?;
        let mut filled: usize = seed.len();
        while filled < region.bytes {
            let next = region.part(filled, filled.min(region.bytes - filled));
            transfer::copy_regions(self, next, region.part(0, next.bytes))?;
            filled += next.bytes;
        }
        Ok(())
    }
}

/// The narrowest word that makes up `pattern`, and that `address` is aligned for.
fn repeated_word(address: u64, pattern: &[u8]) -> Option<Word> {
    let repeats_every = |width: &usize| {
        address.is_multiple_of(*width as u64)
            && pattern
                .chunks(*width)
                .all(|word| Some(word) == pattern.get(..*width))
    };
    match pattern[..[1, 2, 4].into_iter().find(repeats_every)?] {
        [a] => Some(Word::One(a)),
        [a, b] => Some(Word::Two(u16::from_ne_bytes([a, b]))),
        [a, b, c, d] => Some(Word::Four(u32::from_ne_bytes([a, b, c, d]))),
        _ => None,
    }
}
