//! Copies that need only one buffer.

use std::ops::RangeBounds;

use crate::error::Result;
use crate::memory::{AsView, AsViewMut, Buffer};
use crate::runtime::Stream;

use super::copy_regions;

impl Stream {
    /// Copies a buffer or a view into a new buffer on this stream's GPU.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros) and [`copy`](Self::copy).
    #[doc(alias("clone_dtod", "try_clone"))]
    pub fn duplicate<V: AsView>(&self, source: &V) -> Result<Buffer<V::Element>> {
        let source = source.as_view();
        // SAFETY: the copy writes all of it, or else it is dropped.
        let duplicate = unsafe { self.uninit::<V::Element>(source.len()) }?;
        copy_regions(self, duplicate.region(), source.region())?;
        Ok(duplicate)
    }

    /// Waits for the stream, and gives the element at `index`.
    ///
    /// # Errors
    /// As for [`download`](Self::download), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if there is no such element.
    #[doc(alias("item", "get"))]
    pub fn download_element<V: AsView>(&self, source: &V, index: usize) -> Result<V::Element> {
        Ok(self.download(&source.as_view().slice(index..=index)?)?[0])
    }

    /// Copies the elements in `source` to the same buffer, from index `target` on, as [`slice::copy_within`] does. If the two
    /// ranges overlap, the copy goes through a temporary.
    ///
    /// # Errors
    /// As for [`copy`](Self::copy), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a range does not lie within the buffer.
    #[doc(alias = "memmove")]
    pub fn copy_within<V: AsViewMut>(
        &self,
        memory: &mut V,
        source: impl RangeBounds<usize>,
        target: usize,
    ) -> Result<()> {
        let memory = memory.as_view_mut();
        let source = memory.slice(source)?;
        let target = memory
            .slice(target..target.saturating_add(source.len()))?
            .region();
        if target.offset.abs_diff(source.region().offset) >= target.bytes {
            return copy_regions(self, target, source.region());
        }
        copy_regions(self, target, self.duplicate(&source)?.region())
    }
}
