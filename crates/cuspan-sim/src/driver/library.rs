//! Libraries: code that belongs to no context, and becomes a module in each one that uses it.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};

use cuspan_sys::driver::{
    CUfunc_cache, CUfunction, CUfunction_attribute as Attribute, CUjit_option, CUkernel, CUlibrary,
    CUlibraryOption, CUmodule,
};

use super::module::{self, Function};
use super::{Handle, Locked, Sim, context, launch, settings};
use crate::api::{Out, list};
use crate::code::{self, Answer, refuse, require};
use crate::compiler::{self, Rejection};

pub(crate) struct Library {
    /// As on hardware, it is not looked at until a kernel is wanted.
    image: Vec<u8>,
    /// By context and GPU. That of the null context answers for the GPU, and has the attributes that the others start with.
    modules: BTreeMap<(Handle, usize), Handle>,
    /// One for each of a module's functions, once there is a module.
    kernels: Vec<Handle>,
}

impl Sim {
    fn module_of_library(
        &mut self,
        library: Handle,
        place @ (context, gpu): (Handle, usize),
    ) -> Result<Handle, Rejection> {
        let Library { image, modules, .. } = self.libraries.look_up(library)?;
        // A module ends with its context, whose handle may come again.
        if let Some(loaded) = modules
            .get(&place)
            .filter(|loaded| self.modules.contains_key(loaded))
        {
            return Ok(*loaded);
        }
        let built = compiler::build_image(image, self.machine.arch(gpu))?;
        let model: Option<Handle> = (context != 0)
            .then(|| self.module_of_library(library, (0, gpu)))
            .transpose()?;
        let loaded: Handle = self.add_module(built, place, true)?;
        let functions: Vec<Handle> = self.modules[&loaded].functions.clone();
        for (function, model) in functions.iter().zip(
            model
                .iter()
                .flat_map(|model| &self.modules[model].functions),
        ) {
            let &Function {
                max_dynamic_shared,
                carveout,
                ..
            } = &self.functions[model];
            let function = self.functions.find(*function)?;
            (function.max_dynamic_shared, function.carveout) = (max_dynamic_shared, carveout);
        }
        for index in self.libraries[&library].kernels.len()..functions.len() {
            let kernel: Handle = self.new_handle();
            self.kernels.insert(kernel, (library, index));
            self.libraries.find(library)?.kernels.push(kernel);
        }
        self.libraries.find(library)?.modules.insert(place, loaded);
        Ok(loaded)
    }

    /// The library as any GPU that can load it has it.
    fn any_module(&mut self, library: Handle) -> Answer<Handle> {
        let mut loaded: Result<Handle, Rejection> = Err(code::NO_DEVICE.into());
        for gpu in self
            .current()
            .map(|(_, gpu)| gpu)
            .into_iter()
            .chain(0..self.gpus.len())
        {
            loaded = self.module_of_library(library, (0, gpu));
            if !loaded
                .as_ref()
                .is_err_and(|rejection| rejection.code == code::NO_BINARY_FOR_GPU)
            {
                break;
            }
        }
        loaded.map_err(Rejection::tell)
    }

    fn function_at(&mut self, kernel: Handle, place: (Handle, usize)) -> Answer<Handle> {
        let &(library, index) = self.kernels.look_up(kernel)?;
        let loaded: Handle = self
            .module_of_library(library, place)
            .map_err(Rejection::tell)?;
        self.modules[&loaded]
            .functions
            .get(index)
            .copied()
            .ok_or(code::NOT_FOUND)
    }

    fn any_function(&mut self, kernel: Handle) -> Answer<Handle> {
        let &(library, index) = self.kernels.look_up(kernel)?;
        self.any_module(library).and_then(|loaded| {
            self.modules[&loaded]
                .functions
                .get(index)
                .copied()
                .ok_or(code::NOT_FOUND)
        })
    }

    pub(super) fn function_of_kernel(&mut self, kernel: Handle, context: Handle) -> Answer<Handle> {
        let gpu: usize = self.context(context)?.gpu;
        self.function_at(kernel, (context, gpu))
    }

    /// For the calls that take a kernel in place of a function, and mean it in the current context.
    pub(super) fn current_function(&mut self, handle: Handle) -> Answer<&mut Function> {
        let function = if self.kernels.contains_key(&handle) {
            self.function_at(handle, self.current()?)?
        } else {
            handle
        };
        self.functions.find(function)
    }
}

#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) unsafe fn load(
    sim: &mut Sim,
    out: Out<CUlibrary>,
    image: *const c_void,
    jit_options: *mut CUjit_option,
    _: *mut *mut c_void,
    jit_count: u32,
    options: *mut CUlibraryOption,
    _: *mut *mut c_void,
    count: u32,
) -> Answer {
    require(!image.is_null(), code::INVALID_VALUE)?;
    // SAFETY: the program gives a whole image, and that many options.
    let (image, jit_options, options) = unsafe {
        (
            compiler::read_image(image.cast()),
            list(jit_options, jit_count as usize)?,
            list(options, count as usize)?,
        )
    };
    module::check_options("cuLibraryLoadData", jit_options)?;
    if let Some(other) = options
        .iter()
        .find(|option| **option != CUlibraryOption::CU_LIBRARY_BINARY_IS_PRESERVED)
    {
        return Err(refuse(format!("cuLibraryLoadData with option {}", other.0)));
    }
    let handle: Handle = sim.new_handle();
    sim.libraries.insert(
        handle,
        Library {
            image: image.into(),
            modules: BTreeMap::new(),
            kernels: Vec::new(),
        },
    );
    out.set(handle as _)
}

#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) unsafe fn load_file(
    sim: &mut Sim,
    out: Out<CUlibrary>,
    path: &CStr,
    jit_options: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    options: *mut CUlibraryOption,
    values: *mut *mut c_void,
    count: u32,
) -> Answer {
    let image: Vec<u8> = module::read_file(path)?;
    // SAFETY: the image is whole, and the program's promises are passed on.
    unsafe {
        load(
            sim,
            out,
            image.as_ptr().cast(),
            jit_options,
            jit_values,
            jit_count,
            options,
            values,
            count,
        )
    }
}

/// It waits for every context that has used it.
pub(crate) fn unload(sim: &mut Locked, handle: Handle) -> Answer {
    let Library {
        modules, kernels, ..
    } = sim.libraries.take(handle)?;
    kernels
        .iter()
        .for_each(|kernel| _ = sim.kernels.remove(kernel));
    for ((context, _), loaded) in modules {
        context::wait_for(sim, context)?;
        if sim.modules.contains_key(&loaded) {
            sim.unload("cuLibraryUnload", loaded)?;
        }
    }
    Ok(())
}

pub(crate) fn kernel(sim: &mut Sim, out: Out<CUkernel>, handle: Handle, name: &CStr) -> Answer {
    let loaded: Handle = sim.any_module(handle)?;
    let index = sim.modules[&loaded]
        .module
        .kernels
        .iter()
        .position(|kernel| kernel.symbol.as_bytes() == name.to_bytes());
    out.set(sim.libraries[&handle].kernels[index.ok_or(code::NOT_FOUND)?] as _)
}

pub(crate) fn kernel_count(sim: &mut Sim, out: Out<u32>, handle: Handle) -> Answer {
    sim.any_module(handle)
        .and_then(|loaded| module::function_count(sim, out, loaded))
}

pub(crate) unsafe fn kernels(
    sim: &mut Sim,
    out: *mut CUkernel,
    room: u32,
    handle: Handle,
) -> Answer {
    sim.any_module(handle)?;
    // SAFETY: the program gives room for that many.
    unsafe { module::write_handles(out, room, &sim.libraries[&handle].kernels) }
}

pub(crate) fn module(sim: &mut Sim, out: Out<CUmodule>, handle: Handle) -> Answer {
    out.set(
        sim.module_of_library(handle, sim.current()?)
            .map_err(Rejection::tell)? as _,
    )
}

pub(crate) fn global(
    sim: &mut Sim,
    address: Option<Out<u64>>,
    len: Option<Out<usize>>,
    handle: Handle,
    name: &CStr,
) -> Answer {
    let loaded: Handle = sim
        .module_of_library(handle, sim.current()?)
        .map_err(Rejection::tell)?;
    module::global(sim, address, len, loaded, name)
}

pub(crate) fn function(sim: &mut Sim, out: Out<CUfunction>, kernel: Handle) -> Answer {
    out.set(sim.function_at(kernel, sim.current()?)? as _)
}

pub(crate) fn of_kernel(sim: &mut Sim, out: Out<CUlibrary>, kernel: Handle) -> Answer {
    out.set(sim.kernels.look_up(kernel)?.0 as _)
}

pub(crate) fn name(sim: &mut Sim, out: Out<*const c_char>, kernel: Handle) -> Answer {
    sim.any_function(kernel)
        .and_then(|function| module::function_name(sim, out, function))
}

pub(crate) fn parameter(
    sim: &mut Sim,
    kernel: Handle,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Answer {
    sim.any_function(kernel)
        .and_then(|function| launch::parameter(sim, function, index, offset, size))
}

pub(crate) fn attribute(
    sim: &mut Sim,
    out: Out<i32>,
    which: Attribute,
    kernel: Handle,
    device: i32,
) -> Answer {
    let function: Handle = sim.function_at(kernel, (0, sim.gpu(device)?))?;
    launch::attribute(sim, out, which, function)
}

/// In all the GPU's contexts, present and future.
pub(crate) fn set_attribute(
    sim: &mut Sim,
    which: Attribute,
    value: i32,
    kernel: Handle,
    device: i32,
) -> Answer {
    let (gpu, &(library, index)) = (sim.gpu(device)?, sim.kernels.look_up(kernel)?);
    sim.function_at(kernel, (0, gpu))?;
    let modules = sim.libraries[&library]
        .modules
        .iter()
        .filter(|((_, on), _)| *on == gpu);
    let functions: Vec<Handle> = modules
        .filter_map(|(_, loaded)| Some(sim.modules.get(loaded)?.functions[index]))
        .collect();
    functions
        .into_iter()
        .try_for_each(|function| launch::set_attribute(sim, function, which, value))
}

pub(crate) fn set_cache(sim: &mut Sim, kernel: Handle, cache: CUfunc_cache, device: i32) -> Answer {
    sim.function_at(kernel, (0, sim.gpu(device)?))
        .and_then(|_| settings::check_cache(cache))
}
