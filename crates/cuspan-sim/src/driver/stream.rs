//! Streams, and the implicit order between the legacy stream and blocking ones.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use cuspan_sys::driver::{CUcontext, CUgreenCtx, CUhostFn, CUstream, CUstreamCallback};

use super::capture::Frontier;
use super::graph::Task;
use super::{Handle, Locked, Sim};
use crate::api::{Out, is_per_thread_call};
use crate::checker::Point;
use crate::code::{self, Answer, require};
use crate::engine::{self, Callback, Work};
use crate::finding::Thread;

const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
pub(super) const NON_BLOCKING: u32 = 1;
const LEAST_PRIORITY: i32 = 0;
const GREATEST_PRIORITY: i32 = -5;
/// Beyond this many, the oldest destroyed stream counts as waited for, so that clocks stay small.
const MAX_RETIRED: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub(crate) struct Stream {
    pub(super) context: Handle,
    pub(super) gpu: usize,
    pub(super) green: Option<Handle>,
    pub(super) role: Role,
    priority: i32,
    /// Its latest operation.
    pub(super) tail: Point,
    /// Set while it is being captured.
    pub(super) frontier: Option<Frontier>,
}

/// The end of a destroyed stream or graph that the host has not waited for.
pub(crate) struct Retired {
    pub(super) context: Handle,
    pub(super) role: Role,
    pub(super) tail: Point,
}

/// A number that no other thread has had.
pub(super) fn this_thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static THREAD: u64 = THREADS.fetch_add(1, Ordering::Relaxed));
    THREAD.with(|thread| *thread)
}

impl Sim {
    fn new_stream(&mut self, context: Handle, gpu: usize, role: Role, priority: i32) -> Handle {
        let handle = self.new_handle();
        let tail = self.engine.new_lane(match role {
            Role::Legacy => format!("the legacy stream of GPU {gpu}"),
            _ => format!("stream {handle:#x} of GPU {gpu}"),
        });
        if role != Role::Legacy {
            tail.mark.lane.creator.get_or_init(Thread::current);
        }
        self.streams.insert(
            handle,
            Stream {
                context,
                gpu,
                green: None,
                role,
                priority,
                tail,
                frontier: None,
            },
        );
        handle
    }

    /// An empty name changes nothing, and a default stream has its own.
    pub(crate) fn name_stream(&self, handle: Handle, name: &str) {
        if let Some(Stream { gpu, tail, .. }) =
            self.streams.get(&handle).filter(|_| !name.is_empty())
        {
            tail.mark
                .lane
                .rename(format!("stream {name:?} of GPU {gpu}"));
        }
    }

    pub(super) fn create_stream(
        &mut self,
        context: Handle,
        gpu: usize,
        flags: u32,
        priority: i32,
    ) -> Answer<Handle> {
        require(flags <= NON_BLOCKING, code::INVALID_VALUE)?;
        let role = if flags == NON_BLOCKING {
            Role::NonBlocking
        } else {
            Role::Blocking
        };
        Ok(self.new_stream(
            context,
            gpu,
            role,
            priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY),
        ))
    }

    pub(super) fn new_legacy_stream(&mut self, context: Handle, gpu: usize) -> Handle {
        self.new_stream(context, gpu, Role::Legacy, LEAST_PRIORITY)
    }

    /// The stream that a handle means on this thread.
    pub(super) fn stream(&mut self, handle: Handle) -> Answer<&mut Stream> {
        let handle = self.own_handle(handle)?;
        self.streams.find(handle)
    }

    /// The handle that means that stream on any thread.
    pub(super) fn own_handle(&mut self, handle: Handle) -> Answer<Handle> {
        match if handle == 0 && is_per_thread_call() {
            PER_THREAD
        } else {
            handle
        } {
            0 | LEGACY => Ok(self.context(self.current()?.0)?.legacy),
            PER_THREAD => {
                let ((context, gpu), thread) = (self.current()?, this_thread());
                if let Some(known) = self.context(context)?.per_thread.get(&thread) {
                    return Ok(*known);
                }
                let new = self.new_stream(context, gpu, Role::Blocking, LEAST_PRIORITY);
                self.context(context)?.per_thread.insert(thread, new);
                Ok(new)
            }
            created => Ok(created),
        }
    }

    /// What the stream's next operation follows without being told to. Fails if that crosses a capture.
    fn implicit_waits(&mut self, handle: Handle) -> Answer<Vec<Point>> {
        self.forbid_capture(handle)?;
        let &mut Stream { context, role, .. } = self.stream(handle)?;
        Ok(match role {
            Role::NonBlocking => Vec::new(),
            Role::Blocking => {
                let legacy = self.context(context)?.legacy;
                vec![self.streams.find(legacy)?.tail.clone()]
            }
            Role::Legacy => {
                let blocking =
                    |stream: &Stream| (stream.context, stream.role) == (context, Role::Blocking);
                self.spoil_captures(blocking, code::STREAM_CAPTURE_IMPLICIT)?;
                let live = self
                    .streams
                    .values()
                    .filter(|stream| blocking(stream))
                    .map(|stream| &stream.tail);
                let retired = self
                    .retired
                    .iter()
                    .filter(|old| (old.context, old.role) == (context, Role::Blocking));
                live.chain(retired.map(|old| &old.tail)).cloned().collect()
            }
        })
    }

    /// Queues work that cannot be captured, behind the stream's earlier work and `wait`.
    pub(super) fn enqueue(
        &mut self,
        handle: Handle,
        what: &'static str,
        work: Work,
        wait: impl IntoIterator<Item = Point>,
    ) -> Answer<Point> {
        let mut waits = self.implicit_waits(handle)?;
        waits.extend(wait);
        let mut tail = self.stream(handle)?.tail.clone();
        self.engine.push(&mut tail, what, work, &waits);
        self.stream(handle)?.tail = tail.clone();
        Ok(tail)
    }

    /// Queues work, or adds it to the graph if the stream is being captured.
    pub(super) fn submit(&mut self, handle: Handle, what: &'static str, work: Work) -> Answer {
        if self.is_captured(handle)? {
            return self.add_node(handle, what, Task::Work(work));
        }
        self.enqueue(handle, what, work, None).map(drop)
    }

    /// All that a wait for the stream covers.
    fn ends(&mut self, handle: Handle) -> Answer<Vec<Point>> {
        let mut ends = self.implicit_waits(handle)?;
        let stream = self.stream(handle)?;
        if stream.role != Role::Legacy {
            ends.clear();
        }
        ends.push(stream.tail.clone());
        Ok(ends)
    }

    pub(super) fn retire(&mut self, retired: Retired) {
        self.retired.push_back(retired);
        self.retired.retain(|old| !old.tail.mark.is_seen());
        if self.retired.len() > MAX_RETIRED {
            let oldest = self.retired[0].tail.clone();
            self.advance(vec![oldest.mark.clone()]);
            if oldest.mark.is_done() {
                self.engine.see(oldest.marks());
            } else {
                self.retired.rotate_left(1);
            }
        }
    }
}

pub(crate) fn create(sim: &mut Sim, out: Out<CUstream>, flags: u32) -> Answer {
    create_with_priority(sim, out, flags, LEAST_PRIORITY)
}

pub(crate) fn create_with_priority(
    sim: &mut Sim,
    out: Out<CUstream>,
    flags: u32,
    priority: i32,
) -> Answer {
    let (context, gpu) = sim.current()?;
    out.set(sim.create_stream(context, gpu, flags, priority)? as _)
}

pub(crate) fn destroy(sim: &mut Sim, handle: Handle) -> Answer {
    require(handle > PER_THREAD, code::INVALID_HANDLE)?;
    sim.leave_capture(handle);
    let Stream {
        context,
        role,
        tail,
        ..
    } = sim.streams.take(handle)?;
    sim.retire(Retired {
        context,
        role,
        tail,
    });
    Ok(())
}

pub(crate) fn synchronize(sim: &mut Locked, handle: Handle) -> Answer {
    let ends = sim.ends(handle)?;
    engine::synchronize(sim, &ends)
}

pub(crate) fn query(sim: &mut Sim, handle: Handle) -> Answer {
    let ends = sim.ends(handle)?;
    sim.poll(&ends)
}

pub(crate) fn context(sim: &mut Sim, handle: Handle, out: Out<CUcontext>) -> Answer {
    let stream = sim.stream(handle)?;
    out.set(stream.green.unwrap_or(stream.context) as _)
}

pub(crate) fn contexts(
    sim: &mut Sim,
    handle: Handle,
    out: Out<CUcontext>,
    green: Option<Out<CUgreenCtx>>,
) -> Answer {
    let stream = sim.stream(handle)?;
    out.set(stream.context as _)?;
    green.map_or(Ok(()), |out| out.set(stream.green.unwrap_or(0) as _))
}

pub(crate) fn device(sim: &mut Sim, handle: Handle, out: Out<i32>) -> Answer {
    out.set(sim.stream(handle)?.gpu as i32)
}

pub(crate) fn flags(sim: &mut Sim, handle: Handle, out: Out<u32>) -> Answer {
    out.set((sim.stream(handle)?.role == Role::NonBlocking).into())
}

pub(crate) fn id(sim: &mut Sim, handle: Handle, out: Out<u64>) -> Answer {
    out.set(sim.stream(handle)?.tail.mark.lane.id)
}

pub(crate) fn priority(sim: &mut Sim, handle: Handle, out: Out<i32>) -> Answer {
    out.set(sim.stream(handle)?.priority)
}

pub(crate) fn priority_range(
    sim: &mut Sim,
    least: Option<Out<i32>>,
    greatest: Option<Out<i32>>,
) -> Answer {
    sim.current()?;
    least.map_or(Ok(()), |out| out.set(LEAST_PRIORITY))?;
    greatest.map_or(Ok(()), |out| out.set(GREATEST_PRIORITY))
}

pub(crate) fn host_function(
    sim: &mut Sim,
    handle: Handle,
    function: CUhostFn,
    data: *mut c_void,
) -> Answer {
    let callback = Callback::Function(function.ok_or(code::INVALID_VALUE)?, data);
    sim.submit(handle, "cuLaunchHostFunc", Work::Callback(callback))
}

pub(crate) fn add_callback(
    sim: &mut Sim,
    handle: Handle,
    function: CUstreamCallback,
    data: *mut c_void,
    flags: u32,
) -> Answer {
    require(flags == 0, code::INVALID_VALUE)?;
    let callback = Callback::WithStatus(function.ok_or(code::INVALID_VALUE)?, handle as _, data);
    sim.enqueue(
        handle,
        "cuStreamAddCallback",
        Work::Callback(callback),
        None,
    )
    .map(drop)
}
