//! What the ranks of one communicator share when they are in one process. They may join from
//! different threads, and find each other by the id.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::Duration;

use cuspan_core::{Context, Device, ErrorKind, Result, interop};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::agreement::{Log, Part};
use super::exchange::Exchange;
use super::library::poll;
use super::members::Members;
use super::messenger::Messenger;
use super::signature::extend_hash;
use super::{UniqueId, handle, links};

static FAMILIES: Mutex<Vec<(Name, Weak<Family>)>> = Mutex::new(Vec::new());

/// The id that the first communicator was joined by and, for each split that leads to this one, which of its parent's that was and
/// the colour.
type Name = (UniqueId, Vec<(usize, u32)>);

pub(super) struct Family {
    name: Name,
    pub(super) members: Arc<Members>,
    /// Only if there are ranks in other processes, and they are checked.
    messenger: OnceCell<Arc<Messenger>>,
    /// A split takes this as its own if it needs one.
    parents_messenger: OnceCell<Weak<Messenger>>,
    devices: Mutex<Vec<Device>>,
    has_unprobed_link: AtomicBool,
    calls: Mutex<Calls>,
    /// For the graphs that are alive, which thread captured which rank's calls.
    captures: Mutex<Vec<(ThreadId, usize, Weak<CaptureMark>)>>,
    closing: Mutex<Closing>,
}

#[derive(Default)]
struct Calls {
    local_ranks: Vec<usize>,
    log: Log,
}

/// How the ranks are taken down.
#[derive(Default)]
struct Closing {
    has_ranks_elsewhere: bool,
    timeout: Duration,
}

/// It lives as long as the graph that was being captured.
pub(super) struct CaptureMark;

impl Family {
    /// Adds some of `size` ranks, and opens their links. A probe waits for its GPUs, so this comes before NCCL's
    /// set-up, while no rank can have queued a collective.
    pub(super) fn join(id: &UniqueId, size: usize, devices: &[Device]) -> Result<Arc<Self>> {
        let family = Self::of((*id, Vec::new()));
        family.members.expect(devices.len());
        let mut all_devices = family.devices.lock();
        all_devices.extend(devices);
        let opened = links::open(&all_devices, size);
        drop(all_devices);
        // The ranks that have come earlier would wait for these in vain.
        if !opened.map_err(|error| family.members.fail(&error))? {
            family.has_unprobed_link.store(true, Ordering::Release);
        }
        Ok(family)
    }

    /// Adds a rank to what this one's `nth` split gives for `color`. It has the links that are open already.
    pub(super) fn child(&self, nth: usize, color: u32, device: Device) -> Arc<Self> {
        let mut name: Name = self.name.clone();
        name.1.push((nth, color));
        let child = Self::of(name);
        child.members.expect(1);
        if let Some(messenger) = self.messenger() {
            child
                .parents_messenger
                .get_or_init(|| Arc::downgrade(messenger));
        }
        child.devices.lock().push(device);
        child
    }

    fn of(name: Name) -> Arc<Self> {
        let mut families = FAMILIES.lock();
        families.retain(|(_, family)| family.strong_count() > 0);
        let mut namesakes = families.iter().filter(|(known, _)| *known == name);
        if let Some(family) = namesakes.find_map(|(_, family)| family.upgrade()) {
            return family;
        }
        let family = Arc::new(Self {
            name: name.clone(),
            members: Members::new(),
            messenger: OnceCell::new(),
            parents_messenger: OnceCell::new(),
            devices: Mutex::default(),
            has_unprobed_link: AtomicBool::new(false),
            calls: Mutex::default(),
            captures: Mutex::default(),
            closing: Mutex::default(),
        });
        families.push((name, Arc::downgrade(&family)));
        family
    }

    /// Makes what checks a rank's calls against those of other processes, and has an abort tell them first.
    pub(super) fn create_exchange(&self, rank: usize, context: &Context) -> Result<Arc<Exchange>> {
        let (id, splits) = &self.name;
        let open = || match self.parents_messenger.get().and_then(Weak::upgrade) {
            Some(messenger) => Ok(messenger),
            None => Messenger::open(id.meeting_point()?),
        };
        let messenger = self.messenger.get_or_try_init(open)?;
        // The ranks in other processes arrive at the same key.
        let mut key = 0;
        for &(nth, color) in splits {
            key = extend_hash(key, nth as u64);
            key = extend_hash(key, color.into());
        }
        let exchange = Exchange::new(rank, context)?;
        let channel = || messenger.channel(key);
        self.members.add_exchange(&exchange, channel);
        Ok(exchange)
    }

    pub(super) fn messenger(&self) -> Option<&Arc<Messenger>> {
        self.messenger.get()
    }

    /// Notes that NCCL has set a rank up, as one of `size`.
    pub(super) fn add_rank(&self, rank: usize, size: usize, timeout: Duration) {
        self.calls.lock().local_ranks.push(rank);
        let mut closing = self.closing.lock();
        closing.has_ranks_elsewhere = self.members.count() < size;
        closing.timeout = closing.timeout.max(timeout);
    }

    /// Waits until the other threads have added their ranks. No call may be [logged](Self::log) earlier.
    pub(super) fn wait_for_all_ranks(&self, timeout: Duration) -> Result<()> {
        poll(timeout, "set up a communicator", || {
            self.members.check_not_failed()?;
            Ok(self.calls.lock().local_ranks.len() == self.members.count())
        })
    }

    /// Whether NCCL may use a link between two of its GPUs that cuspan has not probed.
    pub(super) fn has_unprobed_link(&self) -> bool {
        self.has_unprobed_link.load(Ordering::Acquire)
    }

    /// The accessor and the owner of each open link among its GPUs.
    pub(super) fn links(&self) -> Vec<(Device, Device)> {
        links::open_among(&self.devices.lock())
    }

    /// Compares a call that NCCL is about to get with those of the other ranks here.
    #[inline]
    pub(super) fn log(&self, part: Part) -> Result<()> {
        let is_to_itself = part.signature.kind.peer() == Some(part.rank);
        if self.members.count() == 1 && !is_to_itself {
            return Ok(());
        }
        let Calls { local_ranks, log } = &mut *self.calls.lock();
        log.add(part, local_ranks)
    }

    /// Refuses a thread that captures the calls of a second rank. NCCL's replays can wait for each
    /// other on the host, so each rank needs a thread and a graph.
    pub(super) fn note_capture(&self, rank: usize) -> Result<Arc<CaptureMark>> {
        let this_thread = thread::current().id();
        let mut captures = self.captures.lock();
        captures.retain(|(_, _, mark)| mark.strong_count() > 0);
        for (_, other, mark) in captures
            .iter()
            .filter(|(thread, ..)| *thread == this_thread)
        {
            match mark.upgrade() {
                Some(mark) if *other == rank => return Ok(mark),
                Some(_) => {
                    let message = format!(
                        "cannot capture the collectives of ranks {other} and {rank} on one thread, since their \
                         replays can deadlock: give each rank a thread and a graph"
                    );
                    return Err(interop::error(ErrorKind::Capture, message));
                }
                None => {}
            }
        }
        let mark = Arc::new(CaptureMark);
        captures.push((this_thread, rank, Arc::downgrade(&mark)));
        Ok(mark)
    }
}

/// NCCL cannot finish one rank before the others have begun, so they end together.
impl Drop for Family {
    fn drop(&mut self) {
        let handles = self.members.handles();
        let closing = std::mem::take(self.closing.get_mut());
        interop::release(move || {
            handle::close(handles, closing.has_ranks_elsewhere, closing.timeout);
            Ok(())
        });
    }
}
