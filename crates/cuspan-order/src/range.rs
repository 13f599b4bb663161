//! What an operation does to which bytes.

/// No memory is this large, so the bytes from here on are free to stand for [keeping it alive](Range::kept).
const KEPT: usize = 1 << (usize::BITS - 1);

/// A range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Range {
    /// All of a resource, whatever its size.
    pub const ALL: Self = Self::new(0, usize::MAX);

    /// The bytes from `start` to before `end`.
    #[inline]
    pub const fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// The same bytes of a part that lies at `offset`, as a range of the whole.
    #[must_use]
    pub fn shifted(self, offset: usize) -> Self {
        Self::new(
            self.start.saturating_add(offset),
            self.end.saturating_add(offset),
        )
    }

    /// The range to read for keeping these bytes alive without being ordered by them. It conflicts with no access to
    /// memory, but with a write of [all](Self::ALL), such as a free.
    #[inline]
    #[must_use]
    pub fn kept(self) -> Self {
        Self::new(self.start | KEPT, self.end | KEPT)
    }

    /// Whether it comes from [`kept`](Self::kept).
    #[inline]
    pub fn is_kept(self) -> bool {
        self.start >= KEPT
    }

    /// Undoes [`kept`](Self::kept).
    #[inline]
    #[must_use]
    pub fn memory(self) -> Self {
        Self::new(self.start & !KEPT, self.end & !KEPT)
    }

    /// All that could come after it, as memory or as kept.
    #[must_use]
    pub fn onward(self) -> Self {
        Self::new(self.end, self.end | !KEPT)
    }

    /// Grows by a range that starts no earlier, if the two touch, and says whether they do.
    pub(crate) fn take_in(&mut self, next: Self) -> bool {
        let touches = next.start <= self.end;
        self.end = if touches {
            self.end.max(next.end)
        } else {
            self.end
        };
        touches
    }

    /// Whether it has all of the other's bytes.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// With one more byte at each end, so that it overlaps its neighbours.
    pub(crate) fn widened(self) -> Self {
        Self::new(self.start.saturating_sub(1), self.end.saturating_add(1))
    }

    /// The smallest range that contains both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }
}

/// How memory is used. Two accesses conflict if they overlap and one is a write. A write compares higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It is only read.
    Read,
    /// It is written, and may be read too.
    Write,
}
