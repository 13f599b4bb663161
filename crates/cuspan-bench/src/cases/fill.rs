//! Fills in a row, until the GPU has finished them.

use anyhow::Result;
use cuspan_core::Element;

use super::MIB;
use super::launch::{THREADS, raw_launch};
use crate::duel::Duel;
use crate::sizes::Sizes;
use crate::timing::Medians;

/// `raw_fill` gets the address and the length of valid memory that only the raw stream uses.
fn race<T: Element + PartialEq>(
    duel: &Duel<'_>,
    sizes: Sizes,
    value: T,
    raw_fill: impl Fn(u64, usize) -> Result<()>,
) -> Result<Medians> {
    let (mut out, raw_out) = duel.outputs::<T>(sizes.most() / size_of::<T>())?;
    let len = |call: usize| sizes.bytes(call) / size_of::<T>();
    let ours = |call| Ok(duel.stream.fill(&mut out.slice_mut(..len(call))?, value)?);
    let raw = |call| raw_fill(raw_out.address(), len(call));
    let medians = duel.race_until_done(sizes.calls_within(512 * MIB), ours, raw)?;
    duel.verify(&vec![value; len(0)], [&out, &raw_out])?;
    Ok(medians)
}

/// The driver has no memset of 8 bytes, so the raw contender is a kernel.
pub fn doubles(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    const VALUE: f64 = 1.0;
    const MOST_BLOCKS: usize = 8192;
    let (_kernel, function) = duel.kernel("fill_doubles")?;
    race(duel, sizes, VALUE, |address, len| {
        let blocks = len.div_ceil(THREADS as usize).min(MOST_BLOCKS) as u32;
        let args = [address, VALUE.to_bits(), len as u64];
        // SAFETY: the kernel writes `len` elements, which are valid.
        unsafe { raw_launch(function, blocks, duel.raw_stream.as_raw(), args) }
    })
}

pub fn bytes(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    const VALUE: u8 = 7;
    race(duel, sizes, VALUE, |address, len| {
        // SAFETY: the elements are valid.
        unsafe {
            raw!(cuMemsetD8Async_v3020(
                address,
                VALUE,
                len,
                duel.raw_stream.as_raw()
            ))
        };
        Ok(())
    })
}

pub fn words(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    const VALUE: u32 = 0x0102_0304;
    race(duel, sizes, VALUE, |address, len| {
        // SAFETY: the elements are valid.
        unsafe {
            raw!(cuMemsetD32Async_v3020(
                address,
                VALUE,
                len,
                duel.raw_stream.as_raw()
            ))
        };
        Ok(())
    })
}
