//! Adding conditional nodes.

use std::cell::Cell;
use std::rc::Rc;

use cuspan_sys::driver::{
    CU_GRAPH_COND_ASSIGN_DEFAULT, CUgraphConditionalNodeType as Kind, CUgraphEdgeData, CUgraphNode,
    CUgraphNodeParams, CUgraphNodeType,
};

use super::{Graph, Task};
use crate::api::Out;
use crate::code::{self, Answer, refuse, require};
use crate::driver::capture::refuse_edge_data;
use crate::driver::{Handle, Sim};
use crate::engine::{Condition, Control};
use crate::machine;

pub(crate) fn create_handle(
    sim: &mut Sim,
    out: Out<u64>,
    graph: Handle,
    context: Handle,
    default: u32,
    flags: u32,
) -> Answer {
    require(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT, code::INVALID_VALUE)?;
    let (context, green) = sim.graph_context(context)?;
    let handle = sim.new_handle() as u64;
    let condition = Rc::new(Condition {
        context,
        green,
        default: (flags != 0).then_some(default),
        value: Cell::new(0),
    });
    sim.conditions
        .retain(|_, condition| condition.strong_count() > 0);
    sim.conditions.insert(handle, Rc::downgrade(&condition));
    sim.graphs.find(graph)?.conditions.push(condition);
    out.set(handle)
}

pub(crate) unsafe fn add_node_with_edges(
    sim: &mut Sim,
    out: Out<CUgraphNode>,
    graph: Handle,
    after: *const CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
    parameters: *mut CUgraphNodeParams,
) -> Answer {
    // SAFETY: the program gives as many edges as nodes, or none, and its other promises are passed on.
    unsafe {
        refuse_edge_data(edges, count)
            .and_then(|()| add_node(sim, out, graph, after, count, parameters))
    }
}

pub(crate) unsafe fn add_node(
    sim: &mut Sim,
    out: Out<CUgraphNode>,
    graph: Handle,
    after: *const CUgraphNode,
    count: usize,
    parameters: *mut CUgraphNodeParams,
) -> Answer {
    // SAFETY: the program gives parameters or null.
    let parameters = unsafe { parameters.as_mut() }.ok_or(code::INVALID_VALUE)?;
    if parameters.type_ != CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL {
        return Err(refuse("cuGraphAddNode of anything but a conditional"));
    }
    // SAFETY: the type says which member is set, and the program gives that many nodes.
    let (given, after) = unsafe {
        (
            &mut parameters.__bindgen_anon_1.conditional,
            sim.indices(graph, after, count)?,
        )
    };
    let (control, needs) = match (given.type_, given.size) {
        (Kind::CU_GRAPH_COND_TYPE_IF, 1) => (Control::If, 12030),
        (Kind::CU_GRAPH_COND_TYPE_IF, 2) => (Control::If, 12080),
        (Kind::CU_GRAPH_COND_TYPE_WHILE, 1) => (Control::While, 12030),
        (Kind::CU_GRAPH_COND_TYPE_SWITCH, 1..) => (Control::Switch, 12080),
        _ => return Err(code::INVALID_VALUE),
    };
    require(machine::driver_version() >= needs, code::INVALID_VALUE)?;
    let condition = sim
        .conditions
        .get(&given.handle)
        .and_then(|condition| condition.upgrade());
    let condition = condition
        .filter(|it| it.green.unwrap_or(it.context) == given.ctx as Handle)
        .ok_or(code::INVALID_VALUE)?;
    let mut bodies: Vec<Handle> = (0..given.size).map(|_| sim.new_handle()).collect();
    sim.graphs
        .extend(bodies.iter().map(|body| (*body, Graph::default())));
    // The list stays where it is for as long as the node lives.
    given.phGraph_out = bodies.as_mut_ptr().cast();
    out.set(
        sim.insert_node(
            graph,
            "a conditional",
            Task::Conditional {
                condition,
                control,
                bodies,
            },
            after,
        )?
        .1 as _,
    )
}
