//! Work that can turn out to have failed after it was queued, and what that spoils.
//!
//! A collective is queued like any other operation. If another rank then dies, the collective is
//! aborted, and its stream goes on as if nothing had happened. The driver reports no error, so the
//! engine has to know which results are garbage.
//!
//! - A [`Series`] numbers such operations. They run one after another, and when one fails, so do
//!   all later ones.
//! - A stream is *exposed* to operation `n` from the time at which it queues `n`, or waits for work
//!   that is exposed to `n`.
//! - Once `n` has failed, all that a stream queued while exposed is *spoiled*. A resource remembers
//!   a spoiled write until it is overwritten, although it is complete.
//! - Exposure ends when the program has been told of the failure, so that it can recover.
//!
//! | Stream A | Stream B | If operation 7 fails |
//! | --- | --- | --- |
//! | writes `x` | | `x` is intact |
//! | operation 7 writes `y` | writes `z` | `y` is spoiled, and `z` is intact |
//! | | waits for A, writes `w` | `w` is spoiled |
//! | a sync reports the failure | | |
//! | writes `y` | | `y` is intact again |

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
// The turn and the resource locks order these, so loom need not explore them.
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::sync::{Mutex, Rank};

/// Operations that run one after another, and may fail after they were queued. They are numbered
/// from 1.
pub trait Series: Any + Send + Sync {
    /// What is known of them.
    fn status(&self) -> &SeriesStatus;

    /// The operations up to `number` are complete on the GPU. This finds out whether they have
    /// succeeded, and calls [`SeriesStatus::confirm`] or [`SeriesStatus::fail`].
    fn inspect(&self, number: u64);
}

/// Which operations of a [`Series`] have succeeded.
#[derive(Debug, Default)]
pub struct SeriesStatus {
    /// The number of the last good operation, and the bit `FAILED`. They share a word so that
    /// nothing can be confirmed after a failure.
    word: AtomicU64,
    is_reported: AtomicBool,
}

const FAILED: u64 = 1 << 63;

static HAS_ANY_FAILED: AtomicBool = AtomicBool::new(false);

/// Whether any series of the process has failed, so that a resource may have a spoiled access.
#[inline]
pub(crate) fn has_any_failed() -> bool {
    HAS_ANY_FAILED.load(Ordering::Acquire)
}

impl SeriesStatus {
    /// The number up to which the operations are known to have succeeded.
    pub fn last_good(&self) -> u64 {
        self.word.load(Ordering::Acquire) & !FAILED
    }

    /// Whether the operations after the last good one have failed.
    pub fn has_failed(&self) -> bool {
        self.word.load(Ordering::Acquire) & FAILED != 0
    }

    /// Notes that the operations up to `number` have succeeded, unless they count as failed already.
    pub fn confirm(&self, number: u64) {
        // With the bit set, the word is above every number.
        self.word.fetch_max(number, Ordering::AcqRel);
    }

    /// Notes that all operations that are not confirmed have failed.
    pub fn fail(&self) {
        HAS_ANY_FAILED.store(true, Ordering::Release);
        self.word.fetch_or(FAILED, Ordering::AcqRel);
    }

    /// Notes that the program has been told of the failure. What it queues from now on is intact.
    pub fn set_reported(&self) {
        self.is_reported.store(true, Ordering::Release);
    }

    fn is_failed(&self, number: u64) -> bool {
        self.has_failed() && number > self.last_good()
    }
}

/// A series, as one stream is exposed to it.
pub struct Exposure {
    series: Arc<dyn Series>,
    /// Whether the program has been told of the failure through this stream.
    is_reported: AtomicBool,
}

impl Exposure {
    /// The series.
    pub fn series(&self) -> &Arc<dyn Series> {
        &self.series
    }

    /// Whether the program has been told of the failure through this stream.
    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Ordering::Acquire)
    }

    /// Notes that it has.
    pub fn set_reported(&self) {
        self.is_reported.store(true, Ordering::Release);
        self.series.status().set_reported();
    }
}

/// The latest operation of a series that some work comes after.
#[derive(Clone)]
pub(crate) struct Risk {
    exposure: Arc<Exposure>,
    number: u64,
    /// Whether the program had been told of a failure, through any stream, when this was noted.
    pub(crate) was_reported: bool,
}

/// What a snapshot is exposed to.
pub(crate) type Risks = SmallVec<[Risk; 1]>;

impl Risk {
    /// To be called once the work is complete, before anybody else can see that it is.
    pub(crate) fn inspect(&self) {
        let series = &self.exposure.series;
        if self.number > series.status().last_good() && !series.status().has_failed() {
            series.inspect(self.number);
        }
    }

    pub(crate) fn failure(&self) -> Option<&Arc<Exposure>> {
        let has_failed = self.exposure.series.status().is_failed(self.number);
        has_failed.then_some(&self.exposure)
    }
}

/// One stream's exposure to one series, over time.
struct History {
    exposure: Arc<Exposure>,
    /// From each time on, the stream comes after the operation with that number. Both only grow.
    steps: VecDeque<Step>,
    /// The time at which the exposure ended.
    end: Option<u64>,
}

struct Step {
    time: u64,
    number: u64,
}

impl History {
    fn status(&self) -> &SeriesStatus {
        self.exposure.series.status()
    }

    fn forget_confirmed(&mut self) {
        let last_good = self.status().last_good();
        while self.steps.front().is_some_and(|it| it.number <= last_good) {
            self.steps.pop_front();
        }
    }

    fn spoils(&mut self, time: u64) -> bool {
        if !self.status().has_failed() {
            return false;
        }
        self.forget_confirmed();
        let has_begun = self.steps.front().is_some_and(|first| first.time <= time);
        has_begun && self.end.is_none_or(|end| time <= end)
    }
}

/// All that one stream is exposed to. Most streams never have anything here.
pub(crate) struct Exposures {
    has_any: AtomicBool,
    histories: Mutex<Vec<History>>,
}

impl Default for Exposures {
    fn default() -> Self {
        Self {
            has_any: AtomicBool::new(false),
            histories: Mutex::new(Rank::Leaf, Vec::new()),
        }
    }
}

impl Exposures {
    #[inline]
    fn is_empty(&self) -> bool {
        !self.has_any.load(Ordering::Acquire)
    }

    /// From `time` on, the stream comes after the operation `number` of `series`.
    pub(crate) fn add(&self, series: &Arc<dyn Series>, number: u64, time: u64) {
        let mut histories = self.histories.lock();
        self.has_any.store(true, Ordering::Release);
        let is_open_for_series = |history: &&mut History| {
            history.end.is_none() && Arc::ptr_eq(&history.exposure.series, series)
        };
        match histories.iter_mut().find(is_open_for_series) {
            Some(history) if history.steps.back().is_some_and(|it| it.number >= number) => {}
            Some(history) => history.steps.push_back(Step { time, number }),
            None => histories.push(History {
                exposure: Arc::new(Exposure {
                    series: series.clone(),
                    is_reported: AtomicBool::new(false),
                }),
                steps: VecDeque::from([Step { time, number }]),
                end: None,
            }),
        }
    }

    /// From `time` on, the stream comes after work that has these risks.
    pub(crate) fn inherit(&self, risks: &Risks, time: u64) {
        for Risk {
            exposure, number, ..
        } in risks
        {
            let status = exposure.series.status();
            if *number > status.last_good() && !status.is_reported.load(Ordering::Acquire) {
                self.add(&exposure.series, *number, time);
            }
        }
    }

    /// What a wait for all of the stream's work has to ask about.
    #[inline]
    pub(crate) fn risks(&self) -> Risks {
        let mut risks = Risks::new();
        if self.is_empty() {
            return risks;
        }
        let mut histories = self.histories.lock();
        histories.retain_mut(|history| {
            history.forget_confirmed();
            !history.steps.is_empty()
        });
        self.has_any.store(!histories.is_empty(), Ordering::Release);
        for history in histories.iter() {
            if let Some(latest) = history.steps.back()
                && !history.exposure.is_reported()
            {
                risks.push(Risk {
                    exposure: history.exposure.clone(),
                    number: latest.number,
                    was_reported: history.status().is_reported.load(Ordering::Acquire),
                });
            }
        }
        risks
    }

    /// Ends, at `time`, the exposure to failures that have been reported. Returns whether there
    /// were any.
    pub(crate) fn end_reported(&self, time: u64) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut has_ended_any = false;
        for history in self.histories.lock().iter_mut() {
            if history.end.is_none() && history.status().is_reported.load(Ordering::Acquire) {
                history.end = Some(time);
                has_ended_any = true;
            }
        }
        has_ended_any
    }

    /// The failure that has spoiled the stream's operation at `time`.
    #[inline]
    pub(crate) fn failure_at(&self, time: u64) -> Option<Arc<Exposure>> {
        if self.is_empty() {
            return None;
        }
        for history in self.histories.lock().iter_mut() {
            if history.spoils(time) {
                return Some(history.exposure.clone());
            }
        }
        None
    }
}
