//! The lock of a resource, with a way to sleep until its state changes.
//!
//! A launch takes one for each buffer and usually holds it for nanoseconds, and never across a driver
//! call. Unlocking is a plain store, where a lock that parks its waiters needs a second atomic exchange.
//! Those who find it taken back off instead.

use std::ops::{Deref, DerefMut};

#[cfg(not(loom))]
use spin::mutex::{SpinMutex as Lock, SpinMutexGuard as LockGuard};

use super::atomic::{AtomicU32, Ordering};
#[cfg(loom)]
use super::raw::{Mutex as Lock, MutexGuard as LockGuard};
use super::{Rank, held, raw};

pub(crate) struct Monitor<T> {
    state: Lock<T>,
    /// It grows only under both locks.
    sleepers: AtomicU32,
    sleep: raw::Mutex<()>,
    changed: raw::Condvar,
}

pub(crate) struct MonitorGuard<'a, T> {
    raw: LockGuard<'a, T>,
    _held: held::Held,
}

impl<T> Monitor<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        let (sleep, changed) = (raw::Mutex::new(()), raw::Condvar::default());
        Self {
            state: Lock::new(value),
            sleepers: AtomicU32::new(0),
            sleep,
            changed,
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MonitorGuard<'_, T> {
        let address = std::ptr::from_ref(self).addr();
        held::check(Rank::Resource, address);
        let raw = self
            .state
            .try_lock()
            .unwrap_or_else(|| lock_contended(&self.state));
        MonitorGuard {
            raw,
            _held: held::Held::new(Rank::Resource, address),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.state.get_mut()
    }

    /// Releases the lock, sleeps until notified, and takes the lock again.
    pub(crate) fn wait(&self, guard: MonitorGuard<'_, T>) -> MonitorGuard<'_, T> {
        let mut sleep = self.sleep.lock();
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        drop(guard);
        self.changed.wait(&mut sleep);
        self.sleepers.fetch_sub(1, Ordering::Relaxed);
        drop(sleep);
        self.lock()
    }

    /// Wakes those who began to wait before the caller last had the lock.
    #[inline]
    pub(crate) fn notify_all(&self) {
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            drop(self.sleep.lock());
            self.changed.notify_all();
        }
    }
}

/// It ends up sleeping, since the holder may have lost its processor to this very thread.
#[cfg(not(loom))]
#[cold]
fn lock_contended<T>(lock: &Lock<T>) -> LockGuard<'_, T> {
    let mut tries: u32 = 0;
    loop {
        match tries {
            ..6 => (0..2 << tries).for_each(|_| std::hint::spin_loop()),
            6..32 => std::thread::yield_now(),
            _ => std::thread::sleep(std::time::Duration::from_micros(50)),
        }
        if let Some(guard) = (!lock.is_locked()).then(|| lock.try_lock()).flatten() {
            return guard;
        }
        tries = tries.saturating_add(1);
    }
}

#[cfg(loom)]
fn lock_contended<T>(lock: &Lock<T>) -> LockGuard<'_, T> {
    lock.lock()
}

impl<T> Deref for MonitorGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.raw
    }
}

impl<T> DerefMut for MonitorGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.raw
    }
}
