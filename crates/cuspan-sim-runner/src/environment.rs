//! The variables and links that make a program take the simulator for NVIDIA's libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::{cannot, variable};

/// Describes the simulated machine.
pub const MACHINE_VARIABLE: &str = "CUSPAN_SIM_MACHINE";
/// The machine that is simulated unless another is chosen.
const DEFAULT_MACHINE: &str = "nvlink:2";

const NCCL: &str = "CUSPAN_LIBNCCL";

/// What the simulator stands in for: the variable that tells cuspan, and the names that other programs look for.
const LIBRARIES: [(&str, &[&str]); 4] = [
    ("CUSPAN_LIBCUDA", &["libcuda.so", "libcuda.so.1"]),
    (
        "CUSPAN_LIBNVRTC",
        &["libnvrtc.so", "libnvrtc.so.12", "libnvrtc.so.13"],
    ),
    (
        "CUSPAN_LIBCUBLASLT",
        &["libcublasLt.so", "libcublasLt.so.12", "libcublasLt.so.13"],
    ),
    (NCCL, &["libnccl.so", "libnccl.so.2"]),
];

/// The machine that the environment names, or else the default.
pub fn chosen_machine() -> String {
    match variable(MACHINE_VARIABLE) {
        Some(machine) => machine.to_string_lossy().into_owned(),
        None => DEFAULT_MACHINE.into(),
    }
}

/// The line that comes before a simulated program's output.
pub fn announcement(machine: &str) -> String {
    format!("running on the simulator ({machine}), whose times are not a GPU's")
}

/// Makes `command` and its children use the simulator in the file `library`, and makes the links that they need beside that file.
pub fn attach(command: &mut Command, library: &Path, machine: &str) -> io::Result<()> {
    command.env(MACHINE_VARIABLE, machine);
    for (name, _) in LIBRARIES {
        command.env(name, library);
    }
    // A stand-in of the user's own stays.
    if let Some(file) = variable(NCCL) {
        command.env(NCCL, file);
    }

    let folder = link_as_nvidias(library)?;
    prepend(command, "LD_LIBRARY_PATH", &folder)?;
    // For a command that builds a program which links the libraries.
    prepend(command, "LIBRARY_PATH", &folder)?;
    // Python takes NVRTC from a wheel unless the process has one.
    prepend(command, "LD_PRELOAD", Path::new("libcuda.so.1"))
}

/// Puts `first` at the start of the list of paths in the variable `name`.
fn prepend(command: &mut Command, name: &str, first: &Path) -> io::Result<()> {
    let mut paths = vec![first.to_owned()];
    if let Some(before) = variable(name) {
        paths.extend(env::split_paths(&before));
    }
    let list = env::join_paths(paths)
        .map_err(|error| cannot(format!("add {} to {name}", first.display()), error))?;
    command.env(name, list);
    Ok(())
}

/// Returns a folder in which the simulator has the names of NVIDIA's libraries. The loader sees that they are one file.
fn link_as_nvidias(library: &Path) -> io::Result<PathBuf> {
    let folder = library.with_file_name("simulated");
    let failed = |error| cannot(format!("make links in {}", folder.display()), error);
    fs::create_dir_all(&folder).map_err(failed)?;
    #[cfg(unix)]
    for name in LIBRARIES.iter().flat_map(|(_, names)| *names) {
        let target = Path::new("..").join(library.file_name().unwrap_or_default());
        match std::os::unix::fs::symlink(target, folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.map_err(failed)?,
        }
    }
    Ok(folder)
}
