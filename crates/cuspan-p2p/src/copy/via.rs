//! The stream of a copy, and its route if that is forced.

use cuspan_core::{AsView, DeviceMemory, ErrorKind, Result, Stream, interop};

use crate::link::Route;

/// Where a copy is queued: `&stream`, which leaves the route to cuspan, or [`Route::on`], which forces one.
#[derive(Clone, Copy, Debug)]
pub struct Via<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) forced: Option<Route>,
}

impl<'a> From<&'a Stream> for Via<'a> {
    #[inline]
    fn from(stream: &'a Stream) -> Self {
        Self { stream, forced: None }
    }
}

impl Route {
    /// Forces this route for a copy on `stream`: `copy_peer_async(&mut a, &b, Route::Staged.on(&stream))`.
    ///
    /// Forcing a direct route that is closed is a [`PeerAccess`](ErrorKind::PeerAccess) error that says why.
    pub fn on(self, stream: &Stream) -> Via<'_> {
        Via { stream, forced: Some(self) }
    }
}

impl Via<'_> {
    /// Stages a copy between these two if the link does not map both.
    pub(crate) fn between(
        self,
        one: &impl AsView<Kind = DeviceMemory>,
        other: &impl AsView<Kind = DeviceMemory>,
    ) -> Result<Self> {
        let mapped = interop::follows_peer_access(one) && interop::follows_peer_access(other);
        if mapped || one.as_view().device() == other.as_view().device() {
            return Ok(self);
        }
        if self.forced == Some(Route::Direct) {
            let why = "cannot copy directly between GPUs: peer access does not map memory that is adopted, a variable, or of \
                       a resource that does not follow peer access";
            return Err(interop::error(ErrorKind::PeerAccess, why));
        }
        Ok(Route::Staged.on(self.stream))
    }
}
