use cuspan_core::{Buffer, Result, Stream};

#[cuspan_core::kernels(source = "")]
unsafe mod gpu {
    #[threads(n)]
    fn scale(#[len(n)] x: &[f32], #[len(n)] y: &mut [f32], by: f32, n: usize);

    #[threads(n)]
    fn fill<T: f32 + bf16>(#[len(n)] y: &mut [T], n: usize);
}

fn calls(kernels: &gpu::Kernels, stream: &Stream, x: &Buffer<f32>, y: &mut Buffer<f32>, wide: &mut Buffer<f64>) -> Result<()> {
    kernels.scale(stream, &*wide, &mut *y, 2.0)?;
    kernels.scale(stream, x, x, 2.0)?;
    kernels.scale(stream, x, &mut *y, 2)?;
    kernels.scale(stream, x, &mut *y, 2.0, x.len())?;
    kernels.fill(stream, wide)
}

fn main() {}
