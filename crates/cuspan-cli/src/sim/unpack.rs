//! Writing the simulator's shared library, which this program carries, to a file that a command can load.
//!
//! The file lies in the user's cache, in a folder that is named by its hash. So its path is the same in every run, and cargo does not
//! rebuild the crates that watch `LIBRARY_PATH` or `CUSPAN_LIBNVRTC`. The command runs the code in that folder, so it must be private.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use crate::output;

/// Absent only in a build that does not link the program, or one that cargo did not make.
static EMBEDDED: Option<&[u8]> = cuspan_macros::shared_library_of!(cuspan_sim);

const FILE_NAME: &str = "libcuspan_sim.so";
const FOLDER_PREFIX: &str = "simulator-";
const PRIVATE: u32 = 0o700;
/// The cache keeps this many builds of the simulator: those that were used last.
const MOST_BUILDS: usize = 8;

/// The folder that holds the library.
pub enum Unpacked {
    Cached(PathBuf),
    /// Lasts for one run, where the cache cannot be used.
    Temporary(TempDir),
}

impl Unpacked {
    pub fn library(&self) -> PathBuf {
        match self {
            Self::Cached(folder) => folder.join(FILE_NAME),
            Self::Temporary(folder) => folder.path().join(FILE_NAME),
        }
    }
}

pub fn simulator() -> Result<Unpacked> {
    let library = EMBEDDED.context(
        "this program was built without the simulator's library; install it again with `cargo install`",
    )?;
    match write_to_cache(library) {
        Ok(folder) => return Ok(Unpacked::Cached(folder)),
        Err(error) => output::remark(&format!(
            "warning: {error:#}. Using a temporary folder; CUSPAN_SIM_CACHE_DIR names another cache"
        )),
    }
    let folder = tempfile::Builder::new()
        .prefix("cuspan-sim-")
        .permissions(Permissions::from_mode(PRIVATE))
        .tempdir()
        .context("cannot make a temporary folder for the simulator")?;
    write(library, folder.path())?;
    Ok(Unpacked::Temporary(folder))
}

fn write_to_cache(library: &[u8]) -> Result<PathBuf> {
    let cache = cuspan_sim::cache_folder().context("this user has no cache folder")?;
    let cache = path::absolute(cache)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(library);
    let folder = cache.join(format!("{FOLDER_PREFIX}{:016x}", hasher.finish()));

    let made = DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE)
        .create(&folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    ensure!(is_private(&folder), "{} is not private", folder.display());
    // The time says when the build was last used. A read-only cache serves without it.
    let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));

    let is_intact = fs::read(folder.join(FILE_NAME)).is_ok_and(|found| found == library);
    if !is_intact {
        write(library, &folder)?;
        remove_old_builds(&cache);
    }
    Ok(folder)
}

/// Whether `folder` is this user's, is no link, and can be changed by nobody else.
fn is_private(folder: &Path) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    fs::symlink_metadata(folder)
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
}

/// The file appears under its name only once it is whole, so several runs can start at once.
fn write(library: &[u8], folder: &Path) -> Result<()> {
    let failed = || format!("cannot write the simulator to {}", folder.display());
    let mut file = NamedTempFile::new_in(folder).with_context(failed)?;
    file.write_all(library).with_context(failed)?;
    file.persist(folder.join(FILE_NAME)).with_context(failed)?;
    Ok(())
}

fn remove_old_builds(cache: &Path) {
    let mut builds = Vec::new();
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let folder = entry.path();
        let has_prefix = entry
            .file_name()
            .to_string_lossy()
            .starts_with(FOLDER_PREFIX);
        if has_prefix
            && folder.join(FILE_NAME).is_file()
            && let Ok(used) = entry.metadata().and_then(|found| found.modified())
        {
            builds.push((used, folder));
        }
    }
    builds.sort();
    for (_, folder) in builds.iter().rev().skip(MOST_BUILDS) {
        // Another run may be removing it too.
        let _ = fs::remove_dir_all(folder);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_the_builds_that_were_used_longest_ago_are_removed() -> Result<()> {
        let cache = tempfile::tempdir()?;
        let build = |index: usize| cache.path().join(format!("{FOLDER_PREFIX}{index}"));
        let unrelated = cache.path().join(format!("{FOLDER_PREFIX}notes"));
        fs::create_dir(&unrelated)?;
        File::open(&unrelated)?.set_modified(SystemTime::UNIX_EPOCH)?;
        for index in 0..=MOST_BUILDS {
            fs::create_dir(build(index))?;
            write(b"library", &build(index))?;
            let used = SystemTime::UNIX_EPOCH + Duration::from_secs(1 + index as u64);
            File::open(build(index))?.set_modified(used)?;
        }
        remove_old_builds(cache.path());
        assert!(!build(0).exists());
        assert!(build(1).exists() && unrelated.exists());
        Ok(())
    }
}
