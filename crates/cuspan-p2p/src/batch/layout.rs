//! Sorting checked pieces into work: for each pair of contexts, the large ones and a table of the small ones.

use std::ops::Range;

use super::Piece;
use crate::copy::staged::PACKED;
use crate::kernels::Fragment;

/// A piece of this many bytes takes the copy engine about as long as the call that queues it.
const LARGE: usize = 256 << 10;
/// No thread copies more of one fragment than this, so that a long piece among short ones holds nothing up.
const BYTES_PER_LANE: usize = 256;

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
    /// For each buffer, the bytes from the first to the last that fragments write there, and that they read.
    pub(super) written: Vec<Range<usize>>,
    pub(super) read: Vec<Range<usize>>,
}

/// `contexts` numbers the context of each buffer, starting with so many `targets`.
pub(super) fn groups(pieces: &[Piece], element: usize, targets: usize, contexts: &[usize]) -> Vec<Group> {
    // A sample is enough to choose the lanes, which only matter for speed.
    let sample = pieces.iter().step_by((pieces.len() / 256) | 1).map(|piece| piece.len * element);
    let (count, bytes) = sample
        .filter(|bytes| *bytes < LARGE)
        .fold((0usize, 0usize), |(count, sum), bytes| (count + 1, sum + bytes));
    let lanes = (bytes / count.max(1) / 16).next_power_of_two().min(32);
    let mut groups: Vec<Group> = Vec::new();
    // Pieces mostly come in long runs between the same two buffers, and a run needs only one search.
    for run in pieces.chunk_by(Piece::goes_with) {
        let (target, source) = (run[0].target_index(), run[0].source_among_all(targets));
        if run.iter().all(|piece| piece.len == 0) {
            continue;
        }
        let pair = [contexts[target], contexts[source]];
        let at = groups.iter().position(|group| group.contexts == pair).unwrap_or_else(|| {
            let (written, read) = (vec![0..0; contexts.len()], vec![0..0; contexts.len()]);
            let fragments = Vec::with_capacity(if groups.is_empty() { pieces.len() } else { 0 });
            groups.push(Group { contexts: pair, lanes, written, read, fragments, ..Group::default() });
            groups.len() - 1
        });
        groups[at].add(run, target, source, element);
    }
    groups.iter_mut().for_each(Group::pack);
    groups
}

fn widen(hull: &mut Range<usize>, by: Range<usize>) {
    if !by.is_empty() {
        *hull = if hull.end == 0 { by.start } else { hull.start.min(by.start) }..hull.end.max(by.end);
    }
}

impl Group {
    fn add(&mut self, run: &[Piece], target: usize, source: usize, element: usize) {
        let longest = self.lanes * BYTES_PER_LANE;
        let (mut first_to, mut end_to, mut first_from, mut end_from) = (usize::MAX, 0, usize::MAX, 0);
        for piece in run.iter().filter(|piece| piece.len > 0) {
            let (mut to, mut from, mut left) =
                (piece.to * element, piece.from * element, piece.len * element);
            if left >= LARGE {
                self.large.push(Move { target, to, source, from, bytes: left });
                continue;
            }
            (first_to, end_to) = (first_to.min(to), end_to.max(to + left));
            (first_from, end_from) = (first_from.min(from), end_from.max(from + left));
            while left > 0 {
                let bytes = left.min(longest);
                let (target, source) = (target as u32, source as u32);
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
        widen(&mut self.written[target], first_to..end_to);
        widen(&mut self.read[source], first_from..end_from);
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
        self.rounds.extend((used > 0).then_some((first..self.fragments.len(), used)));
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
        let [near, far] = &groups(&pieces, 4, 1, &[0, 0, 1])[..] else { panic!("expected two groups") };
        assert_eq!(near.large, [Move { target: 0, to: 36, source: 1, from: 0, bytes: 1 << 18 }]);
        assert_eq!(
            (&near.written[0], &near.read[1], &near.rounds[..]),
            (&(4..24), &(4..20), &[(0..2, 16)][..])
        );
        assert_eq!((far.contexts, far.fragments[0].source, far.fragments[0].from), ([0, 1], 2, 28));
    }

    #[test]
    fn packing_is_bounded_and_loses_no_byte() {
        let pieces: Vec<Piece> = (0..400).map(|n| Piece::new(n * 200_001, 0, 200_001)).collect();
        let group = &groups(&pieces, 1, 1, &[0, 1])[0];
        assert_eq!(group.fragments.iter().map(|it| it.bytes as usize).sum::<usize>(), 400 * 200_001);
        assert_eq!(group.rounds.iter().map(|(run, _)| run.len()).sum::<usize>(), group.fragments.len());
        for (run, bytes) in &group.rounds {
            let run = &group.fragments[run.clone()];
            assert!(
                *bytes <= PACKED
                    && run.windows(2).all(|pair| pair[0].packed + pair[0].bytes <= pair[1].packed)
            );
        }
    }
}
