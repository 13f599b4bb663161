//! Small programs and source folders for the tests of compiling.

use std::fs;
use std::path::PathBuf;

use cuspan_core::{Arch, Device, LaunchConfig, Module, ObjectKind, Program, Result};
use tempfile::TempDir;

pub use crate::fixture::assert_fails;

pub const ARCH: Arch = Arch::new(8, 0);

/// A kernel that stores `VALUE`.
pub const STORE: &str = "extern \"C\" __global__ void store(int* out) { *out = VALUE; }\n";

pub fn program(source: &str) -> Program {
    Program::new(source).arch(ARCH)
}

/// [`STORE`] after some lines that define `VALUE`.
pub fn store_after(lines: &str) -> Program {
    program(&format!("{lines}\n{STORE}"))
}

pub fn ptx(program: &Program) -> Result<String> {
    let code = program
        .clone()
        .arch(ARCH)
        .output(ObjectKind::Ptx)
        .compile()?;
    Ok(String::from_utf8_lossy(code.as_bytes()).into_owned())
}

/// Checks that the real NVRTC's code holds the constant `value`.
#[track_caller]
pub fn assert_stores(program: &Program, value: u32) {
    let ptx = ptx(program).unwrap();
    assert!(
        ptx.contains(&format!(", {value};")),
        "{value} is not in:\n{ptx}"
    );
}

/// Runs the module's `store`, and returns what it stores.
pub fn stored(module: &Module) -> Result<i32> {
    let stream = module.device().create_stream()?;
    let mut out = stream.zeros::<i32>(1)?;
    let store = module.kernel("store")?;
    // SAFETY: `store` writes one integer.
    unsafe { stream.launch(&store, LaunchConfig::new(1, 1), (&mut out,)) }?;
    Ok(stream.download(&out)?[0])
}

/// Builds a program for the first GPU, and returns what its `store` stores.
pub fn run(program: &Program) -> Result<i32> {
    let gpu = Device::new(0)?;
    stored(&program.clone().arch(gpu.arch()).build(gpu)?)
}

/// A temporary folder, with a space and an accent in its path.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("caf\u{e9} kernels")
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    pub fn write(&self, inside: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }
}

/// Text as various editors save it, each with the name of the form.
pub fn saved_forms(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        (
            "UTF-16LE",
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "UTF-16BE",
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ),
        (
            "Latin-1",
            text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        ),
    ]
}
