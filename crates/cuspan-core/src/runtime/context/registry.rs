//! The live contexts that cuspan knows. The list keeps none of them alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Context, Lease, Shared};
use crate::driver::Owned;

struct Entry {
    lease: Option<Weak<Owned<Lease>>>,
    shared: Weak<Owned<Shared>>,
}

static CONTEXTS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub(super) fn add(context: &Context) {
    let mut contexts = CONTEXTS.lock();
    contexts.retain(|entry| entry.shared.strong_count() > 0);
    contexts.push(Entry {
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
        Some(Context { lease, shared: entry.shared.upgrade()? })
    };
    CONTEXTS.lock().iter().filter_map(upgrade).collect()
}
