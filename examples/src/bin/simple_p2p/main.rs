//! Copies between two GPUs, and runs kernels on each that read the other's memory.

use anyhow::Result;
use cuspan_core::{Context, Device, EventOptions, PinnedBuffer};
use cuspan_examples::{two_or_more_gpus, verify};
use cuspan_p2p::{
    Topology, copy_peer_async, disable_peer_access, enable_peer_access, find_peer_pair,
};

const LEN: usize = 16 << 20;
const COPIES: u32 = 100;

#[cuspan_core::kernels("src/bin/simple_p2p/double.cu")]
// SAFETY: `twice` stays below `n`, and each thread writes its own element.
unsafe mod gpu {
    #[threads(n)]
    fn twice(#[len(n)] from: &[f32], #[len(n)] to: &mut [f32], n: usize);
}

fn main() -> Result<()> {
    for link in Topology::query()?.links() {
        println!(
            "{} {} reach {}",
            link.accessor,
            if link.can_access { "can" } else { "cannot" },
            link.owner
        );
    }
    let contexts: Vec<Context> = match find_peer_pair()? {
        Some((first, second)) => vec![first.context()?, second.context()?],
        None if Device::count()? > 1 => {
            println!("No two GPUs can reach each other.");
            return Ok(());
        }
        None => two_or_more_gpus()?,
    };
    let (first, second) = (contexts[0].create_stream()?, contexts[1].create_stream()?);
    let (gpu0, gpu1) = (first.device(), second.device());
    println!("Using {gpu0} and {gpu1}.");
    enable_peer_access(gpu0, gpu1)?;
    enable_peer_access(gpu1, gpu0)?;

    let (mut here, mut there) = (first.zeros::<f32>(LEN)?, second.zeros::<f32>(LEN)?);
    // The first copy is not timed: it may have to probe the link.
    copy_peer_async(&mut there, &here, &first)?;
    let timed = EventOptions::default().timing(true);
    let (start, end) = (
        contexts[0].create_event_with(timed)?,
        contexts[0].create_event_with(timed)?,
    );
    first.record(&start)?;
    for _ in 0..COPIES / 2 {
        copy_peer_async(&mut there, &here, &first)?;
        copy_peer_async(&mut here, &there, &first)?;
    }
    first.record(&end)?;
    let rate = f64::from(COPIES) * (LEN * size_of::<f32>()) as f64
        / end.elapsed_since(&start)?.as_secs_f64();
    println!(
        "{COPIES} copies of 64 MiB, back and forth, by the clock of {gpu0}: {:.1} GB/s",
        rate / 1e9
    );

    let mut host = PinnedBuffer::<f32>::zeros(gpu0, LEN)?;
    for (index, value) in host.write()?.iter_mut().enumerate() {
        *value = (index % 4096) as f32;
    }
    first.copy(&mut here, &host)?;

    let on_first = gpu::Kernels::load(gpu0)?;
    let on_second = gpu::Kernels::load(gpu1)?;
    on_second.twice(&second, &here, &mut there)?;
    on_first.twice(&first, &there, &mut here)?;
    first.copy(&mut host, &here)?;
    verify(
        "doubled on each GPU",
        &host.read()?,
        (0..LEN).map(|index| (index % 4096) as f32 * 4.0),
    )?;

    disable_peer_access(gpu0, gpu1)?;
    Ok(disable_peer_access(gpu1, gpu0)?)
}
