//! A driver stream and its timeline: the part of a [`Stream`](super::Stream) that has an identity.

use std::sync::Arc;

use cuspan_order::StreamKind;

use super::StreamOptions;
use crate::driver::{self, Doing, Owned, Release};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::attachments::Attachments;
use crate::runtime::order::{self, Busy, Label, OpenStream, Timeline};
use crate::runtime::{Context, Owner, Partition};
use crate::runtime::{graphed, idle};

pub(crate) struct Queue {
    pub(super) raw: driver::Stream,
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) kind: Kind,
    pub(super) partition: Option<Partition>,
    /// Whether a launch on it works with any context current, or none. Switching there and back would
    /// add 3 to 10% to the launch.
    pub(in crate::runtime) launches_in_any_context: bool,
    pub(crate) attachments: Attachments,
    /// Without a lease, since a context keeps some queues itself.
    context: Context,
}

pub(crate) enum Kind {
    Created {
        blocking: bool,
        /// As it was asked for. The driver clamps it.
        priority: i32,
    },
    Legacy,
    /// Another library is capturing it. Its timeline counts as captured until it is dropped.
    Joined,
    Foreign(#[expect(dead_code, reason = "held to keep the stream alive")] Owner),
}

impl Queue {
    pub(crate) fn create(context: &Context, options: StreamOptions) -> Result<Arc<Owned<Self>>> {
        let _current = context.enter()?;
        let create = || driver::Stream::create(options.blocking, options.priority);
        let raw = idle::creating_streams(context, 1, create)
            .doing(|| format!("create a stream on {}", context.device()))?;
        Ok(Self::new(
            raw,
            context,
            Kind::Created {
                blocking: options.blocking,
                priority: options.priority,
            },
            None,
        ))
    }

    pub(crate) fn create_in(
        partition: &Partition,
        options: StreamOptions,
    ) -> Result<Arc<Owned<Self>>> {
        if options.blocking {
            return Err(Error::invalid("a partition's stream cannot be blocking"));
        }
        let _current = partition.context().enter()?;
        let create = || partition.raw().create_stream(options.priority);
        let raw = idle::creating_streams(partition.context(), 1, create)
            .doing(|| format!("create a stream in a partition of {}", partition.device()))?;
        Ok(Self::new(
            raw,
            partition.context(),
            Kind::Created {
                blocking: false,
                priority: options.priority,
            },
            Some(partition.clone()),
        ))
    }

    pub(crate) fn new(
        raw: driver::Stream,
        context: &Context,
        kind: Kind,
        partition: Option<Partition>,
    ) -> Arc<Owned<Self>> {
        // That is measured only from driver 13.0 on.
        let launches_in_any_context = matches!(kind, Kind::Created { .. })
            && partition.is_none()
            && driver::driver_version().is_ok_and(|version| version >= (13, 0));
        Arc::new_cyclic(|queue| {
            let label = Arc::new(Label {
                device: context.device(),
                handle: raw.raw().addr(),
                name: Default::default(),
                is_slow: Default::default(),
                has_had_blocker: Default::default(),
                is_event_wanted: Default::default(),
                frees: Default::default(),
                is_blocking: matches!(kind, Kind::Created { blocking: true, .. }),
                is_in_partition: partition.is_some(),
                has_lent_handle: Default::default(),
                submitted_until: u64::MAX.into(),
            });
            let open = OpenStream {
                raw,
                context: context.unleased(),
                queue: queue.clone(),
            };
            let who = if let Kind::Foreign(_) = kind {
                StreamKind::Foreign
            } else {
                StreamKind::Own
            };
            let timeline = Timeline::new(who, open, label);
            context.add_timeline(&timeline);
            Owned::new(Self {
                raw,
                timeline,
                kind,
                partition,
                launches_in_any_context,
                attachments: Attachments::default(),
                context: context.unleased(),
            })
        })
    }

    /// What errors call it.
    pub(crate) fn label(&self) -> &Label {
        self.timeline.label()
    }

    /// The priority that a created stream was asked for with.
    pub(in crate::runtime) fn priority(&self) -> i32 {
        match self.kind {
            Kind::Created { priority, .. } => priority,
            _ => 0,
        }
    }

    /// Fails where this stream must not be touched.
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        driver::permitted().doing(|| "use a stream")?;
        self.prepare_if_not_ours()
    }

    /// Readies a stream that we have not created for a call.
    #[inline]
    pub(in crate::runtime) fn prepare_if_not_ours(&self) -> Result<()> {
        match self.kind {
            Kind::Created { .. } | Kind::Joined => Ok(()),
            Kind::Legacy | Kind::Foreign(_) => self.prepare_legacy_or_foreign(),
        }
    }

    fn prepare_legacy_or_foreign(&self) -> Result<()> {
        if self.raw == driver::Stream::LEGACY {
            graphed::submit_blocking_streams(&self.context);
        }
        match self.kind {
            Kind::Foreign(_) => self.ask_whether_captured(),
            _ => Ok(()),
        }
    }

    /// The capture of a foreign stream's owner would outlive our buffers and swallow our events.
    fn ask_whether_captured(&self) -> Result<()> {
        let _current = self.context.enter()?;
        if self.raw.is_capturing().doing(|| "use a foreign stream")? {
            let message = format!(
                "cannot use {}, which is foreign, while its owner is capturing it",
                self.label()
            );
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }

    /// Keeps captures off the stream, for a [`sync`](Self::sync) that must not be refused.
    pub(crate) fn busy(&self) -> Result<Busy<'_>> {
        self.check_usable()?;
        graphed::before_host_wait();
        self.timeline
            .busy()
            .ok_or_else(|| order::being_captured(&self.timeline))
    }

    /// Waits for the stream's work, even if a capture is waiting to begin.
    pub(crate) fn sync(&self, _: &Busy<'_>) -> Result<()> {
        let mut turn = self.timeline.turn();
        let snapshot = turn.snapshot();
        let frees = self.label().frees.queued();
        drop(turn);
        self.wait_idle()?;
        snapshot.set_complete();
        self.label().frees.set_covered(frees);
        order::check_work(&snapshot)
    }

    /// The bare driver call. The timeline does not count the work as complete.
    pub(crate) fn wait_idle(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.raw.sync().doing(|| format!("sync {}", self.label()))
    }
}

impl Release for Queue {
    fn release(self) -> Result<()> {
        // Whoever needs the work of a dropped stream waits for its last event.
        let mut turn = self.timeline.turn();
        let covered = order::cover_or_sync(&mut turn);
        drop(turn.close());
        if matches!(self.kind, Kind::Joined) && self.timeline.is_captured() {
            self.timeline.end_capture();
        }
        self.context.add_closed_timeline(&self.timeline);
        if let Kind::Created { .. } = self.kind {
            // SAFETY: nothing else has the stream, now that its timeline is closed.
            unsafe { self.raw.destroy() }.doing(|| "destroy a stream")?;
            idle::note_destroyed_streams(&self.context, 1, idle::StreamsFor::Program);
        }
        covered
    }
}
