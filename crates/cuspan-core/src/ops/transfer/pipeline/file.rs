//! Reading and writing ranges of files.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Direction;
use crate::error::{Error, ErrorKind, Result};

/// A file that has been looked at, for reading or for writing.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ops::transfer) struct Checked<'a> {
    path: &'a Path,
    writes: bool,
    /// Tells it from a file that takes its name later.
    identity: (u64, u64),
    /// Where its ranges must end.
    end: u64,
}

/// The file that a lane has used last. With one for each lane, any number of files needs only a few descriptors.
#[derive(Default)]
pub(super) struct OpenFile<'a>(Option<(Checked<'a>, File)>);

#[cfg(unix)]
fn identity(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

fn open(path: &Path, writes: bool, creates: bool) -> io::Result<(File, Metadata)> {
    // Opening a pipe would wait for its other end.
    #[cfg(unix)]
    if fs::metadata(path).is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type())) {
        return Err(io::ErrorKind::NotSeekable.into());
    }
    let file = fs::OpenOptions::new()
        .read(!writes)
        .write(writes)
        .create(creates)
        .open(path)?;
    match file.metadata()? {
        metadata if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        metadata => Ok((file, metadata)),
    }
}

fn failure(path: &Path, writes: bool, offset: u64, bytes: usize, why: io::Error) -> Error {
    let (verb, end) = (
        if writes { "write" } else { "read" },
        u128::from(offset) + bytes as u128,
    );
    Error::new(
        ErrorKind::Io,
        format!(
            "cannot {verb} bytes {offset}..{end} of {}: {why}",
            path.display()
        ),
    )
    .with_source(why)
}

impl<'a> Checked<'a> {
    /// Going down, a file that is missing is created. An error names the range.
    pub(in crate::ops::transfer) fn new(
        path: &'a Path,
        direction: Direction,
        offset: u64,
        bytes: usize,
    ) -> Result<Self> {
        let writes = direction != Direction::Up;
        let (_, metadata) =
            open(path, writes, writes).map_err(|why| failure(path, writes, offset, bytes, why))?;
        // A device does not tell its length.
        let end = if writes || !metadata.is_file() {
            i64::MAX as u64
        } else {
            metadata.len()
        };
        Ok(Self {
            path,
            writes,
            identity: identity(&metadata),
            end,
        })
    }

    pub(in crate::ops::transfer) fn check_range(self, offset: u64, bytes: usize) -> Result<()> {
        if offset.saturating_add(bytes as u64) <= self.end {
            return Ok(());
        }
        let why = io::Error::new(
            io::ErrorKind::UnexpectedEof,
            format!("it ends at byte {}", self.end),
        );
        Err(failure(self.path, self.writes, offset, bytes, why))
    }

    fn reopen(self) -> io::Result<File> {
        let (file, metadata) = open(self.path, self.writes, false)?;
        (identity(&metadata) == self.identity)
            .then_some(file)
            .ok_or_else(|| io::Error::other("it has been replaced meanwhile"))
    }
}

impl<'a> OpenFile<'a> {
    pub(super) fn read(&mut self, file: Checked<'a>, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.at(file, offset, bytes.len(), |file| file.read_exact(bytes))
    }

    pub(super) fn write(&mut self, file: Checked<'a>, offset: u64, bytes: &[u8]) -> Result<()> {
        self.at(file, offset, bytes.len(), |file| file.write_all(bytes))
    }

    fn at(
        &mut self,
        checked: Checked<'a>,
        offset: u64,
        bytes: usize,
        work: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let open = self
            .0
            .take()
            .filter(|(open, _)| *open == checked)
            .map(|(_, file)| file);
        let done = open.map_or_else(|| checked.reopen(), Ok).and_then(|file| {
            let (_, file) = self.0.insert((checked, file));
            file.seek(SeekFrom::Start(offset)).and_then(|_| work(file))
        });
        done.map_err(|why| failure(checked.path, checked.writes, offset, bytes, why))
    }
}
