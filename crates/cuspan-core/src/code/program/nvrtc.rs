//! The edge to NVRTC.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;

use cuspan_sys::nvrtc::{Nvrtc, PFN_nvrtcGetPTX, PFN_nvrtcGetPTXSize, nvrtcProgram, nvrtcResult};
use cuspan_sys::{LoadError, MissingFunction};

use super::cache::KeyBuilder;
use super::includes::{standard, toolkit};
use super::object::Notes;
use super::target::Release;
use super::{ObjectCode, ObjectKind, c_string, from_c_text, predefined, probe};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Arch;

/// The first NVRTC that can stop after checking a program.
const SYNTAX_ONLY_SINCE: (u32, u32) = (12, 4);

/// The process's NVRTC.
pub(super) struct Compiler {
    table: &'static Nvrtc,
    pub(super) release: Release,
    /// What it compiles for, oldest first.
    pub(super) archs: Vec<Arch>,
    pub(super) include_folders: Vec<PathBuf>,
    /// Tells this copy from any other. The version does not, since it lacks the patch number.
    pub(super) identity: u128,
}

/// One call of the compiler.
#[derive(Clone)]
pub(super) struct Job<'a> {
    /// What an error says could not be done.
    pub(super) doing: String,
    pub(super) name: CString,
    pub(super) source: CString,
    pub(super) header_names: Vec<CString>,
    pub(super) header_texts: Vec<CString>,
    pub(super) flags: Vec<CString>,
    pub(super) expressions: Vec<String>,
    pub(super) output: ObjectKind,
    /// What counts it if it precompiles headers.
    pub(super) precompiled: Option<&'a Cell<usize>>,
}

pub(super) fn not_installed(error: LoadError) -> Error {
    Error::new(ErrorKind::MissingLibrary, error.to_string())
}

pub(super) fn too_old(error: MissingFunction) -> Error {
    Error::new(ErrorKind::Unsupported, error.to_string())
}

pub(super) fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}

/// Calls an NVRTC function, and returns early if it is missing or fails.
macro_rules! call {
    ($table:expr, $doing:expr, $name:ident($($argument:expr),*)) => {
        check($table, $table.$name().map_err(too_old)?($($argument),*), $doing)?
    };
}

impl Compiler {
    pub(super) fn load() -> Result<&'static Self> {
        static COMPILER: OnceLock<Result<Compiler>> = OnceLock::new();
        COMPILER
            .get_or_init(Self::describe)
            .as_ref()
            .map_err(Error::clone)
    }

    fn describe() -> Result<Self> {
        let table = Nvrtc::load().map_err(not_installed)?;
        let doing = "ask NVRTC what it supports";
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: each place is valid, and `numbers` has as many elements as NVRTC writes.
        let numbers = unsafe {
            call!(table, doing, nvrtcVersion(&mut major, &mut minor));
            call!(table, doing, nvrtcGetNumSupportedArchs(&mut count));
            let mut numbers: Vec<c_int> = vec![0; count as usize];
            call!(table, doing, nvrtcGetSupportedArchs(numbers.as_mut_ptr()));
            numbers
        };
        let mut archs: Vec<Arch> = numbers
            .iter()
            .map(|n| Arch::new(*n as u32 / 10, *n as u32 % 10))
            .collect();
        archs.sort();
        let (version, origin) = ((major as u32, minor as u32), table.origin());
        let release = Release {
            library: "NVRTC",
            wheel: "nvidia-cuda-nvrtc",
            version,
            origin: origin.to_string(),
        };
        let include_folders = origin
            .path()
            .map(toolkit::include_folders)
            .unwrap_or_default();
        tracing::debug!(?include_folders, "using {release}");

        // The code behind an installed resolver is part of the running program.
        let file = origin.path().map_or_else(
            || std::env::current_exe().unwrap_or_default(),
            PathBuf::from,
        );
        let mut identity = KeyBuilder::default();
        identity
            .bytes(env!("CARGO_PKG_VERSION"))
            .bytes(release.to_string())
            .path(&file)
            .stamp(&file);
        // What cuspan adds to programs is as good as part of the compiler.
        let stand_ins = standard::HEADERS.iter().copied().chain(standard::library());
        identity.list(stand_ins.flat_map(|(name, text)| [name, text]));
        identity.list(predefined::TEXTS).bytes(probe::HEADER);
        Ok(Self {
            table,
            release,
            archs,
            include_folders,
            identity: identity.finish(),
        })
    }

    pub(super) fn is_from_a_file(&self) -> bool {
        self.table.origin().path().is_some()
    }

    pub(super) fn can_precompile(&self) -> bool {
        self.table.nvrtcGetPCHCreateStatus().is_ok()
    }

    /// Calls the compiler, and returns the compiled program with the log.
    fn run(&self, job: &Job<'_>) -> Result<(Unit, String)> {
        let (table, doing) = (self.table, job.doing.as_str());
        let (names, texts, flags) = (
            pointers(&job.header_names),
            pointers(&job.header_texts),
            pointers(&job.flags),
        );
        let (source, name, count) = (
            job.source.as_ptr(),
            job.name.as_ptr(),
            names.len().min(texts.len()) as c_int,
        );
        let expressions: Vec<CString> = job
            .expressions
            .iter()
            .map(|it| c_string(&**it))
            .collect::<Result<_>>()?;
        let mut unit = Unit {
            table,
            raw: ptr::null_mut(),
        };
        // SAFETY: every string ends in a zero and outlives `unit`, and each list has the count given.
        let status = unsafe {
            call!(
                table,
                doing,
                nvrtcCreateProgram(
                    &mut unit.raw,
                    source,
                    name,
                    count,
                    texts.as_ptr(),
                    names.as_ptr()
                )
            );
            for expression in &expressions {
                call!(
                    table,
                    doing,
                    nvrtcAddNameExpression(unit.raw, expression.as_ptr())
                );
            }
            table.nvrtcCompileProgram().map_err(too_old)?(
                unit.raw,
                flags.len() as c_int,
                flags.as_ptr(),
            )
        };
        if let Some(count) = job.precompiled {
            count.set(count.get() + usize::from(unit.has_precompiled(doing)?));
        }
        let log = from_c_text(&unit.fetch(
            table.nvrtcGetProgramLogSize(),
            table.nvrtcGetProgramLog(),
            doing,
        )?);
        if status == nvrtcResult::NVRTC_ERROR_COMPILATION {
            let message = format!("cannot {doing}{}:", self.cure(&log));
            return Err(Error::new(ErrorKind::Compile, message)
                .with_library_status("NVRTC", status.0 as i32)
                .with_log(log));
        }
        check(table, status, doing).map_err(|error| error.with_log(&log))?;
        Ok((unit, log))
    }

    /// Gives each name expression with its symbol, and spends as little as it can on making code.
    pub(super) fn lower_names(&self, mut job: Job<'_>) -> Result<Vec<(String, String)>> {
        if self.release.version >= SYNTAX_ONLY_SINCE {
            job.flags.push(c"--fdevice-syntax-only".into());
        }
        let (unit, _) = self.run(&job)?;
        unit.lowered_names(&job)
    }

    pub(super) fn compile(&self, job: Job<'_>) -> Result<ObjectCode> {
        let table = self.table;
        let doing = job.doing.as_str();
        let (unit, log) = self.run(&job)?;
        let bytes = match job.output {
            ObjectKind::Ptx => unit.fetch(table.nvrtcGetPTXSize(), table.nvrtcGetPTX(), doing)?,
            ObjectKind::LtoIr => {
                unit.fetch(table.nvrtcGetLTOIRSize(), table.nvrtcGetLTOIR(), doing)?
            }
            _ => unit.fetch(table.nvrtcGetCUBINSize(), table.nvrtcGetCUBIN(), doing)?,
        };
        if bytes.is_empty() {
            let message = format!(
                "cannot {doing}: NVRTC made no {} with these flags",
                job.output
            );
            return Err(Error::new(ErrorKind::Compile, message).with_log(log));
        }
        // Only the PTX lists the kernels, and tells how each waits. It is empty for LTO IR.
        let ptx = unit
            .fetch(table.nvrtcGetPTXSize(), table.nvrtcGetPTX(), doing)
            .unwrap_or_default();
        Ok(ObjectCode::made(
            job.output,
            &bytes,
            Notes {
                log,
                names: unit.lowered_names(&job)?,
                ..Notes::from_ptx(&from_c_text(&ptx))
            },
        ))
    }

    /// What to do about a missing header of CUDA's own.
    fn cure(&self, log: &str) -> String {
        const OWN: [&str; 7] = [
            "cuda",
            "crt/",
            "nv/",
            "cub/",
            "thrust/",
            "mma.h",
            "cooperative_groups",
        ];
        let missing = log
            .split_once("open source file \"")
            .map_or("", |(_, name)| name);
        if !OWN.iter().any(|start| missing.starts_with(start)) {
            return super::allowances::cure(log)
                .map(|cure| format!(". {cure}"))
                .unwrap_or_default();
        }
        let wheels = match self.release.version.0 {
            12 => "nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12",
            _ => "nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl",
        };
        let release = &self.release;
        format!(
            ". CUDA's headers belong beside {release}: run `pip install {wheels}`, or use `include_path`"
        )
    }
}

/// An `nvrtcProgram`, or null.
struct Unit {
    table: &'static Nvrtc,
    raw: nvrtcProgram,
}

impl Unit {
    fn lowered_names(&self, job: &Job<'_>) -> Result<Vec<(String, String)>> {
        let mut lowered: Vec<(String, String)> = Vec::new();
        for text in &job.expressions {
            let expression = c_string(&**text)?;
            let mut name: *const c_char = c"".as_ptr();
            // SAFETY: the program is compiled, and the name that it gives ends in a zero and lives as long.
            let name = unsafe {
                call!(
                    self.table,
                    &job.doing,
                    nvrtcGetLoweredName(self.raw, expression.as_ptr(), &mut name)
                );
                CStr::from_ptr(name)
            };
            lowered.push((text.clone(), name.to_string_lossy().into_owned()));
        }
        Ok(lowered)
    }

    /// If there was no room for that, there will be for the next program.
    fn has_precompiled(&self, doing: &str) -> Result<bool> {
        let mut needed: usize = 0;
        // SAFETY: the program is alive, and `needed` is a valid place.
        unsafe {
            let status = self.table.nvrtcGetPCHCreateStatus().map_err(too_old)?(self.raw);
            if status == nvrtcResult::NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED {
                call!(
                    self.table,
                    doing,
                    nvrtcGetPCHHeapSizeRequired(self.raw, &mut needed)
                );
                call!(self.table, doing, nvrtcSetPCHHeapSize(needed));
            }
            Ok(status == nvrtcResult::NVRTC_SUCCESS)
        }
    }

    /// One of the outputs, through the pair of functions that NVRTC has for each.
    fn fetch(
        &self,
        size: Result<PFN_nvrtcGetPTXSize, MissingFunction>,
        get: Result<PFN_nvrtcGetPTX, MissingFunction>,
        doing: &str,
    ) -> Result<Vec<u8>> {
        let (size, get) = (size.map_err(too_old)?, get.map_err(too_old)?);
        let mut length: usize = 0;
        // SAFETY: the program is alive, and `length` is a valid place.
        check(self.table, unsafe { size(self.raw, &mut length) }, doing)?;
        let mut bytes = vec![0u8; length];
        if length > 0 {
            // SAFETY: `bytes` has the size that the pair's other function gave.
            let status = unsafe { get(self.raw, bytes.as_mut_ptr().cast()) };
            check(self.table, status, doing)?;
        }
        Ok(bytes)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        if let (false, Ok(destroy)) = (self.raw.is_null(), self.table.nvrtcDestroyProgram()) {
            // SAFETY: the program is alive, and is not used again.
            unsafe { destroy(&mut self.raw) };
        }
    }
}

fn check(table: &'static Nvrtc, status: nvrtcResult, doing: &str) -> Result<()> {
    if status == nvrtcResult::NVRTC_SUCCESS {
        return Ok(());
    }
    // SAFETY: it takes any code.
    let name = unsafe { table.nvrtcGetErrorString().map_err(too_old)?(status) };
    let name = if name.is_null() {
        c"an error"
    } else {
        // SAFETY: a name that it gives is static and ends in a zero.
        unsafe { CStr::from_ptr(name) }
    }
    .to_string_lossy();
    Err(Error::new(
        ErrorKind::Compile,
        format!(
            "cannot {doing}: {} gave {name} ({})",
            table.origin(),
            status.0
        ),
    )
    .with_library_status("NVRTC", status.0 as i32))
}
