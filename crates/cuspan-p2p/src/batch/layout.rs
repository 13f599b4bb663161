//! Sorting checked pieces into work: for each pair of contexts, the large ones and a table of the small ones.

use std::ops::Range;

use super::Piece;
use crate::copy::staged::PACKED;
use crate::kernels::Fragment;

/// A piece of this many bytes takes the copy engine about as long as the call that queues it.
const LARGE: usize = 256 << 10;
/// No thread copies more of one fragment than this, so that a long piece among short ones holds nothing up.
const BYTES_PER_LANE: usize = 256;

/// The number that stands for host memory, in place of a context.
pub(super) const HOST: usize = usize::MAX;

/// A piece in bytes, between two places in the list of all buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Move {
    pub(super) target: usize,
    pub(super) to: usize,
    pub(super) source: usize,
    pub(super) from: usize,
    pub(super) bytes: usize,
}

/// The pieces that go from one context to one other.
#[derive(Debug, Default)]
pub(super) struct Group {
    /// The target's and the source's, as numbers.
    pub(super) contexts: [usize; 2],
    pub(super) large: Vec<Move>,
    pub(super) fragments: Vec<Fragment>,
    /// The threads for each fragment: a power of two, up to a warp.
    pub(super) lanes: usize,
    /// Runs of fragments that are packed together, and their bytes when they are.
    pub(super) rounds: Vec<(Range<usize>, usize)>,
    /// For each buffer, the bytes that the pieces write there, and those that they read.
    pub(super) written: Vec<Vec<Range<usize>>>,
    pub(super) read: Vec<Vec<Range<usize>>>,
}

/// `contexts` numbers the context of each buffer, starting with so many `targets`.
pub(super) fn groups(
    pieces: &[Piece],
    element: usize,
    targets: usize,
    contexts: &[usize],
) -> Vec<Group> {
    // A sample is enough to choose the lanes, which only matter for speed.
    let sample = pieces
        .iter()
        .step_by((pieces.len() / 256) | 1)
        .map(|piece| piece.len * element);
    let (count, bytes) = sample
        .filter(|bytes| *bytes < LARGE)
        .fold((0usize, 0usize), |(count, sum), bytes| {
            (count + 1, sum + bytes)
        });
    let lanes = (bytes / count.max(1) / 16).next_power_of_two().min(32);
    let mut groups: Vec<Group> = Vec::new();
    // Pieces mostly come in long runs between the same two buffers, and a run needs only one search.
    for run in pieces.chunk_by(Piece::goes_with) {
        let (target, source) = (run[0].target_index(), run[0].source_among_all(targets));
        if run.iter().all(|piece| piece.len == 0) {
            continue;
        }
        let pair = [contexts[target], contexts[source]];
        let at = groups
            .iter()
            .position(|group| group.contexts == pair)
            .unwrap_or_else(|| {
                let (written, read) = (
                    vec![Vec::new(); contexts.len()],
                    vec![Vec::new(); contexts.len()],
                );
                let fragments =
                    Vec::with_capacity(if groups.is_empty() { pieces.len() } else { 0 });
                groups.push(Group {
                    contexts: pair,
                    lanes,
                    written,
                    read,
                    fragments,
                    ..Group::default()
                });
                groups.len() - 1
            });
        groups[at].add(run, target, source, element);
    }
    groups
        .iter_mut()
        .filter(|group| !group.contexts.contains(&HOST))
        .for_each(Group::pack);
    groups
}

impl Move {
    /// Grows by `next` if that follows it on both sides, and says whether it does.
    #[inline]
    fn take_in(&mut self, next: &Self) -> bool {
        let follows = *next
            == Self {
                to: self.to + self.bytes,
                from: self.from + self.bytes,
                bytes: next.bytes,
                ..*self
            };
        self.bytes += if follows { next.bytes } else { 0 };
        follows
    }
}

impl Group {
    fn add(&mut self, run: &[Piece], target: usize, source: usize, element: usize) {
        self.written[target].reserve(run.len());
        self.read[source].reserve(run.len());
        let mut moves = run.iter().filter(|piece| piece.len > 0).map(|piece| Move {
            target,
            to: piece.to * element,
            source,
            from: piece.from * element,
            bytes: piece.len * element,
        });
        let Some(mut merged) = moves.next() else {
            return;
        };
        for next in moves {
            if !merged.take_in(&next) {
                self.push(std::mem::replace(&mut merged, next));
            }
        }
        self.push(merged);
    }

    #[inline(always)]
    fn push(&mut self, whole: Move) {
        let Move {
            target,
            mut to,
            source,
            mut from,
            bytes: mut left,
        } = whole;
        self.written[target].push(to..to + left);
        self.read[source].push(from..from + left);
        if left >= LARGE {
            return self.large.push(whole);
        }
        while left > 0 {
            let (bytes, target, source) = (
                left.min(self.lanes * BYTES_PER_LANE),
                target as u32,
                source as u32,
            );
            self.fragments.push(Fragment {
                to: to as u64,
                from: from as u64,
                target,
                source,
                packed: 0,
                bytes: bytes as u32,
            });
            (to, from, left) = (to + bytes, from + bytes, left - bytes);
        }
    }

    /// All its pieces for the copy engine, with neighbours merged in whatever order they came.
    pub(super) fn all_moves(&self) -> Vec<Move> {
        let small = self.fragments.iter().map(|it| Move {
            target: it.target as usize,
            to: it.to as usize,
            source: it.source as usize,
            from: it.from as usize,
            bytes: it.bytes as usize,
        });
        let mut moves: Vec<Move> = small.chain(self.large.iter().copied()).collect();
        moves.sort_unstable_by_key(|it| (it.target, it.to));
        moves.dedup_by(|next, first| first.take_in(next));
        moves
    }

    /// Finds each fragment a place in a packed array, aligned as well as its size allows.
    fn pack(&mut self) {
        let (mut first, mut used): (usize, usize) = (0, 0);
        for (index, fragment) in self.fragments.iter_mut().enumerate() {
            let bytes = fragment.bytes as usize;
            let mask = (1usize << (bytes | 16).trailing_zeros()) - 1;
            if used + mask + bytes > PACKED {
                self.rounds.push((first..index, used));
                (first, used) = (index, 0);
            }
            fragment.packed = ((used + mask) & !mask) as u32;
            used = fragment.packed as usize + bytes;
        }
        self.rounds
            .extend((used > 0).then_some((first..self.fragments.len(), used)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_grouped_by_contexts_and_split_by_size() {
        let pieces = [
            Piece::new(5, 1, 1),
            Piece::new(9, 0, 1 << 16),
            Piece::new(0, 7, 2).source(1),
            Piece::new(1, 3, 2),
        ];
        let [near, far] = &groups(&pieces, 4, 1, &[0, 0, 1])[..] else {
            panic!("expected two groups")
        };
        assert_eq!(
            near.large,
            [Move {
                target: 0,
                to: 36,
                source: 1,
                from: 0,
                bytes: 1 << 18
            }]
        );
        assert_eq!(
            (&near.written[0][..], &near.read[1][..], &near.rounds[..]),
            (
                &[20..24, 36..(1 << 18) + 36, 4..12][..],
                &[4..8, 0..1 << 18, 12..20][..],
                &[(0..2, 16)][..]
            )
        );
        assert_eq!(
            (far.contexts, far.fragments[0].source, far.fragments[0].from),
            ([0, 1], 2, 28)
        );
    }

    #[test]
    fn neighbours_are_merged_where_they_follow_each_other_on_both_sides() {
        let blocks = |order: [usize; 4]| order.map(|n| Piece::new(n << 16, (n + 9) << 16, 1 << 16));
        let whole = Move {
            target: 0,
            to: 0,
            source: 1,
            from: 9 << 16,
            bytes: 1 << 18,
        };
        let in_order = &groups(&blocks([0, 1, 2, 3]), 1, 1, &[0, HOST])[0];
        assert_eq!(
            (&in_order.large[..], in_order.fragments.len()),
            (&[whole][..], 0)
        );
        assert_eq!(
            groups(&blocks([2, 0, 3, 1]), 1, 1, &[0, HOST])[0].all_moves(),
            [whole]
        );
        assert_eq!(
            groups(
                &[Piece::new(0, 0, 4), Piece::new(4, 5, 4)],
                1,
                1,
                &[0, HOST]
            )[0]
            .all_moves()
            .len(),
            2
        );
    }

    #[test]
    fn packing_is_bounded_and_loses_no_byte() {
        let pieces: Vec<Piece> = (0..400)
            .map(|n| Piece::new(n * 200_001, 0, 200_001))
            .collect();
        let group = &groups(&pieces, 1, 1, &[0, 1])[0];
        assert_eq!(
            group
                .fragments
                .iter()
                .map(|it| it.bytes as usize)
                .sum::<usize>(),
            400 * 200_001
        );
        assert_eq!(
            group.rounds.iter().map(|(run, _)| run.len()).sum::<usize>(),
            group.fragments.len()
        );
        for (run, bytes) in &group.rounds {
            let run = &group.fragments[run.clone()];
            assert!(
                *bytes <= PACKED
                    && run
                        .windows(2)
                        .all(|pair| pair[0].packed + pair[0].bytes <= pair[1].packed)
            );
        }
    }
}
