//! Virtual memory: what is mapped into a reservation, and who may access it since when.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::backing::Backing;
use super::{Allocation, JUNK, Kind};

/// Sizes and addresses are multiples of this.
pub(crate) const GRAIN: usize = 2 << 20;

/// What a finding adds for bytes that lie in a reservation and are not [usable](Allocation::usable).
pub(crate) const NOT_MAPPED: &str =
    ", which are not all mapped with access for as long as it needs them";

/// Memory from `cuMemCreate`.
pub(crate) struct Physical {
    pub(crate) gpu: usize,
    pub(crate) len: usize,
    backing: Backing,
    /// It gets its junk on first use, so that it costs nothing until then.
    is_fresh: Cell<bool>,
    /// What is written of it is known by address, and so only in its first mapping.
    pub(crate) has_been_mapped: Cell<bool>,
}

impl Physical {
    pub(crate) fn new(gpu: usize, len: usize) -> Option<Self> {
        Some(Self {
            gpu,
            len,
            backing: Backing::shared(len)?,
            is_fresh: true.into(),
            has_been_mapped: false.into(),
        })
    }

    fn touch(&self) {
        if self.is_fresh.replace(false) {
            // SAFETY: the backing is that long, and nothing has used it.
            unsafe { (self.backing.base as *mut u8).write_bytes(JUNK, self.len) };
        }
    }
}

pub(crate) struct Mapping {
    pub(crate) address: usize,
    pub(crate) memory: Rc<Physical>,
    /// The GPUs that may access it, its own included, each for operations numbered above the value.
    pub(crate) grants: BTreeMap<usize, u64>,
}

impl Mapping {
    /// # Safety
    /// The addresses must be part of a reservation, and not mapped.
    pub(crate) unsafe fn new(address: usize, memory: Rc<Physical>) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { memory.backing.show_at(address) }.then(|| Self {
            address,
            memory,
            grants: BTreeMap::new(),
        })
    }

    pub(crate) fn end(&self) -> usize {
        self.address + self.memory.len
    }

    /// Takes the memory away from its addresses.
    pub(crate) fn remove(self) -> Rc<Physical> {
        // SAFETY: they are part of a reservation, and an access is checked against the mappings before it is made.
        unsafe { self.memory.backing.hide_at(self.address) };
        self.memory
    }
}

impl Allocation {
    /// The addresses around `address` that operation `number` of `gpu` finds memory at. That is all of an allocation, and
    /// of a reservation the mappings in a row that this GPU had been given access to.
    pub(crate) fn usable(&self, address: usize, gpu: usize, number: u64) -> Range<usize> {
        if self.kind != Kind::Reserved {
            return self.base..self.base + self.len;
        }
        let mut run = address..address;
        for mapping in self
            .mappings
            .borrow()
            .iter()
            .filter(|it| it.grants.get(&gpu).is_some_and(|since| *since < number))
        {
            if run.end != mapping.address && run.contains(&address) {
                break;
            }
            run = if run.end == mapping.address {
                run.start
            } else {
                mapping.address
            }..mapping.end();
            mapping.memory.touch();
        }
        if run.contains(&address) {
            run
        } else {
            address..address
        }
    }

    /// Whether all of these bytes are [`usable`](Self::usable).
    pub(crate) fn has(&self, address: usize, len: usize, gpu: usize, number: u64) -> bool {
        self.holds(address, len) && len <= self.usable(address, gpu, number).end - address
    }
}
