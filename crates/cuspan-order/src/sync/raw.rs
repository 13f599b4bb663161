//! loom's locks, in the shape of parking_lot's.

use std::ops::{Deref, DerefMut};

pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

/// `None` only inside a wait.
pub(super) struct MutexGuard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

#[derive(Default)]
pub(super) struct Condvar(loom::sync::Condvar);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(self.0.lock().ok())
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok().map(Some).map(MutexGuard)
    }

    pub(super) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().expect("no thread has panicked")
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("no thread has panicked")
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("no thread has panicked")
    }
}

impl Condvar {
    pub(super) fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        guard.0 = guard.0.take().and_then(|held| self.0.wait(held).ok());
    }

    pub(super) fn notify_all(&self) {
        self.0.notify_all();
    }
}
