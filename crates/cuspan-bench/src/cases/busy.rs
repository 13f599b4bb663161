//! A capture with temporaries while another stream fills the GPU, beside the same on an idle GPU.

use anyhow::Result;
use cuspan_core::{Buffer, GraphScratch, LaunchConfig};

use super::MIB;
use super::launch::THREADS;
use crate::duel::Duel;
use crate::rig::verify;
use crate::timing::{Medians, time_with_value};

pub const CONTENDERS: &[&str] = &["cuspan", "idle"];
pub const TEMPORARIES: usize = 40;

/// Together these kernels outlast a capture that does not wait for them.
const BUSY_KERNELS: usize = 4;
const BUSY_MICROS: u64 = 5000;

/// All temporaries are alive at once, and a fifth of them are kept as outputs. Without `scratch`,
/// each capture has new scratch memory of its own.
pub fn capture(
    duel: &Duel<'_>,
    temporaries: usize,
    scratch: Option<&GraphScratch>,
) -> Result<Medians> {
    let stream = &duel.stream;
    let relay = duel.rig.module.kernel("relay")?;
    let mut builder = stream.create_graph_builder();
    if let Some(scratch) = scratch {
        builder = builder.scratch(scratch);
    }
    let expected: Vec<u32> = (0..THREADS).collect();
    let out = stream.zeros::<u32>(expected.len())?;
    let time_capture = || {
        let work = || {
            let mut buffers: Vec<Buffer<u32>> = Vec::new();
            for _ in 0..temporaries {
                // SAFETY: only the words that the kernel writes are read.
                let mut buffer = unsafe { stream.uninit::<u32>(MIB / 4) }?;
                let config = LaunchConfig::new(1, THREADS);
                // SAFETY: both buffers have an element for each thread, and only this stream uses `out`.
                unsafe { stream.launch(&relay, config, (&mut buffer, out.shared_mut())) }?;
                buffers.push(buffer);
            }
            buffers.truncate(temporaries.div_ceil(5));
            Ok(buffers)
        };
        let (seconds, (graph, outputs)) = time_with_value(|| Ok(builder.capture(work)?))?;
        stream.launch_graph(&graph)?;
        for output in &outputs {
            verify(
                &expected,
                &[&stream.download(&output.slice(..expected.len())?)?],
            )?;
        }
        // On a busy GPU, freeing the graph's memory would be put off into the next turn.
        duel.rig.gpu.sync()?;
        drop((graph, outputs));
        Ok(seconds)
    };

    let spin = duel.rig.module.kernel("spin")?;
    let multiprocessors = duel.rig.gpu.properties().multiprocessor_count()?;
    let whole_gpu = LaunchConfig::new(2 * multiprocessors, 1024);
    let mut count = duel.raw_stream.zeros::<u32>(1)?;
    let busy = |_| {
        for _ in 0..BUSY_KERNELS {
            // SAFETY: the kernel changes the one element, whose value is never used.
            unsafe {
                duel.raw_stream
                    .launch(&spin, whole_gpu, (&mut count, BUSY_MICROS))
            }?;
        }
        time_capture()
    };
    duel.race(busy, |_| time_capture())
}
