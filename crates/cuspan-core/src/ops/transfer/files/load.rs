//! Loading buffers from files.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::pieces::{self, FilePiece};
use super::{FileProgress, check_permitted, file_error};
use crate::error::Result;
use crate::memory::{Element, MemoryKind, ViewMut};
use crate::ops::transfer::pipeline::{CheckedFile, Direction, range_error};
use crate::runtime::Region;

/// Ranges of files to read into buffers and views, on any GPUs. They go through one pipeline of threads and pinned
/// memory, which does not drain between them.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("weights");
/// # std::fs::write(&path, [1, 2, 3, 4]).unwrap();
/// use cuspan_core::{Device, FileLoad};
///
/// let stream = Device::new(0)?.create_stream()?;
/// let mut front = stream.zeros::<u8>(1)?;
/// let mut back = stream.zeros::<u8>(3)?;
/// let mut load = FileLoad::new();
/// load.add(&mut front, &path, 0).add(&mut back, &path, 1);
/// load.run_with_progress(|progress| println!("{} of {} bytes", progress.done, progress.total))?;
/// assert_eq!(stream.download(&back)?, [2, 3, 4]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Debug, Default)]
#[must_use = "a load does nothing until it is run"]
pub struct FileLoad<'a> {
    targets: Vec<Target<'a>>,
}

struct Target<'a> {
    region: Region<'a>,
    path: PathBuf,
    offset: u64,
}

impl<'a> FileLoad<'a> {
    /// Creates a load with nothing to read yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `&mut buffer` or a mutable view, to be filled with the bytes of a file from `offset` on.
    pub fn add<T: Element, K: MemoryKind>(
        &mut self,
        target: impl Into<ViewMut<'a, T, K>>,
        path: impl AsRef<Path>,
        offset: u64,
    ) -> &mut Self {
        self.targets.push(Target {
            region: target.into().region(),
            path: path.as_ref().into(),
            offset,
        });
        self
    }

    /// Waits for the work that uses the targets, reads everything, and returns once it has arrived.
    ///
    /// # Errors
    /// - [`ErrorKind::Io`](crate::ErrorKind::Io), with the path. A file that is missing or too short is found before
    ///   any target changes. A file that is changed or replaced during the load is an error too. After such a later
    ///   failure, each byte of a target is either from the file or what it was.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    pub fn run(self) -> Result<()> {
        self.run_with_progress(|_| {})
    }

    /// Like [`run`](Self::run), and calls `progress` on this thread as the bytes arrive, last with all of them.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(self, mut progress: impl FnMut(FileProgress)) -> Result<()> {
        check_permitted()?;
        let mut files: BTreeMap<&Path, CheckedFile> = BTreeMap::new();
        for target in &self.targets {
            let path = target.path.as_path();
            if !files.contains_key(path) {
                let file = CheckedFile::for_reading(path)
                    .map_err(|cause| range_error("read", path, target.range(), cause))?;
                files.insert(path, file);
            }
            files[path].check_range(target.offset, target.region.bytes)?;
        }

        let mut pieces = Vec::new();
        let mut total = 0;
        for target in &self.targets {
            total += target.region.bytes;
            pieces.push(FilePiece {
                region: target.region,
                file: &files[target.path.as_path()],
                offset: target.offset,
            });
        }
        let mut report = |done| progress(FileProgress { done, total });
        pieces::transfer(Direction::Up, &pieces, &mut report)?;

        // If a file has changed, the targets may hold a mixture of two versions.
        for (path, file) in &files {
            file.check_unchanged()
                .map_err(|cause| file_error("load", path, cause))?;
        }
        report(total);
        Ok(())
    }
}

impl Target<'_> {
    fn range(&self) -> Range<u128> {
        let start = u128::from(self.offset);
        start..start + self.region.bytes as u128
    }
}

impl fmt::Debug for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} of {}", self.range(), self.path.display())
    }
}
