//! What an operation does to which bytes.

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
        Self::new(self.start.saturating_add(offset), self.end.saturating_add(offset))
    }

    #[inline]
    pub(crate) fn contains(self, other: Self) -> bool {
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

/// How memory is used. Two accesses conflict if they overlap and one is a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is only read.
    Read,
    /// It is written, and may be read too.
    Write,
}
