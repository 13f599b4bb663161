//! Address space whose front is mapped, and that the table of peer grants knows.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Backing, Block, Place};
use crate::driver::virtual_memory::{self, Physical};
use crate::driver::{Doing, Owned, Release, Status};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::idle::WaitsFor;
use crate::runtime::usage::{Account, Charge};
use crate::runtime::{Context, Device, peers};

/// The driver unmaps only whole mappings, so ending within one means moving what stays of it. This bounds that move,
/// and is large enough that mapping takes less time than zeroing.
const LARGEST_MAPPING: usize = 256 << 20;

/// It is unmapped when dropped, so all work on it must be complete by then.
pub(crate) type Reservation = Owned<Space>;

pub(crate) struct Space {
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    pub(crate) unmappings: Unmappings,
    account: Account,
    grain: usize,
    context: &'static Context,
    /// It is never held while waiting for the GPU.
    state: Mutex<State>,
}

/// How often a reservation has given memory back.
pub(crate) type Unmappings = Arc<AtomicU64>;

/// The physical memory that a growable buffer has at one moment. A library that maps that memory
/// for itself is left with the old memory when the buffer sleeps or shrinks.
#[derive(Clone, Debug)]
pub struct MappingVersion {
    unmappings: Weak<AtomicU64>,
    count: u64,
}

impl MappingVersion {
    pub(crate) fn now(unmappings: &Unmappings) -> Self {
        Self {
            unmappings: Arc::downgrade(unmappings),
            count: unmappings.load(Ordering::Acquire),
        }
    }

    /// Whether the buffer still exists, and has given memory back since.
    pub fn is_outdated(&self) -> bool {
        let unmappings = self.unmappings.upgrade();
        unmappings.is_some_and(|it| it.load(Ordering::Acquire) != self.count)
    }

    /// Whether the buffer has been dropped.
    pub fn is_gone(&self) -> bool {
        self.unmappings.strong_count() == 0
    }

    /// Whether both are of one buffer.
    pub fn is_of_same_buffer(&self, other: &Self) -> bool {
        self.unmappings.ptr_eq(&other.unmappings)
    }
}

#[derive(Default)]
struct State {
    /// End to end from the first byte.
    mappings: Vec<Mapping>,
    /// The other GPUs that have access.
    peers: Vec<Device>,
}

struct Mapping {
    offset: usize,
    memory: Owned<Memory>,
}

struct Memory {
    raw: Physical,
    bytes: usize,
    _charge: Charge,
}

impl Mapping {
    fn end(&self) -> usize {
        self.offset + self.memory.bytes
    }
}

impl State {
    fn end(&self) -> usize {
        self.mappings.last().map_or(0, Mapping::end)
    }
}

impl Reservation {
    /// At least `bytes`, which is at most `isize::MAX`. What it maps counts in `account`.
    pub(crate) fn reserve(device: Device, bytes: usize, account: Account) -> Result<Arc<Self>> {
        if !device.properties().virtual_memory_management_supported()? {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} has no virtual memory"),
            ));
        }
        let action = || format!("reserve {} of address space for {device}", Bytes(bytes));
        let context = Context::primary(device)?;
        let _current = context.enter()?;
        let grain = virtual_memory::grain(device.as_raw()).doing(action)?;
        let bytes = bytes.max(1).next_multiple_of(grain);
        let address = virtual_memory::reserve(bytes).doing(action)?;
        let reservation = Arc::new(Owned::new(Space {
            address,
            bytes,
            unmappings: Arc::default(),
            account,
            grain,
            context,
            state: Mutex::default(),
        }));
        peers::admit_reservation(&reservation).map(|()| reservation)
    }

    /// A block of its first `bytes`, which keeps it until the block's work is complete. The block's limit is 0.
    pub(crate) fn as_block(self: &Arc<Self>, bytes: usize, context: Context) -> Block {
        let until_unused = self.clone();
        let backing = Backing::when_idle(WaitsFor::Nothing, None, |_| {
            drop(until_unused);
            Ok(())
        });
        let block = Block::new(self.address, bytes, Place::Device, context, backing);
        block.tracker.set_limit(0);
        Block {
            peer_mapped: true,
            has_own_grant: true,
            ..block
        }
    }
}

impl Space {
    pub(crate) fn device(&self) -> Device {
        self.context.device()
    }

    /// How many bytes are mapped.
    pub(crate) fn mapped(&self) -> usize {
        self.state.lock().end()
    }

    /// Maps at least the first `bytes`, which fit in it. After a failure it is as it was.
    pub(crate) fn map_up_to(&self, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let mut state = self.state.lock();
        let (before, end) = (state.end(), bytes.next_multiple_of(self.grain));
        let mapped = (before..end)
            .step_by(LARGEST_MAPPING)
            .try_for_each(|offset| {
                let (device, bytes) = (self.device(), LARGEST_MAPPING.min(end - offset));
                let raw = Physical::create(device.as_raw(), bytes)?;
                let memory = Owned::new(Memory {
                    raw,
                    bytes,
                    _charge: Charge::new(device, self.account, bytes),
                });
                let mapping = Mapping { offset, memory };
                self.map(&mapping, &state.peers)
                    .map(|()| state.mappings.push(mapping))
            });
        if mapped.is_err() {
            // SAFETY: nothing has used the new memory.
            let _ = unsafe { self.unmap_whole(&mut state, before) };
        }
        mapped.doing(|| format!("map {} on {}", Bytes(end - before), self.device()))
    }

    /// Where the memory begins that [`unmap_from`](Self::unmap_from) would unmap or move.
    pub(crate) fn first_affected(&self, bytes: usize) -> usize {
        let (end, state) = (bytes.next_multiple_of(self.grain), self.state.lock());
        state
            .mappings
            .iter()
            .rfind(|it| it.offset < end && end < it.end())
            .map_or(end, |it| it.offset)
    }

    /// Gives back the memory after the first `bytes`. If those end within a mapping, `copy` brings what stays of it to new
    /// memory: it gets the target, the source and the size, and returns when that is done. Without memory for this, the
    /// mapping stays whole.
    ///
    /// # Safety
    /// No work may be pending or be queued meanwhile on the bytes from [`first_affected`](Self::first_affected) on, nor
    /// later on those that are no longer [mapped](Self::mapped). No other thread may be mapping or unmapping.
    pub(crate) unsafe fn unmap_from(
        &self,
        bytes: usize,
        copy: impl FnOnce(u64, u64, usize) -> Result<()>,
    ) -> Result<()> {
        let action = || format!("unmap memory of {}", self.device());
        let _current = self.context.enter()?;
        let (first, end) = (
            self.first_affected(bytes),
            bytes.next_multiple_of(self.grain),
        );
        if first < self.mapped() {
            self.unmappings.fetch_add(1, Ordering::AcqRel);
            crate::runtime::graphed::note_release();
        }
        // SAFETY: the caller's promise.
        unsafe { self.unmap_whole(&mut self.state.lock(), end) }.doing(action)?;
        if first == end {
            return Ok(());
        }
        let aside = Reservation::reserve(self.device(), end - first, self.account)?;
        match aside.map_up_to(aside.bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(()),
            mapped => mapped?,
        }
        copy(aside.address, self.address + first as u64, aside.bytes)?;
        let moved = aside.state.lock().mappings.pop();
        let Some(moved) = moved else { return Ok(()) };
        // SAFETY: the copy is complete, and the rest is the caller's promise.
        unsafe {
            aside.unmap(&moved).and_then(|()| {
                self.replace_last(Mapping {
                    offset: first,
                    ..moved
                })
            })
        }
        .doing(action)
    }

    /// After a failure the old one is put back, if that can be done.
    ///
    /// # Safety
    /// As for [`unmap`](Self::unmap), of the last mapping.
    unsafe fn replace_last(&self, new: Mapping) -> Status {
        let mut state = self.state.lock();
        let Some(old) = state.mappings.pop() else {
            return Ok(());
        };
        // SAFETY: the caller's promise.
        let replaced = unsafe { self.unmap(&old) }.and_then(|()| self.map(&new, &state.peers));
        let last = if replaced.is_ok() {
            new
        } else {
            self.map(&old, &state.peers).map(|()| old)?
        };
        state.mappings.push(last);
        replaced
    }

    /// Unmaps the mappings that start at `first` or later, going on after a failure.
    ///
    /// # Safety
    /// As for [`unmap`](Self::unmap).
    unsafe fn unmap_whole(&self, state: &mut State, first: usize) -> Status {
        let gone = state
            .mappings
            .drain(state.mappings.partition_point(|it| it.offset < first)..);
        // SAFETY: the caller's promise.
        gone.map(|mapping| unsafe { self.unmap(&mapping) })
            .fold(Ok(()), Result::and)
    }

    /// # Safety
    /// It must be mapped here, with no work pending.
    unsafe fn unmap(&self, mapping: &Mapping) -> Status {
        // SAFETY: the caller's promise.
        unsafe { virtual_memory::unmap(self.address + mapping.offset as u64, mapping.memory.bytes) }
    }

    /// Maps it right after the others, for its GPU and these. After a failure it is not mapped.
    fn map(&self, mapping: &Mapping, peers: &[Device]) -> Status {
        let (address, bytes) = (self.address + mapping.offset as u64, mapping.memory.bytes);
        // SAFETY: the range is ours and was not mapped, so nothing uses it.
        unsafe {
            mapping.memory.raw.map(address, bytes)?;
            let mut accessors = [self.device()].into_iter().chain(peers.iter().copied());
            accessors
                .try_for_each(|gpu| virtual_memory::set_access(address, bytes, gpu.as_raw(), true))
                .inspect_err(|_| drop(self.unmap(mapping)))
        }
    }

    /// Grants or withdraws another GPU's access, for what is mapped later too.
    pub(in crate::runtime) fn set_mapped(&self, accessor: Device, mapped: bool) -> Result<()> {
        let _current = self.context.enter()?;
        let mut state = self.state.lock();
        let had_access = state.peers.contains(&accessor);
        state.peers.retain(|other| *other != accessor);
        state.peers.extend(mapped.then_some(accessor));
        if state.end() == 0 || had_access == mapped {
            return Ok(());
        }
        // SAFETY: these are all its mappings, and a link is withdrawn only once its work is complete.
        unsafe { virtual_memory::set_access(self.address, state.end(), accessor.as_raw(), mapped) }
            .doing(|| {
                format!(
                    "change the access of {accessor} to virtual memory of {}",
                    self.device()
                )
            })
            .map_err(peers::as_refusal)
    }
}

impl Release for Space {
    fn release(self) -> Result<()> {
        let _current = crate::driver::retry_once(|| self.context.enter())?;
        // SAFETY: its owner has waited for all work, and nothing else has it.
        unsafe {
            self.unmap_whole(&mut self.state.lock(), 0)
                .and(virtual_memory::free(self.address, self.bytes))
        }
        .doing(|| format!("free virtual memory of {}", self.device()))
    }
}

impl Release for Memory {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the handle.
        unsafe { self.raw.release() }.doing(|| "free the memory behind virtual addresses")
    }
}
