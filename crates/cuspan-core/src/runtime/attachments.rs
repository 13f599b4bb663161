//! What upper layers keep for a GPU or a stream.

use std::any::Any;
use std::sync::OnceLock;

/// One value of each type, made on first need and found without a lock.
#[derive(Default)]
pub(crate) struct Attachments(OnceLock<Box<Node>>);

struct Node {
    value: Box<dyn Any + Send + Sync>,
    next: Attachments,
}

impl Attachments {
    /// `make` must not ask for another of these attachments.
    #[inline]
    pub(crate) fn get<T: Send + Sync + 'static>(&self, make: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            let node = list.0.get_or_init(|| {
                Box::new(Node {
                    value: Box::new(make()),
                    next: Self::default(),
                })
            });
            if let Some(value) = node.value.downcast_ref() {
                return value;
            }
            list = &node.next;
        }
    }
}
