//! Copies of a program's files in a temporary folder, for when NVRTC cannot be given the originals.
//!
//! NVRTC reads headers from disk by itself and stumbles over a byte-order mark. A mended header cannot go in
//! memory, since those match by name alone, whichever folder the includer is in. The copies mirror the user's
//! folders, so every include finds what it would have found, and `#line` keeps the log's names and numbers.

use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use super::{Sources, Survey, standard};

/// The temporary folder, which is removed on drop.
pub(in crate::code::program) struct Staging(tempfile::TempDir);

impl Staging {
    /// Writes the copies and the standard headers, and points `sources` at them.
    pub(in crate::code::program) fn new(
        sources: &mut Sources<'_>,
        survey: &Survey,
    ) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let staging = Self(builder.prefix("cuspan-").tempdir()?);

        for file in &survey.files {
            fs::write(
                staging.place(&file.path)?,
                with_origin(&file.text, &file.path),
            )?;
        }
        let standard_folder = staging.0.path().join("standard");
        fs::create_dir(&standard_folder)?;
        for (name, text) in standard::HEADERS {
            fs::write(standard_folder.join(name), text)?;
        }

        // The originals stay on the list, for files that a macro names.
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in &sources.user_folders {
            folders.extend([staging.mirror(folder)?, folder.clone()]);
        }
        folders.push(standard_folder);
        sources.user_folders = folders;
        sources.text = with_origin(&sources.text, &sources.name);
        sources.name = staging.place(&sources.name)?;
        Ok(staging)
    }

    /// Where the copy of a file goes.
    fn place(&self, file: &Path) -> io::Result<PathBuf> {
        let file = path::absolute(file)?;
        Ok(self
            .mirror(file.parent().unwrap_or(&file))?
            .join(file.file_name().unwrap_or_default()))
    }

    /// Makes the copy of a folder, and of those that its path passes through.
    fn mirror(&self, folder: &Path) -> io::Result<PathBuf> {
        let top = self.0.path().join("files");
        let mut mirror = top.clone();
        for component in path::absolute(folder)?.components() {
            match component {
                Component::Normal(name) => mirror.push(name),
                Component::Prefix(drive) => {
                    mirror.push(
                        drive
                            .as_os_str()
                            .to_string_lossy()
                            .replace([':', '\\', '?'], ""),
                    );
                }
                Component::ParentDir if mirror != top => {
                    fs::create_dir_all(&mirror)?;
                    mirror.pop();
                }
                _ => {}
            }
        }
        fs::create_dir_all(&mirror)?;
        Ok(mirror)
    }
}

fn with_origin(text: &str, origin: &Path) -> String {
    let name = origin
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', " ");
    format!("#line 1 \"{name}\"\n{text}")
}
