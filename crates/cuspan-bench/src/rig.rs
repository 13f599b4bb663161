//! What all cases share: one GPU as each contender sees it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaContext, CudaModule, CudaStream};
use cudarc::nvrtc::Ptx;
use cuspan_core::{Buffer, Device, Element, Module, Program, Stream};

/// A raw driver call that must succeed.
macro_rules! raw {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let code = cuspan_sys::driver::Driver::load()?.$name()?($($argument),*);
        cuspan_core::interop::check(code, stringify!($name), || "run the raw contender")?
    }};
}

/// The raw contender borrows cuspan's stream, kernels and memory by their handles, so that only the calls differ.
pub struct Rig {
    pub gpu: Device,
    pub stream: Stream,
    pub module: Module,
    pub cudarc: Arc<CudaContext>,
    pub cudarc_stream: Arc<CudaStream>,
    pub cudarc_module: Arc<CudaModule>,
}

impl Rig {
    pub fn new() -> Result<Self> {
        let gpu = Device::new(0)?;
        ensure!(
            !gpu.name().starts_with("Simulated GPU"),
            "this is the simulator, whose times are not a GPU's"
        );
        gpu.set_current(None)?;
        let module = Program::new(include_str!("kernels.cu")).build(gpu)?;
        let cudarc = CudaContext::new(0)?;
        let cudarc_module =
            cudarc.load_module(Ptx::from_binary(module.code().as_bytes().to_vec()))?;
        Ok(Self {
            gpu,
            stream: gpu.create_stream()?,
            module,
            cudarc_stream: cudarc.new_stream()?,
            cudarc,
            cudarc_module,
        })
    }
}

/// A zeroed buffer with no work pending, which raw calls may use by its address.
pub fn settled<T: Element>(stream: &Stream, len: usize) -> Result<Buffer<T>> {
    let buffer = stream.zeros(len)?;
    stream.sync()?;
    Ok(buffer)
}

/// Words that are all different.
pub fn pattern(len: usize) -> Vec<u32> {
    (1..=len as u32)
        .map(|index| index.wrapping_mul(0x9e37_79b1))
        .collect()
}

/// Checks what each contender has produced.
pub fn verify<T: PartialEq>(expected: &[T], results: &[&[T]]) -> Result<()> {
    let wrong = results.iter().position(|result| *result != expected);
    ensure!(
        wrong.is_none(),
        "wrong data from {}",
        crate::timing::CONTENDERS[wrong.unwrap_or_default()]
    );
    Ok(())
}
