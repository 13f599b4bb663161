//! The caches of a GPU's streams. The list keeps none of them alive.

use std::sync::{Arc, Weak};

use cuspan_order::sync::Mutex;

use super::Cache;
use crate::memory::MemoryPool;
use crate::runtime::Device;

#[derive(Default)]
struct Caches {
    all: Vec<Weak<Cache>>,
    /// The length at which those that are gone are dropped from `all`.
    prune_at: usize,
    /// How often [`next`] has been called.
    turns: usize,
}

fn of(device: Device) -> &'static Mutex<Caches> {
    device.attachment(Mutex::default)
}

pub(super) fn add(cache: &Arc<Cache>) {
    let mut caches = of(cache.pool.device()).lock();
    if caches.all.len() >= caches.prune_at {
        caches.all.retain(|cache| cache.strong_count() > 0);
        caches.prune_at = 2 * caches.all.len() + 8;
    }
    caches.all.push(Arc::downgrade(cache));
}

pub(super) fn all(device: Device) -> Vec<Arc<Cache>> {
    of(device).lock().all.iter().filter_map(Weak::upgrade).collect()
}

/// The next in a cycle through them all, if that is alive and of this pool.
pub(super) fn next(pool: &Arc<MemoryPool>) -> Option<Arc<Cache>> {
    let mut caches = of(pool.device()).lock();
    caches.turns += 1;
    let next = caches.all[caches.turns.checked_rem(caches.all.len())?].upgrade();
    drop(caches);
    next.filter(|cache| Arc::ptr_eq(&cache.pool, pool))
}
