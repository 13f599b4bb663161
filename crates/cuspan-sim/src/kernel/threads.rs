//! The order in which a kernel's threads run.
//!
//! A kernel whose threads never wait for each other runs as a plain loop on one fiber. Otherwise each thread
//! of a block is a fiber, which runs until it meets others at a barrier, a shuffle or a vote.

use std::ops::Range;

use super::run::{Barrier, Fiber, Meeting, Run, Stacks};

pub(super) const WARP: usize = 32;

fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

fn run_in_turn(run: &Run<'_>) {
    for block in positions(run.launch.shape.grid) {
        run.set_block(block);
        for (rank, thread) in positions(run.launch.shape.block).enumerate() {
            run.set_thread(rank, thread);
            run.call();
        }
    }
}

struct Thread {
    index: [u32; 3],
    /// None before it starts and once it has returned.
    fiber: Option<Fiber>,
    waits: Option<(Meeting, u64)>,
    /// Where it waits, if that is at a block's barrier.
    barrier: Barrier,
}

/// Each function gives None once the kernel has faulted.
struct Block<'a, 'b> {
    run: &'a Run<'b>,
    stacks: &'a mut Stacks,
    threads: Vec<Thread>,
}

impl Block<'_, '_> {
    fn resume(&mut self, number: usize, answer: u64) -> Option<()> {
        let thread = &mut self.threads[number];
        let fiber = thread
            .fiber
            .get_or_insert_with(|| Fiber::start(self.run, self.stacks, |run| run.call()));
        self.run.set_thread(number, thread.index);
        thread.waits = match fiber.resume(self.run, answer) {
            Some(stop) => Some(stop?),
            None => None,
        };
        thread.barrier = self.run.barrier.get();
        if let Some(fiber) = thread.fiber.take_if(|_| thread.waits.is_none()) {
            fiber.end(self.stacks);
        }
        Some(())
    }

    /// The lanes of a warp that can go on together. Lanes that have returned are not waited for.
    fn complete_meeting(warp: &[Thread]) -> Option<u32> {
        let lanes = |chosen: &dyn Fn(Meeting) -> bool| {
            let waiting = warp
                .iter()
                .enumerate()
                .filter(|(_, thread)| thread.waits.is_some_and(|(at, _)| chosen(at)));
            waiting.fold(0, |lanes, (lane, _)| lanes | 1 << lane)
        };
        let alive = lanes(&|_| true);
        let complete = warp.iter().find_map(|thread| match thread.waits? {
            (meeting @ Meeting::Warp(mask), _) => {
                Some(lanes(&|at| at == meeting)).filter(|came| *came == mask & alive)
            }
            _ => None,
        });
        complete.or_else(|| Some(lanes(&|at| at == Meeting::Active)).filter(|came| *came != 0))
    }

    /// Resumes a warp's threads, and lets them go on until none can.
    fn run_warp(&mut self, warp: Range<usize>, starts: bool, answer: u64) -> Option<()> {
        for number in warp.clone() {
            if starts || self.threads[number].waits.is_some() {
                self.resume(number, answer)?;
            }
        }
        while let Some(came) = Self::complete_meeting(&self.threads[warp.clone()]) {
            let value = |lane| {
                self.threads[warp.clone()]
                    .get(lane)
                    .and_then(|thread: &Thread| thread.waits)
            };
            let lanes = std::array::from_fn(|lane| value(lane).map_or(0, |(_, value)| value));
            self.run.set_lanes(lanes);
            let first = &self.threads[warp.start + came.trailing_zeros() as usize];
            // Asking which lanes are active orders nothing.
            if let Some((Meeting::Warp(mask), _)) = first.waits {
                self.run.hazards().meet_in_warp(warp.start / WARP, mask);
            }
            for lane in (0..WARP).filter(|lane| came >> lane & 1 == 1) {
                self.resume(warp.start + lane, came.into())?;
            }
        }
        Some(())
    }

    /// A tile of several warps whose threads have all come to its barrier. That is a block meeting with the tile's size
    /// in the upper half of the value.
    fn complete_tile(&self) -> Option<Range<usize>> {
        let size = |thread: &Thread| thread.waits.map(|(_, value)| (value >> 32) as usize);
        self.threads
            .iter()
            .enumerate()
            .find_map(|(number, thread)| {
                let wanted: usize = size(thread).filter(|size| *size > 0)?;
                let first: usize = number - number % wanted;
                let tile: Range<usize> = first..self.threads.len().min(first + wanted);
                self.threads[tile.clone()]
                    .iter()
                    .filter_map(size)
                    .all(|size| size == wanted)
                    .then_some(tile)
            })
    }

    fn run(&mut self) -> Option<()> {
        let (mut starts, mut sum, mut ready) = (true, 0, 0..self.threads.len());
        loop {
            for first in ready.clone().step_by(WARP) {
                self.run_warp(first..ready.end.min(first + WARP), starts, sum)?;
            }
            starts = false;
            let in_warp =
                |thread: &Thread| thread.waits.is_some_and(|(at, _)| at != Meeting::Block);
            if !self.threads.iter().any(in_warp)
                && let Some(tile) = self.complete_tile()
            {
                self.run.hazards().meet_in_tile(tile.clone());
                ready = tile;
                continue;
            }
            let stuck = |thread: &Thread| {
                in_warp(thread) || thread.waits.is_some_and(|(_, value)| value >> 32 > 0)
            };
            if let Some(rank) = self.threads.iter().position(stuck) {
                self.run.set_thread(rank, self.threads[rank].index);
                self.run.note_deadlock();
                return None;
            }
            let values = self
                .threads
                .iter()
                .filter_map(|thread| Some(thread.waits?.1));
            let Some(total) = values.reduce(|sum, value| sum + value) else {
                return Some(());
            };
            let waiting = self
                .threads
                .iter()
                .enumerate()
                .filter(|(_, it)| it.waits.is_some());
            self.run
                .hazards()
                .pass_barrier(waiting.map(|(rank, it)| (rank, it.barrier)));
            (sum, ready) = (total, 0..self.threads.len());
        }
    }
}

pub(super) fn run_grid(run: &Run<'_>, stacks: &mut Stacks) {
    run.attach();
    if !run.launch.kernel().cooperates {
        let mut fiber = Fiber::start(run, stacks, run_in_turn);
        if let Some(Some(_)) = fiber.resume(run, 0) {
            run.note_unforeseen_meeting();
        }
        return fiber.end(stacks);
    }
    let threads = positions(run.launch.shape.block).map(|index| Thread {
        index,
        fiber: None,
        waits: None,
        barrier: Barrier::NONE,
    });
    let mut block = Block {
        run,
        stacks,
        threads: threads.collect(),
    };
    positions(run.launch.shape.grid).try_for_each(|index| {
        run.set_block(index);
        block.run()
    });
    block
        .threads
        .into_iter()
        .filter_map(|thread| thread.fiber)
        .for_each(|fiber| fiber.end(stacks));
}
