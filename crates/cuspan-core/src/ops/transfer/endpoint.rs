//! What can be copied from and to.

use crate::Private;
use crate::memory::{AnyMemory, AsView, AsViewMut, Element, View, ViewMut};
use crate::runtime::Region;

/// One side of a copy.
#[derive(Debug)]
pub enum Side<S, M> {
    /// A slice, an array or a `Vec`.
    Slice(S),
    /// A buffer or a view.
    Memory(M),
}

pub(super) type End<'a, S> = Side<S, Region<'a>>;

impl<S: AsRef<[u8]>> End<'_, S> {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Slice(slice) => slice.as_ref().len(),
            Self::Memory(region) => region.bytes,
        }
    }

    /// What an error adds to say which buffer it means.
    pub(super) fn of_name(&self) -> String {
        if let Self::Memory(region) = self {
            region.allocation.of_name()
        } else {
            String::new()
        }
    }
}

/// The bytes of whatever [`Stream::copy`](crate::Stream::copy) reads, for a library that takes the same.
pub fn source_bytes<T>(
    source: &(impl CopySource<T> + ?Sized),
) -> Side<&[u8], View<'_, u8, AnyMemory>> {
    match source.source(Private).0 {
        Side::Slice(slice) => Side::Slice(slice),
        Side::Memory(region) => Side::Memory(View::new(region)),
    }
}

/// The bytes of whatever [`Stream::copy`](crate::Stream::copy) writes.
pub fn target_bytes<T>(
    target: &mut (impl CopyTarget<T> + ?Sized),
) -> Side<&mut [u8], ViewMut<'_, u8, AnyMemory>> {
    match target.target(Private).0 {
        Side::Slice(slice) => Side::Slice(slice),
        Side::Memory(region) => Side::Memory(ViewMut::new(region)),
    }
}

#[allow(missing_debug_implementations)]
pub struct Source<'a>(pub(super) End<'a, &'a [u8]>);

#[allow(missing_debug_implementations)]
pub struct Target<'a>(pub(super) End<'a, &'a mut [u8]>);

pub trait AsSource<T> {
    fn source(&self, _: Private) -> Source<'_>;
}

pub trait AsTarget<T> {
    fn target(&mut self, _: Private) -> Target<'_>;
}

/// What [`Stream::copy`](crate::Stream::copy) reads: a buffer, a view, a slice, an array or a `Vec`.
pub trait CopySource<T>: AsSource<T> {}

/// What [`Stream::copy`](crate::Stream::copy) writes: a buffer, a mutable view, a slice, an array or a `Vec`.
pub trait CopyTarget<T>: AsTarget<T> {}

impl<V: AsView> CopySource<V::Element> for V {}

impl<V: AsView> AsSource<V::Element> for V {
    fn source(&self, _: Private) -> Source<'_> {
        Source(End::Memory(self.as_view().region()))
    }
}

impl<V: AsViewMut> CopyTarget<V::Element> for V {}

impl<V: AsViewMut> AsTarget<V::Element> for V {
    fn target(&mut self, _: Private) -> Target<'_> {
        Target(End::Memory(self.as_view_mut().region()))
    }
}

macro_rules! on_host {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Element, $($generics)*> CopySource<T> for $type {}

        impl<T: Element, $($generics)*> AsSource<T> for $type {
            fn source(&self, _: Private) -> Source<'_> {
                Source(End::Slice(bytemuck::cast_slice(&self[..])))
            }
        }

        impl<T: Element, $($generics)*> CopyTarget<T> for $type {}

        impl<T: Element, $($generics)*> AsTarget<T> for $type {
            fn target(&mut self, _: Private) -> Target<'_> {
                Target(End::Slice(bytemuck::cast_slice_mut(&mut self[..])))
            }
        }
    )*};
}

on_host!([] [T], [] Vec<T>, [const N: usize] [T; N]);
