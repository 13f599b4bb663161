//! Getting work onto the GPUs that must do it, in the order of the caller's stream.

use cuspan_core::{Context, Result, Stream, internal, interop};

use super::Via;
use crate::link::{self, Route};

/// The side stream of `stream` in `context`, made to come after what is on `stream`. Each stream
/// has its own, since a shared one would make unrelated copies wait for each other.
pub(crate) fn fork(stream: &Stream, context: &Context) -> Result<Stream> {
    let side = internal::side_stream(stream, context)?;
    interop::continue_from(&side, stream)?;
    Ok(side)
}

/// Runs `work` on `stream` if that is of `context` and may be used, and else on a fork that `stream` then waits for.
fn on(
    context: &Context,
    stream: &Stream,
    may_use: bool,
    work: impl FnOnce(&Stream) -> Result<()>,
) -> Result<()> {
    if may_use && stream.context() == context {
        return work(stream);
    }
    let side = fork(stream, context)?;
    work(&side).and(interop::continue_from(stream, &side))
}

/// For a copy with host memory on a side: runs `work` on a stream of the GPU's side, or on `stream` if there is none.
pub(crate) fn with_host(
    gpu_side: Option<&Context>,
    stream: &Stream,
    work: impl FnOnce(&Stream) -> Result<()>,
) -> Result<()> {
    on(gpu_side.unwrap_or(stream.context()), stream, true, work)
}

/// The side that will reach for the other's memory, then the other: the stream's if that is of either, and else the
/// source.
fn roles<'a>(
    target: &'a Context,
    source: &'a Context,
    stream: &Stream,
) -> (&'a Context, &'a Context) {
    if stream.context() == target {
        (target, source)
    } else {
        (source, target)
    }
}

/// Fails as a forced direct copy on `stream` would if its link is closed, and queues nothing.
pub(crate) fn require_direct(target: &Context, source: &Context, stream: &Stream) -> Result<()> {
    let (accessor, owner) = roles(target, source, stream);
    link::try_direct(accessor, owner, Some(Route::Direct), || Ok(())).map(drop)
}

/// Runs `direct` on a stream of the side that reaches. `false` means that the copy is to be staged.
pub(crate) fn try_direct(
    target: &Context,
    source: &Context,
    Via { stream, forced, .. }: Via<'_>,
    direct: impl FnOnce(&Stream) -> Result<()>,
) -> Result<bool> {
    let (accessor, owner) = roles(target, source, stream);
    link::try_direct(accessor, owner, forced, || {
        on(accessor, stream, true, direct)
    })
}

/// Runs `work` with two different streams: one of the target's context, and one of the source's.
pub(crate) fn on_both(
    target: &Context,
    source: &Context,
    stream: &Stream,
    work: impl FnOnce(&Stream, &Stream) -> Result<()>,
) -> Result<()> {
    on(target, stream, true, |up| {
        on(source, stream, up != stream, |down| work(up, down))
    })
}
