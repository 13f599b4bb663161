//! Instantiated graphs. A launch queues the nodes again, in as many lanes as may run side by side, so the checker sees them all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::discriminant;
use std::rc::Rc;

use cuspan_sys::driver::{
    CUgraphExec, CUgraphExecUpdateResult as Update, CUgraphExecUpdateResultInfo,
};

use super::object::References;
use super::{Node, Task};
use crate::api::Out;
use crate::checker::Point;
use crate::code::{self, Answer, refuse, require};
use crate::driver::context::wait_unordered;
use crate::driver::stream::{Retired, Role};
use crate::driver::{Handle, Locked, Sim};
use crate::engine::{Conditional, Program, Step, Work};
use crate::finding::{FindingKind, report};

/// Freeing on launch and node priorities. Neither changes what a graph without memory nodes computes.
const HARMLESS_FLAGS: u64 = 1 | 8;
/// Freeing on launch, and launching from the GPU.
const CONTRARY_FLAGS: u64 = 1 | 4;

pub(crate) struct Executable {
    program: Program,
    branches: Vec<Point>,
    /// The end of its latest launch, which the next one follows.
    last: Option<Retired>,
    objects: Rc<References>,
    /// The context that was current when it was made.
    context: Option<Handle>,
    _instance: Rc<()>,
}

/// The indices of the nodes, each after those that it follows. `None` if they form a circle.
fn in_order(nodes: &[Node]) -> Option<Vec<usize>> {
    let mut waiting: Vec<usize> = nodes.iter().map(|node| node.after.len()).collect();
    let (mut next, mut order): (Vec<Vec<usize>>, Vec<usize>) =
        (vec![Vec::new(); nodes.len()], Vec::new());
    nodes
        .iter()
        .enumerate()
        .for_each(|(index, node)| node.after.iter().for_each(|from| next[*from].push(index)));
    let mut ready: BinaryHeap<Reverse<usize>> = (0..nodes.len())
        .filter(|index| waiting[*index] == 0)
        .map(Reverse)
        .collect();
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &later in &next[index] {
            waiting[later] -= 1;
            ready.extend((waiting[later] == 0).then_some(Reverse(later)));
        }
    }
    (order.len() == nodes.len()).then_some(order)
}

impl Sim {
    /// Whether a graph's nodes run one at a time, inside its children too.
    fn is_chain(&self, graph: Handle) -> Answer<bool> {
        let nodes = &self.graphs.look_up(graph)?.nodes;
        for node in nodes {
            if let Task::Child(_, copy) = node.task
                && !self.is_chain(copy)?
            {
                return Ok(false);
            }
        }
        let order = in_order(nodes).ok_or(code::INVALID_VALUE)?;
        let mut pairs = order.windows(2);
        Ok(pairs.all(|pair| nodes[pair[1]].after.contains(&pair[0])))
    }

    fn check_body(&self, body: Handle) -> Answer {
        if !self.is_chain(body)? {
            let message = "a conditional's body has parallel branches, on which NVIDIA's driver \
                           faults or hangs now and then: make the body one chain";
            report(FindingKind::KernelFault, message.into());
        }
        Ok(())
    }

    /// A copy of the graph as it is now, with its children's nodes among its own.
    pub(super) fn compile(&self, graph: Handle) -> Answer<Program> {
        let nodes = &self.graphs.look_up(graph)?.nodes;
        let (mut steps, mut places): (Vec<Step>, Vec<usize>) = (Vec::new(), vec![0; nodes.len()]);
        for index in in_order(nodes).ok_or(code::INVALID_VALUE)? {
            let Node {
                handle,
                what,
                task,
                after,
                ..
            } = &nodes[index];
            let mut step = Step {
                node: *handle,
                what,
                after: after.iter().map(|at| places[*at]).collect(),
                ..Step::EMPTY
            };
            match task {
                Task::Work(work) => step.work = work.clone(),
                Task::Record(event) => step.event = Some(*event),
                Task::Child(Program(child), _) => {
                    let first = steps.len();
                    steps.extend(child.iter().map(|it| {
                        let after = it
                            .after
                            .iter()
                            .map(|at| first + at)
                            .chain(step.after.iter().copied())
                            .collect();
                        Step {
                            node: 0,
                            after,
                            ..it.clone()
                        }
                    }));
                    step.after.extend(first..steps.len());
                }
                Task::Conditional {
                    condition,
                    control,
                    bodies,
                } => {
                    for body in bodies {
                        self.check_body(*body)?;
                    }
                    let bodies: Vec<Program> = bodies
                        .iter()
                        .map(|body| self.compile(*body))
                        .collect::<Answer<_>>()?;
                    let is_collective = |step: &Step| matches!(step.work, Work::Collective(_));
                    if bodies
                        .iter()
                        .any(|Program(steps)| steps.iter().any(is_collective))
                    {
                        return Err(refuse("an NCCL call in the body of a conditional"));
                    }
                    require(
                        bodies.iter().all(|body| body.fits_body_of(condition)),
                        code::INVALID_VALUE,
                    )?;
                    step.work = Work::Conditional(Rc::new(Conditional {
                        condition: condition.clone(),
                        control: *control,
                        bodies,
                    }));
                }
            }
            places[index] = steps.len();
            steps.push(step);
        }
        Ok(Program(steps))
    }
}

pub(crate) fn instantiate(
    sim: &mut Sim,
    out: Out<CUgraphExec>,
    graph: Handle,
    flags: u64,
) -> Answer {
    sim.current()?;
    require(
        flags & CONTRARY_FLAGS != CONTRARY_FLAGS,
        code::INVALID_VALUE,
    )?;
    if flags & !HARMLESS_FLAGS != 0 {
        return Err(refuse(format!(
            "cuGraphInstantiateWithFlags with flags {flags:#x}"
        )));
    }
    let (program, handle, instance) = (sim.compile(graph)?, sim.new_handle(), Rc::new(()));
    let (objects, graph) = (sim.objects_of(graph).into(), sim.graphs.find(graph)?);
    require(graph.is_programs, code::INVALID_VALUE)?;
    require(
        graph.instance.strong_count() == 0 || !program.has_conditional(),
        code::NOT_SUPPORTED,
    )?;
    graph.instance = Rc::downgrade(&instance);
    let context = sim.current().ok().map(|(context, _)| context);
    sim.executables.insert(
        handle,
        Executable {
            program,
            branches: Vec::new(),
            last: None,
            objects,
            context,
            _instance: instance,
        },
    );
    out.set(handle as _)
}

pub(crate) fn launch(sim: &mut Sim, handle: Handle, stream: Handle) -> Answer {
    let Executable { program, last, .. } = sim.executables.find(handle)?;
    let (previous, defaults) = (
        last.as_ref().map(|last| last.tail.clone()),
        Work::Defaults(program.conditions().into()),
    );
    let start = sim.enqueue(stream, "cuGraphLaunch", defaults, previous)?;
    let Executable {
        program: Program(steps),
        branches,
        ..
    } = sim.executables.find(handle)?;
    let mut points: Vec<Point> = Vec::with_capacity(steps.len());
    for step in steps.iter() {
        let mut waits: Vec<Point> = step
            .after
            .iter()
            .map(|index| &points[*index])
            .chain([&start])
            .cloned()
            .collect();
        // A lane orders nothing that the edges do not.
        let branch = branches
            .iter()
            .position(|end| waits.iter().any(|wait| wait.follows(&end.mark)))
            .unwrap_or_else(|| {
                branches.push(
                    sim.engine
                        .new_lane(format!("branch {} of graph {handle:#x}", branches.len())),
                );
                branches.len() - 1
            });
        let tail = &mut branches[branch];
        tail.mark.lane.share_creator(&start.mark.lane);
        match (step.event, step.work_now()) {
            (Some(event), _) => sim.events.find(event)?.record_by(|work| {
                sim.engine.push(tail, step.what, work, &waits);
                Ok(tail.clone())
            })?,
            (None, Work::Collective(captured)) => {
                let exchange = captured.again();
                waits.extend(sim.collectives.last_before(&exchange));
                sim.engine
                    .push(tail, step.what, Work::Collective(exchange.clone()), &waits);
                // NCCL has no say in a launch. Its failure is told to a wait for the graph, and is the communicator's error.
                let _ = sim.collectives.post(&exchange, tail);
            }
            (None, work) => sim.engine.push(tail, step.what, work, &waits),
        }
        points.push(tail.clone());
    }
    let ends = branches.clone();
    let kept = Work::Keep(sim.executables[&handle].objects.clone());
    let tail = sim.enqueue(stream, "cuGraphLaunch", kept, ends)?;
    let context = sim.stream(stream)?.context;
    sim.executables.find(handle)?.last = Some(Retired {
        context,
        role: Role::NonBlocking,
        tail,
    });
    Ok(())
}

pub(crate) fn upload(sim: &mut Sim, handle: Handle, stream: Handle) -> Answer {
    sim.executables.find(handle)?;
    sim.enqueue(stream, "cuGraphUpload", Work::Nothing, None)
        .map(drop)
}

/// Gives `new` the names and the switches of `old`, or says why it cannot take its place.
fn take_over(Program(old): &Program, Program(new): &mut Program) -> Result<(), Update> {
    let unless = |differs: bool, why: Update| if differs { Err(why) } else { Ok(()) };
    let is_reshaped = old.len() != new.len()
        || old
            .iter()
            .zip(&*new)
            .any(|(old, new)| old.after != new.after);
    unless(
        is_reshaped,
        Update::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
    )?;
    for (old, new) in old.iter().zip(new) {
        let kind = |step: &Step| (discriminant(&step.work), step.event.is_some());
        unless(
            kind(old) != kind(new),
            Update::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED,
        )?;
        (new.node, new.is_enabled) = (old.node, old.is_enabled);
        let changed = match (&old.work, &mut new.work) {
            (Work::Launch(old), Work::Launch(new)) => {
                (old.module.context, old.green) != (new.module.context, new.green)
            }
            (Work::Product(old), Work::Product(new)) => {
                (old.context, old.green) != (new.context, new.green)
            }
            (Work::Fill(old), Work::Fill(new)) => old.context != new.context,
            (Work::Transfer(old), Work::Transfer(new)) => {
                (old.context, old.to.pageable, old.from.pageable)
                    != (new.context, new.to.pageable, new.from.pageable)
            }
            (Work::Conditional(old), Work::Conditional(new)) => {
                old.bodies
                    .iter()
                    .zip(&mut Rc::make_mut(new).bodies)
                    .try_for_each(|(old, new)| take_over(old, new))?;
                (old.control, old.bodies.len()) != (new.control, new.bodies.len())
            }
            _ => false,
        };
        unless(
            changed,
            Update::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED,
        )?;
    }
    Ok(())
}

pub(crate) fn update(
    sim: &mut Sim,
    handle: Handle,
    graph: Handle,
    out: Out<CUgraphExecUpdateResultInfo>,
) -> Answer {
    let mut new = sim.compile(graph)?;
    let old = &mut sim.executables.find(handle)?.program;
    let obstacle = take_over(old, &mut new).err();
    let result = obstacle.unwrap_or(Update::CU_GRAPH_EXEC_UPDATE_SUCCESS);
    out.set(CUgraphExecUpdateResultInfo {
        result,
        ..Default::default()
    })?;
    require(obstacle.is_none(), code::GRAPH_EXEC_UPDATE_FAILURE)?;
    *old = new;
    sim.executables.find(handle)?.objects = sim.objects_of(graph).into();
    Ok(())
}

/// The node must still be in the graph that the executable was instantiated from.
pub(super) fn step_of(sim: &mut Sim, handle: Handle, node: Handle) -> Answer<&mut Step> {
    sim.nodes.find(node)?;
    sim.executables
        .find(handle)?
        .program
        .find(node)
        .ok_or(code::INVALID_VALUE)
}

pub(crate) fn set_enabled(sim: &mut Sim, handle: Handle, node: Handle, is_enabled: u32) -> Answer {
    let step = step_of(sim, handle, node)?;
    require(
        matches!(
            step.work,
            Work::Launch(_) | Work::Transfer(_) | Work::Fill(_)
        ),
        code::INVALID_VALUE,
    )?;
    // On hardware the next node may then overtake the stream's earlier work, and the replay may fault.
    if is_enabled == 0 && matches!(step.work, Work::Fill(_)) {
        return Err(code::refuse(
            "cuGraphNodeSetEnabled that disables a memset, which real drivers get wrong",
        ));
    }
    step.is_enabled = is_enabled != 0;
    Ok(())
}

pub(crate) fn destroy(sim: &mut Locked, handle: Handle) -> Answer {
    let Executable {
        program,
        last,
        objects,
        context,
        ..
    } = sim.executables.take(handle)?;
    if program.has_conditional()
        && let Some(context) = context
    {
        // After a fault there is nothing to wait for.
        let _ = wait_unordered(sim, context);
    }
    if let Some(last) = last {
        // The program may wait for their destructors without a further call.
        if !objects.is_empty() {
            sim.engine.hasten(&last.tail.mark);
        }
        sim.retire(last);
    }
    Ok(())
}
