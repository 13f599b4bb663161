//! Built libraries on disk, by the hash of what they were built from. Any trouble is a miss.
//!
//! An entry is host code that this process will run. So entries are private, and one that another user could have written is a miss.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Built;
use crate::cache_folder;

/// The entries that were used longest ago are removed to stay within this.
const MOST_BYTES: u64 = 512 << 20;

pub(super) fn digest(value: &impl Hash) -> u128 {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, value).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    half(0) << 64 | half(1)
}

fn open_trusted(entry: &Path) -> Option<File> {
    // In a shared folder, the name may be another user's link, or a pipe that never opens.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(entry)
        .ok()?;
    let metadata = file.metadata().ok()?;
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let others_can_write = metadata.mode() & 0o022 != 0;
    (metadata.is_file() && metadata.uid() == user && !others_can_write).then_some(file)
}

/// An entry is a checksum, the contents as one line of JSON, and the library. The checksum covers the key, so a renamed entry fails.
pub(super) fn load(key: u128) -> Option<Built> {
    let mut file = open_trusted(&cache_folder()?.join(format!("{key:032x}")))?;
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).ok()?;
    let (checksum, body) = entry.split_first_chunk()?;
    if u128::from_le_bytes(*checksum) != digest(&(key, body)) {
        return None;
    }
    // The time says when it was last used. A read-only cache serves without it.
    let _ = file.set_modified(SystemTime::now());
    let (contents, library) = body.split_at(body.iter().position(|byte| *byte == b'\n')? + 1);
    Some(Built {
        contents: serde_json::from_slice(contents).ok()?,
        library: library.into(),
    })
}

/// The entry appears under its name only once it is whole, so processes can share the folder.
pub(super) fn store(key: u128, built: &Built) -> Option<()> {
    let folder = cache_folder()?;
    let body = [
        &serde_json::to_vec(&built.contents).ok()?,
        &b"\n"[..],
        &built.library,
    ]
    .concat();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .ok()?;
    // Only its owner can read a temporary file. Its name starts like an entry's, so that one whose writer died is trimmed in time.
    let mut file = tempfile::NamedTempFile::with_prefix_in(format!("{key:032x}."), &folder).ok()?;
    file.write_all(&digest(&(key, &body[..])).to_le_bytes())
        .ok()?;
    file.write_all(&body).ok()?;
    file.persist(folder.join(format!("{key:032x}"))).ok()?;
    trim(&folder);
    Some(())
}

/// Removes the entries that were used longest ago until the rest fit. Files with other names are the user's, and stay.
fn trim(folder: &Path) {
    let mut entries: Vec<(SystemTime, u64, PathBuf)> = Vec::new();
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = file.path();
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        if stem.len() == 32
            && stem.iter().all(u8::is_ascii_hexdigit)
            && let Ok(metadata) = file.metadata()
            && let Ok(used) = metadata.modified()
        {
            entries.push((used, metadata.len(), path));
        }
    }
    entries.sort();
    let mut kept: u64 = 0;
    for (_, size, path) in entries.iter().rev() {
        kept += size;
        if kept > MOST_BYTES {
            // Another process may be trimming too.
            let _ = fs::remove_file(path);
        }
    }
}
