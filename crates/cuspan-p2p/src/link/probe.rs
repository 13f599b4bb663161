//! Finding out whether a link carries data. Drivers report peer access on machines that silently lose it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use cuspan_core::{AsView, AsViewMut, Context, MemoryResource, PlainResource, Result, Stream, View, ViewMut};

use crate::copy::{direct, strided};

const WORDS: usize = 8192;

type Mover = fn(ViewMut<'_, u8>, View<'_, u8>, &Stream) -> Result<()>;

/// Says what kind of access loses data, if any does.
///
/// Pool and plain memory are mapped by different means, and kernels take another path than the copy engine, so each
/// is tried, both ways. Every pattern is new, since recycled memory may hold an old one, and each buffer is written
/// and read back through its own GPU.
pub(super) fn run(accessor: &Context, owner: &Context) -> Result<Option<String>> {
    let movers: [(&str, Mover); 2] = [("a copy", direct::copy), ("a kernel", strided::copy_by_kernel)];
    for pooled in [true, false] {
        let (Some(near), Some(far)) = (stream(accessor, pooled)?, stream(owner, pooled)?) else { continue };
        for ((what, mover), reads) in movers.into_iter().flat_map(|mover| [(mover, true), (mover, false)]) {
            let (from, to) = if reads { (&far, &near) } else { (&near, &far) };
            let sent = pattern();
            let (source, mut target) = (from.upload(&sent)?, to.upload(&pattern())?);
            mover(target.as_view_mut().into_cast()?, source.as_view().cast()?, &near)?;
            if to.download(&target)? != sent {
                return Ok(Some(format!("{} by {what}", if reads { "a read" } else { "a write" })));
            }
        }
    }
    Ok(None)
}

fn stream(context: &Context, pooled: bool) -> Result<Option<Stream>> {
    let device = context.device();
    let resource: Arc<dyn MemoryResource> = match pooled {
        true if device.properties().memory_pools_supported()? => device.default_pool()?,
        true => return Ok(None),
        false => Arc::new(PlainResource::new()),
    };
    Ok(Some(context.create_stream()?.with_memory_resource(resource)))
}

fn pattern() -> Vec<u64> {
    let seed = RandomState::new().hash_one(0u8);
    (0..WORDS as u64).map(|index| seed.wrapping_add(index).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}
