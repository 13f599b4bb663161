//! Copies of a program's files in a temporary folder, for when NVRTC cannot be given the originals.
//!
//! NVRTC reads headers from disk by itself and stumbles over a byte-order mark. A mended header cannot go in
//! memory, since those match by name alone, whichever folder the includer is in. The copies mirror the user's
//! folders, so every include finds what it would have found, and `#line` keeps the log's names and numbers.
//!
//! NVRTC also searches the working folder first for the quoted includes of a text in memory. So those texts move to a second
//! mirror, whose working folder has only the headers that no other place has.

use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use super::{Sources, Survey, folder_of, standard};
use crate::code::program::temporary;

/// The mirror that holds the copies of files.
const FILES: &str = "files";
/// The mirror that holds the texts from memory.
const MEMORY: &str = "memory";

/// The temporary folder, which is removed on drop.
pub(in crate::code::program) struct Staging(tempfile::TempDir);

impl Staging {
    /// Writes the copies and the standard headers, and points `sources` at them.
    pub(in crate::code::program) fn new(
        sources: &mut Sources<'_>,
        survey: &Survey,
    ) -> io::Result<Self> {
        let staging = Self(temporary::private_folder("cuspan-")?);
        for file in &survey.files {
            let copy = staging.place(FILES, &file.path)?;
            fs::write(copy, with_origin(&file.text, &file.path))?;
        }
        let standard_folder = staging.0.path().join("standard");
        fs::create_dir(&standard_folder)?;
        for (name, text) in standard::HEADERS {
            fs::write(standard_folder.join(name), text)?;
        }

        // The originals stay on the list, for files that a macro names.
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in &sources.user_folders {
            folders.extend([staging.mirror(FILES, folder)?, folder.clone()]);
        }
        folders.push(standard_folder);
        sources.user_folders = folders;
        staging.move_memory(sources, survey)?;
        Ok(staging)
    }

    /// Moves the program, its headers from memory and its pre-included names to the [`MEMORY`] mirror.
    fn move_memory(&self, sources: &mut Sources<'_>, survey: &Survey) -> io::Result<()> {
        for file in &survey.from_working_folder {
            let copy = self.place(FILES, file)?;
            fs::write(self.place(MEMORY, file)?, include_line(&copy))?;
        }
        for (index, (name, text)) in sources.headers.iter_mut().enumerate() {
            let name = Path::new(name);
            let moved = self.place(
                MEMORY,
                &name.with_file_name(format!("cuspan-header-{index}")),
            )?;
            fs::write(&moved, with_origin(text, name))?;
            *text = include_line(&moved);
        }
        for (index, name) in sources.pre_included.iter_mut().enumerate() {
            let moved = self.place(MEMORY, Path::new(&format!("cuspan-pre-include-{index}")))?;
            fs::write(&moved, include_line(name))?;
            *name = moved;
        }
        sources.text = with_origin(&sources.text, &sources.name);
        sources.name = self.place(MEMORY, &sources.name)?;
        Ok(())
    }

    /// Where a file goes in one of the mirrors.
    fn place(&self, mirror: &str, file: &Path) -> io::Result<PathBuf> {
        let file = path::absolute(file)?;
        let folder = self.mirror(mirror, folder_of(&file))?;
        Ok(folder.join(file.file_name().unwrap_or_default()))
    }

    /// Makes the copy of a folder, and of those that its path passes through.
    fn mirror(&self, name: &str, folder: &Path) -> io::Result<PathBuf> {
        let top = self.0.path().join(name);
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

fn include_line(file: &Path) -> Vec<u8> {
    [b"#include \"", file.as_os_str().as_encoded_bytes(), b"\"\n"].concat()
}

fn with_origin(text: &[u8], origin: &Path) -> Vec<u8> {
    let name = origin
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', " ");
    [format!("#line 1 \"{name}\"\n").as_bytes(), text].concat()
}
