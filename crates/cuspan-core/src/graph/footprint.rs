//! All that a replay reads and writes, ready to be submitted.

use crate::runtime::capture::GraphUse;
use crate::runtime::{Device, Use, peers};

pub(super) struct Footprint {
    /// They borrow from `_owners`, so that a replay need not make them.
    uses: Vec<Use<'static>>,
    /// Never changed.
    _owners: Vec<GraphUse>,
    /// The accessor and the owner of each peer link among them that another library can take away.
    pub(super) fragile_links: Vec<(Device, Device)>,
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
        }
    }

    #[inline]
    pub(super) fn uses(&self) -> &[Use<'_>] {
        &self.uses
    }
}
