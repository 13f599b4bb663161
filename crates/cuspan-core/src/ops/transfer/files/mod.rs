//! Loading buffers from files, and saving them there.
//!
//! `load`, `save` and `update` have the three public calls. Each checks its files, and then has `pieces` move the bytes.
//! A save and an update collect their sources in `sources`. `replacement` and `draft_folder` make a save atomic.

mod draft_folder;
mod load;
mod pieces;
mod replacement;
mod save;
mod sources;
mod update;

use std::io;
use std::path::Path;

pub use load::FileLoad;
pub use save::FileSave;
pub use update::FileUpdate;

use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::capture;

/// How far a [`FileLoad`], a [`FileSave`] or a [`FileUpdate`] is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileProgress {
    /// What has arrived.
    pub done: usize,
    /// What there is to move.
    pub total: usize,
}

/// Fails where this thread may not wait for the GPU. It is called before any file is touched.
fn check_permitted() -> Result<()> {
    const ACTION: &str = "load or save files";
    driver::permitted().doing(|| ACTION)?;
    capture::refuse(ACTION)
}

fn file_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    let message = format!("cannot {verb} {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message).with_source(cause)
}
