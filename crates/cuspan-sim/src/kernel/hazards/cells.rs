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

/// One access. With a time of 0 it is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Seen {
    pub(super) time: u32,
    /// Its number in the grid.
    pub(super) thread: u32,
    pub(super) site: Site,
}

/// One access for each cell of a page. It takes no memory until it has one.
#[derive(Default)]
pub(super) struct Plane(Vec<Seen>);

impl Plane {
    #[inline(always)]
    pub(super) fn get(&self, cell: usize) -> Seen {
        self.0.get(cell).copied().unwrap_or_default()
    }

    /// `cells` is how many the page has.
    #[inline(always)]
    pub(super) fn set(&mut self, cell: usize, cells: usize, seen: Seen) {
        match self.0.get_mut(cell) {
            Some(place) => *place = seen,
            None => self.begin(cell, cells, seen),
        }
    }

    #[cold]
    fn begin(&mut self, cell: usize, cells: usize, seen: Seen) {
        self.0 = vec![Seen::default(); cells];
        self.0[cell] = seen;
    }

    fn split_cells(&mut self, parts: usize) {
        let mut finer: Vec<Seen> = Vec::with_capacity(self.0.len() * parts);
        for seen in &self.0 {
            finer.extend(std::iter::repeat_n(*seen, parts));
        }
        self.0 = finer;
    }
}

pub(super) struct Page {
    /// A cell has `1 << cell_bits` bytes.
    cell_bits: u32,
    pub(super) write: Plane,
    /// Updates of one cell come one after another, so whatever follows the latest follows them all.
    pub(super) atomic: Plane,
    pub(super) read: Plane,
    /// An earlier read that the latest one may not follow.
    pub(super) other_read: Plane,
}

impl Page {
    #[inline(always)]
    pub(super) fn cell_count(&self) -> usize {
        PAGE >> self.cell_bits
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
        for plane in [
            &mut self.write,
            &mut self.atomic,
            &mut self.read,
            &mut self.other_read,
        ] {
            plane.split_cells(1 << (self.cell_bits - cell_bits));
        }
        self.cell_bits = cell_bits;
    }
}

/// How many pages are found without a search. A tiled product works on two arrays in turn, and a stencil on a few rows.
const RECENT: usize = 16;

pub(crate) struct Cells {
    pages: Vec<Page>,
    /// Indices into `pages`, by a page's number: its address over [`PAGE`].
    indices: FxHashMap<usize, usize>,
    /// Some of the same, each at the place of its number's lowest bits.
    recent: [(usize, usize); RECENT],
}

impl Default for Cells {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            indices: FxHashMap::default(),
            recent: [(usize::MAX, 0); RECENT],
        }
    }
}

impl Cells {
    #[inline(always)]
    pub(super) fn page_at(&mut self, address: usize) -> &mut Page {
        let number = address / PAGE;
        if self.recent[number % RECENT].0 != number {
            self.find(number);
        }
        &mut self.pages[self.recent[number % RECENT].1]
    }

    #[inline(never)]
    fn find(&mut self, number: usize) {
        let index = *self.indices.entry(number).or_insert(self.pages.len());
        if index == self.pages.len() {
            self.pages.push(Page {
                cell_bits: WIDEST_CELL.ilog2(),
                write: Plane::default(),
                atomic: Plane::default(),
                read: Plane::default(),
                other_read: Plane::default(),
            });
        }
        self.recent[number % RECENT] = (number, index);
    }
}
