//! Finding out whether a link carries data. Drivers report peer access on machines that silently lose it.

use std::sync::Arc;

use cuspan_core::{
    AsView, AsViewMut, Buffer, Context, ErrorKind, PlainResource, Result, Stream, View, ViewMut,
    interop,
};
use parking_lot::Mutex;

use crate::copy::{direct, strided};

const WORDS: usize = 8192;

type Mover = fn(ViewMut<'_, u8>, View<'_, u8>, &Stream) -> Result<()>;

/// A context's plain memory for probes. It is kept, since freeing it would wait for every GPU that the context is linked
/// with, and one of those may be in a collective.
struct Plain(Mutex<Buffer<u64>>);

/// Says what kind of access loses data, if any does.
///
/// Pool and plain memory are mapped by different means, so each is tried.
pub(super) fn run(accessor: &Context, owner: &Context) -> Result<Option<String>> {
    let (near, far) = (accessor.create_stream()?, owner.create_stream()?);
    if let (Some(mut here), Some(mut there)) = (pooled(&near)?, pooled(&far)?)
        && let Some(fault) = try_moves((&near, &mut here), (&far, &mut there))?
    {
        return Ok(Some(fault));
    }
    let (here, there) = (plain(accessor)?, plain(owner)?);
    // Other pairs probe through the same memory, so it is locked in the order of the contexts.
    let first = (accessor.as_raw() < owner.as_raw()).then(|| here.0.lock());
    let mut there = there.0.lock();
    try_moves(
        (&near, &mut first.unwrap_or_else(|| here.0.lock())),
        (&far, &mut there),
    )
}

/// Kernels take another path than the copy engine, so each is tried, both ways. Every pattern is new, since recycled
/// memory may hold an old one, and each buffer is written and read back through its own GPU.
fn try_moves(
    near: (&Stream, &mut Buffer<u64>),
    far: (&Stream, &mut Buffer<u64>),
) -> Result<Option<String>> {
    let movers: [(&str, Mover); 2] = [
        ("a copy", direct::copy),
        ("a kernel", strided::copy_by_kernel),
    ];
    let (stream, mut sides) = (near.0, [far, near]);
    for (what, mover) in movers {
        for access in ["a read", "a write"] {
            let ([(from, source), (to, target)], sent) = (&mut sides, pattern()?);
            from.copy(*source, &sent)?;
            to.copy(*target, &pattern()?)?;
            mover(
                target.as_view_mut().into_cast()?,
                source.as_view().cast()?,
                stream,
            )?;
            if to.download(*target)? != sent {
                return Ok(Some(format!("{access} by {what}")));
            }
            sides.reverse();
        }
    }
    Ok(None)
}

fn pooled(stream: &Stream) -> Result<Option<Buffer<u64>>> {
    let device = stream.device();
    let pool = device
        .properties()
        .memory_pools_supported()?
        .then(|| device.default_pool())
        .transpose()?;
    pool.map(|pool| stream.with_memory_resource(pool).zeros(WORDS))
        .transpose()
}

fn plain(context: &Context) -> Result<Arc<Plain>> {
    // Of two that are made at once, one would be freed.
    static MAKING: Mutex<()> = Mutex::new(());
    let _making = MAKING.lock();
    interop::attachment(context, |context| {
        let stream = context
            .create_stream()?
            .with_memory_resource(Arc::new(PlainResource::new()));
        // SAFETY: a probe writes it before it reads it.
        unsafe { stream.uninit(WORDS) }.map(Mutex::new).map(Plain)
    })
}

fn pattern() -> Result<Vec<u64>> {
    let seed = getrandom::u64()
        .map_err(|error| interop::error(ErrorKind::Io, format!("cannot probe a link: {error}")))?;
    Ok((0..WORDS as u64)
        .map(|index| seed.wrapping_add(index).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .collect())
}
