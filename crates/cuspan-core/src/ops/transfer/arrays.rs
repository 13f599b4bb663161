//! Copies to and from arrays, and so allocating them as zeros.

use super::endpoint::{Side, Source, Target};
use super::{CopySource, CopyTarget};
use crate::Private;
use crate::driver::Doing;
use crate::driver::array::Corner;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::memory::texture::{Array, ArrayShape, ArrayView, ArrayViewMut, Texel};
use crate::runtime::capture::{self, NodeKind, NodeSpec};
use crate::runtime::{Access, Operation, Region, Stream};

/// Zeros and host slices pass through a buffer of at most this many bytes.
const SLAB: usize = 64 << 20;

impl<T: Texel> Array<T> {
    /// Allocates an array in the context of `stream`, which sets all its bits to zero.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput), with the size and its limit, for a shape that the GPU does
    /// not have, and [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    #[doc(alias(
        "cuArray3DCreate",
        "cuMipmappedArrayCreate",
        "cuArrayCreate",
        "cudaMallocArray"
    ))]
    #[doc(alias("cudaMalloc3DArray", "cudaMallocMipmappedArray"))]
    pub fn zeros(shape: ArrayShape, stream: &Stream) -> Result<Self> {
        capture::refuse("allocate an array")?;
        let array = Self::allocate(shape, stream.context())?;
        let zeros =
            stream.zeros::<T>(ArrayView::from(&array).texels().min(SLAB / size_of::<T>()))?;
        for level in 0..shape.level_count() {
            array
                .level(level)?
                .slabs(zeros.len())
                .try_for_each(|slab| copy_in(stream, slab, zeros.region()))?;
        }
        Ok(array)
    }
}

impl Stream {
    /// Copies to an array, or to a box of one, from whatever [`copy`](Self::copy) reads. The source has its rows and planes without gaps.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the lengths differ, the array is of another context, or the
    /// source is on another GPU.
    #[doc(alias(
        "cuMemcpyHtoAAsync",
        "cuMemcpyDtoA",
        "cudaMemcpy2DToArrayAsync",
        "cudaMemcpy2DToArray"
    ))]
    pub fn copy_to_array<'a, T: Texel>(
        &self,
        target: impl Into<ArrayViewMut<'a, T>>,
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        let (ArrayViewMut(target), Source(source)) = (target.into(), source.source(Private));
        check(self, target, source.bytes())?;
        match source {
            Side::Memory(source) => copy_in(self, target, source),
            Side::Slice(mut rest) => target.slabs(SLAB / size_of::<T>()).try_for_each(|slab| {
                let part: &[u8];
                (part, rest) = rest.split_at(slab.texels() * size_of::<T>());
                copy_in(self, slab, self.upload(part)?.region())
            }),
        }
    }

    /// Copies an array, or a box of one, to whatever [`copy`](Self::copy) writes.
    ///
    /// # Errors
    /// As for [`copy_to_array`](Self::copy_to_array), and [`ErrorKind::Capture`](crate::ErrorKind::Capture) for a copy to a slice
    /// in a capture.
    #[doc(alias("cuMemcpyAtoHAsync", "cuMemcpyAtoD", "cudaMemcpy2DFromArrayAsync"))]
    #[doc(alias = "cudaMemcpy2DFromArray")]
    pub fn copy_from_array<'a, T: Texel>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: impl Into<ArrayView<'a, T>>,
    ) -> Result<()> {
        let (Target(target), source) = (target.target(Private), source.into());
        check(self, source, target.bytes())?;
        match target {
            Side::Memory(target) => copy_out(self, target, source),
            Side::Slice(mut rest) => {
                capture::refuse("download to a slice (copy to a PinnedBuffer instead)")?;
                source.slabs(SLAB / size_of::<T>()).try_for_each(|slab| {
                    let part: &mut [u8];
                    (part, rest) =
                        std::mem::take(&mut rest).split_at_mut(slab.texels() * size_of::<T>());
                    // SAFETY: it is written before it is read.
                    let passing: Buffer<u8> = unsafe { self.uninit(part.len()) }?;
                    copy_out(self, passing.region(), slab).and_then(|()| self.copy(part, &passing))
                })
            }
        }
    }

    /// Copies between two arrays, or boxes of them.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if their sizes differ, or one is of another context.
    #[doc(alias("cuMemcpyAtoA", "cudaMemcpy2DArrayToArray"))]
    pub fn copy_between_arrays<'a, T: Texel>(
        &self,
        target: impl Into<ArrayViewMut<'a, T>>,
        source: impl Into<ArrayView<'a, T>>,
    ) -> Result<()> {
        let (ArrayViewMut(target), source) = (target.into(), source.into());
        if target.size() != source.size() {
            return Err(Error::invalid(format!(
                "cannot copy {:?} texels to a target of {:?}",
                source.size(),
                target.size()
            )));
        }
        [target, source]
            .into_iter()
            .try_for_each(|view| check(self, view, view.texels() * size_of::<T>()))?;
        submit::<T>(
            self,
            (target.region(), Some(target.corner())),
            (source.region(), Some(source.corner())),
            target.size(),
        )
    }
}

/// `bytes` is what the other side has.
fn check<T: Texel>(stream: &Stream, view: ArrayView<'_, T>, bytes: usize) -> Result<()> {
    let (allocation, len) = (view.region().allocation, bytes / size_of::<T>());
    if allocation.context != *stream.context() {
        let (own, other) = (allocation.context.device(), stream.queue().label());
        return Err(Error::invalid(format!(
            "cannot copy an array of {own} on {other}: use a stream of the array's context"
        )));
    }
    if len != view.texels() {
        let (size, texels) = (view.size(), view.texels());
        return Err(Error::invalid(format!(
            "cannot copy between {len} elements and an array's {size:?}, which are {texels}"
        )));
    }
    Ok(())
}

/// The region is at least as large as the box.
fn copy_in<T: Texel>(stream: &Stream, target: ArrayView<'_, T>, source: Region<'_>) -> Result<()> {
    source.check_local(stream, "copy from")?;
    submit::<T>(
        stream,
        (target.region(), Some(target.corner())),
        (source, None),
        target.size(),
    )
}

fn copy_out<T: Texel>(stream: &Stream, target: Region<'_>, source: ArrayView<'_, T>) -> Result<()> {
    target.check_local(stream, "copy to")?;
    submit::<T>(
        stream,
        (target, None),
        (source.region(), Some(source.corner())),
        source.size(),
    )
}

/// A box of this size lies in both regions, from an array's corner or the start of memory on.
fn submit<T>(
    stream: &Stream,
    target: (Region<'_>, Option<Corner>),
    source: (Region<'_>, Option<Corner>),
    [width, height, depth]: [usize; 3],
) -> Result<()> {
    if [width, height, depth].contains(&0) {
        return Ok(());
    }
    Operation::new(
        stream,
        &[
            source.0.access(Access::Read),
            target.0.access(Access::Write),
        ],
    )
    .node(&|| NodeSpec {
        unfit_for_body: Some("a copy to or from an array"),
        ..NodeSpec::of(NodeKind::Copy)
    })
    .submit(|| {
        // A buffer may move until the operation has it.
        let [to, from] = [target, source]
            .map(|(region, corner)| corner.unwrap_or_else(|| Corner::Memory(region.pointer())));
        // SAFETY: this operation has both regions.
        unsafe {
            stream
                .raw()
                .copy_box(to, from, [width * size_of::<T>(), height, depth])
        }
        .doing(|| format!("copy an array on {}", stream.place()))
    })
}
