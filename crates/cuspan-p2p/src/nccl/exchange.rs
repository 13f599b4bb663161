//! Checking that ranks in other processes make the same calls, without making the host wait.
//!
//! Each call travels with the [hash](Signature::hash) of its signature, in the same NCCL group. A
//! second launch would double the host's time.
//!
//! A call has a *slot* in pinned memory, with a source and a result. Both start with this rank's hash.
//!
//! | Call | What happens to the slot |
//! | --- | --- |
//! | collectives | The result becomes the average of all ranks' sources. |
//! | a send | The source is sent behind the message. |
//! | a receive | The result becomes the sender's source. |
//!
//! If the ranks agree, the result is unchanged. Otherwise the call has given garbage, which later
//! calls must not pass on, in this communicator or another. Two things see to that:
//!
//! - **A hold.** After the call, its stream waits until the result equals the hash. So a changed result
//!   stops the stream, until the [watchdog](super::watchdog) has marked all later work as failed.
//! - **Spoiling.** A communicator that fails sets the sources of its pending calls to zero. Any of
//!   those calls that still runs then changes the other ranks' results.
//!
//! The hold also stops a stream whose [lease](super::lease) has lapsed. The lease's kernel shows that
//! by inverting the bits of the result.
//!
//! NCCL runs a group's larger collectives first. If ranks disagree so much that those never end, the
//! hashes are never exchanged, and the error is the communicator's timeout.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cuspan_core::{Context, Device, Error, ErrorKind, PinnedBuffer, Result, Stream, interop};
use cuspan_sys::driver::CUstreamWaitValue_flags;
use parking_lot::Mutex;

use super::Reduction;
use super::lease::{LeaseKernel, LeaseWords};
use super::operation::Kind;
use super::signature::Signature;

/// Each slot has a cache line, since the host writes one while the GPU writes another.
const WORDS_PER_SLOT: usize = 8;
const SLOTS_PER_PAGE: usize = 512;

/// One rank's slots.
pub(super) struct Exchange {
    rank: usize,
    device: Device,
    slots: Mutex<Slots>,
    /// Its `CLOCK` word has the time at which the lease starts.
    lease: Slot,
    lease_kernel: Arc<LeaseKernel>,
}

#[derive(Default)]
struct Slots {
    free: Vec<Slot>,
    /// Those of calls that have yet to be verified, each with the operation's number. Oldest first.
    eager: VecDeque<(u64, Check)>,
    /// Those of graphs, by their addresses.
    captured: BTreeMap<u64, Check>,
    is_spoiled: bool,
}

#[derive(Clone)]
struct Slot {
    page: Arc<PinnedBuffer<u64>>,
    index: usize,
}

/// A slot that is in use.
#[derive(Clone)]
struct Check {
    slot: Slot,
    hash: u64,
    /// The call, or the first of a group's collectives.
    signature: Signature,
}

/// A slot for one call, taken before the call is queued.
pub(super) struct Ticket {
    exchange: Arc<Exchange>,
    check: Check,
    duties: Duties,
    /// Whether the exchange frees the slot. Otherwise dropping the ticket does.
    is_handed_over: bool,
}

/// What a call needs a slot for.
#[derive(Clone, Copy)]
pub(super) struct Duties {
    /// The hash that travels with the call. A group has one for all of a rank's collectives.
    pub(super) hash: Option<u64>,
    /// A group checks the lease once on each stream that receives data.
    pub(super) checks_lease: bool,
}

/// Calls whose streams are held only because the lease had lapsed.
pub(super) struct LapsedCalls(Vec<Check>);

impl LapsedCalls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn release(self) {
        for check in self.0 {
            check.reset_result();
        }
    }
}

/// The call that carries the hash of a call of this kind.
pub(super) fn carrier(kind: Kind) -> Signature {
    let carrier = match kind {
        Kind::Send(_) | Kind::Receive(_) => kind,
        // Unlike a sum, an average can be taken again and again. Unlike a maximum, it is changed by
        // the zeros that a rank may send if it is in another call.
        _ => Kind::AllReduce(Reduction::Average.over::<u64>()),
    };
    Signature::new::<u64>(carrier, 1)
}

impl Slot {
    const RESULT: usize = 0;
    const SOURCE: usize = 1;
    /// A time of the GPU's clock, in nanoseconds.
    const CLOCK: usize = 2;

    /// Returns the first slot of a new page, and the others.
    fn allocate(device: Device) -> Result<(Self, impl Iterator<Item = Self>)> {
        let words = SLOTS_PER_PAGE * WORDS_PER_SLOT;
        let page = Arc::new(interop::outside_capture(|| {
            PinnedBuffer::zeros(device, words)
        })?);
        let slot_at = move |index: usize| Self {
            page: page.clone(),
            index,
        };
        let first = slot_at(0);
        let others = (WORDS_PER_SLOT..words).step_by(WORDS_PER_SLOT).map(slot_at);
        Ok((first, others))
    }

    fn address(&self, word: usize) -> u64 {
        self.page.address() + ((self.index + word) * size_of::<u64>()) as u64
    }

    fn word(&self, word: usize) -> &AtomicU64 {
        let pointer = std::ptr::with_exposed_provenance_mut(self.address(word) as usize);
        // SAFETY: the word lies in the page, which this keeps alive. The host uses these words only
        // atomically, and the GPU writes each with one store.
        unsafe { AtomicU64::from_ptr(pointer) }
    }
}

impl Check {
    fn result(&self) -> u64 {
        self.slot.word(Slot::RESULT).load(Ordering::Acquire)
    }

    fn has_lapsed(&self) -> bool {
        self.result() == !self.hash
    }

    fn has_changed(&self) -> bool {
        let result = self.result();
        result != self.hash && result != !self.hash
    }

    fn reset_result(&self) {
        let result = self.slot.word(Slot::RESULT);
        result.store(self.hash, Ordering::Release);
    }

    fn spoil(&self) {
        self.slot.word(Slot::SOURCE).store(0, Ordering::Release);
    }
}

impl Slots {
    fn in_use(&self) -> impl Iterator<Item = &Check> {
        let eager = self.eager.iter().map(|(_, check)| check);
        eager.chain(self.captured.values())
    }
}

impl Exchange {
    pub(super) fn new(rank: usize, context: &Context) -> Result<Arc<Self>> {
        let (lease, others) = Slot::allocate(context.device())?;
        let slots = Slots {
            free: others.collect(),
            ..Slots::default()
        };
        Ok(Arc::new(Self {
            rank,
            device: context.device(),
            slots: Mutex::new(slots),
            lease,
            lease_kernel: LeaseKernel::load(context)?,
        }))
    }

    /// Puts the hash in a free slot. In a capture, the slot is the graph's until the ticket is dropped.
    pub(super) fn ticket(self: &Arc<Self>, signature: Signature, duties: Duties) -> Result<Ticket> {
        let hash = duties.hash.unwrap_or_default();
        let free = self.slots.lock().free.pop();
        let slot = match free {
            Some(slot) => slot,
            None => self.add_page()?,
        };
        slot.word(Slot::SOURCE).store(hash, Ordering::Release);
        let check = Check {
            slot,
            hash,
            signature,
        };
        check.reset_result();
        if interop::is_capturing() {
            let mut slots = self.slots.lock();
            if slots.is_spoiled {
                check.spoil();
            }
            let address = check.slot.address(Slot::RESULT);
            slots.captured.insert(address, check.clone());
        }
        Ok(Ticket {
            exchange: self.clone(),
            check,
            duties,
            is_handed_over: false,
        })
    }

    /// Returns one of the page's slots, and leaves the others free.
    fn add_page(&self) -> Result<Slot> {
        let (first, others) = Slot::allocate(self.device)?;
        self.slots.lock().free.extend(others);
        Ok(first)
    }

    /// Verifies the operations up to `number`, which are complete, and frees the slots of earlier ones.
    pub(super) fn verify(&self, number: u64) -> Result<()> {
        let mut slots = self.slots.lock();
        for (_, check) in slots.eager.iter().take_while(|(own, _)| *own <= number) {
            // A hold compares only 32 of the bits.
            if check.has_changed() {
                return Err(self.disagreement(check));
            }
        }
        // The last one may be complete on only one of its streams, and another has yet to pass its hold.
        while let Some((_, check)) = slots.eager.front().filter(|(own, _)| *own < number) {
            let slot = check.slot.clone();
            slots.eager.pop_front();
            slots.free.push(slot);
        }
        Ok(())
    }

    /// Returns an error if a call is being held because the ranks disagree.
    pub(super) fn verify_pending(&self) -> Result<()> {
        match self.slots.lock().in_use().find(|check| check.has_changed()) {
            Some(check) => Err(self.disagreement(check)),
            None => Ok(()),
        }
    }

    /// Makes the other ranks reject every call of this rank that has yet to run.
    pub(super) fn spoil(&self) {
        let mut slots = self.slots.lock();
        slots.is_spoiled = true;
        for check in slots.in_use() {
            check.spoil();
        }
    }

    /// Lets the streams that are being held go on. All work behind them must be marked as failed.
    /// Each later call can hold its stream again, so this has to be repeated.
    pub(super) fn release_holds(&self) {
        for check in self.slots.lock().in_use() {
            check.reset_result();
        }
    }

    pub(super) fn lapsed_calls(&self) -> LapsedCalls {
        let slots = self.slots.lock();
        let lapsed = slots.in_use().filter(|check| check.has_lapsed());
        LapsedCalls(lapsed.cloned().collect())
    }

    /// The latest time that the lease's kernel has left in a slot in use since the last call of this, or else zero.
    pub(super) fn take_gpu_time(&self) -> Duration {
        let mut latest: u64 = 0;
        for check in self.slots.lock().in_use() {
            latest = latest.max(check.slot.word(Slot::CLOCK).swap(0, Ordering::AcqRel));
        }
        Duration::from_nanos(latest)
    }

    pub(super) fn set_lease_start(&self, gpu_time: Duration) {
        let start = self.lease.word(Slot::CLOCK);
        start.store(gpu_time.as_nanos() as u64, Ordering::Release);
    }

    pub(super) fn lease_kernel(&self) -> &LeaseKernel {
        &self.lease_kernel
    }

    fn disagreement(&self, check: &Check) -> Error {
        let message = format!(
            "the ranks disagree: where rank {} made its {} ({}), another process made a call with another \
             operation, length, type, reduction or root, or with the result of a call that had failed",
            self.rank,
            check.signature.summary(),
            check.signature.details()
        );
        interop::error(ErrorKind::Collective, message)
    }
}

impl Ticket {
    /// The target and the source of the call that carries the hash, if one does.
    pub(super) fn addresses(&self) -> Option<[u64; 2]> {
        self.duties.hash?;
        Some([Slot::RESULT, Slot::SOURCE].map(|word| self.check.slot.address(word)))
    }

    /// For an eager call: has the slot verified and freed once the operation `number` is complete.
    pub(super) fn verify_after(&mut self, number: u64) {
        let mut slots = self.exchange.slots.lock();
        if slots.is_spoiled {
            self.check.spoil();
        }
        slots.eager.push_back((number, self.check.clone()));
        self.is_handed_over = true;
    }

    /// Has the lease checked on `stream`, on which the call has just been queued, if that is this
    /// ticket's duty. The caller's scope has the stream, whose context is current, and [holds](Self::hold) it next.
    pub(super) fn check_lease(&self, stream: &Stream) -> Result<()> {
        if !self.duties.checks_lease {
            return Ok(());
        }
        let words = LeaseWords {
            lease_start: self.exchange.lease.address(Slot::CLOCK),
            clock: self.check.slot.address(Slot::CLOCK),
            result: self.check.slot.address(Slot::RESULT),
        };
        // SAFETY: the words are pinned memory that stays until the call is complete, or its graph is gone.
        unsafe {
            self.exchange
                .lease_kernel
                .launch(stream, words, self.check.hash)
        }
    }

    /// Has `stream`, on which the call has just been queued, go on only if the result is unchanged.
    /// The caller's scope has the stream, whose context is current.
    pub(super) fn hold(&self, stream: &Stream) -> Result<()> {
        // Nothing changes a sender's result.
        if matches!(self.check.signature.kind, Kind::Send(_)) {
            return Ok(());
        }
        let wait = interop::driver()?.cuStreamWaitValue32_v11070()?;
        let address = self.check.slot.address(Slot::RESULT);
        let low_half = self.check.hash as u32;
        let equals = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_EQ.0;
        // SAFETY: the word is pinned memory that stays until the call is complete, or its graph is gone.
        let code = unsafe { wait(stream.as_raw(), address, low_half, equals) };
        interop::check(
            code,
            "cuStreamWaitValue32",
            || "have a stream wait until the ranks agree",
        )
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if !self.is_handed_over {
            let slot = &self.check.slot;
            let mut slots = self.exchange.slots.lock();
            slots.captured.remove(&slot.address(Slot::RESULT));
            slots.free.push(slot.clone());
        }
    }
}
