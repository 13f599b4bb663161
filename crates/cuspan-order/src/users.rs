//! Something that very many operations use and none changes, such as loaded code.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::Backend;
use crate::sync::{Mutex, Rank};
use crate::timeline::{Stamp, Timeline};
use crate::turn::Turn;

const SLOTS: usize = 32;

/// When a stream last used each of the things that it has used lately, by their ids.
#[derive(Default)]
pub(crate) struct Used([(u64, u64); SLOTS]);

/// The streams that have used something. Only a stream's first use takes its lock, so that streams which have nothing
/// else in common do not meet there.
pub struct Users<B: Backend> {
    id: u64,
    streams: Mutex<Streams<B>>,
}

struct Streams<B: Backend> {
    by_id: FxHashMap<u64, Arc<Timeline<B>>>,
    /// The size at which the streams that have ended are dropped.
    prune_at: usize,
}

impl<B: Backend> Default for Users<B> {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // With room for the first streams, so that their operations do not allocate.
        let streams = Streams {
            by_id: FxHashMap::with_capacity_and_hasher(7, Default::default()),
            prune_at: 7,
        };
        Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            streams: Mutex::new(Rank::Resource, streams),
        }
    }
}

impl<B: Backend> Users<B> {
    /// Notes a use by the operation that has just been admitted during this turn.
    #[inline(always)]
    pub fn add(&self, turn: &mut Turn<'_, B>) {
        let state = &mut *turn.state;
        let (before, _) = std::mem::replace(&mut state.used.0[self.slot()], (self.id, state.time));
        if before != self.id {
            self.add_stream(turn.timeline);
        }
    }

    #[cold]
    fn add_stream(&self, timeline: &Arc<Timeline<B>>) {
        let mut streams = self.streams.lock();
        if streams.by_id.len() >= streams.prune_at {
            streams
                .by_id
                .retain(|_, it| !(it.is_complete(it.latest_time()) && it.is_closed()));
            streams.prune_at = 2 * streams.by_id.len() + 7;
        }
        streams
            .by_id
            .entry(timeline.id)
            .or_insert_with(|| timeline.clone());
    }

    /// For each stream, an operation that is no earlier than its last use.
    pub fn into_stamps(mut self) -> Vec<Stamp<B>> {
        let streams = std::mem::take(&mut self.streams.get_mut().by_id);
        let last_use = |timeline: Arc<Timeline<B>>| {
            let (id, time) = timeline.turn().state.used.0[self.slot()];
            if id == self.id {
                Stamp { timeline, time }
            } else {
                timeline.latest()
            }
        };
        streams.into_values().map(last_use).collect()
    }

    #[inline]
    fn slot(&self) -> usize {
        self.id as usize % SLOTS
    }
}
