//! The file in which the processes of one command leave their findings.

use std::fs::{self, File};
use std::io;
use std::path::{self, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Summary, cannot, variable};

/// Names the file that the simulator appends findings to.
pub const REPORT_VARIABLE: &str = "CUSPAN_SIM_REPORT";

/// The user's report file if the environment names one, and otherwise a temporary file.
#[derive(Debug)]
pub struct Report {
    path: PathBuf,
    /// How much of the file is from earlier commands.
    earlier_bytes: usize,
    _temporary: Option<TempDir>,
}

impl Report {
    /// Collects the findings of `command`, which has not started yet.
    pub fn collect(command: &mut Command) -> io::Result<Self> {
        let mut temporary = None;
        let path = match variable(REPORT_VARIABLE) {
            Some(file) => PathBuf::from(file),
            None => {
                let folder = TempDir::with_prefix("cuspan-findings-")
                    .map_err(|error| cannot("make a folder for the findings".into(), error))?;
                temporary.insert(folder).path().join("findings.txt")
            }
        };
        let path = path::absolute(path)?;

        // With a file that cannot be written and read back, a faulty program would pass.
        let failed = |error| cannot(format!("keep findings in {}", path.display()), error);
        if path.exists() && !path.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        let file = File::options().create(true).append(true).open(&path);
        let metadata = file.and_then(|file| file.metadata()).map_err(failed)?;

        command.env(REPORT_VARIABLE, &path);
        Ok(Self {
            path,
            earlier_bytes: metadata.len() as usize,
            _temporary: temporary,
        })
    }

    /// Reads what the command has added.
    pub fn summarize(self) -> io::Result<Summary> {
        let text = match fs::read(&self.path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(cannot(format!("read {}", self.path.display()), error)),
        };
        let added = text.get(self.earlier_bytes..).unwrap_or(&text);
        Ok(Summary::of(&String::from_utf8_lossy(added)))
    }
}
