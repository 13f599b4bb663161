//! Eight threads at once: on one real GPU, and on the stand-in's eight.

use anyhow::Result;
use cuspan_core::{
    Buffer, Device, Kernel, LaunchConfig, MemoryPool, Module, ObjectCode, PoolOptions, Stream,
};

use super::MIB;
use super::launch::{THREADS, raw_launch, raw_temp_launch};
use crate::rig::{Rig, settled, verify};
use crate::stand_in::GPUS;
use crate::timing::{Medians, Team, on_threads};

const ROUNDS: usize = 21;
/// Long enough to make up for the time that waking the threads takes.
const BATCH: u32 = 4000;

/// A temporary on each of eight streams of one GPU.
pub fn temp(rig: &Rig) -> Result<Medians> {
    let (gpu, kernel) = (rig.gpu, rig.module.kernel("relay")?);
    let pool = MemoryPool::new(gpu, PoolOptions::default())?;
    on_threads(8, |team| {
        gpu.set_current(None)?;
        let (stream, expected): (Stream, Vec<u32>) = (gpu.create_stream()?, (0..THREADS).collect());
        let (medians, [out, raw_out]) = race_temporaries(team, &stream, &kernel, &pool, 600)?;
        verify(
            &expected,
            &[&stream.download(&out)?, &stream.download(&raw_out)?],
        )?;
        Ok(medians)
    })
}

fn race_temporaries(
    team: &Team<'_>,
    stream: &Stream,
    kernel: &Kernel,
    pool: &MemoryPool,
    batch: u32,
) -> Result<(Medians, [Buffer<u32>; 2])> {
    let (mut out, raw_out) = (
        settled::<u32>(stream, THREADS as usize)?,
        settled(stream, THREADS as usize)?,
    );
    let (function, config) = (
        kernel.as_raw(stream.context())?,
        LaunchConfig::new(1, THREADS),
    );
    // SAFETY: the kernel writes the temporary before it reads it, one element for each thread.
    let mut job = || unsafe {
        Ok(stream.launch(kernel, config, (&mut stream.uninit::<u8>(MIB)?, &mut out))?)
    };
    // SAFETY: as above.
    let mut raw_job = || unsafe { raw_temp_launch(function, stream, pool, MIB, raw_out.address()) };
    let medians = team.race(ROUNDS, batch, stream, &mut [&mut job, &mut raw_job])?;
    Ok((medians, [out, raw_out]))
}

/// Runs `case` on a thread for each of the stand-in's GPUs, with a stream there and a kernel that does nothing.
fn on_each_gpu(
    case: impl Fn(&Team<'_>, &Stream, &Kernel) -> Result<Medians> + Sync,
) -> Result<Medians> {
    let code = ObjectCode::from_bytes(".version 8.0\n.target sm_80\n")?;
    let kernel = Module::load(&code, Device::new(0)?)?.kernel("any")?;
    on_threads(GPUS, |team| {
        let gpu = Device::new(team.index)?;
        gpu.set_current(None)?;
        case(team, &gpu.create_stream()?, &kernel)
    })
}

pub fn eight_gpus_launch() -> Result<Medians> {
    on_each_gpu(|team, stream, kernel| {
        let (a, b, mut out) = (
            settled::<u32>(stream, 1)?,
            settled::<u32>(stream, 1)?,
            settled::<u32>(stream, 1)?,
        );
        let (function, addresses) = (
            kernel.as_raw(stream.context())?,
            [a.address(), b.address(), out.address()],
        );
        let mut job =
            || {
                // SAFETY: the stand-in runs nothing.
                Ok(unsafe {
                    stream.launch(kernel, LaunchConfig::new(1, THREADS), (&a, &b, &mut out))
                }?)
            };
        // SAFETY: as above.
        let mut raw_job = || unsafe { raw_launch(function, 1, stream.as_raw(), addresses) };
        team.race(ROUNDS, BATCH, stream, &mut [&mut job, &mut raw_job])
    })
}

pub fn eight_gpus_temp() -> Result<Medians> {
    on_each_gpu(|team, stream, kernel| {
        let pool = MemoryPool::new(stream.device(), PoolOptions::default())?;
        Ok(race_temporaries(team, stream, kernel, &pool, BATCH)?.0)
    })
}

/// The second contender is the first thread's replays, while the others sleep.
pub fn eight_gpus_replay() -> Result<Medians> {
    on_each_gpu(|team, stream, kernel| {
        let mut buffers: Vec<Buffer<u32>> = (0..1000)
            .map(|_| settled(stream, 1))
            .collect::<Result<_>>()?;
        let (graph, ()) = stream.create_graph_builder().capture(|| {
            for buffer in &mut buffers {
                // SAFETY: the stand-in runs nothing.
                unsafe { stream.launch(kernel, LaunchConfig::new(1, THREADS), (buffer,)) }?;
            }
            Ok(())
        })?;
        let mut all = || Ok(stream.launch_graph(&graph)?);
        let mut alone = || {
            Ok((team.index == 0)
                .then(|| stream.launch_graph(&graph))
                .transpose()
                .map(drop)?)
        };
        team.race(ROUNDS, BATCH / 10, stream, &mut [&mut all, &mut alone])
    })
}
