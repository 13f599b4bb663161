//! The one copy between any two buffers.

pub(crate) mod direct;
pub(crate) mod engine;
pub(crate) mod fan;
pub(crate) mod sides;
pub(crate) mod staged;
pub(crate) mod strided;
mod via;

use cuspan_core::{
    AsView, AsViewMut, Context, Element, ErrorKind, MemoryKind, Result, View, ViewMut, internal,
    interop,
};

pub use fan::{broadcast, gather, scatter};
pub use strided::{Strided, copy_strided};
pub use via::Via;

use crate::invalid;

/// Queues a copy between buffers or views in any two places: on two GPUs or on one, or in pinned or managed memory.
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
    target: &mut impl AsViewMut<Element = T>,
    source: &impl AsView<Element = T>,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let mut target = target.as_view_mut().erase_kind();
    let source = source.as_view().erase_kind();
    let via: Via<'_> = via.into();
    let gpu_side: Option<Context> = match (target.is_on_device(), source.is_on_device()) {
        (true, true) => return copy(target, source, via),
        (true, false) => Some(target.context().clone()),
        (false, true) => Some(source.context().clone()),
        (false, false) => None,
    };
    sides::with_host(gpu_side.as_ref(), via.stream, |stream| {
        stream.copy(&mut target, &source)
    })
}

/// Like [`copy_peer_async`], on a stream of its own, and returns once the data has arrived.
///
/// # Errors
/// [`ErrorKind::InvalidInput`] if the lengths differ, and [`ErrorKind::Capture`] in a capture.
#[doc(alias("cuMemcpyPeer", "cudaMemcpyPeer"))]
pub fn copy_peer<T: Element>(
    target: &mut impl AsViewMut<Element = T>,
    source: &impl AsView<Element = T>,
) -> Result<()> {
    if interop::is_capturing() {
        return Err(interop::error(
            ErrorKind::Capture,
            "cannot wait for a copy in a capture: use `copy_peer_async`",
        ));
    }
    let context = target.as_view().context().clone();
    internal::run_on_idle_stream(&context, |stream| copy_peer_async(target, source, stream))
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
        staged::copy(&mut [(target, up)], source, down)
    })
}
