//! Copies between one buffer and several, all at the same time.

use std::ops::Range;

use cuspan_core::{
    AsView, AsViewMut, Context, DeviceMemory, Element, Result, Stream, View, ViewMut, interop,
};
use smallvec::SmallVec;

use super::{Via, direct, sides, staged};
use crate::invalid;

/// Where a copy goes, and the stream that pulls it there.
pub(crate) type Destination<'a> = (ViewMut<'a, u8>, Via<'a>);

/// Copies `source` to each destination, directly where the link is good. `stage` gets all the
/// others together, each with its stream. The views are of one size.
pub(crate) fn send<'a>(
    destinations: impl IntoIterator<Item = Destination<'a>>,
    source: View<'_, u8>,
    stage: impl FnOnce(&mut [staged::Receiver<'a, DeviceMemory>]) -> Result<()>,
) -> Result<()> {
    if source.is_empty() {
        return Ok(());
    }
    let mut far: SmallVec<[(ViewMut<'_, u8>, &Stream); 8]> = SmallVec::new();
    for (mut target, via) in destinations {
        let via = via.between(&target, &source)?;
        let to = target.context().clone();
        let pull = |side: &Stream| direct::copy(target.as_view_mut(), source, side);
        if !sides::try_direct(&to, source.context(), via, pull)? {
            far.push((target, via.stream));
        }
    }
    if far.is_empty() {
        return Ok(());
    }
    stage(&mut far)
}

/// Queues a copy of `source` to each of `targets`, on any GPUs. The stream waits for them all.
///
/// For the targets that have no direct link, the source goes down to the host only once. So those get it at the
/// pace of the slowest.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::Device;
///
/// let stream = Device::new(0)?.create_stream()?;
/// let weights = stream.upload(&[0.5f32, 0.25])?;
/// let mut copies = Device::all()?.iter().map(|gpu| gpu.allocate::<f32>(2)).collect::<Result<Vec<_>, _>>()?;
/// cuspan_p2p::broadcast(&mut copies, &weights, &stream)?;
/// assert_eq!(stream.download(&copies[0])?, [0.5, 0.25]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if a target's length differs from the source's. Nothing is
/// copied then.
pub fn broadcast<'a, T: Element>(
    targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    source: &impl AsView<Element = T, Kind = DeviceMemory>,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let source = source.as_view();
    let lens = targets.iter().map(|target| target.as_view().len());
    if let Some((index, len)) = lens.enumerate().find(|(_, len)| *len != source.len()) {
        return Err(invalid(format!(
            "cannot broadcast {} elements: target {index} has {len}",
            source.len()
        )));
    }
    let source = source.cast::<u8>()?;
    let via: Via<'_> = via.into();
    with_forks(via.stream, |forks| {
        let mut ups: Vec<Stream> = Vec::new();
        let mut views: Vec<ViewMut<'_, u8>> = Vec::new();
        for target in targets {
            let target = target.as_view_mut().into_cast()?;
            ups.push(forks.of(target.context())?);
            views.push(target);
        }
        let vias = ups.iter().map(|stream| Via { stream, ..via });
        send(views.into_iter().zip(vias), source, |far| {
            staged::copy(far, source, &forks.of(source.context())?)
        })
    })
}

/// Queues copies of consecutive parts of `source` to `targets`, on any GPUs, each as long as its target. The stream
/// waits for them all.
///
/// # Errors
/// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if the targets' lengths do not add up to the source's.
/// Nothing is copied then.
pub fn scatter<'a, T: Element>(
    targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    source: &impl AsView<Element = T, Kind = DeviceMemory>,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let source = source.as_view();
    let parts = partition(source.len(), targets, "scatter")?;
    let via: Via<'_> = via.into();
    with_forks(via.stream, |forks| {
        for (target, part) in targets.iter_mut().zip(parts) {
            let target = target.as_view_mut();
            let stream = &forks.of(target.context())?;
            super::copy(target, source.slice(part)?, Via { stream, ..via })?;
        }
        Ok(())
    })
}

/// Queues copies of `sources`, on any GPUs, to consecutive parts of `target`. The stream waits for them all.
///
/// # Errors
/// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if the sources' lengths do not add up to the target's.
/// Nothing is copied then.
pub fn gather<'a, T: Element>(
    target: &mut impl AsViewMut<Element = T, Kind = DeviceMemory>,
    sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let mut rest = target.as_view_mut();
    partition(rest.len(), sources, "gather")?;
    let via: Via<'_> = via.into();
    with_forks(via.stream, move |forks| {
        for source in sources {
            let source = source.as_view();
            let part: ViewMut<'_, T>;
            (part, rest) = rest.into_split_at(source.len())?;
            let stream = &forks.of(source.context())?;
            super::copy(part, source, Via { stream, ..via })?;
        }
        Ok(())
    })
}

/// The consecutive ranges of `whole` elements that are as long as `parts`.
fn partition(whole: usize, parts: &[impl AsView], verb: &str) -> Result<Vec<Range<usize>>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut end: usize = 0;
    for part in parts {
        let start = end;
        end = end.saturating_add(part.as_view().len());
        ranges.push(start..end);
    }
    if end != whole {
        return Err(invalid(format!(
            "cannot {verb} {whole} elements: the parts have {end} together"
        )));
    }
    Ok(ranges)
}

/// The side streams of one stream, each made to follow it on first need.
struct Forks<'a> {
    stream: &'a Stream,
    all: Vec<Stream>,
}

impl Forks<'_> {
    fn of(&mut self, context: &Context) -> Result<Stream> {
        if let Some(fork) = self.all.iter().find(|fork| fork.context() == context) {
            return Ok(fork.clone());
        }
        let fork = sides::fork(self.stream, context)?;
        self.all.push(fork.clone());
        Ok(fork)
    }
}

/// Lets `work` give each of the many buffers' contexts a stream of its own, so that all GPUs copy at the same time. `stream`
/// then follows them all.
fn with_forks(stream: &Stream, work: impl FnOnce(&mut Forks<'_>) -> Result<()>) -> Result<()> {
    let mut forks = Forks {
        stream,
        all: Vec::new(),
    };
    let mut outcome = work(&mut forks);
    // After a failure too, since some copies may have been queued.
    for fork in &forks.all {
        outcome = outcome.and(interop::continue_from(stream, fork));
    }
    outcome
}
