//! Bytes as text, to hand them to another process in an argument or a file.

use anyhow::{Context, Result};

/// Two digits for each byte.
pub fn encode(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The reverse of [`encode`].
pub fn decode(text: &str) -> Result<Vec<u8>> {
    let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len())
        .step_by(2)
        .map(byte)
        .collect::<Option<_>>()
        .with_context(|| format!("{text:?} is not hex"))
}
