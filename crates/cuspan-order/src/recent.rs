//! A resource's latest repeated read and write, which a stream can repeat once more without the resource's lock.
//!
//! Whoever conflicts with a recorded access needs an event or a sync of its stream, and those take the stream's turn. While
//! there has been none since, the next one will cover whatever is queued in the meantime. So the same access again has
//! nothing to wait for, and the record need not hear of it.

use crate::Backend;
use crate::range::{Access, Range};
use crate::sync::atomic::{AtomicU64, AtomicUsize, Ordering, fence};
use crate::timeline::Stamp;
use crate::turn::Turn;

/// Set in a slot's stream while the slot must not be repeated.
const INVALID: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Recent {
    /// By [`Access`].
    slots: [Slot; 2],
    /// About how many uses the record has not heard of.
    unheard: AtomicU64,
}

/// It is filled under the resource's lock, during its stream's turn.
#[derive(Default)]
struct Slot {
    stream: AtomicU64,
    start: AtomicUsize,
    end: AtomicUsize,
    /// The time that the record has for the access.
    recorded: AtomicU64,
    /// The time of its latest repeat. A stream that has just lost the slot may spoil this, so it decides no wait.
    latest: AtomicU64,
}

impl Slot {
    #[inline(always)]
    fn range(&self) -> Range {
        Range::new(
            self.start.load(Ordering::Relaxed),
            self.end.load(Ordering::Relaxed),
        )
    }
}

impl Recent {
    /// Says whether the record already stands for this access by the operation at `time`.
    #[inline(always)]
    pub(crate) fn repeat<B: Backend>(
        &self,
        range: Range,
        access: Access,
        turn: &Turn<'_, B>,
        time: u64,
    ) -> bool {
        let slot = &self.slots[access as usize];
        let is_same = slot.range() == range
            && slot.recorded.load(Ordering::Relaxed) > turn.state.undisturbed_since;
        // Only this turn could make the slot this stream's, so if it still is, all that was read above is its own.
        fence(Ordering::Acquire);
        let repeats = is_same && slot.stream.load(Ordering::Relaxed) == turn.timeline.id;
        if repeats {
            slot.latest.store(time, Ordering::Relaxed);
            self.unheard
                .store(self.unheard.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        }
        repeats
    }

    /// Notes that the record has this access at `time`, with nothing in its way. The caller has the resource's lock.
    #[inline]
    pub(crate) fn set(&self, range: Range, access: Access, stream: u64, time: u64) {
        let slot = &self.slots[access as usize];
        slot.stream.store(INVALID, Ordering::Relaxed);
        fence(Ordering::Release);
        slot.start.store(range.start, Ordering::Relaxed);
        slot.end.store(range.end, Ordering::Relaxed);
        slot.recorded.store(time, Ordering::Relaxed);
        slot.latest.store(time, Ordering::Relaxed);
        slot.stream.store(stream, Ordering::Relaxed);
    }

    /// Has the next uses take the resource's lock, which the caller has.
    pub(crate) fn invalidate(&self) {
        self.slots.iter().for_each(|slot| {
            slot.stream.store(
                slot.stream.load(Ordering::Relaxed) | INVALID,
                Ordering::Relaxed,
            )
        });
    }

    pub(crate) fn take_unheard(&self) -> u64 {
        self.unheard.swap(0, Ordering::Relaxed)
    }

    /// About when `stamp`'s stream last made an access that conflicts with this one, and that `stamp` stands for.
    pub(crate) fn latest_time<B: Backend>(
        &self,
        range: Range,
        access: Access,
        stamp: &Stamp<B>,
    ) -> u64 {
        let conflicting = &self.slots[usize::from(access == Access::Read)..];
        let same = conflicting.iter().filter(|slot| {
            slot.stream.load(Ordering::Relaxed) & !INVALID == stamp.timeline.id
                && slot.recorded.load(Ordering::Relaxed) <= stamp.time
                && slot.range().overlaps(range)
        });
        same.map(|slot| slot.latest.load(Ordering::Relaxed))
            .fold(stamp.time, u64::max)
    }
}
