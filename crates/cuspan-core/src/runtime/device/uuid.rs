//! The name of a GPU that holds across processes.

use std::fmt;

/// A GPU's identity, the same in every process whatever its ordinal. It is shown as 8-4-4-4-12 hex digits.
/// `CUDA_VISIBLE_DEVICES` takes it with `GPU-` in front.
#[doc(alias("CUuuid", "cudaUUID_t"))]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub(crate) [u8; 16]);

impl Uuid {
    /// The 16 bytes.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in self.0.iter().enumerate() {
            let dash = if matches!(index, 4 | 6 | 8 | 10) {
                "-"
            } else {
                ""
            };
            write!(f, "{dash}{byte:02x}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
