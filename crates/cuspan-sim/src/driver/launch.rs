//! Kernel attributes, and launching.

use std::ffi::c_void;
use std::rc::Rc;

use cuspan_sys::driver::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUfunction_attribute as Attribute, CUlaunchAttribute,
    CUlaunchAttributeID as LaunchAttribute, CUlaunchConfig,
};

use super::attributes::{MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK, SHARED_OPT_IN};
use super::graph::nodes::Named;
use super::product::PRODUCT_KERNEL;
use super::stream::Stream;
use super::{Handle, Sim, context};
use crate::api::{Out, contract, list};
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;
use crate::kernel::{Launch, Shape};
use crate::machine::driver_version;

/// Every kernel claims this many, which never limits its occupancy.
const REGISTERS: usize = 32;

pub(crate) fn parameter(
    sim: &mut Sim,
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Answer {
    let bytes = sim
        .functions
        .find(function)?
        .kernel()
        .parameters
        .get(index)
        .ok_or(code::INVALID_VALUE)?;
    offset.set(bytes.start)?;
    size.map_or(Ok(()), |out| out.set(bytes.len()))
}

pub(crate) fn attribute(
    sim: &mut Sim,
    out: Out<i32>,
    which: Attribute,
    function: Handle,
) -> Answer {
    let function = sim.functions.find(function)?;
    out.set(match which {
        Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS_PER_BLOCK as i32,
        Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => function.kernel().static_shared as i32,
        Attribute::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => function.module.constant_bytes as i32,
        Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS as i32,
        Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION => function.module.arch as i32,
        Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION => sim.machine.arch(function.module.gpu) as i32,
        Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
            function.max_dynamic_shared as i32
        }
        Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => function.carveout,
        // Local memory, the cache mode, and what concerns clusters.
        _ if which.0 <= Attribute::CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE.0 => 0,
        _ => return Err(code::INVALID_VALUE),
    })
}

pub(crate) fn set_attribute(
    sim: &mut Sim,
    function: Handle,
    which: Attribute,
    value: i32,
) -> Answer {
    let function = sim.functions.find(function)?;
    match which {
        Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
            let fits = |bytes: &usize| bytes + function.kernel().static_shared <= SHARED_OPT_IN;
            function.max_dynamic_shared = usize::try_from(value)
                .ok()
                .filter(fits)
                .ok_or(code::INVALID_VALUE)?;
        }
        Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
            require((-1..=100).contains(&value), code::INVALID_VALUE)?;
            function.carveout = value;
        }
        _ if which.0 > Attribute::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET.0 => {
            return Err(refuse(format!(
                "cuFuncSetAttribute of cluster attribute {}",
                which.0
            )));
        }
        _ => return Err(code::INVALID_VALUE),
    }
    Ok(())
}

/// Gives the launch, after what findings call it.
unsafe fn prepare(
    sim: &mut Sim,
    function: Handle,
    shape: Shape,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
    green: Option<Handle>,
) -> Answer<Named> {
    if !extra.is_null() {
        return Err(refuse("a launch that passes its arguments in `extra`"));
    }
    let handle = function;
    let function = sim.current_function(function)?;
    let within = |dims: [u32; 3], max: [u32; 3]| {
        dims.iter()
            .zip(max)
            .all(|(dim, max)| (1..=max).contains(dim))
    };
    let fits = within(shape.grid, MAX_GRID)
        && within(shape.block, MAX_BLOCK)
        && shape.threads() <= MAX_THREADS_PER_BLOCK
        && shape.dynamic_shared <= function.max_dynamic_shared;
    require(fits, code::INVALID_VALUE)?;
    let kernel = function.kernel();
    // SAFETY: the program gives a pointer for each parameter.
    let arguments = unsafe { list(arguments, kernel.parameters.len()) }?;
    require(
        arguments.iter().all(|argument| !argument.is_null()),
        code::INVALID_VALUE,
    )?;
    let what = kernel.label;
    // SAFETY: each points to a value of its parameter's size.
    let mut launch =
        unsafe { Launch::new(function.module.clone(), function.index, shape, arguments) };
    (launch.green, launch.contract) = (green, contract());
    launch.function = handle;
    Ok((what, Work::Launch(Rc::new(launch))))
}

/// What a node with these parameters launches.
pub(super) unsafe fn of_node(sim: &mut Sim, it: &CUDA_KERNEL_NODE_PARAMS_v1) -> Answer<Named> {
    if it.func as Handle == PRODUCT_KERNEL {
        // SAFETY: the program's promises are passed on.
        return unsafe { sim.product_of_arguments(it.kernelParams) };
    }
    let (grid, block) = (
        [it.gridDimX, it.gridDimY, it.gridDimZ],
        [it.blockDimX, it.blockDimY, it.blockDimZ],
    );
    let shape = Shape {
        grid,
        block,
        dynamic_shared: it.sharedMemBytes as usize,
    };
    // SAFETY: the program's promises are passed on.
    unsafe {
        prepare(
            sim,
            it.func as Handle,
            shape,
            it.kernelParams,
            it.extra,
            None,
        )
    }
}

unsafe fn submit(
    sim: &mut Sim,
    function: Handle,
    shape: Shape,
    stream: Handle,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Answer {
    let &mut Stream { context, green, .. } = sim.stream(stream)?;
    if function == PRODUCT_KERNEL {
        require(context::top() == context, code::INVALID_CONTEXT)?;
        // SAFETY: the program's promises are passed on.
        let (what, work) = unsafe { sim.product_of_arguments(arguments) }?;
        return sim.submit(stream, what, work);
    }
    // A library's kernel belongs to no context, and needs none to be current.
    let is_kernel: bool = sim.kernels.contains_key(&function);
    let function: Handle = if is_kernel {
        sim.function_of_kernel(function, context)?
    } else {
        function
    };
    require(
        sim.functions.find(function)?.module.context == context,
        code::INVALID_HANDLE,
    )?;
    // From 13.0 on, a module's function needs no current context either. That is not measured on a green stream.
    let takes_context_from_stream = driver_version() >= 13_000 && green.is_none();
    require(
        is_kernel || takes_context_from_stream || context::top() == context,
        code::INVALID_CONTEXT,
    )?;
    // SAFETY: the program's promises are passed on.
    let (what, launch) = unsafe { prepare(sim, function, shape, arguments, extra, green) }?;
    sim.submit(stream, what, launch)
}

#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) unsafe fn launch(
    sim: &mut Sim,
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: Handle,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Answer {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    // SAFETY: the program's promises are passed on.
    unsafe {
        submit(
            sim,
            function,
            Shape {
                grid,
                block,
                dynamic_shared: shared as usize,
            },
            stream,
            arguments,
            extra,
        )
    }
}

/// Refuses an attribute that would change what a launch does.
pub(super) fn check_attribute(call: &str, attribute: &CUlaunchAttribute) -> Answer {
    let name = match attribute.id {
        // A dependent launch may as well start late, and there is no cache.
        LaunchAttribute::CU_LAUNCH_ATTRIBUTE_IGNORE
        | LaunchAttribute::CU_LAUNCH_ATTRIBUTE_PRIORITY
        | LaunchAttribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
        | LaunchAttribute::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => return Ok(()),
        LaunchAttribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
            "CU_LAUNCH_ATTRIBUTE_COOPERATIVE".into()
        }
        LaunchAttribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
            "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION".into()
        }
        other => format!("attribute {}", other.0),
    };
    Err(refuse(format!("{call} with {name}")))
}

pub(crate) unsafe fn launch_configured(
    sim: &mut Sim,
    config: &CUlaunchConfig,
    function: Handle,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Answer {
    // SAFETY: the program gives that many attributes.
    for attribute in unsafe { list(config.attrs, config.numAttrs as usize) }? {
        check_attribute("cuLaunchKernelEx", attribute)?;
    }
    let shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        dynamic_shared: config.sharedMemBytes as usize,
    };
    // SAFETY: the program's promises are passed on.
    unsafe {
        submit(
            sim,
            function,
            shape,
            config.hStream as Handle,
            arguments,
            extra,
        )
    }
}
