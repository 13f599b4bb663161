//! The one copy between any two buffers.

pub(crate) mod direct;
pub(crate) mod engine;
mod fan;
pub(crate) mod sides;
pub(crate) mod staged;
pub(crate) mod strided;
mod via;

use cuspan_core::{
    AsView, AsViewMut, DeviceMemory, Element, ErrorKind, MemoryKind, Result, View, ViewMut, interop,
};

pub use fan::{broadcast, gather, scatter};
pub use strided::{Strided, copy_strided};
pub use via::Via;

use crate::invalid;

/// Queues a copy between buffers or views on any two GPUs, or on one.
///
/// It comes after the work on any stream that conflicts with either side, and the stream, given as `&stream`, may be
/// of either GPU or of a third.
///
/// The route is direct where the link is good, and else staged through pinned host memory. Both are asynchronous and
/// can be captured, and [`Route::on`](crate::Route::on) forces one.
///
/// # Errors
/// [`ErrorKind::InvalidInput`] if the lengths differ, and [`ErrorKind::PeerAccess`] if the direct route is forced and the link is
/// closed or does not map the memory.
#[doc(alias("cuMemcpyPeerAsync", "cudaMemcpyPeerAsync", "copy_to", "memcpy_dtod"))]
pub fn copy_peer_async<'a, T: Element>(
    target: &mut impl AsViewMut<Element = T, Kind = DeviceMemory>,
    source: &impl AsView<Element = T, Kind = DeviceMemory>,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    copy(target.as_view_mut(), source.as_view(), via.into())
}

/// Like [`copy_peer_async`], on a stream of its own, and returns once the data has arrived.
///
/// # Errors
/// [`ErrorKind::InvalidInput`] if the lengths differ, and [`ErrorKind::Capture`] in a capture.
#[doc(alias("cuMemcpyPeer", "cudaMemcpyPeer"))]
pub fn copy_peer<T: Element>(
    target: &mut impl AsViewMut<Element = T, Kind = DeviceMemory>,
    source: &impl AsView<Element = T, Kind = DeviceMemory>,
) -> Result<()> {
    if interop::is_capturing() {
        return Err(interop::error(
            ErrorKind::Capture,
            "cannot wait for a copy in a capture: use `copy_peer_async`",
        ));
    }
    let stream = target.as_view().context().create_stream()?;
    copy_peer_async(target, source, &stream)?;
    stream.sync()
}

/// Both are GPU memory.
pub(crate) fn copy<T: Element, K: MemoryKind>(
    target: ViewMut<'_, T, K>,
    source: View<'_, T, K>,
    via: Via<'_>,
) -> Result<()> {
    if target.len() != source.len() {
        let (len, from, room, to) = (source.len(), source.device(), target.len(), target.device());
        return Err(invalid(format!(
            "cannot copy {len} elements on {from} to a target of {room} on {to}"
        )));
    }
    if source.is_empty() {
        return Ok(());
    }
    let (mut target, source) = (target.into_cast::<u8>()?, source.cast::<u8>()?);
    let (to, via) = (target.context().clone(), via.between(&target, &source)?);
    if sides::try_direct(&to, source.context(), via, |side| {
        direct::copy(target.as_view_mut(), source, side)
    })? {
        return Ok(());
    }
    sides::on_both(&to, source.context(), via.stream, |up, down| {
        staged::copy(target, source, up, down)
    })
}
