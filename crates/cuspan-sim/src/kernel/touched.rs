//! What a running kernel has done to one allocation.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;

use super::footprint::Footprint;
use super::hazards::Cells;
use super::{Contract, Launch};
use crate::checker::Mode;
use crate::engine::Turn;
use crate::memory::{Allocation, Unwritten};

const PAGE: usize = 4096;

#[inline(always)]
pub(super) fn covers(range: &Range<usize>, bytes: &Range<usize>) -> bool {
    range.start <= bytes.start && bytes.end <= range.end
}

/// The part of an allocation that the kernel can reach.
pub(super) struct Touched<'a> {
    pub(super) addresses: Range<usize>,
    pub(super) allocation: &'a Allocation,
    /// By mode.
    footprints: [Footprint; Mode::ALL.len()],
    /// By mode, the latest range that the launch's contract was found to allow.
    allowed: [Range<usize>; Mode::ALL.len()],
    /// Over a broken link: the true bytes of each page that the kernel touched. It sees zeros instead.
    hidden: Option<BTreeMap<usize, Vec<u8>>>,
    /// `None` if the launch may only read it, so that nothing there can race.
    pub(super) cells: Option<Box<Cells>>,
    /// Some bytes that were written before the launch.
    written_before: Range<usize>,
    /// The bytes to which the kernel has copied what nothing had written.
    pub(super) copied_unwritten: Unwritten,
}

impl<'a> Touched<'a> {
    /// `is_lost` says that it lies across a broken link.
    pub(super) fn new(
        allocation: &'a Allocation,
        addresses: Range<usize>,
        launch: &Launch,
        is_lost: bool,
    ) -> Self {
        let is_only_read = launch.contract.as_ref().is_some_and(|contract| {
            contract.names(allocation) && !contract.allows_a_write_within(&addresses)
        });
        Self {
            addresses,
            allocation,
            footprints: Default::default(),
            allowed: Default::default(),
            hidden: is_lost.then(BTreeMap::new),
            cells: (!is_only_read).then(Box::default),
            written_before: 0..0,
            copied_unwritten: Unwritten::default(),
        }
    }

    /// Notes an access, and returns whether it keeps the launch's contract.
    #[inline(always)]
    pub(super) fn add(&mut self, launch: &Launch, bytes: &Range<usize>, mode: Mode) -> bool {
        if self.hidden.is_some() {
            self.hide(bytes);
        }
        if mode.writes() && !self.copied_unwritten.is_empty() {
            self.copied_unwritten.remove(bytes);
        }
        self.footprints[mode as usize].add(bytes.clone());
        covers(&self.allowed[mode as usize], bytes) || self.ask(launch, bytes, mode)
    }

    #[inline(always)]
    pub(super) fn has_been_written(&self) -> bool {
        !self.footprints[Mode::Write as usize].is_empty()
    }

    /// Whether any of the bytes was written before the launch. A kernel may read a struct with its
    /// padding, or a whole vector at the end of an array.
    #[inline(always)]
    pub(super) fn had_any_written(&mut self, bytes: &Range<usize>) -> bool {
        self.written_before.contains(&bytes.start) || self.look_for_written(bytes)
    }

    #[inline(never)]
    fn look_for_written(&mut self, bytes: &Range<usize>) -> bool {
        let unwritten = self.allocation.unwritten.borrow();
        self.written_before = unwritten.written_around(bytes.start);
        unwritten.within(bytes.clone()).next().as_ref() != Some(bytes)
    }

    /// Hands what the kernel touched to the checker, and undoes what went over a broken link.
    pub(super) fn finish(self, turn: &Turn<'_>) {
        for (start, bytes) in self.hidden.into_iter().flatten() {
            // SAFETY: the bytes came from there.
            unsafe { (start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        for (mode, footprint) in Mode::ALL.into_iter().zip(self.footprints) {
            self.allocation.access(turn, mode, footprint.into_ranges());
        }
        for bytes in self.copied_unwritten.within(self.addresses) {
            self.allocation.unwritten.borrow_mut().add(bytes);
        }
    }

    /// Whether the contract allows an access. A kernel may use its module's variables without naming them.
    #[inline(never)]
    fn ask(&mut self, launch: &Launch, bytes: &Range<usize>, mode: Mode) -> bool {
        let is_own = |contract: &Contract| {
            launch.module.library.image.contains(&self.allocation.base)
                && !contract.names(self.allocation)
        };
        let allowed: Option<Range<usize>> = match &launch.contract {
            Some(contract) if !is_own(contract) => contract.allows(bytes, mode),
            _ => Some(self.addresses.clone()),
        };
        allowed
            .map(|range| self.allowed[mode as usize] = range)
            .is_some()
    }

    #[cold]
    fn hide(&mut self, bytes: &Range<usize>) {
        let Some(hidden) = &mut self.hidden else {
            return;
        };
        let first = bytes.start - (bytes.start - self.addresses.start) % PAGE;
        for start in (first..bytes.end).step_by(PAGE) {
            hidden.entry(start).or_insert_with(|| {
                // SAFETY: the page is in the allocation.
                let page = unsafe {
                    slice::from_raw_parts_mut(
                        start as *mut u8,
                        PAGE.min(self.addresses.end - start),
                    )
                };
                let bytes = page.to_vec();
                page.fill(0);
                bytes
            });
        }
    }
}
