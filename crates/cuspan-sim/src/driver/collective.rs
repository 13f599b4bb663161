//! What NCCL asks of the driver: a GPU's context, checks of streams and buffers, and queuing a rank's calls.

use std::ops::Range;
use std::rc::Rc;

use super::graph::Task;
use super::{Handle, Sim, context};
use crate::checker::Mode;
use crate::code::Answer;
use crate::engine::collective::{Call, Element, Exchange, Failure, Outcome, Rank};
use crate::engine::{Grid, Number, Work};
use crate::finding::FindingKind;
use crate::memory::Kind;

const GROUP: &str = "ncclGroupEnd";
const FIRST_ARCH_WITH_FP8: u32 = 90;

impl Sim {
    /// The GPU that the runtime API, which NCCL uses, takes for the thread's.
    pub(crate) fn runtime_gpu(&self) -> Answer<usize> {
        if context::top() == 0 {
            Ok(0)
        } else {
            Ok(self.current()?.1)
        }
    }

    /// The runtime API keeps a primary context for the life of the process.
    pub(crate) fn runtime_context(&mut self, gpu: usize) -> Handle {
        self.retain_primary(gpu)
    }

    fn in_context<T>(
        &mut self,
        context: Handle,
        body: impl FnOnce(&mut Self) -> Answer<T>,
    ) -> Answer<T> {
        context::push(self, context)?;
        let answer: Answer<T> = body(self);
        context::pop(self, None).and(answer)
    }

    pub(crate) fn allocate_for_nccl(&mut self, len: usize) -> Answer<usize> {
        let context: Handle = self.runtime_context(self.runtime_gpu()?);
        self.in_context(context, |sim| {
            sim.allocate("ncclMemAlloc", Kind::Plain, len)
        })
    }

    /// Requires bytes that a rank on `gpu` can use. Peer access does not make another GPU's memory that.
    pub(crate) fn check_buffer(&self, what: &str, gpu: usize, bytes: &Range<usize>) -> Outcome {
        let (kind, why) = match self.locate(what, Grid::line(bytes.start, bytes.len())) {
            Ok(Some(found)) if !found.kind.is_on_gpu() || found.gpu == gpu => return Ok(()),
            Ok(Some(found)) => (
                FindingKind::NoPeerAccess,
                format!("{found}, for a rank on GPU {gpu}"),
            ),
            Ok(None) => (
                FindingKind::OutOfBounds,
                format!("{:#x}, in no allocation", bytes.start),
            ),
            Err(_) => {
                return Err(Failure::argument(format!(
                    "{what} names memory that is freed or too short"
                )));
            }
        };
        Err(Failure::argument(format!("{what} names {why}")).reported(kind))
    }

    /// Gives the handle that means `stream` on any thread. The default streams are those of the rank's GPU.
    pub(crate) fn check_call(
        &mut self,
        rank: Handle,
        call: &Call,
        stream: Handle,
    ) -> Outcome<Handle> {
        let (&mut Rank { gpu, context, .. }, name) = (self.collectives.rank(rank)?, call.name);
        let stream: Handle = self.in_context(context, |sim| sim.own_handle(stream))?;
        let found = self.stream(stream)?;
        if found.context != context {
            let text = format!(
                "{name} has stream {stream:#x} of GPU {}, and rank {} needs one of GPU {gpu}'s primary context",
                found.gpu, call.rank
            );
            return Err(Failure::argument(text).reported(FindingKind::BadHandle));
        }
        if !call.fits_address_space() {
            let text = format!(
                "{name} has a count of {}, which no memory holds",
                call.count
            );
            return Err(Failure::argument(text).reported(FindingKind::OutOfBounds));
        }
        let reduces: bool = call.kind.reduction().is_some();
        for bytes in [call.sources(), call.targets()]
            .iter()
            .filter(|bytes| !bytes.is_empty())
        {
            self.check_buffer(name, gpu, bytes)?;
            if reduces && !bytes.start.is_multiple_of(call.element.size()) {
                let text = format!(
                    "{name} names {:#x}, which is misaligned for {}",
                    bytes.start, call.element
                );
                return Err(Failure::argument(text).reported(FindingKind::KernelFault));
            }
        }
        if call.overlaps_wrongly() {
            let text = format!(
                "rank {}'s {name} has buffers that overlap, and are not in place",
                call.rank
            );
            return Err(Failure::argument(text).reported(FindingKind::Race));
        }
        let is_fp8: bool = matches!(call.element, Element::Float(Number::E4M3 | Number::E5M2));
        if reduces && is_fp8 && self.machine.arch(gpu) < FIRST_ARCH_WITH_FP8 {
            return Err(Failure::argument(format!(
                "{name} needs sm_{FIRST_ARCH_WITH_FP8} to reduce FP8"
            )));
        }
        Ok(stream)
    }

    /// Makes `later` wait for what is on `earlier`. Both are in one capture, or in none.
    fn order_streams(&mut self, earlier: Handle, later: Handle) -> Answer {
        match self.stream(earlier)?.frontier.clone() {
            Some(frontier) => self.join_capture(later, frontier),
            None => {
                let point = self.enqueue(earlier, GROUP, Work::Nothing, None)?;
                self.enqueue(later, GROUP, Work::Nothing, Some(point))
                    .map(drop)
            }
        }
    }

    /// Queues a rank's calls of one group as one operation, which waits for all their streams and holds them all up.
    pub(crate) fn queue_exchange(&mut self, rank: Handle, calls: &[(Call, Handle)]) -> Outcome {
        let Some(&(Call { name, .. }, first)) = calls.first() else {
            return Ok(());
        };
        let mut others: Vec<Handle> = calls
            .iter()
            .map(|(_, on)| *on)
            .filter(|on| *on != first)
            .collect();
        others.sort_unstable();
        others.dedup();
        let mut capture_of = |stream: Handle| -> Answer<Option<Handle>> {
            Ok(self
                .stream(stream)?
                .frontier
                .as_ref()
                .map(|frontier| frontier.capture))
        };
        let capture: Option<Handle> = capture_of(first)?;
        for other in &others {
            if capture_of(*other)? != capture {
                return Err(Failure::usage(
                    "a rank's streams in a group must all be in one capture, or in none",
                ));
            }
        }
        let calls: Rc<[Call]> = calls.iter().map(|(call, _)| *call).collect();
        check_apart(&calls)?;
        let found: &Rank = self.collectives.active(rank)?;
        let graph: Option<Rc<()>> = capture.map(|_| found.graphs.clone());
        self.collectives.connect(rank, &calls)?;
        let exchange: Rc<Exchange> = Exchange::new(rank, calls, graph);
        let work = Work::Collective(exchange.clone());
        others
            .iter()
            .try_for_each(|other| self.order_streams(*other, first))?;
        let posted: Outcome = if capture.is_some() {
            Ok(self.add_node(first, name, Task::Work(work))?)
        } else {
            let point = self.enqueue(first, name, work, self.collectives.last_before(&exchange))?;
            self.collectives.post(&exchange, &point)
        };
        others
            .iter()
            .try_for_each(|other| self.order_streams(first, *other))?;
        posted
    }
}

/// Nothing orders the calls of one group, so none may write what another touches.
fn check_apart(calls: &[Call]) -> Outcome {
    let mut accesses: Vec<(Range<usize>, Mode, usize)> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        accesses.push((call.sources(), Mode::Read, index));
        accesses.extend(call.writes().map(|bytes| (bytes, Mode::Write, index)));
    }
    accesses.retain(|(bytes, ..)| !bytes.is_empty());
    accesses.sort_by_key(|(bytes, ..)| bytes.start);
    for (at, (bytes, mode, index)) in accesses.iter().enumerate() {
        let mut overlapping = accesses[at + 1..]
            .iter()
            .take_while(|(other, ..)| other.start < bytes.end);
        let races =
            overlapping.find(|(_, how, by)| by != index && [*mode, *how].contains(&Mode::Write));
        if let Some((other, how, by)) = races {
            let (Call { rank, name, .. }, theirs) = (calls[*index], calls[*by].name);
            let text = format!(
                "rank {rank}'s {name} {mode} memory at {:#x}, and is not ordered with its {theirs} in the same group, which {how} it",
                other.start
            );
            return Err(Failure::usage(text).reported(FindingKind::Race));
        }
    }
    Ok(())
}
