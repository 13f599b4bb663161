//! Where programs run: on the real GPU, or on the simulator. Also `cargo xtask sim`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Built};
use crate::findings::Findings;
use crate::{probe, shell, wheels};

const MACHINE: &str = "CUSPAN_SIM_MACHINE";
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

pub enum Machine {
    /// With the folders to add to the loader's path, for a machine that lacks NVRTC.
    Gpu(Vec<PathBuf>),
    /// With its specification.
    Simulated(String),
}

/// `cargo xtask sim`.
pub fn simulate(spec: Option<&str>, words: &[OsString]) -> Result<()> {
    let machine = Machine::simulated(spec, "");
    let built = cargo::simulator()?;
    let mut command = Command::new(&words[0]);
    machine.run(command.args(&words[1..]), &built, shell::run)
}

impl Machine {
    /// The GPU, unless there is none or a simulated machine has been chosen. Says so if it is simulated.
    pub fn choose() -> Self {
        match chosen() {
            Some(_) => Self::simulated(None, ""),
            None if probe::real_gpu() => Self::Gpu(spare_compilers()),
            None => Self::simulated(None, "no GPU: "),
        }
    }

    /// For `what` makes no sense on the simulator.
    pub fn real(what: &str) -> Result<Self> {
        ensure!(
            probe::real_gpu(),
            "{what} needs a real GPU; `cargo xtask bundle` builds it for another machine"
        );
        ensure!(
            chosen().is_none(),
            "{what} refuses the simulator; unset {MACHINE}"
        );
        Ok(Self::choose())
    }

    /// `why` starts the line that announces it.
    pub fn simulated(spec: Option<&str>, why: &str) -> Self {
        let spec = spec
            .map(str::to_owned)
            .or_else(chosen)
            .unwrap_or_else(|| "nvlink:2".into());
        eprintln!("{why}running on the simulator ({spec}), whose times are not a GPU's");
        Self::Simulated(spec)
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulated(_))
    }

    /// A `cargo build` for a program that will run here. It builds the simulator too if that is needed.
    pub fn build(&self) -> Command {
        if !self.is_simulated() {
            return cargo::optimised_build();
        }
        let mut build = cargo::command("build");
        build.args(["--package", "cuspan-sim"]);
        build
    }

    /// Sets what any program needs here, but leaves the choice of driver to it.
    pub fn prepare<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        for (variable, folder) in [
            ("CUSPAN_CACHE_DIR", "kernel-cache"),
            ("CUSPAN_SIM_CACHE_DIR", "sim-cache"),
        ] {
            if env::var_os(variable).is_none() {
                command.env(variable, shell::target_dir().join(folder));
            }
        }
        if let Self::Gpu(folders) = self
            && !folders.is_empty()
        {
            let before = env::var_os("LD_LIBRARY_PATH");
            let folders = before
                .iter()
                .flat_map(env::split_paths)
                .chain(folders.iter().cloned());
            command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
        }
        Ok(command)
    }

    /// Makes a program use this machine's driver.
    pub fn attach<'a>(&self, command: &'a mut Command, built: &Built) -> Result<&'a mut Command> {
        if let Self::Simulated(spec) = self {
            let library = built.simulator()?;
            command
                .envs(LIBRARIES.map(|(variable, _)| (variable, library)))
                .env(MACHINE, spec);
            // A stand-in of the user's own stays.
            command.envs(
                env::var_os(NCCL)
                    .filter(|file| !file.is_empty())
                    .map(|file| (NCCL, file)),
            );
            let folder: PathBuf = link_as_nvidias(library)?;
            // The second is for a command that builds a program which links them. The third is for Python, which takes NVRTC from
            // a wheel unless the process has one.
            for (variable, first) in [
                ("LD_LIBRARY_PATH", &*folder),
                ("LIBRARY_PATH", &folder),
                ("LD_PRELOAD", Path::new("libcuda.so.1")),
            ] {
                let before = env::var_os(variable).filter(|value| !value.is_empty());
                command.env(
                    variable,
                    env::join_paths(
                        [first.to_owned()]
                            .into_iter()
                            .chain(before.iter().flat_map(env::split_paths)),
                    )?,
                );
            }
        }
        self.prepare(command)
    }

    /// Runs a program here through `run`. A finding of the simulator fails it.
    pub fn run(
        &self,
        command: &mut Command,
        built: &Built,
        run: impl FnOnce(&mut Command) -> Result<()>,
    ) -> Result<()> {
        let (result, findings) = self.observe(command, built, run)?;
        findings.check().and(result)
    }

    /// The same, but it leaves judging the findings to the caller.
    pub fn observe<T>(
        &self,
        command: &mut Command,
        built: &Built,
        run: impl FnOnce(&mut Command) -> T,
    ) -> Result<(T, Findings)> {
        let own = shell::target_dir().join(format!("findings-{}.txt", process::id()));
        let wanted = env::var_os("CUSPAN_SIM_REPORT").filter(|file| !file.is_empty());
        let report = std::path::absolute(wanted.map_or_else(|| own.clone(), PathBuf::from))?;
        let before: usize = fs::read(&report).map_or(0, |text| text.len());
        let result: T = run(self
            .attach(command, built)?
            .env("CUSPAN_SIM_REPORT", &report));
        let text: Vec<u8> = fs::read(&report).unwrap_or_default();
        let _ = fs::remove_file(own);
        Ok((
            result,
            Findings::of(&String::from_utf8_lossy(
                text.get(before..).unwrap_or(&text),
            )),
        ))
    }
}

/// Gives a folder in which the simulator has the names of NVIDIA's libraries. The loader sees that they are one file.
fn link_as_nvidias(simulator: &Path) -> Result<PathBuf> {
    let folder: PathBuf = simulator.with_file_name("simulated");
    fs::create_dir_all(&folder)?;
    #[cfg(unix)]
    for name in LIBRARIES.iter().flat_map(|(_, names)| *names) {
        let target: PathBuf = Path::new("..").join(simulator.file_name().unwrap_or_default());
        match std::os::unix::fs::symlink(target, folder.join(name)) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            made => made.with_context(|| format!("cannot make {name} in {}", folder.display()))?,
        }
    }
    Ok(folder)
}

fn chosen() -> Option<String> {
    env::var(MACHINE).ok().filter(|spec| !spec.is_empty())
}

/// The library folders of NVIDIA's wheels, if the machine shows no sign of an NVRTC of its own. There is one
/// for each major version, and cuspan takes the driver's.
fn spare_compilers() -> Vec<PathBuf> {
    // SAFETY: this runs the initialisers of NVIDIA's library, if there is one.
    let loads = |name| unsafe { libloading::Library::new(name) }.is_ok();
    if ["CUSPAN_LIBNVRTC", "CUDA_HOME", "CUDA_PATH"]
        .iter()
        .any(|name| env::var_os(name).is_some())
        || Path::new("/usr/local/cuda/bin/nvcc").exists()
        || ["libnvrtc.so.13", "libnvrtc.so.12"].into_iter().any(loads)
    {
        return Vec::new();
    }
    let install = || -> Result<Vec<PathBuf>> {
        let roots = [wheels::CUDA_13.install()?, wheels::CUDA_12.install()?];
        Ok(roots
            .iter()
            .flat_map(|root| shell::entries(root))
            .map(|wheel| wheel.join("lib"))
            .collect())
    };
    install()
        .context("this machine may lack NVRTC")
        .unwrap_or_else(|error| {
            eprintln!("warning: {error:#}");
            Vec::new()
        })
}
