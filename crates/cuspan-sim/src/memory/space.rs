//! The address space: which allocation an address belonged to when an operation was queued.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use super::Allocation;
use super::backing::Backing;

/// Addresses after each block that belong to nothing else, so that a short overrun is always seen.
const GAP: usize = 512;
/// How many released blocks keep their addresses, so that a stale pointer is known for what it is.
const QUARANTINE: usize = 256;

struct Block {
    len: usize,
    /// None for memory that belongs to the program or to a module.
    backing: Option<Backing>,
    /// Oldest first. A pool hands a block out again while work on its earlier tenants is still queued.
    tenants: VecDeque<Rc<Allocation>>,
}

#[derive(Default)]
pub(crate) struct Space {
    blocks: BTreeMap<usize, Block>,
    quarantine: VecDeque<usize>,
}

impl Space {
    /// Makes an empty block, and gives its address.
    pub(crate) fn reserve(&mut self, len: usize) -> Option<usize> {
        let len = len.checked_add(GAP)?;
        let backing = Backing::new(len)?;
        let base = backing.base;
        self.blocks.insert(
            base,
            Block {
                len,
                backing: Some(backing),
                tenants: VecDeque::new(),
            },
        );
        Some(base)
    }

    /// The same for addresses without memory.
    pub(crate) fn reserve_addresses(&mut self, len: usize, alignment: usize) -> Option<usize> {
        let backing = Backing::addresses(len, alignment)?;
        let base = backing.base;
        self.blocks.insert(
            base,
            Block {
                len,
                backing: Some(backing),
                tenants: VecDeque::new(),
            },
        );
        Some(base)
    }

    /// Those may be terabytes, so they are not kept in quarantine.
    pub(crate) fn release_addresses(&mut self, base: usize) {
        self.blocks.remove(&base);
    }

    /// Puts an allocation in the block at its address, or over memory that is not ours if there is none.
    /// No operation numbered below `horizon` is still queued.
    pub(crate) fn settle(&mut self, allocation: Allocation, horizon: u64) {
        let foreign = || Block {
            len: allocation.len,
            backing: None,
            tenants: VecDeque::new(),
        };
        let tenants = &mut self
            .blocks
            .entry(allocation.base)
            .or_insert_with(foreign)
            .tenants;
        tenants.push_back(Rc::new(allocation));
        while tenants
            .get(1)
            .is_some_and(|next| next.born.mark.number < horizon)
        {
            tenants.pop_front();
        }
    }

    pub(crate) fn release(&mut self, base: usize) {
        let evicted = match self
            .blocks
            .get(&base)
            .and_then(|block| block.backing.as_ref())
        {
            Some(backing) => {
                backing.discard();
                self.quarantine.push_back(base);
                if self.quarantine.len() > QUARANTINE {
                    self.quarantine.pop_front()
                } else {
                    None
                }
            }
            None => Some(base),
        };
        if let Some(base) = evicted {
            self.blocks.remove(&base);
        }
    }

    /// The allocation, live or freed, that `address` was in or just past when operation `number` was queued.
    /// Its memory can be touched until the next `release`.
    pub(crate) fn find_at(&self, address: usize, number: u64) -> Option<&Rc<Allocation>> {
        let (base, block) = self.blocks.range(..=address).next_back()?;
        let born_before = block
            .tenants
            .partition_point(|tenant| tenant.born.mark.number < number);
        block
            .tenants
            .get(born_before.checked_sub(1)?)
            .filter(|_| address - base < block.len)
    }

    pub(crate) fn find(&self, address: usize) -> Option<&Rc<Allocation>> {
        self.find_at(address, u64::MAX)
    }

    pub(crate) fn find_live(&self, address: usize) -> Option<&Rc<Allocation>> {
        self.find(address)
            .filter(|found| found.is_live() && found.holds(address, 1))
    }

    /// An allocation whose block overlaps `addresses`.
    pub(crate) fn overlap(&self, addresses: Range<usize>) -> Option<&Rc<Allocation>> {
        let (base, block) = self.blocks.range(..addresses.end).next_back()?;
        block
            .tenants
            .back()
            .filter(|_| base + block.len > addresses.start)
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = &Rc<Allocation>> {
        self.blocks
            .values()
            .filter_map(|block| block.tenants.back())
            .filter(|tenant| tenant.is_live())
    }
}
