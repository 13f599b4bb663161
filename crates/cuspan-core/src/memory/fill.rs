//! Setting every element to one value.

use super::{AsViewMut, Region};
use crate::driver::{Doing, cu};
use crate::error::Result;
use crate::order;
use crate::stream::Stream;
use crate::transfer::{self, Pointer};

/// How much of a long pattern is uploaded. Copies on the GPU then double it until the memory is full.
const SEED_BYTES: usize = 4096;

impl Stream {
    /// Sets every element of a buffer or view to `value`.
    pub fn fill<V: AsViewMut>(&self, target: &mut V, value: V::Element) -> Result<()> {
        let region = target.as_view_mut().region();
        region.check_local(self, "fill")?;
        if region.bytes == 0 {
            return Ok(());
        }
        order::queue_on(self, &[region.access(true)], || self.fill_with(region, bytemuck::bytes_of(&value)))
    }

    fn fill_with(&self, region: Region<'_>, pattern: &[u8]) -> Result<()> {
        let (address, bytes, stream) = (region.address(), region.bytes, self.as_raw());
        let repeats_every = |width: &usize| {
            address.is_multiple_of(*width as u64)
                && pattern.chunks(*width).all(|word| Some(word) == pattern.get(..*width))
        };
        // SAFETY: the region is live and aligned for the width, and this operation has it for writing.
        let status = unsafe {
            match [1, 2, 4].into_iter().find(repeats_every).map(|width| &pattern[..width]) {
                Some(&[a]) => cu!(cuMemsetD8Async_v3020(address, a, bytes, stream)),
                Some(&[a, b]) => {
                    cu!(cuMemsetD16Async_v3020(address, u16::from_ne_bytes([a, b]), bytes / 2, stream))
                }
                Some(&[a, b, c, d]) => {
                    cu!(cuMemsetD32Async_v3020(address, u32::from_ne_bytes([a, b, c, d]), bytes / 4, stream))
                }
                _ => return self.fill_by_doubling(region, pattern),
            }
        };
        status.doing(|| format!("fill memory of {}", self.device()))
    }

    fn fill_by_doubling(&self, region: Region<'_>, pattern: &[u8]) -> Result<()> {
        let seed = pattern.repeat((region.bytes.min(SEED_BYTES) / pattern.len()).max(1));
        transfer::upload(self, region.part(0, seed.len()), &seed)?;
        let mut filled: usize = seed.len();
        while filled < region.bytes {
            let next = region.part(filled, filled.min(region.bytes - filled));
            // SAFETY: both ranges lie in the region, which this operation has for writing, and do not overlap.
            unsafe { transfer::queue_copy(self, Pointer::of(next), Pointer::of(region), next.bytes) }?;
            filled += next.bytes;
        }
        Ok(())
    }
}
