//! The two processes. The descriptors travel as arguments, and the pool's file as the child's standard input.

use std::os::fd::AsFd;
use std::process::Command;

use anyhow::{Result, ensure};
use cuspan_core::{Device, ErrorKind, EventOptions, MemoryPool, PoolOptions, ipc};
use cuspan_examples::{skip, verify};

const LEN: i32 = 100_000;

#[cuspan_core::kernels("src/bin/ipc_buffer/negate.cu")]
// SAFETY: `negate` stays below `n`, and each thread changes its own element.
unsafe mod gpu {
    #[threads(n)]
    fn negate(#[len(n)] x: &mut [i32], n: usize);
}

pub fn parent() -> Result<()> {
    let gpu = Device::new(0)?;
    let pool = match MemoryPool::new(gpu, PoolOptions::default().shareable(true)) {
        Err(error) if error.kind() == ErrorKind::Unsupported => skip(error),
        pool => pool?,
    };
    let stream = gpu.create_stream()?.with_memory_resource(pool.clone());
    let mut buffer = stream.zeros::<i32>(LEN as usize)?;
    let filled = gpu.create_event_with(EventOptions::default().shareable(true))?;

    let (pool_bytes, pool_file) = ipc::export_pool(&pool)?;
    // SAFETY: the buffer outlives the child, which waits for `filled`, and it is read only after the child has ended.
    let buffer_bytes = unsafe { ipc::export_buffer(&pool, &buffer)? };
    stream.copy(&mut buffer, &(0..LEN).collect::<Vec<i32>>())?;
    stream.record(&filled)?;

    let arguments =
        [pool_bytes, buffer_bytes, ipc::export_event(&filled)?].map(|bytes| hex::encode(&bytes));
    let status = Command::new(std::env::current_exe()?)
        .args(arguments)
        .stdin(pool_file)
        .status()?;
    ensure!(status.success(), "the child failed ({status})");
    verify(
        "negated by the child",
        &stream.download(&buffer)?,
        (0..LEN).map(|x| -x),
    )
}

pub fn child(pool: &str, buffer: &str, event: &str) -> Result<()> {
    let pool = ipc::import_pool(&hex::decode(pool)?, std::io::stdin().as_fd())?;
    let stream = pool.device().create_stream()?;
    let kernels = gpu::Kernels::load(pool.device())?;
    // SAFETY: the parent keeps both until this process has ended, and leaves the buffer alone after the event.
    let (mut buffer, filled) = unsafe {
        (
            ipc::import_buffer::<i32>(&pool, &hex::decode(buffer)?)?,
            ipc::import_event(&hex::decode(event)?)?,
        )
    };
    stream.wait(&filled)?;
    kernels.negate(&stream, &mut buffer)?;
    Ok(stream.sync()?)
}
