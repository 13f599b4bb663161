//! Changing files in place.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use super::sources::{Contents, Sources};
use super::{FileProgress, check_permitted, file_error};
use crate::error::Result;
use crate::memory::{Element, MemoryKind, View};
use crate::ops::transfer::pipeline::CheckedFile;

/// Ranges of existing files or devices to overwrite in place, from buffers and views on any GPUs and from host bytes.
///
/// The rest of each file stays as it is, and a range past the end lengthens the file. An update that is interrupted
/// leaves some bytes old and some new, so use a [`FileSave`](super::FileSave) for a checkpoint.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("blocks");
/// use cuspan_core::{Device, FileUpdate};
///
/// std::fs::write(&path, [9; 4]).unwrap();
/// let block = Device::new(0)?.create_stream()?.upload(&[1u8, 2])?;
/// let mut update = FileUpdate::new();
/// update.add(&block, &path, 1);
/// update.run()?;
/// assert_eq!(std::fs::read(&path).unwrap(), [9, 1, 2, 9]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Debug, Default)]
#[must_use = "an update does nothing until it is run"]
pub struct FileUpdate<'a> {
    sources: Sources<'a>,
}

impl<'a> FileUpdate<'a> {
    /// Creates an update with nothing to write yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `&buffer` or a view, to be written to a file from `offset` on.
    pub fn add<T: Element, K: MemoryKind>(
        &mut self,
        source: impl Into<View<'a, T, K>>,
        path: impl AsRef<Path>,
        offset: u64,
    ) -> &mut Self {
        let contents = Contents::Buffer(source.into().region());
        self.sources.add(contents, path.as_ref(), offset);
        self
    }

    /// Like [`add`](Self::add), for a slice or a vector of host bytes.
    pub fn add_bytes(
        &mut self,
        bytes: impl Into<Cow<'a, [u8]>>,
        path: impl AsRef<Path>,
        offset: u64,
    ) -> &mut Self {
        let contents = Contents::Host(bytes.into());
        self.sources.add(contents, path.as_ref(), offset);
        self
    }

    /// Waits for the work that writes the sources, and returns once their bytes are on the disk.
    ///
    /// # Errors
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a file's sources overlap, or one file is given
    ///   under two names.
    /// - [`ErrorKind::Io`](crate::ErrorKind::Io), with the path. Nothing is written unless every file exists and can
    ///   be opened.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    pub fn run(self) -> Result<()> {
        self.run_with_progress(|_| {})
    }

    /// Like [`run`](Self::run), and calls `progress` on this thread as the bytes are written, last with all of them.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(mut self, mut progress: impl FnMut(FileProgress)) -> Result<()> {
        check_permitted()?;
        let destinations = self.sources.destinations()?;
        let mut files = Vec::new();
        for destination in &destinations {
            let file = CheckedFile::for_writing(&destination.location, &destination.name)
                .map_err(|cause| file_error("update", &destination.name, cause))?;
            files.push(file);
        }
        let finished = self.sources.write(&files, &mut progress)?;
        for (file, destination) in files.iter().zip(&destinations) {
            sync(file).map_err(|cause| file_error("update", &destination.name, cause))?;
        }
        progress(finished);
        Ok(())
    }
}

fn sync(file: &CheckedFile) -> io::Result<()> {
    let is_device = !file.metadata().is_file();
    match file.reopen()?.sync_data() {
        // A device without storage, such as /dev/null, has nothing to sync.
        Err(error) if is_device && error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        outcome => outcome,
    }
}
