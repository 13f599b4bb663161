//! The host's cost of launches and temporaries.

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use cudarc::driver::PushKernelArg;
use cuspan_core::{LaunchConfig, MemoryPool, PoolOptions, Stream};
use cuspan_sys::driver::{CUfunction, CUstream};

use super::MIB;
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time, time_each};

pub const THREADS: u32 = 256;
/// Few enough not to fill the stream, so that the host never waits for the GPU.
pub const BATCH: u32 = 200;
pub const ROUNDS: usize = 401;

pub fn cudarc_config(blocks: u32) -> cudarc::driver::LaunchConfig {
    cudarc::driver::LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (THREADS, 1, 1),
        shared_mem_bytes: 0,
    }
}

/// Every argument is passed as the low bytes of a 64-bit number.
///
/// # Safety
/// The arguments must be right for the kernel.
#[inline]
pub unsafe fn raw_launch<const N: usize>(
    kernel: CUfunction,
    blocks: u32,
    stream: CUstream,
    mut args: [u64; N],
) -> Result<()> {
    let mut pointers: [*mut c_void; N] = args.each_mut().map(|arg| ptr::from_mut(arg).cast());
    // SAFETY: the caller's promise.
    unsafe {
        raw!(cuLaunchKernel_v4000(
            kernel,
            blocks,
            1,
            1,
            THREADS,
            1,
            1,
            0,
            stream,
            pointers.as_mut_ptr(),
            ptr::null_mut()
        ))
    };
    Ok(())
}

#[inline]
pub fn raw_allocate(pool: &MemoryPool, bytes: usize, stream: &Stream) -> Result<u64> {
    let mut address: u64 = 0;
    // SAFETY: the pool and the stream are live, and `address` is a valid place.
    unsafe {
        raw!(cuMemAllocFromPoolAsync_v11020(
            &mut address,
            bytes,
            pool.as_raw(),
            stream.as_raw()
        ))
    };
    Ok(address)
}

/// # Safety
/// The address must be from [`raw_allocate`], and the stream must follow all work on it.
#[inline]
pub unsafe fn raw_free(address: u64, stream: &Stream) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { raw!(cuMemFreeAsync_v11020(address, stream.as_raw())) };
    Ok(())
}

/// Allocates `bytes`, launches on it and on `out`, and frees it behind the kernel.
///
/// # Safety
/// As for [`raw_launch`].
#[inline]
pub unsafe fn raw_temp_launch(
    kernel: CUfunction,
    stream: &Stream,
    pool: &MemoryPool,
    bytes: usize,
    out: u64,
) -> Result<()> {
    let temporary = raw_allocate(pool, bytes, stream)?;
    // SAFETY: the caller's promise, and the temporary is not used again.
    unsafe {
        raw_launch(kernel, 1, stream.as_raw(), [temporary, out])?;
        raw_free(temporary, stream)
    }
}

/// Unless `current`, cuspan runs on a thread with no current context, as it does in a program that never sets one.
pub fn launch(rig: &Rig, current: bool) -> Result<Medians> {
    let (stream, theirs, data) = (&rig.stream, &rig.cudarc_stream, pattern(THREADS as usize));
    let (kernel, their_kernel) = (
        rig.module.kernel("add_scaled")?,
        rig.cudarc_module.load_function("add_scaled")?,
    );
    let (a, b, mut out, raw_out) = (
        stream.upload(&data)?,
        stream.upload(&data)?,
        settled::<u32>(stream, data.len())?,
        settled::<u32>(stream, data.len())?,
    );
    let (their_a, their_b, mut their_out) = (
        theirs.clone_htod(&data)?,
        theirs.clone_htod(&data)?,
        theirs.alloc_zeros::<u32>(data.len())?,
    );
    let (function, raw_args) = (
        kernel.as_raw(stream.context())?,
        [a.address(), b.address(), raw_out.address(), 2],
    );
    let mut ours = || {
        if !current {
            // SAFETY: null is no context.
            unsafe { raw!(cuCtxSetCurrent_v4000(ptr::null_mut())) };
        }
        let job = || {
            let args = (&a, &b, &mut out, 2u32);
            // SAFETY: the kernel reads `a` and `b` and writes `out`, one element for each thread.
            Ok(unsafe { stream.launch(&kernel, LaunchConfig::new(1, THREADS), args) }?)
        };
        time_each(BATCH, job, || {
            Ok(rig.gpu.set_current(None).and(stream.sync())?)
        })
    };
    // SAFETY: as above.
    let raw_job = || unsafe { raw_launch(function, 1, stream.as_raw(), raw_args) };
    let mut their_job = || {
        // SAFETY: as above.
        unsafe {
            theirs
                .launch_builder(&their_kernel)
                .arg(&their_a)
                .arg(&their_b)
                .arg(&mut their_out)
                .arg(&2u32)
                .launch(cudarc_config(1))
        }?;
        Ok(())
    };
    let mut raw = || time_each(BATCH, raw_job, || Ok(stream.sync()?));
    let mut cudarc = || time_each(BATCH, &mut their_job, || Ok(theirs.synchronize()?));
    let medians = race(ROUNDS, &mut [&mut ours, &mut raw, &mut cudarc])?;
    let expected: Vec<u32> = data.iter().map(|word| word.wrapping_mul(3)).collect();
    verify(
        &expected,
        &[
            &stream.download(&out)?,
            &stream.download(&raw_out)?,
            &theirs.clone_dtoh(&their_out)?,
        ],
    )?;
    Ok(medians)
}

/// The raw contender gets a pool that keeps its memory, as a careful program would give it.
pub fn temp_launch(rig: &Rig) -> Result<Medians> {
    let (stream, theirs, len) = (&rig.stream, &rig.cudarc_stream, THREADS as usize);
    let (kernel, their_kernel) = (
        rig.module.kernel("relay")?,
        rig.cudarc_module.load_function("relay")?,
    );
    let (mut out, raw_out, mut their_out) = (
        settled::<u32>(stream, len)?,
        settled::<u32>(stream, len)?,
        theirs.alloc_zeros::<u32>(len)?,
    );
    let (function, pool) = (
        kernel.as_raw(stream.context())?,
        MemoryPool::new(rig.gpu, PoolOptions::default())?,
    );
    // SAFETY: the kernel writes the temporary before it reads it, one element for each thread.
    let mut job = || unsafe {
        Ok(stream.launch(
            &kernel,
            LaunchConfig::new(1, THREADS),
            (&mut stream.uninit::<u8>(MIB)?, &mut out),
        )?)
    };
    // SAFETY: as above.
    let raw_job = || unsafe { raw_temp_launch(function, stream, &pool, MIB, raw_out.address()) };
    // SAFETY: as above.
    let mut their_job = || unsafe {
        theirs
            .launch_builder(&their_kernel)
            .arg(&mut theirs.alloc::<u8>(MIB)?)
            .arg(&mut their_out)
            .launch(cudarc_config(1))?;
        Ok(())
    };
    let mut ours = || time_each(BATCH, &mut job, || Ok(stream.sync()?));
    let mut raw = || time_each(BATCH, raw_job, || Ok(stream.sync()?));
    let mut cudarc = || time_each(BATCH, &mut their_job, || Ok(theirs.synchronize()?));
    let medians = race(ROUNDS, &mut [&mut ours, &mut raw, &mut cudarc])?;
    let expected: Vec<u32> = (0..THREADS).collect();
    verify(
        &expected,
        &[
            &stream.download(&out)?,
            &stream.download(&raw_out)?,
            &theirs.clone_dtoh(&their_out)?,
        ],
    )?;
    Ok(medians)
}

/// The raw contender gets a pool that keeps its memory.
pub fn alloc_drop(rig: &Rig) -> Result<Medians> {
    let (stream, theirs, pool) = (
        &rig.stream,
        &rig.cudarc_stream,
        MemoryPool::new(rig.gpu, PoolOptions::default())?,
    );
    // SAFETY: the memory is never read.
    let job = || Ok(unsafe { stream.uninit::<u8>(MIB) }.map(drop)?);
    // SAFETY: as above.
    let their_job = || Ok(unsafe { theirs.alloc::<u8>(MIB) }.map(drop)?);
    // SAFETY: as above.
    let raw_job = || unsafe { raw_free(raw_allocate(&pool, MIB, stream)?, stream) };
    let mut ours = || time_each(BATCH, job, || Ok(stream.sync()?));
    let mut raw = || time_each(BATCH, raw_job, || Ok(stream.sync()?));
    let mut cudarc = || time_each(BATCH, their_job, || Ok(theirs.synchronize()?));
    race(ROUNDS, &mut [&mut ours, &mut raw, &mut cudarc])
}

/// The raw contender uses the driver's default pool as it comes.
pub fn realloc(rig: &Rig) -> Result<Medians> {
    const BYTES: usize = 64 * MIB;
    let (stream, theirs) = (&rig.stream, &rig.cudarc_stream);
    let job = || {
        // SAFETY: the memory is never read.
        Ok(unsafe { stream.uninit::<u8>(BYTES) }
            .map(drop)
            .and_then(|()| stream.sync())?)
    };
    let their_job = || {
        // SAFETY: as above.
        Ok(unsafe { theirs.alloc::<u8>(BYTES) }
            .map(drop)
            .and_then(|()| theirs.synchronize())?)
    };
    // SAFETY: as above.
    let raw_job = || unsafe {
        let mut address: u64 = 0;
        raw!(cuMemAllocAsync_v11020(&mut address, BYTES, stream.as_raw()));
        raw!(cuMemFreeAsync_v11020(address, stream.as_raw()));
        raw!(cuStreamSynchronize_v2000(stream.as_raw()));
        Ok(())
    };
    let ten = |job: &dyn Fn() -> Result<()>| Ok(time(|| (0..10).try_for_each(|_| job()))? / 10.0);
    race(
        51,
        &mut [&mut || ten(&job), &mut || ten(&raw_job), &mut || {
            ten(&their_job)
        }],
    )
}
