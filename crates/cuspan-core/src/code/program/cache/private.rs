//! Keeping the cache to its user. Entries hold the user's code, and are run on the GPU.
//!
//! On Windows the user's cache folder is private already, and new files inherit that.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::path::Path;

/// Makes a folder and its missing parents, which only this user can enter.
pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Whether other users have any access to a file.
#[cfg(unix)]
pub(super) fn is_exposed(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o077 != 0
}

#[cfg(not(unix))]
pub(super) fn is_exposed(_: &Metadata) -> bool {
    false
}

/// Opens an entry, unless another user could have written it.
#[cfg(unix)]
pub(super) fn open_trusted(entry: &Path) -> Option<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    // In a shared folder, the name may be another user's link, or a pipe that never opens.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(entry)
        .ok()?;
    // Asking the open file leaves no time to swap it.
    let metadata = file.metadata().ok()?;
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let others_can_write = metadata.mode() & 0o022 != 0;
    (metadata.is_file() && metadata.uid() == user && !others_can_write).then_some(file)
}

/// Opens an entry. Setting its time needs write access.
#[cfg(not(unix))]
pub(super) fn open_trusted(entry: &Path) -> Option<File> {
    File::options()
        .read(true)
        .write(true)
        .open(entry)
        .or_else(|_| File::open(entry))
        .ok()
}
