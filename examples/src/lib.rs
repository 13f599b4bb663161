//! What several examples need.

pub mod checkpoint;
pub mod json;

use std::fmt::Debug;

use anyhow::{Result, bail, ensure};
use cuspan_core::{Context, Device};

/// The exit code of an example that cannot run on this machine.
const SKIPPED: i32 = 77;

/// A context for each GPU. With only one GPU, two contexts of it stand in for two.
pub fn two_or_more_gpus() -> Result<Vec<Context>> {
    let first = Device::new(0)?;
    let mut contexts: Vec<Context> = Device::all()?
        .into_iter()
        .map(Device::context)
        .collect::<Result<_, _>>()?;
    if contexts.len() == 1 {
        println!("There is one GPU, so two contexts of it stand in for two GPUs.");
        contexts.push(first.create_context()?);
    }
    Ok(contexts)
}

/// Fails at the first element that is not as expected.
pub fn verify<T: PartialEq + Debug + Copy>(
    what: &str,
    actual: &[T],
    expected: impl ExactSizeIterator<Item = T>,
) -> Result<()> {
    ensure!(
        actual.len() == expected.len(),
        "{what}: {} elements, not {}",
        actual.len(),
        expected.len()
    );
    if let Some((index, (actual, expected))) = actual
        .iter()
        .zip(expected)
        .enumerate()
        .find(|(_, (a, b))| *a != b)
    {
        bail!("{what}: element {index} is {actual:?}, not {expected:?}");
    }
    println!("{what}: all {} elements are right", actual.len());
    Ok(())
}

/// Random numbers from 0 to 1.
pub fn random_floats(len: usize) -> Vec<f32> {
    std::iter::repeat_with(fastrand::f32).take(len).collect()
}

/// Ends an example that this machine cannot run.
pub fn skip(why: impl std::fmt::Display) -> ! {
    println!("skipped: {why}");
    std::process::exit(SKIPPED)
}

/// Whether the GPU is the simulator's.
pub fn is_simulated(gpu: Device) -> bool {
    gpu.name().starts_with("Simulated GPU")
}
