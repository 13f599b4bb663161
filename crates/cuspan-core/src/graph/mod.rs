//! Graphs: work that is captured once and replayed with one launch.

mod builder;
mod capture;
mod scratch;
mod thread;

use std::ffi::CString;
use std::fmt;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use cuspan_sys::driver::{
    CUgraph, CUgraph_st, CUgraphExec, CUgraphExec_st, CUgraphExecUpdateResultInfo, CUresult,
};
use parking_lot::Mutex;

pub use builder::{GraphBuilder, GraphOptions};
pub(crate) use capture::CaptureId;
pub use scratch::GraphScratch;
pub(crate) use thread::{
    capture_id, capture_operation, check_host_access, join, note_scope, refuse_in_capture, temporary,
};
pub use thread::{is_capturing, outside_capture};

use crate::context::{Context, Owner};
use crate::device::Device;
use crate::driver::{self, Doing, Handle, Owned, Release, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::order::{self, Resource, Span, Tracked, Use};
use crate::stream::Stream;

/// Captured work that is ready to replay. It keeps alive the buffers, kernels and staging memory that it uses.
///
/// A replay is ordered like any other operation, so its buffers can be written and read between replays:
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let (mut input, mut output) = (stream.zeros::<u32>(2)?, stream.zeros::<u32>(2)?);
///
/// let builder = stream.create_graph_builder()?;
/// stream.copy(&mut output, &input)?;
/// let graph = builder.finish()?;
///
/// for step in 0..3 {
///     stream.copy(&mut input, &[step, step])?;
///     stream.launch_graph(&graph)?;
///     assert_eq!(stream.download(&output)?, [step, step]);
/// }
/// # Ok::<(), cuspan_core::Error>(())
/// ```
pub struct Graph {
    // The driver's objects go before what they refer to.
    executable: Owned<Executable>,
    captured: Captured,
}

struct Executable {
    raw: Handle<CUgraphExec_st>,
    /// A replay counts as a write of it, since the driver takes one at a time.
    tracked: Tracked,
    /// What other libraries have asked it to keep. Unlike a buffer, that does not wait for the replays by itself.
    kept: Vec<Owner>,
}

/// What a capture has made.
struct Captured {
    template: Mutex<Owned<Template>>,
    footprint: Vec<(Arc<dyn Resource>, Span, bool)>,
    may_block: bool,
    /// That of the stream where the capture began comes first.
    contexts: Vec<Context>,
}

/// The driver's graph, and what it refers to in other libraries, which must outlive it.
struct Template(Handle<CUgraph_st>, Vec<Owner>);

impl Captured {
    fn kept(&mut self) -> &[Owner] {
        &self.template.get_mut().1
    }

    fn raw(&mut self) -> CUgraph {
        self.template.get_mut().0.0
    }
}

impl Graph {
    fn instantiate(mut captured: Captured) -> Result<Self> {
        let mut raw: CUgraphExec = ptr::null_mut();
        let _current = captured.contexts[0].enter()?;
        // SAFETY: the template is live, and `raw` is a valid place.
        unsafe { cu!(cuGraphInstantiateWithFlags_v11040(&mut raw, captured.raw(), 0)) }
            .doing(|| "instantiate a graph")?;
        Ok(Self {
            executable: Owned::new(Executable {
                raw: Handle(raw),
                tracked: Tracked::default(),
                kept: captured.kept().to_vec(),
            }),
            captured,
        })
    }

    /// Says whether the driver could change the graph in place.
    fn update(&mut self, mut captured: Captured) -> Result<bool> {
        let is_kept = |new: &Owner| self.executable.kept.iter().any(|old| Arc::ptr_eq(old, new));
        if captured.contexts == self.captured.contexts && captured.kept().iter().all(is_kept) {
            let mut info = CUgraphExecUpdateResultInfo::default();
            let current = captured.contexts[0].enter()?;
            // SAFETY: both graphs are live and ours alone, and `info` is a valid place.
            let status =
                unsafe { cu!(cuGraphExecUpdate_v12000(self.executable.raw.0, captured.raw(), &mut info)) };
            drop(current);
            if !status
                .as_ref()
                .is_err_and(|failure| failure.is(CUresult::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE))
            {
                status.doing(|| "update a graph")?;
                self.captured = captured;
                return Ok(true);
            }
            tracing::debug!(reason = info.result.0, "a graph changed too much to be updated in place");
        }
        *self = Self::instantiate(captured)?;
        Ok(false)
    }

    /// The GPU where its capture began, whose streams can replay it.
    pub fn device(&self) -> Device {
        self.captured.contexts[0].device()
    }

    /// Writes its nodes and edges to a file in Graphviz's DOT language.
    pub fn write_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let unwritable = |why: &dyn fmt::Display| {
            Error::new(ErrorKind::Io, format!("cannot write {}: {why}", path.display()))
        };
        let name = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|error| unwritable(&error))?;
        let _current = self.captured.contexts[0].enter()?;
        // The driver would not say why it cannot.
        std::fs::File::create(path).map_err(|error| unwritable(&error))?;
        let template = self.captured.template.lock();
        // SAFETY: the template is live and locked, and the name ends in a zero.
        unsafe { cu!(cuGraphDebugDotPrint_v11030(template.0.0, name.as_ptr(), 0)) }
            .doing(|| format!("write {}", path.display()))
    }
}

impl Stream {
    /// Queues a replay, after the work on any stream that conflicts with what the graph reads and writes.
    ///
    /// # Errors
    /// If a host guard holds memory that it would touch, a peer link that it uses has been disabled, or this is
    /// another GPU's stream.
    pub fn launch_graph(&self, graph: &Graph) -> Result<()> {
        refuse_in_capture("replay a graph")?;
        driver::permitted().doing(|| "replay a graph")?;
        if graph.device() != self.device() {
            return Err(Error::invalid(format!(
                "cannot replay a graph of {} on a stream of {}",
                graph.device(),
                self.device()
            )));
        }
        let Graph { executable, captured } = graph;
        let footprint =
            captured.footprint.iter().map(|(resource, span, write)| Use::new(resource, *span, *write));
        let uses: Vec<Use<'_>> = footprint.chain([Use::exclusive(&executable.tracked, 1)]).collect();
        if captured.may_block {
            order::mark_before_blocking(self.queue(), self.queue().slot)?;
        }
        order::queue_call(self, &uses, || {
            // SAFETY: the graph and the stream are live, and this operation has all that the graph uses.
            unsafe { cu!(cuGraphLaunch_v10000(executable.raw.0, self.as_raw())) }
                .doing(|| format!("replay a graph on {}", self.device()))
        })
    }
}

impl Release for Executable {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the graph. The driver lets its pending replays finish.
        let destroyed = unsafe { cu!(cuGraphExecDestroy_v10000(self.raw.0)) }.doing(|| "destroy a graph");
        if !self.kept.is_empty() && !order::is_idle(&self.tracked).unwrap_or(false) {
            // A replay may be waiting for a collective that this thread has yet to queue. If the thread cannot start or
            // the wait fails, the values are leaked.
            let (tracked, kept) = (self.tracked, ManuallyDrop::new(self.kept));
            let release = move || {
                driver::twice(|| order::wait_unused(&tracked)).map(|()| drop(ManuallyDrop::into_inner(kept)))
            };
            let _ = std::thread::Builder::new().name("cuspan-release".into()).spawn(release);
        }
        destroyed
    }
}

impl Release for Template {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the template.
        unsafe { cu!(cuGraphDestroy_v10000(self.0.0)) }.doing(|| "destroy a graph")
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device()).finish_non_exhaustive()
    }
}
