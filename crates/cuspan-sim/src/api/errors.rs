//! The names and descriptions of result codes. These calls work in any state.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use cuspan_sys::driver::CUresult;

use crate::code;
use crate::driver::Scope;

static TEXTS: LazyLock<BTreeMap<u32, [CString; 2]>> = LazyLock::new(|| {
    let errors = code::ERRORS.iter().map(|(code, name)| {
        (
            code.0,
            [
                format!("CUDA_ERROR_{name}"),
                name.to_lowercase().replace('_', " "),
            ],
        )
    });
    let all = errors.chain([(0, ["CUDA_SUCCESS".into(), "no error".into()])]);
    all.map(|(code, texts)| {
        (
            code,
            texts.map(|text| CString::new(text).unwrap_or_default()),
        )
    })
    .collect()
});

/// `cuGetErrorName` for 0, and `cuGetErrorString` for 1.
pub(super) unsafe extern "C" fn text<const WHICH: usize>(
    code: CUresult,
    out: *mut *const c_char,
) -> CUresult {
    let _scope = Scope::enter();
    let text = TEXTS.get(&code.0).map(|texts| texts[WHICH].as_ptr());
    // SAFETY: the program gives null, or a place for the text's address.
    let Some(out) = (unsafe { out.as_mut() }) else {
        return code::INVALID_VALUE;
    };
    *out = text.unwrap_or(std::ptr::null());
    if text.is_some() {
        CUresult::CUDA_SUCCESS
    } else {
        code::INVALID_VALUE
    }
}
