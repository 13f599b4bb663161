//! Declared kernels: a call, and loading them from the program.

use std::ptr;

use anyhow::Result;
use cuspan_core::Buffer;

use super::launch::{BATCH, ROUNDS, THREADS, raw_launch};
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time, time_each};

#[cuspan_core::kernels(source = r#"
    extern "C" __global__ void add_scaled(const unsigned* a, const unsigned* b, unsigned* out, unsigned by, size_t n) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) out[i] = a[i] + by * b[i];
    }"#)]
// SAFETY: it stays below `n`.
unsafe mod gpu {
    #[threads(n)]
    fn add_scaled(
        #[len(n)] a: &[u32],
        #[len(n)] b: &[u32],
        #[len(n)] out: &mut [u32],
        by: u32,
        n: usize,
    );
}

const BY: u32 = 2;

/// The operands of one block, with an output for each contender.
struct Operands {
    a: Buffer<u32>,
    b: Buffer<u32>,
    out: Buffer<u32>,
    raw_out: Buffer<u32>,
}

impl Operands {
    fn new(rig: &Rig) -> Result<Self> {
        let data = pattern(THREADS as usize);
        Ok(Self {
            a: rig.stream.upload(&data)?,
            b: rig.stream.upload(&data)?,
            out: settled(&rig.stream, data.len())?,
            raw_out: settled(&rig.stream, data.len())?,
        })
    }

    fn raw_arguments(&self) -> [u64; 5] {
        [
            self.a.address(),
            self.b.address(),
            self.raw_out.address(),
            BY.into(),
            THREADS.into(),
        ]
    }

    fn verify(&self, rig: &Rig) -> Result<()> {
        let data = pattern(THREADS as usize);
        let expected: Vec<u32> = data.iter().map(|it| it.wrapping_mul(1 + BY)).collect();
        verify(
            &expected,
            &[
                &rig.stream.download(&self.out)?,
                &rig.stream.download(&self.raw_out)?,
            ],
        )
    }
}

pub fn launch(rig: &Rig) -> Result<Medians> {
    let stream = &rig.stream;
    let kernels = gpu::Kernels::load(rig.gpu)?;
    let function = kernels
        .module()
        .kernel("add_scaled")?
        .as_raw(stream.context())?;
    let mut operands = Operands::new(rig)?;
    let raw_arguments = operands.raw_arguments();
    let Operands { a, b, out, .. } = &mut operands;

    let settle = || Ok(stream.sync()?);
    let mut call = || Ok(kernels.add_scaled(stream, &*a, &*b, &mut *out, BY)?);
    // SAFETY: each buffer has an element for each thread.
    let raw_call = || unsafe { raw_launch(function, 1, stream.as_raw(), raw_arguments) };
    let mut ours = || time_each(BATCH, &mut call, settle);
    let mut raw = || time_each(BATCH, raw_call, settle);
    let medians = race(ROUNDS, &mut [&mut ours, &mut raw])?;
    operands.verify(rig)?;
    Ok(medians)
}

/// Until the first launch is complete. Unloading is off the clock.
pub fn embedded_load(rig: &Rig) -> Result<Medians> {
    let stream = &rig.stream;
    let cubin = gpu::Kernels::load(rig.gpu)?.module().code().clone();
    let mut operands = Operands::new(rig)?;
    let raw_arguments = operands.raw_arguments();
    let Operands { a, b, out, .. } = &mut operands;

    let mut ours = || {
        let mut loaded: Option<gpu::Kernels> = None;
        let seconds = time(|| {
            let kernels = loaded.insert(gpu::Kernels::load(rig.gpu)?);
            kernels.add_scaled(stream, &*a, &*b, &mut *out, BY)?;
            Ok(stream.sync()?)
        })?;
        drop(loaded);
        rig.gpu.sync()?;
        Ok(seconds)
    };
    let mut raw = || {
        let mut module = ptr::null_mut();
        let mut function = ptr::null_mut();
        // SAFETY: the image is whole, the places are valid, and each buffer has an element for each thread.
        let seconds = time(|| unsafe {
            raw!(cuModuleLoadData_v2000(
                &mut module,
                cubin.as_bytes().as_ptr().cast()
            ));
            raw!(cuModuleGetFunction_v2000(
                &mut function,
                module,
                c"add_scaled".as_ptr()
            ));
            raw_launch(function, 1, stream.as_raw(), raw_arguments)?;
            Ok(stream.sync()?)
        })?;
        // SAFETY: its one launch is complete.
        unsafe { raw!(cuModuleUnload_v2000(module)) };
        rig.gpu.sync()?;
        Ok(seconds)
    };
    let medians = race(ROUNDS, &mut [&mut ours, &mut raw])?;
    operands.verify(rig)?;
    Ok(medians)
}
