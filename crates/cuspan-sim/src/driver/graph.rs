//! Graphs. A launch queues the nodes again, each branch in a lane of its own, so the checker sees them all.

use std::ffi::{CStr, OsStr};
use std::mem::discriminant;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use cuspan_sys::driver::{
    CUgraphExec, CUgraphExecUpdateResult as Update, CUgraphExecUpdateResultInfo, CUgraphNode,
};

use super::stream::{Retired, Role};
use super::{Handle, Sim};
use crate::api::Out;
use crate::checker::Point;
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;

/// Freeing on launch and node priorities. Neither changes what a graph without memory nodes computes.
const HARMLESS_FLAGS: u64 = 1 | 8;

pub(crate) struct Node {
    pub(super) what: &'static str,
    pub(super) work: Work,
    /// Nodes of one branch depend on each other in turn.
    pub(super) branch: usize,
    /// Earlier nodes, by index.
    pub(super) after: Vec<usize>,
}

pub(crate) struct Graph {
    pub(super) nodes: Rc<[Node]>,
}

pub(crate) struct Executable {
    nodes: Rc<[Node]>,
    branches: Vec<Point>,
    /// The end of its latest launch, which the next one follows.
    last: Option<Retired>,
}

pub(crate) fn instantiate(sim: &mut Sim, out: Out<CUgraphExec>, graph: Handle, flags: u64) -> Answer {
    sim.current()?;
    if flags & !HARMLESS_FLAGS != 0 {
        return Err(refuse(format!("cuGraphInstantiateWithFlags with flags {flags:#x}")));
    }
    let nodes = sim.graphs.find(graph)?.nodes.clone();
    let handle = sim.new_handle();
    sim.executables.insert(handle, Executable { nodes, branches: Vec::new(), last: None });
    out.set(handle as _)
}

pub(crate) fn launch(sim: &mut Sim, handle: Handle, stream: Handle) -> Answer {
    let previous = sim.executables.find(handle)?.last.as_ref().map(|last| last.tail.clone());
    let start = sim.enqueue(stream, "cuGraphLaunch", Work::Nothing, previous)?;
    let Executable { nodes, branches, .. } = sim.executables.find(handle)?;
    let mut points: Vec<Point> = Vec::with_capacity(nodes.len());
    for node in nodes.iter() {
        while branches.len() <= node.branch {
            branches.push(sim.engine.new_lane(format!("branch {} of graph {handle:#x}", branches.len())));
        }
        let waits: Vec<_> = node.after.iter().map(|index| &points[*index]).chain([&start]).cloned().collect();
        sim.engine.push(&mut branches[node.branch], node.what, node.work.clone(), &waits);
        points.push(branches[node.branch].clone());
    }
    let ends = branches.clone();
    let tail = sim.enqueue(stream, "cuGraphLaunch", Work::Nothing, ends)?;
    let context = sim.stream(stream)?.context;
    sim.executables.find(handle)?.last = Some(Retired { context, role: Role::NonBlocking, tail });
    Ok(())
}

pub(crate) fn upload(sim: &mut Sim, handle: Handle, stream: Handle) -> Answer {
    sim.executables.find(handle)?;
    sim.enqueue(stream, "cuGraphUpload", Work::Nothing, None).map(drop)
}

/// Why `new` cannot take the place of `old`.
fn obstacle(old: &Node, new: &Node) -> Option<Update> {
    let changed = match (&old.work, &new.work) {
        _ if old.after != new.after => return Some(Update::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED),
        (old, new) if discriminant(old) != discriminant(new) => {
            return Some(Update::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
        }
        (Work::Launch(old), Work::Launch(new)) => old.module.context != new.module.context,
        (Work::Fill(old), Work::Fill(new)) => old.context != new.context,
        (Work::Transfer(old), Work::Transfer(new)) => {
            (old.context, old.to.pageable, old.from.pageable)
                != (new.context, new.to.pageable, new.from.pageable)
        }
        _ => false,
    };
    changed.then_some(Update::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED)
}

pub(crate) fn update(
    sim: &mut Sim,
    handle: Handle,
    graph: Handle,
    out: Out<CUgraphExecUpdateResultInfo>,
) -> Answer {
    let new = sim.graphs.find(graph)?.nodes.clone();
    let old = &mut sim.executables.find(handle)?.nodes;
    let resized = (old.len() != new.len()).then_some(Update::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    let obstacle = resized.or_else(|| old.iter().zip(new.iter()).find_map(|(old, new)| obstacle(old, new)));
    let result = obstacle.unwrap_or(Update::CU_GRAPH_EXEC_UPDATE_SUCCESS);
    out.set(CUgraphExecUpdateResultInfo { result, ..Default::default() })?;
    require(obstacle.is_none(), code::GRAPH_EXEC_UPDATE_FAILURE)?;
    *old = new;
    Ok(())
}

pub(crate) fn print(sim: &mut Sim, graph: Handle, path: &CStr, _detail: u32) -> Answer {
    let mut text = String::from("digraph dot {\n");
    for (index, node) in sim.graphs.find(graph)?.nodes.iter().enumerate() {
        let kind = match node.work {
            Work::Launch(_) => "KERNEL",
            Work::Transfer(_) => "MEMCPY",
            Work::Fill(_) => "MEMSET",
            Work::Callback(_) => "HOST",
            _ => "MEM_OP",
        };
        text += &format!("  node_{index} [label={:?}];\n", format!("{kind}\n{}", node.what));
        text.extend(node.after.iter().map(|earlier| format!("  node_{earlier} -> node_{index};\n")));
    }
    std::fs::write(OsStr::from_bytes(path.to_bytes()), text + "}\n").map_err(|_| code::OPERATING_SYSTEM)
}

pub(crate) unsafe fn nodes(
    sim: &mut Sim,
    graph: Handle,
    list: *mut CUgraphNode,
    count: *mut usize,
) -> Answer {
    let nodes = &sim.graphs.find(graph)?.nodes;
    require(!count.is_null(), code::INVALID_VALUE)?;
    // SAFETY: the program gives a count, and room for that many handles if it gives a list.
    unsafe {
        let room = if list.is_null() { 0 } else { count.read() };
        for index in 0..room {
            list.add(index).write(nodes.get(index).map_or(0, |node| &raw const *node as usize) as _);
        }
        count.write(if list.is_null() { nodes.len() } else { nodes.len().min(room) });
    }
    Ok(())
}

pub(crate) fn destroy(sim: &mut Sim, graph: Handle) -> Answer {
    sim.graphs.take(graph).map(drop)
}

pub(crate) fn destroy_executable(sim: &mut Sim, handle: Handle) -> Answer {
    if let Some(last) = sim.executables.take(handle)?.last {
        sim.retire(last);
    }
    Ok(())
}
