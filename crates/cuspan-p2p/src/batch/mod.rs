//! Many copies at once.

mod layout;
mod piece;
mod run;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use cuspan_core::{AnyMemory, AsView, AsViewMut, Context, Element, Result, View};

pub use piece::Piece;
use run::Prepared;

use crate::copy::{Via, copy_peer_async, sides};
use crate::invalid;
use crate::link::Route;

/// Queues many copies between buffers or views on any GPUs, pinned and managed memory, or within one buffer. It is routed and
/// ordered as [`copy_peer_async`](crate::copy_peer_async) is, and only the pieces count as used.
///
/// Neighbours are merged. Small pieces then go through one kernel for each pair of GPUs, at any alignment, and large ones to
/// the copy engine, which [can be forced](Via::by_copy_engine). To and from the host, the kernel has at most 16 blocks and
/// the only GPU memory is its table. If there is none for that, the copy engine takes all pieces.
///
/// To copy the same pieces often, check them once with a [`CopyPlan`]. Where every piece [reads a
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
/// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if a piece is out of range, or writes what another writes or
/// reads, and [`ErrorKind::PeerAccess`](cuspan_core::ErrorKind::PeerAccess) if the direct route is forced and a link is closed.
/// Nothing is copied then.
#[doc(alias(
    "cuMemcpyBatchAsync",
    "cudaMemcpyBatchAsync",
    "CopyOptions",
    "MemcpyOverlapMode"
))]
#[doc(alias = "MemcpySrcAccessOrder")]
pub fn copy_batch<'a, T: Element>(
    targets: &mut [impl AsViewMut<Element = T>],
    sources: &[impl AsView<Element = T>],
    pieces: &[Piece],
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let views = views(targets, sources);
    let [piece] = pieces else {
        return CopyPlan::prepare(&views, targets.len(), pieces, false)?.run(targets, sources, via);
    };
    // Laying out a single piece would take longer than copying it.
    check(&views, targets.len(), pieces)?;
    if piece.len == 0 {
        return Ok(());
    }
    let target = views[piece.target_index()].slice(piece.to..piece.to + piece.len)?;
    let source =
        views[piece.source_among_all(targets.len())].slice(piece.from..piece.from + piece.len)?;
    // SAFETY: the targets are borrowed exclusively, and the piece does not read what it writes.
    copy_peer_async(&mut unsafe { target.shared_mut() }, &source, via)
}

fn check<T: Element>(
    views: &[View<'_, T, AnyMemory>],
    targets: usize,
    pieces: &[Piece],
) -> Result<()> {
    let lens: Vec<usize> = views.iter().map(View::len).collect();
    piece::check(pieces, &lens[..targets], &lens[targets..])
}

/// A [batch](copy_batch) that is checked once and run often. Its table stays on the GPU.
///
/// It borrows no buffer: each run takes the ones that it was made for, or others of the same lengths and contexts.
pub struct CopyPlan<T> {
    groups: Vec<Prepared>,
    targets: usize,
    /// The length and the context of each buffer, targets first. Host memory has no context.
    buffers: Vec<(usize, Option<Context>)>,
    element: PhantomData<fn() -> T>,
}

fn views<'a, T: Element>(
    targets: &'a [impl AsView<Element = T>],
    sources: &'a [impl AsView<Element = T>],
) -> Vec<View<'a, T, AnyMemory>> {
    targets
        .iter()
        .map(|it| it.as_view().erase_kind())
        .chain(sources.iter().map(|it| it.as_view().erase_kind()))
        .collect()
}

fn context<'a, T: Element>(view: &'a View<'_, T, AnyMemory>) -> Option<&'a Context> {
    view.is_on_device().then(|| view.context())
}

impl<T: Element> CopyPlan<T> {
    /// Checks the pieces against these buffers, and copies nothing.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if a piece is out of range, or writes what another
    /// writes or reads.
    pub fn new(
        targets: &[impl AsView<Element = T>],
        sources: &[impl AsView<Element = T>],
        pieces: &[Piece],
    ) -> Result<Self> {
        Self::prepare(&views(targets, sources), targets.len(), pieces, true)
    }

    /// Sorting finds the neighbours that were not given in a row, which pays only for a plan that is kept.
    fn prepare(
        views: &[View<'_, T, AnyMemory>],
        targets: usize,
        pieces: &[Piece],
        sorts: bool,
    ) -> Result<Self> {
        check(views, targets, pieces)?;
        let mut pieces = Cow::Borrowed(pieces);
        if sorts {
            pieces.to_mut().sort_unstable_by_key(|piece| {
                (
                    piece.target_index(),
                    piece.source_among_all(targets),
                    piece.to,
                )
            });
        }
        // A context's number is the place of its first buffer.
        let number = |own: &Context| views.iter().position(|first| context(first) == Some(own));
        let contexts: Vec<usize> = views
            .iter()
            .map(|view| context(view).and_then(number).unwrap_or(layout::HOST))
            .collect();
        let groups = layout::groups(&pieces, size_of::<T>(), targets, &contexts)
            .into_iter()
            .map(Prepared::new);
        let buffers = views
            .iter()
            .map(|view| (view.len(), context(view).cloned()))
            .collect();
        Ok(Self {
            groups: groups.collect::<Result<_>>()?,
            targets,
            buffers,
            element: PhantomData,
        })
    }

    /// Queues the copies.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if the buffers differ in number, length or context from
    /// those that the plan was made for, and [`ErrorKind::PeerAccess`](cuspan_core::ErrorKind::PeerAccess) if the direct route is
    /// forced and a link is closed. Nothing is copied then.
    pub fn run<'a>(
        &self,
        targets: &mut [impl AsViewMut<Element = T>],
        sources: &[impl AsView<Element = T>],
        via: impl Into<Via<'a>>,
    ) -> Result<()> {
        let views = views(targets, sources);
        self.check_buffers(&views, targets.len())?;
        let bytes: Vec<View<'_, u8, AnyMemory>> =
            views.iter().map(View::cast).collect::<Result<_>>()?;
        let via: Via<'_> = via.into();
        let vias: Vec<Via<'_>> = self
            .groups
            .iter()
            .map(|group| group.via(&bytes, via))
            .collect::<Result<_>>()?;
        if via.forced == Some(Route::Direct) && self.groups.len() > 1 {
            let mut pairs = self
                .groups
                .iter()
                .filter_map(|group| group.contexts(&bytes));
            pairs.try_for_each(|[target, source]| {
                sides::require_direct(target, source, via.stream)
            })?;
        }
        // SAFETY: the pieces were checked against these lengths, and the targets are borrowed exclusively.
        self.groups
            .iter()
            .zip(vias)
            .try_for_each(|(group, via)| unsafe { group.run(&bytes, via) })
    }

    fn check_buffers(&self, views: &[View<'_, T, AnyMemory>], targets: usize) -> Result<()> {
        let (planned, given) = (
            [self.targets, self.buffers.len() - self.targets],
            [targets, views.len() - targets],
        );
        if planned != given {
            return Err(invalid(format!(
                "the plan is for {planned:?} targets and sources, not {given:?}"
            )));
        }
        let differs =
            |(view, (len, planned)): (&View<'_, T, AnyMemory>, &(usize, Option<Context>))| {
                view.len() != *len || context(view) != planned.as_ref()
            };
        let Some(at) = views.iter().zip(&self.buffers).position(differs) else {
            return Ok(());
        };
        let (side, index) = if at < targets {
            ("target", at)
        } else {
            ("source", at - targets)
        };
        let ((len, planned), view) = (&self.buffers[at], views[at]);
        let place = |context: Option<&Context>| {
            context.map_or("host memory".into(), |context| format!("{context:?}"))
        };
        Err(invalid(format!(
            "the plan's {side} {index} has {len} elements in {}, not {} in {}",
            place(planned.as_ref()),
            view.len(),
            place(context(&view))
        )))
    }
}

impl<T> fmt::Debug for CopyPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyPlan")
            .field("buffers", &self.buffers.len())
            .finish_non_exhaustive()
    }
}
