//! Many copies at once.

mod layout;
mod piece;
mod run;

use std::fmt;
use std::marker::PhantomData;

use cuspan_core::{AsView, AsViewMut, Context, DeviceMemory, Element, Result, View};

pub use piece::Piece;
use run::Prepared;

use crate::copy::{Via, sides};
use crate::invalid;
use crate::link::Route;

/// Queues many copies between buffers or views on any GPUs, or within one buffer. It is routed and ordered as
/// [`copy_peer_async`](crate::copy_peer_async) is.
///
/// Small pieces go through one kernel for each pair of GPUs, at any alignment, and large ones to the copy engine. To
/// copy the same pieces often, check them once with a [`CopyPlan`]. Where every piece [reads a
/// target](Piece::source_in_target), write the empty list of sources as `&[] as &[Buffer<T>]`.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_p2p::{Piece, copy_batch};
///
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let structs = stream.upload(&[1u32, 10, 2, 20, 3, 30])?;
/// let mut fields = stream.zeros::<u32>(3)?;
/// let second_fields: Vec<Piece> = (0..3).map(|n| Piece::new(n, 2 * n + 1, 1)).collect();
/// copy_batch(&mut [&mut fields], &[&structs], &second_fields, &stream)?;
/// assert_eq!(stream.download(&fields)?, [10, 20, 30]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
///
/// # Errors
/// If a piece is out of range, or writes what another writes or reads. Nothing is copied then.
pub fn copy_batch<'a, T: Element>(
    targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
    pieces: &[Piece],
    via: impl Into<Via<'a>>,
) -> Result<()> {
    CopyPlan::new(targets, sources, pieces)?.run(targets, sources, via)
}

/// A [batch](copy_batch) that is checked once and run often. Its table stays on the GPU.
///
/// It borrows no buffer: each run takes the ones that it was made for, or others of the same lengths and contexts.
pub struct CopyPlan<T> {
    groups: Vec<Prepared>,
    targets: usize,
    /// The length and the context of each buffer, targets first.
    buffers: Vec<(usize, Context)>,
    element: PhantomData<fn() -> T>,
}

fn views<'a, T: Element>(
    targets: &'a [impl AsView<Element = T, Kind = DeviceMemory>],
    sources: &'a [impl AsView<Element = T, Kind = DeviceMemory>],
) -> Vec<View<'a, T>> {
    targets.iter().map(AsView::as_view).chain(sources.iter().map(AsView::as_view)).collect()
}

impl<T: Element> CopyPlan<T> {
    /// Checks the pieces against these buffers, and copies nothing.
    ///
    /// # Errors
    /// If a piece is out of range, or writes what another writes or reads.
    pub fn new(
        targets: &[impl AsView<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        pieces: &[Piece],
    ) -> Result<Self> {
        let views = views(targets, sources);
        let lens: Vec<usize> = views.iter().map(View::len).collect();
        piece::check(pieces, &lens[..targets.len()], &lens[targets.len()..])?;
        // A context's number is the place of its first buffer.
        let number = |view: &View<'_, T>| {
            views.iter().position(|first| first.context() == view.context()).unwrap_or_default()
        };
        let contexts: Vec<usize> = views.iter().map(number).collect();
        let groups = layout::groups(pieces, size_of::<T>(), targets.len(), &contexts)
            .into_iter()
            .map(Prepared::new)
            .collect();
        let buffers = views.iter().map(|view| (view.len(), view.context().clone())).collect();
        Ok(Self { groups, targets: targets.len(), buffers, element: PhantomData })
    }

    /// Queues the copies.
    ///
    /// # Errors
    /// If the buffers differ in number, length or context from those that the plan was made for, or the direct
    /// route is forced and a link is closed. Nothing is copied then.
    pub fn run<'a>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        via: impl Into<Via<'a>>,
    ) -> Result<()> {
        let views = views(targets, sources);
        self.check_buffers(&views, targets.len())?;
        let bytes: Vec<View<'_, u8>> = views.iter().map(View::cast).collect::<Result<_>>()?;
        let via: Via<'_> = via.into();
        let vias: Vec<Via<'_>> =
            self.groups.iter().map(|group| group.via(&bytes, via)).collect::<Result<_>>()?;
        if via.forced == Some(Route::Direct) && self.groups.len() > 1 {
            let mut pairs = self.groups.iter().map(|group| group.contexts(&bytes));
            pairs.try_for_each(|[target, source]| sides::require_direct(target, source, via.stream))?;
        }
        // SAFETY: the pieces were checked against these lengths, and the targets are borrowed exclusively.
        self.groups.iter().zip(vias).try_for_each(|(group, via)| unsafe { group.run(&bytes, via) })
    }

    fn check_buffers(&self, views: &[View<'_, T>], targets: usize) -> Result<()> {
        let (planned, given) =
            ([self.targets, self.buffers.len() - self.targets], [targets, views.len() - targets]);
        if planned != given {
            return Err(invalid(format!("the plan is for {planned:?} targets and sources, not {given:?}")));
        }
        let differs = |(view, (len, context)): (&View<'_, T>, &(usize, Context))| {
            view.len() != *len || view.context() != context
        };
        let Some(at) = views.iter().zip(&self.buffers).position(differs) else { return Ok(()) };
        let (side, index) = if at < targets { ("target", at) } else { ("source", at - targets) };
        let ((len, context), view) = (&self.buffers[at], views[at]);
        Err(invalid(format!(
            "the plan's {side} {index} has {len} elements in {context:?}, not {} in {:?}",
            view.len(),
            view.context()
        )))
    }
}

impl<T> fmt::Debug for CopyPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyPlan").field("buffers", &self.buffers.len()).finish_non_exhaustive()
    }
}
