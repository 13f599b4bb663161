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
    let moves = pieces.iter().filter(|piece| piece.len > 0).map(|piece| Move {
        target: piece.target,
        to: piece.to * element,
        source: piece.source_among_all(targets),
        from: piece.from * element,
        bytes: piece.len * element,
    });
    let small = moves.clone().map(|it| it.bytes).filter(|bytes| *bytes < LARGE);
    let (count, bytes) = small.fold((0usize, 0usize), |(count, sum), bytes| (count + 1, sum + bytes));
    let lanes = (bytes / count.max(1) / 16).next_power_of_two().min(32);
    let mut groups: Vec<Group> = Vec::new();
    for next in moves {
        let pair = [contexts[next.target], contexts[next.source]];
        let at = groups.iter().position(|group| group.contexts == pair).unwrap_or_else(|| {
            let (written, read) = (vec![0..0; contexts.len()], vec![0..0; contexts.len()]);
            let fragments = Vec::with_capacity(if groups.is_empty() { count } else { 0 });
            groups.push(Group { contexts: pair, lanes, written, read, fragments, ..Group::default() });
            groups.len() - 1
        });
        groups[at].add(next);
    }
    groups
}

#[inline]
fn widen(hull: &mut Range<usize>, start: usize, bytes: usize) {
    *hull = if hull.end == 0 { start } else { hull.start.min(start) }..hull.end.max(start + bytes);
}

impl Group {
    #[inline]
    fn add(&mut self, next: Move) {
        if next.bytes >= LARGE {
            return self.large.push(next);
        }
        widen(&mut self.written[next.target], next.to, next.bytes);
        widen(&mut self.read[next.source], next.from, next.bytes);
        let mut done: usize = 0;
        while done < next.bytes {
            let bytes = (next.bytes - done).min(self.lanes * BYTES_PER_LANE);
            let packed = self.pack(bytes) as u32;
            let (to, from) = ((next.to + done) as u64, (next.from + done) as u64);
            self.fragments.push(Fragment {
                to,
                from,
                target: next.target as u32,
                source: next.source as u32,
                packed,
                bytes: bytes as u32,
            });
            done += bytes;
        }
    }

    /// Finds the next fragment a place in a packed array, aligned as well as its size allows.
    #[inline]
    fn pack(&mut self, bytes: usize) -> usize {
        let (index, mask) = (self.fragments.len(), (1usize << (bytes | 16).trailing_zeros()) - 1);
        if let Some((fragments, used)) =
            self.rounds.last_mut().filter(|(_, used)| used + mask + bytes <= PACKED)
        {
            fragments.end += 1;
            *used = ((*used + mask) & !mask) + bytes;
            return *used - bytes;
        }
        self.rounds.push((index..index + 1, bytes));
        0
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
