//! Logical time.

use smallvec::SmallVec;

/// A stream's place in the ledger. It is given out again only once all its work is known to be complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(super) u32);

/// Everything that was queued on a stream up to a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(super) slot: Slot,
    pub(super) time: u64,
}

/// A set of work: at most one stamp for each stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(pub(super) SmallVec<[Stamp; 4]>);

impl Clock {
    #[inline]
    pub(super) fn covers(&self, stamp: Stamp) -> bool {
        self.0.iter().any(|own| own.slot == stamp.slot && own.time >= stamp.time)
    }

    pub(super) fn add(&mut self, stamp: Stamp) {
        match self.0.iter_mut().find(|own| own.slot == stamp.slot) {
            Some(own) => own.time = own.time.max(stamp.time),
            None => self.0.push(stamp),
        }
    }
}
