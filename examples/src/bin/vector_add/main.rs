//! Adds two vectors on one GPU.

use anyhow::Result;
use cuspan_core::Device;
use cuspan_examples::{random_floats, verify};

#[cuspan_core::kernels("src/bin/vector_add/add.cu")]
// SAFETY: `add` stays below `n`, and writes all of `sum`.
unsafe mod gpu {
    #[threads(n)]
    fn add(#[len(n)] a: &[f32], #[len(n)] b: &[f32], #[len(n)] sum: Out<f32>, n: usize);
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;

    let a = random_floats(50_000);
    let b = random_floats(50_000);
    let on_gpu_a = stream.upload(&a)?;
    let on_gpu_b = stream.upload(&b)?;
    let sum = kernels.add(&stream, &on_gpu_a, &on_gpu_b)?;

    verify(
        &format!("a + b on {gpu}"),
        &stream.download(&sum)?,
        a.iter().zip(&b).map(|(a, b)| a + b),
    )
}
