//! One value for each context.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::Context;

/// The values of primary contexts and of a module's own are kept for good, and found without a lock. Any other context
/// is a guest, whose value is dropped once the context's last user is gone.
pub(super) struct PerContext<T> {
    first: OnceLock<Box<Node<T>>>,
    guests: Mutex<Vec<Arc<Guest<T>>>>,
    /// Held while a value is made, which may wait for its context.
    adding: Mutex<()>,
}

/// The value keeps its context alive, so that no other context gets that handle.
struct Node<T> {
    context: usize,
    value: Arc<T>,
    next: OnceLock<Box<Node<T>>>,
}

struct Guest<T> {
    context: usize,
    value: Mutex<Option<Arc<T>>>,
}

trait Leave: Send + Sync {
    fn leave(&self);
}

impl<T: Send + Sync> Leave for Guest<T> {
    fn leave(&self) {
        let value = self.value.lock().take();
        drop(value);
    }
}

/// A context's attachment: the values that it has as a guest.
#[derive(Default)]
struct Visits(Mutex<Vec<Weak<dyn Leave>>>);

impl Drop for Visits {
    fn drop(&mut self) {
        self.0
            .get_mut()
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|guest| guest.leave());
    }
}

impl<T: Send + Sync + 'static> PerContext<T> {
    pub(super) fn new() -> Self {
        Self {
            first: OnceLock::new(),
            guests: Mutex::default(),
            adding: Mutex::default(),
        }
    }

    #[inline]
    fn nodes(&self) -> impl Iterator<Item = &Node<T>> {
        std::iter::successors(self.first.get(), |node| node.next.get()).map(|node| &**node)
    }

    /// This does not find a guest's.
    #[inline]
    pub(super) fn find(&self, context: &Context) -> Option<&Arc<T>> {
        self.nodes()
            .find(|node| node.context == context.as_raw().addr())
            .map(|node| &node.value)
    }

    pub(super) fn find_guest(&self, context: &Context) -> Result<Option<Arc<T>>> {
        driver::permitted().doing(|| "use a module")?;
        let guests = self.guests.lock();
        let mut own = guests
            .iter()
            .filter(|guest| guest.context == context.as_raw().addr());
        Ok(own.find_map(|guest| guest.value.lock().clone()))
    }

    pub(super) fn values(&self) -> Vec<Arc<T>> {
        let guests = self.guests.lock();
        let of_guests = guests.iter().filter_map(|guest| guest.value.lock().clone());
        self.nodes()
            .map(|node| node.value.clone())
            .chain(of_guests)
            .collect()
    }

    /// `make` gets a handle of the context which, for a guest, does not count as a user.
    pub(super) fn get(
        &self,
        context: &Context,
        home: &Context,
        make: impl FnOnce(&Context) -> Result<Arc<T>>,
    ) -> Result<Cow<'_, Arc<T>>> {
        driver::permitted().doing(|| "use a module")?;
        let (_adding, handle) = (self.adding.lock(), context.as_raw().addr());
        if let Some(value) = self.find(context) {
            return Ok(Cow::Borrowed(value));
        }
        if context.is_primary() || context == home {
            let node = Node {
                context: handle,
                value: make(context)?,
                next: OnceLock::new(),
            };
            let end = self.nodes().last().map_or(&self.first, |last| &last.next);
            return Ok(Cow::Borrowed(&end.get_or_init(|| Box::new(node)).value));
        }
        if let Some(value) = self.find_guest(context)? {
            return Ok(Cow::Owned(value));
        }
        let (visits, value) = (
            context.attachment(|_| Ok(Visits::default()))?,
            make(&context.unleased())?,
        );
        let guest = Arc::new(Guest {
            context: handle,
            value: Mutex::new(Some(value.clone())),
        });
        let mut visits = visits.0.lock();
        visits.retain(|visit| visit.strong_count() > 0);
        visits.push(Arc::<Guest<T>>::downgrade(&guest));
        let mut guests = self.guests.lock();
        guests.retain(|guest| guest.value.lock().is_some());
        guests.push(guest);
        Ok(Cow::Owned(value))
    }
}
