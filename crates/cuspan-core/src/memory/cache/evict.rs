//! Freeing a block that was cached.
//!
//! The driver gives back only memory whose free a sync has covered, and the user's sync may have come while the block was
//! cached. So a block whose work is complete is freed on a stream that never waits, which a trim can sync.

use std::sync::Arc;

use crate::driver;
use crate::error::Result;
use crate::memory::MemoryPool;
use crate::runtime::{Allocation, Backing, Context, Device, MemoryResource, Operation};

/// `is_idle` only if all its work is known to be complete.
pub(super) fn evict(pool: &MemoryPool, block: Arc<Allocation>, is_idle: bool) {
    pool.disown(&block);
    // Any other is freed in order as it is dropped, and so is this one after a failure.
    if is_idle {
        let pool = pool.raw.clone();
        driver::release(move || {
            let stream = &Context::primary(pool.device)?.prompt_helper()?;
            Operation::new(stream, &[]).submit(|| {
                block.set_backing(Backing::None);
                // SAFETY: the memory is the pool's, all work on it is complete, and the block is not used again.
                unsafe { pool.deallocate(block.address(), block.bytes, stream) }
            })
        });
    }
}

/// Covers the frees of the blocks that were idle.
pub(super) fn sync(device: Device) -> Result<()> {
    driver::outside_capture(|| Context::primary(device)?.sync_prompt_helper())
}
