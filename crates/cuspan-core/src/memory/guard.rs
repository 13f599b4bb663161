//! The host's access to pinned and managed memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use super::kind::size;
use super::{Buffer, Element, HostKind, View, ViewMut};
use crate::error::Result;
use crate::runtime::order::HostHold;
use crate::runtime::{Access, Region, capture};

/// The elements of a buffer as a slice. While it lives, GPU work that would write them is refused.
pub struct ReadGuard<'a, T> {
    // A pointer: a reference would have to stay valid to the end of a function that drops the guard.
    elements: *const [T],
    _borrow: PhantomData<&'a [T]>,
    _hold: HostHold<'a>,
}

/// The elements of a buffer as a mutable slice. While it lives, GPU work that would touch them is refused.
pub struct WriteGuard<'a, T>(ReadGuard<'a, T>, PhantomData<&'a mut [T]>);

// SAFETY: a guard is a borrow of plain data, and its hold belongs to no thread.
unsafe impl<T: Element> Send for ReadGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for ReadGuard<'_, T> {}

fn hold<T>(region: Region<'_>, access: Access) -> Result<ReadGuard<'_, T>> {
    capture::check_host_access(&region.allocation.tracker, region.range(), access)?;
    let _hold = HostHold::acquire(&**region.allocation, region.range(), access)?;
    let start = NonNull::new(ptr::with_exposed_provenance_mut(region.address() as usize))
        .unwrap_or(NonNull::dangling());
    let elements = ptr::slice_from_raw_parts(start.as_ptr(), region.bytes / size::<T>());
    Ok(ReadGuard {
        elements,
        _borrow: PhantomData,
        _hold,
    })
}

macro_rules! reading {
    ($([$($lifetime:lifetime)?] $type:ty => $life:lifetime),*) => {$(
        impl<$($lifetime,)? T: Element, K: HostKind> $type {
            /// Waits for the GPU work that writes these elements, and lends them to the host.
            ///
            /// # Errors
            /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) if this thread's capture uses the elements, and
            /// [`ErrorKind::InUse`](crate::ErrorKind::InUse) if this thread's interop scope holds them.
            pub fn read(&self) -> Result<ReadGuard<$life, T>> {
                hold(self.region(), Access::Read)
            }
        }
    )*};
}

macro_rules! writing {
    ($($type:ty),*) => {$(
        impl<T: Element, K: HostKind> $type {
            /// Waits for the GPU work that uses these elements, and lends them to the host for writing.
            ///
            /// # Errors
            /// As for [`read`](Self::read).
            pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
                hold(self.region(), Access::Write).map(|guard| WriteGuard(guard, PhantomData))
            }
        }
    )*};
}

reading!([] Buffer<T, K> => '_, ['a] View<'a, T, K> => 'a, [] ViewMut<'_, T, K> => '_);
writing!(Buffer<T, K>, ViewMut<'_, T, K>);

/// Initialises new host memory: with `data`, or with zeros.
pub(super) fn initialise<T: Element, K: HostKind>(
    buffer: Buffer<T, K>,
    data: Option<&[T]>,
) -> Result<Buffer<T, K>> {
    let guard = hold::<T>(buffer.region(), Access::Write)?;
    let elements = guard.elements.cast_mut();
    // SAFETY: the memory is the host's and held, and nothing else refers to it yet.
    unsafe {
        match data {
            Some(data) => elements
                .cast::<T>()
                .copy_from_nonoverlapping(data[..elements.len()].as_ptr(), elements.len()),
            None => elements.cast::<T>().write_bytes(0, elements.len()),
        }
    }
    drop(guard);
    capture::note_host_buffer(buffer.region().allocation)?;
    Ok(buffer)
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is the host's, aligned and initialised. The hold keeps the GPU from writing it, and
        // the borrow keeps the host from doing so.
        unsafe { &*self.elements }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for reading, and this hold and this borrow are exclusive.
        unsafe { &mut *self.0.elements.cast_mut() }
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
