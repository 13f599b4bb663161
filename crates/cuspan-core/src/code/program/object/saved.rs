//! Object code that is saved together with its names.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 8 | `cuspanOC` |
//! | 1 | the format's version, 1 |
//! | 16 | the 128-bit XXH3 hash of the rest, little-endian |
//! | the rest | in Borsh: the image; pairs of an expression and its symbol; a map from a kernel's symbol to its [signature](super::signatures) |

use twox_hash::XxHash3_128;

use super::{Notes, ObjectCode};

const MAGIC: &[u8] = b"cuspanOC";
const VERSION: u8 = 1;

pub(super) fn encode(code: &ObjectCode) -> Vec<u8> {
    let Notes {
        names, signatures, ..
    } = code.notes();
    let body: Vec<u8> = borsh::to_vec(&(code.as_bytes(), names, signatures)).unwrap_or_default();
    [
        MAGIC,
        &[VERSION],
        &XxHash3_128::oneshot(&body).to_le_bytes(),
        &body,
    ]
    .concat()
}

/// The image and its notes, unless the bytes are of another kind.
pub(super) fn decode(bytes: &[u8]) -> Result<Option<(Vec<u8>, Notes)>, String> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Ok(None);
    };
    let damaged = || "it was saved with its names, and is truncated or damaged".to_owned();
    let (version, rest) = rest.split_first().ok_or_else(damaged)?;
    if *version != VERSION {
        return Err(format!(
            "it was saved with its names in format {version}, and this cuspan reads format {VERSION}"
        ));
    }
    let (_, body) = rest
        .split_first_chunk()
        .filter(|(hash, body)| XxHash3_128::oneshot(body).to_le_bytes() == **hash)
        .ok_or_else(damaged)?;
    let (image, names, signatures) = borsh::from_slice(body).map_err(|_| damaged())?;
    Ok(Some((
        image,
        Notes {
            log: String::new(),
            names,
            signatures,
        },
    )))
}
