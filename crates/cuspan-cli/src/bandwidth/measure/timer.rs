//! Timing copies: warm up, repeat, take the median.

use std::time::{Duration, Instant};

use anyhow::Result;
use cuspan_core::{Device, EventOptions, Stream};

use super::gate::Gate;

/// How often the gate may fail to hold before it is given up. Once may be a first allocation.
const MOST_SLIPS: u32 = 3;

/// Copies to be timed, which can check their own result.
pub trait Copies {
    /// Gives the sources data that the targets do not have.
    fn load(&mut self) -> Result<()>;
    /// Queues one copy, or one in each direction.
    fn queue(&mut self) -> Result<()>;
    /// Fails unless the targets have what was last loaded.
    fn verify(&mut self) -> Result<()>;
}

/// How one timing is taken.
#[derive(Clone, Copy)]
pub enum Clock<'a> {
    /// By the host, waiting for each copy: for those that cannot be queued ahead.
    Host(&'a Stream),
    /// By events on `stream`, from before the first copy until after the last one there and on `beside`.
    Events {
        stream: &'a Stream,
        beside: Option<&'a Stream>,
        gate: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Timing {
    seconds: f64,
    pub gated: bool,
}

impl Timing {
    pub fn gb_per_s(self, bytes: usize) -> f64 {
        bytes as f64 / self.seconds / 1e9
    }

    pub fn microseconds(self) -> f64 {
        self.seconds * 1e6
    }
}

pub struct Timer {
    gate: Gate,
    slips: u32,
    repeats: u32,
}

impl Timer {
    pub fn new(gpu: Device, repeats: u32) -> Result<Self> {
        Ok(Self {
            gate: Gate::new(gpu)?,
            slips: 0,
            repeats,
        })
    }

    pub fn gate_works(&self) -> bool {
        self.slips < MOST_SLIPS
    }

    /// The median time of one copy, from rounds of `batch` copies.
    pub fn time(
        &mut self,
        copies: &mut impl Copies,
        clock: Clock<'_>,
        batch: usize,
    ) -> Result<Timing> {
        // A first use may wait for the whole GPU, so it must not be behind the gate.
        copies.queue()?;
        self.round(copies, clock, batch)?;
        copies.load()?;
        let mut rounds: Vec<Timing> = Vec::new();
        while rounds.len() < self.repeats as usize {
            rounds.extend(self.round(copies, clock, batch)?);
        }
        copies.verify()?;
        let gated = rounds.iter().all(|round| round.gated);
        Ok(Timing {
            seconds: median(rounds.iter().map(|round| round.seconds).collect()),
            gated,
        })
    }

    /// `None` if the gate slipped, which spoils the timing.
    fn round(
        &mut self,
        copies: &mut impl Copies,
        clock: Clock<'_>,
        batch: usize,
    ) -> Result<Option<Timing>> {
        let timing = |elapsed: Duration, gated| {
            // An event's time has a resolution, and can be zero.
            Some(Timing {
                seconds: elapsed.max(Duration::from_nanos(1)).as_secs_f64() / batch as f64,
                gated,
            })
        };
        let (stream, beside, gated) = match clock {
            Clock::Events {
                stream,
                beside,
                gate,
            } => (stream, beside, gate && self.gate_works()),
            Clock::Host(stream) => {
                stream.sync()?;
                let start = Instant::now();
                (0..batch).try_for_each(|_| copies.queue().and_then(|()| Ok(stream.sync()?)))?;
                return Ok(timing(start.elapsed(), false));
            }
        };
        let event = || {
            stream
                .context()
                .create_event_with(EventOptions::default().timing(true))
        };
        let (start, end) = (event()?, event()?);
        beside
            .into_iter()
            .chain([stream])
            .try_for_each(Stream::sync)?;
        let mut queue = || {
            stream.record(&start)?;
            beside.map_or(Ok(()), |beside| beside.wait(&start))?;
            (0..batch).try_for_each(|_| copies.queue())?;
            beside.map_or(Ok(()), |beside| stream.wait(beside))?;
            Ok(stream.record(&end)?)
        };
        let slipped = if gated {
            !self.gate.hold(stream, queue)?
        } else {
            queue().map(|()| false)?
        };
        stream.sync()?;
        if slipped {
            self.slips += 1;
            return Ok(None);
        }
        self.slips = if gated { 0 } else { self.slips };
        Ok(timing(end.elapsed_since(&start)?, gated))
    }
}

/// There must be at least one value.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier() {
        assert_eq!(
            [vec![2.0], vec![9e9, 1.0, 2.0], vec![3.0, 9e9, 1.0, 0.0]].map(median),
            [2.0; 3]
        );
    }

    #[test]
    fn a_gigabyte_is_ten_to_the_ninth() {
        let timing = Timing {
            seconds: 0.5,
            gated: true,
        };
        assert_eq!(
            (timing.gb_per_s(1_000_000_000), timing.microseconds()),
            (2.0, 500_000.0)
        );
    }
}
