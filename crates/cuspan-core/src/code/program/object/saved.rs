//! Object code that is saved together with its names.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 8 | `cuspanOC` |
//! | 1 | the format's version, 1 or 2 |
//! | 16 | the 128-bit XXH3 hash of the rest, little-endian |
//! | the rest | in Borsh: the image; pairs of an expression and its symbol; a map from a kernel's symbol to its [signature](super::signatures) |
//!
//! Format 2 ends in two more fields: the set of kernels that can [start early](super::early_start), and a map from a kernel's symbol to
//! the types of its parameters. Code with neither is written in format 1.

use twox_hash::XxHash3_128;

use super::{Notes, ObjectCode};

const MAGIC: &[u8] = b"cuspanOC";
const NEWEST_VERSION: u8 = 2;

pub(super) fn encode(code: &ObjectCode) -> Vec<u8> {
    let notes = code.notes();
    let fields = (code.as_bytes(), &notes.names, &notes.signatures);
    let (version, body) = if notes.early_starters.is_empty() && notes.types.is_empty() {
        (1, borsh::to_vec(&fields))
    } else {
        (
            2,
            borsh::to_vec(&(fields, &notes.early_starters, &notes.types)),
        )
    };
    let body = body.unwrap_or_default();
    let hash = XxHash3_128::oneshot(&body).to_le_bytes();
    [MAGIC, &[version], &hash, &body].concat()
}

/// The image and its notes, unless the bytes are of another kind.
pub(super) fn decode(bytes: &[u8]) -> Result<Option<(Vec<u8>, Notes)>, String> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Ok(None);
    };
    let (&version, rest) = rest
        .split_first()
        .ok_or("it was saved with its names, and is truncated or damaged")?;
    if !(1..=NEWEST_VERSION).contains(&version) {
        return Err(format!(
            "it was saved with its names in format {version}, and this cuspan reads formats 1 to {NEWEST_VERSION}"
        ));
    }
    let damaged =
        || format!("it was saved with its names in format {version}, and is truncated or damaged");
    let (hash, body) = rest.split_first_chunk().ok_or_else(damaged)?;
    if XxHash3_128::oneshot(body).to_le_bytes() != *hash {
        return Err(damaged());
    }
    let decoded = match version {
        1 => borsh::from_slice(body).map(|fields| (fields, Default::default(), Default::default())),
        _ => borsh::from_slice(body),
    };
    let ((image, names, signatures), early_starters, types) = decoded.map_err(|_| damaged())?;
    let notes = Notes {
        log: String::new(),
        names,
        signatures,
        types,
        early_starters,
    };
    Ok(Some((image, notes)))
}
