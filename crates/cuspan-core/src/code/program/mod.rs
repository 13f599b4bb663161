//! From CUDA C++ to object code. Only the `build` methods need a GPU.

mod allowances;
mod cache;
mod compile;
mod includes;
mod linker;
mod macro_value;
mod nvrtc;
mod object;
mod options;
mod precompiled;
mod predefined;
mod probe;
mod target;
mod temporary;
mod text;

use std::ffi::CString;
use std::fmt;
use std::path::{self, Path, PathBuf};

pub use linker::Linker;
pub(crate) use macro_value::spell as spell_macro_value;
pub use object::{ObjectCode, ObjectKind};
pub use options::CppStandard;
pub use precompiled::PrecompiledHeaders;

use crate::code::Module;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Arch, Device};
use nvrtc::Compiler;
use options::Options;
use target::Target;

/// CUDA C++ source with its options, which NVRTC compiles at run time.
///
/// [`build`](Self::build) gives a [`Module`] for a GPU. [`compile`](Self::compile) stops at [`ObjectCode`] and
/// needs no GPU. Both keep their results in a disk cache. A bad option is reported by these two, not by the
/// method that set it.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, Program};
///
/// let source = "template <class T> __global__ void fill(T* out) { out[threadIdx.x] = VALUE; }";
/// let program = Program::new(source).define("VALUE", 7).name_expression("fill<float>");
/// let fill = program.build(Device::new(0)?)?.kernel("fill<float>")?;
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias("nvrtcProgram", "ProgramOptions", "CompileOptions"))]
#[derive(Clone)]
#[must_use]
pub struct Program {
    source: Vec<u8>,
    name: PathBuf,
    options: Options,
}

impl Program {
    /// A program from source text. Its `#include "…"` falls back on the working folder if no other place has the header.
    #[doc(alias = "nvrtcCreateProgram")]
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into().into_bytes(),
            name: "program.cu".into(),
            options: Options::default(),
        }
    }

    /// A program from a file, whose folder is searched for includes and whose name appears in logs.
    ///
    /// The file and its headers may have any line ends. A byte-order mark selects UTF-8 or UTF-16, and other bytes reach the
    /// compiler as they are.
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if the file cannot be read, and [`ErrorKind::InvalidInput`] if it is no text or has more than
    /// 64 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source =
            text::decode_source(&text::read(path).map_err(|error| unreadable(path, error))?)
                .map_err(|why| {
                    Error::invalid(format!("cannot read {} as CUDA C++: {why}", path.display()))
                })?;
        let mut folder = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        folder.pop();
        Ok(Self {
            source,
            name: path.to_owned(),
            options: Options::default(),
        }
        .include_path(folder))
    }

    /// Sets the file name that logs and debuggers show. The default is `program.cu`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into().into();
        self
    }

    /// Sets the C++ standard. NVRTC's default is C++17.
    pub fn standard(mut self, standard: CppStandard) -> Self {
        self.options.standard = Some(standard);
        self
    }

    /// Sets the architecture. [`compile`](Self::compile) needs one; [`build`](Self::build) otherwise takes the
    /// GPU's.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.options.arch = Some(arch);
        self
    }

    /// Sets what is made: a cubin (the default), PTX, or the IR that a [`Linker`] optimises across programs.
    pub fn output(mut self, kind: ObjectKind) -> Self {
        self.options.output = kind;
        self
    }

    /// Defines a macro, replacing an earlier one of that name.
    ///
    /// An `f32` becomes a C++ `float` and an `f64` a `double`, each with exactly its value. Anything else is pasted as it prints.
    #[doc(alias = "define_macro")]
    pub fn define(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        set(
            &mut self.options.defines,
            name.into(),
            macro_value::spell(&value),
        );
        self
    }

    /// Adds a folder to search for includes, after those added before and ahead of CUDA's own.
    pub fn include_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.include_paths.push(folder.into());
        self
    }

    /// Adds a header from memory. It serves every `#include` that spells exactly `name`, ahead of any file.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        set(&mut self.options.headers, name.into(), text.into());
        self
    }

    /// Trades accuracy for speed in single-precision arithmetic, as `nvcc --use_fast_math` does.
    #[doc(alias = "use_fast_math")]
    pub fn fast_math(mut self, on: bool) -> Self {
        self.options.fast_math = on;
        self
    }

    /// Keeps line numbers for profilers and compute-sanitizer. The code stays optimised.
    #[doc(alias = "lineinfo")]
    pub fn line_info(mut self, on: bool) -> Self {
        self.options.line_info = on;
        self
    }

    /// Makes code that may call other programs' device functions, for a [`Linker`] to join.
    #[doc(alias = "relocatable_device_code")]
    pub fn relocatable(mut self, on: bool) -> Self {
        self.options.relocatable = on;
        self
    }

    /// Passes one option to NVRTC as it is, such as `--maxrregcount=64`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.options.flags.push(flag.into());
        self
    }

    /// Instantiates a kernel or variable whose name C++ mangles, such as `fill<float>` or `ops::scale`. The
    /// module then finds it by the same expression.
    #[doc(alias = "nvrtcAddNameExpression")]
    pub fn name_expression(mut self, expression: impl Into<String>) -> Self {
        let expression = expression.into();
        if !self.options.expressions.contains(&expression) {
            self.options.expressions.push(expression);
        }
        self
    }

    /// Sets whether the disk cache is used, which it is by default.
    #[doc(alias(
        "ProgramCacheResource",
        "FileStreamProgramCache",
        "InMemoryProgramCache"
    ))]
    #[doc(alias = "make_program_cache_key")]
    pub fn cache(mut self, on: bool) -> Self {
        self.options.cache = on;
        self
    }

    /// Shares the work on its first includes with the other programs that are given `headers`.
    pub fn precompiled_headers(mut self, headers: &PrecompiledHeaders) -> Self {
        self.options.precompiled = Some(headers.clone());
        self
    }

    /// Compiles for the architecture that [`arch`](Self::arch) has set. This needs no GPU and no driver.
    ///
    /// # Errors
    /// [`ErrorKind::Compile`] with the compiler's [log](Error::log); [`ErrorKind::InvalidInput`] for a bad
    /// option or no architecture; [`ErrorKind::MissingLibrary`] without NVRTC; [`ErrorKind::Unsupported`] if
    /// NVRTC does not know the architecture.
    #[doc(alias("nvrtcCompileProgram", "compile_ptx", "compile_ptx_with_opts"))]
    pub fn compile(&self) -> Result<ObjectCode> {
        let why = "it has no architecture: set one with `arch`, or `build` it for a device";
        let arch = self
            .options
            .arch
            .ok_or_else(|| self.refusal(ErrorKind::InvalidInput, why))?;
        compile::run(
            self,
            Compiler::load()?,
            Target {
                arch,
                kind: self.options.output,
            },
        )
    }

    /// Compiles for a GPU and loads the result there.
    ///
    /// It makes a cubin, which any driver of NVRTC's major version loads. For a GPU that is newer than NVRTC
    /// it makes PTX, which the driver translates.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile) and [`Module::load`], and [`ErrorKind::Unsupported`] if NVRTC is
    /// too new for the driver or the GPU.
    pub fn build(&self, device: Device) -> Result<Module> {
        Module::load(&self.compile_for(device)?, device)
    }

    /// Like [`build`](Self::build), into a given context.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_in(&self, context: &crate::runtime::Context) -> Result<Module> {
        Module::load_in(&self.compile_for(context.device())?, context)
    }

    fn compile_for(&self, device: Device) -> Result<ObjectCode> {
        let (compiler, kind) = (Compiler::load()?, self.options.output);
        if kind == ObjectKind::LtoIr {
            let why = "a GPU cannot load LTO IR: `compile` it, and give it to a `Linker`";
            return Err(self.refusal(ErrorKind::InvalidInput, why));
        }
        let unsupported = |why: String| {
            Error::new(
                ErrorKind::Unsupported,
                format!("cannot build {} for {device}: {why}", self.name.display()),
            )
        };
        target::check_driver(&compiler.release, crate::driver::driver_version()?)
            .map_err(unsupported)?;
        let target = match self.options.arch {
            Some(arch) => Target { arch, kind },
            None => Target::for_gpu(device.arch(), kind, &compiler.release, &compiler.archs)
                .map_err(unsupported)?,
        };
        compile::run(self, compiler, target)
    }

    fn refusal(&self, kind: ErrorKind, why: impl fmt::Display) -> Error {
        Error::new(
            kind,
            format!("cannot compile {}: {why}", self.name.display()),
        )
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.name)
            .field("arch", &self.options.arch)
            .finish_non_exhaustive()
    }
}

fn set(pairs: &mut Vec<(String, String)>, name: String, value: String) {
    pairs.retain(|(earlier, _)| *earlier != name);
    pairs.push((name, value));
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("cannot read {}: {error}", path.display()),
    )
    .with_source(error)
}

fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|error| {
        Error::invalid(format!(
            "{:?} has a NUL character",
            String::from_utf8_lossy(&error.into_vec())
        ))
    })
}

/// Text from a C library, which ends in a zero and may be no UTF-8.
fn from_c_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\0')
        .to_owned()
}
