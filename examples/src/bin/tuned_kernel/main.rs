//! Builds a template kernel through the disk cache, sets a `__constant__`, and sizes its launch by occupancy.

use anyhow::Result;
use cuspan_core::{Device, Program, Unpassed};
use cuspan_examples::verify;

const KERNEL: &str = "evaluate<long long>";

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    // From the second run on, this is read from the cache.
    let module = Program::new(include_str!("polynomial.cu"))
        .define("DEGREE", 2)
        .name_expression(KERNEL)
        .build(gpu)?;
    let evaluate = module.kernel(KERNEL)?;

    // SAFETY: the launch below names the variable.
    let mut coefficients = unsafe { module.global::<i32>("COEFFICIENTS", 3)? };
    stream.copy(&mut coefficients, &[7, -2, 3])?;

    let config = evaluate.occupancy_config(0)?;
    println!(
        "{} registers for each thread; {config:?} fills {gpu}",
        evaluate.attributes()?.registers
    );
    let inputs: Vec<i64> = (0..300_000).collect();
    let mut x = stream.upload(&inputs)?;
    // SAFETY: `evaluate` changes `x` below `n`, and reads the coefficients.
    unsafe {
        stream.launch(
            &evaluate,
            config,
            (&mut x, inputs.len(), Unpassed(&coefficients)),
        )?
    };
    verify(
        "3x^2 - 2x + 7",
        &stream.download(&x)?,
        inputs.iter().map(|x| 3 * x * x - 2 * x + 7),
    )
}
