//! Checking that ranks in other processes make the same calls, without making the host wait.
//!
//! Each call travels with the [hash](Signature::hash) of its signature, in the same NCCL group. A
//! second launch would double the host's time.
//!
//! A call has a *slot* of two words in pinned memory, a source and a result. Both start with this rank's hash.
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
//! NCCL runs a group's larger collectives first. If ranks disagree so much that those never end, the
//! hashes are never exchanged, and the error is the communicator's timeout.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cuspan_core::{Device, Error, ErrorKind, PinnedBuffer, Result, Stream, interop};
use cuspan_sys::driver::CUstreamWaitValue_flags;
use parking_lot::Mutex;

use super::Reduction;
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
    /// Whether the exchange frees the slot. Otherwise dropping the ticket does.
    is_handed_over: bool,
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
    fn has_changed(&self) -> bool {
        self.slot.word(Slot::RESULT).load(Ordering::Acquire) != self.hash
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
    pub(super) fn new(rank: usize, device: Device) -> Result<Arc<Self>> {
        let exchange = Self {
            rank,
            device,
            slots: Mutex::default(),
        };
        let slot = exchange.add_page()?;
        exchange.slots.lock().free.push(slot);
        Ok(Arc::new(exchange))
    }

    /// Puts `hash` in a free slot. In a capture, the slot is the graph's until the ticket is dropped.
    pub(super) fn ticket(self: &Arc<Self>, signature: Signature, hash: u64) -> Result<Ticket> {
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
            is_handed_over: false,
        })
    }

    /// Returns one of the page's slots, and leaves the others free.
    fn add_page(&self) -> Result<Slot> {
        let words = SLOTS_PER_PAGE * WORDS_PER_SLOT;
        let page = Arc::new(interop::outside_capture(|| {
            PinnedBuffer::zeros(self.device, words)
        })?);
        let mut slots = self.slots.lock();
        for index in (WORDS_PER_SLOT..words).step_by(WORDS_PER_SLOT) {
            let page = page.clone();
            slots.free.push(Slot { page, index });
        }
        Ok(Slot { page, index: 0 })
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

    /// Returns an error if a call is being held.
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
    /// The target and the source of the call that carries the hash.
    pub(super) fn addresses(&self) -> [u64; 2] {
        [Slot::RESULT, Slot::SOURCE].map(|word| self.check.slot.address(word))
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

    /// Has `stream`, on which the call has just been queued, go on only if the result is unchanged.
    /// The caller's scope has the stream.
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
