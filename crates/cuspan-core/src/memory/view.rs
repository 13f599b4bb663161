//! Borrowed parts of buffers, and the methods that buffers and views have in common.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::kind::size;
use super::{AnyMemory, Buffer, DeviceMemory, Element, GrowableBuffer, MemoryKind, Unordered};
use crate::error::{Error, Result};
use crate::runtime::{Block, Context, Device, Place, Region};

/// A part of a [`Buffer`], for reading. Work on views that do not overlap is not ordered against each other.
#[doc(alias = "CudaView")]
pub struct View<'a, T, K = DeviceMemory> {
    region: Region<'a>,
    types: PhantomData<fn() -> (T, K)>,
}

/// A part of a [`Buffer`], for reading and writing.
#[doc(alias = "CudaViewMut")]
pub struct ViewMut<'a, T, K = DeviceMemory>(View<'a, T, K>);

impl<T, K> Clone for View<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, K> Copy for View<'_, T, K> {}

pub(super) mod sealed {
    pub trait Sealed {}
}

/// A buffer or a view, for functions that read either.
#[doc(alias = "DevicePtr")]
pub trait AsView: sealed::Sealed {
    /// What it holds.
    type Element: Element;
    /// Where it lies.
    type Kind: MemoryKind;

    /// All of it.
    fn as_view(&self) -> View<'_, Self::Element, Self::Kind>;
}

/// A buffer or a mutable view, for functions that write either.
#[doc(alias = "DevicePtrMut")]
pub trait AsViewMut: AsView {
    /// All of it.
    fn as_view_mut(&mut self) -> ViewMut<'_, Self::Element, Self::Kind>;
}

impl<'a, T: Element, K: MemoryKind> View<'a, T, K> {
    #[inline]
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self {
            region,
            types: PhantomData,
        }
    }

    /// The same view without its kind of memory in its type, for a list that has several kinds.
    #[inline]
    pub fn erase_kind(self) -> View<'a, T, AnyMemory> {
        View::new(self.region)
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        self.region
    }

    #[inline]
    fn part(self, start: usize, len: usize) -> Self {
        Self::new(self.region.part(start * size::<T>(), len * size::<T>()))
    }

    fn parts<const N: usize>(self, lengths: [usize; N]) -> Result<[Self; N]> {
        let total: u128 = lengths.iter().map(|len| *len as u128).sum();
        if total != self.len() as u128 {
            return Err(Error::invalid(format!(
                "cannot split {} elements{} into lengths that add up to {total}",
                self.len(),
                self.region.allocation.of_name()
            )));
        }
        let mut end: usize = 0;
        Ok(lengths.map(|len| {
            end += len;
            self.part(end - len, len)
        }))
    }
}

impl<'a, T: Element, K: MemoryKind> ViewMut<'a, T, K> {
    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        self.0.region
    }

    /// The caller has the region exclusively.
    #[inline]
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self(View::new(region))
    }

    /// The same view without its kind of memory in its type, for a list that has several kinds.
    #[inline]
    pub fn erase_kind(self) -> ViewMut<'a, T, AnyMemory> {
        ViewMut(self.0.erase_kind())
    }

    /// Like [`slice_mut`](Self::slice_mut), for as long as this view would have lived.
    ///
    /// # Errors
    /// As for [`slice`](Self::slice).
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(ViewMut)
    }

    /// Like [`split_at_mut`](Self::split_at_mut), for as long as this view would have lived.
    ///
    /// # Errors
    /// As for [`split_at_mut`](Self::split_at_mut).
    pub fn into_split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((
            ViewMut(self.0.slice(..middle)?),
            ViewMut(self.0.slice(middle..)?),
        ))
    }

    /// Like [`cast_mut`](Self::cast_mut), for as long as this view would have lived.
    ///
    /// # Errors
    /// As for [`cast`](Self::cast).
    pub fn into_cast<U: Element>(self) -> Result<ViewMut<'a, U, K>> {
        self.0.cast().map(ViewMut)
    }
}

/// The start and the length of a range within `len` elements.
#[inline]
fn resolve(range: impl RangeBounds<usize>, len: usize, of: &Block) -> Result<(usize, usize)> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid(format!(
            "the range {start}..{end} does not lie within {len} elements{}",
            of.of_name()
        )));
    }
    Ok((start as usize, (end - start) as usize))
}

/// `$life` is how long the views that the methods give may live.
macro_rules! reading {
    ([$($lifetime:lifetime)?] $type:ty, $life:lifetime, $name:literal, $kind:ident [$($any_kind:ident)?]) => {
        impl<$($lifetime,)? T: Element $(, $any_kind: MemoryKind)?> $type {
            /// How many elements it has.
            #[inline]
            pub fn len(&self) -> usize {
                self.region().bytes / size::<T>()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The GPU that it was allocated on or for.
            #[doc(alias = "device_id")]
            pub fn device(&self) -> Device {
                self.context().device()
            }

            /// Whether it is that GPU's own memory, and not pinned or managed.
            pub fn is_on_device(&self) -> bool {
                self.region().allocation.place == Place::Device
            }

            /// The context that it was allocated in.
            pub fn context(&self) -> &Context {
                &self.region().allocation.context
            }

            /// The address of its first element, which never changes (but see
            /// [`GraphScratch`](crate::GraphScratch)). Work that gets there by address must still name the
            /// memory: with [`Unpassed`](crate::Unpassed), or in an [`interop::Scope`](crate::interop::Scope).
            #[doc(alias("device_ptr", "handle", "DevicePointerType"))]
            #[inline]
            pub fn address(&self) -> u64 {
                self.region().address()
            }

            /// The elements in `range`.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless the range lies within it.
            #[doc(alias = "try_slice")]
            #[inline]
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<$life, T, $kind>> {
                let (start, len) = resolve(range, self.len(), self.region().allocation)?;
                Ok(View::new(self.region()).part(start, len))
            }

            /// Views of `len` elements each. The last may be shorter.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `len` is 0.
            pub fn chunks(&self, len: usize) -> Result<impl ExactSizeIterator<Item = View<$life, T, $kind>> + DoubleEndedIterator + use<$life, T $(, $any_kind)?>> {
                if len == 0 {
                    return Err(Error::invalid("a chunk needs at least one element"));
                }
                let all: View<'_, T, $kind> = View::new(self.region());
                Ok((0..all.len()).step_by(len).map(move |start| all.part(start, len.min(all.len() - start))))
            }

            /// Consecutive views with these lengths, as in `let [q, k, v] = qkv.split([4096, 1024, 1024])?`.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless the lengths add up to its own.
            pub fn split<const N: usize>(&self, lengths: [usize; N]) -> Result<[View<$life, T, $kind>; N]> {
                View::new(self.region()).parts(lengths)
            }

            /// The same bytes as elements of another type.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the size is no multiple of `U`'s, or the start is
            /// not aligned for `U`.
            #[doc(alias = "transmute")]
            pub fn cast<U: Element>(&self) -> Result<View<$life, U, $kind>> {
                check_cast::<U>(self.region()).map(View::new)
            }

            /// A view for writing, through a shared reference: for storage behind an `Arc`, or for a kernel that
            /// takes one buffer as both input and output. Its work is ordered as any write is.
            ///
            /// # Safety
            /// No host guard may be taken through it while another overlaps. Other than in a launch, it must not
            /// overlap any other operand of the operation, batch or group that it is given to.
            #[inline]
            pub unsafe fn shared_mut(&self) -> ViewMut<$life, T, $kind> {
                ViewMut(View::new(self.region()))
            }

            /// Passes it to a kernel without ordering the kernel by it. See [`Unordered`].
            ///
            /// # Safety
            /// All that the work touches here must be named, with [`Unordered::reading`], [`Unordered::writing`] or
            /// [`Unpassed`](crate::Unpassed), or else be ordered by the caller against its allocation, other work and host
            /// guards.
            #[inline]
            pub unsafe fn unordered(&self) -> Unordered<$life, T> {
                Unordered::new(self.region())
            }
        }

        impl<$($lifetime,)? T: Element $(, $any_kind: MemoryKind)?> sealed::Sealed for $type {}

        impl<$($lifetime,)? T: Element $(, $any_kind: MemoryKind)?> AsView for $type {
            type Element = T;
            type Kind = $kind;

            #[inline]
            fn as_view(&self) -> View<'_, T, $kind> {
                View::new(self.region())
            }
        }

        impl<$($lifetime,)? T: Element $(, $any_kind: MemoryKind)?> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (place, device) = (self.region().allocation.place, self.device());
                let name = self.region().allocation.name().map(|name| format!("{name:?}, ")).unwrap_or_default();
                write!(f, "{}({name}[{}; {}], {place:?}, {device:?})", $name, type_name::<T>(), self.len())
            }
        }
    };
}

reading!([] Buffer<T, K>, '_, "Buffer", K [K]);
reading!(['a] View<'a, T, K>, 'a, "View", K [K]);
reading!(['a] ViewMut<'a, T, K>, '_, "ViewMut", K [K]);
reading!([] GrowableBuffer<T>, '_, "GrowableBuffer", DeviceMemory []);

fn check_cast<U>(region: Region<'_>) -> Result<Region<'_>> {
    if region.bytes.is_multiple_of(size::<U>())
        && region.address().is_multiple_of(align_of::<U>() as u64)
    {
        return Ok(region);
    }
    Err(Error::invalid(format!(
        "cannot view {} bytes at offset {}{} as {}, which has size {} and alignment {}",
        region.bytes,
        region.offset,
        region.allocation.of_name(),
        type_name::<U>(),
        size::<U>(),
        align_of::<U>()
    )))
}

macro_rules! writing {
    ($($type:ty, $kind:ident [$($any_kind:ident)?]);*) => {$(
        impl<T: Element $(, $any_kind: MemoryKind)?> $type {
            /// The elements in `range`, for writing.
            ///
            /// # Errors
            /// As for [`slice`](Self::slice).
            #[doc(alias = "try_slice_mut")]
            #[inline]
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T, $kind>> {
                self.slice(range).map(ViewMut)
            }

            /// The elements before `middle` and the rest, for writing at the same time.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `middle` is past the end.
            #[doc(alias = "try_split_at_mut")]
            pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T, $kind>, ViewMut<'_, T, $kind>)> {
                self.as_view_mut().into_split_at(middle)
            }

            /// Views of `len` elements each, for writing at the same time. The last may be shorter.
            ///
            /// # Errors
            /// As for [`chunks`](Self::chunks).
            pub fn chunks_mut(&mut self, len: usize) -> Result<impl ExactSizeIterator<Item = ViewMut<'_, T, $kind>> + DoubleEndedIterator> {
                Ok(self.chunks(len)?.map(ViewMut))
            }

            /// Consecutive views with these lengths, for writing at the same time.
            ///
            /// # Errors
            /// As for [`split`](Self::split).
            pub fn split_mut<const N: usize>(&mut self, lengths: [usize; N]) -> Result<[ViewMut<'_, T, $kind>; N]> {
                Ok(self.split(lengths)?.map(ViewMut))
            }

            /// Like [`cast`](Self::cast), for writing.
            ///
            /// # Errors
            /// As for [`cast`](Self::cast).
            #[doc(alias = "transmute_mut")]
            pub fn cast_mut<U: Element>(&mut self) -> Result<ViewMut<'_, U, $kind>> {
                self.cast().map(ViewMut)
            }
        }

        impl<T: Element $(, $any_kind: MemoryKind)?> AsViewMut for $type {
            #[inline]
            fn as_view_mut(&mut self) -> ViewMut<'_, T, $kind> {
                ViewMut(View::new(self.region()))
            }
        }
    )*};
}

writing!(Buffer<T, K>, K [K]; ViewMut<'_, T, K>, K [K]; GrowableBuffer<T>, DeviceMemory []);

// References count too, so that a list can be made of buffers that are kept apart.
impl<V: AsView> sealed::Sealed for Arc<V> {}
impl<V: AsView> sealed::Sealed for &V {}
impl<V: AsView> sealed::Sealed for &mut V {}

macro_rules! through {
    ($($reference:ty),*) => {$(
        impl<V: AsView> AsView for $reference {
            type Element = V::Element;
            type Kind = V::Kind;

            #[inline]
            fn as_view(&self) -> View<'_, V::Element, V::Kind> {
                V::as_view(self)
            }
        }
    )*};
}

through!(&V, &mut V, Arc<V>);

impl<V: AsViewMut> AsViewMut for &mut V {
    #[inline]
    fn as_view_mut(&mut self) -> ViewMut<'_, V::Element, V::Kind> {
        V::as_view_mut(self)
    }
}

impl<'a, V: AsView> From<&'a V> for View<'a, V::Element, V::Kind> {
    #[inline]
    fn from(memory: &'a V) -> Self {
        memory.as_view()
    }
}

impl<'a, V: AsViewMut> From<&'a mut V> for ViewMut<'a, V::Element, V::Kind> {
    #[inline]
    fn from(memory: &'a mut V) -> Self {
        V::as_view_mut(memory)
    }
}
