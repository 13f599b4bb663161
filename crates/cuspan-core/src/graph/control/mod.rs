//! Branches and loops that the GPU decides.

use std::sync::Arc;

use crate::code::{Kernel, LaunchConfig, Module, ObjectCode};
use crate::driver::{self, Control};
use crate::error::{Error, Result};
use crate::memory::{AnyMemory, AsView, View};
use crate::runtime::capture::{self, Bodies, NodeKind, NodeSpec};
use crate::runtime::idle::{self, WaitsFor};
use crate::runtime::{Access, Allocation, Operation, Region, Stream, Work};

const MOST_CASES: usize = 4096;

impl Stream {
    /// In a capture, has each replay run the work that `body` queues only if the one element of `condition` is not 0 by then.
    ///
    /// The closure runs once, now, and queues work as the rest of the capture does: on any streams of this one's context, with
    /// temporaries, and with conditionals of its own. The conditional is ordered as one operation with all that its body uses. Within
    /// a body the work runs one operation at a time, even in a parallel graph. What a
    /// body would have written keeps whatever it held if the body does not run. A buffer that is allocated in a body lasts only to the
    /// end of that body, and is refused afterwards: allocate results before the conditional.
    ///
    /// # Errors
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) outside a capture, and inside an interop scope. In a body, a call fails so for
    ///   work in another context, a host callback, a copy of an array, an event with timing, a wait for an event from outside, and work that may block, such
    ///   as a collective.
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless the condition has one element, and is on this GPU or the host.
    /// - [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a driver for less than CUDA 12.3.
    /// - The closure's. The capture then goes on, and no replay runs any of the body.
    #[doc(alias("cuGraphAddNode", "cuGraphConditionalHandleCreate", "cudaGraphAddNode"))]
    #[doc(alias(
        "cudaGraphConditionalHandleCreate",
        "conditional node",
        "GraphCondition"
    ))]
    pub fn if_then(
        &self,
        condition: &impl AsView<Element = u32>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut conditional = Conditional::begin(self, NodeKind::If, Control::If, condition)?;
        let captured = conditional
            .bodies
            .enter(0)
            .and_then(|()| body())
            .and_then(|()| {
                // An older driver hangs in a body that is empty.
                let needs_filler =
                    driver::driver_version()? < (12, 8) && capture::follows_nothing(self)?;
                if needs_filler {
                    conditional.decide_again(&conditional.value)
                } else {
                    Ok(())
                }
            });
        conditional.end(captured)
    }

    /// Like [`if_then`](Self::if_then), with two bodies. `body` is given `true` to queue the work for a condition that is not 0, and then
    /// `false` for the other: one closure, so that both can write the same buffers. This needs a driver for CUDA 12.8.
    ///
    /// # Errors
    /// As for [`if_then`](Self::if_then), with [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a driver for less
    /// than CUDA 12.8.
    pub fn if_else(
        &self,
        condition: &impl AsView<Element = u32>,
        mut body: impl FnMut(bool) -> Result<()>,
    ) -> Result<()> {
        // Unlike the driver's own if with an else, a switch can be left to run neither.
        let mut conditional =
            Conditional::begin(self, NodeKind::If, Control::Switch(2), condition)?;
        let captured = [true, false].into_iter().try_for_each(|holds| {
            conditional
                .bodies
                .enter(holds.into())
                .and_then(|()| body(holds))
        });
        conditional.end(captured)
    }

    /// Like [`if_then`](Self::if_then), for 1 to 4,096 `cases`. `body` queues the work of the case that it is given. A replay runs the case
    /// that `index` holds, or none if there is no such case. This needs a driver for CUDA 12.8.
    ///
    /// # Errors
    /// As for [`if_else`](Self::if_else), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the number of cases
    /// is out of its range.
    #[doc(alias("CU_GRAPH_COND_TYPE_SWITCH", "cudaGraphCondTypeSwitch"))]
    pub fn switch(
        &self,
        index: &impl AsView<Element = u32>,
        cases: usize,
        mut body: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        if !(1..=MOST_CASES).contains(&cases) {
            return Err(Error::invalid(format!(
                "a switch has 1 to {MOST_CASES} cases, not {cases}"
            )));
        }
        let mut conditional =
            Conditional::begin(self, NodeKind::Switch, Control::Switch(cases as u32), index)?;
        let captured = (0..cases)
            .try_for_each(|case| conditional.bodies.enter(case).and_then(|()| body(case)));
        conditional.end(captured)
    }

    /// Like [`if_then`](Self::if_then), but a replay tests the condition again after the body, and repeats that until it is 0. The
    /// closure gets the condition back, to change it.
    ///
    /// Each round runs the same work on the same memory, so write what the next round needs to buffers from before the loop. To check
    /// that, the closure is called a second time. The work of that call is compared with the first one's and thrown away.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// use cuspan_core::{Device, LaunchConfig, Program};
    ///
    /// let gpu = Device::new(0)?;
    /// let stream = gpu.create_stream()?;
    /// let source = r#"extern "C" __global__ void twice(int* x, unsigned* more) { *more = (*x *= 2) < 1000; }"#;
    /// let twice = Program::new(source).build(gpu)?.kernel("twice")?;
    /// let mut x = stream.upload(&[3])?;
    ///
    /// let (graph, ()) = stream.create_graph_builder().capture(|| {
    ///     stream.while_loop(&mut stream.upload(&[1])?, |more| {
    ///         // SAFETY: `twice` writes the one element of each.
    ///         unsafe { stream.launch(&twice, LaunchConfig::new(1, 1), (&mut x, more)) }
    ///     })
    /// })?;
    /// stream.launch_graph(&graph)?;
    /// assert_eq!(stream.download(&x)?, [1536]);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`if_then`](Self::if_then), and [`ErrorKind::Capture`](crate::ErrorKind::Capture) if the two calls of the closure use
    /// other buffers or queue other work, as they do if it swaps or replaces its buffers.
    #[doc(alias("CU_GRAPH_COND_TYPE_WHILE", "cudaGraphCondTypeWhile"))]
    pub fn while_loop<C: AsView<Element = u32>>(
        &self,
        condition: &mut C,
        mut body: impl FnMut(&mut C) -> Result<()>,
    ) -> Result<()> {
        let mut conditional = Conditional::begin(self, NodeKind::While, Control::While, condition)?;
        let captured = conditional.capture_rounds(|conditional| {
            body(condition)?;
            conditional.decide_again(&Value::new(self, condition)?)
        });
        conditional.end(captured)
    }
}

/// A word that decides what a conditional runs.
struct Value {
    allocation: Arc<Allocation>,
    offset: usize,
}

impl Value {
    fn new(stream: &Stream, memory: &impl AsView<Element = u32>) -> Result<Self> {
        let view = memory.as_view();
        if view.len() != 1 {
            return Err(Error::invalid(format!(
                "a condition has one element, not {}",
                view.len()
            )));
        }
        let region = view.region();
        region.check_local(stream, "decide by")?;
        capture::check(&[region.access(Access::Read)])?;
        Ok(Self {
            allocation: region.allocation.clone(),
            offset: region.offset,
        })
    }

    fn region(&self) -> Region<'_> {
        Region::whole(&self.allocation).part(self.offset, size_of::<u32>())
    }

    /// Gives a conditional this value, or `most` if that is less.
    fn decide(&self, stream: &Stream, kernel: &Decide, handle: u64, most: u32) -> Result<()> {
        let value: View<'_, u32, AnyMemory> = View::new(self.region());
        // SAFETY: the kernel reads one word, and the handle is of a conditional in the graph that is being captured.
        unsafe { stream.launch(&kernel.0, LaunchConfig::new(1, 1), (handle, value, most)) }
    }
}

/// A context's kernel of `decide.cu`.
struct Decide(Kernel);

/// A conditional that is being captured. If it is dropped before its end, it stays in the graph and never runs.
struct Conditional<'a> {
    stream: &'a Stream,
    /// `None` after its end.
    kind: Option<NodeKind>,
    value: Value,
    kernel: Arc<Decide>,
    bodies: Bodies<'a>,
}

impl<'a> Conditional<'a> {
    fn begin(
        stream: &'a Stream,
        kind: NodeKind,
        control: Control,
        value: &impl AsView<Element = u32>,
    ) -> Result<Self> {
        let (action, version) = match (kind, control) {
            (NodeKind::If, Control::If) => ("add an if", (12, 3)),
            (NodeKind::If, _) => ("add an if with an else", (12, 8)),
            (NodeKind::While, _) => ("add a loop", (12, 3)),
            _ => ("add a switch", (12, 8)),
        };
        capture::require(action)?;
        driver::require_version(version, action)?;
        let value = Value::new(stream, value)?;
        let kernel = stream.context().attachment(|context| {
            let code = ObjectCode::from_bytes(&include_bytes!("decide.ptx")[..])?;
            let action = || {
                format!(
                    "load the kernel of the first conditional on {}",
                    context.device()
                )
            };
            let load = || Module::load_in(&code, context);
            let module = idle::when_unblocked(&WaitsFor::context(context), action, load)?;
            module.kernel("decide").map(Decide)
        })?;
        Ok(Self {
            stream,
            kind: Some(kind),
            value,
            kernel,
            bodies: Bodies::new(stream, control)?,
        })
    }

    /// Captures a loop's body, and checks that a second round would be the same.
    fn capture_rounds(&mut self, mut round: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        self.bodies.enter(0)?;
        round(self)?;
        if self.bodies.rehearse()? {
            round(self)?;
            self.bodies.leave()?;
        }
        Ok(())
    }

    /// Gives it a value from within its body.
    fn decide_again(&self, value: &Value) -> Result<()> {
        let (uses, node) = ([value.region().access(Access::Read)], || {
            NodeSpec::of(NodeKind::Test)
        });
        let decide = || value.decide(self.stream, &self.kernel, self.bodies.handle(), 1);
        Operation::new(self.stream, &uses)
            .work(Work::Compound)
            .node(&node)
            .submit(decide)
    }

    /// `captured` says how its bodies went.
    fn end(&mut self, captured: Result<()>) -> Result<()> {
        let closed = self.close(captured.is_ok());
        captured.and(closed)
    }

    fn close(&mut self, runs: bool) -> Result<()> {
        let Some(kind) = self.kind.take() else {
            return Ok(());
        };
        let (handle, most) = (
            self.bodies.handle(),
            if kind == NodeKind::Switch {
                u32::MAX
            } else {
                1
            },
        );
        let decide = || {
            if runs {
                self.value.decide(self.stream, &self.kernel, handle, most)
            } else {
                Ok(())
            }
        };
        self.bodies
            .close(kind, &[self.value.region().access(Access::Read)], decide)
    }
}

impl Drop for Conditional<'_> {
    fn drop(&mut self) {
        // A failure here spoils the capture, which then says so.
        let _ = self.close(false);
    }
}
