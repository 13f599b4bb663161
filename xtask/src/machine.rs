//! Where programs run: on the real GPU, or on the simulator.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cuspan_sim_runner::{self as runner, MACHINE_VARIABLE, Report, Summary};

use crate::cargo::{self, Built};
use crate::{probe, shell, wheels};

pub enum Machine {
    /// With the folders to add to the loader's path, for a machine that lacks NVRTC.
    Gpu(Vec<PathBuf>),
    /// With its specification.
    Simulated(String),
}

impl Machine {
    /// The GPU, unless there is none or a simulated machine has been chosen. Says so if it is simulated.
    pub fn choose() -> Self {
        match runner::variable(MACHINE_VARIABLE) {
            Some(_) => Self::simulated(""),
            None if probe::real_gpu() => Self::Gpu(spare_compilers()),
            None => Self::simulated("no GPU: "),
        }
    }

    /// For `what` makes no sense on the simulator.
    pub fn real(what: &str) -> Result<Self> {
        ensure!(
            probe::real_gpu(),
            "{what} needs a real GPU; `cargo xtask bundle` builds it for another machine"
        );
        ensure!(
            runner::variable(MACHINE_VARIABLE).is_none(),
            "{what} refuses the simulator; unset {MACHINE_VARIABLE}"
        );
        Ok(Self::choose())
    }

    /// `why` starts the line that announces it.
    fn simulated(why: &str) -> Self {
        let spec = runner::chosen_machine();
        eprintln!("{why}{}", runner::announcement(&spec));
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
            runner::attach(command, built.simulator()?, spec)?;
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
        findings.check()?;
        result
    }

    /// The same, but it leaves judging the findings to the caller.
    pub fn observe<T>(
        &self,
        command: &mut Command,
        built: &Built,
        run: impl FnOnce(&mut Command) -> T,
    ) -> Result<(T, Summary)> {
        let report = Report::collect(command)?;
        let result = run(self.attach(command, built)?);
        Ok((result, report.summarize()?))
    }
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
