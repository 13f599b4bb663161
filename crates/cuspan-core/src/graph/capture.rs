//! The state of one capture: its streams, and what its work has used.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cuspan_sys::driver::{CUgraph, CUstreamCaptureMode};

use super::scratch::{GraphScratch, Temporaries};
use super::{Captured, Template};
use crate::context::{Context, Owner};
use crate::driver::{Doing, Handle, Owned, cu, twice};
use crate::error::{Error, ErrorKind, Result};
use crate::order::{self, Resource, Slot, Span, Tracked, Use};
use crate::stream::{Event, Kind, Stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CaptureId(u64);

pub(super) struct Capture {
    pub(super) id: CaptureId,
    /// The captured streams and their shadow slots. The first is where the capture began.
    members: Vec<(Stream, Slot)>,
    /// The members, and the legacy streams that would ruin the capture of a blocking one.
    held: Vec<Stream>,
    /// Recorded before any work, so that a stream which joins by it depends on nothing.
    start: Option<Event>,
    shadows: HashMap<*const Tracked, Arc<Shadow>>,
    pub(super) temporaries: Temporaries,
    pub(super) may_block: bool,
    pub(super) kept: Vec<Owner>,
}

/// A resource's stand-in. Its record is the order within the graph, and in the end says what the graph touches.
struct Shadow {
    tracked: Tracked,
    original: Arc<dyn Resource>,
}

pub(super) struct Shadowed(Arc<Shadow>, Span, bool);

impl Shadowed {
    pub(super) fn as_use(&self) -> Use<'_> {
        Use { tracked: &self.0.tracked, resource: None, span: self.1, write: self.2 }
    }
}

impl Capture {
    pub(super) fn new(scratch: GraphScratch) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = CaptureId(NEXT.fetch_add(1, Ordering::Relaxed));
        let (members, held, start, shadows, may_block, kept) = Default::default();
        Self { id, members, held, start, shadows, temporaries: Temporaries::new(scratch), may_block, kept }
    }

    pub(super) fn begin(&mut self, stream: &Stream) -> Result<()> {
        let start = stream.context().create_event()?;
        let _current = stream.context().enter()?;
        // Relaxed, so that this and other threads may go on allocating and loading modules.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        self.admit(stream, || {
            // SAFETY: the stream is live, and held.
            unsafe { cu!(cuStreamBeginCapture_v10010(stream.as_raw(), mode)) }.doing(|| "begin a capture")
        })?;
        // SAFETY: the event and the stream are live, and of one context.
        unsafe { cu!(cuEventRecord_v2000(start.as_raw(), stream.as_raw())) }.doing(|| "begin a capture")?;
        self.start = Some(start);
        Ok(())
    }

    pub(super) fn join(&mut self, stream: &Stream) -> Result<Slot> {
        if let Some((_, slot)) = self.members.iter().find(|(member, _)| member == stream) {
            return Ok(*slot);
        }
        let start = self.start.as_ref().map_or(ptr::null_mut(), Event::as_raw);
        let _current = stream.context().enter()?;
        self.admit(stream, || {
            // SAFETY: the event and the stream are live, and the stream is held.
            unsafe { cu!(cuStreamWaitEvent_v3020(stream.as_raw(), start, 0)) }.doing(|| "join a capture")
        })
    }

    /// Keeps other work off a stream, then has `enter` bring it into the driver's capture.
    fn admit(&mut self, stream: &Stream, enter: impl FnOnce() -> Result<()>) -> Result<Slot> {
        let Kind::Created { blocking } = stream.queue().kind else {
            let message = "cannot capture the legacy default stream or a foreign one: use a created stream";
            return Err(Error::new(ErrorKind::Capture, message));
        };
        if blocking {
            let legacy = Stream::legacy(stream.context().clone())?;
            order::hold(legacy.queue(), true)?;
            self.held.push(legacy);
        }
        order::hold(stream.queue(), false)?;
        enter().inspect_err(|_| order::unhold(stream.queue()))?;
        self.held.push(stream.clone());
        let slot = order::open_shadow(&stream.queue);
        self.members.push((stream.clone(), slot));
        Ok(slot)
    }

    pub(super) fn shadow(&mut self, used: &Use<'_>) -> Result<Shadowed> {
        let (original, span): (Arc<dyn Resource>, Span) =
            match (self.temporaries.locate(used.tracked), used.resource) {
                (Some((block, offset)), _) => (block, used.span.shifted(offset)),
                (None, Some(resource)) if used.tracked.is_closed() => return Err(resource.share().refusal()),
                (None, Some(resource)) => (resource.share(), used.span),
                (None, None) => {
                    return Err(Error::new(ErrorKind::Capture, "this operation cannot be captured"));
                }
            };
        let shadow = self.shadows.entry(original.tracked());
        let shadow = shadow.or_insert_with(|| Arc::new(Shadow { tracked: Tracked::default(), original }));
        Ok(Shadowed(shadow.clone(), span, used.write))
    }

    pub(super) fn conflicts(&self, tracked: &Tracked, span: Span, write: bool) -> bool {
        let footprint = self.shadows.get(&ptr::from_ref(tracked)).map(|shadow| shadow.tracked.footprint());
        footprint.into_iter().flatten().any(|(used, written)| (write || written) && used.overlaps(span))
    }

    pub(super) fn finish(&mut self) -> Result<Captured> {
        let mut footprint: Vec<(Arc<dyn Resource>, Span, bool)> = Vec::new();
        for shadow in self.shadows.values() {
            let accesses = shadow.tracked.footprint().into_iter();
            footprint.extend(accesses.map(|(span, write)| (shadow.original.clone(), span, write)));
        }
        let mut contexts: Vec<Context> = Vec::new();
        for (member, _) in &self.members {
            if !contexts.contains(member.context()) {
                contexts.push(member.context().clone());
            }
        }
        let template = self.end()?.into();
        footprint.extend(self.temporaries.results().map(|result| (result, Span::ALL, true)));
        Ok(Captured { template, footprint, may_block: self.may_block, contexts })
    }

    /// Leaves the streams usable. The buffers that were allocated here stay closed.
    pub(super) fn abandon(&mut self) {
        if !self.held.is_empty() {
            drop(self.end());
        }
        self.temporaries.share_unused();
    }

    /// Takes the streams out of the driver's capture and lets them go, whatever fails.
    fn end(&mut self) -> Result<Owned<Template>> {
        let members = std::mem::take(&mut self.members);
        let template = members
            .split_first()
            .ok_or_else(|| Error::new(ErrorKind::Capture, "no capture has begun"))
            .and_then(|((origin, slot), others)| {
                let rejoin = |(other, its): &(Stream, Slot)| {
                    twice(|| order::follow_stream(origin.queue(), *slot, other.queue(), *its))
                };
                let rejoined = others.iter().map(rejoin).fold(Ok(()), Result::and);
                let mut raw: CUgraph = ptr::null_mut();
                let _current = twice(|| origin.context().enter())?;
                // SAFETY: the stream is live and is where the capture began, and `raw` is a valid place.
                let ended = unsafe { cu!(cuStreamEndCapture_v10000(origin.as_raw(), &mut raw)) }
                    .doing(|| "end a capture");
                let template = (!raw.is_null())
                    .then(|| Owned::new(Template(Handle(raw), std::mem::take(&mut self.kept))));
                rejoined.and(ended)?;
                template.ok_or_else(|| {
                    Error::new(ErrorKind::Capture, "the driver ended the capture without a graph")
                })
            });
        members.iter().for_each(|(_, slot)| order::close_shadow(*slot));
        self.held.drain(..).for_each(|stream| order::unhold(stream.queue()));
        template
    }
}
