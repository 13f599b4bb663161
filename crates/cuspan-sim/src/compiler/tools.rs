//! Running the host's compiler, and wording its messages as NVRTC does.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuspan_sim_runner::INSTALL_COMPILER;

use super::headers;

/// A result, or a log that says why there is none.
pub(super) type Logged<T> = Result<T, String>;

pub(super) struct Output {
    pub(super) text: Vec<u8>,
    pub(super) log: String,
}

/// Holds source as a string with one character for each byte, so that bytes which are no UTF-8 reach the compiler as they are.
pub(super) fn from_bytes(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().copied().map(char::from).collect()
}

/// The inverse of [`from_bytes`].
pub(super) fn to_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

/// A temporary folder to compile in, which only this user can enter.
pub(super) struct Workshop(tempfile::TempDir);

impl Workshop {
    pub(super) fn new() -> Logged<Self> {
        let folder = tempfile::Builder::new()
            .prefix("cuspan-sim-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        folder
            .map(Self)
            .map_err(|error| format!("error: the simulator needs a temporary folder: {error}\n"))
    }

    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// `text` has [one character for each byte](from_bytes).
    pub(super) fn write(&self, name: impl AsRef<Path>, text: &str) -> Logged<()> {
        let path = self.path(name);
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| std::fs::write(&path, to_bytes(text)));
        written.map_err(|error| format!("error: cannot write {}: {error}\n", path.display()))
    }

    pub(super) fn read(&self, name: &str) -> Logged<Vec<u8>> {
        std::fs::read(self.path(name))
            .map_err(|error| format!("error: g++ left no {name}: {error}\n"))
    }

    pub(super) fn run(
        &self,
        tool: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Logged<Output> {
        let mut command = Command::new(tool);
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env("LC_ALL", "C")
            // The compiler's own temporary files stay private too.
            .env("TMPDIR", self.0.path())
            .stdin(Stdio::null());
        let output = command.output().map_err(|error| {
            let cure = match tool {
                "g++" => format!("; {INSTALL_COMPILER}"),
                _ => String::new(),
            };
            format!(
                "error: the simulator compiles kernels with {tool}, and cannot run it: {error}{cure}\n"
            )
        })?;
        let log = String::from_utf8_lossy(&output.stderr)
            .lines()
            .map(reword)
            .collect();
        if output.status.success() {
            Ok(Output {
                text: output.stdout,
                log,
            })
        } else {
            Err(log + "Compiled by cuspan-sim with g++, which serves a subset of CUDA C++.\n")
        }
    }

    pub(super) fn compile(
        &self,
        standard: u32,
        flags: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Logged<Output> {
        let standard = format!("-std=c++{standard:02}");
        let common = [
            &standard,
            "-nostdinc",
            "-fdiagnostics-plain-output",
            "-fno-show-column",
        ];
        let flags = flags.into_iter().map(|flag| flag.as_ref().to_owned());
        self.run("g++", common.into_iter().map(Into::into).chain(flags))
    }
}

/// What NVRTC says of an unknown name, for programs that read its log.
fn in_nvrtcs_words(message: &str) -> Option<String> {
    let (_, name, rest) = message
        .split_once('\'')
        .and_then(|(start, rest)| rest.split_once('\'').map(|it| (start, it.0, it.1)))?;
    let says = |starts: &[&str]| starts.iter().any(|start| rest.starts_with(start));
    if says(&[" is not a member of 'std'", " in namespace 'std'"]) {
        return Some(format!(" (namespace \"std\" has no member \"{name}\")"));
    }
    says(&[
        " was not declared",
        " has not been declared",
        " does not name a type",
    ])
    .then(|| format!(" (identifier \"{name}\" is undefined)"))
}

/// The header that a message says is missing.
fn missing_header(message: &str) -> Option<&str> {
    let complaint = message.strip_prefix("fatal error: ")?;
    complaint.strip_suffix(": No such file or directory")
}

/// Turns `file:3: error: …` into `file(3): error: …`.
fn reword(line: &str) -> String {
    let located = line.split_once(": ").and_then(|(place, message)| {
        let (file, number) = place.rsplit_once(':')?;
        let number: u32 = number.parse().ok()?;
        let message = match missing_header(message) {
            Some(header) => headers::not_found(header),
            None => format!("{message}{}", in_nvrtcs_words(message).unwrap_or_default()),
        };
        Some(format!("{file}({number}): {message}\n"))
    });
    located.unwrap_or_else(|| format!("{line}\n"))
}
