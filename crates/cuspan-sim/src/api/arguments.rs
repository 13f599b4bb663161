//! Turning C arguments into types that the driver's functions can use safely.

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

use cuspan_sys::driver::CUresult;

use crate::code::{self, Answer, require};

/// A place for a result.
pub(crate) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// Gives `Ok`, so that it can end a function.
    pub(crate) fn set(&self, value: T) -> Answer {
        // SAFETY: whoever made this `Out` promised room for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// # Safety
    /// There must be room for a `U`.
    pub(crate) unsafe fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

/// A type that a C argument of type `Raw` can be taken as.
pub(super) trait Argument<Raw>: Sized {
    /// # Safety
    /// A pointer that is taken as a place or a reference must be null, or valid for the call.
    unsafe fn take(raw: Raw) -> Answer<Self>;
}

macro_rules! arguments {
    ($([$($generic:ident)?] $raw:ty => $taken:ty = |$name:ident| $body:expr;)*) => {$(
        impl<$($generic)?> Argument<$raw> for $taken {
            unsafe fn take($name: $raw) -> Answer<Self> {
                Option::ok_or($body, code::INVALID_VALUE)
            }
        }
    )*};
}

arguments! {
    [T] T => T = |raw| Some(raw);
    [] u64 => usize = |address| usize::try_from(address).ok();
    [T] *mut T => usize = |address| Some(address as usize);
    [T] *const T => usize = |address| Some(address as usize);
    [T] *mut T => Out<T> = |place| NonNull::new(place).map(Out);
    [T] *mut T => Option<Out<T>> = |place| Some(NonNull::new(place).map(Out));
    // SAFETY: the pointer is null, or valid for the call.
    [T] *const T => &T = |value| unsafe { value.as_ref() };
    // SAFETY: as above.
    [T] *mut T => &T = |value| unsafe { value.as_ref() };
    // SAFETY: as above.
    [T] *mut T => Option<&T> = |value| Some(unsafe { value.as_ref() });
    // SAFETY: as above, and the text ends in a zero.
    [] *const c_char => &CStr = |text| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
}

/// Names the parameter types of a function pointer, so that a shim need not repeat them.
pub(super) trait Signature {
    type A;
    type B;
    type C;
    type D;
    type E;
    type F;
    type G;
    type H;
    type I;
    type J;
    type K;
    type L;
    type M;
    type N;
    type O;
    type P;
}

macro_rules! signatures {
    ($($used:ident)*; $($next:ident $($unused:ident)*)?) => {
        impl<$($used),*> Signature for unsafe extern "C" fn($($used),*) -> CUresult {
            $(type $used = $used;)*
            $(type $next = (); $(type $unused = ();)*)?
        }
        signatures!(@next [$($used)*] $($next $($unused)*)?);
    };
    (@next [$($used:ident)*] $next:ident $($unused:ident)*) => { signatures!($($used)* $next; $($unused)*); };
    (@next [$($used:ident)*]) => {};
}

signatures!(; A B C D E F G H I J K L M N O P);

/// # Safety
/// `first` must be null, or point to `count` values that outlive the slice.
pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize) -> Answer<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    require(!first.is_null(), code::INVALID_VALUE)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

/// Writes as much of `text` as fits, and a zero.
///
/// # Safety
/// `out` must be null, or have `room` bytes.
pub(crate) unsafe fn write_text(out: *mut c_char, room: usize, text: &str) -> Answer {
    require(!out.is_null() && room > 0, code::INVALID_VALUE)?;
    let len = text.len().min(room - 1);
    // SAFETY: `len` is below `room`.
    unsafe {
        out.cast::<u8>()
            .copy_from_nonoverlapping(text.as_ptr(), len);
        out.add(len).write(0);
    }
    Ok(())
}
