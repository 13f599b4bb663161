//! Events that two processes share.

use std::ptr;

use cuspan_sys::driver::{CUevent, CUipcEventHandle};

use super::{Descriptor, Subject};
use crate::driver::{Doing, cu};
use crate::error::{Error, Result};
use crate::stream::{Event, EventOptions};

/// Describes a [shareable](EventOptions::shareable) event to another process. Either can then record it and wait for it.
pub fn export_event(event: &Event) -> Result<Vec<u8>> {
    if !event.is_interprocess() {
        return Err(Error::invalid("cannot export this event: make it with `EventOptions::shareable`"));
    }
    let mut handle = CUipcEventHandle::default();
    let _current = event.context().enter()?;
    // SAFETY: the event is live, and `handle` is a valid place.
    unsafe { cu!(cuIpcGetEventHandle_v4010(&mut handle, event.as_raw())) }.doing(|| "export an event")?;
    Ok(Descriptor { handle: bytemuck::cast(handle.reserved), ..Descriptor::blank(event.device()) }
        .to_bytes(Subject::Event))
}

/// Opens another process's event, in this thread's context of its GPU.
///
/// # Safety
/// The exporter must keep its event for as long as this one is used.
pub unsafe fn import_event(descriptor: &[u8]) -> Result<Event> {
    let (descriptor, device) = Descriptor::receive(descriptor, Subject::Event)?;
    let (context, handle) =
        (device.context()?, CUipcEventHandle { reserved: bytemuck::cast(descriptor.handle) });
    let mut raw: CUevent = ptr::null_mut();
    let _current = context.enter()?;
    // SAFETY: the caller vouches for the event, and `raw` is a valid place.
    unsafe { cu!(cuIpcOpenEventHandle_v4010(&mut raw, handle)) }
        .doing(|| format!("import an event on {device}"))?;
    Ok(Event::own(raw, &context, EventOptions::default().shareable(true).flags()))
}
