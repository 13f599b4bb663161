//! Allocating zeroed memory, and dropping it.

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use cuspan_core::PinnedBuffer;
use cuspan_sys::driver::CU_MEMHOSTALLOC_PORTABLE;

use crate::cases::MIB;
use crate::cases::launch::{raw_allocate, raw_free};
use crate::duel::Duel;
use crate::rig::verify;
use crate::sizes::Sizes;
use crate::timing::Medians;

pub fn zeros(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let pool = duel.new_pool()?;
    let ours = |call| Ok(duel.stream.zeros::<u8>(sizes.bytes(call)).map(drop)?);
    let raw = |call| {
        let bytes = sizes.bytes(call);
        let address = raw_allocate(&pool, bytes, &duel.raw_stream)?;
        // SAFETY: the allocation has so many bytes, and only this stream uses it.
        unsafe {
            raw!(cuMemsetD8Async_v3020(
                address,
                0,
                bytes,
                duel.raw_stream.as_raw()
            ));
            raw_free(address, &duel.raw_stream)
        }
    };
    let medians = duel.race_until_done(sizes.calls_within(512 * MIB), ours, raw)?;

    // The second buffer is likely to get the memory that the first has left filled.
    duel.stream
        .fill(&mut duel.stream.zeros::<u8>(sizes.most())?, 1)?;
    let reused = duel.stream.zeros::<u8>(sizes.most())?;
    verify(&vec![0; sizes.most()], &[&duel.stream.download(&reused)?])?;
    Ok(medians)
}

/// Pinned memory from the driver, with no pool.
pub fn pinned_zeros(duel: &Duel<'_>, bytes: usize) -> Result<Medians> {
    let allocate = || PinnedBuffer::<u8>::zeros(duel.rig.gpu, bytes);
    let raw = |_| {
        let mut memory: *mut c_void = ptr::null_mut();
        // SAFETY: `memory` is a valid place, and the allocation is written only before it is freed.
        unsafe {
            raw!(cuMemHostAlloc_v2020(
                &mut memory,
                bytes,
                CU_MEMHOSTALLOC_PORTABLE
            ));
            memory.cast::<u8>().write_bytes(0, bytes);
            raw!(cuMemFreeHost_v2000(memory));
        }
        Ok(())
    };
    let medians = duel.race_on_host(2, |_| Ok(allocate().map(drop)?), raw)?;
    verify(&vec![0; bytes], &[&allocate()?.read()?])?;
    Ok(medians)
}
