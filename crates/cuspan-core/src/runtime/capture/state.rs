//! The state of one capture: its streams, and what its work has used.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cuspan_order::{CaptureRefusal, WaitKind};

use super::{Footprint, GraphUse, refused};
use crate::driver::{self, Doing, Owned, Release, retry_once};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::order::{self, Timeline};
use crate::runtime::{
    Access, Allocation, Context, Kind, LoadedCode, Owner, PooledEvent, Range, Stream, Tracked, Tracker, Use,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::runtime) struct CaptureId(u64);

/// Where the buffers come from that are allocated in a capture.
pub(crate) trait Scratch {
    /// A buffer that is closed to all work but the capture's.
    fn allocate(&mut self, stream: &Stream, bytes: usize) -> Result<Arc<Allocation>>;

    /// If `tracker` is that of such a buffer: the allocation that it lies in, and its offset there.
    fn locate(&self, tracker: &Tracker) -> Option<(Arc<dyn Tracked>, usize)>;
}

/// What a capture has made.
pub(crate) struct Captured {
    // The driver's graph is dropped before what it refers to.
    pub(crate) template: Owned<Template>,
    pub(crate) footprint: Footprint,
    pub(crate) code: Vec<Arc<Owned<LoadedCode>>>,
    pub(crate) may_block: bool,
    /// That of the stream where the capture began comes first.
    pub(crate) contexts: Vec<Context>,
}

/// The driver's graph, and what it refers to in other libraries, which must outlive it.
pub(crate) struct Template {
    pub(crate) raw: driver::Graph,
    pub(crate) kept: Vec<Owner>,
}

impl Release for Template {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the template.
        unsafe { self.raw.destroy() }.doing(|| "destroy a graph")
    }
}

pub(crate) struct Capture {
    pub(super) id: CaptureId,
    /// The captured streams. The first is where the capture began.
    members: Vec<Stream>,
    /// Their timelines within the capture, by the ids of their own.
    timelines: HashMap<u64, Arc<Timeline>>,
    /// The members, and the legacy streams that would ruin the capture of a blocking one.
    held: Vec<Stream>,
    /// Recorded before any work, so that a stream which joins by it depends on nothing.
    start: Option<PooledEvent>,
    shadows: HashMap<*const Tracker, Rc<Shadow>>,
    pub(super) scratch: Rc<RefCell<dyn Scratch>>,
    /// By address.
    pub(super) code: HashMap<usize, Arc<Owned<LoadedCode>>>,
    pub(super) may_block: bool,
    pub(super) kept: Vec<Owner>,
}

/// A second tracker for something, which orders the work within the graph, and in the end says what the graph touches.
struct Shadow {
    tracker: Tracker,
    original: Arc<dyn Tracked>,
    /// For a growable buffer: what comes after each range that was all of it, and how that was used.
    growth: RefCell<Vec<(Range, Access)>>,
}

/// What an access is ordered by within a capture: a shadow and, for a temporary, its offset in that.
pub(in crate::runtime) struct StandIn(Rc<Shadow>, Option<usize>);

impl StandIn {
    pub(in crate::runtime) fn replace<'a>(&'a self, used: &Use<'a>) -> Use<'a> {
        let (range, access) = match self.1 {
            // The next temporary in this place must wait for it.
            Some(offset) if used.range.is_kept() => (used.range.memory().shifted(offset), Access::Write),
            offset => (used.range.shifted(offset.unwrap_or(0)), used.access),
        };
        Use { tracker: &self.0.tracker, range, access, ..*used }
    }
}

impl Capture {
    pub(crate) fn new(scratch: Rc<RefCell<dyn Scratch>>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = CaptureId(NEXT.fetch_add(1, Ordering::Relaxed));
        let (members, timelines, held, start, shadows, code, may_block, kept) = Default::default();
        Self { id, members, timelines, held, start, shadows, scratch, code, may_block, kept }
    }

    pub(crate) fn begin(&mut self, stream: &Stream) -> Result<()> {
        let action = || "begin a capture";
        let _current = stream.context().enter()?;
        let start = PooledEvent::take(stream.context()).doing(action)?;
        self.admit(stream, || stream.raw().begin_capture().doing(action))?;
        stream.raw().record(start.raw).doing(action)?;
        self.start = Some(start);
        Ok(())
    }

    pub(super) fn join(&mut self, stream: &Stream) -> Result<Arc<Timeline>> {
        if let Some(timeline) = self.timelines.get(&stream.queue().timeline.id()) {
            return Ok(timeline.clone());
        }
        let start = self.start.as_ref().ok_or_else(|| refused("no capture has begun"))?.raw;
        let _current = stream.context().enter()?;
        self.admit(stream, || stream.raw().wait(start).doing(|| "join a capture"))
    }

    /// Keeps other work off a stream, then has `enter` bring it into the driver's capture.
    fn admit(&mut self, stream: &Stream, enter: impl FnOnce() -> Result<()>) -> Result<Arc<Timeline>> {
        let Kind::Created { blocking } = stream.queue().kind else {
            return Err(refused(
                "cannot capture the legacy default stream or a foreign one: use a created stream",
            ));
        };
        if blocking {
            let legacy = Stream::legacy(stream.context(), stream.memory_resource().clone())?;
            hold(&legacy.queue().timeline, true)?;
            self.held.push(legacy);
        }
        let own = &stream.queue().timeline;
        hold(own, false)?;
        enter().inspect_err(|_| own.end_capture())?;
        let timeline = stream.queue().captured_timeline();
        self.held.push(stream.clone());
        self.members.push(stream.clone());
        self.timelines.insert(own.id(), timeline.clone());
        Ok(timeline)
    }

    pub(super) fn stand_in(&mut self, used: &Use<'_>) -> Result<StandIn> {
        let (memory, limit) = (used.range.memory(), used.tracker.limit());
        let (original, offset) = match self.scratch.borrow().locate(used.tracker) {
            Some((block, offset)) => (block, Some(offset)),
            None if memory.end > limit => return Err(used.owner.share().refusal()),
            None => (used.owner.share(), None),
        };
        let shadow = self.shadows.entry(original.tracker()).or_insert_with(|| {
            Rc::new(Shadow { tracker: Tracker::default(), original, growth: RefCell::default() })
        });
        let growth = (used.range.onward(), used.access);
        if memory == Range::new(0, limit) && used.set.is_none() && !shadow.growth.borrow().contains(&growth) {
            shadow.growth.borrow_mut().push(growth);
        }
        Ok(StandIn(shadow.clone(), offset))
    }

    pub(super) fn conflicts(&self, tracker: &Tracker, range: Range, access: Access) -> bool {
        self.shadows
            .get(&ptr::from_ref(tracker))
            .is_some_and(|it| !it.tracker.pending(range, access).is_empty())
    }

    pub(crate) fn finish(&mut self) -> Result<Captured> {
        let mut footprint = Footprint::new();
        for shadow in self.shadows.values() {
            let used = shadow
                .tracker
                .footprint()
                .into_iter()
                .map(|(range, set, access)| (range, set, access, false));
            let growth = shadow.growth.take().into_iter().map(|(range, access)| (range, None, access, true));
            footprint.extend(used.chain(growth).map(|(range, set, access, is_growth)| GraphUse {
                tracked: shadow.original.clone(),
                range,
                set,
                access,
                is_growth,
            }));
        }
        let mut contexts: Vec<Context> = Vec::new();
        for member in &self.members {
            if !contexts.contains(member.context()) {
                contexts.push(member.context().clone());
            }
        }
        let code = self.code.values().cloned().collect();
        Ok(Captured { template: self.end()?, footprint, code, may_block: self.may_block, contexts })
    }

    /// Leaves the streams usable. The buffers that were allocated here stay closed.
    pub(crate) fn abandon(&mut self) {
        if !self.held.is_empty() {
            drop(self.end());
        }
    }

    /// Takes the streams out of the driver's capture and lets them go, whatever fails.
    fn end(&mut self) -> Result<Owned<Template>> {
        let members = std::mem::take(&mut self.members);
        let template = self.end_in_driver(&members);
        self.timelines.drain().for_each(|(_, timeline)| drop(timeline.turn().close()));
        self.held.drain(..).for_each(|stream| stream.queue().timeline.end_capture());
        template
    }

    fn end_in_driver(&mut self, members: &[Stream]) -> Result<Owned<Template>> {
        let (origin, others) = members.split_first().ok_or_else(|| refused("no capture has begun"))?;
        let timeline = |stream: &Stream| &self.timelines[&stream.queue().timeline.id()];
        let rejoin = |other: &Stream| {
            retry_once(|| {
                let end = order::record_event(&mut timeline(other).turn())?;
                order::wait_for_event(
                    &mut timeline(origin).turn(),
                    end.event.raw,
                    WaitKind::Known(&end.snapshot),
                )
            })
        };
        let rejoined = others.iter().map(rejoin).fold(Ok(()), Result::and);
        let _current = retry_once(|| origin.context().enter())?;
        let (raw, ended) = origin.raw().end_capture();
        let template = raw.map(|raw| Owned::new(Template { raw, kept: std::mem::take(&mut self.kept) }));
        rejoined.and(ended.doing(|| "end a capture"))?;
        template.ok_or_else(|| refused("the driver ended the capture without a graph"))
    }
}

/// Keeps all work off a stream, and gives its earlier work an event, which others can wait for meanwhile.
fn hold(timeline: &Arc<Timeline>, shared: bool) -> Result<()> {
    let mut turn =
        timeline.begin_capture(shared, !driver::is_in_scope()).map_err(|refusal| match refusal {
            CaptureRefusal::Captured => order::being_captured(timeline),
            CaptureRefusal::Busy => Error::new(
                ErrorKind::InUse,
                format!("cannot capture {} inside an interop scope that uses it", timeline.label()),
            ),
        })?;
    order::cover_or_sync(&mut turn).inspect_err(|_| timeline.end_capture())
}
