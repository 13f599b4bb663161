//! What one process's [messenger](super::messenger) sends to another's.

use bytemuck::{Pod, Zeroable};

/// A longer reason is cut short.
const REASON_BYTES: usize = 512;

/// Says that a communicator is about to be aborted.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Message {
    /// Tells a communicator from the others that were split from the same one.
    pub(super) key: u64,
    pub(super) reason: String,
}

/// The size is fixed, so a receiver can tell without waiting whether all of it has arrived.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Wire {
    token: [u8; 8],
    key: [u8; 8],
    /// UTF-8, padded with zeros.
    reason: [u8; REASON_BYTES],
}

impl Message {
    pub(super) const BYTES: usize = size_of::<Wire>();

    /// `token` is the receiver's.
    pub(super) fn to_bytes(&self, token: u64) -> Vec<u8> {
        let mut wire = Wire {
            token: token.to_le_bytes(),
            key: self.key.to_le_bytes(),
            reason: [0; REASON_BYTES],
        };
        let len = self.reason.len().min(REASON_BYTES);
        wire.reason[..len].copy_from_slice(&self.reason.as_bytes()[..len]);
        bytemuck::bytes_of(&wire).to_vec()
    }

    /// `None` if the sender does not know `token`, and so is not one of the ranks.
    pub(super) fn from_bytes(bytes: &[u8; Self::BYTES], token: u64) -> Option<Self> {
        let wire: &Wire = bytemuck::from_bytes(bytes);
        if u64::from_le_bytes(wire.token) != token {
            return None;
        }
        let reason = String::from_utf8_lossy(&wire.reason);
        Some(Self {
            key: u64::from_le_bytes(wire.key),
            reason: reason.trim_end_matches('\0').to_owned(),
        })
    }
}
