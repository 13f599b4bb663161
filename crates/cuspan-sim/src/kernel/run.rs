//! A running kernel: the hooks that its code calls, and the fibers that it runs on.
//!
//! A hook leaves its fiber to wait for other threads, or for good after a fault.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Launch;
use super::hazards::Hazards;
use super::library::{Hooks, Indices};
use super::watch::{Access, Fault, Watch};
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

/// Where the program has a barrier for a whole block.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Barrier {
    /// It lives as long as the library.
    file: *const c_char,
    line: u32,
    /// Tells it from the others on its line.
    number: u32,
}

impl Barrier {
    pub(super) const NONE: Self = Self {
        file: std::ptr::null(),
        line: 0,
        number: 0,
    };

    /// The compiler may have several copies of one file's name.
    #[inline]
    pub(super) fn is_same_as(self, other: Self) -> bool {
        self.line == other.line && self.number == other.number
    }
}

impl fmt::Display for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the library has passed the name, and a barrier is shown only during its launch.
        write!(f, "{}({})", unsafe { text_at(self.file) }, self.line)
    }
}

/// # Safety
/// The pointer must be null, or to a text that ends in a zero.
unsafe fn text_at(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}

/// A thread stops with the meeting that it waits at and its value for the others, or with None for a fault.
pub(super) type Stop = Option<(Meeting, u64)>;

pub(super) struct Run<'a> {
    pub(super) launch: &'a Launch,
    arguments: &'a [usize],
    watch: RefCell<Watch<'a>>,
    yielder: Cell<*const Yielder<u64, Stop>>,
    /// That of the thread which has stopped last, if it has stopped at one.
    pub(super) barrier: Cell<Barrier>,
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
            barrier: Barrier::NONE.into(),
            fault: None.into(),
            breaches: RefCell::default(),
        }
    }

    /// Connects the library's hooks to this run, which must stay where it is while the kernel runs.
    pub(super) fn attach(&self) {
        let hooks = Hooks {
            run: std::ptr::from_ref(self).cast(),
            access: [
                access::<0>,
                access::<1>,
                access::<2>,
                access::<3>,
                access::<4>,
                access::<5>,
            ],
            copy,
            meet,
            fence,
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

    /// For a kernel that was run as a plain loop, since its code showed no way to a meeting.
    pub(super) fn note_unforeseen_meeting(&self) {
        let deed = "waits for other threads in a function that it was handed at run time".into();
        let fault = Fault::new(FindingKind::Unsupported, code::LAUNCH_FAILED, deed);
        self.fault.set(Some(fault));
    }

    pub(super) fn hazards(&self) -> RefMut<'_, Hazards> {
        RefMut::map(self.watch.borrow_mut(), |watch| &mut watch.hazards)
    }

    fn indices(&self) -> *mut Indices {
        self.launch.module.library.indices
    }

    pub(super) fn set_block(&self, block: [u32; 3]) {
        self.hazards().start_block();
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

    /// `rank` is the thread's place in its block.
    #[inline]
    pub(super) fn set_thread(&self, rank: usize, thread: [u32; 3]) {
        self.hazards().switch_to(rank);
        // SAFETY: the library is loaded, and only this run uses it.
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

    /// Ends the kernel for a wrong access, whose hook would return to `from`.
    #[cold]
    fn abandon_at(&self, mut fault: Box<Fault>, from: usize) {
        fault.from = Some(from);
        self.abandon(fault);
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

/// A kernel spends most of its time here, so each mode gets code of its own.
unsafe extern "C" fn access<const MODE: usize>(
    run: *const c_void,
    address: usize,
    len: usize,
    from: usize,
) {
    // SAFETY: the library passes back the run that was attached.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    if len == 0 {
        return;
    }
    // The last two modes are a volatile read and a volatile write.
    let access = Access {
        mode: Mode::ALL[MODE % Mode::ALL.len()],
        is_volatile: MODE >= Mode::ALL.len(),
        from,
    };
    let bytes = bytes_from(address, len);
    let judged = run.watch.borrow_mut().access(&bytes, access);
    match judged {
        Ok(true) => {}
        Ok(false) => run.note_breach(bytes, access.mode, from),
        Err(fault) => run.abandon_at(fault, from),
    }
}

/// The top byte is in no range, so an access that would wrap around is refused.
#[inline(always)]
fn bytes_from(address: usize, len: usize) -> Range<usize> {
    address..address.saturating_add(len)
}

unsafe extern "C" fn copy(
    run: *const c_void,
    target: usize,
    source: usize,
    len: usize,
    from: usize,
) {
    // SAFETY: the library passes back the run that was attached.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    if len == 0 {
        return;
    }
    let target = bytes_from(target, len);
    let source = bytes_from(source, len);
    let judged = run.watch.borrow_mut().copy(&target, &source, from);
    match judged {
        Ok([may_read, may_write]) => {
            if !may_read {
                run.note_breach(source, Mode::Read, from);
            }
            if !may_write {
                run.note_breach(target, Mode::Write, from);
            }
        }
        Err(fault) => run.abandon_at(fault, from),
    }
}

unsafe extern "C" fn meet(
    run: *const c_void,
    meeting: c_int,
    mask: u32,
    value: u64,
    file: *const c_char,
    line: u32,
) -> u64 {
    // SAFETY: the library passes back the run that was attached.
    let run = unsafe { &*run.cast::<Run<'_>>() };
    let meeting = [Meeting::Block, Meeting::Warp(mask), Meeting::Active][meeting as usize];
    run.barrier.set(Barrier {
        file,
        line,
        number: mask,
    });
    run.stop(Some((meeting, value)))
}

unsafe extern "C" fn fence(run: *const c_void) {
    // SAFETY: the library passes back the run that was attached.
    unsafe { &*run.cast::<Run<'_>>() }.hazards().fence();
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
        let deed = format!("{} at {}({line})", text_at(what), text_at(file));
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
