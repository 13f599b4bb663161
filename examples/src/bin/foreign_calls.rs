//! Lends a stream and buffers to code that calls CUDA by itself, as cuBLAS would, with no events.

use anyhow::Result;
use cuspan_core::interop::{self, Scope};
use cuspan_core::{Buffer, Device, Stream};
use cuspan_examples::verify;

/// A safe wrapper around a raw call. It works from any thread, in a graph, and between any streams.
fn library_copy(target: &mut Buffer<u32>, source: &Buffer<u32>, stream: &Stream) -> Result<()> {
    anyhow::ensure!(
        target.len() == source.len() && [target.device(), source.device()] == [stream.device(); 2]
    );
    let (copy, bytes) = (interop::driver()?.cuMemcpyAsync_v4000()?, 4 * source.len());
    let mut scope = Scope::new(stream);
    let (to, from) = (scope.write(target), scope.read(source));
    // SAFETY: the scope has both buffers on this stream, and they are equally long.
    let code = scope.run(|raw| unsafe { copy(to, from, bytes, raw) })?;
    Ok(interop::check(
        code,
        "cuMemcpyAsync",
        || "copy in the other library",
    )?)
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let (ours, lent) = (gpu.create_stream()?, gpu.create_stream()?);
    let source = ours.upload(&(0..10_000).collect::<Vec<u32>>())?;
    let mut target = ours.zeros::<u32>(source.len())?;
    library_copy(&mut target, &source, &lent)?;
    drop(source);
    verify(
        "copied by the other library",
        &ours.download(&target)?,
        0..10_000,
    )
}
