//! Listing a graph's nodes.

use std::fmt;

use super::{Graph, Recording};
use crate::error::{Error, Result};
use crate::ops::CapturedLaunch;
use crate::runtime::capture::{self, CaptureId, Node};
use crate::runtime::{NodeKind, Stream};

/// Names a node of one [`Graph`], until that is [updated](crate::GraphBuilder::update).
#[doc(alias("CUgraphNode", "cudaGraphNode_t"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    pub(super) capture: CaptureId,
    pub(super) index: usize,
}

/// One captured operation, as [`Graph::nodes`] lists it.
#[doc(alias(
    "KernelNode",
    "MemcpyNode",
    "MemsetNode",
    "HostCallbackNode",
    "EventRecordNode"
))]
#[doc(alias(
    "ChildGraphNode",
    "ConditionalNode",
    "IfNode",
    "IfElseNode",
    "SwitchNode",
    "WhileNode"
))]
#[derive(Clone, Copy)]
pub struct GraphNode<'a> {
    pub(super) recording: &'a Recording,
    pub(super) index: usize,
}

impl Stream {
    /// In a capture, runs `queue`, which queues one operation, and returns that operation's node. Pass it to
    /// [`Graph::set_arguments`] and its kin once the capture has ended.
    ///
    /// # Errors
    /// - The closure's.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) outside a capture.
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless the closure adds just one node. Work on no elements adds
    ///   none, nor does work inside an interop scope.
    pub fn node_of(&self, queue: impl FnOnce() -> Result<()>) -> Result<NodeId> {
        capture::require("name a node")?;
        let (capture, added) = capture::nodes_added_by(queue)?;
        match added[..] {
            [index] => Ok(NodeId { capture, index }),
            _ => Err(Error::invalid(format!(
                "cannot name the node of work that has added {} of them",
                added.len()
            ))),
        }
    }
}

impl Graph {
    /// Its nodes, in the order that they were captured in. A conditional comes after the nodes of its bodies.
    #[doc(alias("cuGraphGetNodes", "cudaGraphGetNodes"))]
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = GraphNode<'_>> {
        (0..self.recording.outline.nodes.len()).map(|index| GraphNode {
            recording: &self.recording,
            index,
        })
    }

    /// One of its nodes.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the id is of another graph, or from before an update.
    pub fn node(&self, id: NodeId) -> Result<GraphNode<'_>> {
        if id.capture != self.recording.id || id.index >= self.recording.outline.nodes.len() {
            return Err(Error::invalid(
                "cannot use a node of another graph, or of this one before it was updated",
            ));
        }
        Ok(GraphNode {
            recording: &self.recording,
            index: id.index,
        })
    }
}

impl<'a> GraphNode<'a> {
    /// What to change it by.
    pub fn id(self) -> NodeId {
        self.id_of(self.index)
    }

    /// What it does.
    #[doc(alias("cuGraphNodeGetType", "cudaGraphNodeGetType"))]
    pub fn kind(self) -> NodeKind {
        self.node().kind
    }

    /// The name of its kernel, if it is a launch.
    pub fn kernel_name(self) -> Option<&'a str> {
        self.launch().map(CapturedLaunch::kernel_name)
    }

    /// The nodes that it follows directly.
    #[doc(alias("cuGraphNodeGetDependencies", "cudaGraphNodeGetDependencies"))]
    pub fn dependencies(self) -> impl Iterator<Item = NodeId> {
        self.recording
            .outline
            .dependencies(self.index)
            .map(move |index| self.id_of(index))
    }

    /// The conditional whose body it is in.
    pub fn parent(self) -> Option<NodeId> {
        self.recording.outline.levels[self.node().level]
            .parent
            .map(|(index, _)| self.id_of(index))
    }

    /// Whether it runs: see [`Graph::set_enabled`].
    #[doc(alias("cuGraphNodeGetEnabled", "cudaGraphNodeGetEnabled"))]
    pub fn is_enabled(self) -> bool {
        self.node().is_enabled
    }

    pub(super) fn node(self) -> &'a Node {
        &self.recording.outline.nodes[self.index]
    }

    pub(super) fn launch(self) -> Option<&'a CapturedLaunch> {
        self.node().detail.as_ref()?.downcast_ref()
    }

    fn id_of(self, index: usize) -> NodeId {
        NodeId {
            capture: self.recording.id,
            index,
        }
    }
}

impl fmt::Display for GraphNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kernel_name() {
            Some(name) => write!(f, "node {} (kernel {name})", self.index),
            None => write!(f, "node {} ({:?})", self.index, self.kind()),
        }
    }
}

impl fmt::Debug for GraphNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
