//! The shape of a strided copy, and the checks on it. No driver is involved.

use cuspan_core::Result;
use cuspan_core::interop::Rows;

use super::job::{Job, Pitched};
use crate::invalid;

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
#[doc(alias("CUDA_MEMCPY2D", "CUDA_MEMCPY3D", "cudaMemcpy3DParms"))]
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
        Self {
            width,
            height,
            depth: 1,
            target: Pitches::default(),
            source: Pitches::default(),
        }
    }

    /// So many planes of such rows.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// The distance from one row's start to the next in the target.
    pub fn target_row_pitch(self, pitch: usize) -> Self {
        Self {
            target: Pitches {
                row: Some(pitch),
                ..self.target
            },
            ..self
        }
    }

    /// The distance from one plane's start to the next in the target. By default it is `height` rows.
    pub fn target_plane_pitch(self, pitch: usize) -> Self {
        Self {
            target: Pitches {
                plane: Some(pitch),
                ..self.target
            },
            ..self
        }
    }

    /// The distance from one row's start to the next in the source.
    pub fn source_row_pitch(self, pitch: usize) -> Self {
        Self {
            source: Pitches {
                row: Some(pitch),
                ..self.source
            },
            ..self
        }
    }

    /// The distance from one plane's start to the next in the source. By default it is `height` rows.
    pub fn source_plane_pitch(self, pitch: usize) -> Self {
        Self {
            source: Pitches {
                plane: Some(pitch),
                ..self.source
            },
            ..self
        }
    }

    /// Its two sides in bytes, once they fit in so many elements of this size. `None` if it is empty.
    pub(super) fn check(self, element: usize, [target, source]: [usize; 2]) -> Result<Option<Job>> {
        if [self.width, self.height, self.depth].contains(&0) {
            return Ok(None);
        }
        let side = |pitches: Pitches, len: usize, side: &str| {
            let Layout { row, plane, .. } = self.layout(pitches, len, side)?;
            let pitches = [row * element, plane * element];
            Rows::new(self.width * element, [self.height, self.depth], pitches)
                .map(|rows| Pitched { rows, pitches })
        };
        let (to, from) = (
            side(self.target, target, "target")?,
            side(self.source, source, "source")?,
        );
        Ok(Some(Job {
            to,
            from,
            face: [self.width * element, self.height],
        }))
    }

    /// The shape is not empty.
    fn layout(&self, pitches: Pitches, len: usize, side: &str) -> Result<Layout> {
        let Self {
            width,
            height,
            depth,
            ..
        } = *self;
        let row = pitches.row.unwrap_or(width);
        let plane = pitches.plane.unwrap_or(row.saturating_mul(height));
        let one_plane = row.saturating_mul(height - 1).saturating_add(width);
        let extent = plane.saturating_mul(depth - 1).saturating_add(one_plane);
        let refuse = |why: String| {
            Err(invalid(format!(
                "cannot copy {width} x {height} x {depth} elements: in the {side}, {why}"
            )))
        };
        match () {
            () if height > 1 && row < width => refuse(format!("rows that are {row} apart overlap")),
            () if depth > 1 && plane < one_plane => {
                refuse(format!("planes that are {plane} apart overlap"))
            }
            () if extent > len => refuse(format!("they span {extent} elements, and it has {len}")),
            () => Ok(Layout {
                row: if height > 1 { row } else { 0 },
                plane: if depth > 1 { plane } else { 0 },
                extent,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source_layout(shape: Strided, len: usize) -> std::result::Result<Layout, String> {
        shape
            .layout(shape.source, len, "source")
            .map_err(|error| error.to_string())
    }

    #[test]
    fn the_last_row_needs_no_room_for_its_gap() {
        let shape = Strided::new(2, 3).depth(2).source_row_pitch(10);
        assert_eq!(
            source_layout(shape, 52),
            Ok(Layout {
                row: 10,
                plane: 30,
                extent: 52
            })
        );
        assert!(
            source_layout(shape, 51)
                .unwrap_err()
                .ends_with("they span 52 elements, and it has 51")
        );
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
