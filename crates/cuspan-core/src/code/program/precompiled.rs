//! Headers that NVRTC parses once for many programs.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::nvrtc::{Compiler, Job};
use super::{ObjectCode, c_string, temporary};
use crate::error::{Error, ErrorKind, Result};

/// Each takes about 256 MiB of disk.
const MOST_KEPT: usize = 4;

/// Speeds up the compiling of [programs](crate::Program::precompiled_headers) that begin with the same large includes. Clones are
/// the same.
///
/// The first program has its headers precompiled, which takes longer, and later ones with the same headers and options use that. An
/// edited header is noticed, and the disk cache works as it does without this. Programs that share this compile one at a time.
///
/// It keeps the headers of the last four kinds of program in private temporary folders, until it is dropped or the process exits.
/// It does nothing with an NVRTC before 12.8, for a program that the cache could not hold, or for one that is compiled from copies
/// of its headers, as with a byte-order mark.
#[doc(alias = "pch")]
#[derive(Clone, Default)]
pub struct PrecompiledHeaders(Arc<Mutex<State>>);

// A panic in a compilation leaves at worst a folder without headers, which the next one fills.
impl UnwindSafe for PrecompiledHeaders {}
impl RefUnwindSafe for PrecompiledHeaders {}

#[derive(Default)]
struct State {
    /// By the hash of all that the headers depend on, since NVRTC does not look at their text again. The last was used last.
    folders: VecDeque<(u128, TempDir)>,
    made: usize,
}

impl PrecompiledHeaders {
    /// One that holds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many times headers have been precompiled for it. If that grows with every program, they differ too much to gain.
    #[doc(alias("nvrtcGetPCHCreateStatus", "pch_status", "PCHStatusType"))]
    pub fn times_made(&self) -> usize {
        self.0.lock().made
    }

    pub(super) fn compile(
        &self,
        compiler: &Compiler,
        job: Job<'_>,
        key: u128,
    ) -> Result<ObjectCode> {
        let state: &mut State = &mut self.0.lock();
        let known = state
            .folders
            .iter()
            .position(|(other, _)| *other == key)
            .and_then(|at| state.folders.remove(at));
        let folder: TempDir = known
            .map_or_else(new_folder, |(_, folder)| Ok(folder))
            .map_err(|error| {
                let why = format!(
                    "cannot {}: precompiled headers need a folder in {}: {error}",
                    job.doing,
                    std::env::temp_dir().display()
                );
                Error::new(ErrorKind::Io, why).with_source(error)
            })?;
        let place: Vec<u8> = [b"--pch-dir=", folder.path().as_os_str().as_encoded_bytes()].concat();
        let mut job = Job {
            precompiled: Some(Cell::from_mut(&mut state.made)),
            ..job
        };
        job.flags.extend([
            c"--pch".into(),
            c"--pch-messages=false".into(),
            c_string(place)?,
        ]);
        let compiled = compiler.compile(job);
        state.folders.push_back((key, folder));
        state
            .folders
            .drain(..state.folders.len().saturating_sub(MOST_KEPT));
        compiled
    }
}

fn new_folder() -> std::io::Result<TempDir> {
    let folder = temporary::private_folder("cuspan-headers-")?;
    #[cfg(unix)]
    temporary::remove_at_exit(&folder);
    Ok(folder)
}

impl fmt::Debug for PrecompiledHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrecompiledHeaders").finish_non_exhaustive()
    }
}
