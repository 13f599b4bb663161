//! Passes data through a pool with a limit, a pinned pool, registered memory and managed memory.

use anyhow::{Result, ensure};
use cuspan_core::{
    Advice, Device, ErrorKind, Location, ManagedBuffer, MemoryPool, PinnedBuffer, PinnedPool,
    PoolOptions,
};
use cuspan_examples::{skip, verify};

const LEN: usize = 1 << 18;

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let properties = gpu.properties();
    if !(properties.memory_pools_supported()? && properties.concurrent_managed_access()?) {
        skip(format!("{gpu} lacks pools or concurrent managed access"));
    }
    let pool = MemoryPool::new(gpu, PoolOptions::default().limit(4 * LEN))?;
    let stream = gpu.create_stream()?.with_memory_resource(pool.clone());
    let mut on_gpu = stream.zeros::<u32>(LEN)?;
    let refused = stream.zeros::<u32>(1).err();
    ensure!(
        refused
            .as_ref()
            .is_some_and(|error| error.kind() == ErrorKind::OutOfMemory),
        "the limit did not hold"
    );
    println!("{:?}\n{refused:?}", pool.stats()?);

    let registered = PinnedBuffer::register(gpu, (0..LEN as u32).collect::<Vec<u32>>())?;
    stream.copy(&mut on_gpu, &registered)?;

    let mut managed = ManagedBuffer::<u32>::zeros(gpu, LEN)?;
    managed.advise(Advice::PreferredLocation(Some(Location::Device(gpu))))?;
    stream.prefetch(&managed, Location::Device(gpu))?;
    stream.copy(&mut managed, &on_gpu)?;
    verify("managed memory", &managed.read()?, 0..LEN as u32)?;

    let pinned = PinnedPool::new(gpu, 16 << 20);
    for round in 1..=2 {
        let mut on_host = pinned.zeros::<u32>(LEN)?;
        stream.copy(&mut on_host, &on_gpu)?;
        verify(
            &format!("pooled pinned memory, round {round}"),
            &on_host.read()?,
            0..LEN as u32,
        )?;
    }
    ensure!(
        pinned.kept() == 4 * LEN,
        "the pinned pool did not reuse its memory"
    );
    Ok(())
}
