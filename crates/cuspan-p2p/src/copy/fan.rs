//! Copies between one buffer and several, all at the same time.

use cuspan_core::{
    AsView, AsViewMut, Context, DeviceMemory, Element, Result, Stream, View, ViewMut,
};

use super::{Via, sides};
use crate::invalid;

/// Queues a copy of `source` to each of `targets`, on any GPUs. The stream waits for them all.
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
    at_once(
        targets
            .iter_mut()
            .map(|target| Ok((AsViewMut::as_view_mut(target), source))),
        End::Target,
        via.into(),
    )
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
    let pairs = targets
        .iter_mut()
        .zip(parts)
        .map(|(target, part)| Ok((AsViewMut::as_view_mut(target), source.slice(part)?)));
    at_once(pairs, End::Target, via.into())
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
    let target = target.as_view_mut();
    let parts = partition(target.len(), sources, "gather")?;
    let pairs = sources.iter().zip(parts).map(|(source, part)| {
        Ok((
            // SAFETY: the target is borrowed exclusively, and its parts do not overlap.
            unsafe { target.slice(part)?.shared_mut() },
            source.as_view(),
        ))
    });
    at_once(pairs, End::Source, via.into())
}

fn partition(
    whole: usize,
    parts: &[impl AsView],
    verb: &str,
) -> Result<Vec<std::ops::Range<usize>>> {
    let mut end: usize = 0;
    let ranges = parts.iter().map(|part| {
        let start = end;
        end = end.saturating_add(part.as_view().len());
        start..end
    });
    let ranges: Vec<std::ops::Range<usize>> = ranges.collect();
    if end == whole {
        Ok(ranges)
    } else {
        Err(invalid(format!(
            "cannot {verb} {whole} elements: the parts have {end} together"
        )))
    }
}

/// Which end of each copy is the one of many, and so lends its copy engine.
enum End {
    Target,
    Source,
}

fn at_once<'a, T: Element>(
    pairs: impl Iterator<Item = Result<(ViewMut<'a, T>, View<'a, T>)>>,
    many: End,
    via: Via<'_>,
) -> Result<()> {
    let (stream, mut forks): (&Stream, Vec<Stream>) = (via.stream, Vec::new());
    let copied = pairs.into_iter().try_for_each(|pair| {
        let (target, source) = pair?;
        let context: &Context = if let End::Target = many {
            target.context()
        } else {
            source.context()
        };
        let at = match forks.iter().position(|fork| fork.context() == context) {
            Some(at) => at,
            None => {
                forks.push(sides::fork(stream, context)?);
                forks.len() - 1
            }
        };
        super::copy(
            target,
            source,
            Via {
                stream: &forks[at],
                ..via
            },
        )
    });
    forks
        .iter()
        .map(|fork| cuspan_core::interop::continue_from(stream, fork))
        .fold(copied, Result::and)
}
