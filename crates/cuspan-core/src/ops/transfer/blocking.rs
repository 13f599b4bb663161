//! Transfers between a host slice and the GPU that are complete on return.

use super::pipeline::{self, Direction, Host, Segment};
use super::{Slice, workers};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::{Operation, Place, Region, Stream, Work};

/// Below this, waking the workers takes longer than they save.
const LARGE: usize = 8 << 20;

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
                if slice.rows.is_none() && !gains_by_threads(region, slice)? {
                    return pipeline::queue(stream, direction, region, slice.start as *mut u8);
                }
                stream.queue().wait_idle()?;
                pipeline::run(
                    direction,
                    &[Segment {
                        region,
                        host: Host::Slice(slice),
                        context: stream.context(),
                    }],
                    &Default::default(),
                    &mut || {},
                )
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

/// A slice may point into pinned memory, which the GPU copies best by itself.
fn gains_by_threads(region: Region<'_>, slice: Slice) -> Result<bool> {
    Ok(region.bytes >= LARGE
        && region.allocation.place != Place::Pinned
        && driver::memory::is_pageable(slice.start as u64).doing(|| "look at a slice")?
        && workers::threads()? > 1)
}
