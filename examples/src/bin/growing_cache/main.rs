//! Grows a cache under a graph that was captured once, swaps blocks out, shrinks it and puts it to sleep.

use anyhow::{Result, ensure};
use cuspan_core::{Device, GrowableBuffer, PinnedBuffer, SleepContents};
use cuspan_examples::verify;
use cuspan_p2p::{Piece, copy_batch};

/// The words in a block.
const BLOCK: usize = 16 << 10;
const BLOCKS: usize = 96;
const KEPT: usize = 32;

#[cuspan_core::kernels("src/bin/growing_cache/append.cu")]
// SAFETY: each thread of `append` writes a word of its own, in the block that the caller vouches for.
unsafe mod gpu {
    /// # Safety
    /// Whenever the kernel runs, `cache` must have the block that `next` names.
    #[grid(BLOCK / 256)]
    #[block(256)]
    unsafe fn append(cache: &mut [u32], #[len(1)] next: &[u32]);
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let compute = gpu.create_stream()?;
    let swap = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;

    // This takes 64 GiB of address space, and no memory.
    let mut cache = GrowableBuffer::<u32>::reserve(gpu, 16 << 30)?;
    cache.set_name("cache");
    cache.grow(BLOCK, &compute)?;
    let mut next = compute.zeros::<u32>(1)?;
    let (step, ()) = compute.create_graph_builder().capture(|| {
        // SAFETY: before each replay, `cache` is grown to have the block that `next` names.
        unsafe { kernels.append(&compute, &mut cache, &next) }
    })?;

    for block in 0..BLOCKS {
        cache.grow((block + 1) * BLOCK, &compute)?;
        compute.copy(&mut next, &[block as u32])?;
        compute.launch_graph(&step)?;
    }
    let numbered = |blocks: usize| (0..blocks * BLOCK).map(|word| (word / BLOCK + 1) as u32);
    verify("grown", &compute.download(&cache)?, numbered(BLOCKS))?;
    println!("{}", gpu.memory_report()?);

    // The last blocks go to the host, last first. Shrinking waits for that by itself.
    let mut host = PinnedBuffer::<u32>::zeros(gpu, (BLOCKS - KEPT) * BLOCK)?;
    let pieces: Vec<Piece> = (0..BLOCKS - KEPT)
        .map(|n| Piece::new(n * BLOCK, (BLOCKS - 1 - n) * BLOCK, BLOCK))
        .collect();
    copy_batch(&mut [&mut host], &[&cache], &pieces, &swap)?;
    cache.shrink(KEPT * BLOCK)?;
    verify(
        "swapped out",
        &host.read()?,
        numbered(BLOCKS).skip(KEPT * BLOCK).rev(),
    )?;
    println!("After shrinking it has {} MiB.", cache.mapped_bytes() >> 20);

    cache.sleep(SleepContents::Keep)?;
    let refusal = compute.launch_graph(&step).err();
    ensure!(
        refusal.is_some() && cache.mapped_bytes() == 0,
        "the cache is not asleep"
    );
    refusal.inspect(|error| println!("Asleep it has nothing, and a replay is refused: {error}"));

    cache.wake()?;
    cache.grow((KEPT + 1) * BLOCK, &compute)?;
    compute.copy(&mut next, &[KEPT as u32])?;
    compute.launch_graph(&step)?;
    verify("woken", &compute.download(&cache)?, numbered(KEPT + 1))
}
