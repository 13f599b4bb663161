//! Loading modules, and finding their kernels and variables.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use cuspan_sys::driver::{CUfunction, CUjit_option as JitOption, CUmodule};
use parking_lot::MutexGuard;

use super::attributes::SHARED_PER_BLOCK;
use super::{Handle, Locked, Sim, context};
use crate::api::{Out, list, write_text};
use crate::code::{self, Answer, refuse};
use crate::compiler::{self, Built, Rejection};
use crate::kernel::{Kernel, Module};
use crate::memory::Kind;

pub(crate) struct Loaded {
    pub(super) module: Rc<Module>,
    /// One for each of its kernels.
    pub(super) functions: Vec<Handle>,
    /// Whether it is a library's to unload.
    pub(super) is_of_library: bool,
}

pub(crate) struct Function {
    pub(super) module: Rc<Module>,
    /// That of its module.
    owner: Handle,
    name: CString,
    pub(super) index: usize,
    pub(super) max_dynamic_shared: usize,
    pub(super) carveout: i32,
}

impl Function {
    pub(super) fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.index]
    }
}

impl Sim {
    pub(super) fn unload(&mut self, what: &'static str, handle: Handle) -> Answer {
        let Loaded {
            module, functions, ..
        } = self.modules.take(handle)?;
        functions
            .iter()
            .for_each(|function| _ = self.functions.remove(function));
        module.unload(self.engine.on_host(what).0);
        for (_, addresses) in &module.variables {
            if let Some(variable) = self.space.find_live(addresses.start).cloned() {
                self.free_on_host(what, &variable);
            }
        }
        Ok(())
    }

    /// With a null context it can only be asked about.
    pub(super) fn add_module(
        &mut self,
        built: Built,
        (context, gpu): (Handle, usize),
        is_of_library: bool,
    ) -> Result<Handle, Rejection> {
        let module = Rc::new(
            Module::load(built, context, gpu)
                .map_err(|why| Rejection::new(code::INVALID_IMAGE, why))?,
        );
        for (_, addresses) in module.variables.iter().filter(|_| context != 0) {
            self.adopt_in(
                (context, gpu),
                "cuModuleLoadData",
                Kind::Global,
                addresses.clone(),
            );
        }
        let (mut functions, owner) = (Vec::new(), self.new_handle());
        for (index, kernel) in module.kernels.iter().enumerate() {
            let max_dynamic_shared = SHARED_PER_BLOCK.saturating_sub(kernel.static_shared);
            let (handle, name) = (
                self.new_handle(),
                CString::new(&*kernel.symbol).unwrap_or_default(),
            );
            self.functions.insert(
                handle,
                Function {
                    module: module.clone(),
                    owner,
                    name,
                    index,
                    max_dynamic_shared,
                    carveout: -1,
                },
            );
            functions.push(handle);
        }
        self.modules.insert(
            owner,
            Loaded {
                module,
                functions,
                is_of_library,
            },
        );
        Ok(owner)
    }
}

unsafe fn load_or_reject(sim: &mut Locked, image: *const c_void) -> Result<Handle, Rejection> {
    let (context, gpu) = sim.current()?;
    let arch = sim.machine.arch(gpu);
    // SAFETY: the program gives a whole image.
    let image: &[u8] = unsafe { compiler::read_image(image.cast()) };
    let built = MutexGuard::unlocked(sim, || compiler::build_image(image, arch))?;
    sim.add_module(built, (context, gpu), false)
}

/// Fails unless each option only tunes the code, or asks for a log.
pub(super) fn check_options(what: &str, options: &[JitOption]) -> Answer {
    const HARMLESS: [JitOption; 12] = [
        JitOption::CU_JIT_INFO_LOG_BUFFER,
        JitOption::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
        JitOption::CU_JIT_ERROR_LOG_BUFFER,
        JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        JitOption::CU_JIT_LOG_VERBOSE,
        JitOption::CU_JIT_MAX_REGISTERS,
        JitOption::CU_JIT_OPTIMIZATION_LEVEL,
        JitOption::CU_JIT_TARGET_FROM_CUCONTEXT,
        JitOption::CU_JIT_FALLBACK_STRATEGY,
        JitOption::CU_JIT_GENERATE_DEBUG_INFO,
        JitOption::CU_JIT_GENERATE_LINE_INFO,
        JitOption::CU_JIT_CACHE_MODE,
    ];
    let other = options.iter().find(|option| !HARMLESS.contains(option));
    other.map_or(Ok(()), |other| {
        Err(refuse(format!("{what} with JIT option {}", other.0)))
    })
}

/// An image, with zeros after it so that one which was cut short is still read within its bytes.
pub(super) fn read_file(path: &CStr) -> Answer<Vec<u8>> {
    let mut image =
        std::fs::read(OsStr::from_bytes(path.to_bytes())).map_err(|_| code::FILE_NOT_FOUND)?;
    image.extend([0; compiler::ELF_HEADER + 1]);
    Ok(image)
}

pub(crate) fn load_file(sim: &mut Locked, out: Out<CUmodule>, path: &CStr) -> Answer {
    // SAFETY: the image is whole.
    unsafe { load(sim, out, read_file(path)?.as_ptr().cast()) }
}

pub(crate) unsafe fn load(sim: &mut Locked, out: Out<CUmodule>, image: *const c_void) -> Answer {
    // SAFETY: the program gives a whole image, and there are no options.
    unsafe {
        load_with_options(
            sim,
            out,
            image,
            0,
            std::ptr::null_mut(),
            std::ptr::null_mut(),
        )
    }
}

/// Why an image was rejected goes to the error log if there is one, and else to the terminal.
pub(crate) unsafe fn load_with_options(
    sim: &mut Locked,
    out: Out<CUmodule>,
    image: *const c_void,
    count: u32,
    options: *mut JitOption,
    values: *mut *mut c_void,
) -> Answer {
    // SAFETY: the program gives `count` options and as many values.
    let (options, given) = unsafe {
        (
            list(options, count as usize)?,
            list(values, count as usize)?.to_vec(),
        )
    };
    let logs = [
        (
            JitOption::CU_JIT_INFO_LOG_BUFFER,
            JitOption::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
        ),
        (
            JitOption::CU_JIT_ERROR_LOG_BUFFER,
            JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ),
    ];
    check_options("cuModuleLoadDataEx", options)?;
    code::require(!image.is_null(), code::INVALID_VALUE)?;
    context::wait_to_load(sim)?;
    // SAFETY: the program gives a whole image.
    let loaded = unsafe { load_or_reject(sim, image) };
    let why = loaded.as_ref().err().map_or("", |rejection| &rejection.why);
    let write_log = |(buffer, size), text: &str| {
        let [buffer, size] =
            [buffer, size].map(|wanted| options.iter().position(|option| *option == wanted));
        let room = given[size?] as usize as u32 as usize;
        // SAFETY: the program gives a buffer of that size, and reads the length written from the same slot.
        unsafe {
            write_text(given[buffer?].cast(), room, text).ok()?;
            values.add(size?).write(text.len().min(room - 1) as _);
        }
        Some(())
    };
    write_log(logs[0], "");
    let is_logged: bool = write_log(logs[1], why).is_some();
    out.set(loaded.map_err(|rejection| {
        if is_logged {
            rejection.code
        } else {
            rejection.tell()
        }
    })? as _)
}

/// It waits for the whole context.
pub(crate) fn unload(sim: &mut Locked, handle: Handle) -> Answer {
    let Loaded {
        module,
        is_of_library,
        ..
    } = sim.modules.find(handle)?;
    code::require(!*is_of_library, code::NOT_PERMITTED)?;
    let context: Handle = module.context;
    context::wait_for(sim, context)?;
    sim.unload("cuModuleUnload", handle)
}

pub(crate) fn function(sim: &mut Sim, out: Out<CUfunction>, handle: Handle, name: &CStr) -> Answer {
    let Loaded {
        module, functions, ..
    } = sim.modules.find(handle)?;
    let index = module
        .kernels
        .iter()
        .position(|kernel| kernel.symbol.as_bytes() == name.to_bytes());
    out.set(functions[index.ok_or(code::NOT_FOUND)?] as _)
}

pub(crate) fn function_count(sim: &mut Sim, out: Out<u32>, handle: Handle) -> Answer {
    out.set(sim.modules.find(handle)?.functions.len() as u32)
}

/// # Safety
/// `out` must be null, or have `room` for so many handles.
pub(super) unsafe fn write_handles<T>(out: *mut *mut T, room: u32, handles: &[Handle]) -> Answer {
    code::require(!out.is_null(), code::INVALID_VALUE)?;
    for (index, handle) in handles.iter().enumerate().take(room as usize) {
        // SAFETY: the caller's promise.
        unsafe { out.add(index).write(*handle as _) };
    }
    Ok(())
}

pub(crate) unsafe fn functions(
    sim: &mut Sim,
    out: *mut CUfunction,
    room: u32,
    handle: Handle,
) -> Answer {
    // SAFETY: the program gives room for that many.
    unsafe { write_handles(out, room, &sim.modules.find(handle)?.functions) }
}

pub(crate) fn function_name(sim: &mut Sim, out: Out<*const c_char>, function: Handle) -> Answer {
    out.set(sim.functions.find(function)?.name.as_ptr())
}

pub(crate) fn of_function(sim: &mut Sim, out: Out<CUmodule>, function: Handle) -> Answer {
    out.set(sim.functions.find(function)?.owner as _)
}

pub(crate) fn global(
    sim: &mut Sim,
    address: Option<Out<u64>>,
    len: Option<Out<usize>>,
    handle: Handle,
    name: &CStr,
) -> Answer {
    let variables = &sim.modules.find(handle)?.module.variables;
    let found = variables
        .iter()
        .find(|(symbol, _)| symbol.as_bytes() == name.to_bytes());
    let (_, addresses) = found.ok_or(code::NOT_FOUND)?;
    address.map_or(Ok(()), |out| out.set(addresses.start as u64))?;
    len.map_or(Ok(()), |out| out.set(addresses.len()))
}
