//! Beginning and ending a capture.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::scratch::Temporaries;
use super::{Graph, GraphScratch};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::capture::{self, Capture, Captured, GraphUse};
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
}

/// How to capture a [`Graph`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphOptions {
    scratch: Option<GraphScratch>,
}

impl GraphOptions {
    /// Takes the memory for the graph's temporaries from `scratch`, which other graphs may share.
    pub fn scratch(self, scratch: &GraphScratch) -> Self {
        Self { scratch: Some(scratch.clone()) }
    }
}

impl Stream {
    /// Begins a capture on this stream, which must be a created one.
    pub fn create_graph_builder(&self) -> Result<GraphBuilder> {
        self.create_graph_builder_with(GraphOptions::default())
    }

    /// Begins a capture with shared scratch memory.
    pub fn create_graph_builder_with(&self, options: GraphOptions) -> Result<GraphBuilder> {
        driver::permitted().doing(|| "begin a capture")?;
        let temporaries = Rc::new(RefCell::new(Temporaries::new(options.scratch.unwrap_or_default())));
        let capture = capture::install(Capture::new(temporaries.clone()))?;
        let builder = GraphBuilder { stream: self.clone(), capture, temporaries };
        builder.capture.borrow_mut().begin(self)?;
        Ok(builder)
    }
}

impl Device {
    /// Begins a capture on a new stream, which [`GraphBuilder::stream`] gives.
    pub fn create_graph_builder(self) -> Result<GraphBuilder> {
        self.create_graph_builder_with(GraphOptions::default())
    }

    /// Begins a capture with shared scratch memory, on a new stream.
    pub fn create_graph_builder_with(self, options: GraphOptions) -> Result<GraphBuilder> {
        self.create_stream()?.create_graph_builder_with(options)
    }
}

impl GraphBuilder {
    /// The stream where the capture began.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Ends the capture, and makes it ready to replay.
    pub fn finish(self) -> Result<Graph> {
        self.end(Graph::instantiate)
    }

    /// Ends the capture, and makes `graph` replay it from now on. Replays that are queued already do not change.
    ///
    /// Where only arguments, sizes and buffers differ, the driver changes the graph in place, which is faster, and
    /// this gives `true`. After an error `graph` is as it was.
    pub fn update(self, graph: &mut Graph) -> Result<bool> {
        self.end(|captured| graph.update(captured))
    }

    fn end<R>(self, make: impl FnOnce(Captured) -> Result<R>) -> Result<R> {
        driver::permitted().doing(|| "end a capture")?;
        let moves = driver::outside_capture(|| self.temporaries.borrow_mut().move_out_of_shared())?;
        // These copies are captured like any other, so the capture must not be borrowed meanwhile.
        moves.iter().try_for_each(|moved| moved.capture_copy())?;
        capture::uninstall(&self.capture);
        let mut captured = self.capture.borrow_mut().finish()?;
        captured.footprint.extend(self.temporaries.borrow().results().map(GraphUse::write_all));
        make(captured).inspect(|_| self.temporaries.borrow_mut().settle())
    }
}

impl Drop for GraphBuilder {
    fn drop(&mut self) {
        capture::uninstall(&self.capture);
        if driver::permitted().is_ok()
            && let Ok(mut capture) = self.capture.try_borrow_mut()
        {
            capture.abandon();
            self.temporaries.borrow_mut().share_unused();
        }
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder").field("stream", &self.stream).finish_non_exhaustive()
    }
}
