//! A graph that the driver has captured, for raw contenders.

use std::ptr;

use anyhow::Result;
use cuspan_core::Stream;
use cuspan_sys::driver::{CUgraph, CUgraphExec, CUstreamCaptureMode};

pub struct RawGraph {
    pub template: CUgraph,
    pub executable: CUgraphExec,
}

impl RawGraph {
    /// Captures and instantiates the raw calls that `work` makes on `stream`. Their memory must be
    /// live and free of other streams' work whenever the graph is launched.
    pub fn capture(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let relaxed = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let mut template: CUgraph = ptr::null_mut();
        let mut executable: CUgraphExec = ptr::null_mut();
        // SAFETY: the stream is live.
        unsafe { raw!(cuStreamBeginCapture_v10010(stream.as_raw(), relaxed)) };
        // The capture must end even if the work fails, or later cases could not sync the GPU.
        let outcome = work();
        // SAFETY: the stream is live, and `template` is a valid place.
        unsafe { raw!(cuStreamEndCapture_v10000(stream.as_raw(), &mut template)) };
        outcome?;
        // SAFETY: the template is live, and `executable` is a valid place.
        unsafe {
            raw!(cuGraphInstantiateWithFlags_v11040(
                &mut executable,
                template,
                0
            ))
        };
        Ok(Self {
            template,
            executable,
        })
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the graph and its buffers are live, and have no work on other streams.
        unsafe { raw!(cuGraphLaunch_v10000(self.executable, stream.as_raw())) };
        Ok(())
    }

    /// Launches the graph, and waits for it.
    pub fn replay(&self, stream: &Stream) -> Result<()> {
        self.launch(stream)?;
        Ok(stream.sync()?)
    }

    pub fn destroy(self) -> Result<()> {
        // SAFETY: neither is used again.
        unsafe {
            raw!(cuGraphExecDestroy_v10000(self.executable));
            raw!(cuGraphDestroy_v10000(self.template));
        }
        Ok(())
    }
}
