//! What can be copied from and to.

use crate::Private;
use crate::memory::{AsView, AsViewMut, Element};
use crate::runtime::Region;

pub(super) enum End<'a, H> {
    Host(H),
    Memory(Region<'a>),
}

impl<H: AsRef<[u8]>> End<'_, H> {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Host(slice) => slice.as_ref().len(),
            Self::Memory(region) => region.bytes,
        }
    }

    /// What an error adds to say which buffer it means.
    pub(super) fn of_name(&self) -> String {
        if let Self::Memory(region) = self { region.allocation.of_name() } else { String::new() }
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
                Source(End::Host(bytemuck::cast_slice(&self[..])))
            }
        }

        impl<T: Element, $($generics)*> CopyTarget<T> for $type {}

        impl<T: Element, $($generics)*> AsTarget<T> for $type {
            fn target(&mut self, _: Private) -> Target<'_> {
                Target(End::Host(bytemuck::cast_slice_mut(&mut self[..])))
            }
        }
    )*};
}

on_host!([] [T], [] Vec<T>, [const N: usize] [T; N]);
