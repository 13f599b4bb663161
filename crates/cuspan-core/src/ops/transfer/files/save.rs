//! Saving whole files.

use std::borrow::Cow;
use std::path::Path;

use super::replacement::Replacement;
use super::sources::{Contents, Destination, Sources};
use super::{FileProgress, check_permitted};
use crate::error::{Error, Result};
use crate::memory::{Element, MemoryKind, View};

/// Files to create or replace whole, from buffers and views on any GPUs and from host bytes.
///
/// Whatever happens to the process or the disk, each file is afterwards the whole old one or the whole new one.
/// To change some bytes of a file and keep the rest, use a [`FileUpdate`](super::FileUpdate).
///
/// ```
/// # cuspan_sim::install().unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("weights");
/// use cuspan_core::{Device, FileSave};
///
/// let stream = Device::new(0)?.create_stream()?;
/// let weights = stream.upload(&[1u8, 2, 3])?;
/// let mut save = FileSave::new();
/// save.add_bytes(b"v1", &path, 0).add(&weights, &path, 2);
/// save.run()?;
/// assert_eq!(std::fs::read(&path).unwrap(), b"v1\x01\x02\x03");
/// # Ok::<(), cuspan_core::Error>(())
/// ```
///
/// The new files are written to a hidden folder beside the old ones, so the disk needs room for both. They get the old
/// files' permissions. A symbolic link is followed and stays a link. Other hard links keep the old contents.
#[derive(Debug, Default)]
#[must_use = "a save does nothing until it is run"]
pub struct FileSave<'a> {
    sources: Sources<'a>,
}

impl<'a> FileSave<'a> {
    /// Creates a save with nothing to write yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `&buffer` or a view as the bytes of a file from `offset` on. The file will hold its sources and nothing
    /// else, so they must cover it from byte 0 without gaps, in any order.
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

    /// Like [`add`](Self::add), for a slice or a vector of host bytes, such as a header or padding.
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

    /// Waits for the work that writes the sources, and returns once all files are on the disk under their names.
    /// No file is replaced until all have been written.
    ///
    /// # Errors
    /// The old files stay as they were. If one has been replaced and cannot be put back, the error names it.
    ///
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a file's sources overlap or leave a gap, one
    ///   file is given under two names, or a path is not a regular file.
    /// - [`ErrorKind::Io`](crate::ErrorKind::Io), with the path, such as when the disk is full.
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
        for destination in &destinations {
            check_replaceable(destination)?;
        }
        let replacement = Replacement::begin(destinations)?;
        let finished = self.sources.write(replacement.new_files(), &mut progress)?;
        replacement.commit()?;
        progress(finished);
        Ok(())
    }
}

fn check_replaceable(destination: &Destination) -> Result<()> {
    let name = destination.name.display();
    if let Some(existing) = &destination.existing
        && !existing.is_file()
    {
        let cause = if existing.is_dir() {
            "it is a directory"
        } else {
            "it is not a regular file. Use `FileUpdate` to write to a device"
        };
        return Err(Error::invalid(format!("cannot save {name}: {cause}")));
    }
    if let Some(gap) = &destination.gap {
        return Err(Error::invalid(format!(
            "cannot save {name}: no source covers bytes {gap:?}, and a save replaces the whole file. \
             Give those bytes with `add_bytes`, or use `FileUpdate` to change the file in place"
        )));
    }
    Ok(())
}
