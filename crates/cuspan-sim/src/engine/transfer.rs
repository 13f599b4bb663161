//! Copies and fills, in up to three dimensions.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, slice};

use super::Turn;
use crate::checker::Mode;
use crate::driver::{Handle, Sim};
use crate::finding::{FindingKind, report_of};
use crate::memory::Allocation;

/// Rows of bytes in memory.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) address: usize,
    /// Bytes in a row, rows in a layer, and layers.
    pub(crate) extent: [usize; 3],
    /// Bytes from one row to the next, and from one layer to the next.
    pub(crate) pitch: [usize; 2],
}

impl Grid {
    pub(crate) fn line(address: usize, len: usize) -> Self {
        Self {
            address,
            extent: [len, 1, 1],
            pitch: [len, len],
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// The bytes from the first to the last of a grid that is not empty, unless it leaves the address space.
    pub(crate) fn reach(&self) -> Option<usize> {
        let [width, height, depth] = self.extent;
        let last_row = (height - 1).checked_mul(self.pitch[0])?;
        let reach = (depth - 1)
            .checked_mul(self.pitch[1])?
            .checked_add(last_row)?
            .checked_add(width)?;
        self.address.checked_add(reach).map(|_| reach)
    }

    /// From the first byte to the last.
    pub(crate) fn hull(&self) -> Range<usize> {
        self.address..self.address + self.reach().unwrap_or(0)
    }

    fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let [width, height, depth] = self.extent;
        let starts = (0..depth).flat_map(move |z| {
            (0..height).map(move |y| self.address + z * self.pitch[1] + y * self.pitch[0])
        });
        starts.map(move |start| start..start + width)
    }

    /// The rows, end to end.
    ///
    /// # Safety
    /// The rows must be readable.
    pub(crate) unsafe fn snapshot(self) -> Vec<u8> {
        let mut bytes = Vec::<u8>::with_capacity(self.extent.iter().product());
        for row in self.rows() {
            // SAFETY: the row is readable, and there is room for it. A raw copy lets padding through.
            unsafe {
                ptr::copy_nonoverlapping(
                    row.start as *const u8,
                    bytes.as_mut_ptr().add(bytes.len()),
                    row.len(),
                );
                bytes.set_len(bytes.len() + row.len());
            }
        }
        bytes
    }
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub(crate) grid: Grid,
    /// Memory that the driver knows nothing about, so the program vouches for it.
    pub(crate) pageable: bool,
}

pub(crate) struct Transfer {
    pub(crate) context: Handle,
    pub(crate) to: Side,
    pub(crate) from: Side,
    /// The source's bytes, if they were read during the call.
    pub(crate) snapshot: Option<Vec<u8>>,
}

impl Transfer {
    pub(crate) fn bytes(&self) -> usize {
        self.to.grid.extent.iter().product()
    }

    /// The bytes of its target whose source nothing has written.
    fn unwritten_in_target(&self, source: &Allocation) -> Vec<Range<usize>> {
        let unwritten = source.unwritten.borrow();
        let mut parts: Vec<Range<usize>> = Vec::new();
        if unwritten.is_empty() {
            return parts;
        }
        for (to, from) in self.to.grid.rows().zip(self.from.grid.rows()) {
            let in_target = |address: usize| to.start + (address - from.start);
            for part in unwritten.within(from.clone()) {
                parts.push(in_target(part.start)..in_target(part.end));
            }
        }
        parts
    }
}

pub(crate) struct Fill {
    pub(crate) context: Handle,
    pub(crate) grid: Grid,
    /// The value, repeated to four bytes.
    pub(crate) pattern: [u8; 4],
    pub(crate) element_size: usize,
}

impl Sim {
    /// Checks and records an access to `grid`, and gives its allocation unless the memory is gone.
    pub(super) fn touch(&self, grid: Grid, mode: Mode, turn: &Turn<'_>) -> Option<&Allocation> {
        let allocation = self.touch_whatever_it_holds(grid, mode, turn)?;
        if mode == Mode::Read {
            allocation.check_written(turn, "reads", grid.rows());
        }
        Some(allocation)
    }

    /// The same for a copy, which may read what nothing has written.
    fn touch_whatever_it_holds(
        &self,
        grid: Grid,
        mode: Mode,
        turn: &Turn<'_>,
    ) -> Option<&Allocation> {
        let found = self.space.find_at(grid.address, turn.number());
        let found = found.filter(|found| {
            grid.reach()
                .is_some_and(|reach| found.has(grid.address, reach, found.gpu, turn.number()))
        });
        match found {
            Some(allocation) => allocation.access(turn, mode, grid.rows()),
            None => {
                let text = format!(
                    "{} {mode} memory at {:#x} that is gone by then",
                    turn.stamp, grid.address
                );
                report_of(FindingKind::UseAfterFree, text, &[&turn.stamp]);
            }
        }
        found.map(|found| &**found)
    }

    /// Whether a copy goes over a link that loses it. Without peer access the driver stages it safely.
    fn loses(&self, transfer: &Transfer, to: &Allocation, from: &Allocation, number: u64) -> bool {
        let direct = |accessor: &Allocation, owner: &Allocation, side: Side| {
            let of_accessor = self
                .contexts
                .iter()
                .filter(|(_, context)| context.gpu == accessor.gpu);
            self.machine.loses(owner.kind)
                && of_accessor
                    .map(|(handle, _)| *handle)
                    .chain([transfer.context])
                    .any(|by| self.is_granted(by, owner, &side.grid.hull(), number))
        };
        let between_gpus = to.kind.is_on_gpu() && from.kind.is_on_gpu() && to.gpu != from.gpu;
        between_gpus && (direct(to, from, transfer.from) || direct(from, to, transfer.to))
    }

    pub(super) fn transfer(&self, transfer: &Transfer, turn: &Turn<'_>) {
        let touch = |side: Side, mode: Mode| {
            (!side.pageable).then(|| self.touch_whatever_it_holds(side.grid, mode, turn))
        };
        let from = touch(transfer.from, Mode::Read);
        // This comes first, since the target may be in the same allocation.
        let unwritten = from
            .flatten()
            .map(|from| transfer.unwritten_in_target(from));
        let to = touch(transfer.to, Mode::Write);
        let lost = match (from, to) {
            (Some(None), _) | (_, Some(None)) => return,
            (Some(Some(from)), Some(Some(to))) => self.loses(transfer, to, from, turn.number()),
            _ => false,
        };
        match (from.flatten(), to.flatten()) {
            (Some(_), Some(to)) if to.has_known_contents() => {
                for bytes in unwritten.into_iter().flatten() {
                    to.unwritten.borrow_mut().add(bytes);
                }
            }
            (Some(from), _) => from.check_written(turn, "downloads", transfer.from.grid.rows()),
            (None, _) => {}
        }
        let mut source = transfer.from.grid;
        if let Some(snapshot) = &transfer.snapshot {
            let [width, height, _] = source.extent;
            source = Grid {
                address: snapshot.as_ptr() as usize,
                pitch: [width, width * height],
                ..source
            };
        }
        for (to, from) in transfer.to.grid.rows().zip(source.rows()) {
            // SAFETY: each side is in an allocation, or in the snapshot, or is pageable memory that the
            // program keeps valid until the copy has run.
            unsafe {
                if lost {
                    ptr::write_bytes(to.start as *mut u8, 0, to.len());
                } else {
                    ptr::copy(from.start as *const u8, to.start as *mut u8, to.len());
                }
            }
        }
    }

    pub(super) fn fill(&self, fill: &Fill, turn: &Turn<'_>) {
        let Some(allocation) = self.touch(fill.grid, Mode::Write, turn) else {
            return;
        };
        if self.machine.loses(allocation.kind)
            && self.is_granted(fill.context, allocation, &fill.grid.hull(), turn.number())
        {
            return;
        }
        for row in fill.grid.rows() {
            // SAFETY: the row is in an allocation.
            let row = unsafe { slice::from_raw_parts_mut(row.start as *mut u8, row.len()) };
            let (words, rest) = row.as_chunks_mut::<4>();
            words.fill(fill.pattern);
            rest.copy_from_slice(&fill.pattern[..rest.len()]);
        }
    }

    pub(super) fn signal(&self, fill: &Fill, turn: &Turn<'_>) {
        if self.touch(fill.grid, Mode::Atomic, turn).is_some() {
            // SAFETY: the word is in an allocation, and its alignment was checked when it was queued.
            let word = unsafe { AtomicU32::from_ptr(fill.grid.address as _) };
            word.store(u32::from_ne_bytes(fill.pattern), Ordering::Release);
        }
    }
}
