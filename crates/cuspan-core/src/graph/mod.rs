//! Graphs: work that is captured once and replayed with one launch.

mod builder;
mod scratch;

use std::ffi::CString;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

pub use builder::{GraphBuilder, GraphOptions};
pub use scratch::GraphScratch;
pub(crate) use scratch::trim_scratch;

use crate::driver::{self, Doing, Owned, Release};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::capture::{Captured, Footprint, GraphUse, Template};
use crate::runtime::{Context, Device, LoadedCode, Operation, Owner, Stream, Token, Use, peers};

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
    recording: Recording,
}

struct Executable {
    raw: driver::Executable,
    /// A replay counts as a write of it, since the driver takes one at a time. It keeps `kept` until they are complete.
    replays: Token,
    /// What other libraries have asked it to keep. Unlike a buffer, that does not wait for the replays by itself.
    kept: Vec<Owner>,
}

/// What an executable replays now.
struct Recording {
    template: Mutex<Owned<Template>>,
    footprint: Footprint,
    /// The accessor and the owner of each peer link in the footprint.
    links: Vec<(Device, Device)>,
    code: Vec<Arc<Owned<LoadedCode>>>,
    may_block: bool,
    /// That of the stream where the capture began comes first.
    contexts: Vec<Context>,
}

impl Recording {
    fn new(
        Captured { template, mut footprint, code, may_block, contexts }: Captured,
        of: &Executable,
    ) -> Self {
        footprint.push(GraphUse::write_all(of.replays.tracked()));
        footprint.sort_by_cached_key(|used| !used.repeats());
        let links = footprint.iter().filter_map(|used| used.tracked.linked_gpus()).collect();
        Self { template: Mutex::new(template), footprint, links, code, may_block, contexts }
    }
}

impl Graph {
    fn instantiate(mut captured: Captured) -> Result<Self> {
        let _current = captured.contexts[0].enter()?;
        let raw = captured.template.raw.instantiate().doing(|| "instantiate a graph")?;
        let (kept, until_complete) = (captured.template.kept.clone(), captured.template.kept.clone());
        let release = || {
            drop(until_complete);
            Ok(())
        };
        let replays = if kept.is_empty() { Token::new() } else { Token::with_release(release) };
        let executable = Owned::new(Executable { raw, replays, kept });
        Ok(Self { recording: Recording::new(captured, &executable), executable })
    }

    /// Says whether the driver could change the graph in place.
    fn update(&mut self, mut captured: Captured) -> Result<bool> {
        let is_kept = |new: &Owner| self.executable.kept.iter().any(|old| Arc::ptr_eq(old, new));
        if captured.contexts == self.recording.contexts && captured.template.kept.iter().all(is_kept) {
            let current = captured.contexts[0].enter()?;
            let updated =
                self.executable.raw.update(&mut captured.template.raw).doing(|| "update a graph")?;
            drop(current);
            if updated {
                self.recording = Recording::new(captured, &self.executable);
                return Ok(true);
            }
        }
        *self = Self::instantiate(captured)?;
        Ok(false)
    }

    /// The GPU where its capture began, whose streams can replay it.
    pub fn device(&self) -> Device {
        self.recording.contexts[0].device()
    }

    /// Writes its nodes and edges to a file in Graphviz's DOT language.
    pub fn write_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let unwritable = |why: &dyn fmt::Display| {
            Error::new(ErrorKind::Io, format!("cannot write {}: {why}", path.display()))
        };
        let name = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|error| unwritable(&error))?;
        let _current = self.recording.contexts[0].enter()?;
        // The driver would not say why it cannot.
        std::fs::File::create(path).map_err(|error| unwritable(&error).with_source(error))?;
        self.recording.template.lock().raw.write_dot(&name).doing(|| format!("write {}", path.display()))
    }
}

impl Stream {
    /// Queues a replay, after the work on any stream that conflicts with what the graph reads and writes.
    ///
    /// # Errors
    /// If a host guard holds memory that it would touch, a peer link that it uses has been disabled, or this is
    /// another GPU's stream.
    pub fn launch_graph(&self, graph: &Graph) -> Result<()> {
        const ACTION: &str = "replay a graph";
        if graph.device() != self.device() {
            return Err(Error::invalid(format!(
                "cannot replay a graph of {} on {}",
                graph.device(),
                self.queue().label()
            )));
        }
        let Recording { footprint, links, code, may_block, .. } = &graph.recording;
        links.iter().try_for_each(|(accessor, owner)| peers::restore(*accessor, *owner))?;
        let all = footprint.iter().map(GraphUse::as_use);
        // A vector collects several times faster.
        let mut uses: SmallVec<[Use<'_>; 32]> =
            if all.len() > 32 { SmallVec::from_vec(all.collect()) } else { all.collect() };
        Operation::new(self, &mut uses).running(code).may_block(*may_block).uncapturable(ACTION).submit(
            || {
                // SAFETY: this operation has all that the graph uses, and the graph itself.
                unsafe { graph.executable.raw.launch(self.raw()) }
                    .doing(|| format!("{ACTION} on {}", self.place()))
            },
        )
    }
}

impl Release for Executable {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the graph.
        unsafe { self.raw.destroy() }.doing(|| "destroy a graph")
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device()).finish_non_exhaustive()
    }
}
