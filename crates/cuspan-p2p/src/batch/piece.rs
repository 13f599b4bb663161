//! What a batch is made of, and the checks on it. No driver is involved.

use std::ops::Range;

use cuspan_core::{Error, Result};

use crate::invalid;

/// One copy of a batch: so many elements, from a place in one of the sources to a place in one of the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Piece {
    pub(super) to: usize,
    pub(super) from: usize,
    pub(super) len: usize,
    // Narrow, since going through the pieces is most of a batch's time.
    target: u32,
    /// With `IN_TARGETS` set, one of the targets.
    source: u32,
}

const IN_TARGETS: u32 = 1 << 31;

/// An index that is too large stays too large for any list of buffers.
const fn narrow(index: usize) -> u32 {
    if index < IN_TARGETS as usize {
        index as u32
    } else {
        IN_TARGETS - 1
    }
}

impl Piece {
    /// `len` elements from index `from` of the first source to index `to` of the first target.
    #[inline]
    pub const fn new(to: usize, from: usize, len: usize) -> Self {
        Self {
            to,
            from,
            len,
            target: 0,
            source: 0,
        }
    }

    /// Writes to this one of the targets.
    #[inline]
    pub const fn target(self, index: usize) -> Self {
        Self {
            target: narrow(index),
            ..self
        }
    }

    /// Reads from this one of the sources.
    #[inline]
    pub const fn source(self, index: usize) -> Self {
        Self {
            source: narrow(index),
            ..self
        }
    }

    /// Reads from this one of the *targets*, to move data within a buffer. No piece may write what this one reads.
    #[inline]
    pub const fn source_in_target(self, index: usize) -> Self {
        Self {
            source: narrow(index) | IN_TARGETS,
            ..self
        }
    }

    /// The source's place in the list of all buffers, which starts with so many `targets`.
    #[inline]
    pub(super) fn source_among_all(&self, targets: usize) -> usize {
        if self.reads_target() {
            self.source_index()
        } else {
            targets + self.source_index()
        }
    }

    /// Whether the two are between the same buffers.
    #[inline]
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        (self.target, self.source) == (other.target, other.source)
    }

    #[inline]
    pub(super) fn target_index(&self) -> usize {
        self.target as usize
    }

    #[inline]
    fn source_index(&self) -> usize {
        (self.source & !IN_TARGETS) as usize
    }

    #[inline]
    fn reads_target(&self) -> bool {
        self.source & IN_TARGETS != 0
    }
}

/// Fails if a piece is out of range, or what it writes is written or read by another.
pub(super) fn check(pieces: &[Piece], targets: &[usize], sources: &[usize]) -> Result<()> {
    // The bits of every place and length within the targets.
    let (mut any_reads_target, mut bits): (bool, usize) =
        (false, targets.iter().fold(0, |bits, len| bits | len));
    for (index, piece) in pieces.iter().enumerate() {
        any_reads_target |= piece.reads_target();
        bits |= piece.to | piece.len | if piece.reads_target() { piece.from } else { 0 };
        check_range(
            index,
            "target",
            targets,
            piece.target_index(),
            piece.to,
            piece.len,
        )?;
        let (side, lens) = if piece.reads_target() {
            ("target", targets)
        } else {
            ("source", sources)
        };
        check_range(
            index,
            side,
            lens,
            piece.source_index(),
            piece.from,
            piece.len,
        )?;
    }
    // The targets are laid end to end, so that one search serves for all.
    let starts: Vec<usize> = targets
        .iter()
        .scan(0, |end, len| Some(std::mem::replace(end, *end + len)))
        .collect();
    let range =
        |buffer: usize, at: usize, len: usize| starts[buffer] + at..starts[buffer] + at + len;
    let written = |piece: &Piece| range(piece.target_index(), piece.to, piece.len);
    let read = |piece: &Piece| {
        piece
            .reads_target()
            .then(|| range(piece.source_index(), piece.from, piece.len))
    };
    let readers: &[Piece] = if any_reads_target { pieces } else { &[] };
    let (writes, reads) = (pieces.iter().map(written), readers.iter().filter_map(read));
    let total: usize = targets.iter().sum();
    // Blocks of a cache need one bit each, not one for each element.
    let shift = bits.trailing_zeros() % usize::BITS;
    let in_blocks = |range: Range<usize>| range.start >> shift..range.end >> shift;
    let clash = if (total >> shift) / 64 <= 4 * pieces.len() {
        clash_by_bits(total >> shift, writes.map(in_blocks), reads.map(in_blocks))
            .map(|block| block << shift)
    } else {
        clash_by_sorting(writes, reads)
    };
    let Some(at) = clash else { return Ok(()) };
    let buffer = starts.partition_point(|start| *start <= at) - 1;
    let writers = (0..pieces.len()).filter(|index| written(&pieces[*index]).contains(&at));
    let readers = (0..pieces.len())
        .filter(|index| read(&pieces[*index]).is_some_and(|range| range.contains(&at)));
    let both: Vec<String> = writers
        .map(|it| format!("piece {it} writes"))
        .chain(readers.map(|it| format!("piece {it} reads")))
        .take(2)
        .collect();
    Err(invalid(format!(
        "cannot copy the batch: {} element {} of target {buffer}",
        both.join(" and "),
        at - starts[buffer]
    )))
}

#[inline(always)]
fn check_range(
    index: usize,
    side: &str,
    lens: &[usize],
    buffer: usize,
    at: usize,
    len: usize,
) -> Result<()> {
    #[cold]
    fn refusal(index: usize, side: &str, lens: &[usize], [buffer, at, len]: [usize; 3]) -> Error {
        let why = match lens.get(buffer) {
            Some(room) => {
                format!("has {len} elements from index {at} of {side} {buffer}, which has {room}")
            }
            None => format!("names {side} {buffer}, and there are {}", lens.len()),
        };
        invalid(format!("cannot copy the batch: piece {index} {why}"))
    }
    let fits = lens
        .get(buffer)
        .is_some_and(|room| at <= *room && len <= room - at);
    if fits {
        Ok(())
    } else {
        Err(refusal(index, side, lens, [buffer, at, len]))
    }
}

/// An element that is written twice, or written and read. For targets that the pieces cover densely.
fn clash_by_bits(
    total: usize,
    writes: impl Iterator<Item = Range<usize>>,
    reads: impl Iterator<Item = Range<usize>>,
) -> Option<usize> {
    #[inline(always)]
    fn visit(bits: &mut [u64], mut range: Range<usize>, write: bool) -> Option<usize> {
        while !range.is_empty() {
            let (word, shift) = (range.start / 64, range.start % 64);
            let count = (range.end - range.start).min(64 - shift);
            let mask = u64::MAX >> (64 - count) << shift;
            if bits[word] & mask != 0 {
                return Some(word * 64 + (bits[word] & mask).trailing_zeros() as usize);
            }
            bits[word] |= if write { mask } else { 0 };
            range.start += count;
        }
        None
    }
    let mut bits: Vec<u64> = vec![0; total.div_ceil(64)];
    let twice = writes
        .into_iter()
        .find_map(|range| visit(&mut bits, range, true));
    twice.or_else(|| {
        reads
            .into_iter()
            .find_map(|range| visit(&mut bits, range, false))
    })
}

/// The same, for any targets.
fn clash_by_sorting(
    writes: impl Iterator<Item = Range<usize>>,
    reads: impl Iterator<Item = Range<usize>>,
) -> Option<usize> {
    let mut writes: Vec<Range<usize>> = writes.filter(|range| !range.is_empty()).collect();
    writes.sort_unstable_by_key(|range| range.start);
    let twice = writes
        .windows(2)
        .find(|pair| pair[1].start < pair[0].end)
        .map(|pair| pair[1].start);
    twice.or_else(|| {
        reads.filter(|read| !read.is_empty()).find_map(|read| {
            let next = writes.get(writes.partition_point(|write| write.end <= read.start))?;
            (next.start < read.end).then_some(next.start.max(read.start))
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn complaint(pieces: &[Piece], target_len: usize) -> String {
        check(pieces, &[3, target_len], &[10])
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn a_piece_out_of_range_is_named() {
        assert!(
            complaint(&[Piece::new(0, 0, 1), Piece::new(2, 0, 2)], 9)
                .ends_with("piece 1 has 2 elements from index 2 of target 0, which has 3")
        );
        assert!(complaint(&[Piece::new(0, usize::MAX, 2)], 9).contains("of source 0"));
        assert!(
            complaint(&[Piece::new(0, 0, 1).source(1)], 9)
                .ends_with("names source 1, and there are 1")
        );
    }

    #[test]
    fn overlapping_pieces_are_named_in_dense_and_in_sparse_targets() {
        for len in [100, 1 << 40] {
            let twice = [
                Piece::new(60, 0, 10).target(1),
                Piece::new(0, 0, 3),
                Piece::new(69, 0, 2).target(1),
            ];
            assert!(
                complaint(&twice, len)
                    .ends_with("piece 0 writes and piece 2 writes element 69 of target 1")
            );
            let read = [twice[0], Piece::new(0, 58, 3).source_in_target(1)];
            assert!(
                complaint(&read, len)
                    .ends_with("piece 0 writes and piece 1 reads element 60 of target 1")
            );
        }
    }

    #[test]
    fn overlapping_blocks_are_named_by_their_element() {
        let blocks = [8, 3, 5, 3].map(|block| Piece::new(block << 10, 0, 1 << 10));
        let complaint = check(&blocks, &[1 << 14], &[1 << 10])
            .unwrap_err()
            .to_string();
        assert!(
            complaint.ends_with("piece 1 writes and piece 3 writes element 3072 of target 0"),
            "{complaint}"
        );
        check(&blocks[..3], &[1 << 14], &[1 << 10]).unwrap();
    }

    proptest! {
        #[test]
        fn both_searches_agree_with_counting(spans in prop::collection::vec((0..400usize, 0..90usize, any::<bool>()), 0..6)) {
            let of = |write: bool| spans.iter().filter(move |span| span.2 == write).map(|(at, len, _)| *at..at + len);
            let count = |write: bool, at: usize| of(write).filter(|range| range.contains(&at)).count();
            let clashes = |at: usize| count(true, at) > 1 || (count(true, at) == 1 && count(false, at) > 0);
            for found in [clash_by_bits(490, of(true), of(false)), clash_by_sorting(of(true), of(false))] {
                prop_assert!(found.map_or_else(|| !(0..490).any(clashes), clashes));
            }
        }
    }
}
