//! cudarc's slices as views.

use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr,
};
use cuspan_core::{Element, ErrorKind, Result, Stream, View, ViewMut, interop};

use crate::check;

pub trait Sealed {}

/// One of cudarc's own slices or views. Other types may implement [`DevicePtr`] safely, with any address.
pub trait Slice<T>: DevicePtr<T> + Sealed {}

/// A [`Slice`] that can be written.
pub trait SliceMut<T>: DevicePtrMut<T> + Sealed {}

impl<T> Sealed for CudaSlice<T> {}
impl<T> Sealed for CudaView<'_, T> {}
impl<T> Sealed for CudaViewMut<'_, T> {}
impl<T> Slice<T> for CudaSlice<T> {}
impl<T> Slice<T> for CudaView<'_, T> {}
impl<T> Slice<T> for CudaViewMut<'_, T> {}
impl<T> SliceMut<T> for CudaSlice<T> {}
impl<T> SliceMut<T> for CudaViewMut<'_, T> {}

/// Runs `work` with the context of both streams current. cudarc changes the current context, and this puts it back.
fn in_context<R>(
    stream: &Stream,
    owner: &CudaStream,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    if owner.context().cu_ctx() != stream.context().as_raw().cast() {
        let message = format!(
            "cannot use cudarc's memory of GPU {} with a stream of another context, on {}",
            owner.context().ordinal(),
            stream.device()
        );
        return Err(interop::error(ErrorKind::InvalidInput, message));
    }
    interop::with_context(stream.context(), work)?
}

/// Runs `work` with a cudarc slice or view as a [`View`], which can be used on any stream until `work` returns.
///
/// `stream` first waits for the slice's own stream, which afterwards waits for all that `work` has queued on the view. See
/// [`Stream::borrow_from`].
///
/// # Errors
/// The closure's; [`ErrorKind::InvalidInput`] if `stream` is not of the slice's context; [`ErrorKind::Capture`] in a capture.
pub fn borrow<T: Element, R>(
    stream: &Stream,
    slice: &impl Slice<T>,
    work: impl FnOnce(View<'_, T>) -> Result<R>,
) -> Result<R> {
    let owner: &CudaStream = slice.stream();
    in_context(stream, owner, || {
        let (address, _read) = slice.device_ptr(owner);
        // SAFETY: the slice keeps its stream and its memory, and is not written while it is borrowed. Its stream now follows the earlier
        // writes, and the later ones follow `_read`, which ends after the loan. The driver is asked whether the elements are there.
        unsafe {
            stream.borrow_from(owner.cu_stream().cast(), |loan| {
                work(loan.view(address, slice.len())?)
            })
        }
    })
}

/// Like [`borrow`], for writing.
///
/// # Errors
/// As for [`borrow`].
pub fn borrow_mut<T: Element, R>(
    stream: &Stream,
    slice: &mut impl SliceMut<T>,
    work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let (owner, len): (Arc<CudaStream>, usize) = (slice.stream().clone(), slice.len());
    in_context(stream, &owner, || {
        let (address, _written) = slice.device_ptr_mut(&owner);
        // SAFETY: as in `borrow`, for reads too.
        unsafe {
            stream.borrow_from(owner.cu_stream().cast(), |loan| {
                work(loan.view_mut(address, len)?)
            })
        }
    })
}

/// Does what `owner.clone_htod(data)` does, by cuspan's upload on `stream`.
///
/// # Errors
/// As for [`borrow`].
#[doc(alias("clone_htod", "memcpy_stod"))]
pub fn upload<T: Element + DeviceRepr>(
    stream: &Stream,
    owner: &Arc<CudaStream>,
    data: &[T],
) -> Result<CudaSlice<T>> {
    in_context(stream, owner, || {
        // SAFETY: it is written whole, or dropped.
        let mut slice: CudaSlice<T> = check(
            unsafe { owner.alloc(data.len()) },
            "allocate a slice of cudarc's",
        )?;
        borrow_mut(stream, &mut slice, |mut view| stream.copy(&mut view, data)).map(|()| slice)
    })
}
