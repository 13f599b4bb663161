//! One rank of a communicator: what its operations need, waiting for them, and its end.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use cuspan_core::internal::{self, MappingVersion, Progress, Series};
use cuspan_core::{Device, Error, ErrorKind, Result, Stream, interop};
use parking_lot::Mutex;

use super::exchange::Exchange;
use super::family::Family;
use super::handle::{ABORT_PATIENCE, Handle};
use super::lease::Renewer;
use super::library::poll;
use super::links;
use super::messenger::Channel;
use super::setup::NewRank;
use super::watchdog::{Watchdog, Watched};

/// What the user has chosen for a communicator. Its splits inherit it.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) timeout: Duration,
    pub(super) checks_other_processes: bool,
}

pub(super) struct Rank {
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) settings: Settings,
    pub(super) family: Arc<Family>,
    pub(super) handle: Arc<Handle>,
    pub(super) series: Series,
    /// Only if there are ranks in other processes, and they are checked.
    pub(super) exchange: Option<Arc<Exchange>>,
    /// There is one if there is an exchange.
    renewer: Option<Arc<Renewer>>,
    /// The family's links as it joined, over which NCCL may reach buffers.
    pub(super) links: Vec<(Device, Device)>,
    /// Whether NCCL can work only on memory that those links map.
    pub(super) needs_mapped_memory: bool,
    /// The growable buffers that its captured calls have used.
    pub(super) captured_mappings: Mutex<Vec<MappingVersion>>,
    /// How often it has been split.
    pub(super) splits: AtomicUsize,
    /// `None` only while it is dropped.
    watchdog: Option<Watchdog>,
}

impl Rank {
    pub(super) fn new(family: &Arc<Family>, new: NewRank, settings: Settings) -> Result<Arc<Self>> {
        let NewRank {
            handle,
            series,
            rank,
            size,
        } = new;
        let links = family.links();
        let needs_mapped_memory = !links.is_empty() && links::uses_buffers_directly()?;
        let exchange = match settings.checks_other_processes && family.members.count() < size {
            true => Some(family.create_exchange(rank, handle.context())?),
            false => None,
        };
        family.add_rank(rank, size, settings.timeout);
        let channel = family.members.channel().cloned();
        let renewer = exchange.clone().zip(channel.clone());
        let renewer = renewer.map(|(exchange, channel)| Arc::new(Renewer::new(exchange, channel)));
        let watchdog = Watchdog::start(Watched {
            members: family.members.clone(),
            handle: handle.clone(),
            series: series.clone(),
            exchange: exchange.clone(),
            renewer: renewer.clone(),
            timeout: settings.timeout,
        })?;
        series.set_inspector(Some(inspector(handle.clone(), exchange.clone(), channel)));
        Ok(Arc::new(Self {
            rank,
            size,
            settings,
            family: family.clone(),
            handle,
            series,
            exchange,
            renewer,
            links,
            needs_mapped_memory,
            captured_mappings: Mutex::default(),
            splits: AtomicUsize::new(0),
            watchdog: Some(watchdog),
        }))
    }

    pub(super) fn device(&self) -> Device {
        self.handle.context().device()
    }

    #[inline]
    pub(super) fn check_not_failed(&self) -> Result<()> {
        self.family.members.check_not_failed()?;
        // A wait may have found the failure, ahead of the watchdog.
        match self.series.failure() {
            Some(error) => Err(self.fail(error)),
            None => Ok(()),
        }
    }

    /// Begins to abort the communicator, and returns the first reason that there was for that.
    pub(super) fn fail(&self, reason: &Error) -> Error {
        self.family.members.fail(reason)
    }

    pub(super) fn is_idle(&self) -> Result<bool> {
        Ok(self.series.progress()? == Progress::Idle)
    }

    pub(super) fn wait(&self, stream: &Stream, timeout: Duration) -> Result<()> {
        const ACTION: &str = "complete a collective";
        let members = &self.family.members;
        let _pause = members.pause();
        let start = Instant::now();
        let mut has_timed_out = true;
        let mut is_healthy = true;
        let waited = poll(timeout, ACTION, || {
            // An abort of any rank can complete the stream too, so that is asked about second.
            let is_complete = stream.query();
            let health = self
                .check_not_failed()
                .and_then(|()| self.handle.check_in_background());
            is_healthy = health.is_ok();
            health
                .and(is_complete)
                .inspect_err(|_| has_timed_out = false)
        });
        let Err(mut error) = waited else {
            return Ok(());
        };
        if has_timed_out {
            // A stream that the lease has held gets its time again.
            if self
                .renewer
                .as_ref()
                .is_some_and(|it| it.has_held_since(start))
            {
                return self.wait(stream, timeout);
            }
            error = members.timeout(ACTION, timeout);
        }
        // The stream may report another communicator's failure, which is no reason to abort this one.
        let is_own = has_timed_out || !is_healthy;
        if is_own && matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Collective) {
            error = members.abort(&error, ABORT_PATIENCE);
        }
        if members.check_not_failed().is_err() {
            internal::note_failures_reported(stream);
        }
        Err(error)
    }
}

/// Decides whether operations that are complete have succeeded.
fn inspector(
    handle: Arc<Handle>,
    exchange: Option<Arc<Exchange>>,
    channel: Option<Arc<Channel>>,
) -> internal::Inspector {
    Box::new(move |number: u64| {
        if let Some(exchange) = &exchange {
            exchange.verify(number)?;
        }
        if let Some(channel) = &channel {
            channel.check()?;
        }
        // A host callback may not call NCCL.
        if interop::driver().is_ok() {
            handle.check_in_background()?;
        }
        Ok(())
    })
}

/// Waits for the rank's work. Its family takes it down along with the others.
impl Drop for Rank {
    fn drop(&mut self) {
        const ACTION: &str = "close a communicator";
        let family = self.family.clone();
        let series = self.series.clone();
        let watchdog = self.watchdog.take();
        let timeout = self.settings.timeout;
        interop::release(move || {
            let is_idle = || Ok(series.progress()? == Progress::Idle);
            let finished = poll(timeout, ACTION, || {
                let is_idle = is_idle();
                family.members.check_not_failed()?;
                series.failure().map_or(is_idle, |error| Err(error.clone()))
            });
            if let Err(error) = finished {
                if family.members.check_not_failed().is_ok() {
                    tracing::warn!(%error, "a communicator is aborted instead");
                }
                family.members.abort(&error, ABORT_PATIENCE);
            }
            if let Some(watchdog) = watchdog {
                watchdog.stop();
            }
            series.set_inspector(None);
            Ok(())
        });
    }
}
