//! The live contexts that cuspan knows. The list keeps none of them alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Context, Lease, Shared};
use crate::driver::Owned;
use crate::runtime::Device;

struct Entry {
    device: Device,
    lease: Option<Weak<Owned<Lease>>>,
    shared: Weak<Owned<Shared>>,
}

static CONTEXTS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub(super) fn add(context: &Context) {
    let mut contexts = CONTEXTS.lock();
    contexts.retain(|entry| entry.shared.strong_count() > 0);
    contexts.push(Entry {
        device: context.device(),
        lease: context.lease.as_ref().map(Arc::downgrade),
        shared: Arc::downgrade(&context.shared),
    });
}

pub(super) fn all() -> Vec<Context> {
    let upgrade = |entry: &Entry| {
        let lease = match &entry.lease {
            Some(lease) => Some(lease.upgrade()?),
            None => None,
        };
        Some(Context {
            lease,
            shared: entry.shared.upgrade()?,
        })
    };
    CONTEXTS.lock().iter().filter_map(upgrade).collect()
}

impl Context {
    /// Handles of all contexts that do not count as users, so that dropping one ends none.
    pub(in crate::runtime) fn all_unleased() -> Vec<Self> {
        Self::unleased_where(|_| true)
    }

    /// The same for some GPUs.
    pub(in crate::runtime) fn unleased_of(devices: &[Device]) -> Vec<Self> {
        Self::unleased_where(|device| devices.contains(&device))
    }

    fn unleased_where(is_wanted: impl Fn(Device) -> bool) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for entry in CONTEXTS.lock().iter() {
            if is_wanted(entry.device)
                && let Some(shared) = entry.shared.upgrade()
            {
                found.push(Self {
                    lease: None,
                    shared,
                });
            }
        }
        found
    }
}
