//! A running kernel: the hooks that its code calls, and the fibers that it runs on.
//!
//! A hook leaves its fiber to wait for other threads, or for good after a fault.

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
use crate::finding::{FindingKind, report_of};

/// As much local memory as a GPU thread can have, and room for the hooks.
const STACK_SIZE: usize = 640 << 10;

/// How many places in one launch are reported for going beyond what it has named.
const MAX_BREACHES: usize = 16;

/// Stacks for fibers, kept between launches.
#[derive(Default)]
pub(crate) struct Stacks(Vec<DefaultStack>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    Block,
    /// With the lanes in this mask.
    Warp(u32),
    /// With whichever lanes get no further.
    Active,
}

/// A thread stops with the meeting that it waits at and its value for the others, or with None for a fault.
pub(super) type Stop = Option<(Meeting, u64)>;

pub(super) struct Run<'a> {
    pub(super) launch: &'a Launch,
    arguments: &'a [usize],
    watch: RefCell<Watch<'a>>,
    yielder: Cell<*const Yielder<u64, Stop>>,
    fault: Cell<Option<Box<Fault>>>,
    /// The first of each place in the code.
    breaches: RefCell<Vec<Breach>>,
}

/// An access that goes beyond what the launch has named.
struct Breach {
    bytes: Range<usize>,
    mode: Mode,
    /// Where its hook returned to.
    from: usize,
    indices: Indices,
}

impl<'a> Run<'a> {
    pub(super) fn new(launch: &'a Launch, arguments: &'a [usize], watch: Watch<'a>) -> Self {
        Self {
            launch,
            arguments,
            watch: watch.into(),
            yielder: Cell::default(),
            fault: None.into(),
            breaches: RefCell::default(),
        }
    }

    /// Connects the library's hooks to this run, which must stay where it is while the kernel runs.
    pub(super) fn attach(&self) {
        let hooks = Hooks {
            run: std::ptr::from_ref(self).cast(),
            access,
            meet,
            fail,
            set_condition,
        };
        // SAFETY: the library is loaded, and only this run uses it.
        unsafe { (*self.launch.module.library.runtime).hooks = hooks };
    }

    pub(super) fn set_lanes(&self, values: [u64; 32]) {
        // SAFETY: as above.
        unsafe { (*self.launch.module.library.runtime).lanes = values };
    }

    pub(super) fn note_deadlock(&self) {
        let deed =
            "waits in a warp operation for lanes that never come, or with a mask that omits it"
                .into();
        self.fault.set(Some(Fault::new(
            FindingKind::KernelFault,
            code::LAUNCH_FAILED,
            deed,
        )));
    }

    fn indices(&self) -> *mut Indices {
        self.launch.module.library.indices
    }

    pub(super) fn set_block(&self, block: [u32; 3]) {
        let (block_dim, grid_dim) = (self.launch.shape.block, self.launch.shape.grid);
        // SAFETY: the library is loaded, and only this run uses it.
        unsafe {
            self.indices().write(Indices {
                thread: [0; 3],
                block,
                block_dim,
                grid_dim,
            })
        };
    }

    pub(super) fn set_thread(&self, thread: [u32; 3]) {
        // SAFETY: as above.
        unsafe { (*self.indices()).thread = thread };
    }

    pub(super) fn call(&self) {
        let entry = &self.launch.kernel().entry;
        // SAFETY: there is an argument for each parameter, and the hooks stop any access outside the allocations, the thread's stack
        // and the library's own memory. Within the last two the kernel's author vouches for it.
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

    #[cold]
    fn note_breach(&self, bytes: Range<usize>, mode: Mode, from: usize) {
        let mut breaches = self.breaches.borrow_mut();
        if breaches.len() < MAX_BREACHES && breaches.iter().all(|breach| breach.from != from) {
            breaches.push(Breach {
                bytes,
                mode,
                from,
                // SAFETY: the library is loaded, and only this run uses it.
                indices: unsafe { *self.indices() },
            });
        }
    }

    pub(super) fn finish(self) -> Answer {
        let library = &self.launch.module.library;
        // SAFETY: the library is loaded, and only this run uses it.
        let last: Indices = unsafe {
            (*library.runtime).hooks.run = std::ptr::null();
            *self.indices()
        };
        let watch = self.watch.into_inner();
        let stamp = &watch.turn.stamp;
        let report = |kind: FindingKind,
                      deed: String,
                      from: Option<usize>,
                      Indices { thread, block, .. }: Indices| {
            let line = from
                .and_then(|from| library.line_before(from))
                .map(|line| format!(", at {line}"));
            let text = format!(
                "{stamp} {deed}{}, in thread {thread:?} of block {block:?}",
                line.unwrap_or_default()
            );
            report_of(kind, text, &[stamp]);
        };
        for Breach {
            bytes,
            mode,
            from,
            indices,
        } in self.breaches.into_inner()
        {
            watch
                .breach(&bytes, mode)
                .into_iter()
                .for_each(|deed| report(FindingKind::BrokenContract, deed, Some(from), indices));
        }
        let answer = self.fault.into_inner().map_or(Ok(()), |fault| {
            report(fault.kind, fault.deed, fault.from, last);
            Err(fault.code)
        });
        watch.finish();
        answer
    }
}

unsafe extern "C" fn access(
    run: *const c_void,
    address: usize,
    len: usize,
    mode: c_int,
    from: usize,
) {
    // SAFETY: the library passes back the run that was attached.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    if len > 0 {
        // The top byte is in no range, so an access that would wrap around is refused.
        let (bytes, mode) = (
            address..address.saturating_add(len),
            Mode::ALL[mode as usize],
        );
        let judged = run.watch.borrow_mut().access(bytes.clone(), mode);
        match judged {
            Ok(true) => {}
            Ok(false) => run.note_breach(bytes, mode, from),
            Err(mut fault) => {
                fault.from = Some(from);
                run.abandon(fault);
            }
        }
    }
}

unsafe extern "C" fn meet(run: *const c_void, meeting: c_int, mask: u32, value: u64) -> u64 {
    let meeting = [Meeting::Block, Meeting::Warp(mask), Meeting::Active][meeting as usize];
    // SAFETY: the library passes back the run that was attached.
    unsafe { &*run.cast::<Run<'_>>() }.stop(Some((meeting, value)))
}

unsafe extern "C" fn set_condition(run: *const c_void, handle: u64, value: u32) {
    // SAFETY: the library passes back the run that was attached.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    let set = run.watch.borrow().set_condition(handle, value);
    set.unwrap_or_else(|fault| run.abandon(fault));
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
    // SAFETY: the library passes back the run that was attached, and texts that are null or end in a zero.
    unsafe {
        let text = |text: *const c_char| {
            if text.is_null() {
                c""
            } else {
                CStr::from_ptr(text)
            }
            .to_string_lossy()
        };
        let deed = format!("{} at {}({line})", text(what), text(file));
        (*run.cast::<Run<'_>>()).abandon(Fault::new(kind, code, deed));
    }
}

pub(super) struct Fiber {
    coroutine: Coroutine<u64, Stop, (), DefaultStack>,
    stack: Range<usize>,
}

impl Fiber {
    /// It must end before `run` does.
    pub(super) fn start(run: &Run<'_>, stacks: &mut Stacks, body: fn(&Run<'_>)) -> Self {
        let new = || {
            DefaultStack::new(STACK_SIZE).expect("the simulator needs a stack for a kernel thread")
        };
        let stack = stacks.0.pop().unwrap_or_else(new);
        let addresses = stack.limit().get()..stack.base().get();
        let run = std::ptr::from_ref(run).cast::<c_void>();
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<u64, Stop>, _| {
            // SAFETY: the fiber is resumed only while the run lasts.
            let run = unsafe { &*run.cast::<Run<'_>>() };
            run.yielder.set(yielder);
            body(run);
        });
        Self {
            coroutine,
            stack: addresses,
        }
    }

    /// Gives why it stopped, or None if it has returned.
    pub(super) fn resume(&mut self, run: &Run<'_>, answer: u64) -> Option<Stop> {
        run.watch.borrow_mut().stack = self.stack.clone();
        match self.coroutine.resume(answer) {
            CoroutineResult::Yield(stop) => Some(stop),
            CoroutineResult::Return(()) => None,
        }
    }

    pub(super) fn end(mut self, stacks: &mut Stacks) {
        // SAFETY: a stopped fiber holds kernel frames and a hook's, none of which owns anything.
        unsafe { self.coroutine.force_reset() };
        stacks.0.push(self.coroutine.into_stack());
    }
}
