//! Beginning and ending a capture.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::scratch::Temporaries;
use super::{Graph, GraphScratch, NodeId, Recording};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::capture::{self, Capture};
use crate::runtime::{Device, Stream};

/// A capture that is under way. Until it ends, all that this thread queues, on any created stream of any GPU, goes
/// into a graph and does not run. Other threads' work on those streams is refused meanwhile.
///
/// In a capture:
/// - An upload from a slice is snapshotted into the graph.
/// - A download to a slice, a sync or a host callback is refused, and the capture goes on.
/// - A buffer that is allocated is allocated anew, in effect, on each replay. If it is dropped again, later ones reuse
///   its memory. If it outlives the capture, each replay leaves its result there.
///
/// Dropping the builder, as an error or a panic does, abandons the capture and leaves the streams usable. Buffers that
/// were allocated in it never get their contents, so work on them is refused. What must outlive a failed capture, such
/// as a table that is built on first need, is made [outside it](crate::interop::outside_capture).
#[must_use = "dropping the builder abandons the capture"]
pub struct GraphBuilder {
    stream: Stream,
    capture: Rc<RefCell<Capture>>,
    temporaries: Rc<RefCell<Temporaries>>,
    with_priorities: bool,
}

const USUAL_CHAINS: usize = 16;
const MOST_CHAINS: usize = 128;
const USUAL_EXTRA_SCRATCH: usize = 64 << 20;

/// How to capture a [`Graph`].
#[doc(alias = "GraphCompleteOptions")]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphOptions {
    scratch: Option<GraphScratch>,
    parallel: bool,
    max_chains: Option<usize>,
    extra_scratch: Option<usize>,
    priorities: bool,
}

impl GraphOptions {
    /// Takes the memory for the graph's temporaries from `scratch`, which other graphs may share.
    pub fn scratch(self, scratch: &GraphScratch) -> Self {
        Self {
            scratch: Some(scratch.clone()),
            ..self
        }
    }

    /// Whether each operation follows only those that its buffers call for, so that independent work runs side by side even if it was
    /// queued on one stream. The results are the same.
    ///
    /// Explicit waits are kept. Work that may touch more than it names keeps its place in its stream's order: a
    /// [scope](crate::interop::Scope::set_fully_named) or an [unordered argument](crate::Unordered::fully_named) that is not said to be
    /// fully named, a callback, an event with timing, and what is queued by a stream's raw handle.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// let stream = cuspan_core::Device::new(0)?.create_stream()?;
    /// let (mut x, mut y) = (stream.zeros::<u32>(4)?, stream.zeros::<u32>(4)?);
    ///
    /// let builder = stream.create_graph_builder_with(cuspan_core::GraphOptions::default().parallel(true))?;
    /// stream.fill(&mut x, 1)?;
    /// stream.fill(&mut y, 2)?; // does not wait for the first
    /// assert!(builder.finish()?.nodes().all(|node| node.dependencies().count() == 0));
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// How many chains of work a parallel graph may run side by side in each context: 1 to 128, and 16 unless set. Each makes a replay
    /// cost the host more.
    pub fn max_chains(self, chains: usize) -> Self {
        Self {
            max_chains: Some(chains),
            ..self
        }
    }

    /// How many bytes of dropped temporaries a parallel capture leaves unused, since work that reused them would have to wait: 64 MiB
    /// unless set. Past that, those that were dropped first are reused.
    pub fn extra_scratch(self, bytes: usize) -> Self {
        Self {
            extra_scratch: Some(bytes),
            ..self
        }
    }

    /// Whether each kernel runs with the priority that it was captured with, its stream's or [its own](crate::LaunchConfig::priority).
    /// Otherwise all have that of the stream that replays the graph.
    #[doc(alias = "CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY")]
    #[doc(alias = "cudaGraphInstantiateFlagUseNodePriority")]
    pub fn priorities(self, priorities: bool) -> Self {
        Self { priorities, ..self }
    }
}

impl Stream {
    /// Begins a capture on this stream, which must be a created one.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) inside another capture or
    /// [`outside_capture`](crate::interop::outside_capture), and on the legacy default stream or a foreign one.
    /// [`ErrorKind::InUse`](crate::ErrorKind::InUse) inside an interop scope that uses the stream.
    #[doc(alias(
        "cuStreamBeginCapture",
        "cudaStreamBeginCapture",
        "begin_capture",
        "begin_building"
    ))]
    pub fn create_graph_builder(&self) -> Result<GraphBuilder> {
        self.create_graph_builder_with(GraphOptions::default())
    }

    /// Begins a capture with options.
    ///
    /// # Errors
    /// As for [`create_graph_builder`](Self::create_graph_builder), and
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the number of chains is out of its range.
    pub fn create_graph_builder_with(&self, options: GraphOptions) -> Result<GraphBuilder> {
        driver::permitted().doing(|| "begin a capture")?;
        let GraphOptions {
            scratch,
            parallel,
            max_chains,
            extra_scratch,
            priorities,
        } = options;
        let chains = max_chains.unwrap_or(USUAL_CHAINS);
        if !(1..=MOST_CHAINS).contains(&chains) {
            return Err(Error::invalid(format!(
                "a graph has 1 to {MOST_CHAINS} chains, not {chains}"
            )));
        }
        let extra = if parallel {
            extra_scratch.unwrap_or(USUAL_EXTRA_SCRATCH)
        } else {
            0
        };
        let temporaries = Rc::new(RefCell::new(Temporaries::new(
            scratch.unwrap_or_default(),
            extra,
        )));
        let capture = capture::install(Capture::new(
            temporaries.clone(),
            parallel.then_some(chains),
        ))?;
        let builder = GraphBuilder {
            stream: self.clone(),
            capture,
            temporaries,
            with_priorities: priorities,
        };
        builder.capture.borrow_mut().begin(self)?;
        Ok(builder)
    }
}

impl Device {
    /// Begins a capture on a new stream, which [`GraphBuilder::stream`] gives.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) inside another capture or
    /// [`outside_capture`](crate::interop::outside_capture).
    pub fn create_graph_builder(self) -> Result<GraphBuilder> {
        self.create_graph_builder_with(GraphOptions::default())
    }

    /// Begins a capture with options, on a new stream.
    ///
    /// # Errors
    /// As for [`create_graph_builder`](Self::create_graph_builder), and
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the number of chains is out of its range.
    pub fn create_graph_builder_with(self, options: GraphOptions) -> Result<GraphBuilder> {
        self.create_stream()?.create_graph_builder_with(options)
    }
}

impl GraphBuilder {
    /// The stream where the capture began.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Runs `queue`, which queues one operation, and gives that operation's node, to [change](Graph::set_arguments) in the finished graph.
    ///
    /// # Errors
    /// The closure's, and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless it adds just one node. Work on no elements adds
    /// none, nor does work inside an interop scope.
    pub fn node_of(&self, queue: impl FnOnce() -> Result<()>) -> Result<NodeId> {
        let borrow = || {
            self.capture
                .try_borrow()
                .map_err(|_| Error::invalid("cannot find a node while the capture is allocating"))
        };
        let before: usize = borrow()?.nodes().len();
        queue()?;
        let capture = borrow()?;
        match capture.nodes().get(before..).unwrap_or_default() {
            [index] => Ok(NodeId {
                capture: capture.id(),
                index: *index,
            }),
            added => Err(Error::invalid(format!(
                "cannot name the node of work that has added {} of them",
                added.len()
            ))),
        }
    }

    /// Ends the capture, and makes it ready to replay.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) inside a conditional's body, or if an earlier failure has spoiled the
    /// capture.
    #[doc(alias(
        "cuStreamEndCapture",
        "cuGraphInstantiate",
        "cuGraphInstantiateWithFlags"
    ))]
    #[doc(alias(
        "cudaStreamEndCapture",
        "cudaGraphInstantiate",
        "complete",
        "end_building",
        "end_capture"
    ))]
    pub fn finish(self) -> Result<Graph> {
        self.end(Graph::instantiate)
    }

    /// Ends the capture, and makes `graph` replay it from now on. Replays that are queued already do not change.
    ///
    /// Where only arguments, sizes and buffers differ, the driver changes the graph in place, which is faster, and
    /// this gives `true`. After an error `graph` is as it was.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish).
    #[doc(alias("cuGraphExecUpdate", "cudaGraphExecUpdate"))]
    #[doc(alias(
        "ExecutableChildGraphNode",
        "ExecutableEventRecordNode",
        "ExecutableEventWaitNode"
    ))]
    #[doc(alias = "ExecutableHostCallbackNode")]
    pub fn update(self, graph: &mut Graph) -> Result<bool> {
        self.end(|recording| graph.update(recording))
    }

    fn end<R>(self, make: impl FnOnce(Recording) -> Result<R>) -> Result<R> {
        driver::permitted().doing(|| "end a capture")?;
        self.capture.borrow().check_can_end()?;
        let moves = driver::outside_capture(|| self.temporaries.borrow_mut().move_out_of_shared())?;
        // These copies are captured like any other, so the capture must not be borrowed meanwhile.
        moves.iter().try_for_each(|moved| moved.capture_copy())?;
        capture::uninstall(&self.capture);
        let captured = self.capture.borrow_mut().finish()?;
        let outputs = self.temporaries.borrow().outputs();
        make(Recording::new(captured, outputs, self.with_priorities))
            .inspect(|_| self.temporaries.borrow_mut().settle())
    }
}

impl Drop for GraphBuilder {
    fn drop(&mut self) {
        capture::let_go(&self.capture);
        if driver::permitted().is_ok() && self.capture.try_borrow_mut().is_ok() {
            self.temporaries.borrow_mut().share_unused();
        }
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder")
            .field("stream", &self.stream)
            .finish_non_exhaustive()
    }
}
