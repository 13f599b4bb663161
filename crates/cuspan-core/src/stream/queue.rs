//! A driver stream and its slot in the ledger: the part of a [`Stream`](super::Stream) that has an identity.

use std::sync::Arc;

use cuspan_sys::driver::{CUstream, CUstream_st, CUstreamCaptureStatus};

use crate::context::{Context, Owner};
use crate::driver::{self, Doing, Handle, Owned, Release, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::order::{self, Flight, Slot};

pub(crate) struct Queue {
    raw: Handle<CUstream_st>,
    pub(crate) slot: Slot,
    pub(crate) flight: &'static Flight,
    /// Without a lease, since a context keeps some queues itself.
    pub(crate) context: Context,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Created { blocking: bool },
    Legacy,
    Foreign(#[expect(dead_code, reason = "held to keep the stream alive")] Owner),
}

impl Queue {
    pub(super) fn new(raw: CUstream, context: &Context, kind: Kind) -> Arc<Owned<Self>> {
        Arc::new_cyclic(|weak| {
            let (slot, flight) = order::open(weak.clone(), context, matches!(kind, Kind::Foreign(_)));
            Owned::new(Self { raw: Handle(raw), slot, flight, context: context.unleased(), kind })
        })
    }

    #[inline]
    pub(crate) fn raw(&self) -> CUstream {
        self.raw.0
    }

    /// Fails where this stream must not be touched.
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        driver::permitted().doing(|| "use a stream")?;
        if let Kind::Foreign(_) = self.kind { self.check_not_captured() } else { Ok(()) }
    }

    /// Its owner's capture would outlive our buffers and swallow our events.
    fn check_not_captured(&self) -> Result<()> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let _current = self.context.enter()?;
        // SAFETY: the stream is live, and `status` is a valid place.
        unsafe { cu!(cuStreamIsCapturing_v10000(self.raw(), &mut status)) }
            .doing(|| "use a foreign stream")?;
        if status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Capture, "cannot use a foreign stream while its owner is capturing it"))
    }

    /// The bare driver call. The ledger learns nothing from it.
    pub(crate) fn wait_idle(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the stream is live.
        unsafe { cu!(cuStreamSynchronize_v2000(self.raw())) }
            .doing(|| format!("sync a stream of {}", self.context.device()))
    }
}

impl Release for Queue {
    // Whoever needs the work of a dropped stream waits for its last mark.
    const AWAITED: bool = true;

    fn release(self) -> Result<()> {
        let closed = order::close(&self);
        if let Kind::Created { .. } = self.kind {
            // SAFETY: nothing else has the stream. The driver lets its pending work finish, and needs no
            // current context for this.
            unsafe { cu!(cuStreamDestroy_v4000(self.raw())) }.doing(|| "destroy a stream")?;
        }
        closed
    }
}
