//! The calling thread's capture, as the rest of the crate sees it.

mod footprint;
mod state;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

pub(crate) use footprint::{Footprint, GraphUse};
pub(crate) use state::{Capture, Captured, Scratch, Template};
pub(super) use state::{CaptureId, StandIn};

use super::order::Timeline;
use super::{Access, Allocation, LoadedCode, Owner, Range, Stream, Tracker, Use};
use crate::driver::{self, Doing, Owned};
use crate::error::{Error, ErrorKind, Result};

thread_local! {
    static CAPTURE: RefCell<Weak<RefCell<Capture>>> = const { RefCell::new(Weak::new()) };
}

fn refused(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Capture, message)
}

/// Fails if this thread is capturing. `action` reads on from "cannot".
#[inline]
pub(crate) fn refuse(action: &str) -> Result<()> {
    if driver::is_capturing() {
        Err(refused(format!("cannot {action} while this thread is capturing a graph")))
    } else {
        Ok(())
    }
}

/// Makes a capture this thread's.
pub(crate) fn install(capture: Capture) -> Result<Rc<RefCell<Capture>>> {
    if !driver::may_begin_capture() {
        return Err(refused("cannot begin a capture inside another, or inside `outside_capture`"));
    }
    let capture = Rc::new(RefCell::new(capture));
    CAPTURE
        .try_with(|current| current.replace(Rc::downgrade(&capture)))
        .map_err(|_| refused("cannot begin a capture on a thread that is ending"))?;
    driver::set_has_capture(true);
    Ok(capture)
}

pub(crate) fn uninstall(capture: &Rc<RefCell<Capture>>) {
    if CAPTURE.try_with(|current| current.borrow().as_ptr() == Rc::as_ptr(capture)).unwrap_or(true) {
        driver::set_has_capture(false);
    }
}

/// Whatever `visit` calls or drops is outside the capture, and so cannot come here again.
fn with<R>(visit: impl FnOnce(&mut Capture) -> Result<R>) -> Result<R> {
    driver::permitted().doing(|| "capture work")?;
    let capture = CAPTURE.try_with(|current| current.borrow().upgrade()).ok().flatten();
    let capture = capture.ok_or_else(|| refused("cannot capture on a thread that is ending"))?;
    driver::outside_capture(|| visit(&mut capture.borrow_mut()))
}

pub(super) fn id() -> Option<CaptureId> {
    driver::is_capturing().then(|| with(|capture| Ok(capture.id)).ok())?
}

/// Makes a stream part of the capture, and gives its timeline there.
pub(super) fn join(stream: &Stream) -> Result<Arc<Timeline>> {
    with(|capture| capture.join(stream))
}

/// Makes an operation part of the graph, and gives a stand-in for each of its uses.
pub(super) fn add(
    uses: &[Use<'_>],
    code: &[Arc<Owned<LoadedCode>>],
    may_block: bool,
) -> Result<Vec<StandIn>> {
    with(|capture| {
        capture.may_block |= may_block;
        capture.code.extend(code.iter().map(|code| (Arc::as_ptr(code).addr(), code.clone())));
        uses.iter().map(|used| capture.stand_in(used)).collect()
    })
}

/// Has the graph keep these values until it is dropped and its replays are complete.
pub(crate) fn keep(values: Vec<Owner>) -> Result<()> {
    with(|capture| {
        capture.kept.extend(values);
        Ok(())
    })
}

/// Memory for a buffer that is allocated in the capture.
pub(crate) fn temporary(stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
    with(|capture| capture.join(stream).and_then(|_| capture.scratch.borrow_mut().allocate(stream, bytes)))
}

/// A guard cannot wait for captured work, which has not run.
pub(crate) fn check_host_access(tracker: &Tracker, range: Range, access: Access) -> Result<()> {
    if driver::is_capturing() && with(|capture| Ok(capture.conflicts(tracker, range, access)))? {
        return refuse("take a host guard on memory that the graph uses");
    }
    Ok(())
}
