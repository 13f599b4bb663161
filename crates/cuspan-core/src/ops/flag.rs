//! Writing a flag, and waiting for one, in stream order.

use cuspan_sys::driver::CUstreamWaitValue_flags as Test;

use crate::driver::{Doing, Status};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Flag, Until};
use crate::runtime::capture::{NodeKind, NodeSpec};
use crate::runtime::{Operation, Stream, Use};

impl Stream {
    /// Sets a flag once this stream's earlier work is complete.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`] in a conditional's body.
    #[doc(alias = "cuStreamWriteValue32")]
    pub fn write_flag(&self, flag: &Flag, value: u32) -> Result<()> {
        // SAFETY: the operation keeps the flag alive.
        self.use_flag(flag, false, |address| unsafe {
            self.raw().write_word(address, value)
        })
    }

    /// Holds this stream's later work back until a flag passes a test. The host does not wait.
    ///
    /// Neither the driver nor cuspan sees what will end the wait, so it counts as work that may block. Whatever ends it must not need
    /// this stream's later work, nor load a module or sync the GPU. Streams share the GPU's few queues, so a write that is queued on another
    /// stream after the wait, or is in the same graph, can be stuck behind it. One from the host, or that was queued before, cannot.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] for a test of no bits, [`ErrorKind::Unsupported`] for [`Until::AnyClear`] on a GPU without it, and
    /// [`ErrorKind::Capture`] in a conditional's body.
    #[doc(alias = "cuStreamWaitValue32")]
    pub fn wait_flag(&self, flag: &Flag, until: Until) -> Result<()> {
        until.check()?;
        let (value, test): (u32, Test) = match until {
            Until::AtLeast(value) => (value, Test::CU_STREAM_WAIT_VALUE_GEQ),
            Until::Equals(value) => (value, Test::CU_STREAM_WAIT_VALUE_EQ),
            Until::AnySet(bits) => (bits, Test::CU_STREAM_WAIT_VALUE_AND),
            Until::AnyClear(bits)
                if self.device().properties().can_use_stream_wait_value_nor()? =>
            {
                (!bits, Test::CU_STREAM_WAIT_VALUE_NOR)
            }
            Until::AnyClear(_) => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("{} cannot wait until a bit is clear", self.device()),
                ));
            }
        };
        // SAFETY: the operation keeps the flag alive.
        self.use_flag(flag, true, |address| unsafe {
            self.raw().wait_word(address, value, test)
        })
    }

    fn use_flag(&self, flag: &Flag, waits: bool, queue: impl FnOnce(u64) -> Status) -> Result<()> {
        let (region, touch) = flag.parts();
        let mut kept: Option<Use<'_>> = None;
        region.for_each_use(touch, |used| kept = Some(used));
        let node = || NodeSpec {
            is_barrier: true,
            unfit_for_body: Some("a flag's write or wait"),
            ..NodeSpec::of(NodeKind::Flag)
        };
        Operation::new(self, kept.as_slice())
            .may_block(waits)
            .node(&node)
            .submit(|| queue(region.address()).doing(|| format!("use a flag on {}", self.place())))
    }
}
