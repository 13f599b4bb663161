//! The stream of a copy, and what is forced of its way.

use cuspan_core::{AsView, ErrorKind, Result, Stream, interop};

use crate::link::Route;

/// Where a copy is queued: `&stream`, which leaves the route to cuspan, or [`Route::on`], which forces one.
#[derive(Clone, Copy, Debug)]
pub struct Via<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) forced: Option<Route>,
    pub(crate) by_copy_engine: bool,
}

impl<'a> From<&'a Stream> for Via<'a> {
    #[inline]
    fn from(stream: &'a Stream) -> Self {
        Self {
            stream,
            forced: None,
            by_copy_engine: false,
        }
    }
}

impl Route {
    /// Forces this route for a copy on `stream`: `copy_peer_async(&mut a, &b, Route::Staged.on(&stream))`.
    ///
    /// Forcing a direct route that is closed is a [`PeerAccess`](ErrorKind::PeerAccess) error that says why. A
    /// copy to or from the host has no route to choose.
    pub fn on(self, stream: &Stream) -> Via<'_> {
        Via {
            forced: Some(self),
            ..stream.into()
        }
    }
}

impl Via<'_> {
    /// Has a batch or a strided copy use no kernel: `Via::from(&stream).by_copy_engine()`.
    ///
    /// That is slower for small pieces, but needs no table in GPU memory, and does not queue behind kernels that fill the
    /// GPU.
    #[must_use]
    pub fn by_copy_engine(self) -> Self {
        Self {
            by_copy_engine: true,
            ..self
        }
    }

    /// Stages a copy between these two if the link does not map both.
    pub(crate) fn between(self, one: &impl AsView, other: &impl AsView) -> Result<Self> {
        let mapped = interop::follows_peer_access(one) && interop::follows_peer_access(other);
        if mapped || one.as_view().device() == other.as_view().device() {
            return Ok(self);
        }
        if self.forced == Some(Route::Direct) {
            let why = "cannot copy directly between GPUs: peer access does not map memory that is adopted, a variable, borrowed \
                       from a pool or a mapping of another library's own, or of a resource that does not follow peer access";
            return Err(interop::error(ErrorKind::PeerAccess, why));
        }
        Ok(Self {
            forced: Some(Route::Staged),
            ..self
        })
    }
}
