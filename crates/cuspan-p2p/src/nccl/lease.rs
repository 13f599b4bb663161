//! Stopping a rank's streams while its process cannot hear of an abort.
//!
//! # The problem
//!
//! An abort waits only a second for [the other processes](super::messenger) to mark their work as
//! failed. A process that is stopped, as in a debugger, marks nothing, and its GPU runs on. That GPU
//! would take the aborted rank's stale data for a result, and pass it to another communicator.
//!
//! # The idea
//!
//! The host gives the GPU a *lease*, which says: "no process had announced an abort at time t, so
//! trust what you receive until t + [`LEASE`]". A thread renews the lease several times a second.
//! After each call, a kernel compares the GPU's clock with the lease. If the lease has lapsed,
//! the kernel changes the call's [slot](super::exchange), and the stream is held there. The next
//! renewal lets it go on, unless an abort has been announced meanwhile.
//!
//! | Time | The process that aborts | The stopped process | Its GPU |
//! | --- | --- | --- | --- |
//! | 0.0 s | | renews the lease, and is stopped | |
//! | 0.1 s | announces the abort | | |
//! | 0.5 s | | | the lease ends |
//! | 1.1 s | aborts | | receives stale data, and holds the stream |
//! | later | | goes on, and marks the work as failed | goes on, and sends spoiled hashes |
//!
//! The thread never calls the driver. A driver call can wait for a held stream, so the lease would
//! never be renewed.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cuspan_core::{Context, Kernel, Module, ObjectCode, Result, Stream, internal, interop};
use parking_lot::Mutex;

use super::exchange::Exchange;
use super::messenger::{Channel, PATIENCE};

/// The rest of an abort's patience is the time that its message may take to arrive.
const LEASE: Duration = PATIENCE.checked_div(2).unwrap();

/// What the leases of one context share.
pub(super) struct LeaseKernel {
    kernel: Kernel,
    clock: Mutex<GpuClock>,
}

/// The pinned words that the kernel uses for one call, by their addresses.
pub(super) struct LeaseWords {
    pub(super) lease_start: u64,
    pub(super) clock: u64,
    pub(super) result: u64,
}

impl LeaseKernel {
    /// The first call for a context waits for that context's work.
    pub(super) fn load(context: &Context) -> Result<Arc<Self>> {
        interop::attachment(context, |context| {
            let code = ObjectCode::from_bytes(&include_bytes!("lease.ptx")[..])?;
            let action = || format!("load a communicator's kernel on {}", context.device());
            let load = || Module::load_in(&code, context)?.kernel("check_lease");
            Ok(Self {
                kernel: internal::when_unblocked(&[context], action, load)?,
                clock: Mutex::default(),
            })
        })
    }

    /// # Safety
    /// The caller's scope must have `stream`, whose context is current. The words must stay until the launch is
    /// complete, or its graph is gone.
    pub(super) unsafe fn launch(
        &self,
        stream: &Stream,
        words: LeaseWords,
        hash: u64,
    ) -> Result<()> {
        let launch = interop::driver()?.cuLaunchKernel_v4000()?;
        let function = self.kernel.as_raw(stream.context())?;
        let length = LEASE.as_nanos() as u64;
        let mut arguments = [words.lease_start, length, words.clock, words.result, hash];
        let mut pointers: [*mut c_void; 5] =
            arguments.each_mut().map(|word| ptr::from_mut(word).cast());
        // SAFETY: the caller's promise, and the kernel has five parameters of 64 bits.
        let code = unsafe {
            launch(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream.as_raw(),
                pointers.as_mut_ptr(),
                ptr::null_mut(),
            )
        };
        interop::check(code, "cuLaunchKernel", || "check a communicator's lease")
    }
}

/// Renews one rank's lease.
pub(super) struct Renewer {
    exchange: Arc<Exchange>,
    channel: Arc<Channel>,
    /// When a stream that the lease had held was last released. It is locked for a whole renewal.
    last_release: Mutex<Option<Instant>>,
}

impl Renewer {
    /// Grants the first lease too, if another rank has read the GPU's clock before.
    pub(super) fn new(exchange: Arc<Exchange>, channel: Arc<Channel>) -> Self {
        let renewer = Self {
            exchange,
            channel,
            last_release: Mutex::new(None),
        };
        renewer.renew();
        renewer
    }

    pub(super) fn renew(&self) {
        let mut last_release = self.last_release.lock();
        // The process may be stopped between any two of these steps. So all that is granted is
        // decided before the look at the channel, and is no newer than that look.
        let lapsed = self.exchange.lapsed_calls();
        let reading = self.exchange.take_gpu_time();
        let mut clock = self.exchange.lease_kernel().clock.lock();
        if !lapsed.is_empty() {
            // A wrong estimate of the GPU's clock may have caused the lapse, so the estimate starts anew.
            *clock = GpuClock::default();
        }
        let gpu_time = clock.advance(reading, Instant::now());
        drop(clock);

        // After an abort it is the watchdog that releases the streams.
        if self.channel.check().is_ok() {
            self.exchange.set_lease_start(gpu_time);
            if !lapsed.is_empty() {
                *last_release = Some(Instant::now());
                lapsed.release();
            }
        }
    }

    /// Whether the lease has held a stream at some time since `moment`. No other rank is to blame for that time.
    pub(super) fn has_held_since(&self, moment: Instant) -> bool {
        self.renew();
        self.last_release
            .lock()
            .is_some_and(|release| release >= moment)
    }
}

/// The host's estimate of the GPU's clock. The estimate is never ahead, so a lease can only end early.
#[derive(Default)]
struct GpuClock {
    /// A time that the GPU had reached at some moment.
    known: Option<(Duration, Instant)>,
}

impl GpuClock {
    /// Returns a time that the GPU has reached by `now`. A kernel has seen `reading` before that.
    fn advance(&mut self, reading: Duration, now: Instant) -> Duration {
        let mut time = reading;
        if let Some((earlier, then)) = self.known {
            // The host's clock may run faster than the GPU's, though not by a thousandth.
            let elapsed = now - then;
            time = time.max(earlier + elapsed - elapsed / 1000);
        }
        // Before the first kernel has run, nothing is known.
        if !time.is_zero() {
            self.known = Some((time, now));
        }
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_of_the_gpus_clock_follows_the_hosts_and_is_never_ahead() {
        let seconds = Duration::from_secs;
        let start = Instant::now();
        let mut clock = GpuClock::default();
        assert_eq!(clock.advance(Duration::ZERO, start), Duration::ZERO);
        let first = start + seconds(9);
        assert_eq!(clock.advance(Duration::ZERO, first), Duration::ZERO);
        assert_eq!(clock.advance(seconds(5), first), seconds(5));

        // An old reading does not set it back, and a new one corrects the allowance for drift.
        let later = first + seconds(1000);
        assert_eq!(clock.advance(seconds(5), later), seconds(1004));
        assert_eq!(clock.advance(seconds(1005), later), seconds(1005));
    }
}
