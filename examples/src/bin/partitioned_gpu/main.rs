//! Shows how long a short kernel takes beside a long one: on a GPU that they share, and with a partition for each.

use std::time::{Duration, Instant};

use anyhow::Result;
use cuspan_core::{Device, ErrorKind, Kernel, LaunchConfig, Program, Stream};
use cuspan_examples::{is_simulated, skip, verify};

const ROUNDS: u32 = 9;
/// About 10 ms.
const LONG_CYCLES: i64 = 20_000_000;

/// The median time from launching the short kernel until it has ended.
fn latency(work: &Kernel, urgent: &Stream, bulk: &Stream) -> Result<Duration> {
    let (mut short_done, mut long_done) = (urgent.zeros::<u32>(1)?, bulk.zeros::<u32>(1)?);
    // The long kernel fills every multiprocessor that its stream has. The simulator would run it on the CPU.
    let (filling, cycles): (LaunchConfig, i64) = match is_simulated(bulk.device()) {
        false => (work.occupancy_config_on(bulk, 1024, |_| 0)?, LONG_CYCLES),
        true => (LaunchConfig::new(2, 32), 0),
    };
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..ROUNDS {
        // SAFETY: `work` adds to the one element.
        unsafe { bulk.launch(work, filling, (&mut long_done, cycles))? };
        std::thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        // SAFETY: as above.
        unsafe { urgent.launch(work, LaunchConfig::new(1, 32), (&mut short_done, 0i64))? };
        urgent.sync()?;
        times.push(start.elapsed());
        bulk.sync()?;
    }
    let blocks: u32 = filling.grid_size().map_or(0, |[blocks, ..]| blocks);
    verify(
        "the blocks that ran",
        &[urgent.download(&short_done)?, bulk.download(&long_done)?].concat(),
        [ROUNDS, ROUNDS * blocks].into_iter(),
    )?;
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let parts = match gpu.create_partitions(&[8]) {
        Err(error) if error.kind() == ErrorKind::Unsupported => skip(error),
        parts => parts?,
    };
    let [small, large] = &parts[..] else {
        skip(format!(
            "{gpu} has too few multiprocessors for two partitions"
        ))
    };
    let work = Program::new(include_str!("work.cu"))
        .build(gpu)?
        .kernel("work")?;

    let shared: Duration = latency(&work, &gpu.create_stream()?, &gpu.create_stream()?)?;
    let apart: Duration = latency(&work, &small.create_stream()?, &large.create_stream()?)?;
    println!("A short kernel beside a long one on {gpu} takes");
    println!("  {shared:.1?} when they share it, and");
    println!(
        "  {apart:.1?} with {} and {} multiprocessors of their own.",
        small.multiprocessor_count(),
        large.multiprocessor_count()
    );
    Ok(())
}
