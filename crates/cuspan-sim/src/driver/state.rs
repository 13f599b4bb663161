//! Everything the driver knows, behind one lock.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cuspan_sys::driver::CUresult;
use parking_lot::{Mutex, MutexGuard};

use super::capture::Capture;
use super::context::Context;
use super::event::Event;
use super::graph::Graph;
use super::graph::executable::Executable;
use super::graph::object::Owned;
use super::green::Share;
use super::library::Library;
use super::module::{Function, Loaded};
use super::stream::{Retired, Stream};
use crate::api::total_calls;
use crate::code::{self, Answer};
use crate::engine::{self, Condition, Engine};
use crate::finding::{FindingKind, report};
use crate::kernel::Stacks;
use crate::machine::{self, Machine};
use crate::memory::{Physical, Pool, Space};

/// A context, stream, event or other object, as the program holds it.
pub(crate) type Handle = usize;

pub(crate) type Locked = MutexGuard<'static, Sim>;

const CLEAN_UP_PAUSE: Duration = Duration::from_millis(200);
const CLEAN_UP_ROUNDS: u32 = 10;

static SIM: LazyLock<Option<Mutex<Sim>>> =
    LazyLock::new(|| machine::chosen().map(Sim::new).map(Mutex::new));
static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// None if the machine's description is bad, and in a forked child, where the lock may be held for ever.
pub(crate) fn lock() -> Option<Locked> {
    if is_forked() {
        None
    } else {
        SIM.as_ref().map(Mutex::lock)
    }
}

pub(crate) fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Marks the thread as being in the simulator.
pub(crate) struct Scope(bool);

impl Scope {
    pub(crate) fn enter() -> Self {
        Self(INSIDE.replace(true))
    }

    pub(crate) fn is_entered() -> bool {
        INSIDE.get()
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        INSIDE.set(self.0);
    }
}

pub(crate) struct Gpu {
    pub(crate) used: usize,
    /// The primary context's handle, which stays the same when it is reset.
    pub(crate) primary: Handle,
    pub(crate) retains: usize,
    /// Those that the primary context starts with.
    pub(crate) flags: u32,
    /// The pool that has been made its current one, by id.
    pub(crate) pool: Option<u64>,
}

/// A table of the live objects of one kind.
pub(crate) struct Handles<T> {
    kind: &'static str,
    live: BTreeMap<Handle, T>,
}

impl<T> Handles<T> {
    fn new(kind: &'static str) -> Self {
        Self {
            kind,
            live: BTreeMap::new(),
        }
    }

    /// A handle that is not null and not alive would be undefined behaviour on a real driver.
    fn unknown(kind: &str, handle: Handle) -> CUresult {
        if handle != 0 {
            report(
                FindingKind::BadHandle,
                format!("{kind} {handle:#x} was destroyed, or never created"),
            );
        }
        code::INVALID_HANDLE
    }

    pub(crate) fn find(&mut self, handle: Handle) -> Answer<&mut T> {
        self.live
            .get_mut(&handle)
            .ok_or_else(|| Self::unknown(self.kind, handle))
    }

    pub(crate) fn look_up(&self, handle: Handle) -> Answer<&T> {
        self.live
            .get(&handle)
            .ok_or_else(|| Self::unknown(self.kind, handle))
    }

    pub(crate) fn take(&mut self, handle: Handle) -> Answer<T> {
        self.live
            .remove(&handle)
            .ok_or_else(|| Self::unknown(self.kind, handle))
    }
}

impl<T> std::ops::Deref for Handles<T> {
    type Target = BTreeMap<Handle, T>;

    fn deref(&self) -> &Self::Target {
        &self.live
    }
}

impl<T> std::ops::DerefMut for Handles<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.live
    }
}

pub(crate) struct Sim {
    pub(crate) machine: &'static Machine,
    pub(crate) initialized: bool,
    /// The code of the kernel fault that has ruined the GPU state.
    pub(crate) fault: Option<CUresult>,
    /// The current call takes effect, but will be reported as failed.
    pub(crate) failing: bool,
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) engine: Engine,
    pub(crate) space: Space,
    pub(crate) stacks: Stacks,
    /// By an id that, unlike a pool's handle, is never used again.
    pub(crate) pools: BTreeMap<u64, Pool>,
    pub(crate) physical: Handles<Rc<Physical>>,
    pub(crate) contexts: Handles<Context>,
    pub(crate) greens: Handles<Share>,
    /// The descriptions that green contexts are made from. The driver has no call to free one.
    pub(crate) shares: Handles<Share>,
    pub(crate) streams: Handles<Stream>,
    pub(crate) retired: VecDeque<Retired>,
    /// The number of the latest operation as a context was last synced.
    pub(crate) last_context_sync: u64,
    /// The contexts whose lock is held by a call that is waiting for the GPU.
    pub(crate) locked_contexts: Vec<Handle>,
    pub(crate) events: Handles<Event>,
    pub(crate) modules: Handles<Loaded>,
    pub(crate) functions: Handles<Function>,
    pub(crate) libraries: Handles<Library>,
    /// The library of each, and its index there.
    pub(crate) kernels: Handles<(Handle, usize)>,
    pub(crate) captures: BTreeMap<Handle, Capture>,
    pub(crate) graphs: Handles<Graph>,
    /// The graph of each, and its index there.
    pub(crate) nodes: Handles<(Handle, usize)>,
    pub(crate) conditions: BTreeMap<u64, Weak<Condition>>,
    pub(crate) executables: Handles<Executable>,
    pub(crate) collectives: engine::collective::Collectives,
    pub(crate) objects: Handles<Owned>,
    last_handle: Handle,
}

// SAFETY: the `Rc`s and cells that `Sim` shares are touched only by the thread that holds its lock. The
// raw pointers in it are the program's, which hands them to the driver for use on any thread.
unsafe impl Send for Sim {}

impl Sim {
    fn new(machine: &'static Machine) -> Self {
        let gpu = |ordinal: usize| Gpu {
            used: 0,
            primary: 0x1000 + 16 * ordinal,
            retains: 0,
            flags: 0,
            pool: None,
        };
        Self {
            machine,
            initialized: false,
            fault: None,
            failing: false,
            gpus: (0..machine.gpus).map(gpu).collect(),
            engine: Engine::new(seed()),
            space: Space::default(),
            stacks: Stacks::default(),
            pools: BTreeMap::new(),
            physical: Handles::new("physical memory"),
            contexts: Handles::new("context"),
            greens: Handles::new("green context"),
            shares: Handles::new("resource description"),
            streams: Handles::new("stream"),
            retired: VecDeque::new(),
            last_context_sync: 0,
            locked_contexts: Vec::new(),
            events: Handles::new("event"),
            modules: Handles::new("module"),
            functions: Handles::new("function"),
            libraries: Handles::new("library"),
            kernels: Handles::new("kernel"),
            captures: BTreeMap::new(),
            graphs: Handles::new("graph"),
            nodes: Handles::new("graph node"),
            conditions: BTreeMap::new(),
            executables: Handles::new("executable graph"),
            collectives: Default::default(),
            objects: Handles::new("user object"),
            last_handle: 0x1000_0000,
        }
    }

    pub(crate) fn initialize(&mut self) {
        if !std::mem::replace(&mut self.initialized, true) {
            // SAFETY: both handlers are functions of this library, and the first only sets a flag.
            unsafe {
                libc::pthread_atfork(None, None, Some(after_fork));
                libc::atexit(at_exit);
            }
        }
    }

    pub(crate) fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    pub(crate) fn healthy(&self) -> Answer {
        self.fault.map_or(Ok(()), Err)
    }

    pub(crate) fn gpu(&self, device: i32) -> Answer<usize> {
        usize::try_from(device)
            .ok()
            .filter(|gpu| *gpu < self.gpus.len())
            .ok_or(code::INVALID_DEVICE)
    }
}

/// `CUSPAN_SIM_SEED`. Any text is a seed: one that is no number counts by its bytes.
fn seed() -> u64 {
    let text = std::env::var("CUSPAN_SIM_SEED").unwrap_or_default();
    let of_bytes = || {
        text.bytes().fold(0u64, |seed, byte| {
            seed.wrapping_mul(257).wrapping_add(byte.into())
        })
    };
    text.parse().unwrap_or_else(|_| of_bytes())
}

extern "C" fn after_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

extern "C" fn at_exit() {
    let _scope = Scope::enter();
    // Another thread may be in a kernel that never ends, which must not keep the process alive.
    let patience = Duration::from_secs(5);
    if let Some(mut sim) = SIM
        .as_ref()
        .filter(|_| !is_forked())
        .and_then(|sim| sim.try_lock_for(patience))
    {
        engine::finish_at_exit(&mut sim);
        await_clean_up(&mut sim);
        sim.report_leaks_at_exit();
    }
}

/// A callback may not call the driver, so it leaves its frees to another thread. While that is still calling, nothing has leaked yet.
fn await_clean_up(sim: &mut Locked) {
    for _ in 0..CLEAN_UP_ROUNDS {
        let before: u64 = total_calls();
        if !sim.engine.has_run_callbacks() || !sim.would_leak() {
            return;
        }
        MutexGuard::unlocked(sim, || std::thread::sleep(CLEAN_UP_PAUSE));
        if total_calls() == before {
            return;
        }
    }
}
