//! A stream-ordered pool's books: what it holds, and which freed blocks a stream may have again.

use std::collections::{BTreeMap, VecDeque};

use crate::checker::{Mark, Point};
use crate::driver::Handle;

/// How many sizes, and how many recent frees of each, a search for a block looks at.
const SEARCH: usize = 16;

/// A count of bytes, and the highest it has been.
#[derive(Default)]
pub(crate) struct Gauge {
    pub(crate) current: usize,
    pub(crate) high: usize,
}

impl Gauge {
    pub(crate) fn add(&mut self, bytes: usize) {
        self.current += bytes;
        self.high = self.high.max(self.current);
    }
}

struct Spare {
    base: usize,
    free: Mark,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// None once destroyed. The pool lives on until its last block is released.
    pub(crate) handle: Option<Handle>,
    pub(crate) gpu: usize,
    pub(crate) is_default: bool,
    pub(crate) max_size: Option<usize>,
    pub(crate) threshold: usize,
    pub(crate) reserved: Gauge,
    pub(crate) used: Gauge,
    /// The other GPUs that may access it, each for operations numbered above the value.
    pub(crate) grants: BTreeMap<usize, u64>,
    /// The size of each block that is in use, by its address.
    lent: BTreeMap<usize, usize>,
    /// Freed blocks by size, oldest first.
    spare: BTreeMap<usize, VecDeque<Spare>>,
}

impl Pool {
    pub(crate) fn new(handle: Handle, gpu: usize) -> Self {
        Self {
            handle: Some(handle),
            gpu,
            ..Self::default()
        }
    }

    /// Takes a freed block that fits `size` and that the stream at `tail` can use without waiting.
    pub(crate) fn reuse(&mut self, size: usize, tail: &Point) -> Option<usize> {
        let (size, index) = self
            .spare
            .range(size..=size.saturating_mul(2))
            .take(SEARCH)
            .find_map(|(size, blocks)| {
                let usable = |index: &usize| {
                    blocks[*index].free.is_done() || tail.follows(&blocks[*index].free)
                };
                Some((
                    *size,
                    (0..blocks.len())
                        .rev()
                        .take(SEARCH)
                        .chain([0])
                        .find(usable)?,
                ))
            })?;
        let blocks = self.spare.get_mut(&size)?;
        let base = blocks.remove(index)?.base;
        if blocks.is_empty() {
            self.spare.remove(&size);
        }
        self.lent.insert(base, size);
        Some(base)
    }

    pub(crate) fn grow(&mut self, base: usize, size: usize) {
        self.reserved.add(size);
        self.lent.insert(base, size);
    }

    /// Takes back a block of which `len` bytes were in use.
    pub(crate) fn take_back(&mut self, base: usize, len: usize, free: Mark) {
        if let Some(size) = self.lent.remove(&base) {
            self.used.current -= len;
            self.spare
                .entry(size)
                .or_default()
                .push_back(Spare { base, free });
        }
    }

    pub(crate) fn frees(&self) -> Vec<Mark> {
        self.spare
            .values()
            .flatten()
            .map(|spare| spare.free.clone())
            .collect()
    }

    /// Gives up spare blocks whose free is `over`, until no more than `keep` bytes are held.
    pub(crate) fn shed(
        &mut self,
        keep: usize,
        over: impl Fn(&Mark) -> bool + Copy,
        mut release: impl FnMut(usize, usize),
    ) {
        let reserved = &mut self.reserved.current;
        if *reserved <= keep {
            return;
        }
        self.spare.retain(|size, blocks| {
            blocks.retain(|spare| {
                let goes = *reserved > keep && over(&spare.free);
                if goes {
                    *reserved -= size;
                    release(spare.base, *size);
                }
                !goes
            });
            !blocks.is_empty()
        });
    }

    pub(crate) fn has_free_that_is_not(&self, over: impl Fn(&Mark) -> bool) -> bool {
        let mut spares = self.spare.values().flatten();
        spares.any(|spare| !over(&spare.free))
    }
}
