//! Host functions and stream callbacks, and the threads that run them.
//!
//! A callback may block for as long as it likes, so each runs on a worker of its own, without the lock.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_void;

use cuspan_sys::driver::{CUresult, CUstream};
use parking_lot::{Condvar, MutexGuard};

use super::collective::Manner;
use super::schedule::{CHANGED, POLL, Progress};
use super::{Engine, Work};
use crate::checker::Mark;
use crate::driver::{self, Locked, Scope};

static WANTED: Condvar = Condvar::new();

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn in_callback() -> bool {
    IN_CALLBACK.get()
}

#[derive(Clone, Copy)]
pub(crate) enum Callback {
    /// Never run after a fault.
    Function(unsafe extern "C" fn(*mut c_void), *mut c_void),
    /// Told of a fault.
    WithStatus(
        unsafe extern "C" fn(CUstream, CUresult, *mut c_void),
        CUstream,
        *mut c_void,
    ),
}

impl Callback {
    pub(crate) fn call(self, fault: Option<CUresult>) {
        IN_CALLBACK.set(true);
        // SAFETY: the program queued this function with this data, to be called in this way.
        unsafe {
            match self {
                Self::Function(..) if fault.is_some() => {}
                Self::Function(function, data) => function(data),
                Self::WithStatus(function, stream, data) => {
                    function(stream, fault.unwrap_or(CUresult::CUDA_SUCCESS), data);
                }
            }
        }
        IN_CALLBACK.set(false);
    }
}

#[derive(Default)]
pub(super) struct Workers {
    /// How many are not in a callback.
    pub(super) free: usize,
    /// Lanes whose first operation is a callback that may start.
    ready: VecDeque<u64>,
    has_run_any: bool,
}

impl Workers {
    pub(super) fn wake(&mut self) {
        if self.free == 0 {
            let thread = std::thread::Builder::new().name("cuspan-sim".into());
            thread
                .spawn(serve)
                .expect("the simulator needs a thread for callbacks");
            self.free += 1;
        }
        WANTED.notify_one();
    }
}

impl Engine {
    pub(crate) fn has_run_callbacks(&self) -> bool {
        self.workers.has_run_any
    }

    pub(super) fn hand_over(&mut self, lane: u64) {
        if let Some(queue) = self.queues.get_mut(&lane) {
            queue.in_callback = true;
            self.workers.ready.push_back(lane);
            self.workers.wake();
        }
    }

    /// A callback that has started proves to the host that all before it is over.
    fn start_callback(&mut self, lane: u64) -> Option<Callback> {
        let first = self.queues.get(&lane)?.operations.front()?;
        let Work::Callback(callback) = first.work else {
            return None;
        };
        let point = first.point.clone();
        let before = Mark {
            number: point.mark.lane.done.get(),
            ..point.mark
        };
        self.see(point.past.iter().chain([&before]));
        Some(callback)
    }
}

fn serve() {
    let _scope = Scope::enter();
    let Some(mut sim) = driver::lock() else {
        return;
    };
    loop {
        let urgent = sim
            .engine
            .queues
            .values()
            .filter_map(|queue| queue.urgent.clone())
            .collect();
        let gated = sim.advance(urgent) >= Progress::BehindRank;
        // The program may be waiting for this work without calling the driver.
        sim.watch_stalled(Manner::Polling);
        match sim.engine.workers.ready.pop_front() {
            Some(lane) => run_callback(&mut sim, lane, gated),
            None if gated => drop(WANTED.wait_for(&mut sim, POLL)),
            None => WANTED.wait(&mut sim),
        }
    }
}

fn run_callback(sim: &mut Locked, lane: u64, gated: bool) {
    let Some(callback) = sim.engine.start_callback(lane) else {
        return;
    };
    let fault = sim.fault;
    let workers = &mut sim.engine.workers;
    workers.free -= 1;
    workers.has_run_any = true;
    if gated || !workers.ready.is_empty() {
        workers.wake();
    }
    MutexGuard::unlocked(sim, || callback.call(fault));
    sim.engine.workers.free += 1;
    sim.engine.pop(lane);
    CHANGED.notify_all();
}
