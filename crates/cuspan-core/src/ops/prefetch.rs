//! Moving managed memory ahead of its use.

use crate::driver::Doing;
use crate::error::Result;
use crate::memory::{AsView, Location, ManagedMemory};
use crate::runtime::{Access, Operation, Stream, capture};

impl Stream {
    /// Moves managed memory ahead of its use, in stream order. It counts as a read, and cannot be captured.
    pub fn prefetch(&self, memory: &impl AsView<Kind = ManagedMemory>, to: Location) -> Result<()> {
        const ACTION: &str = "prefetch";
        let region = memory.as_view().region();
        if region.bytes == 0 {
            return capture::refuse(ACTION);
        }
        Operation::new(self, &[region.access(Access::Read)]).uncapturable(ACTION).submit(|| {
            // SAFETY: the range is managed memory, and this operation has it.
            unsafe { self.raw().prefetch(region.address(), region.bytes, to.raw()) }
                .doing(|| format!("prefetch to {to:?}"))
        })
    }
}
