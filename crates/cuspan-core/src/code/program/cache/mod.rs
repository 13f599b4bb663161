//! The disk cache of compiled programs.
//!
//! An entry is one file, named by its key and put in place by a rename, so processes need no lock. Whatever
//! goes wrong with the folder or an entry is a miss, and so is an entry that is not the user's own.

mod entry;
mod indirect;
mod key;
mod private;

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

pub(super) use indirect::IndirectFiles;
pub(super) use key::KeyBuilder;

use super::ObjectCode;
use crate::error::Result;
use crate::variable;

const DEFAULT_SIZE: u64 = 256 << 20;
/// Nothing without one of these is ever removed, since the folder may hold the user's own files.
const ENTRY: &str = "cuspan";
const UNFINISHED: &str = "cuspan-part";
/// After this long, the writer of an unfinished entry has died.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) struct Cache {
    folder: PathBuf,
    size: u64,
}

impl Cache {
    /// The cache that the variables describe, if it is on. Without `by_default`, a folder must be named.
    pub(super) fn open(by_default: bool) -> Result<Option<Self>> {
        let expected = "a size such as 512M or 2G, or 0 for no cache";
        let size =
            variable::read("CUSPAN_CACHE_SIZE", expected, parse_size)?.unwrap_or(DEFAULT_SIZE);
        let folder = folder("CUSPAN_CACHE_DIR").or_else(|| default_folder().filter(|_| by_default));
        Ok(folder
            .filter(|_| size > 0)
            .map(|folder| Self { folder, size }))
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}.{ENTRY}"))
    }

    pub(super) fn get(&self, key: u128) -> Option<ObjectCode> {
        let mut file = private::open_trusted(&self.path(key))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, indirect_files) = entry::decode(key, &bytes)?;
        if !indirect_files.are_unchanged() {
            return None;
        }
        // The time says when it was last used. A read-only cache serves without it.
        let _ = file.set_modified(SystemTime::now());
        Some(code)
    }

    pub(super) fn put(&self, key: u128, code: &ObjectCode, indirect_files: &IndirectFiles) {
        let bytes = entry::encode(key, code, indirect_files);
        if bytes.len() as u64 > self.size {
            return;
        }
        if let Err(error) = self
            .write(key, &bytes)
            .and_then(|()| self.trim(&self.path(key)))
        {
            tracing::debug!(
                "cannot write to the cache in {}: {error}",
                self.folder.display()
            );
        }
    }

    fn write(&self, key: u128, bytes: &[u8]) -> io::Result<()> {
        private::create_folder(&self.folder)?;
        // Only its owner can read a temporary file, and the rename keeps that.
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{key:032x}."))
            .suffix(&format!(".{UNFINISHED}"))
            .tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        Ok(file.persist(self.path(key)).map(drop)?)
    }

    /// Removes the entries that other users can read, and those that were used longest ago until the rest fit.
    fn trim(&self, newest: &Path) -> io::Result<()> {
        let mut entries: Vec<(bool, SystemTime, u64, PathBuf)> = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            // Another process may be trimming too.
            let (path, Ok(metadata)) = (file.path(), file.metadata()) else {
                continue;
            };
            let used = metadata.modified()?;
            let is_hash =
                |stem: &str| stem.len() >= 16 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
            match file
                .file_name()
                .to_str()
                .and_then(|name| Some((name.split_once('.')?.0, name.rsplit_once('.')?.1)))
                .filter(|(stem, _)| is_hash(stem))
            {
                Some((_, ENTRY)) if private::is_exposed(&metadata) => {
                    let _ = fs::remove_file(path);
                }
                Some((_, ENTRY)) => entries.push((path == newest, used, metadata.len(), path)),
                Some((_, UNFINISHED)) if used.elapsed().is_ok_and(|age| age > ABANDONED) => {
                    let _ = fs::remove_file(path);
                }
                _ => {}
            }
        }
        entries.sort();
        let mut kept: u64 = 0;
        for (_, _, size, path) in entries.iter().rev() {
            kept += size;
            if kept > self.size {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn default_folder() -> Option<PathBuf> {
    Some(
        dirs::cache_dir()
            .filter(|base| base.is_absolute())?
            .join("cuspan"),
    )
}

/// Bytes, or binary multiples of them: `4096`, `512M`, `1.5 GiB`.
fn parse_size(text: &str) -> Option<u64> {
    let zero = if text.starts_with('.') { "0" } else { "" };
    parse_size::Config::new()
        .with_binary()
        .parse_size(format!("{zero}{text}"))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::program::ObjectKind;

    fn code(bytes: usize) -> ObjectCode {
        ObjectCode::made(ObjectKind::Cubin, &vec![1; bytes], Default::default())
    }

    fn backdate(file: &Path, hours: u64) {
        let then = SystemTime::now() - Duration::from_secs(hours * 3600);
        fs::File::options()
            .write(true)
            .open(file)
            .unwrap()
            .set_modified(then)
            .unwrap();
    }

    #[test]
    fn sizes_take_binary_units() {
        let good = [
            ("0", 0),
            ("4096", 4096),
            ("512m", 512 << 20),
            ("1.5 GiB", 3 << 29),
            (".5G", 1 << 29),
        ];
        assert!(
            good.into_iter()
                .all(|(text, bytes)| parse_size(text) == Some(bytes))
        );
        assert!(
            ["-1", "big", "1X", "1,000", "inf", "M"]
                .into_iter()
                .all(|text| parse_size(text).is_none())
        );
    }

    #[test]
    fn a_full_cache_drops_what_was_used_longest_ago() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            folder: folder.path().into(),
            size: 2500,
        };
        for (key, hours) in [(1, 3), (2, 2)] {
            cache.put(key, &code(1000), &IndirectFiles::default());
            backdate(&cache.path(key), hours);
        }
        assert!(cache.get(1).is_some());
        cache.put(3, &code(1000), &IndirectFiles::default());
        cache.put(4, &code(3000), &IndirectFiles::default());
        assert_eq!(
            [1, 2, 3, 4].map(|key| cache.get(key).is_some()),
            [true, false, true, false]
        );
    }

    #[test]
    fn trimming_removes_abandoned_parts_and_none_of_the_users_files() {
        let folder = tempfile::tempdir().unwrap();
        let names = [
            "0123456789abcdef.cuspan-part",
            "notes.cuspan",
            "0123456789abcdef.txt",
        ];
        let files = names.map(|name| folder.path().join(name));
        for file in &files {
            fs::write(file, [0; 1000]).unwrap();
            backdate(file, 2);
        }
        Cache {
            folder: folder.path().into(),
            size: 500,
        }
        .put(1, &code(100), &IndirectFiles::default());
        assert_eq!(files.map(|file| file.exists()), [false, true, true]);
    }
}
