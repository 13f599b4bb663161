//! A kernel's threads.
//!
//! A kernel whose threads never wait for each other runs as a plain loop on one fiber. Otherwise each thread
//! of a block is a fiber, which runs until it meets others at a barrier, a shuffle or a vote. A faulting
//! thread's fiber is abandoned.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Launch;
use super::library::{Hooks, Indices};
use super::watch::{Fault, Watch};
use crate::checker::Mode;
use crate::code::{self, Answer};
use crate::finding::{FindingKind, report};

const WARP: usize = 32;
/// As much local memory as a GPU thread can have, and room for the hooks.
const STACK_SIZE: usize = 640 << 10;

/// Stacks for fibers, kept between launches.
#[derive(Default)]
pub(crate) struct Stacks(Vec<DefaultStack>);

#[derive(Clone, Copy, PartialEq)]
enum Meeting {
    Block,
    /// With the lanes in this mask.
    Warp(u32),
    /// With whichever lanes get no further.
    Active,
}

/// A thread stops with the meeting that it waits at and its value for the others, or with None for a fault.
type Stop = Option<(Meeting, u64)>;

pub(super) struct Run<'a> {
    launch: &'a Launch,
    arguments: &'a [usize],
    watch: RefCell<Watch<'a>>,
    yielder: Cell<*const Yielder<u64, Stop>>,
    fault: Cell<Option<Box<Fault>>>,
}

impl<'a> Run<'a> {
    pub(super) fn new(launch: &'a Launch, arguments: &'a [usize], watch: Watch<'a>) -> Self {
        Self { launch, arguments, watch: watch.into(), yielder: Cell::default(), fault: None.into() }
    }

    fn indices(&self) -> *mut Indices {
        self.launch.module.library.indices
    }

    fn set_block(&self, block: [u32; 3]) {
        let (block_dim, grid_dim) = (self.launch.shape.block, self.launch.shape.grid);
        // SAFETY: the library is loaded, and only this run uses it.
        unsafe { self.indices().write(Indices { thread: [0; 3], block, block_dim, grid_dim }) };
    }

    fn set_thread(&self, thread: [u32; 3]) {
        // SAFETY: as above.
        unsafe { (*self.indices()).thread = thread };
    }

    fn call(&self) {
        let entry = &self.launch.kernel().entry;
        // SAFETY: there is an argument for each parameter, and the hooks stop any access that is not valid.
        unsafe { (entry.call)(entry.function, self.arguments.as_ptr()) };
    }

    /// Leaves the running fiber, and gives what it is resumed with.
    fn stop(&self, stop: Stop) -> u64 {
        let yielder = self.yielder.get();
        // SAFETY: only hooks call this, on the fiber that the yielder belongs to.
        let answer = unsafe { &*yielder }.suspend(stop);
        self.yielder.set(yielder);
        answer
    }

    fn abandon(&self, fault: Box<Fault>) {
        self.fault.set(Some(fault));
        self.stop(None);
    }

    pub(super) fn finish(self) -> Answer {
        // SAFETY: the library is loaded, and only this run uses it.
        let Indices { thread, block, .. } = unsafe {
            (*self.launch.module.library.runtime).hooks.run = std::ptr::null();
            *self.indices()
        };
        let watch = self.watch.into_inner();
        let answer = self.fault.into_inner().map_or(Ok(()), |fault| {
            report(
                fault.kind,
                format!("{} {}, in thread {thread:?} of block {block:?}", watch.turn.stamp, fault.deed),
            );
            Err(fault.code)
        });
        watch.finish();
        answer
    }
}

unsafe extern "C" fn access(run: *const c_void, address: usize, len: usize, mode: c_int) {
    // SAFETY: the library passes back the run that `run_grid` gave it.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    if len > 0 {
        // The top byte is in no range, so an access that would wrap around is refused.
        let bytes = address..address.saturating_add(len);
        let judged = run.watch.borrow_mut().access(bytes, Mode::ALL[mode as usize]);
        judged.unwrap_or_else(|fault| run.abandon(fault));
    }
}

unsafe extern "C" fn meet(run: *const c_void, meeting: c_int, mask: u32, value: u64) -> u64 {
    let meeting = [Meeting::Block, Meeting::Warp(mask), Meeting::Active][meeting as usize];
    // SAFETY: the library passes back the run that `run_grid` gave it.
    unsafe { &*run.cast::<Run<'_>>() }.stop(Some((meeting, value)))
}

unsafe extern "C" fn fail(
    run: *const c_void,
    failure: c_int,
    what: *const c_char,
    file: *const c_char,
    line: u32,
) {
    let (kind, code) = [
        (FindingKind::KernelFault, code::LAUNCH_FAILED),
        (FindingKind::KernelFault, code::ASSERT),
        (FindingKind::KernelFault, code::MISALIGNED_ADDRESS),
        (FindingKind::OutOfBounds, code::ILLEGAL_ADDRESS),
    ][failure as usize];
    // SAFETY: the library passes back the run that `run_grid` gave it, and texts that are null or end in a zero.
    unsafe {
        let text =
            |text: *const c_char| if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy();
        let deed = format!("{} at {}({line})", text(what), text(file));
        (*run.cast::<Run<'_>>()).abandon(Box::new(Fault { kind, code, deed }));
    }
}

struct Fiber {
    coroutine: Coroutine<u64, Stop, (), DefaultStack>,
    stack: Range<usize>,
}

impl Fiber {
    /// It must end before `run` does.
    fn start(run: &Run<'_>, stacks: &mut Stacks, body: fn(&Run<'_>)) -> Self {
        let new = || DefaultStack::new(STACK_SIZE).expect("the simulator needs a stack for a kernel thread");
        let stack = stacks.0.pop().unwrap_or_else(new);
        let addresses = stack.limit().get()..stack.base().get();
        let run = std::ptr::from_ref(run).cast::<c_void>();
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<u64, Stop>, _| {
            // SAFETY: the fiber is resumed only while the run lasts.
            let run = unsafe { &*run.cast::<Run<'_>>() };
            run.yielder.set(yielder);
            body(run);
        });
        Self { coroutine, stack: addresses }
    }

    /// Gives why it stopped, or None if it has returned.
    fn resume(&mut self, run: &Run<'_>, answer: u64) -> Option<Stop> {
        run.watch.borrow_mut().stack = self.stack.clone();
        match self.coroutine.resume(answer) {
            CoroutineResult::Yield(stop) => Some(stop),
            CoroutineResult::Return(()) => None,
        }
    }

    fn end(mut self, stacks: &mut Stacks) {
        // SAFETY: a stopped fiber holds kernel frames and a hook's, none of which owns anything.
        unsafe { self.coroutine.force_reset() };
        stacks.0.push(self.coroutine.into_stack());
    }
}

fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

fn run_in_turn(run: &Run<'_>) {
    for block in positions(run.launch.shape.grid) {
        run.set_block(block);
        positions(run.launch.shape.block).for_each(|thread| {
            run.set_thread(thread);
            run.call();
        });
    }
}

struct Thread {
    index: [u32; 3],
    /// None before it starts and once it has returned.
    fiber: Option<Fiber>,
    waits: Option<(Meeting, u64)>,
}

/// Each function gives None once the kernel has faulted.
struct Block<'a, 'b> {
    run: &'a Run<'b>,
    stacks: &'a mut Stacks,
    threads: Vec<Thread>,
}

impl Block<'_, '_> {
    fn resume(&mut self, number: usize, answer: u64) -> Option<()> {
        let thread = &mut self.threads[number];
        let fiber = thread.fiber.get_or_insert_with(|| Fiber::start(self.run, self.stacks, |run| run.call()));
        self.run.set_thread(thread.index);
        thread.waits = match fiber.resume(self.run, answer) {
            Some(stop) => Some(stop?),
            None => thread.fiber.take().and_then(|fiber| {
                fiber.end(self.stacks);
                None
            }),
        };
        Some(())
    }

    /// The lanes of a warp that can go on together. Lanes that have returned are not waited for.
    fn complete_meeting(warp: &[Thread]) -> Option<u32> {
        let lanes = |chosen: &dyn Fn(Meeting) -> bool| {
            let waiting =
                warp.iter().enumerate().filter(|(_, thread)| thread.waits.is_some_and(|(at, _)| chosen(at)));
            waiting.fold(0, |lanes, (lane, _)| lanes | 1 << lane)
        };
        let alive = lanes(&|_| true);
        let complete = warp.iter().find_map(|thread| match thread.waits? {
            (meeting @ Meeting::Warp(mask), _) => {
                Some(lanes(&|at| at == meeting)).filter(|came| *came == mask & alive)
            }
            _ => None,
        });
        complete.or_else(|| Some(lanes(&|at| at == Meeting::Active)).filter(|came| *came != 0))
    }

    /// Resumes a warp's threads, and lets them go on until none can.
    fn run_warp(&mut self, warp: Range<usize>, starts: bool, answer: u64) -> Option<()> {
        for number in warp.clone() {
            if starts || self.threads[number].waits.is_some() {
                self.resume(number, answer)?;
            }
        }
        while let Some(came) = Self::complete_meeting(&self.threads[warp.clone()]) {
            let value = |lane| self.threads[warp.clone()].get(lane).and_then(|thread: &Thread| thread.waits);
            let lanes = std::array::from_fn(|lane| value(lane).map_or(0, |(_, value)| value));
            // SAFETY: the library is loaded, and only this run uses it.
            unsafe { (*self.run.launch.module.library.runtime).lanes = lanes };
            for lane in (0..WARP).filter(|lane| came >> lane & 1 == 1) {
                self.resume(warp.start + lane, came.into())?;
            }
        }
        Some(())
    }

    fn run(&mut self) -> Option<()> {
        let (mut starts, mut sum) = (true, 0);
        loop {
            for first in (0..self.threads.len()).step_by(WARP) {
                self.run_warp(first..self.threads.len().min(first + WARP), starts, sum)?;
            }
            let stuck = |thread: &&Thread| thread.waits.is_some_and(|(at, _)| at != Meeting::Block);
            if let Some(thread) = self.threads.iter().find(stuck) {
                self.run.set_thread(thread.index);
                let deed =
                    "waits in a warp operation for lanes that never come, or with a mask that omits it"
                        .into();
                self.run.fault.set(Some(Box::new(Fault {
                    kind: FindingKind::KernelFault,
                    code: code::LAUNCH_FAILED,
                    deed,
                })));
                return None;
            }
            let values = self.threads.iter().filter_map(|thread| Some(thread.waits?.1));
            let Some(total) = values.reduce(|sum, value| sum + value) else { return Some(()) };
            (starts, sum) = (false, total);
        }
    }
}

pub(super) fn run_grid(run: &Run<'_>, stacks: &mut Stacks) {
    let hooks = Hooks { run: std::ptr::from_ref(run).cast(), access, meet, fail };
    // SAFETY: the library is loaded, and only this run uses it.
    unsafe { (*run.launch.module.library.runtime).hooks = hooks };
    if !run.launch.kernel().cooperates {
        let mut fiber = Fiber::start(run, stacks, run_in_turn);
        fiber.resume(run, 0);
        return fiber.end(stacks);
    }
    let threads = positions(run.launch.shape.block).map(|index| Thread { index, fiber: None, waits: None });
    let mut block = Block { run, stacks, threads: threads.collect() };
    positions(run.launch.shape.grid).try_for_each(|index| {
        run.set_block(index);
        block.run()
    });
    block.threads.into_iter().filter_map(|thread| thread.fiber).for_each(|fiber| fiber.end(stacks));
}
