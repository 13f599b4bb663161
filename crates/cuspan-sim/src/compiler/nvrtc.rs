//! NVRTC's functions.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use cuspan_sys::nvrtc::{self as sys, nvrtcProgram as Handle, nvrtcResult as Code};

use super::options::{Options, supported_archs};
use super::preprocess::Source;
use super::tools::{self, Logged};
use super::{build, image};
use crate::api::{exports, list};
use crate::code::refuse;
use crate::driver::Scope;
use crate::machine::driver_version;

type Answer<T = ()> = Result<T, Code>;

const INVALID_INPUT: Code = Code::NVRTC_ERROR_INVALID_INPUT;

const NO_BUNDLE: &CStr = c"the simulator has no bundled headers to install";

const NOT_FOR_BUILD_SCRIPTS: &str = "error: the simulator does not compile for a build script, since cargo would keep \
    its code for builds that run on a GPU. Give the build script the real NVRTC\n";

const CODES: [&CStr; 19] = [
    c"NVRTC_SUCCESS",
    c"NVRTC_ERROR_OUT_OF_MEMORY",
    c"NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
    c"NVRTC_ERROR_INVALID_INPUT",
    c"NVRTC_ERROR_INVALID_PROGRAM",
    c"NVRTC_ERROR_INVALID_OPTION",
    c"NVRTC_ERROR_COMPILATION",
    c"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
    c"NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
    c"NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
    c"NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
    c"NVRTC_ERROR_INTERNAL_ERROR",
    c"NVRTC_ERROR_TIME_FILE_WRITE_FAILED",
    c"NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED",
    c"NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED",
    c"NVRTC_ERROR_PCH_CREATE",
    c"NVRTC_ERROR_CANCELLED",
    c"NVRTC_ERROR_TIME_TRACE_FILE_WRITE_FAILED",
    c"NVRTC_ERROR_BUSY",
];

/// Asked during a compilation whether to cancel it, and what it is passed.
type Flow = (FlowCallback, *mut c_void);
type FlowCallback = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

/// Only kept and reported, since no header is precompiled.
static HEAP_SIZE: AtomicUsize = AtomicUsize::new(256 << 20);

struct Program {
    source: Source,
    /// Ends in a zero.
    log: Vec<u8>,
    compiled: Option<Compiled>,
    flow: Option<Flow>,
}

struct Compiled {
    ptx: Vec<u8>,
    cubin: Vec<u8>,
    lowered: Vec<CString>,
}

impl Program {
    fn compile(&mut self, options: &[String]) -> Answer {
        if let Some((cancels, payload)) = self.flow {
            // SAFETY: the program gave the function for this, with its payload.
            if unsafe { cancels(payload, std::ptr::null_mut()) } == 1 {
                return Err(Code::NVRTC_ERROR_CANCELLED);
            }
        }
        let options =
            Options::parse(options).map_err(|log| (Code::NVRTC_ERROR_INVALID_OPTION, log));
        let built = |options| {
            self.build(&options)
                .map_err(|log| (Code::NVRTC_ERROR_COMPILATION, log))
        };
        let (answer, log) = match options.and_then(built) {
            Ok((compiled, log)) => (Ok(compiled), log),
            Err((code, log)) => (Err(code), log),
        };
        self.log = (log + "\0").into();
        self.compiled = Some(answer?);
        Ok(())
    }

    fn build(&self, options: &Options) -> Logged<(Compiled, String)> {
        if cuspan_sys::declare::is_in_build_script() {
            return Err(NOT_FOR_BUILD_SCRIPTS.into());
        }
        let (unit, warnings) = self.source.preprocess(options)?;
        let super::Built { contents, library } = build::build(&unit)?;
        // SAFETY: these are the kernels that the compiler found.
        let types = unsafe { crate::kernel::parameter_types(&library, contents.kernels.len()) }?;
        let entries = contents.kernels.iter().zip(&types).map(|(kernel, types)| {
            image::entry(
                &kernel.symbol,
                types,
                contents.waiting.contains(&kernel.symbol),
            )
        });
        let mut compiled = Compiled {
            ptx: image::ptx(&unit, options.target, &entries.collect::<String>()),
            cubin: if options.target.is_virtual {
                Vec::new()
            } else {
                image::cubin(&unit, options.target)
            },
            lowered: contents
                .lowered
                .into_iter()
                .flat_map(CString::new)
                .collect(),
        };
        if options.is_syntax_only {
            compiled.ptx.clear();
            compiled.cubin.clear();
        }
        Ok((
            compiled,
            if options.warns {
                warnings + &contents.warnings
            } else {
                String::new()
            },
        ))
    }

    fn compiled(&self) -> Answer<&Compiled> {
        self.compiled
            .as_ref()
            .ok_or(Code::NVRTC_ERROR_INVALID_PROGRAM)
    }
}

/// # Safety
/// `handle` must be null, or a live program that no other thread uses.
unsafe fn program<'a>(handle: Handle) -> Answer<&'a mut Program> {
    // SAFETY: the caller's promise.
    unsafe { handle.cast::<Program>().as_mut() }.ok_or(Code::NVRTC_ERROR_INVALID_PROGRAM)
}

/// # Safety
/// `first` must be null, or point to `count` texts that are each null or end in a zero.
unsafe fn texts(
    first: *const *const c_char,
    count: c_int,
    read: unsafe fn(*const c_char) -> Answer<String>,
) -> Answer<Vec<String>> {
    // SAFETY: the caller's promise.
    unsafe {
        let all =
            list(first, count.try_into().map_err(|_| INVALID_INPUT)?).map_err(|_| INVALID_INPUT)?;
        all.iter().map(|one| read(*one)).collect()
    }
}

/// # Safety
/// `text` must be null, or end in a zero.
unsafe fn text(text: *const c_char) -> Answer<String> {
    // SAFETY: the caller's promise.
    (!text.is_null())
        .then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
        .ok_or(INVALID_INPUT)
}

/// Like [`text`], with [one character for each byte](tools::from_bytes).
///
/// # Safety
/// `text` must be null, or end in a zero.
unsafe fn source_text(text: *const c_char) -> Answer<String> {
    if text.is_null() {
        return Err(INVALID_INPUT);
    }
    // SAFETY: the caller's promise.
    Ok(tools::from_bytes(
        unsafe { CStr::from_ptr(text) }.to_bytes(),
    ))
}

/// # Safety
/// `out` must be null, or have room for the values.
unsafe fn give<T: Copy>(out: *mut T, values: &[T]) -> Answer {
    // SAFETY: the caller's promise.
    (!out.is_null())
        .then(|| unsafe { out.copy_from_nonoverlapping(values.as_ptr(), values.len()) })
        .ok_or(INVALID_INPUT)
}

fn answer(body: impl FnOnce() -> Answer) -> Code {
    let _scope = Scope::enter();
    body().err().unwrap_or(Code::NVRTC_SUCCESS)
}

/// Precompiled headers and the flow callback came with 12.8.
pub(crate) fn function_of_this_version(name: &str) -> Option<usize> {
    let is_newer: bool = name.contains("PCH") || name.contains("Flow");
    function(name).filter(|_| !is_newer || driver_version() >= 12080)
}

/// NVRTC has no code for what is not supported.
fn not_modelled(name: &str) -> Code {
    answer(|| {
        refuse(name);
        Err(Code::NVRTC_ERROR_INTERNAL_ERROR)
    })
}

exports! {
    nvrtcGetErrorString: PFN_nvrtcGetErrorString = |code: Code| -> *const c_char {
        CODES.get(code.0 as usize).unwrap_or(&c"NVRTC_ERROR unknown").as_ptr()
    }
    nvrtcVersion: PFN_nvrtcVersion = |major: *mut c_int, minor: *mut c_int| -> Code {
        answer(|| give(major, &[driver_version() / 1000]).and(give(minor, &[driver_version() % 1000 / 10])))
    }
    nvrtcGetNumSupportedArchs: PFN_nvrtcGetNumSupportedArchs = |out: *mut c_int| -> Code {
        answer(|| give(out, &[supported_archs().len() as c_int]))
    }
    nvrtcGetSupportedArchs: PFN_nvrtcGetSupportedArchs = |out: *mut c_int| -> Code {
        answer(|| give(out.cast(), &supported_archs()))
    }
    nvrtcCreateProgram: PFN_nvrtcCreateProgram = |
        out: *mut Handle,
        source: *const c_char,
        name: *const c_char,
        count: c_int,
        headers: *const *const c_char,
        names: *const *const c_char
    | -> Code {
        answer(|| {
            let out = out.as_mut().ok_or(Code::NVRTC_ERROR_INVALID_PROGRAM)?;
            let source = Source {
                name: text(name).ok().filter(|name| !name.is_empty()).unwrap_or("default_program".into()),
                text: source_text(source)?,
                headers: texts(names, count, text)?.into_iter().zip(texts(headers, count, source_text)?).collect(),
                name_expressions: Vec::new(),
            };
            *out = Box::into_raw(Box::new(Program { source, log: vec![0], compiled: None, flow: None })).cast();
            Ok(())
        })
    }
    nvrtcDestroyProgram: PFN_nvrtcDestroyProgram = |place: *mut Handle| -> Code {
        answer(|| {
            let handle = std::mem::take(place.as_mut().ok_or(Code::NVRTC_ERROR_INVALID_PROGRAM)?);
            program(handle).map(|_| drop(Box::from_raw(handle.cast::<Program>())))
        })
    }
    nvrtcAddNameExpression: PFN_nvrtcAddNameExpression = |handle: Handle, name: *const c_char| -> Code {
        answer(|| {
            let program = program(handle)?;
            if program.compiled.is_some() {
                return Err(Code::NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
            }
            program.source.name_expressions.push(text(name)?);
            Ok(())
        })
    }
    nvrtcCompileProgram: PFN_nvrtcCompileProgram = |
        handle: Handle,
        count: c_int,
        options: *const *const c_char
    | -> Code {
        answer(|| program(handle)?.compile(&texts(options, count, text)?))
    }
    nvrtcGetLoweredName: PFN_nvrtcGetLoweredName = |
        handle: Handle,
        name: *const c_char,
        out: *mut *const c_char
    | -> Code {
        answer(|| {
            let (Program { source, compiled, .. }, name) = (program(handle)?, text(name)?);
            let compiled = compiled.as_ref().ok_or(Code::NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION)?;
            let index = source.name_expressions.iter().position(|added| *added == name);
            give(out, &[compiled.lowered[index.ok_or(Code::NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID)?].as_ptr()])
        })
    }
    nvrtcGetProgramLogSize: PFN_nvrtcGetProgramLogSize = |handle: Handle, out: *mut usize| -> Code {
        answer(|| give(out, &[program(handle)?.log.len()]))
    }
    nvrtcGetProgramLog: PFN_nvrtcGetProgramLog = |handle: Handle, out: *mut c_char| -> Code {
        answer(|| give(out.cast(), &program(handle)?.log))
    }
    nvrtcGetPTXSize: PFN_nvrtcGetPTXSize = |handle: Handle, out: *mut usize| -> Code {
        answer(|| give(out, &[program(handle)?.compiled()?.ptx.len()]))
    }
    nvrtcGetPTX: PFN_nvrtcGetPTX = |handle: Handle, out: *mut c_char| -> Code {
        answer(|| give(out.cast(), &program(handle)?.compiled()?.ptx))
    }
    nvrtcGetCUBINSize: PFN_nvrtcGetCUBINSize = |handle: Handle, out: *mut usize| -> Code {
        answer(|| give(out, &[program(handle)?.compiled()?.cubin.len()]))
    }
    nvrtcGetCUBIN: PFN_nvrtcGetCUBIN = |handle: Handle, out: *mut c_char| -> Code {
        answer(|| give(out.cast(), &program(handle)?.compiled()?.cubin))
    }
    nvrtcSetFlowCallback: PFN_nvrtcSetFlowCallback = |
        handle: Handle,
        callback: Option<FlowCallback>,
        payload: *mut c_void
    | -> Code {
        answer(|| {
            program(handle)?.flow = Some((callback.ok_or(INVALID_INPUT)?, payload));
            Ok(())
        })
    }
    nvrtcGetPCHCreateStatus: PFN_nvrtcGetPCHCreateStatus = |handle: Handle| -> Code {
        answer(|| program(handle).and(Err(Code::NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED)))
    }
    nvrtcGetPCHHeapSizeRequired: PFN_nvrtcGetPCHHeapSizeRequired = |handle: Handle, out: *mut usize| -> Code {
        answer(|| program(handle).and_then(|_| give(out, &[0])))
    }
    nvrtcGetPCHHeapSize: PFN_nvrtcGetPCHHeapSize = |out: *mut usize| -> Code {
        answer(|| give(out, &[HEAP_SIZE.load(Ordering::Relaxed)]))
    }
    nvrtcSetPCHHeapSize: PFN_nvrtcSetPCHHeapSize = |size: usize| -> Code {
        HEAP_SIZE.store(size, Ordering::Relaxed);
        Code::NVRTC_SUCCESS
    }
    nvrtcGetLTOIRSize: PFN_nvrtcGetLTOIRSize = |_handle: Handle, _out: *mut usize| -> Code {
        not_modelled("nvrtcGetLTOIRSize")
    }
    nvrtcGetLTOIR: PFN_nvrtcGetLTOIR = |_handle: Handle, _out: *mut c_char| -> Code {
        not_modelled("nvrtcGetLTOIR")
    }
    nvrtcGetOptiXIRSize: PFN_nvrtcGetOptiXIRSize = |_handle: Handle, _out: *mut usize| -> Code {
        not_modelled("nvrtcGetOptiXIRSize")
    }
    nvrtcGetOptiXIR: PFN_nvrtcGetOptiXIR = |_handle: Handle, _out: *mut c_char| -> Code {
        not_modelled("nvrtcGetOptiXIR")
    }
    nvrtcGetTileIRSize: PFN_nvrtcGetTileIRSize = |_handle: Handle, _out: *mut usize| -> Code {
        not_modelled("nvrtcGetTileIRSize")
    }
    nvrtcGetTileIR: PFN_nvrtcGetTileIR = |_handle: Handle, _out: *mut c_char| -> Code {
        not_modelled("nvrtcGetTileIR")
    }
    nvrtcGetBundledHeadersInfo: PFN_nvrtcGetBundledHeadersInfo = |
        _info: *mut sys::nvrtcBundledHeadersInfo,
        log: *mut *const c_char
    | -> Code {
        _ = give(log, &[NO_BUNDLE.as_ptr()]);
        not_modelled("nvrtcGetBundledHeadersInfo")
    }
    nvrtcInstallBundledHeaders: PFN_nvrtcInstallBundledHeaders = |
        _path: *const c_char,
        _flags: c_uint,
        log: *mut *const c_char
    | -> Code {
        _ = give(log, &[NO_BUNDLE.as_ptr()]);
        not_modelled("nvrtcInstallBundledHeaders")
    }
    nvrtcRemoveBundledHeaders: PFN_nvrtcRemoveBundledHeaders = |_path: *const c_char, log: *mut *const c_char| -> Code {
        _ = give(log, &[NO_BUNDLE.as_ptr()]);
        not_modelled("nvrtcRemoveBundledHeaders")
    }
}
