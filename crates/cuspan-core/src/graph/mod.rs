//! Graphs: work that is captured once and replayed with one launch.

mod builder;
mod change;
mod child;
mod collectives;
mod control;
mod dot;
mod footprint;
mod graphed;
mod nodes;
mod replace;
mod scratch;
mod switch;
mod update;
mod users;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use builder::GraphBuilder;
pub use change::GraphChanges;
use collectives::Collectives;
use footprint::Footprint;
pub use nodes::{GraphNode, NodeId};
pub use scratch::GraphScratch;
pub(crate) use scratch::trim_scratch;
use scratch::{Output, Placement};
use switch::Sink;
pub use update::Update;
use users::Users;

use crate::driver::{self, Doing, LaunchAttributes, Owned, Release};
use crate::error::{Error, Result};
use crate::runtime::capture::{CaptureId, Captured, GraphUse, Outline, Template};
use crate::runtime::idle::{self, Deferred, StreamsFor, WaitsFor};
use crate::runtime::{Access, Context, Device, LoadedCode, Operation, Owner, Stream, Token, peers};

/// Captured work that is ready to replay. It keeps alive the buffers, kernels and staging memory that it uses.
///
/// A replay is ordered like any other operation, so its buffers can be written and read between replays:
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let (mut input, mut output) = (stream.zeros::<u32>(2)?, stream.zeros::<u32>(2)?);
///
/// let (graph, ()) = stream.create_graph_builder().capture(|| stream.copy(&mut output, &input))?;
///
/// for step in 0..3 {
///     stream.copy(&mut input, &[step, step])?;
///     stream.launch_graph(&graph)?;
///     assert_eq!(stream.download(&output)?, [step, step]);
/// }
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias(
    "CUgraph",
    "CUgraphExec",
    "cudaGraph_t",
    "cudaGraphExec_t",
    "CudaGraph"
))]
pub struct Graph {
    // The driver's objects go before what they refer to.
    executable: Owned<Executable>,
    recording: Recording,
    /// It is worked out on first need, so that a run of changes does that once.
    footprint: OnceLock<Footprint>,
    /// Why it cannot be replayed: the driver has refused a part of a change, and then its undoing.
    damage: Option<Error>,
}

struct Executable {
    raw: driver::Executable,
    /// The capture whose template it was instantiated from. Only that one's nodes can be changed in it.
    source: CaptureId,
    /// A replay counts as a write of it, since the driver takes one at a time.
    replays: Token,
    /// What other libraries have asked it to keep. Unlike a buffer, that does not wait for the replays by itself.
    kept: Vec<Owner>,
    collectives: Collectives,
    contexts: Vec<Context>,
    /// How many streams of the first context it counts as.
    branches: usize,
}

/// What an executable replays now.
struct Recording {
    template: Mutex<Owned<Template>>,
    id: CaptureId,
    outline: Outline,
    /// The buffers that were allocated in the capture and outlived it, by the keys of their trackers.
    outputs: HashMap<usize, Output>,
    /// Where its temporaries came from.
    placement: Placement,
    /// It is made when a change first needs it.
    users: Option<Users>,
    /// The launches that are not what the template has.
    changed: BTreeSet<usize>,
    /// Of the fills that have been switched off, by node.
    sinks: BTreeMap<usize, Sink>,
    code: Vec<Arc<Owned<LoadedCode>>>,
    may_block: bool,
    may_poll_flag: bool,
    unfit_for_body: Option<&'static str>,
    with_priorities: bool,
    is_parallel: bool,
    /// The ids of the scratches that its temporaries lie in, and its children's.
    scratches: Vec<u64>,
    /// That of the stream where the capture began comes first.
    contexts: Vec<Context>,
    graph_contexts: BTreeSet<driver::Context>,
    /// They are read on the first update. `Some(None)` if they cannot be.
    launch_attributes: Option<Option<LaunchAttributes>>,
}

impl Recording {
    fn new(
        captured: Captured,
        outputs: HashMap<usize, Output>,
        placement: Placement,
        with_priorities: bool,
    ) -> Self {
        let Captured {
            template,
            id,
            outline,
            code,
            may_block,
            may_poll_flag,
            unfit_for_body,
            contexts,
            graph_contexts,
            scratches,
            is_parallel,
            ..
        } = captured;
        Self {
            template: Mutex::new(template),
            id,
            outline,
            outputs,
            placement,
            users: None,
            changed: BTreeSet::new(),
            sinks: BTreeMap::new(),
            code,
            may_block,
            may_poll_flag,
            unfit_for_body,
            with_priorities,
            is_parallel,
            scratches,
            contexts,
            graph_contexts,
            launch_attributes: None,
        }
    }

    /// The context where the capture began is current.
    fn launch_attributes(&mut self) -> Result<Option<&LaunchAttributes>> {
        if self.launch_attributes.is_none() {
            let Template { raw, bodies, .. } = &mut **self.template.get_mut();
            let read = LaunchAttributes::of(raw, bodies, self.with_priorities);
            self.launch_attributes = Some(read.doing(|| "update a graph")?);
        }
        Ok(self.launch_attributes.as_ref().and_then(Option::as_ref))
    }

    fn uses(&self) -> Vec<GraphUse> {
        let nodes = self.outline.nodes.iter().filter(|node| node.is_enabled);
        GraphUse::join(
            nodes
                .flat_map(|node| &node.uses)
                .chain(self.outputs.values().map(|output| &output.written))
                .chain(self.sinks.values().map(|sink| &sink.written)),
        )
    }

    fn has_node_off(&self) -> bool {
        self.outline.nodes.iter().any(|node| !node.is_enabled)
    }

    fn instantiate(&mut self) -> Result<Owned<Executable>> {
        let (_current, template) = (self.contexts[0].enter()?, self.template.get_mut());
        // Its destruction may be put off, so it counts towards the bound on that.
        idle::make_room(0, || "instantiate a graph")?;
        // The driver creates a stream for each of a graph's branches.
        let branches = self.outline.branches();
        let instantiate = || template.raw.instantiate(self.with_priorities);
        let raw = idle::creating_streams(&self.contexts[0], branches, instantiate)
            .doing(|| "instantiate a graph")?;
        Ok(Owned::new(Executable {
            raw,
            source: self.id,
            replays: Token::new(),
            kept: template.kept.clone(),
            collectives: Collectives::among(&template.kept),
            contexts: self.contexts.clone(),
            branches,
        }))
    }
}

impl Graph {
    fn instantiate(mut recording: Recording) -> Result<Self> {
        let graph = Self {
            executable: recording.instantiate()?,
            recording,
            footprint: OnceLock::new(),
            damage: None,
        };
        graph.footprint();
        Ok(graph)
    }

    #[inline]
    fn footprint(&self) -> &Footprint {
        self.footprint.get_or_init(|| {
            let mut uses = self.recording.uses();
            uses.push(GraphUse::write_all(self.executable.replays.tracked()));
            Footprint::new(uses)
        })
    }

    /// The GPU where its capture began, whose streams can replay it.
    pub fn device(&self) -> Device {
        self.recording.contexts[0].device()
    }

    /// `verb` is what the stream is to do with it.
    #[inline]
    fn check_usable_on(&self, stream: &Stream, verb: &str) -> Result<()> {
        if let Some(cause) = &self.damage {
            let message =
                format!("cannot {verb} a graph that is half changed, so update it: {cause}");
            return Err(Error::new(cause.kind(), message));
        }
        if self.device() == stream.device() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "cannot {verb} a graph of {} on {}",
            self.device(),
            stream.queue().label()
        )))
    }
}

impl Stream {
    /// Queues a replay, after the work on any stream that conflicts with what the graph reads and writes.
    ///
    /// # Errors
    /// - [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a host guard holds memory that it would touch.
    /// - [`ErrorKind::PeerAccess`](crate::ErrorKind::PeerAccess) if a peer link that it uses has been disabled.
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if this is another GPU's stream.
    /// - The error of a communicator that has failed, if it has collectives on that.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) if it reads a result of another graph that has never been launched, and
    ///   in a capture: use [`add_child_graph`](Self::add_child_graph) there.
    #[doc(alias("cuGraphLaunch", "cudaGraphLaunch"))]
    pub fn launch_graph(&self, graph: &Graph) -> Result<()> {
        const ACTION: &str = "replay a graph";
        graph.check_usable_on(self, "replay")?;
        let (
            Recording {
                code, may_block, ..
            },
            footprint,
        ) = (&graph.recording, graph.footprint());
        for (accessor, owner) in &footprint.fragile_links {
            peers::grant_again(*accessor, *owner)?;
        }
        let collectives = &graph.executable.collectives;
        // A replay that is refused here does not count as having written anything.
        collectives.check_not_failed(self)?;
        let routine = footprint.routine_for(self);
        Operation::new(self, footprint.uses())
            .run_of(routine.as_deref())
            .in_series(collectives.series())
            .running(code)
            .may_block(*may_block)
            .may_poll_flag(graph.recording.may_poll_flag)
            .uncapturable(ACTION)
            .submit(|| {
                collectives.announce_replay()?;
                // SAFETY: this operation has all that the graph uses, and the graph itself.
                unsafe { graph.executable.raw.launch(self.raw()) }
                    .doing(|| format!("{ACTION} on {}", self.place()))
            })
            .or_else(|error| collectives.check_not_failed(self).and(Err(error)))
    }

    /// Sends a graph to the GPU without running it, which its first replay would otherwise have to do.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture, and
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if this is another GPU's stream.
    #[doc(alias("cuGraphUpload", "cudaGraphUpload"))]
    pub fn upload_graph(&self, graph: &Graph) -> Result<()> {
        const ACTION: &str = "upload a graph";
        graph.check_usable_on(self, "upload")?;
        let uses = [graph.executable.replays.access(Access::Write)];
        Operation::new(self, &uses)
            .running(&graph.recording.code)
            .uncapturable(ACTION)
            .submit(|| {
                // SAFETY: this operation has the graph.
                unsafe { graph.executable.raw.upload(self.raw()) }
                    .doing(|| format!("{ACTION} on {}", self.place()))
            })
    }
}

impl Release for Executable {
    /// The driver is documented to finish the replays first. But if a graph with parallel branches
    /// is destroyed during one, while other threads are busy, that replay can fault or give wrong values.
    fn release(self) -> Result<()> {
        // If the replays cannot be waited for, it is leaked.
        let executable = ManuallyDrop::new(self);
        let replays = executable.replays.events_before_release()?;
        // Destroying a graph with conditionals waits for the whole context.
        let waits_for = WaitsFor::contexts_of(&executable.contexts);
        let destroy = move || {
            let Self {
                raw,
                kept,
                collectives,
                contexts,
                branches,
                ..
            } = ManuallyDrop::into_inner(executable);
            // SAFETY: nothing else has the graph, and its replays are complete.
            let destroyed = unsafe { raw.destroy() }.doing(|| "destroy a graph");
            idle::note_destroyed_streams(&contexts[0], branches, StreamsFor::Program);
            // Dropping the user's values may need a stream whose thread is waiting for this call to end.
            if !kept.is_empty() {
                let let_go = move || {
                    drop((collectives, kept));
                    Ok(())
                };
                Deferred::new(WaitsFor::Nothing, let_go).submit();
            }
            drop(contexts);
            destroyed
        };
        Deferred::new(waits_for, destroy).after(replays).submit();
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
