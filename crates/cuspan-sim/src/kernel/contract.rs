//! What a launch has named, and the words for an access that goes beyond that.

use std::ops::Range;

use super::footprint::Footprint;
use crate::checker::Mode;
use crate::memory::Allocation;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Right {
    /// The kernel is given the memory, and may touch the parts that are named apart.
    None,
    Read,
    Write,
}

#[derive(Clone)]
pub(crate) struct Named {
    pub(crate) addresses: Range<usize>,
    pub(crate) right: Right,
    /// Counted from 1, or 0 if it is no argument.
    pub(crate) argument: u32,
    /// The buffer's, or empty.
    pub(crate) name: String,
}

pub(crate) struct Contract {
    named: Vec<Named>,
    /// What may be read, and what may be written. Each is in order, and no two ranges of it touch.
    allowed: [Vec<Range<usize>>; 2],
}

fn joined(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut footprint = Footprint::default();
    ranges
        .filter(|range| !range.is_empty())
        .for_each(|range| footprint.add(range));
    footprint.into_ranges().collect()
}

/// The addresses that are in none of the ranges, which are in order.
fn gaps(ranges: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    let (starts, ends) = (
        ranges.iter().map(|it| it.end),
        ranges.iter().map(|it| it.start),
    );
    [0].into_iter()
        .chain(starts)
        .zip(ends.chain([usize::MAX]))
        .map(|(start, end)| start..end)
}

impl Named {
    fn words(&self) -> String {
        match (self.argument, self.name.as_str()) {
            (0, "") => "memory of its scope".into(),
            (0, name) => format!("buffer {name:?} of its scope"),
            (argument, "") => format!("argument {argument}"),
            (argument, name) => format!("argument {argument} (buffer {name:?})"),
        }
    }

    /// Counted from its start, so an underrun is negative.
    fn part(&self, bytes: &Range<usize>) -> String {
        let [from, to] =
            [bytes.start, bytes.end].map(|at| at.wrapping_sub(self.addresses.start).cast_signed());
        format!("bytes {from}..{to} of {}", self.words())
    }

    /// 0 if `address` is in it.
    fn distance(&self, address: usize) -> usize {
        self.addresses
            .start
            .saturating_sub(address)
            .max((address + 1).saturating_sub(self.addresses.end))
    }
}

impl Contract {
    /// Unless it `is_complete`, the kernel may touch any memory that is not named.
    pub(crate) fn new(named: Vec<Named>, is_complete: bool) -> Self {
        let having = |right: Right| {
            named
                .iter()
                .filter(move |it| it.right >= right)
                .map(|it| it.addresses.clone())
        };
        let free: Vec<Range<usize>> = if is_complete {
            Vec::new()
        } else {
            gaps(&joined(having(Right::None))).collect()
        };
        let allowed = [Right::Read, Right::Write]
            .map(|right| joined(having(right).chain(free.iter().cloned())));
        Self { named, allowed }
    }

    /// The widest range around `bytes` that may be accessed in this way, if they may.
    pub(super) fn allows(&self, bytes: &Range<usize>, mode: Mode) -> Option<Range<usize>> {
        let ranges = &self.allowed[usize::from(mode.writes())];
        ranges
            .get(ranges.partition_point(|range| range.end < bytes.end))
            .filter(|range| range.start <= bytes.start)
            .cloned()
    }

    /// Whether a kernel may write any of these bytes.
    pub(super) fn allows_a_write_within(&self, bytes: &Range<usize>) -> bool {
        let ranges = &self.allowed[1];
        let first = ranges.get(ranges.partition_point(|range| range.end <= bytes.start));
        first.is_some_and(|range| range.start < bytes.end)
    }

    /// The words for bytes that lie in an argument.
    pub(super) fn describe(&self, bytes: &Range<usize>, allocation: &Allocation) -> Option<String> {
        let named = self.nearest(bytes, allocation)?;
        (named.argument > 0 && named.distance(bytes.start) == 0).then(|| named.part(bytes))
    }

    /// Whether any of it is named.
    pub(super) fn names(&self, allocation: &Allocation) -> bool {
        self.named
            .iter()
            .any(|it| allocation.holds(it.addresses.start, 1))
    }

    /// What is named of `allocation` and lies nearest to `bytes`. An overrun counts for more than an underrun, and an argument as a whole
    /// for more than its ranges.
    fn nearest(&self, bytes: &Range<usize>, allocation: &Allocation) -> Option<&Named> {
        let wholes: Vec<u32> = self
            .named
            .iter()
            .filter(|it| it.right == Right::None)
            .map(|it| it.argument)
            .collect();
        let candidates = self.named.iter().filter(|it| {
            allocation.holds(it.addresses.start, 0)
                && (it.right == Right::None || !wholes.contains(&it.argument))
        });
        candidates.min_by_key(|it| {
            (
                it.distance(bytes.start),
                it.addresses.start > bytes.start,
                it.argument == 0,
            )
        })
    }

    /// Which argument an access outside `allocation` has overrun.
    pub(super) fn overrun(&self, bytes: &Range<usize>, allocation: &Allocation) -> Option<String> {
        let named = self.nearest(bytes, allocation)?;
        let is_outside: bool =
            bytes.start < named.addresses.start || named.addresses.end < bytes.end;
        is_outside.then(|| {
            format!(
                "an overrun of {}, which has {} bytes",
                named.words(),
                named.addresses.len()
            )
        })
    }

    /// What is wrong with an access to `allocation` by operation `number`, which is not allowed.
    pub(super) fn breach(
        &self,
        bytes: &Range<usize>,
        mode: Mode,
        allocation: &Allocation,
        number: u64,
    ) -> String {
        let Some(named) = self.nearest(bytes, allocation) else {
            return format!(
                "{mode} {}, which the launch does not name",
                allocation.describe_at(bytes, number)
            );
        };
        let is_inside: bool =
            named.addresses.start <= bytes.start && bytes.end <= named.addresses.end;
        let why: String = match named.right {
            Right::None if is_inside && !mode.writes() => {
                "outside the ranges that are named".into()
            }
            Right::None if is_inside => "outside the ranges that are named as written".into(),
            _ if is_inside => "which is named as read".into(),
            _ => format!(
                "which has {} bytes: an overrun, or memory that the launch does not name",
                named.addresses.len()
            ),
        };
        format!("{mode} {}, {why}", named.part(bytes))
    }
}
