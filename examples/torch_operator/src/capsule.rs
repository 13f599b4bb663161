//! Python's side of DLPack, where a tensor travels in a capsule.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use anyhow::{Context, Result};
use cuspan_core::dlpack::Tensor;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

const FULL: &CStr = c"dltensor_versioned";
const EMPTIED: &CStr = c"used_dltensor_versioned";

/// Asks any array for its tensor, to be used on `stream`.
pub fn take(array: &Bound<'_, PyAny>, stream: i64) -> Result<Tensor> {
    let options = PyDict::new(array.py());
    options.set_item("stream", stream)?;
    options.set_item("max_version", (1, 1))?;
    let capsule = array.call_method("__dlpack__", (), Some(&options))?;
    // SAFETY: the object is alive, and this thread is attached to Python.
    unsafe { empty(capsule.as_ptr()) }.context("`__dlpack__` gave no capsule of DLPack 1")?
}

/// # Safety
/// The object must be alive, and this thread attached to Python.
unsafe fn empty(capsule: *mut ffi::PyObject) -> Option<Result<Tensor>> {
    // SAFETY: a capsule with this name owns a tensor, and leaves it to us once it is renamed.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, FULL.as_ptr()) == 0 {
            return None;
        }
        let raw: NonNull<c_void> = NonNull::new(ffi::PyCapsule_GetPointer(capsule, FULL.as_ptr()))?;
        ffi::PyCapsule_SetName(capsule, EMPTIED.as_ptr());
        Some(Tensor::from_raw(raw.cast()).map_err(Into::into))
    }
}

/// What `__dlpack__` returns.
pub fn give(python: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    unsafe extern "C" fn delete_unless_taken(capsule: *mut ffi::PyObject) {
        // SAFETY: Python calls this with the capsule.
        drop(unsafe { empty(capsule) });
    }
    // SAFETY: the name is static, and the result is a new reference or null.
    unsafe {
        let capsule = ffi::PyCapsule_New(
            tensor.into_raw().as_ptr().cast(),
            FULL.as_ptr(),
            Some(delete_unless_taken),
        );
        Bound::from_owned_ptr_or_err(python, capsule)
    }
}
