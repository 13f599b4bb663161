//! Events that two processes share.

use std::ptr;

use cuspan_sys::driver::{CUevent, CUevent_flags, CUipcEventHandle};

use super::{Descriptor, Subject};
use crate::device::Device;
use crate::driver::{Doing, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::stream::Event;

const FLAGS: u32 = CUevent_flags::CU_EVENT_INTERPROCESS.0 | CUevent_flags::CU_EVENT_DISABLE_TIMING.0;

/// Makes an event that can be exported. It has no timing. Either process can record it and wait for it.
pub fn create_event(device: Device) -> Result<Event> {
    if !device.properties().ipc_event_supported()? {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!("{device} cannot share events between processes"),
        ));
    }
    Event::create(&device.context()?, FLAGS)
}

/// Describes an event from [`create_event`] to another process.
pub fn export_event(event: &Event) -> Result<Vec<u8>> {
    if !event.is_interprocess() {
        return Err(Error::invalid("cannot export this event: make it with `ipc::create_event`"));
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
    Ok(Event::own(raw, &context, FLAGS))
}
