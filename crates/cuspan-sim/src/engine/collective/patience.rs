//! Deciding that a call which a rank waits for will never be made.
//!
//! That is certain once every thread of the process waits so. Otherwise another thread may yet make it, and gets as long as it is
//! busy, and then the patience.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::threads;
use crate::driver::Sim;

const VARIABLE: &str = "CUSPAN_SIM_PATIENCE";
const DEFAULT: Duration = Duration::from_secs(5);
/// How often the other threads are looked at.
pub(crate) const TICK: Duration = Duration::from_millis(50);
/// A busy moment makes up for this many idle ones, so a thread that works a quarter of the time is waited for, and one that only
/// wakes to poll is not.
const BUSY_WEIGHT: u32 = 3;
/// A thread that spins is busy for ever, so even busy ones get only this many times the patience.
const LONGEST: u32 = 100;

static PATIENCE: LazyLock<Result<Duration, String>> = LazyLock::new(|| {
    let Some(text) = std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT);
    };
    let seconds: Option<f64> = text
        .to_str()
        .and_then(|text| text.parse().ok())
        .filter(|it| *it > 0.0);
    let patience: Option<Duration> =
        seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    patience.ok_or_else(|| format!("{VARIABLE} must be a number of seconds above 0, not {text:?}"))
});

pub(crate) fn patience() -> Result<Duration, String> {
    PATIENCE.clone()
}

/// How a thread waits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// In a call that cannot return until the rank has come.
    Blocked,
    /// It may do something else next.
    Polling,
}

pub(super) struct Waiter {
    /// The count of changes at which it last found itself blocked.
    blocked_at: Option<u64>,
    seen: Instant,
}

/// How long a communicator has been waited for since any of its ranks did something.
#[derive(Default)]
pub(super) struct Watch {
    /// The time of the last look, and the number of the latest operation then.
    looked: Option<(Instant, u64)>,
    idle: Duration,
    total: Duration,
}

impl Sim {
    /// Notes that this thread waits for a rank of `world`, and says why that is in vain once it is.
    pub(super) fn why_hopeless(&mut self, world: u64, manner: Manner) -> Option<String> {
        let (all, now, latest) = (&mut self.collectives, Instant::now(), self.engine.now);
        let blocked_at: Option<u64> = (manner == Manner::Blocked).then_some(all.changes);
        all.waiters.retain(|_, waiter| now - waiter.seen < 4 * TICK);
        all.waiters.insert(
            threads::own_id(),
            Waiter {
                blocked_at,
                seen: now,
            },
        );
        if manner == Manner::Blocked {
            let threads: Vec<u32> = threads::all();
            let is_blocked = |id: &&u32| {
                all.waiters
                    .get(id)
                    .is_some_and(|it| it.blocked_at == blocked_at)
            };
            let blocked: usize = threads.iter().filter(is_blocked).count();
            if blocked > 0 && blocked + self.engine.workers.free == threads.len() {
                return Some("no thread is left to make it".into());
            }
        }
        let watch: &mut Watch = &mut all.worlds.get_mut(&world)?.watch;
        let (then, latest_then) = *watch.looked.get_or_insert((now, latest));
        if now - then < TICK {
            return None;
        }
        // A long gap means that a kernel had the lock, or that the program did something else.
        let gap: Duration = (now - then).min(2 * TICK);
        let is_busy: bool =
            latest != latest_then || threads::is_any_busy(|id| !all.waiters.contains_key(&id));
        watch.idle = if is_busy {
            watch.idle.saturating_sub(BUSY_WEIGHT * gap)
        } else {
            watch.idle + gap
        };
        watch.total += gap;
        watch.looked = Some((now, latest));
        let patience: Duration = patience().unwrap_or(DEFAULT);
        let longest: Duration = patience.saturating_mul(LONGEST);
        if watch.idle >= patience {
            return Some(format!(
                "the other threads have been idle for {patience:?} ({VARIABLE})"
            ));
        }
        (watch.total >= longest)
            .then(|| format!("{longest:?} have passed ({LONGEST} times {VARIABLE})"))
    }

    /// Notes that this thread waits for the exchanges that the latest run of work left stalled, and gives up the hopeless ones.
    pub(in crate::engine) fn watch_stalled(&mut self, manner: Manner) {
        for exchange in std::mem::take(&mut self.collectives.stalled) {
            let all = &self.collectives;
            let lacking = exchange
                .all_meetings()
                .iter()
                .find(|meeting| all.lacks_a_rank(meeting));
            let Some(meeting) = lacking else { continue };
            if all
                .worlds
                .get(&meeting.world)
                .is_some_and(|world| world.failure.is_none())
                && let Some(why) = self.why_hopeless(meeting.world, manner)
                && let Some(world) = self.collectives.worlds.get(&meeting.world)
            {
                let text = format!("{}, and {why}", world.describe(meeting));
                self.collectives
                    .condemn(meeting.world, text, Instant::now());
            }
        }
    }
}
