//! Things that GPU work uses: allocations, peer links and tokens.

use std::sync::Arc;

use cuspan_order::{Extent, RangeSet};

use super::{Access, Cuda, Range, Tracker};
use crate::error::{Error, ErrorKind};
use crate::runtime::{Block, Device};

/// Something that operations are ordered by, and that a graph can keep alive.
pub(crate) trait Tracked: Send + Sync + 'static {
    fn tracker(&self) -> &Tracker;

    /// What an error calls it.
    fn describe(&self) -> String;

    /// What a trace calls it.
    fn identify(&self) -> String {
        self.describe()
    }

    /// Itself, if it is memory.
    fn memory(&self) -> Option<&Block> {
        None
    }

    /// The accessor and the owner, if it is a peer link.
    fn linked_gpus(&self) -> Option<(Device, Device)> {
        None
    }

    /// Why work is refused past its tracker's limit.
    fn refusal(&self) -> Error {
        Error::new(
            ErrorKind::InUse,
            format!("{} is closed to new work", self.describe()),
        )
    }
}

/// An `Arc` of anything that is tracked.
pub(crate) trait Share: Sync {
    fn share(&self) -> Arc<dyn Tracked>;

    /// See [`Tracked::memory`].
    fn memory(&self) -> Option<&Block>;
}

impl<T: Tracked> Share for Arc<T> {
    fn share(&self) -> Arc<dyn Tracked> {
        self.clone()
    }

    fn memory(&self) -> Option<&Block> {
        Tracked::memory(&**self)
    }
}

impl Share for Arc<dyn Tracked> {
    fn share(&self) -> Arc<dyn Tracked> {
        self.clone()
    }

    fn memory(&self) -> Option<&Block> {
        Tracked::memory(&**self)
    }
}

/// One access of an operation.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    /// The owner's.
    pub(crate) tracker: &'a Tracker,
    pub(in crate::runtime) owner: &'a dyn Share,
    pub(in crate::runtime) range: Range,
    /// Which bytes of the range, unless all.
    pub(in crate::runtime) set: Option<&'a Arc<RangeSet>>,
    pub(in crate::runtime) access: Access,
    pub(in crate::runtime) ignores_limit: bool,
    /// Which of the operation's streams it is on.
    pub(in crate::runtime) stream: u32,
}

impl<'a> Use<'a> {
    /// An access on the operation's first stream. The range is not empty.
    #[inline]
    pub(crate) fn new<T: Tracked + ?Sized>(owner: &'a Arc<T>, range: Range, access: Access) -> Self
    where
        Arc<T>: Share,
    {
        Self {
            tracker: owner.tracker(),
            owner,
            range,
            set: None,
            access,
            ignores_limit: false,
            stream: 0,
        }
    }

    /// The memory that it is an access to, unless it is to a link or a token.
    pub(crate) fn memory(&self) -> Option<&'a Block> {
        self.owner.memory()
    }

    /// Only the ranges of a set, whose hull the range is.
    #[inline]
    pub(crate) fn only(self, set: Option<&'a Arc<RangeSet>>) -> Self {
        Self { set, ..self }
    }

    /// Whether it is admitted even where the memory of a growable buffer is not mapped.
    #[inline]
    pub(crate) fn ignoring_limit(self, ignores_limit: bool) -> Self {
        Self {
            ignores_limit,
            ..self
        }
    }

    /// The same access on another of the operation's streams.
    #[inline]
    pub(crate) fn on_stream(self, index: usize) -> Self {
        Self {
            stream: index as u32,
            ..self
        }
    }
}

impl cuspan_order::Use<Cuda> for Use<'_> {
    #[inline]
    fn resource(&self) -> &Tracker {
        self.tracker
    }

    #[inline]
    fn extent(&self) -> Extent<'_> {
        Extent {
            range: self.range,
            set: self.set,
        }
    }

    #[inline]
    fn ignores_limit(&self) -> bool {
        self.ignores_limit
    }

    #[inline]
    fn access(&self) -> Access {
        self.access
    }

    #[inline]
    fn stream(&self) -> usize {
        self.stream as usize
    }
}
