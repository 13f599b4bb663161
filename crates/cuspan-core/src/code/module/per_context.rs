//! One value for each context, found without a lock.

use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::Context;

/// Each value must keep its context alive, so that no other context gets that handle.
pub(super) struct PerContext<T> {
    first: OnceLock<Box<Node<T>>>,
    adding: Mutex<()>,
}

struct Node<T> {
    context: usize,
    value: T,
    next: OnceLock<Box<Node<T>>>,
}

impl<T> PerContext<T> {
    pub(super) fn new() -> Self {
        Self { first: OnceLock::new(), adding: Mutex::new(()) }
    }

    #[inline]
    fn nodes(&self) -> impl Iterator<Item = &Node<T>> {
        std::iter::successors(self.first.get(), |node| node.next.get()).map(|node| &**node)
    }

    #[inline]
    pub(super) fn find(&self, context: &Context) -> Option<&T> {
        self.nodes().find(|node| node.context == context.as_raw().addr()).map(|node| &node.value)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &T> {
        self.nodes().map(|node| &node.value)
    }

    pub(super) fn get(&self, context: &Context, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        driver::permitted().doing(|| "use a module")?;
        let _adding = self.adding.lock();
        if let Some(value) = self.find(context) {
            return Ok(value);
        }
        let node = Node { context: context.as_raw().addr(), value: make()?, next: OnceLock::new() };
        let end = self.nodes().last().map_or(&self.first, |last| &last.next);
        Ok(&end.get_or_init(|| Box::new(node)).value)
    }
}
