//! The hidden folder in which a save writes its new files.
//!
//! It lies beside the files that are replaced, because a rename cannot cross file systems. It is removed when the save
//! ends, by an error or a panic too. A process that is killed leaves its folder behind, so each save first removes
//! the abandoned folders beside its own. The owner holds a lock for as long as it lives, which tells the two apart.
//!
//! ```text
//! .cuspan-save-XXXXXX/
//!     lock        holds the owner's host name
//!     new/NAME    the file that is being written
//!     old/NAME    a hard link to the file that it replaces
//! ```

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs4::FileExt;
use tempfile::TempDir;

const PREFIX: &str = ".cuspan-save-";
const LOCK: &str = "lock";
const NEW: &str = "new";
const OLD: &str = "old";
/// Some cluster file systems keep locks apart for each host. So another host's folder counts as abandoned only at an
/// age that no save reaches.
const LONGEST_SAVE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct DraftFolder {
    // Dropped first, because NFS and Windows cannot remove a folder that holds an open file.
    _lock: File,
    folder: TempDir,
}

impl DraftFolder {
    /// Creates one in `parent`, after removing the abandoned ones there.
    pub(super) fn create(parent: &Path) -> io::Result<Self> {
        if let Err(error) = remove_abandoned(parent) {
            tracing::debug!(%error, folder = %parent.display(), "cannot look for abandoned saves");
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX);
        // The new files get their permissions last, and nobody else may open them before that.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir_in(parent)?;

        // The host name is written only under the lock, so no other save takes this folder for abandoned. A file system
        // without locks still gets its save.
        let mut lock = File::create_new(folder.path().join(LOCK))?;
        if FileExt::try_lock(&lock).is_ok() {
            lock.write_all(host_line().as_bytes())?;
        }
        fs::create_dir(folder.path().join(NEW))?;
        fs::create_dir(folder.path().join(OLD))?;
        Ok(Self {
            _lock: lock,
            folder,
        })
    }

    /// Where the new version of a file is written.
    pub(super) fn new_path(&self, file_name: &OsStr) -> PathBuf {
        self.folder.path().join(NEW).join(file_name)
    }

    /// Where the old version of a file is kept until the save has succeeded.
    pub(super) fn old_path(&self, file_name: &OsStr) -> PathBuf {
        self.folder.path().join(OLD).join(file_name)
    }
}

/// What this host writes in a lock file. It is never empty.
fn host_line() -> String {
    #[cfg(target_os = "linux")]
    let name = rustix::system::uname().nodename().to_owned();
    #[cfg(not(target_os = "linux"))]
    let name = std::env::var_os("COMPUTERNAME").unwrap_or_default();
    format!("{}\n", name.to_string_lossy())
}

fn remove_abandoned(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        let is_draft = entry.file_name().to_string_lossy().starts_with(PREFIX);
        // A folder that cannot be examined is another user's, or is just being made or removed.
        if is_draft
            && is_abandoned(&entry.path()).unwrap_or(false)
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            tracing::debug!(%error, folder = %entry.path().display(), "cannot remove an abandoned save");
        }
    }
    Ok(())
}

fn is_abandoned(folder: &Path) -> io::Result<bool> {
    let path = folder.join(LOCK);
    let metadata = fs::symlink_metadata(&path)?;
    if !metadata.is_file() {
        return Ok(false);
    }
    let owner = fs::read_to_string(&path)?;
    let age = metadata.modified()?.elapsed().unwrap_or_default();
    if owner != host_line() && age < LONGEST_SAVE {
        return Ok(false);
    }
    let lock = File::options().write(true).open(&path)?;
    match FileExt::try_lock(&lock) {
        Err(fs4::TryLockError::WouldBlock) => Ok(false),
        // On a file system without locks, only a folder's age leads here.
        Ok(()) | Err(fs4::TryLockError::Error(_)) => Ok(true),
    }
}
