//! Who last touched each byte of an allocation.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Point, Stamp};

/// Beyond these the oldest accesses are forgotten, which can hide a race but never invents one.
const MAX_SPANS: usize = 1 << 16;
const MAX_USES: usize = 64;

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Read,
    Write,
    Atomic,
    AtomicRead,
}

impl Mode {
    pub(crate) const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Atomic, Self::AtomicRead];

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Atomic)
    }

    fn conflicts_with(self, other: Self) -> bool {
        let is_plain = |mode: Self| matches!(mode, Self::Read | Self::Write);
        (self.writes() || other.writes()) && (is_plain(self) || is_plain(other))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
            Self::AtomicRead => "atomically reads",
        })
    }
}

#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) by: Stamp,
    pub(crate) mode: Mode,
}

impl PartialEq for Use {
    fn eq(&self, other: &Self) -> bool {
        let parts = |it: &Self| (it.by.mark.lane.id, it.by.mark.number, it.mode);
        parts(self) == parts(other)
    }
}

/// An earlier access that an operation is not ordered after.
pub(crate) struct Conflict {
    pub(crate) bytes: Range<usize>,
    pub(crate) earlier: Use,
}

#[derive(Clone)]
struct Span {
    end: usize,
    /// Never empty, oldest first.
    uses: SmallVec<[Use; 1]>,
}

/// Disjoint spans, by their first byte.
#[derive(Default)]
pub(crate) struct Shadow(BTreeMap<usize, Span>);

impl Shadow {
    /// The first access within `bytes` that races with an access by the operation at `point`.
    pub(crate) fn conflict(
        &self,
        bytes: Range<usize>,
        mode: Mode,
        point: &Point,
    ) -> Option<Conflict> {
        let first = self
            .0
            .range(..=bytes.start)
            .next_back()
            .map_or(0, |(start, _)| *start);
        let races = |used: &&Use| used.mode.conflicts_with(mode) && !point.follows(&used.by.mark);
        let mut spans = self
            .0
            .range(first..bytes.end)
            .filter(|(_, span)| span.end > bytes.start);
        let (start, mut end, earlier) = spans
            .find_map(|(start, span)| Some((*start, span.end, span.uses.iter().find(races)?)))?;
        for (next, span) in spans {
            if *next != end || !span.uses.contains(earlier) {
                break;
            }
            end = span.end;
        }
        Some(Conflict {
            bytes: start.max(bytes.start)..end.min(bytes.end),
            earlier: earlier.clone(),
        })
    }

    /// Notes an access. No operation numbered below `horizon` is still queued.
    pub(crate) fn record(&mut self, bytes: Range<usize>, used: &Use, point: &Point, horizon: u64) {
        self.split(bytes.start);
        self.split(bytes.end);
        let still_matters = |earlier: &mut Use| {
            let replaced = used.mode == Mode::Write
                || (earlier.mode == used.mode && point.follows(&earlier.by.mark));
            !replaced && !earlier.by.mark.was_seen_before(horizon)
        };
        let mut open: Option<(usize, Span)> = None;
        let mut at = bytes.start;
        while at < bytes.end {
            let mut span = self.0.remove(&at).unwrap_or_else(|| {
                let end = self
                    .0
                    .range(at..bytes.end)
                    .next()
                    .map_or(bytes.end, |(next, _)| *next);
                Span {
                    end,
                    uses: SmallVec::new(),
                }
            });
            span.uses.retain(still_matters);
            if span.uses.len() >= MAX_USES {
                span.uses.remove(0);
            }
            span.uses.push(used.clone());
            let start = std::mem::replace(&mut at, span.end);
            match &mut open {
                Some((_, last)) if last.uses == span.uses => last.end = span.end,
                _ => self.0.extend(open.replace((start, span))),
            }
        }
        self.0.extend(open);
        if self.0.len() > MAX_SPANS {
            self.forget_older_half();
        }
    }

    fn split(&mut self, at: usize) {
        if let Some((_, span)) = self
            .0
            .range_mut(..at)
            .next_back()
            .filter(|(_, span)| span.end > at)
        {
            let tail = span.clone();
            span.end = at;
            self.0.insert(at, tail);
        }
    }

    fn forget_older_half(&mut self) {
        let age =
            |start: usize, span: &Span| (span.uses.last().map(|used| used.by.mark.number), start);
        let mut ages: Vec<_> = self
            .0
            .iter()
            .map(|(start, span)| age(*start, span))
            .collect();
        let median = *ages.select_nth_unstable(MAX_SPANS / 2).1;
        self.0.retain(|start, span| age(*start, span) >= median);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Lane;
    use super::*;

    /// An access from a lane of its own, so that it is ordered with nothing.
    fn access(
        shadow: &mut Shadow,
        number: u64,
        bytes: Range<usize>,
        mode: Mode,
    ) -> Option<Range<usize>> {
        let mut point = Point::start(Lane::new(number, String::new()));
        point.step(number, &[]);
        let conflict = shadow.conflict(bytes.clone(), mode, &point);
        shadow.record(
            bytes,
            &Use {
                by: Stamp {
                    mark: point.mark.clone(),
                    what: "",
                },
                mode,
            },
            &point,
            0,
        );
        conflict.map(|conflict| conflict.bytes)
    }

    #[test]
    fn a_conflict_is_the_overlap_of_the_two_accesses() {
        let mut shadow = Shadow::default();
        assert_eq!(access(&mut shadow, 1, 10..30, Mode::Read), None);
        assert_eq!(access(&mut shadow, 2, 15..20, Mode::Read), None);
        assert_eq!(access(&mut shadow, 3, 30..40, Mode::Write), None);
        assert_eq!(access(&mut shadow, 4, 0..25, Mode::Write), Some(10..25));
        assert_eq!(access(&mut shadow, 5, 25..35, Mode::Read), Some(30..35));
    }

    #[test]
    fn the_record_is_bounded_and_keeps_the_newest_accesses() {
        let mut shadow = Shadow::default();
        let count = 3 * MAX_SPANS;
        for byte in 1..=count {
            access(&mut shadow, byte as u64, byte..byte + 1, Mode::Write);
        }
        assert!(shadow.0.len() <= MAX_SPANS);
        assert!(access(&mut shadow, u64::MAX, count - 1000..count - 999, Mode::Read).is_some());
    }
}
