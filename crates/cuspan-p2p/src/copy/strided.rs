//! Copying rows and planes.

use std::ops::Range;

use cuspan_core::interop::Scope;
use cuspan_core::{AsView, AsViewMut, DeviceMemory, Element, Result, Stream, View, ViewMut};

use super::{Via, direct, sides, staged};
use crate::invalid;
use crate::kernels::{self, Side};

/// The shape of a 2D or 3D copy, in elements. It starts at the first element of each side: slice a side to start
/// elsewhere. A side whose pitches are not given has no gaps.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_p2p::{Strided, copy_strided};
///
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let grid = stream.upload(&[1, 2, 3, 4, 5, 6])?; // two rows of three
/// let mut column = stream.zeros::<i32>(2)?;
/// copy_strided(&mut column, &grid.slice(2..)?, Strided::new(1, 2).source_row_pitch(3), &stream)?;
/// assert_eq!(stream.download(&column)?, [3, 6]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Strided {
    width: usize,
    height: usize,
    depth: usize,
    target: Pitches,
    source: Pitches,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Pitches {
    row: Option<usize>,
    plane: Option<usize>,
}

/// One side, once it is known to be sound. A pitch that is never stepped over is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Layout {
    row: usize,
    plane: usize,
    /// From the first element to the end of the last.
    extent: usize,
}

impl Strided {
    /// `height` rows of `width` elements.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, depth: 1, target: Pitches::default(), source: Pitches::default() }
    }

    /// So many planes of such rows.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// The distance from one row's start to the next in the target.
    pub fn target_row_pitch(self, pitch: usize) -> Self {
        Self { target: Pitches { row: Some(pitch), ..self.target }, ..self }
    }

    /// The distance from one plane's start to the next in the target. By default it is `height` rows.
    pub fn target_plane_pitch(self, pitch: usize) -> Self {
        Self { target: Pitches { plane: Some(pitch), ..self.target }, ..self }
    }

    /// The distance from one row's start to the next in the source.
    pub fn source_row_pitch(self, pitch: usize) -> Self {
        Self { source: Pitches { row: Some(pitch), ..self.source }, ..self }
    }

    /// The distance from one plane's start to the next in the source. By default it is `height` rows.
    pub fn source_plane_pitch(self, pitch: usize) -> Self {
        Self { source: Pitches { plane: Some(pitch), ..self.source }, ..self }
    }

    /// The shape is not empty.
    fn layout(&self, pitches: Pitches, len: usize, side: &str) -> Result<Layout> {
        let Self { width, height, depth, .. } = *self;
        let row = pitches.row.unwrap_or(width);
        let plane = pitches.plane.unwrap_or(row.saturating_mul(height));
        let one_plane = row.saturating_mul(height - 1).saturating_add(width);
        let extent = plane.saturating_mul(depth - 1).saturating_add(one_plane);
        let refuse = |why: String| {
            Err(invalid(format!("cannot copy {width} x {height} x {depth} elements: in the {side}, {why}")))
        };
        match () {
            () if height > 1 && row < width => refuse(format!("rows that are {row} apart overlap")),
            () if depth > 1 && plane < one_plane => refuse(format!("planes that are {plane} apart overlap")),
            () if extent > len => refuse(format!("they span {extent} elements, and it has {len}")),
            () => Ok(Layout {
                row: if height > 1 { row } else { 0 },
                plane: if depth > 1 { plane } else { 0 },
                extent,
            }),
        }
    }
}

/// Queues a copy of rows and planes between buffers or views on any two GPUs, or on one. It is routed and ordered as
/// [`copy_peer_async`](crate::copy_peer_async) is, and counts as using all from its first element to its last.
///
/// # Errors
/// If the shape does not fit in a side, or its rows or planes overlap.
pub fn copy_strided<'a, T: Element>(
    target: &mut impl AsViewMut<Element = T, Kind = DeviceMemory>,
    source: &impl AsView<Element = T, Kind = DeviceMemory>,
    shape: Strided,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    if [shape.width, shape.height, shape.depth].contains(&0) {
        return Ok(());
    }
    let (target, source) = (target.as_view_mut(), source.as_view());
    let (to, from) = (
        shape.layout(shape.target, target.len(), "target")?,
        shape.layout(shape.source, source.len(), "source")?,
    );
    let (target, source) = (target.into_slice(..to.extent)?, source.slice(..from.extent)?);
    let len = shape.width * shape.height * shape.depth;
    if to.extent == len && from.extent == len {
        return super::copy(target, source, via.into());
    }
    let size = size_of::<T>();
    let pitches = |layout: Layout| [layout.row, layout.plane].map(|pitch| (pitch * size) as u64);
    let job = Job {
        to: pitches(to),
        from: pitches(from),
        face: [shape.width * size, shape.height],
        bytes: len * size,
    };
    job.run(target.into_cast()?, source.cast()?, via.into())
}

/// A plain direct copy that goes through the kernel, for the probe.
pub(crate) fn copy_by_kernel(target: ViewMut<'_, u8>, source: View<'_, u8>, stream: &Stream) -> Result<()> {
    Job { to: [0; 2], from: [0; 2], face: [source.len(), 1], bytes: source.len() }
        .direct(target, source, stream)
}

/// A checked copy, in bytes.
struct Job {
    /// The pitches of rows and planes.
    to: [u64; 2],
    from: [u64; 2],
    /// The width and the height.
    face: [usize; 2],
    bytes: usize,
}

fn side(address: u64, [row_pitch, plane_pitch]: [u64; 2]) -> Side {
    Side { address, row_pitch, plane_pitch }
}

impl Job {
    fn run(&self, mut target: ViewMut<'_, u8>, source: View<'_, u8>, via: Via<'_>) -> Result<()> {
        let (to, via) = (target.context().clone(), via.between(&target, &source)?);
        if sides::try_direct(&to, source.context(), via, |side| {
            self.direct(target.as_view_mut(), source, side)
        })? {
            return Ok(());
        }
        sides::on_both(&to, source.context(), via.stream, |up, down| {
            let mut parts = (0..self.bytes)
                .step_by(staged::PACKED)
                .map(|start| start..self.bytes.min(start + staged::PACKED));
            parts.try_for_each(|part| self.staged(target.as_view_mut(), source, part, (up, down)))
        })
    }

    fn direct(&self, target: ViewMut<'_, u8>, source: View<'_, u8>, stream: &Stream) -> Result<()> {
        let mut scope = direct::reaching(stream, [target.device(), source.device()]);
        let (to, from) = (side(scope.write(target), self.to), side(scope.read(source), self.from));
        // SAFETY: the shape lies within both views, and the scope has them and the link.
        scope.run(|_| unsafe { kernels::copy_box(stream, to, from, self.face, 0..self.bytes) })?
    }

    fn staged(
        &self,
        mut target: ViewMut<'_, u8>,
        source: View<'_, u8>,
        part: Range<usize>,
        (up, down): (&Stream, &Stream),
    ) -> Result<()> {
        let [width, height] = self.face.map(|size| size as u64);
        // Without gaps, and placed so that this part of the box starts at `address`.
        let dense = |address: u64| side(address.wrapping_sub(part.start as u64), [width, width * height]);
        let pack = |mut packed: ViewMut<'_, u8>| {
            let mut scope = Scope::new(down);
            let to = dense(scope.write(&mut packed));
            let from = side(scope.read(source), self.from);
            // SAFETY: the part lies within both, the scope has them, and they are on this GPU.
            scope.run(|_| unsafe { kernels::copy_box(down, to, from, self.face, part.clone()) })?
        };
        staged::copy_packed(part.len(), (up, down), pack, |arrived| {
            let mut scope = Scope::new(up);
            let from = dense(scope.read(arrived));
            let to = side(scope.write(&mut target), self.to);
            // SAFETY: as above.
            scope.run(|_| unsafe { kernels::copy_box(up, to, from, self.face, part.clone()) })?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source_layout(shape: Strided, len: usize) -> std::result::Result<Layout, String> {
        shape.layout(shape.source, len, "source").map_err(|error| error.to_string())
    }

    #[test]
    fn the_last_row_needs_no_room_for_its_gap() {
        let shape = Strided::new(2, 3).depth(2).source_row_pitch(10);
        assert_eq!(source_layout(shape, 52), Ok(Layout { row: 10, plane: 30, extent: 52 }));
        assert!(source_layout(shape, 51).unwrap_err().ends_with("they span 52 elements, and it has 51"));
    }

    #[test]
    fn overlap_and_overflow_are_refused() {
        assert!(
            source_layout(Strided::new(4, 2).source_row_pitch(3), 99)
                .unwrap_err()
                .contains("rows that are 3 apart")
        );
        assert!(
            source_layout(Strided::new(4, 2).depth(2).source_plane_pitch(7), 99)
                .unwrap_err()
                .contains("planes")
        );
        assert!(source_layout(Strided::new(4, usize::MAX).depth(usize::MAX), 99).is_err());
    }
}
