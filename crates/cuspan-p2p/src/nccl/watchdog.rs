//! The thread that notices when a rank's operations cannot end, and aborts the communicator.
//!
//! A thread that waits for the GPU is inside the driver, and can notice nothing. The abort releases
//! it, and it then finds that the work has failed.
//!
//! After a failure the watchdog stays, to release the streams that the [exchange](super::exchange)
//! holds and to answer the [other processes](super::messenger).
//!
//! A second thread renews the rank's [lease](super::lease).

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cuspan_core::Result;
use cuspan_core::internal::{Progress, Series};

use super::exchange::Exchange;
use super::handle::{self, ABORT_PATIENCE, Handle};
use super::lease::Renewer;
use super::library::poll;
use super::members::Members;

const SHORTEST_TICK: Duration = Duration::from_millis(1);
const LONGEST_TICK: Duration = Duration::from_millis(100);

/// What a watchdog watches.
pub(super) struct Watched {
    pub(super) members: Arc<Members>,
    pub(super) handle: Arc<Handle>,
    pub(super) series: Series,
    pub(super) exchange: Option<Arc<Exchange>>,
    pub(super) renewer: Option<Arc<Renewer>>,
    pub(super) timeout: Duration,
}

pub(super) struct Watchdog {
    /// Dropping these stops the threads.
    stops: Vec<Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

impl Watchdog {
    pub(super) fn start(watched: Watched) -> Result<Self> {
        let mut watchdog = Self {
            stops: Vec::new(),
            threads: Vec::new(),
        };
        if let Some(renewer) = watched.renewer.clone() {
            let tick = watched.tick();
            watchdog.spawn("cuspan-nccl-lease", move |stopped| {
                while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                    renewer.renew();
                }
            })?;
        }
        watchdog.spawn("cuspan-nccl-watch", move |stopped| {
            if let Err(error) = watched.watch(&stopped) {
                watched.members.fail(&error);
                watched.drain(&stopped);
            }
        })?;
        Ok(watchdog)
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(Receiver<()>) + Send + 'static,
    ) -> Result<()> {
        let (stop, stopped) = mpsc::channel();
        self.threads
            .push(handle::spawn(name, move || work(stopped))?);
        self.stops.push(stop);
        Ok(())
    }

    /// If failed calls are still queued after a few seconds, a thread stays until they have ended.
    pub(super) fn stop(self) {
        drop(self.stops);
        let have_ended = || Ok(self.threads.iter().all(JoinHandle::is_finished));
        if poll(ABORT_PATIENCE, "stop a watchdog", have_ended).is_ok() {
            for thread in self.threads {
                // A panic there has been printed already.
                let _ = thread.join();
            }
        }
    }
}

impl Watched {
    fn tick(&self) -> Duration {
        (self.timeout / 20).clamp(SHORTEST_TICK, LONGEST_TICK)
    }

    /// Returns when it is stopped, or with the reason to abort.
    fn watch(&self, stopped: &Receiver<()>) -> Result<()> {
        // The operation that was running at the last tick, and since when.
        let mut running: Option<(u64, Instant)> = None;
        while stopped.recv_timeout(self.tick()) == Err(RecvTimeoutError::Timeout) {
            // A driver error reaches the program through its own next wait.
            let progress = self.series.progress().ok();
            self.members.check_not_failed()?;
            if let Some(error) = self.series.failure() {
                return Err(error.clone());
            }
            // Even while the series is idle, another library may be replaying a graph with this rank's calls.
            if let Some(exchange) = &self.exchange {
                exchange.verify_pending()?;
            }
            if let Some(channel) = self.members.channel() {
                channel.check()?;
            }
            if progress != Some(Progress::Idle) {
                self.handle.check_in_background()?;
            }
            running = match (progress, running) {
                (Some(Progress::Running(now)), Some((before, since))) if now == before => {
                    let has_been_held = || {
                        self.renewer
                            .as_ref()
                            .is_some_and(|it| it.has_held_since(since))
                    };
                    if since.elapsed() < self.timeout || self.members.is_paused() {
                        running
                    } else if has_been_held() {
                        Some((now, Instant::now()))
                    } else {
                        return Err(self.members.timeout("complete a collective", self.timeout));
                    }
                }
                (Some(Progress::Running(number)), _) => Some((number, Instant::now())),
                _ => None,
            };
        }
        self.members.check_not_failed()
    }

    /// Keeps a failed rank's streams moving. It returns once it is stopped and the rank is idle, so
    /// the slots outlive the calls that write them.
    fn drain(&self, stopped: &Receiver<()>) {
        let Some((exchange, channel)) = self.exchange.as_ref().zip(self.members.channel()) else {
            return;
        };
        loop {
            channel.answer();
            exchange.release_holds();
            // After a driver error no work runs any more.
            let is_idle = matches!(self.series.progress(), Ok(Progress::Idle) | Err(_));
            if !is_idle {
                thread::sleep(SHORTEST_TICK);
            } else if stopped.recv_timeout(self.tick()) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }
}
