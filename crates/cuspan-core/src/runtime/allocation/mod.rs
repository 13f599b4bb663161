//! Untyped memory with its pending accesses: what every buffer and view refers to.

mod contents;
mod free;
mod pending_frees;
mod pool;
mod region;
mod reservation;
mod resource;

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cuspan_order::sync::Mutex;

use contents::NoContents;
pub(super) use contents::{note_writes_to_results, past_unwritten_results};
pub(super) use pending_frees::{FreeCount, mark_frees, record_mark};
pub(crate) use pending_frees::{PendingFrees, destroy_pool_after_frees};
pub(crate) use pool::RawPool;
pub(crate) use region::{Region, Touch};
pub use reservation::MappingVersion;
pub(crate) use reservation::Reservation;
pub use resource::{MemoryResource, PlainResource};

use super::idle::{Deferred, Spare, WaitsFor};
use super::usage::{Account, Charge, Name};
use super::{Context, Current, Tracked, Tracker, WeakList, Work, graphed, notify, order};
use crate::driver::{Owned, Release, as_scope, retry_once};
use crate::error::{Bytes, Error, ErrorKind, Result};

pub(crate) type Allocation = Owned<Block>;

pub(crate) struct Block {
    /// It changes only when a capture moves a buffer out of shared scratch memory, before any work can use it.
    pub(crate) address: AtomicU64,
    pub(crate) bytes: usize,
    /// How many more bytes were allocated than its buffer has.
    pub(crate) padding: usize,
    pub(crate) place: Place,
    /// Whether granting peer access maps it. We cannot map all that other libraries allocate.
    pub(crate) peer_mapped: bool,
    /// Whether it is known to be mapped for peers through its pool or its address space. Other memory
    /// relies on the grant between two contexts, which any library can withdraw.
    pub(crate) has_own_grant: bool,
    /// Only a growable buffer has this. It is address space, of which the part below its tracker's limit is mapped.
    pub(crate) unmappings: Option<reservation::Unmappings>,
    /// Whether it is another library's, for the length of a closure.
    pub(crate) is_borrowed: bool,
    pub(crate) context: Context,
    pub(crate) tracker: Tracker,
    pub(crate) name: Mutex<Option<Arc<Name>>>,
    pub(crate) charge: OnceLock<Charge>,
    /// Only a buffer that was allocated in a capture has one.
    pub(crate) no_contents: Mutex<Option<Box<NoContents>>>,
    pub(crate) backing: Mutex<Backing>,
    /// Who is offered it when its buffer is dropped.
    pub(crate) recycler: Option<Arc<dyn Recycler>>,
}

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    Pinned,
    Managed,
}

/// How the memory is given back.
#[derive(Default)]
pub(crate) enum Backing {
    #[default]
    None,
    /// In stream order, by a resource whose `deallocate` does this kind of work.
    Resource(Arc<dyn MemoryResource>, Work),
    /// By a function, which has to see to the pending work.
    Other(Box<dyn FnOnce(Block) -> Result<()> + Send>),
}

/// Keeps the allocations of dropped buffers for the next ones.
pub(crate) trait Recycler: Send + Sync {
    /// Nothing else has the allocation. `only_user` is the id of the stream that
    /// all its pending work is on, if there is one. This is called from a `Drop`.
    fn recycle(&self, allocation: Arc<Allocation>, only_user: Option<u64>);

    /// A buffer whose block had so many bytes of padding is gone.
    fn end_padding(&self, bytes: usize);
}

/// A buffer's handle to its allocation.
pub(crate) struct BufferMemory(ManuallyDrop<Arc<Allocation>>);

impl BufferMemory {
    #[inline]
    pub(crate) fn new(allocation: Arc<Allocation>) -> Self {
        Self(ManuallyDrop::new(allocation))
    }
}

impl Deref for BufferMemory {
    type Target = Arc<Allocation>;

    #[inline]
    fn deref(&self) -> &Arc<Allocation> {
        &self.0
    }
}

impl Drop for BufferMemory {
    fn drop(&mut self) {
        // SAFETY: the field is never used again.
        let mut allocation = unsafe { ManuallyDrop::take(&mut self.0) };
        if allocation.recycler.is_some()
            && let Some(block) = Arc::get_mut(&mut allocation)
            && let Some(recycler) = block.recycler.clone()
        {
            *block.name.get_mut() = None;
            block.end_padding();
            block.tracker.order_kept();
            let only_user = block.tracker.only_user();
            recycler.recycle(allocation, only_user);
        }
    }
}

impl Backing {
    /// Waits on the host for the pending work, then calls `free` with the address and the context current.
    pub(crate) fn when_unused(free: impl FnOnce(u64) -> Result<()> + Send + 'static) -> Self {
        Self::Other(Box::new(|block| match block.wait_and_enter() {
            Ok(_current) => as_scope(|| free(block.address())),
            Err(error) => {
                // What `free` holds may be the memory itself.
                std::mem::forget(free);
                Err(error)
            }
        }))
    }

    /// Calls `free` with the address and the context current, once the pending work is complete
    /// and the contexts that `free` waits for are idle. This waits for neither. Until then, an
    /// allocation that wants `spare` may take the memory over.
    pub(crate) fn when_idle(
        waits_for: WaitsFor,
        spare: Option<Spare>,
        free: impl FnOnce(u64) -> Result<()> + Send + 'static,
    ) -> Self {
        Self::Other(Box::new(move |block| {
            block.free_when_idle(waits_for, spare, free)
        }))
    }

    /// Calls `free` once the pending work is complete, without waiting for that.
    pub(crate) fn when_complete(free: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::Other(Box::new(|block| {
            notify::release_after(&[&block.tracker], Box::new(free))
        }))
    }

    /// The memory lies in `whole` at `offset`, which takes over the pending work.
    pub(crate) fn part_of(whole: Arc<dyn Tracked>, offset: usize) -> Self {
        Self::Other(Box::new(move |block| {
            whole.tracker().absorb(block.tracker, offset);
            Ok(())
        }))
    }
}

impl Block {
    #[inline(always)]
    pub(crate) fn new(
        address: u64,
        bytes: usize,
        place: Place,
        context: Context,
        backing: Backing,
    ) -> Self {
        let (tracker, name, charge) = Default::default();
        let backing = Mutex::new(cuspan_order::sync::Rank::Leaf, backing);
        Self {
            address: address.into(),
            bytes,
            padding: 0,
            place,
            peer_mapped: false,
            has_own_grant: false,
            context,
            tracker,
            name,
            charge,
            no_contents: Mutex::default(),
            unmappings: None,
            is_borrowed: false,
            backing,
            recycler: None,
        }
    }

    /// Makes it as large as what was allocated for it.
    #[inline]
    fn end_padding(&mut self) {
        if self.padding > 0
            && let Some(recycler) = &self.recycler
        {
            recycler.end_padding(self.padding);
            self.bytes += std::mem::take(&mut self.padding);
        }
    }

    pub(crate) fn is_growable(&self) -> bool {
        self.unmappings.is_some()
    }

    #[inline(always)]
    pub(crate) fn share(self) -> Arc<Allocation> {
        Arc::new(Owned::new(self))
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address.load(Ordering::Relaxed)
    }

    pub(crate) fn name(&self) -> Option<String> {
        // In a forked child the lock may be held for good.
        if crate::driver::is_forked() {
            None
        } else {
            self.name.lock().as_ref().map(|name| name.text.clone())
        }
    }

    /// Reports list it with so many `bytes`.
    pub(crate) fn set_name(&self, text: String, bytes: usize) {
        // As in `name`.
        if !crate::driver::is_forked() {
            let name = Arc::new(Name {
                text,
                bytes,
                place: self.place,
            });
            WeakList::of(self.context.device()).add(&name);
            *self.name.lock() = Some(name);
        }
    }

    /// Counts it until it is freed.
    pub(crate) fn count_as(&self, account: Account) {
        self.charge
            .get_or_init(|| Charge::new(self.context.device(), account, self.bytes));
    }

    /// What an error calls it, if it has a name, or else `otherwise`.
    pub(crate) fn called(&self, otherwise: &str) -> String {
        self.name()
            .map_or_else(|| otherwise.into(), |name| format!("buffer {name:?}"))
    }

    /// What an error adds to say which buffer it means: nothing unless that has a name.
    pub(crate) fn of_name(&self) -> String {
        self.name()
            .map(|name| format!(" of buffer {name:?}"))
            .unwrap_or_default()
    }

    /// Changes how it is given back.
    pub(crate) fn set_backing(&self, backing: Backing) {
        let before = std::mem::replace(&mut *self.backing.lock(), backing);
        drop(before);
    }

    /// Gives a capture's temporary its lasting memory. It opens to work once that is written.
    pub(crate) fn settle(&self, address: u64, backing: Backing) {
        self.address.store(address, Ordering::Relaxed);
        self.set_backing(backing);
        self.await_contents();
    }

    /// See [`Backing::when_idle`].
    fn free_when_idle(
        self,
        waits_for: WaitsFor,
        spare: Option<Spare>,
        free: impl FnOnce(u64) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        // What `free` holds may be the memory itself, which leaks if the work cannot be waited for.
        let free = ManuallyDrop::new(free);
        let own_work = notify::events_before_release(&[&self.tracker])?;
        let free = ManuallyDrop::into_inner(free);

        let address = self.address();
        // A growable buffer's size is that of its address space.
        let bytes = self.bytes.min(self.tracker.limit());
        let device = self.context.device();
        let context = self.context.unleased();
        let charge = self.charge;
        let call = move || {
            let _counted_until_now = charge;
            let free = ManuallyDrop::new(free);
            let _current = retry_once(|| context.enter())?;
            as_scope(|| ManuallyDrop::into_inner(free)(address))
        };
        let mut deferred = Deferred::new(waits_for, call)
            .after(own_work)
            .freeing(bytes, self.place, device);
        if let Some(spare) = spare {
            deferred = deferred.offering(spare, address);
        }
        deferred.submit();
        Ok(())
    }

    pub(crate) fn wait_and_enter(&self) -> Result<Current> {
        retry_once(|| {
            self.context
                .enter()
                .and_then(|current| order::wait_unused(&self.tracker).map(|()| current))
        })
    }
}

impl Tracked for Allocation {
    #[inline]
    fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    fn describe(&self) -> String {
        self.called("a buffer")
    }

    fn identify(&self) -> String {
        self.name()
            .unwrap_or_else(|| format!("{} at {:#x}", Bytes(self.bytes), self.address()))
    }

    fn memory(&self) -> Option<&Block> {
        Some(self)
    }

    fn refusal(&self) -> Error {
        if self.is_growable() {
            let why = match self.tracker.limit() {
                0 => "it is asleep or empty, so wake it or grow it first".into(),
                limit => format!(
                    "it has shrunk to {}, and the work reaches past that, so grow it first",
                    Bytes(limit)
                ),
            };
            return Error::invalid(format!(
                "cannot use {}: {why}",
                self.called("a growable buffer")
            ));
        }
        if self.is_borrowed {
            let what: String = self.called("memory");
            return Error::new(
                ErrorKind::InUse,
                format!("cannot use {what} that was borrowed, outside its loan"),
            );
        }
        self.lack_of_contents()
    }
}

impl Release for Block {
    fn release(mut self) -> Result<()> {
        graphed::note_release();
        self.end_padding();
        match std::mem::take(self.backing.get_mut()) {
            Backing::None => Ok(()),
            // The allocation failed.
            Backing::Resource(..) if self.address() == 0 => Ok(()),
            Backing::Resource(resource, work) => free::free_in_order(self, &resource, work),
            Backing::Other(free) => free(self),
        }
    }
}
