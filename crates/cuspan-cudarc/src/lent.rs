//! Buffers as what cudarc takes.

use std::any::type_name;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, SyncOnDrop};
use cuspan_core::interop::{self, Scope};
use cuspan_core::{AsView, AsViewMut, Element, ErrorKind, MemoryKind, Result, View, ViewMut};

use crate::Bridge;

/// An argument that only this crate can give, so that nothing is lent outside [`Bridge::lend`].
#[derive(Clone, Copy, Debug)]
pub struct Private;

/// Memory that cudarc may read: a [`DevicePtr`].
#[derive(Debug)]
pub struct Lent<'s, T> {
    address: CUdeviceptr,
    len: usize,
    bridge: &'s Bridge,
    element: PhantomData<fn() -> T>,
}

/// Memory that cudarc may read and write: a [`DevicePtr`] and a [`DevicePtrMut`].
#[derive(Debug)]
pub struct LentMut<'s, T>(Lent<'s, T>);

/// What [`Bridge::lend`] takes: `&buffer`, `&mut buffer`, a view, or a tuple of those.
pub trait Lend<'a> {
    /// What the closure gets for it.
    type Lent<'s>;

    /// Only this crate can call or implement it.
    fn name<'s>(
        self,
        _: Private,
        scope: &mut Scope<'a>,
        bridge: &'s Bridge,
    ) -> Result<Self::Lent<'s>>;
}

impl<'s, T> Lent<'s, T> {
    fn new<K: MemoryKind>(memory: View<'_, T, K>, bridge: &'s Bridge) -> Result<Self>
    where
        T: Element,
    {
        let gpu = bridge.stream().device();
        if memory.is_on_device() && memory.device() != gpu {
            let message = format!(
                "cannot lend memory of {} to cudarc on {gpu}",
                memory.device()
            );
            return Err(interop::error(ErrorKind::InvalidInput, message));
        }
        Ok(Self {
            address: memory.address(),
            len: memory.len(),
            bridge,
            element: PhantomData,
        })
    }

    /// The same bytes as elements of one of cudarc's types, such as cuFFT's `float2`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the size is no multiple of `U`'s, or the start is not aligned for `U`.
    ///
    /// # Safety
    /// The bytes must be valid values of `U`.
    pub unsafe fn cast<U: DeviceRepr>(self) -> Result<Lent<'s, U>> {
        let (
            Self {
                address, bridge, ..
            },
            bytes,
        ) = (&self, self.len * size_of::<T>());
        if bytes.checked_rem(size_of::<U>()) != Some(0)
            || !address.is_multiple_of(align_of::<U>() as u64)
        {
            let message = format!(
                "cannot see {bytes} bytes at {address:#x} as elements of {}",
                type_name::<U>()
            );
            return Err(interop::error(ErrorKind::InvalidInput, message));
        }
        Ok(Lent {
            address: *address,
            len: bytes / size_of::<U>(),
            bridge,
            element: PhantomData,
        })
    }

    fn on<'a>(&self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        let own: &CudaStream = self.bridge.cudarc();
        if stream.cu_stream() == own.cu_stream() && stream.context() == own.context() {
            return (self.address, SyncOnDrop::Sync(None));
        }
        // The scope orders only the bridge's stream. cudarc reports the error at its next call.
        stream.context().record_err(own.synchronize());
        stream
            .context()
            .record_err(stream.context().bind_to_thread());
        (self.address, SyncOnDrop::Sync(Some(stream)))
    }
}

impl<'s, T> LentMut<'s, T> {
    /// Like [`Lent::cast`].
    ///
    /// # Errors
    /// As for [`Lent::cast`].
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn cast<U: DeviceRepr>(self) -> Result<LentMut<'s, U>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.cast() }.map(LentMut)
    }
}

macro_rules! readable {
    ($($type:ident: |$this:ident| $lent:expr;)*) => {$(
        impl<T> DeviceSlice<T> for $type<'_, T> {
            fn len(&self) -> usize {
                let $this = self;
                $lent.len
            }

            fn stream(&self) -> &Arc<CudaStream> {
                let $this = self;
                $lent.bridge.cudarc()
            }
        }

        impl<T> DevicePtr<T> for $type<'_, T> {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                let $this = self;
                $lent.on(stream)
            }
        }
    )*};
}

readable! {
    Lent: |it| it;
    LentMut: |it| it.0;
}

impl<T> DevicePtrMut<T> for LentMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.on(stream)
    }
}

macro_rules! lendable {
    ($([$($generics:tt)*] $type:ty => $lent:ident<$element:ty> = |$memory:ident, $scope:ident, $bridge:ident| $body:expr;)*) => {$(
        impl<'a, $($generics)*> Lend<'a> for $type {
            type Lent<'s> = $lent<'s, $element>;

            fn name<'s>(self, _: Private, $scope: &mut Scope<'a>, $bridge: &'s Bridge) -> Result<Self::Lent<'s>> {
                let $memory = self;
                $body
            }
        }
    )*};
}

lendable! {
    [T: Element, K: MemoryKind] View<'a, T, K> => Lent<T> =
        |view, scope, bridge| Lent::new(view, bridge).map(|lent| Lent { address: scope.read(view), ..lent });
    [T: Element, K: MemoryKind] ViewMut<'a, T, K> => LentMut<T> =
        |view, scope, bridge| Lent::new(view.as_view(), bridge).map(|lent| LentMut(Lent { address: scope.write(view), ..lent }));
    [V: AsView] &'a V => Lent<V::Element> = |memory, scope, bridge| memory.as_view().name(Private, scope, bridge);
    [V: AsViewMut] &'a mut V => LentMut<V::Element> = |memory, scope, bridge| memory.as_view_mut().name(Private, scope, bridge);
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<'a, $first: Lend<'a>, $($rest: Lend<'a>),*> Lend<'a> for ($first, $($rest,)*) {
            type Lent<'s> = ($first::Lent<'s>, $($rest::Lent<'s>,)*);

            #[allow(non_snake_case)]
            fn name<'s>(self, _: Private, scope: &mut Scope<'a>, bridge: &'s Bridge) -> Result<Self::Lent<'s>> {
                let ($first, $($rest,)*) = self;
                Ok(($first.name(Private, scope, bridge)?, $($rest.name(Private, scope, bridge)?,)*))
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
