//! Temporary folders for a compilation's files, which hold the user's source.

use std::io;

use tempfile::TempDir;

/// Makes a folder that only this user can enter. Dropping it removes it.
pub(super) fn private_folder(prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}

/// Has `folder` removed when the process exits, in case its owner is never dropped, as in a `static`.
#[cfg(unix)]
pub(super) fn remove_at_exit(folder: &TempDir) {
    use std::path::PathBuf;
    use std::sync::Once;

    use parking_lot::Mutex;

    /// Each folder, with the process that made it. A forked child must leave its parent's folders alone.
    static FOLDERS: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());
    static REGISTER: Once = Once::new();

    extern "C" fn remove_all() {
        // In a forked child, the lock may belong to a thread that no longer exists.
        let Some(folders) = FOLDERS.try_lock() else {
            return;
        };
        for (process, folder) in folders.iter() {
            if *process == std::process::id() {
                // Most have been removed already, and there is nobody to report to.
                let _ = std::fs::remove_dir_all(folder);
            }
        }
    }

    REGISTER.call_once(|| {
        // SAFETY: `remove_all` is a static function that does not unwind or call `exit`.
        unsafe { libc::atexit(remove_all) };
    });
    let mut folders = FOLDERS.lock();
    folders.retain(|(_, folder)| folder.exists());
    folders.push((std::process::id(), folder.path().to_owned()));
}
