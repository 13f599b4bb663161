//! Launching kernels.

mod arguments;
mod contract;
mod dependent;
mod foreign;
mod inspection;
mod modules;
mod shapes;
mod signatures;
mod types;

use std::sync::OnceLock;

use cuspan_core::{Device, Kernel, Module, ObjectCode, Program, Result, Stream};

/// A stream of GPU 0, and one of the kernels of `kernels.cu` in a module of its own.
fn prepare(name: &str) -> Result<(Stream, Kernel)> {
    static CODE: OnceLock<Result<ObjectCode>> = OnceLock::new();
    let gpu = Device::new(0)?;
    let code = CODE.get_or_init(|| {
        Program::new(include_str!("kernels.cu"))
            .arch(gpu.arch())
            .compile()
    });
    Ok((
        gpu.create_stream()?,
        Module::load(&code.clone()?, gpu)?.kernel(name)?,
    ))
}
