//! Peer access: granting it, verifying it, and reporting on it.

mod access;
mod drivers;
mod growable;
mod sharing;
mod topology;
mod verification;

use cuspan_core::{Buffer, LaunchConfig, Program, Result, Stream};

/// Reads a buffer with a kernel on `stream`.
fn read_by_kernel(stream: &Stream, buffer: &Buffer<u32>) -> Result<Vec<u32>> {
    let source = r#"extern "C" __global__ void fetch(unsigned* to, const unsigned* from) {
        to[threadIdx.x] = from[threadIdx.x];
    }"#;
    let fetch = Program::new(source)
        .build(stream.device())?
        .kernel("fetch")?;
    let mut fetched = stream.zeros::<u32>(buffer.len())?;
    // SAFETY: there is one thread for each element of both.
    unsafe {
        stream.launch(
            &fetch,
            LaunchConfig::new(1, buffer.len() as u32),
            (&mut fetched, buffer),
        )
    }?;
    stream.download(&fetched)
}
