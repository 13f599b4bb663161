//! Loading buffers from files, and saving them there.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, thread};

use super::pipeline::{self, Checked, Direction, Host, Segment};
use super::{Stores, workers};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::memory::{Element, MemoryKind, View, ViewMut};
use crate::runtime::{Device, Operation, Region, Stream, Use, Work, capture};

/// Ranges of files to read into buffers and views, on any GPUs. They go through one pipeline of threads and pinned
/// memory, which does not drain between them.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("weights");
/// use cuspan_core::{Device, FileLoad, FileSave};
///
/// let stream = Device::new(0)?.create_stream()?;
/// let numbers = stream.upload(&[1u16, 2, 3, 4])?;
/// let mut save = FileSave::new();
/// save.add(&numbers, &path, 0);
/// save.run()?;
///
/// let (mut front, mut back) = (stream.zeros::<u16>(1)?, stream.zeros::<u16>(3)?);
/// let mut load = FileLoad::new();
/// load.add(&mut front, &path, 0).add(&mut back, &path, 2);
/// load.run_with_progress(|progress| println!("{} of {} bytes", progress.done, progress.total))?;
/// assert_eq!(stream.download(&back)?, [2, 3, 4]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Debug, Default)]
#[must_use = "a load does nothing until it is run"]
pub struct FileLoad<'a>(Vec<Part<'a>>);

/// Buffers and views, on any GPUs, to write to ranges of files. It is the reverse of a [`FileLoad`].
#[derive(Debug, Default)]
#[must_use = "a save does nothing until it is run"]
pub struct FileSave<'a>(Vec<Part<'a>>);

/// How far a [`FileLoad`] or a [`FileSave`] is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileProgress {
    /// What has arrived.
    pub done: usize,
    /// What there is to move.
    pub total: usize,
}

struct Part<'a> {
    region: Region<'a>,
    path: PathBuf,
    offset: u64,
}

impl<'a> FileLoad<'a> {
    /// One with nothing to read yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has it fill a `&mut buffer` or a mutable view with the bytes of a file from `offset` on.
    pub fn add<T: Element, K: MemoryKind>(
        &mut self,
        target: impl Into<ViewMut<'a, T, K>>,
        path: impl AsRef<Path>,
        offset: u64,
    ) -> &mut Self {
        self.0.push(Part {
            region: target.into().region(),
            path: path.as_ref().into(),
            offset,
        });
        self
    }

    /// Waits for the work that uses the targets, reads everything, and returns once it has arrived.
    ///
    /// # Errors
    /// [`ErrorKind::Io`](crate::ErrorKind::Io), with the path and the range. A file that is missing or too short is found before
    /// anything changes. After a later failure, such as of a file that is replaced meanwhile, each byte of a target is either the
    /// file's or what it was. [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    pub fn run(self) -> Result<()> {
        self.run_with_progress(|_| {})
    }

    /// Like [`run`](Self::run), and calls `progress` on this thread as the bytes arrive, last with all of them.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(self, mut progress: impl FnMut(FileProgress)) -> Result<()> {
        run(Direction::Up, &self.0, &mut progress)
    }
}

impl<'a> FileSave<'a> {
    /// One with nothing to write yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has it write a `&buffer` or a view to a file from `offset` on. A file that is missing is created. The rest of one that
    /// exists, such as a header, stays as it is.
    pub fn add<T: Element, K: MemoryKind>(
        &mut self,
        source: impl Into<View<'a, T, K>>,
        path: impl AsRef<Path>,
        offset: u64,
    ) -> &mut Self {
        self.0.push(Part {
            region: source.into().region(),
            path: path.as_ref().into(),
            offset,
        });
        self
    }

    /// Waits for the work that writes the sources, and returns once the system has all their bytes. To have them on the disk,
    /// follow it with [`File::sync_all`](std::fs::File::sync_all).
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if two ranges under one path overlap,
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture, and [`ErrorKind::Io`](crate::ErrorKind::Io), with the path
    /// and the range. Nothing is written unless every file can be opened.
    pub fn run(self) -> Result<()> {
        self.run_with_progress(|_| {})
    }

    /// Like [`run`](Self::run), and calls `progress` on this thread as the bytes are written, last with all of them.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_with_progress(self, mut progress: impl FnMut(FileProgress)) -> Result<()> {
        let mut parts: Vec<&Part<'_>> =
            self.0.iter().filter(|part| part.region.bytes > 0).collect();
        parts.sort_by_key(|part| (&part.path, part.offset));
        let overlap =
            |pair: &&[&Part<'_>]| pair[0].path == pair[1].path && pair[0].end() > pair[1].offset;
        if let Some([_, second]) = parts.windows(2).find(overlap) {
            let (offset, path) = (second.offset, second.path.display());
            return Err(Error::invalid(format!(
                "cannot save: two sources would write byte {offset} of {path}"
            )));
        }
        run(Direction::Down(Stores::Cached), &self.0, &mut progress)
    }
}

impl Part<'_> {
    fn end(&self) -> u64 {
        self.offset.saturating_add(self.region.bytes as u64)
    }
}

fn run(
    direction: Direction,
    parts: &[Part<'_>],
    progress: &mut dyn FnMut(FileProgress),
) -> Result<()> {
    const ACTION: &str = "load or save files";
    driver::permitted().doing(|| ACTION)?;
    capture::refuse(ACTION)?;
    let (mut files, mut by_gpu): (
        HashMap<&Path, Checked<'_>>,
        BTreeMap<Device, Vec<Segment<'_>>>,
    ) = Default::default();
    // A stream for each context does the waiting.
    let (mut streams, mut uses): (Vec<Stream>, Vec<Use<'_>>) = Default::default();
    for &Part {
        region,
        ref path,
        offset,
    } in parts
    {
        let file = files
            .get(&**path)
            .copied()
            .map_or_else(|| Checked::new(path, direction, offset, region.bytes), Ok)?;
        files
            .entry(path)
            .or_insert(file)
            .check_range(offset, region.bytes)?;
        if region.bytes == 0 {
            continue;
        }
        let context = &region.allocation.context;
        let at = streams
            .iter()
            .position(|stream| stream.context() == context)
            .unwrap_or(streams.len());
        streams.extend(
            (at == streams.len())
                .then(|| context.create_side_stream())
                .transpose()?,
        );
        uses.push(region.access(direction.access()).on_stream(at));
        by_gpu.entry(context.device()).or_default().push(Segment {
            region,
            host: Host::File(file, offset),
            context,
        });
    }
    let total = parts.iter().map(|part| part.region.bytes).sum();
    if let [first, further @ ..] = &streams.iter().collect::<Vec<&Stream>>()[..] {
        Operation::new(first, &uses)
            .also_on(further)
            .work(Work::UserCode)
            .submit(|| {
                streams.iter().try_for_each(Stream::sync)?;
                // SAFETY: this operation holds the regions, their earlier work is complete, and there is no slice.
                unsafe {
                    run_on_all(direction, by_gpu.into_values().collect(), &mut |done| {
                        progress(FileProgress { done, total })
                    })
                }
            })?;
        // Now nothing need wait for the operation.
        streams.iter().try_for_each(Stream::sync)?;
    }
    progress(FileProgress { done: total, total });
    Ok(())
}

/// Each GPU has a link of its own, so each gets its own lanes, led by a thread. Without the threads for that, one set of
/// lanes serves them all.
///
/// # Safety
/// As for [`pipeline::run`].
unsafe fn run_on_all(
    direction: Direction,
    mut by_gpu: Vec<Vec<Segment<'_>>>,
    progress: &mut dyn FnMut(usize),
) -> Result<()> {
    if workers::threads()? < by_gpu.len() {
        by_gpu = vec![by_gpu.into_iter().flatten().collect()];
    }
    let (done, (running, ended)) = (AtomicUsize::new(0), mpsc::channel::<Result<()>>());
    // SAFETY: the caller's promise.
    let run = |segments: &[Segment<'_>], between: &mut dyn FnMut()| unsafe {
        pipeline::run(direction, segments, &done, between)
    };
    let mut report = || progress(done.load(Ordering::Relaxed));
    thread::scope(|scope| {
        let mut own: Vec<&[Segment<'_>]> = vec![&by_gpu[0]];
        for segments in &by_gpu[1..] {
            let running = running.clone();
            let lead = move || running.send(run(segments, &mut || {}));
            own.extend(
                thread::Builder::new()
                    .name("cuspan-files".into())
                    .spawn_scoped(scope, lead)
                    .err()
                    .map(|_| &segments[..]),
            );
        }
        drop(running);
        let mut outcome = own
            .into_iter()
            .try_for_each(|segments| run(segments, &mut report));
        loop {
            match ended.recv_timeout(Duration::from_millis(20)) {
                Ok(theirs) => outcome = outcome.and(theirs),
                Err(RecvTimeoutError::Timeout) => report(),
                Err(RecvTimeoutError::Disconnected) => return outcome,
            }
        }
    })
}

impl fmt::Debug for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "bytes {}..{} of {}",
            self.offset,
            self.end(),
            self.path.display()
        )
    }
}
