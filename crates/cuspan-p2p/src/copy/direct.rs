//! The direct route, by the copy engine.

use cuspan_core::interop::{PeerAccess, Scope};
use cuspan_core::{Context, Device, MemoryKind, Result, Stream, View, ViewMut, internal};

use super::engine::{self, Span};

/// A scope for a copy, which names all that it touches.
pub(crate) fn scope(stream: &Stream) -> Scope<'_> {
    let mut scope = Scope::new(stream);
    scope.set_fully_named();
    internal::set_only_copies(&mut scope);
    scope
}

/// The same, for one that needs the links to these GPUs.
pub(crate) fn reaching(stream: &Stream, owners: [Device; 2]) -> Scope<'_> {
    let mut scope = scope(stream);
    owners
        .into_iter()
        .for_each(|owner| scope.link(stream.device(), owner, PeerAccess::Copies));
    scope
}

/// The views are of one size, and `stream` is on the GPU of one of them.
pub(crate) fn copy<K: MemoryKind>(
    target: ViewMut<'_, u8, K>,
    source: View<'_, u8, K>,
    stream: &Stream,
) -> Result<()> {
    let contexts = [target.context().clone(), source.context().clone()];
    let mut scope = reaching(stream, contexts.each_ref().map(Context::device));
    let span = Span {
        to: scope.write(target),
        from: scope.read(source),
        bytes: source.len(),
    };
    // SAFETY: the scope has both ranges and the link.
    scope.run(|_| unsafe { engine::copy(span, Some(contexts.each_ref()), stream) })?
}
