use cuspan_core::{Buffer, Result, Stream};

#[cuspan_core::kernels(source = "")]
unsafe mod gpu {
    #[threads(n)]
    fn copy(#[len(n)] x: &[f32], #[len(n)] y: &mut [f32], n: usize);

    #[threads(n)]
    unsafe fn gather(table: &[f32], #[len(n)] indices: &[u32], n: usize);
}

fn unchecked(kernels: &gpu::Kernels, stream: &Stream, table: &Buffer<f32>, indices: &Buffer<u32>) -> Result<()> {
    kernels.gather(stream, table, indices)
}

fn aliased(kernels: &gpu::Kernels, stream: &Stream, mut y: Buffer<f32>) -> Result<()> {
    kernels.copy(stream, &y, &mut y)
}

fn main() {}
