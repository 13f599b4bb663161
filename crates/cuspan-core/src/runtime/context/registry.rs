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
    /// Handles of these GPUs' contexts that do not count as users, so that dropping one never waits for its work.
    pub(in crate::runtime) fn unleased_of(devices: &[Device]) -> Vec<Self> {
        let contexts = CONTEXTS.lock();
        let wanted = contexts
            .iter()
            .filter(|entry| devices.contains(&entry.device));
        wanted
            .filter_map(|entry| {
                Some(Self {
                    lease: None,
                    shared: entry.shared.upgrade()?,
                })
            })
            .collect()
    }
}
