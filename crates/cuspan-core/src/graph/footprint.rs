//! All that a replay reads and writes, ready to be submitted.

use std::sync::Arc;

use cuspan_order::Routine;
use parking_lot::Mutex;

use crate::runtime::capture::GraphUse;
use crate::runtime::order::Cuda;
use crate::runtime::{Device, Stream, Use, peers};

pub(super) struct Footprint {
    /// They borrow from `_owners`, so that a replay need not make them.
    uses: Vec<Use<'static>>,
    /// Never changed.
    _owners: Vec<GraphUse>,
    /// The accessor and the owner of each peer link among them that another library can take away.
    pub(super) fragile_links: Vec<(Device, Device)>,
    habit: Mutex<Habit>,
}

/// Where the graph is usually replayed.
#[derive(Default)]
struct Habit {
    /// The id of the stream of the latest replay.
    latest_stream: u64,
    /// For the latest stream that has had two replays in a row.
    routine: Option<Arc<Routine<Cuda>>>,
}

impl Footprint {
    pub(super) fn new(mut owners: Vec<GraphUse>) -> Self {
        owners.sort_by_cached_key(|used| !used.repeats());
        // SAFETY: the elements of the vector stay where they are until this is dropped, and `uses` lends these for no longer.
        let lasting = |used: &GraphUse| unsafe {
            std::mem::transmute::<Use<'_>, Use<'static>>(used.as_use())
        };
        let uses: Vec<Use<'static>> = owners.iter().map(lasting).collect();
        let links = owners.iter().filter_map(|used| used.tracked.linked_gpus());
        let fragile_links = links
            .filter(|(_, owner)| peers::depends_on_context_grant(*owner, &uses))
            .collect();
        Self {
            uses,
            _owners: owners,
            fragile_links,
            habit: Mutex::default(),
        }
    }

    /// What makes a replay on `stream` take the same time however many buffers the graph has. Setting it
    /// up takes as long as a few replays, so the first replay on a stream has none.
    pub(super) fn routine_for(&self, stream: &Stream) -> Option<Arc<Routine<Cuda>>> {
        let timeline = &stream.queue().timeline;
        // In a forked child the lock may be held for good.
        let mut habit = self.habit.try_lock()?;
        let stream_before = std::mem::replace(&mut habit.latest_stream, timeline.id());
        let is_usual = habit
            .routine
            .as_ref()
            .is_some_and(|it| it.runs_on(timeline));
        if !is_usual {
            if stream_before != timeline.id() {
                return None;
            }
            habit.routine = Some(Arc::new(Routine::new(timeline, &self.uses)));
        }
        habit.routine.clone()
    }

    #[inline]
    pub(super) fn uses(&self) -> &[Use<'_>] {
        &self.uses
    }
}
