//! The calling thread's capture, as the rest of the crate sees it.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::capture::{Capture, CaptureId, Shadowed};
use crate::context::Owner;
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Allocation;
use crate::order::{self, Leg, Slot, Span, Tracked, Use};
use crate::stream::Stream;

thread_local! {
    static INSTALLED: Cell<bool> = const { Cell::new(false) };
    static SUSPENDED: Cell<bool> = const { Cell::new(false) };
    static CAPTURE: RefCell<Weak<RefCell<Capture>>> = const { RefCell::new(Weak::new()) };
}

/// Whether what this thread queues goes into a graph.
#[inline]
pub fn is_capturing() -> bool {
    INSTALLED.get() && !SUSPENDED.get()
}

/// Runs `work` for real even if this thread is capturing: for set-up that a library does on first need. It must use
/// streams of its own, since the captured ones stay refused.
#[inline(always)]
pub fn outside_capture<R>(work: impl FnOnce() -> R) -> R {
    struct Resume(bool);
    impl Drop for Resume {
        #[inline]
        fn drop(&mut self) {
            SUSPENDED.set(self.0);
        }
    }
    let _resume = Resume(SUSPENDED.replace(true));
    work()
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Capture, message)
}

#[inline]
pub(crate) fn refuse_in_capture(action: &str) -> Result<()> {
    if is_capturing() {
        Err(refused(format!("cannot {action} while this thread is capturing a graph")))
    } else {
        Ok(())
    }
}

pub(super) fn install(make: impl FnOnce() -> Capture) -> Result<Rc<RefCell<Capture>>> {
    if INSTALLED.get() || SUSPENDED.get() {
        return Err(refused("cannot begin a capture inside another, or inside `outside_capture`".into()));
    }
    let capture = Rc::new(RefCell::new(make()));
    CAPTURE
        .try_with(|current| current.replace(Rc::downgrade(&capture)))
        .map_err(|_| refused("cannot begin a capture on a thread that is ending".into()))?;
    INSTALLED.set(true);
    Ok(capture)
}

pub(super) fn uninstall(capture: &Rc<RefCell<Capture>>) {
    if CAPTURE.try_with(|current| current.borrow().as_ptr() == Rc::as_ptr(capture)).unwrap_or(true) {
        INSTALLED.set(false);
    }
}

/// Whatever `visit` calls or drops is outside the capture, and so cannot come here again.
fn with<R>(visit: impl FnOnce(&mut Capture) -> Result<R>) -> Result<R> {
    driver::permitted().doing(|| "capture work")?;
    let capture = CAPTURE.try_with(|current| current.borrow().upgrade()).ok().flatten();
    let capture = capture.ok_or_else(|| refused("cannot capture on a thread that is ending".into()))?;
    outside_capture(|| visit(&mut capture.borrow_mut()))
}

pub(crate) fn capture_id() -> Option<CaptureId> {
    is_capturing().then(|| with(|capture| Ok(capture.id)).ok())?
}

/// Makes a stream part of the capture, and gives its slot there.
pub(crate) fn join(stream: &Stream) -> Result<Slot> {
    with(|capture| capture.join(stream))
}

pub(crate) fn temporary(stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
    with(|capture| capture.join(stream).and_then(|_| capture.temporaries.allocate(stream, bytes)))
}

/// Passes on what an interop scope has said of its work.
pub(crate) fn note_scope(may_block: bool, kept: Vec<Owner>) -> Result<()> {
    with(|capture| {
        capture.may_block |= may_block;
        capture.kept.extend(kept);
        Ok(())
    })
}

/// A guard cannot wait for captured work, which has not run.
pub(crate) fn check_host_access(tracked: &Tracked, span: Span, write: bool) -> Result<()> {
    if is_capturing() && with(|capture| Ok(capture.conflicts(tracked, span, write)))? {
        return refuse_in_capture("take a host guard on memory that the graph uses");
    }
    Ok(())
}

/// Orders an operation within the capture: the same logic, on stand-ins for its streams and resources.
#[cold]
pub(crate) fn capture_operation<R>(legs: &[Leg<'_>], work: impl FnOnce() -> Result<R>) -> Result<R> {
    let shadowed: Vec<(Slot, Vec<Shadowed>)> = with(|capture| {
        let shadow = |leg: &Leg<'_>| {
            Ok((
                capture.join(leg.stream)?,
                leg.uses.iter().map(|used| capture.shadow(used)).collect::<Result<_>>()?,
            ))
        };
        legs.iter().map(shadow).collect()
    })?;
    let uses: Vec<Vec<Use<'_>>> =
        shadowed.iter().map(|(_, all)| all.iter().map(Shadowed::as_use).collect()).collect();
    let parts = legs.iter().zip(&shadowed).zip(&uses);
    let legs: Vec<Leg<'_>> =
        parts.map(|((leg, (slot, _)), uses)| Leg { stream: leg.stream, slot: *slot, uses }).collect();
    order::run(&legs, work)
}
