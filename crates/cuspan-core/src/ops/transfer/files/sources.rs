//! What a save or an update writes, by file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::ops::Range;
use std::path::{self, Path, PathBuf};
use std::{fmt, io};

use super::pieces::{self, FilePiece};
use super::{FileProgress, file_error};
use crate::error::{Error, Result};
use crate::ops::transfer::Stores;
use crate::ops::transfer::pipeline::{CheckedFile, Direction, OpenFile, file_id};
use crate::runtime::Region;

pub(super) enum Contents<'a> {
    Buffer(Region<'a>),
    Host(Cow<'a, [u8]>),
}

struct Source<'a> {
    contents: Contents<'a>,
    offset: u64,
}

/// The sources of each file, under the path that the user gave.
#[derive(Debug, Default)]
pub(super) struct Sources<'a>(BTreeMap<PathBuf, Vec<Source<'a>>>);

/// A file that sources go to.
pub(super) struct Destination {
    /// The path that the user gave.
    pub(super) name: PathBuf,
    /// The absolute path, with all symbolic links followed.
    pub(super) location: PathBuf,
    /// `None` if the file does not exist yet.
    pub(super) existing: Option<Metadata>,
    /// The first bytes before the last source that no source covers.
    pub(super) gap: Option<Range<u128>>,
}

/// What the names of one file have in common.
#[derive(PartialEq, Eq, Hash)]
enum FileKey {
    Id((u64, u64)),
    Location(PathBuf),
}

impl Source<'_> {
    fn len(&self) -> usize {
        match &self.contents {
            Contents::Buffer(region) => region.bytes,
            Contents::Host(bytes) => bytes.len(),
        }
    }

    fn range(&self) -> Range<u128> {
        let start = u128::from(self.offset);
        start..start + self.len() as u128
    }
}

impl<'a> Sources<'a> {
    pub(super) fn add(&mut self, contents: Contents<'a>, path: &Path, offset: u64) {
        let sources = self.0.entry(path.into()).or_default();
        sources.push(Source { contents, offset });
    }

    /// Finds the files, and changes none. It fails if two sources overlap, or if one file is given under two names.
    pub(super) fn destinations(&mut self) -> Result<Vec<Destination>> {
        let mut destinations = Vec::new();
        let mut names: HashMap<FileKey, &Path> = HashMap::new();
        for (name, sources) in &mut self.0 {
            sources.sort_by_key(|source| source.offset);
            let gap = check_layout(name, sources)?;
            let (location, existing) =
                resolve(name).map_err(|cause| file_error("write", name, cause))?;
            let key = match existing.as_ref().and_then(file_id) {
                Some(id) => FileKey::Id(id),
                None => FileKey::Location(location.clone()),
            };
            if let Some(other) = names.insert(key, name) {
                return Err(Error::invalid(format!(
                    "cannot write both {} and {}: they are the same file, so use one name for it",
                    other.display(),
                    name.display()
                )));
            }
            destinations.push(Destination {
                name: name.clone(),
                location,
                existing,
                gap,
            });
        }
        Ok(destinations)
    }

    /// Writes all sources. `files` has one file for each of the [`destinations`](Self::destinations), in their order.
    /// Returns the report for the caller to make when it has finished.
    pub(super) fn write(
        &self,
        files: &[CheckedFile],
        progress: &mut dyn FnMut(FileProgress),
    ) -> Result<FileProgress> {
        let mut from_buffers = Vec::new();
        let mut from_host = Vec::new();
        let mut total = 0;
        for (sources, file) in self.0.values().zip(files) {
            for source in sources {
                file.check_range(source.offset, source.len())?;
                total += source.len();
                match &source.contents {
                    Contents::Buffer(region) => from_buffers.push(FilePiece {
                        region: *region,
                        file,
                        offset: source.offset,
                    }),
                    Contents::Host(bytes) => from_host.push((file, source.offset, bytes)),
                }
            }
        }

        // The buffers go first, so that nothing has been written if one of them is refused.
        let mut report = |done| progress(FileProgress { done, total });
        pieces::transfer(Direction::Down(Stores::Cached), &from_buffers, &mut report)?;
        let mut open = OpenFile::default();
        for (file, offset, bytes) in from_host {
            open.write(file, offset, bytes)?;
        }
        Ok(FileProgress { done: total, total })
    }
}

/// Fails if two of a file's sources overlap, and returns the first gap. The sources are sorted by offset.
fn check_layout(name: &Path, sources: &[Source<'_>]) -> Result<Option<Range<u128>>> {
    let mut first_gap = None;
    let mut end = 0;
    for source in sources {
        let range = source.range();
        if range.start < end && !range.is_empty() {
            return Err(Error::invalid(format!(
                "two sources would write byte {} of {}",
                range.start,
                name.display()
            )));
        }
        if range.start > end {
            first_gap.get_or_insert(end..range.start);
        }
        end = end.max(range.end);
    }
    Ok(first_gap)
}

/// Follows symbolic links to where the file is or would be created. Returns its metadata too, if it exists.
fn resolve(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    let missing = match fs::metadata(path) {
        Ok(metadata) => return Ok((fs::canonicalize(path)?, Some(metadata))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        Err(error) => return Err(error),
    };
    // `file_name` would take `missing/` for the name of a file.
    if path.to_string_lossy().ends_with(path::is_separator) {
        return Err(missing);
    }
    let path = path::absolute(path)?;
    let (Some(folder), Some(file_name)) = (path.parent(), path.file_name()) else {
        return Err(missing);
    };
    match fs::read_link(&path) {
        // This recursion ends, because `metadata` gives another error for a cycle of links.
        Ok(target) => resolve(&folder.join(target)),
        Err(_) => Ok((fs::canonicalize(folder)?.join(file_name), None)),
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?}", self.range())
    }
}
