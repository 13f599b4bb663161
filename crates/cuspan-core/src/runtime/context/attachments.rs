//! Values that a context keeps, one of each type, until its last user is gone.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Context, Owner};
use crate::driver::{self, Doing};
use crate::error::Result;

/// `None` once the context's last user is gone.
pub(super) struct Attachments(Mutex<Option<Vec<Owner>>>);

impl Attachments {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(super) fn end(&self) {
        let values = self.0.lock().take();
        // Newest first, since a value may stand on an older one.
        values.into_iter().flatten().rev().for_each(drop);
    }
}

fn find<T: Send + Sync + 'static>(values: &Option<Vec<Owner>>) -> Option<Arc<T>> {
    values
        .iter()
        .flatten()
        .find(|value| value.is::<T>())?
        .clone()
        .downcast()
        .ok()
}

impl Context {
    pub(crate) fn existing_attachment<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        find(&self.shared.attachments.0.lock())
    }

    pub(crate) fn attachment<T: Send + Sync + 'static>(
        &self,
        make: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Arc<T>> {
        driver::permitted().doing(|| format!("use {}", self.device()))?;
        if let Some(found) = self.existing_attachment() {
            return Ok(found);
        }
        // No lock is held here: `make` may need other attachments. Of two racing values the first is kept.
        let made = Arc::new(driver::outside_capture(|| make(&self.unleased()))?);
        let mut values = self.shared.attachments.0.lock();
        Ok(find(&values).unwrap_or_else(|| {
            values
                .iter_mut()
                .for_each(|values| values.push(made.clone()));
            made.clone()
        }))
    }
}
