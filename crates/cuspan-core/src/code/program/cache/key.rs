//! The hash that names a cache entry.

use std::path::Path;
use std::time::UNIX_EPOCH;

use twox_hash::XxHash3_128;

pub(super) fn hash(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

/// Collects what an output depends on. Fields cannot run into each other, since each is hashed by itself.
#[derive(Clone, Default)]
pub(in crate::code::program) struct KeyBuilder(Vec<u8>);

impl KeyBuilder {
    pub(in crate::code::program) fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0
            .extend_from_slice(&hash(bytes.as_ref()).to_le_bytes());
        self
    }

    pub(in crate::code::program) fn list(
        &mut self,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> &mut Self {
        let mut list = Self::default();
        for item in items {
            list.bytes(item);
        }
        self.bytes(list.0)
    }

    pub(in crate::code::program) fn path(&mut self, path: &Path) -> &mut Self {
        self.bytes(path.as_os_str().as_encoded_bytes())
    }

    /// A file's size and time, which stand for its content where only an installer writes it.
    pub(in crate::code::program) fn stamp(&mut self, file: &Path) -> &mut Self {
        let Ok(metadata) = file.metadata() else {
            return self.bytes([]);
        };
        let time = metadata
            .modified()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        self.bytes(metadata.len().to_le_bytes())
            .bytes(time.unwrap_or_default().as_nanos().to_le_bytes())
    }

    pub(in crate::code::program) fn finish(&self) -> u128 {
        hash(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_a_boundary_changes_the_key() {
        let key = |first: &[&str], second: &[&str]| {
            KeyBuilder::default().list(first).list(second).finish()
        };
        assert_ne!(key(&["ab", "c"], &[]), key(&["a", "bc"], &[]));
        assert_ne!(key(&["a", "b"], &[]), key(&["a"], &["b"]));
    }
}
