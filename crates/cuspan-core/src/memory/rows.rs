//! Rows and planes of bytes, with gaps between them.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::runtime::RangeSet;

/// Where the bytes of a 2D or 3D box lie in some memory, from its first byte on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    width: usize,
    counts: [usize; 2],
    pitches: [usize; 2],
    extent: usize,
}

impl Rows {
    /// Planes of rows of `width` bytes. `counts` has the rows of a plane and the planes, and `pitches` the distances
    /// between the starts of each.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if there are no bytes, rows or planes overlap, or no memory is
    /// that large.
    pub fn new(width: usize, counts: [usize; 2], pitches: [usize; 2]) -> Result<Self> {
        let repeat = |extent: usize, axis: usize| {
            let steps = counts[axis]
                .checked_sub(1)
                .filter(|steps| *steps == 0 || pitches[axis] >= extent)?;
            pitches[axis].checked_mul(steps)?.checked_add(extent)
        };
        let extent = [0, 1]
            .into_iter()
            .try_fold(width, repeat)
            .filter(|it| width > 0 && isize::try_from(*it).is_ok());
        let pitches = [0, 1].map(|axis| if counts[axis] > 1 { pitches[axis] } else { 0 });
        extent.map(|extent| Self { width, counts, pitches, extent }).ok_or_else(|| {
            Error::invalid(format!("{counts:?} rows of {width} bytes that are {pitches:?} apart are none, overlap or are too large"))
        })
    }

    /// The bytes in the rows.
    pub fn bytes(self) -> usize {
        self.width * self.counts[0] * self.counts[1]
    }

    /// The bytes from the first to the last, gaps included.
    pub fn extent(self) -> usize {
        self.extent
    }

    /// Where the bytes `part` lie, which are counted as if there were no gaps: one range for each row that has some.
    pub fn locate(self, part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (
            Self {
                width,
                counts: [height, _],
                pitches: [row, plane],
                ..
            },
            mut left,
        ) = (self, part.end.min(self.bytes()).saturating_sub(part.start));
        let (mut x, mut y, mut z) = (
            part.start % width,
            part.start / width % height,
            part.start / width / height,
        );
        std::iter::from_fn(move || {
            let len = Some(left.min(width - x)).filter(|len| *len > 0)?;
            let start = z * plane + y * row + x;
            (left, x) = (left - len, 0);
            (y, z) = if y + 1 < height {
                (y + 1, z)
            } else {
                (0, z + 1)
            };
            Some(start..start + len)
        })
    }

    pub(super) fn set(self) -> RangeSet {
        RangeSet::rows(self.width, self.counts, self.pitches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_may_begin_and_end_within_rows() {
        let rows = Rows::new(3, [2, 2], [5, 20]).unwrap();
        assert_eq!((rows.bytes(), rows.extent()), (12, 28));
        assert_eq!(
            rows.locate(2..10).collect::<Vec<_>>(),
            [2..3, 5..8, 20..23, 25..26]
        );
        assert_eq!(
            rows.locate(11..99)
                .chain(rows.locate(50..60))
                .map(|it| it.start)
                .collect::<Vec<_>>(),
            [27]
        );
    }

    #[test]
    fn rows_that_are_empty_overlap_or_overflow_are_refused() {
        let wrong = [
            (0, [1, 1], [0, 0]),
            (1, [0, 1], [1, 1]),
            (4, [2, 1], [3, 0]),
            (4, [2, 2], [4, 7]),
            (1, [3, 1], [usize::MAX, 0]),
        ];
        assert!(
            wrong
                .into_iter()
                .all(|(width, counts, pitches)| Rows::new(width, counts, pitches).is_err())
        );
    }
}
