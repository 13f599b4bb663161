//! What each thread has of its own for each GPU.

use std::cell::RefCell;
use std::sync::Arc;

use super::Device;
use crate::runtime::{Context, MemoryResource, Stream};

#[derive(Default)]
pub(crate) struct Singleton {
    /// The context chosen with `set_current`.
    pub(super) context: Option<Context>,
    pub(crate) resource: Option<Arc<dyn MemoryResource>>,
    /// The per-thread default stream of that context.
    pub(crate) stream: Option<Stream>,
}

thread_local! {
    static SINGLETONS: RefCell<Vec<Singleton>> = const { RefCell::new(Vec::new()) };
}

/// Looks at or changes the calling thread's singleton. A thread that is ending has a blank one.
///
/// `visit` hands back what it replaces: dropping that may run user code, which may come here again.
pub(super) fn with<R>(device: Device, visit: impl FnOnce(&mut Singleton) -> R) -> R {
    if SINGLETONS.try_with(|_| ()).is_err() {
        return visit(&mut Singleton::default());
    }
    SINGLETONS.with_borrow_mut(|singletons| {
        if singletons.len() <= device.ordinal() {
            singletons.resize_with(device.ordinal() + 1, Singleton::default);
        }
        visit(&mut singletons[device.ordinal()])
    })
}
