//! The host's time to replay a graph with many buffers, as a decode loop does between its syncs.

use anyhow::Result;
use cuspan_core::{Buffer, LaunchConfig, Stream};

use super::launch::{THREADS, raw_launch};
use crate::duel::Duel;
use crate::raw_graph::RawGraph;
use crate::timing::{Medians, time};

const LEN: usize = THREADS as usize;
const MOST_OUTPUTS: usize = 64;

/// Each launch adds one input to weights of its own, and the launches take turns with the outputs.
/// Before each replay the GPU is synced and the input is uploaded, both off the clock.
pub fn after_sync(duel: &Duel<'_>, launches: usize) -> Result<Medians> {
    let (kernel, function) = duel.kernel("add_scaled")?;
    let mut weights: Vec<Buffer<u32>> = Vec::new();
    for launch in 0..launches {
        weights.push(duel.stream.upload(&[launch as u32; LEN])?);
    }
    let (mut input, mut raw_input) = duel.outputs::<u32>(LEN)?;
    let output_count = launches.min(MOST_OUTPUTS);
    let mut outputs: Vec<Buffer<u32>> = Vec::new();
    let mut raw_outputs: Vec<Buffer<u32>> = Vec::new();
    for _ in 0..output_count {
        outputs.push(duel.stream.zeros(LEN)?);
        raw_outputs.push(duel.raw_stream.zeros(LEN)?);
    }

    let (graph, ()) = duel.stream.create_graph_builder().capture(|| {
        for (launch, weights) in weights.iter().enumerate() {
            let args = (&input, weights, &mut outputs[launch % output_count], 1u32);
            // SAFETY: each buffer has an element for each thread.
            unsafe {
                duel.stream
                    .launch(&kernel, LaunchConfig::new(1, THREADS), args)
            }?;
        }
        Ok(())
    })?;
    let raw_graph = RawGraph::capture(&duel.raw_stream, || {
        for (weights, output) in weights.iter().zip(raw_outputs.iter().cycle()) {
            let args = [raw_input.address(), weights.address(), output.address(), 1];
            // SAFETY: as above, and the weights are only read.
            unsafe { raw_launch(function, 1, duel.raw_stream.as_raw(), args) }?;
        }
        Ok(())
    })?;

    let upload = |stream: &Stream, input: &mut Buffer<u32>, round: usize| {
        stream.copy(input, &[round as u32; LEN])
    };
    let mut last_round: usize = 0;
    let ours = |round| {
        last_round = round;
        upload(&duel.stream, &mut input, round)?;
        time(|| Ok(duel.stream.launch_graph(&graph)?))
    };
    let raw = |round| {
        upload(&duel.raw_stream, &mut raw_input, round)?;
        time(|| raw_graph.launch(&duel.raw_stream))
    };
    let medians = duel.race(ours, raw)?;
    raw_graph.destroy()?;

    for launch in launches - output_count..launches {
        let index = launch % output_count;
        let expected = [(last_round + launch) as u32; LEN];
        duel.verify(&expected, [&outputs[index], &raw_outputs[index]])?;
    }
    Ok(medians)
}
