//! Replaying 100 small kernels over 100 buffers, and waiting for them.

use std::ptr;

use anyhow::Result;
use cuspan_core::{Buffer, LaunchConfig};
use cuspan_sys::driver::{CUgraph, CUgraphExec, CUstreamCaptureMode};

use super::launch::raw_launch;
use crate::rig::{Rig, settled, verify};
use crate::timing::{Medians, race, time};

pub fn run(rig: &Rig) -> Result<Medians> {
    let (stream, kernel) = (&rig.stream, rig.module.kernel("count_up")?);
    let hundred = || (0..100).map(|_| settled::<u32>(stream, 256)).collect::<Result<Vec<Buffer<u32>>>>();
    let (mut buffers, raw_buffers) = (hundred()?, hundred()?);

    let builder = stream.create_graph_builder()?;
    for buffer in &mut buffers {
        // SAFETY: the kernel changes one element for each thread.
        unsafe { stream.launch(&kernel, LaunchConfig::new(1, 256), (buffer,))? };
    }
    let graph = builder.finish()?;

    let (mut template, mut raw_graph): (CUgraph, CUgraphExec) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: as above, and nothing else uses the stream meanwhile.
    unsafe {
        raw!(cuStreamBeginCapture_v10010(
            stream.as_raw(),
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
        ));
        for buffer in &raw_buffers {
            raw_launch(kernel.as_raw(stream.context())?, 1, stream.as_raw(), [buffer.address()])?;
        }
        raw!(cuStreamEndCapture_v10000(stream.as_raw(), &mut template));
        raw!(cuGraphInstantiateWithFlags_v11040(&mut raw_graph, template, 0));
        raw!(cuGraphDestroy_v10000(template));
    }

    let mut replays: u32 = 0;
    let mut ours = || {
        replays += 1;
        time(|| Ok(stream.launch_graph(&graph).and_then(|()| stream.sync())?))
    };
    // SAFETY: the graph and its buffers are live.
    let raw_job = || unsafe {
        raw!(cuGraphLaunch_v10000(raw_graph, stream.as_raw()));
        raw!(cuStreamSynchronize_v2000(stream.as_raw()));
        Ok(())
    };
    let medians = race(1001, &mut [&mut ours, &mut || time(raw_job)])?;
    // SAFETY: it is not used again.
    unsafe { raw!(cuGraphExecDestroy_v10000(raw_graph)) };
    for (ours, raw) in buffers.iter().zip(&raw_buffers) {
        verify(&[replays; 256], &[&stream.download(ours)?, &stream.download(raw)?])?;
    }
    Ok(medians)
}
