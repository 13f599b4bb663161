//! Built libraries on disk, by the hash of what they were built from. Any trouble is a miss.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

use super::Built;

pub(super) fn digest(value: &impl Hash) -> u128 {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, value).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    half(0) << 64 | half(1)
}

/// Never a folder that other users can write to, since its files are run.
fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("CUSPAN_SIM_CACHE_DIR")
        .filter(|value| !value.is_empty())
        .map(PathBuf::from);
    named.or_else(|| Some(dirs::cache_dir()?.join("cuspan-sim")))
}

/// An entry is a checksum, the contents as one line of JSON, and the library.
pub(super) fn load(key: u128) -> Option<Built> {
    let entry = std::fs::read(folder()?.join(format!("{key:032x}"))).ok()?;
    let (checksum, body) = entry.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == digest(&body)).then_some(())?;
    let (contents, library) = body.split_at(body.iter().position(|byte| *byte == b'\n')? + 1);
    Some(Built {
        contents: serde_json::from_slice(contents).ok()?,
        library: library.into(),
    })
}

/// The entry appears under its name only once it is whole, so processes can share the folder.
pub(super) fn store(key: u128, built: &Built) -> Option<()> {
    let folder = folder()?;
    let body = [
        &serde_json::to_vec(&built.contents).ok()?,
        &b"\n"[..],
        &built.library,
    ]
    .concat();
    std::fs::create_dir_all(&folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
    file.write_all(&[&digest(&&body[..]).to_le_bytes(), &body[..]].concat())
        .ok()?;
    file.persist(folder.join(format!("{key:032x}")))
        .ok()
        .map(drop)
}
