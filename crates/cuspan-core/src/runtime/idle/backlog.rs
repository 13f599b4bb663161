//! The calls that have been put off, and the thread that makes them.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, ReentrantMutex};

use super::survey::{self, Permit, Progress, Wanted};
use super::{PAUSE, Patience, WaitsFor};
use crate::driver::{self, Relaxed};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::notify::CleanUp;
use crate::runtime::order::{self, Recorded};
use crate::runtime::{Device, Place};

/// How far the backlog may grow by memory that is allocated and dropped while it is stuck.
const MOST_GROWTH: usize = 1 << 30;
/// What an entry counts as at least, which bounds the number of entries too.
const LEAST_BYTES: usize = 64 << 10;
/// After this long without an idle moment, streams that keep moving are good enough.
const MOST_DELAY: Duration = Duration::from_secs(1);
/// They are good enough at once for a backlog of more entries than this. The driver keeps the memory
/// for the most graphs that were ever alive, so a long backlog would cost memory for good.
const LONG_BACKLOG: usize = 16;
/// A drop leaves a longer backlog than this to the background thread.
const MOST_SWEPT_BY_A_DROP: usize = 8;
/// A sweep asks about at most this many streams for each call that it makes, on average.
const STREAMS_PER_CALL: usize = 8;
/// The background thread's pause doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// A clean-up or a set-up that may have to be put off.
#[must_use = "it does nothing until it is submitted"]
pub(crate) struct Deferred {
    waits_for: WaitsFor,
    call: CleanUp,
    /// Events that cover the work on what is released.
    own_work: Vec<Arc<Recorded>>,
    /// A further test that must pass first. It never waits.
    is_due: Option<Box<dyn FnMut() -> bool + Send>>,
    bytes: usize,
    /// The GPU whose memory the call gives back.
    gpu: Option<Device>,
    /// The memory that the call would free, if an allocation may take that instead.
    spare: Option<(Spare, u64)>,
    since: Instant,
}

/// What two allocations must have in common for one to take over the other's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spare {
    pub(crate) place: Place,
    /// The address of the context's handle.
    pub(crate) context: usize,
    pub(crate) numa_node: Option<u32>,
    pub(crate) bytes: usize,
}

struct Backlog {
    /// Oldest first. A sweep takes them out while it looks at them.
    entries: VecDeque<Deferred>,
    /// What all entries count as, including those that a sweep has taken out.
    bytes: usize,
    /// What has been allocated since the backlog was last empty.
    allocated: usize,
    has_thread: bool,
    is_exiting: bool,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    entries: VecDeque::new(),
    bytes: 0,
    allocated: 0,
    has_thread: false,
    is_exiting: false,
});

/// Held for a sweep, so that one sweep does not miss the entries that another has taken out. The
/// value says whether the holder is in a sweep already, as it is when a clean-up drops something.
static SWEEPING: ReentrantMutex<Cell<bool>> = ReentrantMutex::new(Cell::new(false));

impl Deferred {
    pub(crate) fn new(
        waits_for: WaitsFor,
        call: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Self {
        Self {
            waits_for,
            call: Box::new(call),
            own_work: Vec::new(),
            is_due: None,
            bytes: LEAST_BYTES,
            gpu: None,
            spare: None,
            since: Instant::now(),
        }
    }

    /// The call must come after these events.
    pub(crate) fn after(mut self, own_work: Vec<Arc<Recorded>>) -> Self {
        self.own_work = own_work;
        self
    }

    /// The call must come after `is_due` has returned `true`.
    pub(crate) fn once(mut self, is_due: impl FnMut() -> bool + Send + 'static) -> Self {
        self.is_due = Some(Box::new(is_due));
        self
    }

    /// The call gives back so much memory of `device`, or of the host.
    pub(crate) fn freeing(mut self, bytes: usize, place: Place, device: Device) -> Self {
        self.bytes = bytes.max(LEAST_BYTES);
        self.gpu = (place != Place::Pinned).then_some(device);
        self
    }

    /// Lets [`take_spare`] have the memory at `address`. The call is then dropped, and not made.
    pub(crate) fn offering(mut self, spare: Spare, address: u64) -> Self {
        self.spare = Some((spare, address));
        self
    }

    /// Makes the call now if that waits for nothing, and else later.
    pub(crate) fn submit(self) {
        // With many entries waiting, sweeping them all on each drop would take quadratic time.
        if self.add_to_backlog() <= MOST_SWEPT_BY_A_DROP {
            sweep_briefly();
        }
        ensure_thread();
    }

    /// Leaves the call to a sweep. Unlike [`submit`](Self::submit), this may be called under any
    /// lock.
    pub(crate) fn submit_for_later(self) {
        self.add_to_backlog();
        ensure_thread();
    }

    /// Returns how many entries the backlog has now.
    fn add_to_backlog(self) -> usize {
        let mut backlog = BACKLOG.lock();
        backlog.bytes += self.bytes;
        backlog.entries.push_back(self);
        backlog.entries.len()
    }

    fn frees(&self, device: Device, dropped_by: Instant) -> bool {
        self.gpu == Some(device) && self.since <= dropped_by
    }

    fn is_ready(&mut self) -> bool {
        self.own_work.retain(|event| {
            !event.snapshot.end().is_complete() && !survey::is_over(order::query_event(event))
        });
        self.own_work.is_empty() && self.is_due.as_mut().is_none_or(|is_due| is_due())
    }

    fn run(self) {
        // A panic in the user's clean-up has nobody to go to, and must not stop the others.
        if catch_unwind(AssertUnwindSafe(|| driver::release(self.call))).is_err() {
            tracing::error!("a clean-up that was put off has panicked");
        }
        forget_bytes(self.bytes);
    }
}

fn forget_bytes(bytes: usize) {
    let mut backlog = BACKLOG.lock();
    backlog.bytes -= bytes;
    if backlog.bytes == 0 {
        backlog.allocated = 0;
    }
}

pub(crate) fn is_exiting() -> bool {
    BACKLOG.lock().is_exiting
}

fn is_empty() -> bool {
    BACKLOG.lock().bytes == 0
}

type Need = (WaitsFor, Wanted);

/// A permit that a sweep uses for a run of entries.
struct Granted {
    need: Need,
    _permit: Permit,
    /// After so many calls the streams are looked at again, since they may have got new work.
    calls_left: usize,
}

impl Granted {
    fn ask(need: &Need) -> Option<Self> {
        let permit = survey::enter(&need.0, need.1)?;
        Some(Self {
            need: need.clone(),
            calls_left: 1 + permit.streams / STREAMS_PER_CALL,
            _permit: permit,
        })
    }
}

/// Goes through the backlog until no entry can run. `wanted` says what an entry needs of the
/// streams, or `None` to leave it. Returns whether any entry has run.
fn sweep(mut wanted: impl FnMut(&Deferred) -> Option<Wanted>) -> bool {
    let is_sweeping = SWEEPING.lock();
    if is_sweeping.replace(true) {
        return false;
    }
    let _relaxed = Relaxed::if_guest();
    let mut has_run_any = false;
    let mut left: VecDeque<Deferred> = VecDeque::new();
    let mut refused: Vec<Need> = Vec::new();
    let mut granted: Option<Granted> = None;
    loop {
        // A call may add entries, so they are taken one at a time. A permit holds contexts, and
        // dropping a context adds an entry too.
        let mut next = BACKLOG.lock().entries.pop_front();
        if next.is_none() && granted.take().is_some() {
            next = BACKLOG.lock().entries.pop_front();
        }
        let Some(mut entry) = next else {
            break;
        };
        let need: Option<Need> = wanted(&entry).map(|wanted| (entry.waits_for.clone(), wanted));
        let Some(need) = need.filter(|need| !refused.contains(need)) else {
            left.push_back(entry);
            continue;
        };
        granted = granted
            .filter(|granted| granted.need == need && granted.calls_left > 0)
            .or_else(|| Granted::ask(&need));
        match &mut granted {
            Some(granted) if entry.is_ready() => {
                granted.calls_left -= 1;
                entry.run();
                has_run_any = true;
            }
            Some(_) => left.push_back(entry),
            None => {
                refused.push(need);
                left.push_back(entry);
            }
        }
    }
    let mut backlog = BACKLOG.lock();
    left.append(&mut backlog.entries);
    backlog.entries = left;
    drop(backlog);
    is_sweeping.set(false);
    has_run_any
}

fn sweep_idle() -> bool {
    sweep(|_| Some(Wanted::IDLE.and_uncaptured()))
}

/// Makes the calls that need not wait, unless another thread is at it.
fn sweep_briefly() {
    let Some(_sweeping) = SWEEPING.try_lock() else {
        return;
    };
    // A second look catches work that was just ending, and saves starting the thread.
    let mut looks_left = 2;
    while looks_left > 0 && !is_empty() {
        if !sweep_idle() {
            looks_left -= 1;
        }
    }
}

/// Runs code that drops many things, and looks at the streams once for them all.
pub(crate) fn dropping_together(drops: impl FnOnce()) {
    if let Some(is_sweeping) = SWEEPING.try_lock() {
        // As inside a sweep, the drops only add their entries.
        let was_sweeping = is_sweeping.replace(true);
        drops();
        is_sweeping.set(was_sweeping);
    } else {
        drops();
    }
    sweep_briefly();
    ensure_thread();
}

/// Makes the calls that need not wait, as after a sync.
pub(crate) fn release_if_idle() {
    if !is_empty() {
        sweep_idle();
        sweep_briefly();
        ensure_thread();
    }
}

/// Frees the memory of a GPU that was dropped by `moment` and whose own work is complete, even if that
/// waits for other work. Returns whether any was freed.
pub(crate) fn release_memory_of(device: Device, moment: Instant) -> bool {
    let has_freed = sweep(|entry| entry.frees(device, moment).then_some(Wanted::UNBLOCKED));
    ensure_thread();
    has_freed
}

/// Whether memory of a GPU that was dropped by `moment` is waiting to be freed.
pub(crate) fn has_memory_of(device: Device, moment: Instant) -> bool {
    let is_sweeping = SWEEPING.lock();
    // Inside a clean-up, waiting for the others would never end.
    if is_sweeping.get() {
        return false;
    }
    let backlog = BACKLOG.lock();
    let mut entries = backlog.entries.iter();
    entries.any(|entry| entry.frees(device, moment))
}

/// Takes over dropped memory that is waiting to be freed and has no pending work.
pub(crate) fn take_spare(wanted: Spare) -> Option<u64> {
    let is_wanted = |entry: &Deferred| entry.spare.is_some_and(|(spare, _)| spare == wanted);
    let mut entry = {
        let entries = &mut BACKLOG.lock().entries;
        let oldest = entries.iter().position(is_wanted)?;
        entries.remove(oldest)?
    };
    if !entry.is_ready() {
        BACKLOG.lock().entries.push_back(entry);
        return None;
    }
    forget_bytes(entry.bytes);
    entry.spare.map(|(_, address)| address)
}

/// Bounds the backlog. It comes before each allocation whose free may be put off, and waits for
/// the GPU if too many are. `action` reads on from "cannot".
pub(crate) fn make_room<A: Display>(bytes: usize, action: impl FnOnce() -> A) -> Result<()> {
    let patience = Patience::new();
    loop {
        if try_take_room(bytes) {
            return Ok(());
        }
        if sweep(|_| Some(Wanted::UNBLOCKED)) {
            continue;
        }
        if patience.is_spent() {
            let waiting: usize = BACKLOG.lock().bytes;
            let message = format!(
                "cannot {}: {} of dropped memory cannot be freed while a stream waits for a flag, \
                 a callback or a collective; reuse buffers, or let that stream go on",
                action(),
                Bytes(waiting)
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        patience.pause();
    }
}

/// The same for a caller that can do without the allocation. It never waits, and may be called under
/// any lock.
pub(crate) fn try_take_room(bytes: usize) -> bool {
    let mut backlog = BACKLOG.lock();
    if backlog.bytes == 0 {
        return true;
    }
    let has_room = backlog.bytes.min(backlog.allocated) <= MOST_GROWTH;
    if !has_room && !SWEEPING.is_owned_by_current_thread() {
        return false;
    }
    let counted = bytes.clamp(LEAST_BYTES, MOST_GROWTH);
    backlog.allocated = backlog.allocated.saturating_add(counted);
    true
}

fn ensure_thread() {
    // A sweep that is under way on this thread comes to the new entries by itself.
    if SWEEPING.is_owned_by_current_thread() {
        return;
    }
    let mut backlog = BACKLOG.lock();
    if backlog.bytes == 0 || backlog.has_thread || backlog.is_exiting {
        return;
    }
    #[cfg(unix)]
    watch_exit();
    let thread = std::thread::Builder::new().name("cuspan-idle".into());
    match thread.spawn(serve) {
        Ok(_) => backlog.has_thread = true,
        Err(error) => tracing::warn!(%error, "a drop's clean-up waits for the next device sync"),
    }
}

/// The background thread, which ends once the backlog is empty.
fn serve() {
    let mut pause = PAUSE;
    let mut last_len: usize = 0;
    let mut watched: Vec<(WaitsFor, Progress)> = Vec::new();
    loop {
        std::thread::sleep(pause);

        let _sweeping = SWEEPING.lock();
        if is_exiting() {
            return;
        }
        let _relaxed = Relaxed::if_guest();
        let mut moving: Vec<WaitsFor> = Vec::new();
        for (waits_for, _) in watched.extract_if(.., |(_, progress)| progress.has_caught_up()) {
            moving.push(waits_for);
        }
        let len = BACKLOG.lock().entries.len();
        let is_long = len > LONG_BACKLOG;
        // Busy threads leave only short moments with no capture and no blocked stream. At the longest
        // pause, a backlog can grow faster than those moments are found.
        pause = match is_long && len != last_len {
            true => PAUSE,
            false => LONGEST_PAUSE.min(pause * 2),
        };
        last_len = len;
        sweep(|entry| {
            let wanted = Wanted::IDLE.and_uncaptured();
            if !is_long && entry.since.elapsed() < MOST_DELAY {
                return Some(wanted);
            }
            if moving.contains(&entry.waits_for) {
                return Some(Wanted::UNBLOCKED.and_uncaptured());
            }
            if !watched.iter().any(|(other, _)| *other == entry.waits_for) {
                watched.push((entry.waits_for.clone(), Progress::watch(&entry.waits_for)));
            }
            Some(wanted)
        });

        // These hold contexts, and dropping a context adds an entry.
        drop(moving);
        if is_empty() {
            watched.clear();
        }
        let mut backlog = BACKLOG.lock();
        if backlog.bytes == 0 {
            backlog.has_thread = false;
            return;
        }
    }
}

/// The driver tears itself down as the process exits, and no thread may be calling it then.
/// Handlers run in reverse order, so ours comes before the driver's.
#[cfg(unix)]
fn watch_exit() {
    extern "C" fn finish() {
        if driver::permitted().is_err() {
            return;
        }
        BACKLOG.lock().is_exiting = true;
        let start = Instant::now();
        let Some(_sweeping) = SWEEPING.try_lock_for(MOST_DELAY) else {
            return;
        };
        // Tools that look for leaks should not find what the program has dropped.
        while !is_empty() && start.elapsed() < MOST_DELAY {
            if !sweep_idle() {
                std::thread::sleep(PAUSE);
            }
        }
    }

    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler is a plain function, which takes no arguments.
    ONCE.call_once(|| _ = unsafe { libc::atexit(finish) });
}
