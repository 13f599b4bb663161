//! Whether a buffer keeps changing streams.
//!
//! An event that is recorded only when another stream needs it covers all work queued since, which would
//! serialise a pipeline. So a buffer that moves again and again gets an event right after each use, for about
//! twice as many uses as it usually stays. One that settles, like weights, soon costs nothing again.

/// A stay of more uses than this is no part of a pipeline.
const SETTLED: u32 = 256;

#[derive(Debug, Default)]
pub(super) struct Habit {
    has_moved: bool,
    written: bool,
    stay: u32,
    previous_stay: u32,
    eager_uses: u32,
}

impl Habit {
    /// A use has to wait for another stream.
    pub(super) fn moves(&mut self, write: bool) {
        // More readers of the same data are no move, and neither is a second wait of the same use.
        if self.stay == 0 || !(write || self.written) {
            return;
        }
        let repeats = self.has_moved && self.stay <= SETTLED;
        let eager_uses = if repeats { 2 * self.stay.max(self.previous_stay) + 2 } else { 0 };
        let previous_stay = if repeats { self.stay } else { 0 };
        *self = Self { has_moved: true, written: false, stay: 0, previous_stay, eager_uses };
    }

    #[inline]
    pub(super) fn is_eager(&self) -> bool {
        self.eager_uses > 0
    }

    /// Counts a use, and says whether to record an event right after it.
    #[inline]
    pub(super) fn used(&mut self, write: bool) -> bool {
        let eager = self.is_eager();
        self.written |= write;
        self.stay = self.stay.saturating_add(1);
        self.eager_uses = self.eager_uses.saturating_sub(1);
        eager
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stay(habit: &mut Habit, write: bool, uses: usize) -> usize {
        habit.moves(write);
        (0..uses).filter(|_| habit.used(write)).count()
    }

    #[test]
    fn weights_that_many_streams_read_never_record_early() {
        let mut habit = Habit::default();
        assert_eq!([true, false, false, false].map(|write| stay(&mut habit, write, 20)), [0; 4]);
    }

    #[test]
    fn a_pipeline_records_after_every_use_and_stops_once_the_buffer_settles() {
        let mut habit = Habit::default();
        let events =
            [(true, 1), (false, 30), (true, 1), (false, 30), (true, 1), (false, 1000), (false, 1000)];
        assert_eq!(events.map(|(write, uses)| stay(&mut habit, write, uses)), [0, 0, 1, 30, 1, 62, 0]);
    }
}
