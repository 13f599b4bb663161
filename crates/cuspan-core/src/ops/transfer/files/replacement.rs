//! Replacing files whole, so that no failure leaves one half old and half new.
//!
//! 1. `begin` creates an empty new file for each destination, in a [`DraftFolder`] beside it. The caller fills them.
//! 2. `commit` gives each new file the old one's permissions, and syncs it. A full disk shows by now at the latest.
//! 3. Only then does it rename the new files over the old ones. If a rename fails, it undoes the earlier ones.
//! 4. It syncs the folders, which puts the renames on the disk.
//!
//! Until step 3 no destination is touched, and dropping a `Replacement` leaves nothing behind.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::draft_folder::DraftFolder;
use super::file_error;
use super::sources::Destination;
use crate::error::{Error, Result};
use crate::ops::transfer::pipeline::CheckedFile;

#[derive(Default)]
pub(super) struct Replacement {
    drafts: Vec<Draft>,
    /// One for each draft.
    new_files: Vec<CheckedFile>,
    /// By the folder that they lie in.
    folders: BTreeMap<PathBuf, DraftFolder>,
}

struct Draft {
    destination: Destination,
    new_path: PathBuf,
    old_path: PathBuf,
}

impl Replacement {
    pub(super) fn begin(destinations: Vec<Destination>) -> Result<Self> {
        let mut replacement = Self::default();
        for destination in destinations {
            let name = destination.name.clone();
            replacement
                .add(destination)
                .map_err(|cause| file_error("save", &name, cause))?;
        }
        Ok(replacement)
    }

    fn add(&mut self, destination: Destination) -> io::Result<()> {
        let location = &destination.location;
        let (Some(parent), Some(file_name)) = (location.parent(), location.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        if destination.existing.is_some() {
            // A rename would replace even a file that is protected against writing.
            File::options().write(true).open(location)?;
        }
        if !self.folders.contains_key(parent) {
            self.folders
                .insert(parent.into(), DraftFolder::create(parent)?);
        }
        let new_path = self.folders[parent].new_path(file_name);
        let old_path = self.folders[parent].old_path(file_name);
        // On a file system that ignores case, this also refuses two spellings of one name.
        File::create_new(&new_path)?;
        self.new_files
            .push(CheckedFile::for_writing(&new_path, &destination.name)?);
        self.drafts.push(Draft {
            destination,
            new_path,
            old_path,
        });
        Ok(())
    }

    /// The files to fill, in the order of the destinations.
    pub(super) fn new_files(&self) -> &[CheckedFile] {
        &self.new_files
    }

    pub(super) fn commit(self) -> Result<()> {
        for (draft, file) in self.drafts.iter().zip(&self.new_files) {
            draft
                .prepare(file)
                .map_err(|cause| file_error("save", &draft.destination.name, cause))?;
        }
        for (index, draft) in self.drafts.iter().enumerate() {
            if let Err(cause) = fs::rename(&draft.new_path, &draft.destination.location) {
                let error = file_error("save", &draft.destination.name, cause);
                return Err(undo(&self.drafts[..index], error));
            }
        }
        for folder in self.folders.keys() {
            if let Err(cause) = sync_folder(folder) {
                return Err(undo(&self.drafts, file_error("sync", folder, cause)));
            }
        }
        Ok(())
    }
}

impl Draft {
    /// Does all that can fail or take long before the rename.
    fn prepare(&self, new_file: &CheckedFile) -> io::Result<()> {
        let file = new_file.reopen()?;
        if let Some(old) = &self.destination.existing {
            copy_permissions(&self.destination.location, old, &file)?;
        }
        file.sync_all()?;
        // The link lets `undo` put the old file back. It also spares the rename from freeing the old file's blocks, so
        // all renames follow each other closely. A file system without hard links still gets its save.
        let _ = fs::hard_link(&self.destination.location, &self.old_path);
        Ok(())
    }

    fn undo(&self) -> io::Result<()> {
        match self.destination.existing {
            Some(_) => fs::rename(&self.old_path, &self.destination.location),
            None => fs::remove_file(&self.destination.location),
        }
    }
}

/// Puts the old files back after `error`, and adds to its message any that stay new.
fn undo(renamed: &[Draft], error: Error) -> Error {
    let mut still_new = Vec::new();
    for draft in renamed {
        if draft.undo().is_err() {
            still_new.push(&draft.destination.name);
        }
    }
    if still_new.is_empty() {
        return error;
    }
    let message = format!("{error}. These files have been replaced already: {still_new:?}");
    Error::new(error.kind(), message).with_source(error)
}

#[cfg(unix)]
fn copy_permissions(old_path: &Path, old: &Metadata, new: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let mut mode = old.mode() & 0o777;
    // Only root may give a file away, and only a group's members may give it that group.
    let _ = fchown(new, Some(old.uid()), None);
    let _ = fchown(new, None, Some(old.gid()));
    let created = new.metadata()?;
    if created.gid() != old.gid() {
        // The old group's rights must not pass to another group, which gets what everyone has.
        mode = (mode & !0o070) | ((mode & 0o007) << 3);
    }
    #[cfg(target_os = "linux")]
    copy_access_list(old_path, new)?;
    #[cfg(not(target_os = "linux"))]
    let _ = old_path;
    // A file system with fixed modes may refuse the call, even where it changes nothing.
    if new.metadata()?.mode() & 0o777 != mode {
        new.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn copy_permissions(_old_path: &Path, old: &Metadata, new: &File) -> io::Result<()> {
    new.set_permissions(old.permissions())
}

/// Copies the POSIX ACL. Without it, the mode's group bits would give the group the rights of every named user.
#[cfg(target_os = "linux")]
fn copy_access_list(old_path: &Path, new: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    const NAME: &str = "system.posix_acl_access";
    const LARGEST_ATTRIBUTE: usize = 64 << 10;

    let mut list = vec![0u8; LARGEST_ATTRIBUTE];
    match getxattr(old_path, NAME, &mut list[..]) {
        Ok(len) => fsetxattr(new, NAME, &list[..len], XattrFlags::empty())?,
        // The old file has no list, so the new one must not keep a list that it has inherited from the folder.
        Err(_) => _ = fremovexattr(new, NAME),
    }
    Ok(())
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(folder)?.sync_all() {
        // Some network file systems have no sync for folders, since their server has completed the rename.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        outcome => outcome,
    }
}
