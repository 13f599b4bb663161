//! Reading and writing ranges of files, and noticing that a file has changed.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{ptr, thread};

use crate::error::{Error, ErrorKind, Result};

/// File times come from a coarse clock, which ticks at least this often.
const CLOCK_TICK: Duration = Duration::from_millis(16);

/// A file that could be opened, for reading or for writing. It holds no descriptor.
pub(in crate::ops::transfer) struct CheckedFile {
    /// The path that errors name. It differs from `location` while a save writes a new file.
    name: PathBuf,
    location: PathBuf,
    writes: bool,
    /// As it was when the file was checked.
    metadata: Metadata,
}

/// The file that a lane has used last. With one for each lane, any number of files needs only a few descriptors.
#[derive(Default)]
pub(in crate::ops::transfer) struct OpenFile<'a>(Option<(&'a CheckedFile, File)>);

/// The device and the inode, which all names of a file share. `None` where the system does not tell them.
pub(in crate::ops::transfer) fn file_id(metadata: &Metadata) -> Option<(u64, u64)> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Some((metadata.dev(), metadata.ino()))
    }
    #[cfg(not(unix))]
    {
        let _ = metadata;
        None
    }
}

/// When the file last changed. Unix has a time for this that a writer cannot set back, as `cp -p` does with the
/// modification time.
fn change_time(metadata: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let seconds = u64::try_from(metadata.ctime()).ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, metadata.ctime_nsec() as u32))
    }
    #[cfg(not(unix))]
    metadata.modified().ok()
}

fn open(path: &Path, writes: bool) -> io::Result<(File, Metadata)> {
    // Opening a pipe would wait for its other end.
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&path.metadata()?.file_type()) {
        return Err(io::ErrorKind::NotSeekable.into());
    }
    let file = File::options().read(!writes).write(writes).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    Ok((file, metadata))
}

/// Waits until any further write to the file will give it another change time than `metadata` has.
fn wait_for_unseen_writes(file: &File, metadata: &Metadata) {
    // A write in the same tick as the last one leaves the time as it is.
    if let Some(changed) = change_time(metadata)
        && let Ok(age) = changed.elapsed()
    {
        thread::sleep(CLOCK_TICK.saturating_sub(age));
    }
    // A long `write` sets the time only as it begins, and reads may overtake it. Seeking for data takes the lock
    // that the write holds. Where the seek leads does not matter.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0));
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// An error for a range of a file that could not be read or written.
pub(in crate::ops::transfer) fn range_error(
    verb: &str,
    path: &Path,
    range: Range<u128>,
    cause: io::Error,
) -> Error {
    let message = format!(
        "cannot {verb} bytes {range:?} of {}: {cause}",
        path.display()
    );
    Error::new(ErrorKind::Io, message).with_source(cause)
}

impl CheckedFile {
    pub(in crate::ops::transfer) fn for_reading(path: &Path) -> io::Result<Self> {
        let (file, metadata) = open(path, false)?;
        if metadata.is_file() {
            wait_for_unseen_writes(&file, &metadata);
        }
        Ok(Self {
            name: path.into(),
            location: path.into(),
            writes: false,
            metadata,
        })
    }

    /// The file at `location` must exist. Errors will call it `name`.
    pub(in crate::ops::transfer) fn for_writing(location: &Path, name: &Path) -> io::Result<Self> {
        let (_, metadata) = open(location, true)?;
        Ok(Self {
            name: name.into(),
            location: location.into(),
            writes: true,
            metadata,
        })
    }

    pub(in crate::ops::transfer) fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub(in crate::ops::transfer) fn check_range(&self, offset: u64, bytes: usize) -> Result<()> {
        // A write can lengthen a file, and a device does not tell its length.
        let end = if self.writes || !self.metadata.is_file() {
            i64::MAX as u64
        } else {
            self.metadata.len()
        };
        if offset.saturating_add(bytes as u64) <= end {
            return Ok(());
        }
        let message = format!("it ends at byte {end}");
        let cause = io::Error::new(io::ErrorKind::UnexpectedEof, message);
        Err(self.error(offset, bytes, cause))
    }

    /// Fails if the file has been replaced or changed since it was checked.
    pub(in crate::ops::transfer) fn check_unchanged(&self) -> io::Result<()> {
        // Opening makes NFS ask the server, where a plain `stat` may be answered from a cache.
        let now = self.reopen()?.metadata()?;
        let before = &self.metadata;
        let has_changed = now.len() != before.len() || change_time(&now) != change_time(before);
        if now.is_file() && has_changed {
            return Err(io::Error::other("it has been changed meanwhile"));
        }
        Ok(())
    }

    /// Opens the file again. It fails if another file has taken its name.
    pub(in crate::ops::transfer) fn reopen(&self) -> io::Result<File> {
        let (file, metadata) = open(&self.location, self.writes)?;
        if file_id(&metadata) != file_id(&self.metadata) {
            return Err(io::Error::other("it has been replaced meanwhile"));
        }
        Ok(file)
    }

    fn error(&self, offset: u64, bytes: usize, cause: io::Error) -> Error {
        let verb = if self.writes { "write" } else { "read" };
        let start = u128::from(offset);
        range_error(verb, &self.name, start..start + bytes as u128, cause)
    }
}

impl<'a> OpenFile<'a> {
    pub(super) fn read(
        &mut self,
        file: &'a CheckedFile,
        offset: u64,
        bytes: &mut [u8],
    ) -> Result<()> {
        self.seek(file, offset)
            .and_then(|open| open.read_exact(bytes))
            .map_err(|cause| file.error(offset, bytes.len(), cause))
    }

    pub(in crate::ops::transfer) fn write(
        &mut self,
        file: &'a CheckedFile,
        offset: u64,
        bytes: &[u8],
    ) -> Result<()> {
        self.seek(file, offset)
            .and_then(|open| open.write_all(bytes))
            .map_err(|cause| file.error(offset, bytes.len(), cause))
    }

    fn seek(&mut self, wanted: &'a CheckedFile, offset: u64) -> io::Result<&mut File> {
        let file = match self.0.take() {
            Some((last, file)) if ptr::eq(last, wanted) => file,
            _ => wanted.reopen()?,
        };
        let (_, file) = self.0.insert((wanted, file));
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }
}
