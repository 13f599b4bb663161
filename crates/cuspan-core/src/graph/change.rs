//! Changing a graph without capturing it again.

use std::sync::OnceLock;

use super::{Graph, GraphNode, NodeId};
use crate::code::LaunchConfig;
use crate::driver::Doing;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::{CapturedLaunch, KernelArgs};
use crate::runtime::capture::{GraphUse, key_of};
use crate::runtime::{NodeKind, Use};

impl Graph {
    /// Gives a launch other arguments, from the one at index `first` on. The rest stay as they are, and so do replays that are queued
    /// already. Later replays are ordered by the new buffers, and the graph keeps those in place of the old.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// use cuspan_core::{Device, LaunchConfig, Program};
    ///
    /// let gpu = Device::new(0)?;
    /// let stream = gpu.create_stream()?;
    /// let set = Program::new(r#"extern "C" __global__ void set(int* x, int to) { *x = to; }"#).build(gpu)?.kernel("set")?;
    /// let mut x = stream.zeros::<i32>(1)?;
    ///
    /// let (mut graph, node) = stream.create_graph_builder().capture(|| {
    ///     // SAFETY: `set` writes the one element of `x`.
    ///     stream.node_of(|| unsafe { stream.launch(&set, LaunchConfig::new(1, 1), (&mut x, 1)) })
    /// })?;
    ///
    /// // SAFETY: it does so with any value.
    /// unsafe { graph.set_arguments(node, 1, (7,))? };
    /// stream.launch_graph(&graph)?;
    /// assert_eq!(stream.download(&x)?, [7]);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// The graph stays as it was after any of these.
    /// - [`ErrorKind::InvalidInput`] if the node is no launch of this graph, or [`launch`](crate::Stream::launch) would refuse the arguments.
    /// - [`ErrorKind::Capture`] if a new argument conflicts with a node that no edges order the launch with, or is a result of this graph
    ///   that it copies out of shared scratch memory.
    /// - [`ErrorKind::Unsupported`] if it was captured on a [partition](crate::Partition)'s stream.
    ///
    /// # Safety
    /// The launch must keep the contract of [`launch`](crate::Stream::launch) with these arguments, and the rest of the graph must be
    /// sound after it.
    #[doc(alias("cuGraphExecKernelNodeSetParams", "cudaGraphExecKernelNodeSetParams"))]
    #[doc(alias = "ExecutableKernelNode")]
    pub unsafe fn set_arguments(
        &mut self,
        node: NodeId,
        first: usize,
        args: impl KernelArgs,
    ) -> Result<()> {
        let found = self.node(node)?;
        let (old, before) = (launch_of(found)?, &found.node().uses);
        let (launch, uses) =
            old.with_arguments(before, first, &args, |used| self.translate(used))?;
        if launch.has_unnamed() && !old.has_unnamed() && self.recording.is_parallel {
            return Err(needs_edge(
                found,
                "the work before and after it",
                "an unordered argument that is not fully named",
            ));
        }
        let new: Vec<&GraphUse> = uses.iter().filter(|new| !before.contains(new)).collect();
        let is_same = new.is_empty() && before.iter().all(|old| uses.contains(old));
        new.into_iter()
            .try_for_each(|used| self.check_edges(node.index, used))?;
        let has_unnamed = launch.has_unnamed();
        // SAFETY: the caller's promise. The edges order the new uses within the graph, and the footprint gets them next.
        unsafe { self.set_launch(node, launch) }?;
        self.recording.outline.nodes[node.index].uses = uses;
        self.recording.outline.levels[0].has_barrier |= has_unnamed;
        if !is_same {
            self.footprint = OnceLock::new();
        }
        Ok(())
    }

    /// Gives a launch another grid, block or amount of shared memory. Replays that are queued already do not change.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the node is no launch of this graph, the config differs in anything else, its grid is empty, or
    /// [`launch`](crate::Stream::launch) would refuse it.
    ///
    /// # Safety
    /// As for [`set_arguments`](Self::set_arguments).
    #[doc(alias("cuGraphExecKernelNodeSetParams", "cudaGraphExecKernelNodeSetParams"))]
    pub unsafe fn set_config(&mut self, node: NodeId, config: LaunchConfig) -> Result<()> {
        let launch = launch_of(self.node(node)?)?.with_config(config)?;
        // SAFETY: the caller's promise, and the uses are the same.
        unsafe { self.set_launch(node, launch) }
    }

    /// Switches a launch, a copy or a fill off, or on again. While it is off, replays are not ordered by its buffers, though the graph
    /// keeps them. Its edges stay, and replays that are queued already do not change.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] for a node of another kind or graph, and for a fill with a pattern of more than four bytes.
    ///
    /// # Safety
    /// The rest of the graph must be sound so. A temporary that the node would have written holds whatever was there before.
    #[doc(alias(
        "cuGraphNodeSetEnabled",
        "cudaGraphNodeSetEnabled",
        "ExecutableGraphNode"
    ))]
    #[doc(alias("ExecutableMemcpyNode", "ExecutableMemsetNode"))]
    pub unsafe fn set_enabled(&mut self, node: NodeId, enabled: bool) -> Result<()> {
        let found = self.node(node)?;
        let can_switch = matches!(
            found.kind(),
            NodeKind::Launch | NodeKind::Copy | NodeKind::Fill
        );
        let raw = found.node().raw().filter(|_| can_switch).ok_or_else(|| {
            Error::invalid(format!(
                "cannot switch {found} on or off: it is not a single launch, copy or fill"
            ))
        })?;
        if found.is_enabled() == enabled {
            return Ok(());
        }
        self.make_changeable()?;
        let _current = self.recording.contexts[0].enter()?;
        // SAFETY: the caller's promise, and the executable is of this template.
        unsafe { self.executable.raw.set_enabled(raw, enabled) }
            .doing(|| "switch a node of a graph")?;
        (
            self.recording.outline.nodes[node.index].is_enabled,
            self.footprint,
        ) = (enabled, OnceLock::new());
        Ok(())
    }

    /// # Safety
    /// The launch must be sound in the node's place.
    unsafe fn set_launch(&mut self, node: NodeId, launch: CapturedLaunch) -> Result<()> {
        let found = self.node(node)?;
        let raw = found
            .node()
            .raw()
            .ok_or_else(|| Error::invalid(format!("cannot change {found}: its launch failed")))?;
        self.make_changeable()?;
        launch.with_raw(|it| {
            // SAFETY: the caller's promise, and the executable is of this template.
            unsafe { self.executable.raw.set_launch(raw, it) }
                .doing(|| "change a launch in a graph")
        })?;
        self.recording.changed.insert(node.index);
        self.recording.outline.nodes[node.index].detail = Some(Box::new(launch));
        Ok(())
    }

    /// After an update in place, the executable is still of the earlier template.
    fn make_changeable(&mut self) -> Result<()> {
        if self.executable.source != self.recording.id {
            (self.executable, self.footprint) = (self.recording.instantiate()?, OnceLock::new());
        }
        Ok(())
    }

    /// Within the graph, a buffer that it allocated is a part of its scratch memory.
    fn translate(&self, used: &Use<'_>) -> Result<GraphUse> {
        let Some(output) = self.recording.outputs.get(&key_of(used.tracker)) else {
            return GraphUse::new(used, None);
        };
        if output.is_moved {
            let buffer = output.written.tracked.describe();
            let message = format!(
                "cannot pass {buffer} to a node of the graph that allocated it, which only copies it there at its end"
            );
            return Err(Error::new(ErrorKind::Capture, message));
        }
        GraphUse::new(used, Some(output.location.clone()))
    }

    /// Fails unless every other node that conflicts with a new use is ordered with the node. One that is off counts, so that it can
    /// be switched on again.
    fn check_edges(&mut self, index: usize, new: &GraphUse) -> Result<()> {
        let (outline, users) = (&self.recording.outline, &mut self.recording.users);
        if users.is_empty() {
            for (at, node) in outline.nodes.iter().enumerate() {
                node.uses
                    .iter()
                    .for_each(|used| _ = users.entry(used.key()).or_default().insert(at));
            }
        }
        users.entry(new.key()).or_default().insert(index);
        let races = |other: &&usize| {
            outline.nodes[**other]
                .uses
                .iter()
                .any(|used| used.conflicts_with(new))
                && !outline.are_ordered(index, **other)
        };
        let Some(&other) = users[&new.key()].iter().find(races) else {
            return Ok(());
        };
        let node = |index: usize| GraphNode {
            recording: &self.recording,
            index,
        };
        Err(needs_edge(
            node(index),
            &node(other).to_string(),
            &new.tracked.describe(),
        ))
    }
}

fn launch_of(node: GraphNode<'_>) -> Result<&CapturedLaunch> {
    node.launch()
        .ok_or_else(|| Error::invalid(format!("cannot change {node}: it is no launch")))
}

fn needs_edge(node: GraphNode<'_>, other: &str, cause: &str) -> Error {
    let message = format!(
        "cannot give {node} {cause}: that needs an edge with {other}, which the graph lacks, so capture it again"
    );
    Error::new(ErrorKind::Capture, message)
}
