//! Capturing the bodies of conditionals.
//!
//! The driver captures a stream into one graph at a time, and a body is a graph. So that the same streams can be used in it, the
//! capture around it is ended, and later begun again into the same graph.

use super::state::{Capture, Frame};
use super::{Handle, NodeKind, NodeSpec, refused};
use crate::driver::{self, Conditional, Control, Doing};
use crate::error::Result;
use crate::runtime::{Stream, Use};

impl Capture {
    /// Adds a conditional that follows nothing and never runs.
    fn add_conditional(&mut self, stream: &Stream, control: Control) -> Result<Conditional> {
        if !self.frame.open_lines.is_empty() {
            return Err(refused("cannot add a conditional inside an interop scope"));
        }
        self.check_body(&[stream], None)?;
        self.join(stream)?;
        self.or_spoil(|capture| {
            let (mut graph, _current) = (capture.pause()?, stream.context().enter()?);
            graph
                .add_conditional(stream.graph_context(), control)
                .doing(|| "add a conditional")
        })
    }

    /// Goes on in a body of a conditional that has just been added, and gives its level.
    fn enter_body(&mut self, stream: &Stream, body: driver::Graph) -> Result<usize> {
        let (origin, level) = (self.join(stream)?, self.outline.add_level(self.most_chains));
        self.scratch.borrow_mut().enter_body();
        self.outer.push(std::mem::replace(
            &mut self.frame,
            Frame::new(level, origin, Some(body)),
        ));
        self.or_spoil(Self::resume).map(|()| level)
    }

    /// Ends the body, and gives the streams that it has used.
    fn leave_body(&mut self) -> Result<Vec<Stream>> {
        self.or_spoil(|capture| {
            if let Some(what) = capture
                .pause()?
                .node_unfit_for_body()
                .doing(|| "check a conditional's body")?
            {
                return Err(refused(format!(
                    "a conditional's body cannot hold {what}, which other code has queued in it"
                )));
            }
            let outer = capture
                .outer
                .pop()
                .ok_or_else(|| refused("no body has begun"))?;
            capture.scratch.borrow_mut().leave_body();
            let body = std::mem::replace(&mut capture.frame, outer);
            Ok(body
                .lines
                .into_keys()
                .map(|member| capture.members[member].clone())
                .collect())
        })
    }

    /// Fails if this is a body that may not hold an operation on these streams.
    pub(super) fn check_body(&self, streams: &[&Stream], unfit: Option<&str>) -> Result<()> {
        let origin: &Stream = &self.members[self.frame.origin];
        let stranger = streams
            .iter()
            .find(|stream| stream.graph_context() != origin.graph_context());
        match (unfit, stranger) {
            _ if self.outer.is_empty() => Ok(()),
            (Some(what), _) => Err(refused(format!("a conditional's body cannot hold {what}"))),
            (_, Some(stream)) => Err(refused(format!(
                "a conditional's body on {} cannot hold work on {}, which is of another context or partition",
                origin.device(),
                stream.queue().label()
            ))),
            _ => Ok(()),
        }
    }
}

/// A conditional whose bodies are being captured.
pub(crate) struct Bodies<'a> {
    capture: Handle,
    stream: &'a Stream,
    conditional: Conditional,
    /// By body, once it has begun.
    levels: Vec<Option<usize>>,
    is_inside: bool,
    /// The streams that the bodies have used.
    used: Vec<Stream>,
}

impl<'a> Bodies<'a> {
    /// The capture takes no work until a body is entered or this is closed.
    pub(crate) fn new(stream: &'a Stream, control: Control) -> Result<Self> {
        let capture = Handle::current()?;
        let conditional = capture.with(|capture| capture.add_conditional(stream, control))?;
        let levels = vec![None; conditional.bodies.len()];
        Ok(Self {
            capture,
            stream,
            conditional,
            levels,
            is_inside: false,
            used: Vec::new(),
        })
    }

    /// What a kernel calls the conditional, to give it its value.
    pub(crate) fn handle(&self) -> u64 {
        self.conditional.handle
    }

    /// Puts all further work in this body.
    pub(crate) fn enter(&mut self, body: usize) -> Result<()> {
        self.leave()?;
        let graph = self.conditional.bodies[body];
        self.levels[body] = Some(
            self.capture
                .with(|capture| capture.enter_body(self.stream, graph))?,
        );
        self.is_inside = true;
        Ok(())
    }

    /// Goes back to the level around the bodies, and puts the conditional there as one operation with `uses` and theirs.
    /// `decide` queues what gives it its value.
    pub(crate) fn close(
        &mut self,
        kind: NodeKind,
        uses: &[Use<'_>],
        decide: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.leave()?;
        let (stream, bodies): (&Stream, Vec<usize>) =
            (self.stream, self.levels.iter().flatten().copied().collect());
        let members = self.capture.with(|capture| {
            capture.or_spoil(|capture| {
                capture.resume()?;
                for other in &self.used {
                    capture
                        .mark(other)
                        .and_then(|mark| capture.follow(stream, &mark, false))?;
                }
                let is_barrier = bodies
                    .iter()
                    .any(|body| capture.outline.levels[*body].has_barrier);
                capture.begin_operation(
                    &[stream],
                    uses,
                    NodeSpec {
                        is_barrier,
                        bodies,
                        ..NodeSpec::of(kind)
                    },
                    false,
                )
            })
        })?;
        let decided = decide();
        let closed = self.capture.with(|capture| {
            capture.or_spoil(|capture| {
                let ((mut graph, after), node) =
                    (Capture::state_of(stream)?, self.conditional.node);
                graph
                    .add_edges(&after, node)
                    .doing(|| "add a conditional")?;
                Capture::set_dependencies(stream, &[node])?;
                capture.end_operation(&members, false)?;
                let mark = capture.mark(stream)?;
                self.used
                    .iter()
                    .try_for_each(|other| capture.follow(other, &mark, false))
            })
        });
        decided.and(closed)
    }

    fn leave(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_inside) {
            self.used.extend(
                self.capture
                    .with(Capture::leave_body)?
                    .into_iter()
                    .filter(|other| other != self.stream),
            );
        }
        Ok(())
    }
}
