//! When to record an event right after an operation, before anybody needs it.
//!
//! An event that is recorded only at the moment of need covers everything queued since, which makes a pipeline run in
//! series. Recording early costs about a tenth of a launch, so streams and resources do it only for as long as their
//! history calls for it.

/// The most operations for which one late wait makes a stream record early.
const MOST_EARLY: u64 = 16_384;
/// A resource that stays on a stream for more uses than this is no part of a pipeline.
const SETTLED: u64 = 256;

/// For how many more operations a stream records early, once somebody has needed work that had `lateness` operations
/// behind it. `period` operations have been queued since the last such need.
///
/// Two periods reach the next round of a pipeline. A stream that is needed seldom and only a little late stops sooner.
pub(crate) fn early_operations(lateness: u64, period: u64) -> u64 {
    (2 * period + 2)
        .min(lateness.saturating_mul(8).saturating_add(32))
        .min(MOST_EARLY)
}

/// How a resource has moved between streams. One that moves again and again gets an event after each use, for about
/// twice as many uses as it usually stays, however much else its streams queue. One that settles soon gets none.
#[derive(Debug, Default)]
pub(crate) struct Moves {
    has_moved: bool,
    written: bool,
    stay: u64,
    previous_stay: u64,
    early_uses: u64,
}

impl Moves {
    /// Notes that a use has to wait for another stream, after so many uses that were not counted.
    pub(crate) fn note_wait(&mut self, writes: bool, uncounted: u64) {
        self.stay += uncounted;
        // More readers of the same data are no move, and neither is a second wait of the same use.
        if self.stay == 0 || !(writes || self.written) {
            return;
        }
        let repeats = self.has_moved && self.stay <= SETTLED;
        let early_uses = if repeats {
            2 * self.stay.max(self.previous_stay) + 2
        } else {
            0
        };
        let previous_stay = if repeats { self.stay } else { 0 };
        *self = Self {
            has_moved: true,
            written: false,
            stay: 0,
            previous_stay,
            early_uses,
        };
    }

    /// Counts a use, and says whether to record an event right after it.
    #[inline]
    pub(crate) fn note_use(&mut self, writes: bool) -> bool {
        let early = self.early_uses > 0;
        self.written |= writes;
        self.stay += 1;
        self.early_uses -= u64::from(early);
        early
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stay(moves: &mut Moves, writes: bool, uses: usize) -> usize {
        moves.note_wait(writes, 0);
        (0..uses).filter(|_| moves.note_use(writes)).count()
    }

    #[test]
    fn weights_that_many_streams_read_never_record_early() {
        let mut moves = Moves::default();
        assert_eq!(
            [true, false, false, false].map(|writes| stay(&mut moves, writes, 20)),
            [0; 4]
        );
    }

    #[test]
    fn a_pipeline_records_after_every_use_and_stops_once_the_buffer_settles() {
        let mut moves = Moves::default();
        let stays = [
            (true, 1),
            (false, 30),
            (true, 1),
            (false, 30),
            (true, 1),
            (false, 1000),
            (false, 1000),
        ];
        assert_eq!(
            stays.map(|(writes, uses)| stay(&mut moves, writes, uses)),
            [0, 0, 1, 30, 1, 62, 0]
        );
    }
}
