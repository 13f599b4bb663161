//! Declares a kernel, copies between two GPUs, and calls the kernel with no `unsafe`.

use cuspan_core::{Device, Result};
use cuspan_p2p::copy_peer_async;

#[cuspan_core::kernels(source = r#"
    extern "C" __global__ void scale(const float* x, float* y, float by, size_t n) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) y[i] = x[i] * by;
    }"#)]
// SAFETY: `scale` stays below `n`, and writes all of `y`.
unsafe mod gpu {
    #[threads(n)]
    fn scale(#[len(n)] x: &[f32], #[len(n)] y: Out<f32>, by: f32, n: usize);
}

fn main() -> Result<()> {
    let stream0 = Device::new(0)?.create_stream()?;
    let stream1 = Device::new(Device::count()? - 1)?.create_stream()?;
    let kernels = gpu::Kernels::load(stream1.device())?;

    let x = stream0.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let mut near = stream1.zeros(x.len())?;
    copy_peer_async(&mut near, &x, &stream1)?; // no events, no peer set-up, no current context
    let y = kernels.scale(&stream1, &near, 2.0)?; // `n` and the grid follow from `near`
    assert_eq!(stream1.download(&y)?, [2.0, 4.0, 6.0, 8.0]);
    Ok(())
}
