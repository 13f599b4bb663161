//! Calls about captures and graphs. The context is current.

use std::ffi::CStr;

use cuspan_sys::driver::{
    CUgraph, CUgraph_st, CUgraphExec_st, CUgraphExecUpdateResultInfo, CUresult, CUstreamCaptureMode,
};

use super::{Status, Stream, output};

handle!(Graph: CUgraph_st);
handle!(Executable: CUgraphExec_st);

impl Stream {
    pub(crate) fn begin_capture(self) -> Status {
        // Relaxed, so that this and other threads may go on allocating and loading modules.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live.
        unsafe { cu!(cuStreamBeginCapture_v10010(self.raw(), mode)) }
    }

    /// There may be a graph to destroy even after a failure.
    pub(crate) fn end_capture(self) -> (Option<Graph>, Status) {
        let mut raw: CUgraph = std::ptr::null_mut();
        // SAFETY: the stream is live, and `raw` is a valid place.
        let status = unsafe { cu!(cuStreamEndCapture_v10000(self.raw(), &mut raw)) };
        ((!raw.is_null()).then_some(Graph(raw)), status)
    }
}

// A graph may be used by one thread at a time, which `&mut` stands for.
impl Graph {
    pub(crate) fn instantiate(&mut self) -> Status<Executable> {
        // SAFETY: the graph is live, and `raw` is a valid place.
        output(|raw| unsafe { cu!(cuGraphInstantiateWithFlags_v11040(raw, self.0, 0)) }).map(Executable)
    }

    pub(crate) fn write_dot(&mut self, path: &CStr) -> Status {
        // SAFETY: the graph is live, and the name ends in a zero.
        unsafe { cu!(cuGraphDebugDotPrint_v11030(self.0, path.as_ptr(), 0)) }
    }

    /// # Safety
    /// The graph may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuGraphDestroy_v10000(self.0)) }
    }
}

impl Executable {
    /// Says whether `graph` is alike enough for that.
    pub(crate) fn update(&mut self, graph: &mut Graph) -> Status<bool> {
        let mut info = CUgraphExecUpdateResultInfo::default();
        // SAFETY: both graphs are live, and `info` is a valid place.
        match unsafe { cu!(cuGraphExecUpdate_v12000(self.0, graph.0, &mut info)) } {
            Err(failure) if failure.is(CUresult::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) => {
                tracing::debug!(reason = info.result.0, "a graph changed too much to be updated in place");
                Ok(false)
            }
            status => status.map(|()| true),
        }
    }

    /// # Safety
    /// The replay must be ordered against the other uses of all that the graph uses, and against its other replays.
    pub(crate) unsafe fn launch(self, stream: Stream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuGraphLaunch_v10000(self.0, stream.raw())) }
    }

    /// The driver lets its pending replays finish.
    ///
    /// # Safety
    /// It may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuGraphExecDestroy_v10000(self.0)) }
    }
}
