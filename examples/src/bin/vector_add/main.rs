//! Adds two vectors on one GPU.

use anyhow::Result;
use cuspan_core::{Device, LaunchConfig, Program};
use cuspan_examples::{random_floats, verify};

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let add = Program::new(include_str!("add.cu"))
        .build(gpu)?
        .kernel("add")?;

    let (a, b) = (random_floats(50_000), random_floats(50_000));
    let (on_gpu_a, on_gpu_b) = (stream.upload(&a)?, stream.upload(&b)?);
    let mut sum = stream.zeros::<f32>(a.len())?;
    // SAFETY: `add` reads the first two and writes the third, all below `n`.
    unsafe {
        stream.launch(
            &add,
            LaunchConfig::for_len(a.len()),
            (&on_gpu_a, &on_gpu_b, &mut sum, a.len()),
        )?
    };

    verify(
        &format!("a + b on {gpu}"),
        &stream.download(&sum)?,
        a.iter().zip(&b).map(|(a, b)| a + b),
    )
}
