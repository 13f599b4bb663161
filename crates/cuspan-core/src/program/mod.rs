//! Compiling device code.

/// Compiled device code.
#[derive(Clone, Debug)]
pub struct ObjectCode(std::sync::Arc<[u8]>);

impl ObjectCode {
    pub(crate) fn image(&self) -> *const std::ffi::c_void {
        self.0.as_ptr().cast()
    }

    pub(crate) fn lowered_name(&self, _: &str) -> Option<&str> {
        None
    }
}
