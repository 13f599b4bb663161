//! Events that two processes share.

use super::{Descriptor, Subject};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::{Event, EventOptions};

/// Describes a [shareable](EventOptions::shareable) event to another process. Either can then record it and wait for it.
///
/// # Errors
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the event is not shareable.
#[doc(alias("cuIpcGetEventHandle", "cudaIpcGetEventHandle", "ipc_descriptor"))]
pub fn export_event(event: &Event) -> Result<Vec<u8>> {
    if !event.is_shareable() {
        return Err(Error::invalid(
            "cannot export this event: make it with `EventOptions::shareable`",
        ));
    }
    let _current = event.context().enter()?;
    let handle = event.raw().export().doing(|| "export an event")?;
    Ok(Descriptor {
        handle,
        ..Descriptor::blank(event.device())?
    }
    .to_bytes(Subject::Event))
}

/// Opens another process's event, in this thread's context of its GPU.
///
/// # Errors
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the descriptor is damaged, of a newer format, not an event's,
/// or from this process, and [`ErrorKind::NoDevice`](crate::ErrorKind::NoDevice) if its GPU is not visible here.
///
/// # Safety
/// The exporter must keep its event for as long as this one is used.
#[doc(alias(
    "cuIpcOpenEventHandle",
    "cudaIpcOpenEventHandle",
    "from_ipc_descriptor"
))]
pub unsafe fn import_event(descriptor: &[u8]) -> Result<Event> {
    let (descriptor, device) = Descriptor::receive(descriptor, Subject::Event)?;
    let context = device.context()?;
    let _current = context.enter()?;
    // SAFETY: the caller's promise.
    let raw = unsafe { driver::Event::import(descriptor.handle) }
        .doing(|| format!("import an event on {device}"))?;
    Ok(Event::own(
        raw,
        &context,
        EventOptions::default().shareable(true).flags(),
    ))
}
