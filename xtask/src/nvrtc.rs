//! The project's kernel files, and compiling them with the NVRTC of some wheels.
//!
//! This does not go through cuspan-sys, which has one NVRTC for each process and is made by xtask.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{fs, ptr};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::shell;
use crate::wheels::Wheels;

/// The standard headers that `Program` supplies, each as `<name.h>` and as `<cname>`.
const STANDARD_HEADERS: &str = "crates/cuspan-core/src/code/program/include";

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// The `.cu` files under a folder, relative to the workspace. `*.bad.cu` must not compile, and `*.host.cu` is
/// for nvcc, so those are left out.
pub fn kernel_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = Vec::new();
    for entry in shell::entries(&shell::root().join(folder)) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if entry.is_dir() && name != "target" {
            files.extend(kernel_files(&folder.join(&*name)));
        } else if name.ends_with(".cu") && !name.ends_with(".bad.cu") && !name.ends_with(".host.cu")
        {
            files.push(folder.join(&*name));
        }
    }
    files
}

pub struct Nvrtc {
    library: &'static Library,
    includes: Vec<PathBuf>,
    header_names: Vec<CString>,
    header_texts: Vec<CString>,
}

impl Nvrtc {
    pub fn open(wheels: &Wheels) -> Result<Self> {
        let open = |file: &Path| -> Result<&'static Library> {
            // SAFETY: this runs the initialisers of a library from NVIDIA's pinned wheels.
            let library = unsafe { Library::new(file) };
            Ok(Box::leak(
                library
                    .with_context(|| format!("cannot load {}", file.display()))?
                    .into(),
            ))
        };
        let file = wheels.nvrtc()?;
        // NVRTC opens its built-ins by bare name.
        for neighbour in shell::entries(file.parent().unwrap_or(&file)) {
            if neighbour.to_string_lossy().contains("libnvrtc-builtins.so") {
                open(&neighbour)?;
            }
        }
        let wheels = shell::entries(&wheels.install()?);
        let includes: Vec<PathBuf> = wheels
            .iter()
            .flat_map(|wheel| [wheel.join("include"), wheel.join("include/cccl")])
            .collect();
        let (mut header_names, mut header_texts) = (Vec::new(), Vec::new());
        for header in shell::entries(&shell::root().join(STANDARD_HEADERS)) {
            let stem = header.file_stem().unwrap_or_default().display();
            for name in [format!("{stem}.h"), format!("c{stem}")] {
                header_names.push(CString::new(name)?);
                header_texts.push(CString::new(fs::read(&header)?)?);
            }
        }
        Ok(Self {
            library: open(&file)?,
            includes,
            header_names,
            header_texts,
        })
    }

    /// Compiles a file of the workspace, and gives its PTX.
    pub fn compile(&self, file: &Path, flags: &[&str]) -> Result<String> {
        let (name, path) = (file.display().to_string(), shell::root().join(file));
        let source =
            CString::new(fs::read(&path)?).with_context(|| format!("cannot compile {name}"))?;
        let folders = path
            .parent()
            .into_iter()
            .chain(self.includes.iter().map(PathBuf::as_path));
        let includes = folders.map(|folder| format!("-I{}", folder.display()));
        let flags = flags.iter().map(|flag| flag.to_string()).chain(includes);
        let flags: Vec<CString> = flags.map(CString::new).collect::<Result<_, _>>()?;
        let [flags, names, texts] =
            [&flags, &self.header_names, &self.header_texts].map(|strings| {
                strings
                    .iter()
                    .map(|string| string.as_ptr())
                    .collect::<Vec<_>>()
            });
        let (label, count) = (CString::new(name.as_str())?, names.len().try_into()?);
        let mut program: Program = ptr::null_mut();
        // SAFETY: the types are NVRTC's signatures, every string ends in a zero, and `program` is used only
        // between its creation and its destruction.
        let (code, log, ptx) = unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            let code = create(
                &mut program,
                source.as_ptr(),
                label.as_ptr(),
                count,
                texts.as_ptr(),
                names.as_ptr(),
            );
            ensure!(code == 0, "NVRTC cannot take {name} (error {code})");
            let compile = self.library.get::<Compile>("nvrtcCompileProgram")?;
            let code = compile(program, flags.len().try_into()?, flags.as_ptr());
            let outputs = (
                code,
                self.text(program, "ProgramLog"),
                self.text(program, "PTX"),
            );
            self.library.get::<Destroy>("nvrtcDestroyProgram")?(&mut program);
            outputs
        };
        if code != 0 {
            eprintln!("{}", log?.trim_end());
            bail!("{name} does not compile");
        }
        ptx
    }

    /// # Safety
    /// `program` is alive, and NVRTC has `nvrtcGet{what}` for text.
    unsafe fn text(&self, program: Program, what: &str) -> Result<String> {
        let mut size: usize = 0;
        // SAFETY: by the contract, and the buffer has the size that NVRTC asked for.
        let bytes = unsafe {
            self.library
                .get::<Get<usize>>(&format!("nvrtcGet{what}Size"))?(program, &mut size);
            let mut bytes = vec![0u8; size + 1];
            let code = self.library.get::<Get<u8>>(&format!("nvrtcGet{what}"))?(
                program,
                bytes.as_mut_ptr(),
            );
            ensure!(code == 0, "nvrtcGet{what} failed (error {code})");
            bytes
        };
        Ok(String::from_utf8_lossy(&bytes)
            .trim_end_matches('\0')
            .to_owned())
    }
}
