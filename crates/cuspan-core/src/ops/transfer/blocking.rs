//! Transfers between a host slice and the GPU that are complete on return.

use super::pipeline::{self, Direction};
use super::{Slice, workers};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::{Operation, Place, Region, Stream, Work};

/// Below this, waking the workers takes longer than they save.
const LARGE: usize = 1 << 20;

/// # Safety
/// `slice` must be valid for as many bytes as `region` has: for reading going up, for writing going down.
pub(super) unsafe fn transfer(
    stream: &Stream,
    direction: Direction,
    region: Region<'_>,
    slice: Slice,
) -> Result<()> {
    // A capture that began before the sync below would leave the transfer unfinished.
    let busy = stream.queue().busy()?;
    let mut started = false;
    let queued = Operation::new(stream, &[region.access(direction.access())])
        .work(Work::Compound)
        .submit(|| {
            started = true;
            // SAFETY: the caller's promise, this operation has the region, and the sync below comes before the slice is given
            // back.
            unsafe {
                let (region, slice) = queue_pinned_start(stream, direction, region, slice)?;
                if region.bytes == 0 {
                    return Ok(());
                }
                if slice.rows.is_none() && !gains_by_threads(region)? {
                    return pipeline::queue(stream, direction, region, slice.start as *mut u8);
                }
                stream.queue().wait_idle()?;
                pipeline::run_slice(direction, region, slice, stream.context())
            }
        });
    if !started {
        return queued;
    }
    // Whatever has failed, the GPU must have let go of the slice.
    let synced = stream
        .queue()
        .sync(&busy)
        .inspect_err(|_| drop(stream.queue().wait_idle()));
    queued.and(synced)
}

/// Queues the part of a slice that lies in pinned memory, from its start on, and returns the rest.
///
/// The GPU copies pinned memory best by itself. But the driver refuses a copy that starts in a
/// pinned range and runs past it, as a slice may where another library has pinned a part of it.
///
/// # Safety
/// As for [`transfer`]. The caller's operation must have the region, and the caller must sync the
/// stream before it gives the slice back.
unsafe fn queue_pinned_start<'a>(
    stream: &Stream,
    direction: Direction,
    mut region: Region<'a>,
    mut slice: Slice,
) -> Result<(Region<'a>, Slice)> {
    while slice.rows.is_none() && region.bytes > 0 {
        let start = slice.start as u64;
        let Some(end) = driver::memory::end_of_range(start).doing(|| "look at a slice")? else {
            break;
        };
        // Where the host and the GPU have different addresses for the range, its end says nothing.
        let bytes = match end.checked_sub(start) {
            Some(rest @ 1..) => region.bytes.min(rest as usize),
            _ => region.bytes,
        };
        // SAFETY: the caller's promise.
        unsafe { pipeline::queue(stream, direction, region.part(0, bytes), start as *mut u8) }?;
        region = region.part(bytes, region.bytes - bytes);
        slice.start += bytes;
    }
    Ok((region, slice))
}

pub(super) fn gains_by_threads(region: Region<'_>) -> Result<bool> {
    Ok(
        region.bytes >= LARGE
            && region.allocation.place != Place::Pinned
            && workers::threads()? > 1,
    )
}
