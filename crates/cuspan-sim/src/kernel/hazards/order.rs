//! Which accesses of a launch come before the running thread's.
//!
//! The launch has one clock, which ticks at each barrier, warp meeting and fence. An access is known
//! by its thread and its time. Threads run one at a time, so all accesses before a meeting have a lower
//! time than the meeting, and none after it has. A thread's knowledge is then a few times:
//!
//! | An access by | Comes before if it is earlier than |
//! | --- | --- |
//! | the same block | the block's latest barrier |
//! | the same tile or warp | the latest meeting of the whole tile or warp |
//! | some lanes of the warp | the latest meeting that links the two lanes |
//! | any thread | a fence that covers it, if that is no later than the thread's *horizon* |
//!
//! A fence covers its thread's accesses, and those that the thread has met. An atomic moves its thread's
//! horizon to the time of the previous atomic on the same bytes, and meetings pass horizons on. That
//! orders more than a GPU does, since the fence may be of a thread that never touched those bytes. So it can
//! hide a race, and never invents one.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cells::Seen;
use crate::kernel::threads::WARP;

/// A block has at most this many.
const MOST_WARPS: usize = 32;

/// Whose accesses a fence covers. Each is known by the number of its first thread in the grid.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Covered {
    Thread(u32),
    Warp(u32),
    Block(u32),
}

struct Fence {
    /// It covers the accesses before this time.
    covers_until: u32,
    time: u32,
}

/// What the threads of one warp know.
#[derive(Clone, Default)]
struct Warp {
    /// For each warp of the block, the latest time at which all of that one and all of this one met.
    met_warps: [u32; MOST_WARPS],
    /// For each pair of lanes, the latest time of the second that the first comes after. Only meetings
    /// of some lanes need it.
    met_lanes: Option<Box<[[u32; WARP]; WARP]>>,
    /// The time of the latest meeting of any of its lanes, and of its tile.
    latest_meeting: u32,
    latest_tile_meeting: u32,
}

pub(super) struct Order {
    pub(super) now: u32,
    /// The running thread's number in the grid. It starts at 1, so that 0 can mean no access.
    pub(super) thread: u32,
    /// The time at which the running block began.
    block_start: u32,
    threads_per_block: u32,
    /// The number of the running block's first thread. Every lower one is of an earlier block.
    pub(super) first_thread: u32,
    /// The time of its latest barrier, or else `block_start`.
    barrier: u32,
    warps: Vec<Warp>,
    /// By thread of the block. It is empty until the launch has had a fence.
    horizons: Vec<u32>,
    /// Oldest first.
    fences: FxHashMap<Covered, SmallVec<[Fence; 1]>>,
    /// Whether the launch has more threads or ticks than can be told apart.
    pub(super) has_overflowed: bool,
}

impl Order {
    pub(super) fn new(threads_per_block: u32) -> Self {
        Self {
            now: 0,
            thread: 0,
            block_start: 0,
            threads_per_block,
            first_thread: 0,
            barrier: 0,
            warps: vec![Warp::default(); (threads_per_block as usize).div_ceil(WARP)],
            horizons: Vec::new(),
            fences: FxHashMap::default(),
            has_overflowed: false,
        }
    }

    fn tick(&mut self) -> u32 {
        self.has_overflowed |= self.now == u32::MAX;
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Blocks run in the order of their numbers. What the warps know of the one before needs no
    /// clearing, since it is all no later than `block_start`.
    pub(super) fn start_block(&mut self) {
        if self.first_thread == 0 {
            self.first_thread = 1;
        } else {
            let room = u32::MAX - self.first_thread;
            self.has_overflowed |= room < 2 * self.threads_per_block;
            self.first_thread = self.first_thread.wrapping_add(self.threads_per_block);
        }
        self.block_start = self.now;
        self.barrier = self.block_start;
        self.horizons.fill(0);
    }

    #[inline]
    pub(super) fn switch_to(&mut self, rank: usize) {
        self.thread = self.first_thread.wrapping_add(rank as u32);
    }

    /// The place in its block of a thread of the running block.
    #[inline]
    pub(super) fn rank_of(&self, thread: u32) -> usize {
        thread.wrapping_sub(self.first_thread) as usize
    }

    pub(super) fn pass_barrier(&mut self) {
        self.barrier = self.tick();
        self.share_horizons(0..self.threads_per_block as usize);
    }

    /// The threads are whole warps.
    pub(super) fn meet_in_tile(&mut self, ranks: Range<usize>) {
        let time = self.tick();
        let warps = ranks.start / WARP..ranks.end.div_ceil(WARP);
        for warp in &mut self.warps[warps.clone()] {
            warp.met_warps[warps.clone()].fill(time);
            warp.latest_tile_meeting = time;
        }
        self.share_horizons(ranks);
    }

    /// `mask` has the lanes that the meeting names, whether or not they have exited.
    pub(super) fn meet_in_warp(&mut self, index: usize, mask: u32) {
        let time = self.tick();
        let present = WARP.min(self.threads_per_block as usize - index * WARP);
        let lanes = (0..present).filter(|lane| mask >> lane & 1 == 1);
        self.share_horizons(lanes.clone().map(|lane| index * WARP + lane));

        let warp = &mut self.warps[index];
        warp.latest_meeting = time;
        if mask.trailing_ones() as usize >= present {
            warp.met_warps[index] = time;
            return;
        }
        let met_lanes = warp.met_lanes.get_or_insert_default();
        let mut known = [0; WARP];
        for lane in lanes.clone() {
            for (ours, theirs) in known.iter_mut().zip(met_lanes[lane]) {
                *ours = theirs.max(*ours);
            }
            known[lane] = time;
        }
        for lane in lanes {
            met_lanes[lane] = known;
        }
    }

    fn share_horizons(&mut self, ranks: impl Iterator<Item = usize> + Clone) {
        if self.horizons.is_empty() {
            return;
        }
        let furthest = ranks.clone().map(|rank| self.horizons[rank]).max();
        for rank in ranks {
            self.horizons[rank] = furthest.unwrap_or(0);
        }
    }

    pub(super) fn fence(&mut self) {
        self.horizons.resize(self.threads_per_block as usize, 0);
        let time = self.tick();
        let warp = &self.warps[self.rank_of(self.thread) / WARP];
        let limits = [
            time,
            warp.latest_meeting,
            self.barrier.max(warp.latest_tile_meeting),
        ];
        for (covered, covers_until) in self.groups_of(self.thread).into_iter().zip(limits) {
            if covers_until <= self.block_start {
                continue;
            }
            let fences = self.fences.entry(covered).or_default();
            if fences
                .last()
                .is_none_or(|it| it.covers_until < covers_until)
            {
                fences.push(Fence { covers_until, time });
            }
        }
    }

    fn groups_of(&self, thread: u32) -> [Covered; 3] {
        let rank = thread.wrapping_sub(1) % self.threads_per_block;
        [
            Covered::Thread(thread),
            Covered::Warp(thread.wrapping_sub(rank % WARP as u32)),
            Covered::Block(thread.wrapping_sub(rank)),
        ]
    }

    /// The running thread's atomic has seen the value that `update` left.
    #[inline]
    pub(super) fn observe(&mut self, update: Seen) {
        let rank = self.rank_of(self.thread);
        if let Some(horizon) = self.horizons.get_mut(rank)
            && update.thread != self.thread
        {
            *horizon = update.time.max(*horizon);
        }
    }

    /// Whether it is plain that an access comes before the running thread's. This misses the order
    /// of fences, and of meetings of some lanes.
    #[inline(always)]
    pub(super) fn plainly_follows(&self, seen: Seen) -> bool {
        if seen.thread < self.first_thread {
            return false;
        }
        if seen.time < self.barrier || seen.thread == self.thread {
            return true;
        }
        if seen.time == self.now {
            return false;
        }
        let warp = &self.warps[self.rank_of(self.thread) / WARP];
        seen.time < warp.met_warps[self.rank_of(seen.thread) / WARP % MOST_WARPS]
    }

    /// Whether an access comes before the running thread's.
    #[inline(always)]
    pub(super) fn follows(&self, seen: Seen) -> bool {
        self.plainly_follows(seen) || self.follows_by_lanes_or_fence(seen)
    }

    #[inline(never)]
    fn follows_by_lanes_or_fence(&self, seen: Seen) -> bool {
        let rank = self.rank_of(self.thread);
        let theirs = self.rank_of(seen.thread);
        if seen.thread >= self.first_thread
            && theirs / WARP == rank / WARP
            && let Some(met_lanes) = &self.warps[rank / WARP].met_lanes
            && seen.time < met_lanes[rank % WARP][theirs % WARP]
        {
            return true;
        }
        let horizon = self.horizons.get(rank).copied().unwrap_or(0);
        if horizon <= seen.time {
            return self.has_overflowed;
        }
        for covered in self.groups_of(seen.thread) {
            let fences: &[Fence] = self.fences.get(&covered).map_or(&[], |it| it);
            let first_covering = fences.partition_point(|it| it.covers_until <= seen.time);
            if fences
                .get(first_covering)
                .is_some_and(|it| it.time <= horizon)
            {
                return true;
            }
        }
        self.has_overflowed
    }
}
