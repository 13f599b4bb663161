//! Events.

use std::cell::Cell;
use std::rc::Rc;

use cuspan_sys::driver::CUevent;

use super::capture::Frontier;
use super::graph::Task;
use super::{Handle, Locked, Sim};
use crate::api::Out;
use crate::checker::Point;
use crate::code::{self, Answer, refuse, require};
use crate::engine::{self, Work};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

#[derive(Clone)]
pub(crate) struct Event {
    pub(super) context: Handle,
    timed: bool,
    record: Record,
}

#[derive(Clone)]
enum Record {
    Never,
    Queued(Point, Option<Rc<Cell<f64>>>),
    Captured(Frontier),
}

impl Event {
    /// `queue` queues the work that it is given, and says where.
    pub(super) fn record_by(&mut self, queue: impl FnOnce(Work) -> Answer<Point>) -> Answer {
        let time: Option<Rc<Cell<f64>>> = self.timed.then(Rc::default);
        self.record = Record::Queued(
            queue(time.clone().map_or(Work::Nothing, Work::Timestamp))?,
            time,
        );
        Ok(())
    }
}

impl Sim {
    /// What the host waits for when it waits for the event.
    fn recorded(&mut self, event: Handle) -> Answer<Option<Point>> {
        match self.events.find(event)?.record.clone() {
            Record::Never => Ok(None),
            Record::Queued(point, _) => Ok(Some(point)),
            Record::Captured(frontier) => Err(self.spoil(frontier.capture, code::CAPTURED_EVENT)),
        }
    }
}

pub(crate) fn create(sim: &mut Sim, out: Out<CUevent>, flags: u32) -> Answer {
    let (context, _) = sim.current()?;
    require(flags < 2 * INTERPROCESS, code::INVALID_VALUE)?;
    if flags & INTERPROCESS != 0 {
        return Err(refuse("cuEventCreate with CU_EVENT_INTERPROCESS"));
    }
    let handle = sim.new_handle();
    sim.events.insert(
        handle,
        Event {
            context,
            timed: flags & DISABLE_TIMING == 0,
            record: Record::Never,
        },
    );
    out.set(handle as _)
}

pub(crate) fn destroy(sim: &mut Sim, event: Handle) -> Answer {
    sim.events.take(event).map(drop)
}

pub(crate) fn record(sim: &mut Sim, event: Handle, stream: Handle) -> Answer {
    let mut found = sim.events.find(event)?.clone();
    require(
        sim.stream(stream)?.context == found.context,
        code::INVALID_HANDLE,
    )?;
    match sim.stream(stream)?.frontier.clone() {
        Some(frontier) => {
            found.record = sim
                .capture(frontier.capture)
                .map(|_| Record::Captured(frontier))?
        }
        None => found.record_by(|work| sim.enqueue(stream, "cuEventRecord", work, None))?,
    }
    sim.events.insert(event, found);
    Ok(())
}

/// Flag 1 makes a node of it, which only a capture can.
pub(crate) fn record_with_flags(
    sim: &mut Sim,
    event: Handle,
    stream: Handle,
    flags: u32,
) -> Answer {
    if flags == 0 {
        return record(sim, event, stream);
    }
    require(flags == 1, code::INVALID_VALUE)?;
    require(
        sim.events.find(event)?.context == sim.stream(stream)?.context,
        code::INVALID_HANDLE,
    )?;
    sim.add_node(stream, "cuEventRecordWithFlags", Task::Record(event))
}

pub(crate) fn wait(sim: &mut Sim, stream: Handle, event: Handle, flags: u32) -> Answer {
    if flags != 0 {
        return Err(refuse("cuStreamWaitEvent with flags"));
    }
    let capture = sim
        .stream(stream)?
        .frontier
        .as_ref()
        .map(|frontier| frontier.capture);
    match (sim.events.find(event)?.record.clone(), capture) {
        (Record::Never, _) => Ok(()),
        (Record::Captured(frontier), _) => sim.join_capture(stream, frontier),
        (Record::Queued(..), Some(capture)) => {
            Err(sim.spoil(capture, code::STREAM_CAPTURE_ISOLATION))
        }
        (Record::Queued(point, _), None) => sim
            .enqueue(stream, "cuStreamWaitEvent", Work::Nothing, Some(point))
            .map(drop),
    }
}

pub(crate) fn query(sim: &mut Sim, event: Handle) -> Answer {
    let point = sim.recorded(event)?;
    sim.require_no_strict_capture()?;
    sim.poll(point.as_slice())
}

pub(crate) fn synchronize(sim: &mut Locked, event: Handle) -> Answer {
    let point = sim.recorded(event)?;
    sim.require_no_strict_capture()?;
    engine::synchronize(sim, point.as_slice())
}

pub(crate) fn elapsed(sim: &mut Sim, out: Out<f32>, start: Handle, end: Handle) -> Answer {
    require(
        sim.events.find(start)?.context == sim.events.find(end)?.context,
        code::INVALID_HANDLE,
    )?;
    let mut timed = |event| {
        sim.recorded(event)?;
        match &sim.events.find(event)?.record {
            Record::Queued(point, Some(time)) => Ok((point.clone(), time.clone())),
            _ => Err(code::INVALID_HANDLE),
        }
    };
    let ((first, started), (last, ended)) = (timed(start)?, timed(end)?);
    sim.poll(&[first, last])?;
    out.set((ended.get() - started.get()) as f32)
}
