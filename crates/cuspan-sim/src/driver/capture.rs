//! Stream capture, in relaxed mode.

use std::collections::BTreeSet;

use cuspan_sys::driver::{CUgraph, CUresult, CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status};

use super::graph::{Graph, Node};
use super::stream::{Role, Stream};
use super::{Handle, Sim};
use crate::api::Out;
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;

pub(crate) struct Capture {
    /// The streams that take part, the one that began it first. Each makes one branch of the graph.
    streams: Vec<Handle>,
    nodes: Vec<Node>,
    spoiled: bool,
}

/// The nodes that the next captured operation depends on.
#[derive(Clone)]
pub(crate) struct Frontier {
    pub(super) capture: Handle,
    nodes: BTreeSet<usize>,
}

impl Capture {
    /// Whether every node leads to one of `ends`.
    fn is_joined(&self, ends: &BTreeSet<usize>) -> bool {
        let needed: BTreeSet<_> = self.nodes.iter().flat_map(|node| &node.after).chain(ends).collect();
        needed.len() == self.nodes.len()
    }
}

impl Sim {
    /// A capture that can still take work.
    pub(super) fn capture(&mut self, id: Handle) -> Answer<&mut Capture> {
        self.captures.get_mut(&id).filter(|capture| !capture.spoiled).ok_or(code::STREAM_CAPTURE_INVALIDATED)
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
    pub(super) fn spoil_captures(&mut self, chosen: impl Fn(&Stream) -> bool, code: CUresult) -> Answer {
        let frontiers =
            self.streams.values().filter(|stream| chosen(stream)).flat_map(|stream| &stream.frontier);
        let ids: Vec<_> = frontiers.map(|frontier| frontier.capture).collect();
        ids.iter().for_each(|id| _ = self.spoil(*id, code));
        require(ids.is_empty(), code)
    }

    pub(super) fn forbid_capture(&mut self, stream: Handle) -> Answer {
        let Some(&Frontier { capture, .. }) = self.stream(stream)?.frontier.as_ref() else { return Ok(()) };
        self.capture(capture)?;
        Err(self.spoil(capture, code::STREAM_CAPTURE_UNSUPPORTED))
    }

    pub(super) fn add_node(&mut self, stream: Handle, what: &'static str, work: Work) -> Answer {
        let frontier = self.streams.find(stream)?.frontier.as_mut().ok_or(code::ILLEGAL_STATE)?;
        let capture = self.captures.get_mut(&frontier.capture).filter(|capture| !capture.spoiled);
        let capture = capture.ok_or(code::STREAM_CAPTURE_INVALIDATED)?;
        let after = std::mem::replace(&mut frontier.nodes, [capture.nodes.len()].into());
        let branch = capture.streams.iter().position(|member| *member == stream).unwrap_or(0);
        capture.nodes.push(Node { what, work, branch, after: after.into_iter().collect() });
        Ok(())
    }

    /// Makes a stream wait for an event that was recorded in a capture.
    pub(super) fn join_capture(&mut self, handle: Handle, event: Frontier) -> Answer {
        let id = event.capture;
        let ongoing = self.captures.contains_key(&id);
        let stream = self.stream(handle)?;
        match (stream.frontier.as_ref().map(|own| own.capture), stream.role) {
            (None, _) if !ongoing => return Err(code::CAPTURED_EVENT),
            (Some(own), _) if !ongoing => return Err(self.spoil(own, code::STREAM_CAPTURE_ISOLATION)),
            (Some(own), _) if own != id => {
                self.spoil(own, code::STREAM_CAPTURE_MERGE);
                return Err(self.spoil(id, code::STREAM_CAPTURE_MERGE));
            }
            (None, Role::Legacy) => return Err(self.spoil(id, code::STREAM_CAPTURE_IMPLICIT)),
            (None, _) => self.capture(id)?.streams.push(handle),
            (Some(_), _) => _ = self.capture(id)?,
        }
        let fresh = Frontier { capture: id, nodes: BTreeSet::new() };
        self.stream(handle)?.frontier.get_or_insert(fresh).nodes.extend(event.nodes);
        Ok(())
    }

    /// Takes a stream that is going away out of its capture, which ends if the stream began it.
    pub(super) fn leave_capture(&mut self, stream: Handle) {
        let frontier = self.streams.get(&stream).and_then(|stream| stream.frontier.as_ref());
        let began = |id: &Handle| self.captures.get(id).is_some_and(|capture| capture.streams[0] == stream);
        if let Some(id) = frontier.map(|frontier| frontier.capture).filter(began) {
            self.close_capture(id);
        }
    }

    fn close_capture(&mut self, id: Handle) -> Option<Capture> {
        let capture = self.captures.remove(&id)?;
        for member in &capture.streams {
            self.streams.entry(*member).and_modify(|stream| stream.frontier = None);
        }
        Some(capture)
    }
}

pub(crate) fn begin(sim: &mut Sim, handle: Handle, mode: Mode) -> Answer {
    let id = sim.new_handle();
    let stream = sim.stream(handle)?;
    require(stream.role != Role::Legacy, code::STREAM_CAPTURE_UNSUPPORTED)?;
    require(stream.frontier.is_none(), code::ILLEGAL_STATE)?;
    if mode != Mode::CU_STREAM_CAPTURE_MODE_RELAXED {
        return Err(refuse("cuStreamBeginCapture in any mode but CU_STREAM_CAPTURE_MODE_RELAXED"));
    }
    stream.frontier = Some(Frontier { capture: id, nodes: BTreeSet::new() });
    sim.captures.insert(id, Capture { streams: vec![handle], nodes: Vec::new(), spoiled: false });
    Ok(())
}

pub(crate) fn end(sim: &mut Sim, handle: Handle, out: Out<CUgraph>) -> Answer {
    out.set(std::ptr::null_mut())?;
    let Frontier { capture: id, nodes: ends } =
        sim.stream(handle)?.frontier.clone().ok_or(code::ILLEGAL_STATE)?;
    if sim.captures.get(&id).is_some_and(|capture| capture.streams[0] != handle) {
        return Err(sim.spoil(id, code::STREAM_CAPTURE_UNMATCHED));
    }
    let capture = sim.close_capture(id).filter(|capture| !capture.spoiled);
    let capture = capture.ok_or(code::STREAM_CAPTURE_INVALIDATED)?;
    require(capture.is_joined(&ends), code::STREAM_CAPTURE_UNJOINED)?;
    require(!sim.failing, code::UNKNOWN)?;
    sim.graphs.insert(id, Graph { nodes: capture.nodes.into() });
    out.set(id as _)
}

pub(crate) fn status(sim: &mut Sim, handle: Handle, out: Out<Status>) -> Answer {
    let &mut Stream { context, role, ref frontier, .. } = sim.stream(handle)?;
    let id = frontier.as_ref().map(|frontier| frontier.capture);
    if role == Role::Legacy {
        let mut blocking =
            sim.streams.values().filter(|other| (other.context, other.role) == (context, Role::Blocking));
        require(blocking.all(|other| other.frontier.is_none()), code::STREAM_CAPTURE_IMPLICIT)?;
    }
    out.set(match id {
        None => Status::CU_STREAM_CAPTURE_STATUS_NONE,
        Some(id) if sim.capture(id).is_ok() => Status::CU_STREAM_CAPTURE_STATUS_ACTIVE,
        Some(_) => Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED,
    })
}
