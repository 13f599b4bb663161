//! The latest accesses of a launch to each part of one stretch of memory.
//!
//! Memory is cut into pages, which exist only once they are touched. A page is cut into cells that are
//! as wide as its narrowest access, so a `float4` needs one cell and neighbouring bytes are still apart.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// In bytes. A scattered access pays for a whole page.
pub(super) const PAGE: usize = 512;
const WIDEST_CELL: usize = 16;

/// What an access does, as far as races go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Read,
    Write,
    /// Also a volatile write of global memory.
    AtomicUpdate,
    /// Also a volatile read of global memory.
    AtomicRead,
}

/// A place in the kernel's code, with what it does there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Site(u32);

impl Site {
    /// `offset` counts from the start of the library, which is far smaller than 1 GiB.
    #[inline(always)]
    pub(crate) fn new(offset: usize, deed: Deed) -> Self {
        Self((offset as u32) << 2 | deed as u32)
    }

    pub(crate) fn offset(self) -> usize {
        (self.0 >> 2) as usize
    }

    #[inline(always)]
    pub(crate) fn deed(self) -> Deed {
        match self.0 & 3 {
            0 => Deed::Read,
            1 => Deed::Write,
            2 => Deed::AtomicUpdate,
            _ => Deed::AtomicRead,
        }
    }
}

/// One access. With a thread of 0 it is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Seen {
    pub(super) time: u32,
    /// Its number in the grid, from 1.
    pub(super) thread: u32,
    pub(super) site: Site,
}

/// Accesses to neighbouring cells that differ only in their threads, by a fixed step. Most kernels make no others.
#[derive(Clone, Copy, Default)]
struct Stretch {
    first_cell: u16,
    len: u16,
    first: Seen,
    thread_step: u32,
}

impl Stretch {
    #[inline(always)]
    fn at(&self, index: usize) -> Seen {
        let steps = self.thread_step.wrapping_mul(index as u32);
        Seen {
            thread: self.first.thread.wrapping_add(steps),
            ..self.first
        }
    }

    #[inline(always)]
    fn get(&self, cell: usize) -> Seen {
        let index = cell.wrapping_sub(self.first_cell.into());
        if index < self.len.into() {
            self.at(index)
        } else {
            Seen::default()
        }
    }

    #[cold]
    fn begin(&mut self, cell: usize, seen: Seen) {
        if self.len == 0 {
            self.first_cell = cell as u16;
            self.first = seen;
        }
        self.thread_step = seen.thread.wrapping_sub(self.first.thread);
    }

    /// Returns whether the access has become its last.
    #[inline(always)]
    fn extend(&mut self, cell: usize, seen: Seen) -> bool {
        if self.len <= 1 {
            self.begin(cell, seen);
        }
        let fits =
            cell == usize::from(self.first_cell + self.len) && seen == self.at(self.len.into());
        self.len += u16::from(fits);
        fits
    }
}

/// One access for each cell of a page.
#[derive(Default)]
pub(super) struct Plane {
    /// Empty for as long as `stretch` can hold them all.
    listed: Box<[Seen]>,
    stretch: Stretch,
}

impl Plane {
    #[inline(always)]
    pub(super) fn get(&self, cell: usize) -> Seen {
        match self.listed.get(cell) {
            Some(seen) => *seen,
            None => self.stretch.get(cell),
        }
    }

    /// `cells` is how many the page has.
    #[inline(always)]
    pub(super) fn set(&mut self, cell: usize, cells: usize, seen: Seen) {
        if let Some(place) = self.listed.get_mut(cell) {
            *place = seen;
        } else if !self.stretch.extend(cell, seen) {
            self.list(cells, 1);
            self.listed[cell] = seen;
        }
    }

    /// Lists each of its `cells` as so many `parts`.
    #[cold]
    fn list(&mut self, cells: usize, parts: usize) {
        let all = (0..cells * parts).map(|part| self.get(part >> parts.ilog2()));
        self.listed = all.collect();
    }

    fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.stretch.len == 0
    }
}

/// What a read needs comes first, so that it shares a cache line.
#[repr(C)]
pub(super) struct Page {
    /// A cell has `1 << cell_bits` bytes.
    cell_bits: u32,
    /// Whether `write` or `atomic` has an access.
    pub(super) is_written: bool,
    /// How many cells have an `other_read`, and the highest thread among those.
    other_reads: u16,
    last_other_reader: u32,
    pub(super) read: Plane,
    /// An earlier read that the latest one may not follow.
    pub(super) other_read: Plane,
    pub(super) write: Plane,
    /// Only the latest update. Whatever follows that counts as following them all, since the last block may reset
    /// the counter on which it drew its ticket.
    pub(super) atomic: Plane,
}

impl Page {
    #[inline(always)]
    pub(super) fn cell_count(&self) -> usize {
        PAGE >> self.cell_bits
    }

    /// `old` is what the cell has had.
    #[inline(always)]
    pub(super) fn set_other_read(&mut self, cell: usize, old: Seen, new: Seen) {
        self.other_reads += u16::from(old.thread == 0);
        self.last_other_reader = self.last_other_reader.max(new.thread);
        self.other_read.set(cell, self.cell_count(), new);
    }

    /// Whether every cell has an `other_read` by a thread before this one.
    #[inline(always)]
    pub(super) fn was_all_read_before(&self, thread: u32) -> bool {
        usize::from(self.other_reads) == self.cell_count() && self.last_other_reader < thread
    }

    /// The cell that has exactly these addresses, if there is one.
    #[inline(always)]
    pub(super) fn cell_of(&self, bytes: &Range<usize>) -> Option<usize> {
        let width = 1 << self.cell_bits;
        let is_one = bytes.end - bytes.start == width && bytes.start & (width - 1) == 0;
        is_one.then_some((bytes.start % PAGE) >> self.cell_bits)
    }

    /// The cells that make up exactly these addresses of the page.
    #[inline(always)]
    pub(super) fn cells_of(&mut self, bytes: &Range<usize>) -> Range<usize> {
        let alignment = (bytes.start | bytes.end).trailing_zeros();
        if alignment < self.cell_bits {
            self.split_cells(alignment);
        }
        let first = (bytes.start % PAGE) >> self.cell_bits;
        first..first + ((bytes.end - bytes.start) >> self.cell_bits)
    }

    #[cold]
    fn split_cells(&mut self, cell_bits: u32) {
        let cells = self.cell_count();
        for plane in [
            &mut self.write,
            &mut self.atomic,
            &mut self.read,
            &mut self.other_read,
        ] {
            if !plane.is_empty() {
                plane.list(cells, 1 << (self.cell_bits - cell_bits));
            }
        }
        self.other_reads <<= self.cell_bits - cell_bits;
        self.cell_bits = cell_bits;
    }
}

/// Pages are looked up in groups of this many.
const GROUP: usize = 64;
/// How many groups are found without a search. A stencil works on a few rows in turn.
const RECENT: usize = 16;
const NO_PAGE: u32 = u32::MAX;

pub(crate) struct Cells {
    pages: Vec<Page>,
    /// Indices into `pages`.
    groups: Vec<[u32; GROUP]>,
    /// Indices into `groups`, by a group's number: its address over its size.
    indices: FxHashMap<usize, usize>,
    /// Some of the same, each at the place of its number's lowest bits.
    recent: [(usize, usize); RECENT],
}

impl Default for Cells {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            groups: Vec::new(),
            indices: FxHashMap::default(),
            recent: [(usize::MAX, 0); RECENT],
        }
    }
}

impl Cells {
    #[inline(always)]
    pub(super) fn page_at(&mut self, address: usize) -> &mut Page {
        let number = address / PAGE / GROUP;
        if self.recent[number % RECENT].0 != number {
            self.find_group(number);
        }
        let group = &mut self.groups[self.recent[number % RECENT].1];
        let index = &mut group[address / PAGE % GROUP];
        if *index == NO_PAGE {
            *index = add_page(&mut self.pages);
        }
        &mut self.pages[*index as usize]
    }

    #[inline(never)]
    fn find_group(&mut self, number: usize) {
        let index = *self.indices.entry(number).or_insert(self.groups.len());
        if index == self.groups.len() {
            self.groups.push([NO_PAGE; GROUP]);
        }
        self.recent[number % RECENT] = (number, index);
    }
}

/// Returns its index. No host has the memory for a launch that touches so many pages that it would not fit.
#[cold]
fn add_page(pages: &mut Vec<Page>) -> u32 {
    pages.push(Page {
        cell_bits: WIDEST_CELL.ilog2(),
        is_written: false,
        other_reads: 0,
        last_other_reader: 0,
        write: Plane::default(),
        atomic: Plane::default(),
        read: Plane::default(),
        other_read: Plane::default(),
    });
    (pages.len() - 1) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by(thread: u32) -> Seen {
        Seen {
            time: 3,
            thread,
            site: Site::new(8, Deed::Write),
        }
    }

    #[test]
    fn a_plane_keeps_every_access_when_its_stretch_breaks_and_its_cells_split() {
        let mut plane = Plane::default();
        for (cell, thread) in [(2, 90), (3, 80), (4, 70)] {
            plane.set(cell, 8, by(thread));
        }
        assert!(plane.listed.is_empty());
        let threads = |plane: &Plane, cells: usize| -> Vec<u32> {
            (0..cells).map(|cell| plane.get(cell).thread).collect()
        };
        assert_eq!(threads(&plane, 8), [0, 0, 90, 80, 70, 0, 0, 0]);
        plane.set(3, 8, by(5));
        assert_eq!(threads(&plane, 8), [0, 0, 90, 5, 70, 0, 0, 0]);
        plane.list(8, 2);
        assert_eq!(threads(&plane, 11)[3..], [0, 90, 90, 5, 5, 70, 70, 0]);
    }
}
