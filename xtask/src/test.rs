//! `cargo xtask test`: every test, every kernel file and every example. A failure does not stop the rest.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cargo::{self, Built};
use crate::machine::Machine;
use crate::nvrtc::{self, Nvrtc};
use crate::wheels::{self, Wheels};
use crate::{example, old_driver, outside, shell, shipping, soak};

const MEMORY_CACHE: &str = "CUSPAN_MEMORY_CACHE";
const OLDER_CARD: &str = "arch=86,managed=off,register=off";
const EXAMPLE_LIMIT: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Steps {
    passed: usize,
    skipped: Vec<String>,
    failed: Vec<String>,
}

impl Steps {
    fn run(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        eprintln!("\n== {name}");
        let skips = |failed: &shell::Failed| failed.status.code() == Some(example::SKIPPED);
        match step() {
            Ok(()) => self.passed += 1,
            Err(error) if error.downcast_ref().is_some_and(skips) => self.skipped.push(name.into()),
            Err(error) => {
                eprintln!("error: {error:#}");
                self.failed.push(name.into());
            }
        }
    }

    /// A step that is skipped if its wheels cannot be installed.
    fn run_with(&mut self, wheels: &Wheels, name: &str, step: impl FnOnce() -> Result<()>) {
        self.run_if(wheels.install().map(drop), name, step);
    }

    /// A step that is skipped if what it needs is not `at_hand`, unless every step is required.
    fn run_if(&mut self, at_hand: Result<()>, name: &str, step: impl FnOnce() -> Result<()>) {
        let required =
            env::var("CUSPAN_TEST_REQUIRE_NVRTC").is_ok_and(|on| !on.is_empty() && on != "0");
        match at_hand {
            Err(error) if !required => {
                eprintln!("warning: {name}: skipped: {error:#}");
                self.skipped.push(name.into());
            }
            at_hand => self.run(name, || at_hand.and_then(|()| step())),
        }
    }
}

pub fn run(only_outside: bool) -> Result<()> {
    let mut steps = Steps::default();
    let built: Built = if only_outside {
        cargo::simulator()?
    } else {
        run_ours(&mut steps)?
    };
    if cfg!(target_os = "linux") {
        steps.run("a program that links the driver", || {
            outside::linked(&built)
        });
        steps.run_with(&wheels::CUDA_13, "a program that ships its kernels", || {
            shipping::check(&built)
        });
        steps.run("cudarc's tests and examples", || outside::cudarc(&built));
        steps.run_with(&wheels::CUDA_CORE, "a cuda.core program", || {
            outside::cuda_core(&built)
        });
    }

    let Steps {
        passed,
        skipped,
        failed,
    } = steps;
    let which = if skipped.is_empty() {
        String::new()
    } else {
        format!(" ({})", skipped.join(", "))
    };
    eprintln!(
        "\n{passed} steps passed, {} failed, {} skipped{which}",
        failed.len(),
        skipped.len()
    );
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn run_ours(steps: &mut Steps) -> Result<Built> {
    let machine = Machine::choose();
    for (version, wheels) in [("12", &wheels::CUDA_12), ("13", &wheels::CUDA_13)] {
        steps.run_with(wheels, &format!("kernel files on NVRTC {version}"), || {
            compile_kernel_files(wheels)
        });
    }

    // Without it, the one test that needs it reports itself as skipped.
    let old_driver = old_driver::install()
        .inspect_err(|error| eprintln!("warning: {error:#}"))
        .ok();
    let everything = cargo::everything()?;
    let built = Built::by(
        cargo::command("build")
            .args(&everything)
            .args(["--lib", "--bins", "--tests"]),
    )?;
    let test = |which: &str| {
        let mut test = cargo::command("test");
        test.args(&everything)
            .args([which, "--no-fail-fast"])
            .env("CUSPAN_TEST_WHEELS", wheels::folder());
        test.envs(
            old_driver
                .iter()
                .map(|library| ("CUSPAN_TEST_OLD_DRIVER", library)),
        );
        test
    };
    steps.run("unit and integration tests", || {
        shell::run(machine.prepare(test("--tests").env(MEMORY_CACHE, "1"))?)
    });
    steps.run("core's and p2p's tests without the memory cache", || {
        shell::run(machine.prepare(test("--test=core").arg("--test=p2p").env(MEMORY_CACHE, "0"))?)
    });
    steps.run(
        "the tests that run anywhere, on an older card under WSL",
        || {
            let mut test = test("--test=core");
            test.args([
                "--test=p2p",
                "--test=blas",
                "--test=cli",
                "--test=cudarc",
                "--test=sim",
            ]);
            shell::run(test.env("CUSPAN_TEST_CARD", OLDER_CARD))
        },
    );
    steps.run_if(cargo::check_nvtx(), "the tests of profiling", || {
        let mut test = cargo::command("test");
        test.args(["--package", "cuspan-core", "--all-features", "--test=core"]);
        shell::run(machine.prepare(test.args(["--", "interop::profiling"]))?)
    });
    steps.run("a short soak", || soak::run_built(&machine, &built, &[]));
    steps.run("the ordering engine under loom", || shell::run(&mut loom()));
    steps.run("doc tests", || {
        shell::run(machine.attach(&mut test("--doc"), &built)?)
    });
    steps.run("xtask's tests", || {
        shell::run(cargo::command("test").args(["--quiet", "--package", "xtask"]))
    });
    for name in example::names() {
        steps.run(&format!("example {name}"), || {
            let mut example = Command::new(built.program(&name)?);
            machine.run(example.stdin(Stdio::null()), &built, |it| {
                shell::run_within(it, EXAMPLE_LIMIT)
            })
        });
    }
    Ok(built)
}

/// The flag changes how every crate is built, so that goes to a folder of its own.
fn loom() -> Command {
    let mut test = cargo::command("test");
    test.args([
        "--package",
        "cuspan-order",
        "--test",
        "loom",
        "--target-dir",
    ])
    .arg(shell::target_dir().join("loom"));
    test.env("RUSTFLAGS", "--cfg loom");
    test
}

/// The simulator's g++ accepts programs that NVRTC rejects, so the real one must see every kernel file.
fn compile_kernel_files(wheels: &Wheels) -> Result<()> {
    let nvrtc = Nvrtc::open(wheels)?;
    let files: Vec<_> = ["crates", "examples", "docs"]
        .iter()
        .flat_map(|top| nvrtc::kernel_files(Path::new(top)))
        .collect();
    let mut rejected: usize = 0;
    for file in &files {
        if let Err(error) = nvrtc.compile(file, &["-arch=sm_90", "-rdc=true"]) {
            eprintln!("{error:#}");
            rejected += 1;
        }
    }
    ensure!(
        rejected == 0,
        "NVRTC rejects {rejected} of {} kernel files",
        files.len()
    );
    eprintln!("{} kernel files compile", files.len());
    Ok(())
}
