//! The direct route, by the copy engine.

use cuspan_core::interop::{self, PeerAccess, Scope};
use cuspan_core::{Device, Result, Stream, View, ViewMut};

/// A scope on `stream` that needs the links to these GPUs.
pub(crate) fn reaching(stream: &Stream, owners: [Device; 2]) -> Scope<'_> {
    let mut scope = Scope::new(stream);
    owners.into_iter().for_each(|owner| scope.link(stream.device(), owner, PeerAccess::Copies));
    scope
}

/// The views are of one size, and `stream` is on the GPU of one of them.
pub(crate) fn copy(mut target: ViewMut<'_, u8>, source: View<'_, u8>, stream: &Stream) -> Result<()> {
    let (cuda, bytes) = (interop::driver()?, source.len());
    let (to_device, to_context, from_context) =
        (target.device(), target.context().as_raw(), source.context().as_raw());
    let action = || format!("copy {bytes} bytes from {} to {to_device}", source.device());
    let mut scope = reaching(stream, [to_device, source.device()]);
    let (to, from) = (scope.write(&mut target), scope.read(source));
    // The peer form cannot be captured. The plain one finds the GPUs by the addresses, as the link is mapped.
    if to_context == from_context || interop::is_capturing() {
        let copy = cuda.cuMemcpyAsync_v4000()?;
        // SAFETY: the scope has both ranges on this stream.
        interop::check(scope.run(|raw| unsafe { copy(to, from, bytes, raw) })?, "cuMemcpyAsync", action)
    } else {
        let copy = cuda.cuMemcpyPeerAsync_v4000()?;
        // SAFETY: as above, and each range comes with its own context.
        interop::check(
            scope.run(|raw| unsafe { copy(to, to_context, from, from_context, bytes, raw) })?,
            "cuMemcpyPeerAsync",
            action,
        )
    }
}
