//! The recipe of docs/testing.md, `cuspan sim -- cargo test`, in a project that has only the installed command.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::Newcomer;

/// It passes, but its kernel writes to a buffer that the launch names as read. The system keeps only the start of its name.
const TEST: &str = r##"
use cuspan_core::{Device, LaunchConfig, Program, Result};

#[test]
fn a_test_with_a_name_of_many_bytes() -> Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let source = r#"extern "C" __global__ void store(int* out) { *out = 1; }"#;
    let store = Program::new(source).build(gpu)?.kernel("store")?;
    let out = stream.zeros::<i32>(1)?;
    // SAFETY: none, on purpose.
    unsafe { stream.launch(&store, LaunchConfig::new(1, 1), (&out,))? };
    stream.sync()
}
"##;

const EXPECTED: [&str; 4] = [
    "test result: ok. 1 passed",
    "1 x broken contract: kernel \"store\"",
    "; from thread \"a_test_with_a_name_of_many_bytes\"",
    "CUSPAN_SIM_BACKTRACE",
];

/// Adds a faulty test to a `project` that has been built, and runs it with the command that is installed in `root`.
pub fn check(newcomer: &Newcomer<'_>, project: &str, root: &str) -> Result<()> {
    let folder = newcomer.home.join(project);
    fs::create_dir_all(folder.join("tests"))?;
    fs::write(folder.join("tests/faulty.rs"), TEST)?;

    let cargo = newcomer.cargo("test");
    let mut sim = newcomer.sim(root);
    sim.arg(cargo.get_program()).args(cargo.get_args());
    sim.args(["--test", "faulty"]);
    sim.envs(super::BUILD_SETTINGS).current_dir(folder);
    let output = sim.output().context("cannot run the installed command")?;

    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    ensure!(
        output.status.code() == Some(1),
        "it ended with {}:\n{said}",
        output.status
    );
    for words in EXPECTED {
        ensure!(said.contains(words), "`{words}` is not in:\n{said}");
    }
    Ok(())
}
