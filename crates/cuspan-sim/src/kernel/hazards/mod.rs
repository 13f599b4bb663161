//! Finding the faults within one launch: races, reads of what nothing has written, and barriers that
//! only part of a block reaches.
//!
//! Each access is compared with the latest ones to the same bytes, which [`cells`] keeps. Two race if one
//! of them writes, they are not both atomic, and [`order`] does not put the earlier before the later. The
//! order comes from barriers and fences alone, so a race is found although threads run one at a time.
//!
//! Two habits are races by that rule, and harmless:
//!
//! - **Threads write the same value.** A hook runs before its store, and is not told the value. So a write
//!   that seems to race is a [`Suspect`] until the thread's next write, and is cleared if it has changed nothing.
//! - **A thread peeks at a word, and then updates it atomically,** as in a loop around `atomicCAS`. A read that
//!   the same thread's atomic has ever followed does not race with other atomics.

mod allowed;
mod cells;
mod order;
mod words;

use std::ops::Range;
use std::slice;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use allowed::Allowed;
pub(super) use cells::{Cells, Deed, Site};
use cells::{PAGE, Page, Seen};
use order::Order;

use super::run::Barrier;

/// How many places in one launch are kept for each kind of fault.
const MOST_PLACES: usize = 32;

struct Race {
    bytes: Range<usize>,
    earlier: Seen,
    later: Seen,
}

/// A write that races, unless it stores what is there.
struct Suspect {
    race: Race,
    old_value: SmallVec<[u8; 16]>,
}

/// The threads of the running block that have written one value to one address, with no order among them.
struct SameWrites {
    /// The others count only for as long as this is the cell's write.
    latest: Seen,
    first: Seen,
    /// A bit for each thread.
    threads: [u64; 16],
}

/// Two threads of a block that wait at different barriers.
struct Divergence {
    threads: [u32; 2],
    barriers: [Barrier; 2],
}

/// The kinds of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    /// Each block has its own, at the same addresses.
    Shared,
}

pub(super) struct Hazards {
    order: Order,
    suspect: Option<Suspect>,
    /// By address.
    same_writes: FxHashMap<usize, SameWrites>,
    /// The reads that an atomic of the same thread has followed.
    peeks: Vec<Site>,
    /// The first of each pair of sites.
    races: Vec<Race>,
    /// The first of each site.
    unwritten_reads: Vec<(Range<usize>, Seen)>,
    divergences: Vec<Divergence>,
}

impl Hazards {
    pub(super) fn new(threads_per_block: u32) -> Self {
        Self {
            order: Order::new(threads_per_block),
            suspect: None,
            same_writes: FxHashMap::default(),
            peeks: Vec::new(),
            races: Vec::new(),
            unwritten_reads: Vec::new(),
            divergences: Vec::new(),
        }
    }

    pub(super) fn start_block(&mut self) {
        self.judge_suspect();
        self.same_writes.clear();
        self.order.start_block();
    }

    /// The thread with this place in its block runs from now on.
    #[inline]
    pub(super) fn switch_to(&mut self, rank: usize) {
        self.judge_suspect();
        self.order.switch_to(rank);
    }

    pub(super) fn fence(&mut self) {
        self.order.fence();
    }

    pub(super) fn meet_in_warp(&mut self, index: usize, mask: u32) {
        self.order.meet_in_warp(index, mask);
    }

    pub(super) fn meet_in_tile(&mut self, ranks: Range<usize>) {
        self.order.meet_in_tile(ranks);
    }

    /// `waiting` has the place in the block and the barrier of each thread that has not exited.
    pub(super) fn pass_barrier(&mut self, mut waiting: impl Iterator<Item = (usize, Barrier)>) {
        if let Some((first_rank, first)) = waiting.next()
            && let Some((other_rank, other)) = waiting.find(|(_, it)| !it.is_same_as(first))
        {
            let barriers = [first, other];
            let is_known = |it: &Divergence| it.barriers == barriers;
            if self.divergences.len() < MOST_PLACES && !self.divergences.iter().any(is_known) {
                let first_thread = self.order.first_thread;
                let threads =
                    [first_rank, other_rank].map(|rank| first_thread.wrapping_add(rank as u32));
                self.divergences.push(Divergence { threads, barriers });
            }
        }
        self.order.pass_barrier();
    }

    /// Checks and records an access of the running thread, which is about to be made. Returns whether the
    /// launch, or for shared memory the block, has written any of the bytes before.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        cells: &mut Cells,
        space: Space,
        bytes: &Range<usize>,
        site: Site,
    ) -> bool {
        if matches!(site.deed(), Deed::Write | Deed::AtomicUpdate) {
            self.judge_suspect();
        }
        // Older accesses to shared memory were to another block's.
        let oldest = match space {
            Space::Global => 1,
            Space::Shared => self.order.first_thread,
        };
        let page = cells.page_at(bytes.start);
        match page.cell_of(bytes) {
            Some(cell) => self.access_cell(page, cell, oldest, bytes, site),
            None => self.access_cells(cells, oldest, bytes, site),
        }
    }

    #[inline(never)]
    fn access_cells(
        &mut self,
        cells: &mut Cells,
        oldest: u32,
        bytes: &Range<usize>,
        site: Site,
    ) -> bool {
        let mut was_written = false;
        let mut start = bytes.start;
        loop {
            let end = bytes.end.min((start | (PAGE - 1)) + 1);
            let page = cells.page_at(start);
            for cell in page.cells_of(&(start..end)) {
                was_written |= self.access_cell(page, cell, oldest, bytes, site);
            }
            if end == bytes.end {
                return was_written;
            }
            start = end;
        }
    }

    /// Accesses by threads before `oldest` count as none. Returns whether the cell has been written.
    #[inline(always)]
    fn access_cell(
        &mut self,
        page: &mut Page,
        cell: usize,
        oldest: u32,
        bytes: &Range<usize>,
        site: Site,
    ) -> bool {
        let this = self.seen_now(site);
        let cells = page.cell_count();
        let deed = site.deed();
        let mut was_written = false;
        if page.is_written {
            let write = page.write.get(cell);
            let atomic = page.atomic.get(cell);
            if matches!(deed, Deed::Read | Deed::Write) {
                self.compare(atomic, oldest, bytes, site);
            } else if atomic.thread >= oldest {
                self.order.observe(atomic);
            }
            self.compare(write, oldest, bytes, site);
            was_written = write.thread.max(atomic.thread) >= oldest;
        }

        match deed {
            Deed::Read | Deed::AtomicRead => {
                // Readers in earlier blocks are never replaced, so there is nothing to look at.
                let is_settled = oldest == 1 && page.was_all_read_before(self.order.first_thread);
                if !is_settled {
                    self.keep_earlier_read(page, cell, oldest);
                }
                page.read.set(cell, cells, this);
            }
            Deed::Write => {
                let read = page.read.get(cell);
                if read.thread >= oldest {
                    self.compare(read, oldest, bytes, site);
                    self.compare(page.other_read.get(cell), oldest, bytes, site);
                }
                page.write.set(cell, cells, this);
                page.is_written = true;
            }
            Deed::AtomicUpdate => {
                let read = page.read.get(cell);
                if read.thread == this.thread && !self.peeks.contains(&read.site) {
                    self.peeks.push(read.site);
                }
                if read.thread >= oldest {
                    for earlier in [read, page.other_read.get(cell)] {
                        if earlier.site.deed() == Deed::Read {
                            self.compare(earlier, oldest, bytes, site);
                        }
                    }
                }
                page.atomic.set(cell, cells, this);
                page.is_written = true;
            }
        }
        was_written
    }

    /// The first reader that the running thread does not follow is kept, since it is the furthest away.
    #[inline(always)]
    fn keep_earlier_read(&self, page: &mut Page, cell: usize, oldest: u32) {
        let stands_in_for = |it: Seen| it.thread < oldest || self.order.plainly_follows(it);
        let read = page.read.get(cell);
        if stands_in_for(read) {
            return;
        }
        let other = page.other_read.get(cell);
        if stands_in_for(other) {
            page.set_other_read(cell, other, read);
        }
    }

    #[inline(always)]
    fn seen_now(&self, site: Site) -> Seen {
        Seen {
            time: self.order.now,
            thread: self.order.thread,
            site,
        }
    }

    /// `earlier` conflicts with the running thread's access, unless its thread is before `oldest`.
    #[inline(always)]
    fn compare(&mut self, earlier: Seen, oldest: u32, bytes: &Range<usize>, site: Site) {
        if earlier.thread >= oldest && !self.order.follows(earlier) {
            self.note_conflict(Race {
                bytes: bytes.clone(),
                earlier,
                later: self.seen_now(site),
            });
        }
    }

    #[inline(never)]
    fn note_conflict(&mut self, race: Race) {
        if race.later.site.deed() != Deed::Write {
            if !self.follows_a_write_of_the_same_value(&race) {
                self.note_race(race);
            }
        } else if self.suspect.is_none() {
            // SAFETY: the access has been found to lie in memory that the kernel may use.
            let old_value = unsafe { bytes_at(&race.bytes) }.into();
            self.suspect = Some(Suspect { race, old_value });
        }
    }

    fn follows_a_write_of_the_same_value(&self, race: &Race) -> bool {
        let Some(same) = self.same_writes.get(&race.bytes.start) else {
            return false;
        };
        let rank = self.order.rank_of(race.later.thread);
        let is_a_writer = same.threads[rank / 64] >> (rank % 64) & 1 == 1;
        same.latest == race.earlier && (is_a_writer || self.order.follows(same.first))
    }

    /// The suspect's store has been made by now, and no later one has.
    #[inline(always)]
    fn judge_suspect(&mut self) {
        if self.suspect.is_some() {
            self.judge_pending_suspect();
        }
    }

    #[inline(never)]
    fn judge_pending_suspect(&mut self) {
        let Some(Suspect { race, old_value }) = self.suspect.take() else {
            return;
        };
        // SAFETY: as when the old value was read. No memory is freed during a launch.
        if unsafe { bytes_at(&race.bytes) } != &old_value[..] {
            return self.note_race(race);
        }
        let Race {
            bytes,
            earlier,
            later,
        } = race;
        if earlier.site.deed() != Deed::Write || earlier.thread < self.order.first_thread {
            return;
        }
        let begin = || SameWrites {
            latest: earlier,
            first: earlier,
            threads: [0; 16],
        };
        let same = self.same_writes.entry(bytes.start).or_insert_with(begin);
        if same.latest != earlier {
            *same = begin();
        }
        same.latest = later;
        for write in [earlier, later] {
            let rank = self.order.rank_of(write.thread);
            same.threads[rank / 64] |= 1 << (rank % 64);
        }
    }

    fn note_race(&mut self, race: Race) {
        let sites = |it: &Race| [it.earlier.site, it.later.site];
        let is_known = self.races.iter().any(|it| sites(it) == sites(&race));
        if !is_known && self.races.len() < MOST_PLACES {
            self.races.push(race);
        }
    }

    /// Whether it is only a peek that races with an atomic.
    fn is_harmless(&self, race: &Race) -> bool {
        let peeks_at = |read: Site, other: Site| {
            self.peeks.contains(&read) && other.deed() == Deed::AtomicUpdate
        };
        peeks_at(race.earlier.site, race.later.site) || peeks_at(race.later.site, race.earlier.site)
    }

    #[cold]
    pub(super) fn note_unwritten_read(&mut self, bytes: &Range<usize>, site: Site) {
        let is_known = self.unwritten_reads.iter().any(|(_, it)| it.site == site);
        if !is_known && self.unwritten_reads.len() < MOST_PLACES && !self.order.has_overflowed {
            self.unwritten_reads
                .push((bytes.clone(), self.seen_now(site)));
        }
    }
}

/// # Safety
/// The addresses must be readable, and not be written while the result is used.
unsafe fn bytes_at<'a>(addresses: &Range<usize>) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(addresses.start as *const u8, addresses.len()) }
}
