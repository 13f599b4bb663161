//! Stream capture.

use std::collections::BTreeSet;

use cuspan_sys::driver::{
    CUgraph, CUgraphEdgeData, CUgraphNode, CUresult, CUstreamCaptureMode as Mode,
    CUstreamCaptureStatus as Status,
};

use super::graph::{Graph, Task};
use super::stream::{Role, Stream, this_thread};
use super::{Handle, Sim, capture_mode};
use crate::api::{Out, list};
use crate::code::{self, Answer, refuse, require};

pub(crate) struct Capture {
    /// The streams that take part, the one that began it first.
    streams: Vec<Handle>,
    pub(super) graph: Handle,
    /// How many nodes the graph had before, if the program has lent it.
    lent_with: Option<usize>,
    pub(super) spoiled: bool,
    pub(super) mode: Mode,
    /// The one that began it.
    pub(super) thread: u64,
}

/// The nodes that the next captured operation depends on.
#[derive(Clone)]
pub(crate) struct Frontier {
    pub(super) capture: Handle,
    nodes: BTreeSet<usize>,
    /// Their handles, as the program was last told them.
    told: Vec<Handle>,
    /// As many plain edges.
    told_edges: Vec<CUgraphEdgeData>,
}

impl Frontier {
    fn new(capture: Handle, nodes: impl IntoIterator<Item = usize>) -> Self {
        Self {
            capture,
            nodes: nodes.into_iter().collect(),
            told: Vec::new(),
            told_edges: Vec::new(),
        }
    }
}

impl Sim {
    /// A capture that can still take work.
    pub(super) fn capture(&mut self, id: Handle) -> Answer<&mut Capture> {
        self.captures
            .get_mut(&id)
            .filter(|capture| !capture.spoiled)
            .ok_or(code::STREAM_CAPTURE_INVALIDATED)
    }

    pub(super) fn is_captured(&mut self, stream: Handle) -> Answer<bool> {
        Ok(self.stream(stream)?.frontier.is_some())
    }

    /// Invalidates a capture, and passes on the code of the call that did it.
    pub(super) fn spoil(&mut self, id: Handle, code: CUresult) -> CUresult {
        if let Some(capture) = self.captures.get_mut(&id) {
            capture.spoiled = true;
        }
        code
    }

    /// Invalidates the captures of the chosen streams, and fails with `code` if there were any.
    pub(super) fn spoil_captures(
        &mut self,
        chosen: impl Fn(&Stream) -> bool,
        code: CUresult,
    ) -> Answer {
        let frontiers = self
            .streams
            .values()
            .filter(|stream| chosen(stream))
            .flat_map(|stream| &stream.frontier);
        let ids: Vec<_> = frontiers.map(|frontier| frontier.capture).collect();
        ids.iter().for_each(|id| _ = self.spoil(*id, code));
        require(ids.is_empty(), code)
    }

    pub(super) fn forbid_capture(&mut self, stream: Handle) -> Answer {
        let Some(&Frontier { capture, .. }) = self.stream(stream)?.frontier.as_ref() else {
            return Ok(());
        };
        self.capture(capture)?;
        Err(self.spoil(capture, code::STREAM_CAPTURE_UNSUPPORTED))
    }

    /// The graph that a captured stream's work goes into, and what its next node follows.
    fn frontier(&mut self, stream: Handle) -> Answer<(Handle, &mut Frontier)> {
        let id = self
            .stream(stream)?
            .frontier
            .as_ref()
            .ok_or(code::ILLEGAL_STATE)?
            .capture;
        let graph = self.capture(id)?.graph;
        Ok((
            graph,
            self.stream(stream)?
                .frontier
                .as_mut()
                .ok_or(code::ILLEGAL_STATE)?,
        ))
    }

    pub(super) fn add_node(&mut self, stream: Handle, what: &'static str, task: Task) -> Answer {
        let (graph, frontier) = self.frontier(stream)?;
        let after = frontier.nodes.iter().copied().collect();
        let (index, _) = self.insert_node(graph, what, task, after)?;
        self.frontier(stream)
            .map(|(_, frontier)| frontier.nodes = [index].into())
    }

    /// Makes a stream wait for an event that was recorded in a capture.
    pub(super) fn join_capture(&mut self, handle: Handle, event: Frontier) -> Answer {
        let (id, handle) = (event.capture, self.own_handle(handle)?);
        let ongoing = self.captures.contains_key(&id);
        let stream = self.stream(handle)?;
        match (stream.frontier.as_ref().map(|own| own.capture), stream.role) {
            (None, _) if !ongoing => return Err(code::CAPTURED_EVENT),
            (Some(own), _) if !ongoing => {
                return Err(self.spoil(own, code::STREAM_CAPTURE_ISOLATION));
            }
            (Some(own), _) if own != id => {
                self.spoil(own, code::STREAM_CAPTURE_MERGE);
                return Err(self.spoil(id, code::STREAM_CAPTURE_MERGE));
            }
            (None, Role::Legacy) => return Err(self.spoil(id, code::STREAM_CAPTURE_IMPLICIT)),
            (None, _) => self.capture(id)?.streams.push(handle),
            (Some(_), _) => _ = self.capture(id)?,
        }
        let fresh = Frontier::new(id, []);
        self.stream(handle)?
            .frontier
            .get_or_insert(fresh)
            .nodes
            .extend(event.nodes);
        Ok(())
    }

    /// Takes a stream that is going away out of its capture, which ends if the stream began it.
    pub(super) fn leave_capture(&mut self, stream: Handle) {
        let frontier = self
            .streams
            .get(&stream)
            .and_then(|stream| stream.frontier.as_ref());
        let began = |id: &Handle| {
            self.captures
                .get(id)
                .is_some_and(|capture| capture.streams[0] == stream)
        };
        if let Some(id) = frontier.map(|frontier| frontier.capture).filter(began) {
            let lost = self
                .close_capture(id)
                .filter(|capture| capture.lent_with.is_none());
            lost.inspect(|capture| self.remove_graph(capture.graph));
        }
    }

    fn close_capture(&mut self, id: Handle) -> Option<Capture> {
        let capture = self.captures.remove(&id)?;
        for member in &capture.streams {
            self.streams
                .entry(*member)
                .and_modify(|stream| stream.frontier = None);
        }
        Some(capture)
    }
}

pub(crate) fn begin(sim: &mut Sim, handle: Handle, mode: Mode) -> Answer {
    open(sim, handle, None, Vec::new(), mode)
}

pub(crate) unsafe fn begin_to_graph(
    sim: &mut Sim,
    handle: Handle,
    graph: Handle,
    after: *const CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
    mode: Mode,
) -> Answer {
    // SAFETY: the program gives that many nodes, and as many edges or none.
    let after =
        unsafe { refuse_edge_data(edges, count).and_then(|()| sim.indices(graph, after, count)) }?;
    open(sim, handle, Some(graph), after, mode)
}

/// # Safety
/// `edges` must be null, or point to `count` values.
pub(super) unsafe fn refuse_edge_data(edges: *const CUgraphEdgeData, count: usize) -> Answer {
    // SAFETY: the caller's promise.
    let edges: &[CUgraphEdgeData] = unsafe { list(edges, count) }.unwrap_or_default();
    let is_plain = |edge: &CUgraphEdgeData| (edge.from_port, edge.to_port, edge.type_) == (0, 0, 0);
    if edges.iter().all(is_plain) {
        Ok(())
    } else {
        Err(refuse("an edge of a graph with ports or a type"))
    }
}

fn open(
    sim: &mut Sim,
    handle: Handle,
    lent: Option<Handle>,
    after: Vec<usize>,
    mode: Mode,
) -> Answer {
    let handle = sim.own_handle(handle)?;
    let (id, lent_with) = (
        sim.new_handle(),
        lent.map(|graph| sim.graphs.find(graph).map(|it| it.nodes.len()))
            .transpose()?,
    );
    let stream = sim.stream(handle)?;
    require(
        stream.role != Role::Legacy,
        code::STREAM_CAPTURE_UNSUPPORTED,
    )?;
    require(stream.frontier.is_none(), code::ILLEGAL_STATE)?;
    capture_mode::check(mode)?;
    stream.frontier = Some(Frontier::new(id, after));
    sim.graphs
        .extend(lent.is_none().then(|| (id, Graph::default())));
    sim.captures.insert(
        id,
        Capture {
            streams: vec![handle],
            graph: lent.unwrap_or(id),
            lent_with,
            spoiled: false,
            mode,
            thread: this_thread(),
        },
    );
    Ok(())
}

pub(crate) fn end(sim: &mut Sim, handle: Handle, out: Out<CUgraph>) -> Answer {
    out.set(std::ptr::null_mut())?;
    let handle = sim.own_handle(handle)?;
    let Frontier {
        capture: id,
        nodes: ends,
        ..
    } = sim
        .stream(handle)?
        .frontier
        .clone()
        .ok_or(code::ILLEGAL_STATE)?;
    if sim
        .captures
        .get(&id)
        .is_some_and(|capture| capture.streams[0] != handle)
    {
        return Err(sim.spoil(id, code::STREAM_CAPTURE_UNMATCHED));
    }
    let Capture {
        graph,
        lent_with,
        spoiled,
        mode,
        thread,
        ..
    } = sim
        .close_capture(id)
        .ok_or(code::STREAM_CAPTURE_INVALIDATED)?;
    let Graph {
        nodes, is_programs, ..
    } = sim.graphs.find(graph)?;
    *is_programs |= lent_with.is_none();
    let needed: BTreeSet<&usize> = nodes
        .iter()
        .flat_map(|node| &node.after)
        .chain(&ends)
        .collect();
    let is_joined = (lent_with.unwrap_or(0)..nodes.len()).all(|index| needed.contains(&index));
    let ended = require(
        mode == Mode::CU_STREAM_CAPTURE_MODE_RELAXED || thread == this_thread(),
        code::STREAM_CAPTURE_WRONG_THREAD,
    )
    .and(require(!spoiled, code::STREAM_CAPTURE_INVALIDATED))
    .and(require(is_joined, code::STREAM_CAPTURE_UNJOINED))
    .and(require(!sim.failing, code::UNKNOWN));
    if ended.is_err() && lent_with.is_none() {
        sim.remove_graph(graph);
    }
    ended.and_then(|()| out.set(graph as _))
}

pub(crate) fn id(
    sim: &mut Sim,
    handle: Handle,
    state: Out<Status>,
    id: Option<Out<u64>>,
) -> Answer {
    info(sim, handle, state, id, None, None, None)
}

pub(crate) fn info(
    sim: &mut Sim,
    handle: Handle,
    state: Out<Status>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    first: Option<Out<*const CUgraphNode>>,
    count: Option<Out<usize>>,
) -> Answer {
    info_with_edges(sim, handle, state, id, graph, first, None, count)
}

#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) fn info_with_edges(
    sim: &mut Sim,
    handle: Handle,
    state: Out<Status>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    first: Option<Out<*const CUgraphNode>>,
    edges: Option<Out<*const CUgraphEdgeData>>,
    count: Option<Out<usize>>,
) -> Answer {
    status(sim, handle, state)?;
    let Ok((into, frontier)) = sim.frontier(handle) else {
        return Ok(());
    };
    let indices = frontier.nodes.clone();
    let nodes = &sim.graphs.find(into)?.nodes;
    let handles: Vec<Handle> = indices
        .into_iter()
        .map(|index| nodes[index].handle)
        .collect();
    let (
        _,
        Frontier {
            capture,
            told,
            told_edges,
            ..
        },
    ) = sim.frontier(handle)?;
    (*told_edges, *told) = (vec![CUgraphEdgeData::default(); handles.len()], handles);
    edges.map_or(Ok(()), |out| out.set(told_edges.as_ptr()))?;
    id.map_or(Ok(()), |out| out.set(*capture as u64))?;
    graph.map_or(Ok(()), |out| out.set(into as _))?;
    first.map_or(Ok(()), |out| out.set(told.as_ptr().cast()))?;
    count.map_or(Ok(()), |out| out.set(told.len()))
}

/// Flag 0 adds them, and 1 sets them.
pub(crate) unsafe fn update_dependencies(
    sim: &mut Sim,
    handle: Handle,
    first: *mut CUgraphNode,
    count: usize,
    flags: u32,
) -> Answer {
    require(flags <= 1, code::INVALID_VALUE)?;
    let (graph, _) = sim.frontier(handle)?;
    // SAFETY: the program gives that many nodes.
    let given = unsafe { sim.indices(graph, first, count) }?;
    let nodes = &mut sim.frontier(handle)?.1.nodes;
    nodes.retain(|_| flags == 0);
    nodes.extend(given);
    Ok(())
}

pub(crate) unsafe fn update_edges(
    sim: &mut Sim,
    handle: Handle,
    first: *mut CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
    flags: u32,
) -> Answer {
    // SAFETY: the program gives that many nodes, and as many edges or none.
    unsafe {
        refuse_edge_data(edges, count)
            .and_then(|()| update_dependencies(sim, handle, first, count, flags))
    }
}

pub(crate) fn status(sim: &mut Sim, handle: Handle, out: Out<Status>) -> Answer {
    let &mut Stream {
        context,
        role,
        ref frontier,
        ..
    } = sim.stream(handle)?;
    let id = frontier.as_ref().map(|frontier| frontier.capture);
    if role == Role::Legacy {
        let mut blocking = sim
            .streams
            .values()
            .filter(|other| (other.context, other.role) == (context, Role::Blocking));
        require(
            blocking.all(|other| other.frontier.is_none()),
            code::STREAM_CAPTURE_IMPLICIT,
        )?;
    }
    out.set(match id {
        None => Status::CU_STREAM_CAPTURE_STATUS_NONE,
        Some(id) if sim.capture(id).is_ok() => Status::CU_STREAM_CAPTURE_STATUS_ACTIVE,
        Some(_) => Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED,
    })
}
