//! Timing contenders in turns.

use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::Result;
use cuspan_core::Stream;

pub const CONTENDERS: [&str; 3] = ["cuspan", "raw", "cudarc"];

/// Median seconds, in the order of [`CONTENDERS`]. Some cases have no cudarc.
pub type Medians = Vec<f64>;

/// Does the job once and gives its seconds.
pub type Contender<'a> = &'a mut dyn FnMut() -> Result<f64>;

/// The seconds that `job` takes.
pub fn time(job: impl FnOnce() -> Result<()>) -> Result<f64> {
    let (seconds, ()) = time_with_value(job)?;
    Ok(seconds)
}

/// The seconds that `job` takes, and its value, which can so be checked and dropped off the clock.
pub fn time_with_value<T>(job: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let value = job()?;
    Ok((start.elapsed().as_secs_f64(), value))
}

/// The host's seconds for one of `count` jobs in a row. `settle` then waits for the GPU, off the clock.
pub fn time_each(
    count: u32,
    mut job: impl FnMut() -> Result<()>,
    settle: impl FnOnce() -> Result<()>,
) -> Result<f64> {
    let seconds = time(|| (0..count).try_for_each(|_| job()))?;
    settle()?;
    Ok(seconds / f64::from(count))
}

/// Runs each contender once a round, after a tenth as many rounds of warm-up. The order changes every round, so that
/// none always comes first or always follows the same other.
pub fn race(rounds: usize, contenders: &mut [Contender<'_>]) -> Result<Medians> {
    race_within(Duration::MAX, rounds, contenders)
}

/// Like [`race`], but begins no round once those after the first have taken `limit`.
pub fn race_within(
    limit: Duration,
    rounds: usize,
    contenders: &mut [Contender<'_>],
) -> Result<Medians> {
    let count = contenders.len();
    let mut samples: Vec<Vec<f64>> = vec![Vec::new(); count];
    let mut start = Instant::now();
    for round in 0..rounds.div_ceil(10) + rounds {
        let backwards = round / count % 2 == 1;
        for turn in 0..count {
            let next = (round + if backwards { count - turn } else { turn }) % count;
            samples[next].push(contenders[next]()?);
        }
        if round == 0 {
            // The first round loads kernels and fills pools, which says nothing about the others.
            start = Instant::now();
        } else if start.elapsed() >= limit {
            break;
        }
    }
    Ok(samples.into_iter().map(median_after_warm_up).collect())
}

fn median_after_warm_up(mut samples: Vec<f64>) -> f64 {
    // There is one round of warm-up for every ten that count.
    let warm_up = samples.len().div_ceil(11);
    let counted = &mut samples[warm_up..];
    *counted
        .select_nth_unstable_by(counted.len() / 2, f64::total_cmp)
        .1
}

/// One of several threads that run the same contender at the same time.
pub struct Team<'a> {
    pub index: usize,
    barrier: &'a Barrier,
}

/// Runs `case` on `count` threads, and gives the first one's medians.
pub fn on_threads(
    count: usize,
    case: impl Fn(&Team<'_>) -> Result<Medians> + Sync,
) -> Result<Medians> {
    let barrier = &Barrier::new(count);
    let member = |index: usize| {
        // The others would wait for this thread for ever.
        case(&Team { index, barrier }).unwrap_or_else(|error| {
            eprintln!("Error: {error:#}");
            process::exit(1)
        })
    };
    Ok(thread::scope(|scope| {
        (1..count).for_each(|index| drop(scope.spawn(move || member(index))));
        member(0)
    }))
}

impl Team<'_> {
    /// Like [`race`], for the seconds until every thread has done `batch` jobs and synced its stream, over `batch`.
    pub fn race(
        &self,
        rounds: usize,
        batch: u32,
        stream: &Stream,
        [ours, theirs]: &mut [&mut dyn FnMut() -> Result<()>; 2],
    ) -> Result<Medians> {
        let together = |job: &mut dyn FnMut() -> Result<()>| {
            self.barrier.wait();
            let seconds = time(|| {
                (0..batch).try_for_each(|_| job())?;
                stream.sync()?;
                self.barrier.wait();
                Ok(())
            })?;
            Ok(seconds / f64::from(batch))
        };
        race(
            rounds,
            &mut [&mut || together(ours), &mut || together(theirs)],
        )
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_warm_up_is_left_out_of_the_median() {
        let mut times = [100.0, 3.0, 1.0, 2.0].into_iter();
        let medians =
            super::race(3, &mut [&mut || Ok(times.next().unwrap()), &mut || Ok(7.0)]).unwrap();
        assert_eq!(medians, [2.0, 7.0]);
    }

    #[test]
    fn a_race_that_is_out_of_time_still_has_one_round_after_its_warm_up() {
        let mut times = [100.0, 3.0].into_iter();
        let mut contender = || Ok(times.next().unwrap());
        let medians =
            super::race_within(super::Duration::ZERO, 101, &mut [&mut contender]).unwrap();
        assert_eq!(medians, [3.0]);
    }
}
