//! What the replays of a graph use.

use std::sync::Arc;

use crate::runtime::{Access, Range, RangeSet, Tracked, Use};

/// All that a graph reads and writes.
pub(crate) type Footprint = Vec<GraphUse>;

/// One access of every replay.
pub(crate) struct GraphUse {
    pub(crate) tracked: Arc<dyn Tracked>,
    pub(super) range: Range,
    pub(super) set: Option<Arc<RangeSet>>,
    pub(super) access: Access,
    /// Whether it stands for what a growable buffer may gain after the capture.
    pub(super) is_growth: bool,
}

impl GraphUse {
    pub(crate) fn write_all(tracked: Arc<dyn Tracked>) -> Self {
        Self { tracked, range: Range::ALL, set: None, access: Access::Write, is_growth: false }
    }

    #[inline]
    pub(crate) fn as_use(&self) -> Use<'_> {
        Use::new(&self.tracked, self.range, self.access)
            .only(self.set.as_ref())
            .ignoring_limit(self.is_growth)
    }

    /// Whether a replay usually only gives it a new time. Admission is fastest with those first.
    pub(crate) fn repeats(&self) -> bool {
        self.set.is_none() && self.tracked.tracker().limit() == usize::MAX
    }
}
