//! Capturing a closure's work as a graph.

use std::cell::RefCell;
use std::rc::Rc;

use super::scratch::{Placement, Temporaries};
use super::{Graph, GraphScratch, Recording, Update};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::capture::{self, Capture};
use crate::runtime::{Device, Stream};

const USUAL_CHAINS: usize = 16;
const MOST_CHAINS: usize = 128;
const USUAL_EXTRA_SCRATCH: usize = 64 << 20;

/// The options of a capture, which [`capture`](Self::capture) and [`update`](Self::update) run.
///
/// **A capture freezes the host's values and control flow.** The closure runs once, and each replay
/// repeats the work that it queued, with the same arguments, shapes and branches.
///
/// While the closure runs, all that this thread queues, on any created stream of any GPU, goes into
/// the graph and does not run. Other threads' work on those streams is refused meanwhile.
///
/// - An upload from a slice is snapshotted into the graph.
/// - A download to a slice, a sync or a host callback is refused, and the capture goes on.
/// - A buffer that is allocated is allocated anew, in effect, on each replay. If it is dropped
///   again, later ones reuse its memory. If it outlives the capture, each replay leaves its result
///   there, and reading it before the first replay is an error.
///
/// If the closure fails or panics, the capture is abandoned and the streams stay usable. Buffers
/// that were allocated in it never get their contents, so work on them is refused.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let input = stream.upload(&[1u32, 2])?;
///
/// let (graph, output) = stream.create_graph_builder().capture(|| {
///     let mut output = stream.zeros::<u32>(2)?;
///     stream.copy(&mut output, &input)?;
///     Ok(output)
/// })?;
///
/// stream.launch_graph(&graph)?;
/// assert_eq!(stream.download(&output)?, [1, 2]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias = "GraphCompleteOptions")]
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it captures a closure"]
pub struct GraphBuilder {
    origin: Origin,
    scratch: Option<GraphScratch>,
    parallel: bool,
    max_chains: usize,
    extra_scratch: usize,
    priorities: bool,
}

/// Where the driver's capture begins. The graph is replayed on that GPU.
#[derive(Clone, Debug)]
enum Origin {
    Stream(Stream),
    NewStreamOf(Device),
}

impl Stream {
    /// Prepares a capture that begins on this stream, which must be a created one.
    #[doc(alias("cuStreamBeginCapture", "cudaStreamBeginCapture", "begin_capture"))]
    #[doc(alias = "begin_building")]
    pub fn create_graph_builder(&self) -> GraphBuilder {
        GraphBuilder::new(Origin::Stream(self.clone()))
    }
}

impl Device {
    /// Prepares a capture whose graph is replayed on this GPU. The closure may use any created
    /// streams.
    pub fn create_graph_builder(self) -> GraphBuilder {
        GraphBuilder::new(Origin::NewStreamOf(self))
    }
}

impl GraphBuilder {
    fn new(origin: Origin) -> Self {
        Self {
            origin,
            scratch: None,
            parallel: false,
            max_chains: USUAL_CHAINS,
            extra_scratch: USUAL_EXTRA_SCRATCH,
            priorities: false,
        }
    }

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
    /// let (graph, ()) = stream.create_graph_builder().parallel(true).capture(|| {
    ///     stream.fill(&mut x, 1)?;
    ///     stream.fill(&mut y, 2) // does not wait for the first
    /// })?;
    /// assert!(graph.nodes().all(|node| node.dependencies().count() == 0));
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// How many chains of work a parallel graph may run side by side in each context: 1 to 128, and 16 unless set. Each makes a replay
    /// cost the host more.
    pub fn max_chains(self, chains: usize) -> Self {
        Self {
            max_chains: chains,
            ..self
        }
    }

    /// How many bytes of dropped temporaries a parallel capture leaves unused, since work that reused them would have to wait: 64 MiB
    /// unless set. Past that, those that were dropped first are reused.
    pub fn extra_scratch(self, bytes: usize) -> Self {
        Self {
            extra_scratch: bytes,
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

    /// Runs `work`, and returns a graph of all that it queues, along with its value.
    ///
    /// # Errors
    /// - The closure's.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) inside another capture or
    ///   [`outside_capture`](crate::interop::outside_capture), on the legacy default stream or a
    ///   foreign one, and if a failure that the closure ignored has spoiled the capture.
    /// - [`ErrorKind::InUse`](crate::ErrorKind::InUse) inside an interop scope that uses the stream.
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the number of chains is out
    ///   of its range.
    #[doc(alias(
        "cuStreamEndCapture",
        "cuGraphInstantiate",
        "cuGraphInstantiateWithFlags"
    ))]
    #[doc(alias("cudaStreamEndCapture", "cudaGraphInstantiate"))]
    #[doc(alias("complete", "end_building", "end_capture"))]
    pub fn capture<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(Graph, T)> {
        let open = self.begin(None)?;
        let value = work()?;
        let graph = open.end(Graph::instantiate)?;
        Ok((graph, value))
    }

    /// Captures `work`, and makes `graph` replay that from now on. Replays that are queued already
    /// do not change. After an error `graph` is as it was.
    ///
    /// Where only arguments, sizes and buffers differ, the driver changes the graph in place, which
    /// is faster. This returns whether it did or why not, along with the closure's value.
    ///
    /// # Errors
    /// As for [`capture`](Self::capture).
    #[doc(alias("cuGraphExecUpdate", "cudaGraphExecUpdate"))]
    #[doc(alias("ExecutableChildGraphNode", "ExecutableEventRecordNode"))]
    #[doc(alias("ExecutableEventWaitNode", "ExecutableHostCallbackNode"))]
    pub fn update<T>(
        &self,
        graph: &mut Graph,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Update, T)> {
        let open = self.begin(Some(&graph.recording.placement))?;
        let value = work()?;
        let update = open.end(|recording| graph.update(recording))?;
        Ok((update, value))
    }

    /// Captures `work` without instantiating it.
    pub(super) fn record(&self, work: impl FnOnce() -> Result<()>) -> Result<Recording> {
        let open = self.begin(None)?;
        work()?;
        open.end(Ok)
    }

    /// `earlier` is where the temporaries of the capture came from that this one replaces.
    fn begin(&self, earlier: Option<&Placement>) -> Result<OpenCapture> {
        driver::permitted().doing(|| "begin a capture")?;
        let chains = self.max_chains;
        if !(1..=MOST_CHAINS).contains(&chains) {
            return Err(Error::invalid(format!(
                "a graph has 1 to {MOST_CHAINS} chains, not {chains}"
            )));
        }
        let stream = match &self.origin {
            Origin::Stream(stream) => stream.clone(),
            Origin::NewStreamOf(device) => device.create_stream()?,
        };
        let scratch = self.scratch.clone().unwrap_or_default();
        let extra_scratch = if self.parallel { self.extra_scratch } else { 0 };
        let temporaries = Rc::new(RefCell::new(Temporaries::new(
            scratch,
            extra_scratch,
            earlier,
        )));
        let capture = Capture::new(temporaries.clone(), self.parallel.then_some(chains));
        let open = OpenCapture {
            capture: capture::install(capture)?,
            temporaries,
            with_priorities: self.priorities,
        };
        open.capture.borrow_mut().begin(&stream)?;
        Ok(open)
    }
}

/// This thread's capture. Dropping it before its end abandons it.
struct OpenCapture {
    capture: Rc<RefCell<Capture>>,
    temporaries: Rc<RefCell<Temporaries>>,
    with_priorities: bool,
}

impl OpenCapture {
    /// Ends the capture, and gives what it has recorded to `make`.
    fn end<R>(self, make: impl FnOnce(Recording) -> Result<R>) -> Result<R> {
        driver::permitted().doing(|| "end a capture")?;
        self.capture.borrow().check_usable()?;
        let moves = driver::outside_capture(|| self.temporaries.borrow_mut().move_out_of_shared())?;
        // These copies are captured like any other, so the capture must not be borrowed meanwhile.
        for moved in moves {
            moved.capture_copy()?;
        }
        capture::uninstall();
        let captured = self.capture.borrow_mut().finish()?;
        self.temporaries.borrow_mut().zero_results()?;
        let outputs = self.temporaries.borrow().outputs();
        let placement = self.temporaries.borrow().placement();
        let made = make(Recording::new(
            captured,
            outputs,
            placement,
            self.with_priorities,
        ))?;
        self.temporaries.borrow_mut().settle();
        Ok(made)
    }
}

impl Drop for OpenCapture {
    fn drop(&mut self) {
        capture::uninstall();
        // The closure may have forked.
        if driver::permitted().is_ok() {
            self.capture.borrow_mut().abandon();
            self.temporaries.borrow_mut().share_unused();
        }
    }
}
