//! A range of an allocation, as an operation names it.

use std::sync::Arc;

use super::{Allocation, Place};
use crate::driver::Pointer;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Access, Device, Range, Stream, Use};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn whole(allocation: &'a Arc<Allocation>) -> Self {
        Self { allocation, offset: 0, bytes: allocation.bytes }
    }

    /// The caller has checked that the part lies inside.
    #[inline]
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        debug_assert!(offset + bytes <= self.bytes);
        Self { offset: self.offset + offset, bytes, ..self }
    }

    #[inline]
    pub(crate) fn address(self) -> u64 {
        self.allocation.address() + self.offset as u64
    }

    #[inline]
    pub(crate) fn pointer(self) -> Pointer {
        Pointer { address: self.address(), on_host: self.allocation.place == Place::Pinned }
    }

    #[inline]
    pub(crate) fn range(self) -> Range {
        Range::new(self.offset, self.offset + self.bytes)
    }

    /// The region is not empty.
    #[inline]
    pub(crate) fn access(self, access: Access) -> Use<'a> {
        Use::new(self.allocation, self.range(), access)
    }

    /// The GPU that owns the memory, if that is not `accessor`. Pinned and managed memory are every GPU's.
    #[inline]
    pub(crate) fn remote_owner(self, accessor: Device) -> Option<Device> {
        let owner = self.allocation.context.device();
        (owner != accessor && self.allocation.place == Place::Device).then_some(owner)
    }

    pub(crate) fn check_peer_mapped(self, accessor: Device) -> Result<()> {
        if self.allocation.peer_mapped {
            return Ok(());
        }
        let message = format!(
            "a kernel on {accessor} cannot use {} of {}, since peer access does not map it: it is adopted, a \
             variable, or of a resource that does not follow peer access. Bring it over with `copy_peer_async`",
            self.allocation.called("this memory"),
            self.allocation.context.device()
        );
        Err(Error::new(ErrorKind::PeerAccess, message))
    }

    /// Core's copies and fills stay within one GPU.
    #[inline]
    pub(crate) fn check_local(self, stream: &Stream, verb: &str) -> Result<()> {
        self.remote_owner(stream.device()).map_or(Ok(()), |owner| {
            Err(Error::invalid(format!(
                "cannot {verb} {} of {owner} on {}: use a stream of the owner, or \
                 `cuspan_p2p::copy_peer_async` to copy between GPUs",
                self.allocation.called("memory"),
                stream.queue().label()
            )))
        })
    }
}
