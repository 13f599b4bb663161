//! A graph that is ready to run, and running the bodies of its conditionals.
//!
//! What a conditional runs is not known when it is queued. So it is one operation, inside which each node gets a lane of its own.

use std::cell::Cell;
use std::rc::Rc;

use super::{Turn, Work};
use crate::checker::{Point, Stamp};
use crate::driver::{Handle, Sim};

/// Steps, each after those that it follows.
#[derive(Clone)]
pub(crate) struct Program(pub(crate) Vec<Step>);

#[derive(Clone)]
pub(crate) struct Step {
    /// The node that it was made from, or 0.
    pub(crate) node: Handle,
    pub(crate) what: &'static str,
    pub(crate) work: Work,
    /// The event that it records.
    pub(crate) event: Option<Handle>,
    /// Earlier steps, by index.
    pub(crate) after: Vec<usize>,
    pub(crate) is_enabled: bool,
}

/// The value that kernels give a conditional.
pub(crate) struct Condition {
    pub(crate) context: Handle,
    pub(crate) green: Option<Handle>,
    /// What each launch of the graph sets it to.
    pub(crate) default: Option<u32>,
    pub(crate) value: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    If,
    While,
    Switch,
}

#[derive(Clone)]
pub(crate) struct Conditional {
    pub(crate) condition: Rc<Condition>,
    pub(crate) control: Control,
    pub(crate) bodies: Vec<Program>,
}

impl Step {
    pub(crate) const EMPTY: Self = Self {
        node: 0,
        what: "",
        work: Work::Nothing,
        event: None,
        after: Vec::new(),
        is_enabled: true,
    };

    pub(crate) fn work_now(&self) -> Work {
        if self.is_enabled {
            self.work.clone()
        } else {
            Work::Nothing
        }
    }
}

impl Program {
    /// Visits its steps and those of all bodies in it.
    pub(super) fn for_each(&self, visit: &mut dyn FnMut(&Step)) {
        for step in &self.0 {
            visit(step);
            if let Work::Conditional(conditional) = &step.work {
                conditional
                    .bodies
                    .iter()
                    .for_each(|body| body.for_each(visit));
            }
        }
    }

    pub(crate) fn conditions(&self) -> Vec<Rc<Condition>> {
        let mut all: Vec<Rc<Condition>> = Vec::new();
        self.for_each(&mut |step| {
            if let Work::Conditional(conditional) = &step.work {
                all.push(conditional.condition.clone());
            }
        });
        all
    }

    pub(crate) fn has_conditional(&self) -> bool {
        !self.conditions().is_empty()
    }

    /// Whether a conditional with this condition may have it as a body.
    pub(crate) fn fits_body_of(&self, &Condition { context, green, .. }: &Condition) -> bool {
        self.0.iter().all(|step| match &step.work {
            Work::Nothing => step.event.is_none(),
            Work::Launch(launch) => (launch.module.context, launch.green) == (context, green),
            Work::Product(product) => (product.context, product.green) == (context, green),
            Work::Fill(fill) => fill.context == context,
            Work::Transfer(transfer) => {
                transfer.context == context && !transfer.to.pageable && !transfer.from.pageable
            }
            Work::Conditional(conditional) => {
                (conditional.condition.context, conditional.condition.green) == (context, green)
            }
            _ => false,
        })
    }

    /// Launches that are queued keep what they have.
    pub(crate) fn find(&mut self, node: Handle) -> Option<&mut Step> {
        self.0.iter_mut().find_map(|step| {
            if step.node == node {
                return Some(step);
            }
            let Work::Conditional(conditional) = &mut step.work else {
                return None;
            };
            Rc::make_mut(conditional)
                .bodies
                .iter_mut()
                .find_map(|body| body.find(node))
        })
    }
}

impl Sim {
    pub(super) fn run_conditional(
        &mut self,
        Conditional {
            condition,
            control,
            bodies,
        }: &Conditional,
        turn: &Turn<'_>,
    ) {
        loop {
            let value = condition.value.get() as usize;
            let chosen = if *control == Control::Switch {
                value
            } else {
                usize::from(value == 0)
            };
            let Some(body) = bodies.get(chosen).filter(|_| self.fault.is_none()) else {
                return;
            };
            self.run_body(body, turn);
            if *control != Control::While {
                return;
            }
        }
    }

    fn run_body(&mut self, Program(steps): &Program, turn: &Turn<'_>) {
        let is_chain = steps
            .iter()
            .enumerate()
            .skip(1)
            .all(|(index, step)| step.after.contains(&(index - 1)));
        let mut points: Vec<Point> = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            if !is_chain {
                let mut point = self
                    .engine
                    .new_lane(format!("node {index} of a conditional's body"));
                point.step_inside(
                    turn.point,
                    step.after.iter().map(|at| points[*at].clone()).collect(),
                );
                points.push(point);
            }
            let point = points.last().unwrap_or(turn.point);
            let stamp = Stamp {
                mark: point.mark.clone(),
                what: step.what,
            };
            self.run_work(
                &step.work_now(),
                &Turn {
                    stamp,
                    point,
                    horizon: turn.horizon,
                },
            );
        }
        points
            .iter()
            .for_each(|point| point.mark.lane.merge_into(&turn.point.mark));
    }
}
