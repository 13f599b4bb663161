//! What a profiler is told, through NVTX. Without the feature `nvtx`, nothing is.

use cuspan_sys::driver::CUstream;

/// A span of the host's time that Nsight Systems shows by name, from now until this is dropped. It does nothing without the feature
/// `nvtx`.
///
/// Ranges may overlap and end on any thread, so one can be held across an `.await`.
///
/// ```
/// let _step = cuspan_core::ProfileRange::new("decode");
/// ```
#[doc(alias("nvtxRangeStart", "nvtxRangePush"))]
#[derive(Debug)]
#[must_use = "the range ends when this is dropped"]
pub struct ProfileRange {
    #[cfg(feature = "nvtx")]
    id: nvtx_sys::RangeId,
    _private: (),
}

#[cfg_attr(not(feature = "nvtx"), expect(unused_variables))]
impl ProfileRange {
    /// Begins one.
    #[inline]
    pub fn new(name: &str) -> Self {
        Self {
            #[cfg(feature = "nvtx")]
            id: nvtx_sys::range_start_ascii(&text(name)),
            _private: (),
        }
    }
}

impl Drop for ProfileRange {
    #[inline]
    fn drop(&mut self) {
        #[cfg(feature = "nvtx")]
        nvtx_sys::range_end(self.id);
    }
}

/// The stream is live.
#[cfg_attr(not(feature = "nvtx"), expect(unused_variables))]
pub(crate) fn name_stream(stream: CUstream, name: &str) {
    #[cfg(feature = "nvtx")]
    // SAFETY: a profiler only notes the handle.
    unsafe {
        nvtx_sys::name_custream_ascii(stream.cast(), &text(name));
    }
}

#[cfg(feature = "nvtx")]
fn text(name: &str) -> std::ffi::CString {
    std::ffi::CString::new(name.replace('\0', " ")).unwrap_or_default()
}
