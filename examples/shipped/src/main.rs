//! A program that needs only the driver, since its build script has compiled the kernels. See `build.rs`.

use cuspan_core::half::f16;
use cuspan_core::{Device, Result};

#[cuspan_core::kernels("src/blend.cu")]
// SAFETY: `blend` stays below `n`, and writes all of `out`.
unsafe mod gpu {
    #[threads(n)]
    fn blend<T: f32 + f16>(
        #[len(n)] from: &[T],
        #[len(n)] to: &[T],
        #[len(n)] out: Out<T>,
        share: f32,
        n: usize,
    );
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let stream = device.create_stream()?;
    let kernels = gpu::Kernels::load(device)?;

    let from = stream.upload(&[0.0f32, 8.0])?;
    let to = stream.upload(&[4.0f32, 0.0])?;
    let blended = kernels.blend(&stream, &from, &to, 0.25)?;
    assert_eq!(stream.download(&blended)?, [1.0, 6.0]);

    let ones = stream.upload(&[f16::ONE])?;
    let blended = kernels.blend(&stream, &ones, &stream.zeros(1)?, 0.5)?;
    assert_eq!(stream.download(&blended)?, [f16::from_f32(0.5)]);

    println!(
        "blended in f32 and f16 on {device}, which is {}",
        device.arch()
    );
    Ok(())
}
