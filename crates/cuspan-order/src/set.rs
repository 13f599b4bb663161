//! Many ranges that are accessed together, and so are recorded as one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::range::Range;
use crate::record::EXACT_RANGES;

/// How many comparisons a set remembers: one for each layer of a cache, with room to spare.
const MOST_REMEMBERED: usize = 1024;

/// Ranges that any number of records can share. Only their distances count: an [`Extent`] says where they lie.
pub struct RangeSet {
    hull: Range,
    count: usize,
    shape: Shape,
    /// Whether it is a list that no record has had yet.
    is_new_list: AtomicBool,
    /// The sets that it has been found not to meet, by their address and how far they lay from it.
    apart: Mutex<FxHashMap<(usize, usize), Weak<RangeSet>>>,
}

enum Shape {
    /// Sorted and joined only once another stream or the host asks about the hull.
    List(LazyLock<Vec<Range>, Box<dyn FnOnce() -> Vec<Range> + Send>>),
    Rows(Rows),
}

#[derive(Clone, Copy, PartialEq)]
struct Rows {
    width: usize,
    counts: [usize; 2],
    pitches: [usize; 2],
}

impl RangeSet {
    /// The ranges are not empty, and may overlap and come in any order. `None` if there are none.
    pub fn list(mut ranges: Vec<Range>) -> Option<Self> {
        let (hull, count) = (ranges.iter().copied().reduce(Range::hull)?, ranges.len());
        let sort = move || {
            ranges.sort_unstable_by_key(|range| range.start);
            ranges.dedup_by(|next, first| first.take_in(*next));
            ranges
        };
        Some(Self {
            hull,
            count,
            shape: Shape::List(LazyLock::new(Box::new(sort))),
            is_new_list: AtomicBool::new(true),
            apart: Mutex::default(),
        })
    }

    /// Rows of `width` bytes from byte 0 on. `counts` has the rows of a plane and the planes, and `pitches` the
    /// distances between their starts. They are not empty, do not overlap, and end within `isize::MAX`.
    pub fn rows(width: usize, counts: [usize; 2], pitches: [usize; 2]) -> Self {
        let end = (counts[1] - 1) * pitches[1] + (counts[0] - 1) * pitches[0] + width;
        let shape = Shape::Rows(Rows {
            width,
            counts,
            pitches,
        });
        Self {
            hull: Range::new(0, end),
            count: counts[0] * counts[1],
            shape,
            is_new_list: AtomicBool::new(false),
            apart: Mutex::default(),
        }
    }

    /// From its first byte to its last.
    pub fn hull(&self) -> Range {
        self.hull
    }

    /// How many ranges it was given.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Its ranges, in order and apart.
    pub fn ranges(&self) -> impl Iterator<Item = Range> {
        let (mut at, mut cursor): (usize, usize) = (0, 0);
        std::iter::from_fn(move || {
            self.first_ending_after(at, &mut cursor)
                .inspect(|range| at = range.end)
        })
    }

    /// Returns true once for a list, whose memory the records then keep until its accesses are complete.
    pub(crate) fn is_new_list(&self) -> bool {
        self.is_new_list.load(Ordering::Relaxed) && self.is_new_list.swap(false, Ordering::Relaxed)
    }

    /// Whether the two are known to be the same without a look at their ranges.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Rows(own), Shape::Rows(theirs)) => own == theirs,
            _ => std::ptr::eq(self, other),
        }
    }

    /// `cursor` starts at 0, and speeds up a series of searches whose `at` never falls.
    #[inline]
    fn first_ending_after(&self, at: usize, cursor: &mut usize) -> Option<Range> {
        let Rows {
            width,
            counts: [height, depth],
            pitches: [row, plane],
        } = match &self.shape {
            Shape::List(ranges) => {
                let rest = &ranges[*cursor..];
                *cursor += rest
                    .iter()
                    .take(4)
                    .position(|it| it.end > at)
                    .unwrap_or_else(|| rest.partition_point(|it| it.end <= at));
                return ranges.get(*cursor).copied();
            }
            Shape::Rows(rows) => *rows,
        };
        let z = at.checked_div(plane).unwrap_or(0).min(depth - 1);
        let past_first_row = (at - z * plane).checked_sub(width);
        let y = past_first_row.map_or(0, |past| {
            past.checked_div(row).map_or(height, |rows| rows + 1)
        });
        let (y, z) = if y < height { (y, z) } else { (0, z + 1) };
        (z < depth).then(|| Range::new(0, width).shifted(z * plane + y * row))
    }
}

/// The bytes of an access: all of a range, or the ranges of a set whose hull lies there.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    /// From the first byte to the last.
    pub range: Range,
    /// Which of those bytes, unless all.
    pub set: Option<&'a Arc<RangeSet>>,
}

impl From<Range> for Extent<'_> {
    #[inline]
    fn from(range: Range) -> Self {
        Self { range, set: None }
    }
}

/// Where rows lie, if memory is seen as a matrix whose rows are `pitch` bytes long.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    pub(crate) pitch: usize,
    /// The bytes that they have of a row of the matrix.
    pub(crate) range: Range,
}

impl Extent<'_> {
    /// `None` unless it is rows that all lie in the same columns, and do not wrap around.
    pub(crate) fn columns(self) -> Option<Columns> {
        let Shape::Rows(rows) = self.set?.shape else {
            return None;
        };
        let pitch = match rows.counts {
            [1, _] => rows.pitches[1],
            [_, 1] => rows.pitches[0],
            _ if rows.pitches[1].is_multiple_of(rows.pitches[0]) => rows.pitches[0],
            _ => return None,
        };
        let start = self.range.start.checked_rem(pitch)?;
        let range = Range::new(start, start + rows.width);
        (range.end <= pitch).then_some(Columns { pitch, range })
    }

    /// The first bytes that the two have in common. Two sets of rows that interleave more than [`EXACT_RANGES`] times are
    /// taken to overlap.
    #[inline]
    pub fn first_common(self, other: Extent<'_>) -> Option<Range> {
        let both = self
            .range
            .overlaps(other.range)
            .then(|| self.range.intersection(other.range))?;
        let (Some(own), Some(theirs)) = (self.set, other.set) else {
            return self.search(other, both, usize::MAX);
        };
        if let (Some(one), Some(another)) = (self.columns(), other.columns())
            && one.pitch == another.pitch
            && !one.range.overlaps(another.range)
        {
            return None;
        }
        let key = (
            Arc::as_ptr(theirs).addr(),
            other.range.start.wrapping_sub(self.range.start),
        );
        if own.apart.lock().contains_key(&key) {
            return None;
        }
        let is_listed = [own, theirs]
            .iter()
            .any(|set| matches!(set.shape, Shape::List(_)));
        self.search(
            other,
            both,
            if is_listed { usize::MAX } else { EXACT_RANGES },
        )
        .or_else(|| {
            let mut apart = own.apart.lock();
            if apart.len() == MOST_REMEMBERED {
                apart.clear();
            }
            apart.insert(key, Arc::downgrade(theirs));
            None
        })
    }

    /// Each step passes a range of each.
    fn search(self, other: Extent<'_>, both: Range, most_steps: usize) -> Option<Range> {
        let (mut at, mut cursors): (usize, [usize; 2]) = (both.start, [0; 2]);
        for _ in 0..=most_steps {
            let own = self.first_ending_after(at, &mut cursors[0])?;
            let theirs = other.first_ending_after(at.max(own.start), &mut cursors[1])?;
            if own.overlaps(theirs) {
                return Some(own.intersection(theirs));
            }
            at = theirs.start;
        }
        Some(both)
    }

    /// In order.
    pub(crate) fn ranges(self) -> impl Iterator<Item = Range> {
        let (mut at, mut cursor): (usize, usize) = (0, 0);
        std::iter::from_fn(move || {
            self.first_ending_after(at, &mut cursor)
                .inspect(|found| at = found.end)
        })
    }

    #[inline]
    fn first_ending_after(self, at: usize, cursor: &mut usize) -> Option<Range> {
        let Some(set) = self.set.filter(|_| at < self.range.end) else {
            return (at < self.range.end).then_some(self.range);
        };
        let (first, start) = (set.hull.start, self.range.start);
        let found = set.first_ending_after(first + at.saturating_sub(start), cursor)?;
        Some(Range::new(found.start - first, found.end - first).shifted(start))
    }
}
